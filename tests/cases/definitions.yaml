# Columns that are named by enums, schema objects and patterns.
- name: an enum's members as keys
  job: |
    import enum
    class Name(str, enum.Enum):
        ID = "id"
        TOTAL = "total"
    sales(p) | beam.Map(lambda r: {Name.ID: r[Name.ID], Name["TOTAL"].value: r["total"]}) | save_json()
  columns: {id: long, total: long}
  runs: true

- name: a loop over an enum with a misspelt member
  job: |
    import enum
    Name = enum.Enum("Name", {"ID": "id", "TOTL": "total"})
    sales(p) | beam.Map(lambda r: {each.name.lower(): r[each.value] for each in Name}) | save()
  violations: [UNFILLED_OUTPUT_COLUMN]
  says: [totl]

- name: a loop over an Arrow schema
  job: |
    sales(p) | beam.Map(lambda r: {field.name: r[field.name] for field in TOTALS}) | save_json()
  columns: {id: long, total: long}
  runs: true

- name: a schema's other members are no misread columns
  job: |
    sales(p) | beam.Map(lambda r: {"id": r["id"], "total": int(TOTALS.get_field_index("total"))}) | save_json()
  warnings: []
  runs: true

- name: a loop over BigQuery's schema fields
  job: |
    from google.cloud.bigquery import SchemaField
    FIELDS = [SchemaField("id", "INTEGER"), SchemaField("state", "STRING")]
    sales(p) | beam.Map(lambda r: {field.name: r[field.name] for field in FIELDS}) | save_json()
  columns: {id: long, state: string}

- name: functions applied in turn by reduce
  job: |
    STEPS = [lambda r: {"id": r["id"], "net": r["total"]}, lambda r: {"id": r["id"], "total": r["net"] * 2}]
    sales(p) | beam.Map(lambda r: functools.reduce(lambda row, step: step(row), STEPS, r)) | save_json()
  columns: {id: long, total: long}
  runs: true

- name: a method chosen by name
  job: |
    class Shape(beam.DoFn):
        def paid(self, r):
            return {"id": r["id"], "total": r["total"]}
        def other(self, r):
            return {"total": 0}
        def process(self, r):
            yield getattr(self, "paid" if r["state"] == "paid" else "other")(r)
    sales(p) | beam.ParDo(Shape()) | save_json()
  violations: [MISSING_OUTPUT_FIELD]

- name: mapping and sequence patterns
  python: "3.10"
  job: |
    def shape(r):
        match r:
            case {"state": "paid", "id": key, "items": [*_, {"count": count}]}:
                return {"id": key, "total": count}
            case _:
                return {"id": r["id"], "total": 0}
    sales(p) | beam.Map(shape) | save_json()
  columns: {id: long, total: long}
  runs: true

- name: a class pattern whose other case has another type
  python: "3.10"
  job: |
    def shape(r):
        match r["total"]:
            case int(total) if total > 0:
                return {"id": r["id"], "total": total}
            case _:
                return {"id": r["id"], "total": "none"}
    sales(p) | beam.Map(shape) | save_json()
  violations: [OUTPUT_FIELD_TYPE_MISMATCH]

- name: a while loop that counts through the names
  job: |
    NAMES = ["id", "name", "total"]
    def parse(line):
        cells, row, at = line.split(","), {}, 0
        while at < len(NAMES):
            row[NAMES[at]] = cells[at] if at == 1 else int(cells[at])
            at += 1
        return row
    sales(p) | beam.Map(lambda r: f"{r['id']},{r['state']},{r['total']}") | beam.Map(parse) | save_json()
  columns: {id: long, name: string, total: long}
  runs: true

- name: a schema that setup parses from JSON
  job: |
    SCHEMA = '[{"name": "id", "type": "INTEGER"}, {"name": "state", "type": "STRING"}]'
    class Cast(beam.DoFn):
        def setup(self):
            self.fields = json.loads(SCHEMA)
        def process(self, r):
            yield {each["name"]: (int if each["type"] == "INTEGER" else str)(r[each["name"]]) for each in self.fields}
    sales(p) | beam.ParDo(Cast()) | save_json()
  columns: {id: long, state: string}
  runs: true

