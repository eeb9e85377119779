# Habits of everyday jobs.

- name: code that knows Beam may add rows to a tag that the step fills itself
  files:
    lib/site-packages/routing.py: |
      import apache_beam
      def route(row):
          yield apache_beam.pvalue.TaggedOutput("big", {"key": row["id"]})
  job: |
    sys.path.append(os.path.abspath("lib/site-packages"))
    import routing
    sys.path.pop()
    def split(r):
        yield beam.pvalue.TaggedOutput("big", {"id": r["id"], "total": r["total"]})
        yield from routing.route(dict(r))  # <-
    (sales(p) | beam.FlatMap(split).with_outputs("big")).big | save_json()
  violations: [UNVERIFIABLE_WRITE]
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: a captured object of a library that knows Beam may add rows to a tag
  files:
    lib/site-packages/routers.py: |
      from apache_beam import pvalue
      class Router:
          def route(self, id):
              return pvalue.TaggedOutput("big", {"key": id})
  job: |
    sys.path.append(os.path.abspath("lib/site-packages"))
    import routers
    sys.path.pop()
    ROUTER = routers.Router()
    def split(r):
        yield beam.pvalue.TaggedOutput("big", {"id": r["id"], "total": r["total"]})
        yield ROUTER.route(r["id"])
    (sales(p) | beam.FlatMap(split).with_outputs("big")).big | save_json()
  violations: [UNVERIFIABLE_WRITE]
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: a library that only the workers have may add rows to a tag, past the step's filter
  contract: {rules: [{type: required_filter_columns, columns: [state]}]}
  job: |
    def split(r):
        import house_rules
        if r["state"] == "paid":
            yield beam.pvalue.TaggedOutput("paid", {"id": r["id"], "total": r["total"]})
        yield from house_rules.apply(r["id"])
    (sales(p) | beam.FlatMap(split).with_outputs("paid")).paid | save()
  violations: [RULE_UNVERIFIABLE]
  unchecked: [UNDECLARED_SIDE_EFFECT, UNFILLED_OUTPUT_COLUMN]

- name: a pool of threads hands back what the job's function tagged
  job: |
    from multiprocessing.pool import ThreadPool
    def route(sku):
        return beam.pvalue.TaggedOutput("big", {"sku": sku})
    def split(r):
        yield beam.pvalue.TaggedOutput("big", {"id": r["id"], "total": r["total"]})
        yield from ThreadPool().imap(route, [r["state"]])
    (sales(p) | beam.FlatMap(split).with_outputs("big")).big | save_json()
  violations: [UNVERIFIABLE_WRITE]
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: a helper that is not read tags rows through another
  job: |
    def reject(why):
        return beam.pvalue.TaggedOutput("big", {"why": why})
    def walk(depth):
        return eval("depth") and reject(depth)
    def split(r):
        yield beam.pvalue.TaggedOutput("big", {"id": r["id"], "total": r["total"]})
        yield walk(r["id"])
    (sales(p) | beam.FlatMap(split).with_outputs("big")).big | save_json()
  violations: [UNVERIFIABLE_WRITE]
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: code that knows nothing of Beam leaves the dead letters known
  job: |
    import pickle, grpc
    def flat(value):
        return {key: flat(each) for key, each in value.items()} if isinstance(value, dict) else value
    class Parse(beam.DoFn):
        def nested(self, value):
            return [self.nested(each) for each in value] if isinstance(value, list) else value
        def process(self, r):
            id, state = r["id"], r["state"]
            try:
                yield pickle.loads(state)
                yield grpc.ssl_channel_credentials(state)
                yield flat(json.loads(state))
                yield self.nested(json.loads(state))
            except Exception:
                yield beam.pvalue.TaggedOutput("bad", {"id": id, "total": 0})
    (sales(p) | beam.ParDo(Parse()).with_outputs("bad")).bad | save_json()
  columns: &totals {id: long, total: long}
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: empty results are dropped by comparing them
  job: |
    def parse(r, otherwise):
        try:
            return {"id": int(r["state"]), "total": 1}
        except ValueError:
            return otherwise()
    rows = sales(p)
    (
        rows | "A" >> beam.Map(parse, dict) | beam.Filter(lambda r: r != {}),
        rows | "B" >> beam.Map(parse, list) | beam.Filter(lambda r: r != []),
        rows | "C" >> beam.Map(parse, dict) | beam.Filter(lambda r: len(r) > 0),
    ) | beam.Flatten() | save()

- name: an empty dict is not an empty list
  job: |
    rows = sales(p) | beam.Map(lambda r: {"id": r["id"], "total": 1} if r["total"] > 0 else {})
    rows | beam.Filter(lambda r: r != []) | save()
  violations: [UNFILLED_OUTPUT_COLUMN]

