# Rows that are left incomplete, and the tests that then drop them.

- name: tests of several keys at once
  fields: &both [{name: id, type: long, required: true}, {name: total, type: long, required: true}]
  job: |
    KEYS = {"id", "total"}
    def shape(r):
        row = {"id": r["id"]}
        if r["state"] == "void":
            row["note"] = "void"
        if r["state"] == "paid":
            row["total"] = int(r["total"])
        return row
    def is_whole(row):
        missing = [key for key in KEYS if key not in row]
        return not missing
    tests = [lambda r: all(k in r for k in KEYS), lambda r: KEYS.issubset(r), lambda r: KEYS <= r.keys(), lambda r: not KEYS - set(r), is_whole]
    rows = sales(p) | beam.Map(shape)
    [rows | str(at) >> beam.Filter(test) for at, test in enumerate(tests)] | beam.Flatten() | save_json()

- name: a test of several keys that leaves one out
  fields: *both
  job: |
    def shape(r):
        row = {"id": r["id"]}
        if r["state"] == "void":
            row["note"] = "void"
        if r["total"]:
            row["total"] = int(r["total"])  # <-
        return row
    sales(p) | beam.Map(shape) | beam.Filter(lambda r: all(k in r for k in ("id", "note"))) | save_json()
  violations: &missing [MISSING_OUTPUT_FIELD]

- name: tests of several values for None
  fields: *both
  job: |
    def is_whole(row):
        for key in ("id", "total"):
            if row.get(key) is None:
                return False
        return True
    tests = [is_whole, lambda r: None not in r.values(), lambda r: all(v is not None for v in r.values())]
    rows = sales(p) | beam.Map(lambda r: {"id": r["id"], "total": 1 if r["total"] > 0 else None})
    [rows | str(at) >> beam.Filter(test) for at, test in enumerate(tests)] | beam.Flatten() | save_json()

- name: tests of a tuple's item, of two variables and of an assignment
  fields: *both
  job: |
    def rows(pair):
        a, b = (pair[0] if pair[1] > 1 else None), (pair[1] if pair[0] > 1 else None)
        if None not in (a, b):
            yield {"id": a, "total": b}
        if (c := a) is not None:
            yield {"id": c, "total": pair[1]}
    pairs = sales(p) | beam.Map(lambda r: (r["id"], 2 if r["total"] > 0 else None))
    pairs | beam.Filter(lambda pair: pair[1] is not None) | beam.FlatMap(rows) | save_json()

- name: a test that changes the value proves nothing
  fields: *both
  job: |
    def swap(row):
        old, row["total"] = row["total"], 2 if row["id"] else None
        return old is not None
    rows = sales(p) | beam.Map(lambda r: {"id": r["id"], "total": 1 if r["total"] > 0 else None})
    rows | beam.Filter(lambda r: swap(r)) | save_json()
  violations: &nulls [OUTPUT_FIELD_NULLABILITY_MISMATCH]

- name: a list of errors, filled column by column
  fields: *both
  job: |
    def shape(r):
        row, errors = {}, []
        for name, source in {"id": "state", "total": "email"}.items():
            try:
                row[name] = int(r[source])
            except ValueError:
                errors.append(name)
        if not errors:
            yield row
    sales(p) | beam.FlatMap(shape) | save_json()

- name: one failure is not added to the list of errors
  fields: *both
  job: |
    def shape(r):
        id, total, errors = None, None, []
        try:
            id = int(r["state"])
        except ValueError:
            errors.append("id")
        try:
            total = int(r["email"])
        except ValueError:
            pass
        if not errors:
            yield {"id": id, "total": total}  # <-
    sales(p) | beam.FlatMap(shape) | save_json()
  violations: *nulls
  says: ["'total' as never null"]
  hides: ["'id' as never null, but"]

- name: a value comes with its error, and a row with its flag
  fields: *both
  job: |
    def parse(text):
        try:
            return int(text), None
        except ValueError as error:
            return None, str(error)[:200]
    def shape(r):
        row = {"id": r["id"]}
        total, error = parse(r["state"])
        if error:
            row.update(total=None, valid=False)
        else:
            row.update(total=total, valid=True)
        return row
    sales(p) | beam.Map(shape) | beam.Filter(lambda r: r["valid"]) | save_json()

- name: a caught error's message marks the row
  fields: *both
  job: |
    def shape(r):
        try:
            return {"id": r["id"], "total": int(r["state"])}
        except Exception as error:
            return {"id": r["id"], "error": str(error)}
    sales(p) | beam.Map(shape) | beam.Filter(lambda r: not r.get("error")) | save_json()

- name: an error with no message does not mark the row
  fields: *both
  job: |
    def shape(r):
        try:
            assert r["total"] > 0
            return {"id": r["id"], "total": int(r["state"])}
        except Exception as error:
            return {"id": r["id"], "error": str(error)}
    sales(p) | beam.Map(shape) | beam.Filter(lambda r: not r.get("error")) | save_json()
  violations: *missing