- name: a filter made from a table of operators
  contract: {rules: [{type: required_filter_columns, columns: [state]}]}
  job: |
    import operator
    TESTS = [("state", operator.eq, "paid"), ("total", operator.gt, 0)]
    sales(p) | beam.Filter(lambda r: all(test(r[name], value) for name, test, value in TESTS)) | save()
  unchecked: []

- name: a join by labelled pairs
  contract: {inputs: [{name: sales, location: in/sales}, {name: shops, location: in/shops}]}
  job: |
    def joined(_, pairs):
        for label, row in pairs:
            if label == "sale":
                yield {"id": row["id"], "total": row["total"]}
    left = sales(p) | beam.Map(lambda r: (r["shop_id"], ("sale", r)))
    right = shops(p) | beam.Map(lambda r: (r["shop_id"], ("shop", r)))
    (left, right) | beam.Flatten() | beam.GroupByKey() | beam.FlatMapTuple(joined) | save_json()
  columns: {id: long, total: long}
  runs: true

- name: keys that pass through a set are not proved missing
  job: |
    sales(p) | beam.Map(lambda r: frozenset({"id": r["id"], "total": r["total"]}.items())) | beam.Map(dict) | save()
  warnings: []
  runs: true
  unchecked: [OUTPUT_FIELD_NULLABILITY_MISMATCH, UNFILLED_OUTPUT_COLUMN]

- name: a frozen dataclass and a NamedTuple that name their own columns
  job: |
    @dataclasses.dataclass(frozen=True)
    class Sale:
        id: int
        total: int
        def __post_init__(self):
            object.__setattr__(self, "total", str(self.total))
    class Line(typing.NamedTuple):
        id: int
        total: str
    (sales(p) | beam.Map(lambda r: Sale(**{name: r[name] for name in typing.get_type_hints(Sale)}))
     | beam.Map(lambda sale: Line(sale.id, sale.total)) | beam.Map(Line._asdict) | save_json())
  violations: [OUTPUT_FIELD_TYPE_MISMATCH]

- name: JSON written in a loop
  job: |
    def lines(r):
        for item in r["items"]:
            yield json.dumps({"id": r["id"], "total": item["count"], "raw": json.dumps({"item": item})})
    sales(p) | beam.FlatMap(lines) | beam.io.WriteToText("out/totals")
  columns: {id: long, total: long, raw: string}
  runs: true

- name: a value in a loop that may be None
  job: |
    def lines(r):
        return [{"id": r["id"], "total": 1, "home": os.getenv(item["sku"])} for item in r["items"]]
    sales(p) | beam.FlatMap(lines) | save_json()
  columns: {id: long, total: long, home: string}
  runs: true

- name: recursion over a typed record
  job: |
    def flatten(record, prefix=""):
        row = {}
        for key, value in record.items():
            row.update(flatten(value, f"{prefix}{key}_") if isinstance(value, dict) else {prefix + key: value})
        return row
    sales(p) | beam.Map(lambda r: flatten({"id": r["id"], "a": {"b": {"c": {"d": r["state"]}}}})) | save_json()
  columns: {id: long, a_b_c_d: string}

- name: a method that is found by a computed name, a shared object, and a dict of the job's own class
  job: |
    from apache_beam.utils import shared
    class Record(dict):
        def __getattr__(self, name): return self[name]
    class Rates:
        def __init__(self): self.paid = 2
    class Shape(beam.DoFn):
        def __init__(self): self.handle = shared.Shared()
        def setup(self): self.rates = self.handle.acquire(Rates)
        def on_paid(self, r): return r.id * self.rates.paid
        def on_void(self, r): return 0
        def process(self, r):
            if handler := getattr(self, f"on_{r['state']}", None):
                yield {"id": r["id"], "total": handler(Record(r))}
    sales(p) | beam.ParDo(Shape()) | save_json()
  columns: {id: long, total: long}
  unchecked: []
  runs: true