- name: a filter drops the rows that were marked, or left incomplete
  contract: &table {outputs: [{name: totals, location: "demo-project:shop.totals"}]}
  job: |
    def shape(r):
        row = {"id": r["id"]}
        if r["total"] < 0:
            row["problem"] = "negative"
        if r["state"] == "paid":
            row["total"] = int(r["total"])
        return row
    fields = [{"name": name, "type": "INTEGER", "mode": "REQUIRED"} for name in ("id", "total")]
    rows = sales(p) | beam.Map(shape)
    (
        rows | beam.Filter(lambda r: "problem" not in r and r.get("total") is not None),
        rows | beam.Filter(lambda r: "total" in r and not r.get("problem")),
    ) | beam.Flatten() | beam.io.WriteToBigQuery(
        "demo-project:shop.totals", schema={"fields": fields}, method="STREAMING_INSERTS"
    )

- name: a filter keeps the rows that lack a key
  job: |
    def shape(r):
        row = {"total": 1}
        if r["state"] == "paid":
            row["id"] = r["id"]
        return row
    sales(p) | beam.Map(shape) | beam.Filter(lambda r: r.get("id") != 0) | save()
  violations: [UNFILLED_OUTPUT_COLUMN]

- name: a loop over a line's cells names them by counting
  contract: &staff {inputs: [{name: staff, location: in/staff}]}
  fields: &person [{name: id, type: string, required: true}, {name: age, type: string, required: true}]
  job: |
    NAMES = ["id", "name", "age"]
    def counted(text):
        for cells in csv.reader(text.split("\n")):
            row, at = {}, 0
            for cell in cells:
                row[NAMES[at]] = cell
                at += 1
            return row
    lines = p | beam.io.ReadFromText("in/staff/*.csv")
    (
        lines | beam.Map(counted),
        lines | beam.Map(lambda line: {NAMES[at]: cell for at, cell in enumerate(line.split(","))}),
    ) | beam.Flatten() | save_json()
  unchecked: [MISSING_OUTPUT_FIELD]
  warnings: []
  runs: true

- name: a loop over a line's cells skips the empty ones
  contract: *staff
  fields: *person
  job: |
    NAMES = ["id", "name", "age"]
    lines = p | beam.io.ReadFromText("in/staff/*.csv")
    lines | beam.Map(lambda line: {NAMES[at]: cell for at, cell in enumerate(line.split(",")) if cell}) | save_json()
  violations: [MISSING_OUTPUT_FIELD]

- name: lines of the wrong length are dropped
  contract: *staff
  fields: *person
  job: |
    NAMES = ["id", "name", "age"]
    def parse(line):
        cells = line.split(",")
        if len(cells) != len(NAMES):
            return
        yield dict(zip(NAMES, cells))
    lines = p | beam.io.ReadFromText("in/staff/*.csv")
    counted = lines | "Split" >> beam.Map(lambda line: line.split(",")) | beam.Filter(lambda cells: len(cells) == 3)
    (lines | beam.FlatMap(parse), counted | beam.Map(lambda cells: dict(zip(NAMES, cells)))) | beam.Flatten() | save_json()
  unchecked: []
  runs: true

- name: only lines with too few cells are kept
  contract: *staff
  fields: *person
  job: |
    rows = p | beam.io.ReadFromText("in/staff/*.csv") | beam.Map(lambda line: line.split(","))
    rows |= beam.Filter(lambda cells: len(cells) == 2)
    rows | beam.Map(lambda cells: dict(zip(["id", "name", "age"], cells))) | save_json()
  violations: [MISSING_OUTPUT_FIELD]

- name: a date that was just parsed is never false
  fields: [{name: day, type: date, nullable: false}]
  job: |
    def shape(r):
        at = datetime.datetime.fromisoformat(r["state"])
        return {"day": at.date() if at else None}
    sales(p) | beam.Map(shape) | save(schema=pa.schema([pa.field("day", pa.date32(), nullable=False)]))

- name: a date that could not be parsed is None
  fields: [{name: day, type: date, nullable: false}]
  job: |
    def shape(r):
        try:
            at = datetime.datetime.fromisoformat(r["state"])
        except ValueError:
            at = None
        return {"day": at.date() if at else None}
    sales(p) | beam.Map(shape) | save(schema=pa.schema([pa.field("day", pa.date32(), nullable=False)]))
  violations: [OUTPUT_FIELD_NULLABILITY_MISMATCH]