- name: guards against what the input's contract rules out
  contract: &clicks
    inputs: [{name: clicks, location: in/clicks, format: json, schema: {fields: [{name: id, type: long, required: true}, {name: ms, type: long, required: true}, {name: retries, type: long}]}}]
  fields: *both
  job: |
    def shape(r):
        if "ms" in r:
            r["total"] = r.pop("ms")
        return {k: v for k, v in {"id": None if r["id"] is None else int(r["id"]), "total": r["total"]}.items() if v is not None}
    rows = p | beam.io.ReadFromText("in/clicks/*") | beam.Map(json.loads) | beam.Map(shape)
    rows | beam.Map(lambda r: ",".join(str(r.get(k, "")) for k in ("id", "total"))) | beam.io.WriteToText("out/totals", header="id,total")
  says: ["only the data can show"]
  unchecked: [MISSING_INPUT_FIELD, OUTPUT_FIELD_NULLABILITY_MISMATCH]

- name: a guard against what the input's contract allows
  contract: *clicks
  fields: *both
  job: |
    rows = p | beam.io.ReadFromText("in/clicks/*") | beam.Map(json.loads)
    rows | beam.Map(lambda r: {"id": r["id"], "total": None if r["retries"] is None else 1}) | save_json()  # <-
  violations: *nulls
  unchecked: [MISSING_INPUT_FIELD, OUTPUT_FIELD_NULLABILITY_MISMATCH]

- name: two inputs' rows are merged, and grouped by a string's str
  contract:
    inputs:
      - {name: clicks, location: in/clicks, format: json, schema: {fields: [{name: id, type: long}, {name: page, type: string}]}}
      - {name: sales, location: in/sales}
    rules: [{type: required_group_by, columns: [page]}]
  job: |
    clicks = p | beam.io.ReadFromText("in/clicks/*") | beam.Map(json.loads)
    merged = clicks | beam.FlatMap(lambda c, rows: [{**s, **c} for s in rows], beam.pvalue.AsList(sales(p)))
    merged | beam.GroupBy(lambda r: str(r["page"])) | beam.FlatMapTuple(lambda _, rows: rows) | save_json()
  unchecked: [MISSING_INPUT_FIELD, OUTPUT_FIELD_NULLABILITY_MISMATCH]

- name: a loop over a text's lines names them by counting
  fields: [{name: id, type: string, required: true}, {name: name, type: string, required: true}]
  job: |
    NAMES = ["id", "name"]
    def shape(r):
        row = {}
        for at, line in enumerate(r["state"].splitlines()):
            row[NAMES[at]] = line
        return row
    sales(p) | beam.Map(shape) | save_json()
  unchecked: *missing

- name: a declared input's keys are respelt
  contract: *clicks
  fields: [{name: ID, type: long, required: true}]
  job: |
    p | beam.io.ReadFromText("in/clicks/*") | beam.Map(lambda line: {k.upper(): v for k, v in json.loads(line).items()}) | save_json()
  unchecked: [MISSING_INPUT_FIELD, MISSING_OUTPUT_FIELD, OUTPUT_FIELD_NULLABILITY_MISMATCH]

- name: a test's answer is kept in a variable
  fields: *both
  job: |
    def check(r):
        return (False, "no total") if r["total"] is None else (True, "")
    def by_pair(r):
        ok, why = check(r)
        if ok:
            yield r
    def by_flag(r):
        valid = r["total"] is not None and r["id"] > 0
        if valid:
            yield r
    def by_copy(r):
        total = r["total"]
        if total is not None:
            yield r
    rows = sales(p) | beam.Map(lambda r: {"id": r["id"], "total": r["id"] * 2 if r["total"] > 0 else None})
    [rows | beam.FlatMap(each) for each in (by_pair, by_flag, by_copy)] | beam.Flatten() | save_json()

- name: a partition sets the incomplete rows aside
  fields: *both
  job: |
    rows = sales(p) | beam.Map(lambda r: {"id": r["id"], "total": 1 if r["total"] > 0 else None})
    (rows | beam.Partition(lambda r, n: int(r["total"] is None), 2))[0] | save_json()
  runs: true

- name: the wrong part of a partition is written
  fields: *both
  job: |
    rows = sales(p) | beam.Map(lambda r: {"id": r["id"], "total": 1 if r["total"] > 0 else None})  # <-
    (rows | beam.Partition(lambda r, n: int(r["total"] is None), 2))[1] | save_json()
  violations: *nulls

- name: a traceback fills a row's empty error
  fields: *both
  job: |
    import traceback
    def shape(r):
        row = {"id": r["id"], "total": None, "error": None}
        try:
            row["total"] = int(r["state"])
        except ValueError:
            row["error"] = traceback.format_exc()
        return row
    sales(p) | beam.Map(shape) | beam.Filter(lambda r: r["error"] is None) | save_json()
