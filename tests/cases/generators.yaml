- name: a row changes before a generator reads it
  contract:
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: a, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii]}]
  job: |
    def explode(r):
        rows = ({"id": r["id"], "note": r["state"]} for item in r["items"])
        r["state"] = r["email"]
        return rows
    sales(p) | beam.FlatMap(explode) | save_json()
  violations: [RULE_UNVERIFIABLE]
  says: ["a generator whose data changes before it has finished (at line 16)"]
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: another key changes before a generator runs
  job: |
    def explode(r):
        rows = ({"id": r["id"], "total": item["count"]} for item in r["items"])
        r["state"] = r["email"]
        return rows
    sales(p) | beam.FlatMap(explode) | save_json()
  columns: &totals {id: long, total: long}
  runs: true

- name: a loop finishes the rows of a DoFn's own generator
  job: |
    class Explode(beam.DoFn):
        def setup(self):
            self.made = self.sent = 0
            self.factor = 2
        def rows(self, r):
            for item in r["items"]:
                out = {"total": item["count"] * self.factor}
                self.made += 1
                yield out
        def process(self, r):
            for at, row in enumerate(self.rows(r)):
                row["id"] = r["id"] + at
                self.sent += 1
                yield row
    sales(p) | beam.ParDo(Explode()) | save_json()
  columns: *totals
  runs: true

- name: a loop changes the items that generators pick
  job: |
    def counted(items):
        for item in items:
            if item["count"]:
                yield item
    def explode(r):
        for item in (each for each in counted(r["items"]) if each["sku"]):
            item["id"] = r["id"]
            item["total"] = item.pop("count")
            del item["sku"]
            yield item
    sales(p) | beam.FlatMap(explode) | save_json()
  columns: *totals
  runs: true

- name: a row is built from a generator of pairs, and changed afterwards
  job: |
    def pairs(r):
        if r["id"] is None:
            raise ValueError("no id")
        yield "id", r["id"]
        yield "total", r["total"]
    def shape(r):
        out = {}
        for key, value in pairs(r):
            out[key] = value
        if any(item["count"] > 1 for item in r["items"]):
            r["items"].clear()
            r["total"] = 0
        return out
    sales(p) | beam.Map(shape) | save_json()
  columns: *totals
  runs: true

- name: a later step changes the rows of a returned generator
  job: |
    def finish(r):
        r["total"] = r.pop("count")
        return r
    sales(p) | beam.FlatMap(lambda r: ({"id": r["id"], "count": i["count"]} for i in r["items"])) | beam.Map(finish) | save_json()
  columns: *totals
  runs: true

- name: a group's rows are changed as they are filtered
  job: |
    def finish(_, rows):
        for row in filter(lambda r: r["total"] > 0, rows):
            row["total"] += 1
            yield {"id": row["id"], "total": row["total"]}
    sales(p) | beam.GroupBy(lambda r: r["shop_id"]) | beam.FlatMapTuple(finish) | save_json()
  columns: *totals
  runs: true

- name: a generator that counts in a global, and one in a try
  job: |
    SEEN = 0
    def counts(r):
        global SEEN
        for item in r["items"]:
            SEEN += 1
            if item["count"] < 0:
                raise ValueError("negative")
            yield item["count"]
    def explode(r):
        try:
            for count in counts(r):
                yield {"id": r["id"], "total": count}
        except ValueError:
            yield {"id": r["id"], "total": 0}
    sales(p) | beam.FlatMap(explode) | save_json()
  columns: *totals

- name: a line's cells are stripped lazily, and the line's name is used again
  job: |
    def shape(r):
        cells = map(str.strip, r["state"].split(","))
        first = next(cells)
        r = {"id": r["id"], "total": len(first)}
        return r
    sales(p) | beam.Map(shape) | save_json()
  columns: *totals

- name: code that is not read may tag what it gives
  contract: {rules: [{type: required_filter_columns, columns: [state]}]}
  job: |
    import pickle
    (sales(p) | beam.FlatMap(lambda r: pickle.loads(r["state"])).with_outputs("late")).late | save()
  violations: [RULE_UNVERIFIABLE]
  unchecked: [UNDECLARED_SIDE_EFFECT, UNFILLED_OUTPUT_COLUMN]