- name: a nested list that is never set passes the job's own draft
  contract: *table
  job: |
    place = [{"name": "city", "type": "STRING"}, {"name": "notes", "type": "STRING", "mode": "REPEATED"}]
    schema = {"fields": [{"name": "place", "type": "RECORD", "fields": place}]}
    rows = sales(p) | beam.Map(lambda r: {"place": {"city": r["state"]}})
    rows | beam.io.WriteToBigQuery("demo-project:shop.totals", schema=schema, method="STREAMING_INSERTS")
  warnings: [UNFILLED_OUTPUT_COLUMN]

- name: untyped text is respelt, and pandas parses one date
  fields: [{name: at, type: timestamp}, {name: day, type: string}, {name: code, type: string}]
  job: |
    import pandas
    def shape(r):
        at = pandas.to_datetime(r["id"], unit="ms")
        return {"at": at, "day": at.isoformat(), "code": json.loads(r["state"])["code"].replace("-", "")}
    sales(p) | beam.Map(shape) | beam.Map(json.dumps, default=str) | beam.io.WriteToText("out/totals")
  columns: {at: timestamp, day: string, code: string}

# Pydantic

- name: a model types the columns that it keeps
  contract: {inputs: [{name: clicks, location: in/clicks}]}
  job: |
    import pydantic
    class Total(pydantic.BaseModel):
        id: int = pydantic.Field(gt=0)
        total: int = 0
        page: typing.Optional[str] = None
        tags: list[str] = pydantic.Field(default_factory=list)
        kind: typing.Literal["a", "b"] = "a"
    lines = p | beam.io.ReadFromText("in/clicks/*.jsonl")
    lines | beam.Map(lambda line: Total(**json.loads(line)).model_dump()) | save_json()
  columns: {id: long, total: long, page: string, tags: array<string>, kind: string}
  runs: true

- name: each spelling of parsing and dumping
  job: |
    import pydantic, warnings
    warnings.simplefilter("ignore", DeprecationWarning)
    class Total(pydantic.BaseModel):
        id: int
        total: int
    rows = sales(p)
    (
        rows | "A" >> beam.Map(Total.model_validate) | beam.Map(lambda t: t.model_dump_json()),
        rows | beam.Map(lambda r: Total.parse_obj(r).json()),
        rows | beam.Map(lambda r: json.dumps(Total.parse_raw(json.dumps(r)).dict())),
        rows | beam.Map(lambda r: json.dumps(dict(Total.model_validate_json(json.dumps(r))))),
        rows | beam.Map(lambda r: Total(id=r["id"], total=str(r["total"]))) | "B" >> beam.Map(Total.model_dump_json),
    ) | beam.Flatten() | beam.io.WriteToText("out/totals")
  columns: *totals
  sources: {id: ["in/sales:id"], total: ["in/sales:total"]}
  unchecked: []
  runs: true

- name: nested models, and the options of a dump
  fields: [{name: id, type: long, required: true}, {name: day, type: string}]
  job: |
    import pydantic, uuid
    class Item(pydantic.BaseModel):
        sku: str
    class Address(pydantic.BaseModel):
        zip: int
    class Sale(pydantic.BaseModel):
        id: int
        email: str
        key: uuid.UUID = pydantic.Field(default_factory=uuid.uuid4)
        day: datetime.date = datetime.date(2024, 1, 1)
        note: typing.Optional[str] = None
        items: list[Item]
        first: typing.Optional[Item] = None
        address: Address
    def shape(r):
        return Sale(**r).model_dump(mode="json", exclude={"email"}, exclude_none=True)
    sales(p) | beam.Map(shape) | save_json()
  columns: {id: long, key: string, day: string, items: "array<struct<sku:string>>", address: "struct<zip:long>"}
  runs: true

- name: a model's field has another type than the contract's
  job: |
    import pydantic
    class Total(pydantic.BaseModel):
        id: int
        total: float
    sales(p) | beam.Map(lambda r: Total(**r).model_dump()) | save_json()
  violations: [OUTPUT_FIELD_TYPE_MISMATCH]

- name: a model requires a field that the rows lack
  job: |
    import pydantic
    class Total(pydantic.BaseModel):
        id: int
        totl: int
    sales(p) | beam.Map(lambda r: {"id": r["id"], "total": Total(**r).id}) | save_json()  # <-
  violations: [UNKNOWN_COLUMN_READ]

- name: a model is changed after it is validated
  job: |
    import pydantic
    class Total(pydantic.BaseModel):
        id: int
        total: int
    def shape(r):
        total = Total(**r)
        total.total = r["state"]
        return total.model_dump()
    sales(p) | beam.Map(shape) | save_json()
  violations: [OUTPUT_FIELD_TYPE_MISMATCH]

