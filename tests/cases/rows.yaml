- name: a misspelt key in get
  job: |
    def shape(r):
        total = r.get("totl")  # <-
        return {"id": r["id"], "total": total}
    sales(p) | beam.Map(shape) | save()
  violations: &misread [UNKNOWN_COLUMN_READ]
  says: ["'total' only ever gets the default", "Read 'total' instead."]

- {name: a misspelt key with a default, job: 'sales(p) | beam.Map(lambda r: {"id": r["id"], "total": int(r.get("shopId") or 0)}) | save()', violations: *misread}
- {name: a misspelt key that fills no column alone, job: 'sales(p) | beam.Map(lambda r: {"id": r["id"], "total": r.get("totl", 0) + r["id"]}) | save()', warnings: *misread}
- {name: a well spelt key in get, job: 'sales(p) | beam.Map(lambda r: {"id": r["id"], "total": r.get("total", 0)}) | save()', warnings: []}
- {name: an optional key that is absent, job: 'sales(p) | beam.Map(lambda r: {"id": r["id"], "total": r.get("discount", 0)}) | save()', warnings: []}
- {name: either of two spellings, job: 'sales(p) | beam.Map(lambda r: {"id": r["id"], "total": r.get("Total") or r.get("total")}) | save()', warnings: []}
- {name: an optional key under its own name, job: 'sales(p) | beam.Map(lambda r: {**r, "date": r.get("date")}) | save_json()', warnings: *misread}

- name: numbered keys are no misspellings
  job: 'sales(p) | beam.Map(lambda r: {"id": r["id"], "line1": 1}) | "Next" >> beam.Map(lambda r: {"id": r["id"], "total": r.get("line2")}) | save()'
  warnings: []

- name: a misspelt key that only the contract shows
  contract: {inputs: [{name: clicks, location: in/clicks, schema: {fields: [{name: id, type: long}, {name: page, type: string}]}}]}
  job: 'p | beam.io.ReadFromText("in/clicks/*") | beam.Map(json.loads) | beam.Map(lambda r: {"id": r["id"], "total": len(r.get("pgae", ""))}) | save()'
  warnings: *misread
  unchecked: [MISSING_INPUT_FIELD, OUTPUT_FIELD_NULLABILITY_MISMATCH]

- name: a NamedTuple for a BigQuery load
  contract: &table {outputs: [{name: totals, location: "acme-prod:shop.totals"}]}
  job: |
    class Total(typing.NamedTuple):
        id: int
    sales(p) | beam.Map(lambda r: Total(r["id"])) | beam.io.WriteToBigQuery("acme-prod:shop.totals", schema="id:INTEGER")  # <-
  violations: &misshapen [OUTPUT_SHAPE_MISMATCH]
  says: [row._asdict()]

- name: a Row for a BigQuery insert
  contract: *table
  job: sales(p) | beam.Select(id=lambda r:r["id"]) | beam.io.WriteToBigQuery("acme-prod:shop.totals", schema="id:INTEGER", method="STREAMING_INSERTS")
  violations: *misshapen

- name: a Row that is made a dict for BigQuery
  contract: *table
  job: 'sales(p) | beam.Select(id=lambda r: r["id"]) | beam.Map(lambda r: r._asdict()) | beam.io.WriteToBigQuery("acme-prod:shop.totals", schema="id:INTEGER")'

- name: a dataclass for a BigQuery load
  contract: *table
  job: |
    @dataclasses.dataclass
    class Total:
        id: int
    sales(p) | beam.Map(lambda r: Total(r["id"])) | beam.io.WriteToBigQuery("acme-prod:shop.totals", schema="id:INTEGER")
  violations: *misshapen
  says: [dataclasses.asdict(row)]

- name: a dataclass for a BigQuery insert
  contract: *table
  job: |
    @dataclasses.dataclass
    class Total:
        id: int
    sales(p) | beam.Map(lambda r: Total(r["id"])) | beam.io.WriteToBigQuery("acme-prod:shop.totals", schema="id:INTEGER", method="STREAMING_INSERTS")

- name: a Row for the Storage Write API with a schema
  contract: *table
  job: sales(p) | beam.Select(id=lambda r:r["id"]) | beam.io.WriteToBigQuery("acme-prod:shop.totals", schema="id:INTEGER", method="STORAGE_WRITE_API")
  violations: *misshapen

- name: a Row for the Storage Write API with no schema
  contract: *table
  job: 'sales(p) | beam.Select(id=lambda r: int(r["id"])) | beam.io.WriteToBigQuery("acme-prod:shop.totals", method="STORAGE_WRITE_API")'

- name: a log call gives None
  job: 'sales(p) | beam.Map(lambda r: logging.info("a row") or print("a row") or r) | "Id" >> beam.Map(lambda r: {"id": r["id"]}) | save_json()'
  columns: {id: long}

- name: the last fields of a line
  contract:
    inputs: [{name: staff, location: in/staff, schema: {fields: [{name: id, type: long}, {name: name, type: string}, {name: age, type: long}]}}]
  job: |
    def shape(line):
        return {"id": int(line.split(",")[:-1][0]), "total": int(line.split(",")[-1])}
    p | beam.io.ReadFromText("in/staff/*.csv", skip_header_lines=1) | beam.Map(shape) | save_json()
  sources: {id: ["in/staff:id"], total: ["in/staff:age"]}
  runs: true
  unchecked: [MISSING_INPUT_FIELD]

- name: the target of an augmented assignment is evaluated once
  job: |
    def shape(r):
        out, keys = {"id": r["id"], "total": 0}, iter(["total", "id"])
        out[next(keys)] += r["total"]
        return out
    sales(p) | beam.Map(shape) | save_json()
  sources: {id: ["in/sales:id"], total: ["in/sales:total"]}

- name: the test that picks one row of a group is a source
  job: |
    def pick(_, rows):
        first, last = rows[0], rows[-1]
        return {"id": 0, "total": first["total"] if first["state"] == "paid" else last["total"]}
    sales(p) | beam.WithKeys(0) | beam.GroupByKey() | beam.MapTuple(pick) | save_json()
  sources: {total: ["in/sales:total", "~in/sales:state"]}
