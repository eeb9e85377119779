# Small mistakes that look right.

- name: a trailing comma, or a whole record, in a plain BigQuery column
  contract: &table {outputs: [{name: totals, location: shop/mart/totals}]}
  job: |
    def shape(r):
        row = {"id": r["id"], "city": r["address"]}  # <-
        row["total"] = r["total"] * 2,  # <-
        return row
    sales(p) | beam.Map(shape) | beam.io.WriteToBigQuery("shop:mart.totals", schema="id:INTEGER,total:INTEGER,city:STRING")
  violations: &type [OUTPUT_FIELD_TYPE_MISMATCH]
  says: ["'total' is array in the rows", "'city' is struct in the rows"]

- name: BigQuery takes a string for a number, and a record for JSON
  contract: *table
  job: |
    sales(p) | beam.Map(lambda r: {"id": str(r["id"]), "more": r["address"]}) | beam.io.WriteToBigQuery("shop:mart.totals", schema="id:INTEGER,more:JSON")
  warnings: []

- name: a default of another type does not fit a Parquet column, and a fraction may not
  job: |
    sales(p) | beam.Map(lambda r: {"id": r["id"] / 2, "total": r["total"] or ""}) | save()
  violations: *type
  warnings: *type
  says: ["'id' is double in the rows", "'total' is long or string in the rows"]
  unchecked: [OUTPUT_FIELD_TYPE_MISMATCH]

- name: None in a column that only the sink's schema requires
  fields: [{name: total, type: long}]
  job: |
    sales(p) | beam.Map(lambda r: {"id": r["id"] if r["total"] else None, "total": 0}) | save()  # <-
  violations: [OUTPUT_FIELD_NULLABILITY_MISMATCH]

- name: powers and remainders that are not whole
  fields: [{name: a, type: any}]
  job: |
    sales(p) | beam.Map(lambda r: {"a": r["id"] * 10 ** -2, "b": pow(r["id"], 0.5), "c": divmod(r["id"], 2.5)[0], "d": pow(r["id"], 2)}) | save_json()
  columns: {a: double, b: double, c: double, d: long}

- name: a filter compares a method that it does not call
  contract: &filtered {rules: [{type: required_filter_columns, columns: [state]}]}
  job: sales(p) | beam.Filter(lambda r:r["state"].lower != "void") | save()
  violations: &unfiltered [RULE_REQUIRED_FILTER_COLUMNS_VIOLATION]

- name: a filter compares text with a plain enum
  contract: *filtered
  job: |
    import enum
    class State(enum.Enum):
        VOID = "void"
    sales(p) | beam.Filter(lambda r: r["state"] != State.VOID) | save()
  violations: *unfiltered

- name: a filter joins two inequalities with or
  contract: *filtered
  job: sales(p) | beam.Filter(lambda r:r["state"] != "void" or r["state"] != "test") | save()
  violations: *unfiltered

- name: writes behind the job's own operators
  job: |
    class Seen:
        def __contains__(self, key):
            open("a", "a").write(str(key))  # <-
        def __setitem__(self, key, value):
            open("b", "a").write(str(key))  # <-
        def __add__(self, key):
            open("c", "a").write(str(key))  # <-
    def keep(r, seen):
        if r["id"] not in seen:
            seen[r["id"]] = seen + 1
        return r
    sales(p) | beam.Map(keep, Seen()) | save()
  violations: [UNDECLARED_SIDE_EFFECT]

- name: an object's own truth filters it, and its own text is the line
  contract: *filtered
  job: |
    class Sale:
        def __init__(self, r): self.r = r
        def __bool__(self): return self.r["state"] == "paid"
        def __str__(self): return f"{self.r['id']},{self.r['total']}"
    sales(p) | beam.Map(Sale) | beam.Filter(lambda s: s) | beam.Map(str) | beam.io.WriteToText("out/totals", header="id,total")
  runs: true
  unchecked: [OUTPUT_FIELD_TYPE_MISMATCH]

- name: pydantic rows for a sink that needs dicts
  job: |
    import pydantic
    class Total(pydantic.BaseModel):
        id: int
    sales(p) | beam.Map(Total.model_validate) | save()
  violations: [OUTPUT_SHAPE_MISMATCH]
  says: [row.model_dump()]