- name: a validation error repeats the row
  contract:
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: email, type: string, sensitivityTags: [pii]}]}}]
    rules: [{type: forbid_sensitive_flow, tags: [pii]}]
  job: |
    import pydantic
    class Total(pydantic.BaseModel):
        id: int
        total: int
    def shape(r):
        try:
            yield Total(**r).model_dump()
        except pydantic.ValidationError as error:
            logging.error(error)  # <-
    sales(p) | beam.FlatMap(shape) | save_json()
  violations: [RULE_SENSITIVE_FLOW_VIOLATION]

- name: a model's validator changes a field's type
  job: |
    import pydantic
    class Total(pydantic.BaseModel):
        id: int
        total: int
        @pydantic.field_validator("total")
        def text(cls, value): return str(value)
    sales(p) | beam.Map(lambda r: Total(**r).dict(by_alias=True)) | save_json()
  violations: [OUTPUT_FIELD_TYPE_MISMATCH]

- name: a model's validators and aliases are followed
  job: |
    import pydantic
    class Total(pydantic.BaseModel):
        model_config = {"str_strip_whitespace": True}
        id: int = pydantic.Field(alias="shop_id")
        state: str = pydantic.Field(serialization_alias="status")
        total: int
        @pydantic.field_validator("state", mode="before")
        def upper(cls, value): return value.upper()
        @pydantic.model_validator(mode="after")
        def doubled(self):
            self.total *= 2
            return self
    sales(p) | beam.Map(lambda r: Total(**r).model_dump(by_alias=True, exclude={"id"}) | {"id": Total(**r).id}) | save_json()
  columns: {id: long, status: string, total: long}
  sources: {id: [in/sales:shop_id], status: [in/sales:state]}
  runs: true

- name: a model with a validator that sees the other fields is unknown
  job: |
    import pydantic
    class Total(pydantic.BaseModel):
        id: int
        total: int
        @pydantic.field_validator("total")
        def other(cls, value, info): return info.data["id"]
    sales(p) | beam.Map(lambda r: Total(**r).dict(by_alias=True)) | save_json()
  violations: [UNVERIFIABLE_WRITE]
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: a model with an excluded field is unknown
  job: |
    import pydantic
    class Total(pydantic.BaseModel):
        id: int
        total: int = pydantic.Field(exclude=True)
    sales(p) | beam.Map(lambda r: Total(**r).dict(by_alias=True)) | save_json()
  violations: [UNVERIFIABLE_WRITE]
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: a model with a serialiser is unknown
  job: |
    import pydantic
    class Total(pydantic.BaseModel):
        id: int
        total: int
        @pydantic.field_serializer("total")
        def text(self, value): return str(value)
    sales(p) | beam.Map(lambda r: Total(**r).dict(by_alias=True)) | save_json()
  violations: [UNVERIFIABLE_WRITE]
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: a model with a computed field is unknown
  job: |
    import pydantic
    class Total(pydantic.BaseModel):
        id: int
        total: int
        @pydantic.computed_field
        def twice(self) -> int: return 2
    sales(p) | beam.Map(lambda r: Total(**r).dict(by_alias=True)) | save_json()
  violations: [UNVERIFIABLE_WRITE]
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: a model with extra keys is unknown
  job: |
    import pydantic
    class Total(pydantic.BaseModel):
        id: int
        total: int
        model_config = {"extra": "allow"}
    sales(p) | beam.Map(lambda r: Total(**r).dict(by_alias=True)) | save_json()
  violations: [UNVERIFIABLE_WRITE]
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: a model with a hook is unknown
  job: |
    import pydantic
    class Total(pydantic.BaseModel):
        id: int
        total: int
        def model_post_init(self, context): self.total = "none"
    sales(p) | beam.Map(lambda r: Total(**r).dict(by_alias=True)) | save_json()
  violations: [UNVERIFIABLE_WRITE]
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: a model with its own dump is unknown
  job: |
    import pydantic
    class Total(pydantic.BaseModel):
        id: int
        total: int
        def model_dump(self, **options): return {}
    sales(p) | beam.Map(lambda r: Total(**r).dict(by_alias=True)) | save_json()
  violations: [UNVERIFIABLE_WRITE]
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: a model with itself inside is unknown
  job: |
    import pydantic
    class Total(pydantic.BaseModel):
        id: int
        total: int
        parent: typing.Optional["Total"] = None
    sales(p) | beam.Map(lambda r: Total(**r).dict(by_alias=True)) | save_json()
  violations: [UNVERIFIABLE_WRITE]
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: a dataclass that pydantic fills is unknown, not empty
  fields: [{name: id, type: long}]
  job: |
    import pydantic.dataclasses
    @pydantic.dataclasses.dataclass
    class Total:
        id: str
    sales(p) | beam.Map(lambda r: dataclasses.asdict(Total(id=r["email"]))) | save_json()
  violations: [UNVERIFIABLE_WRITE]
  unchecked: [UNDECLARED_SIDE_EFFECT]
