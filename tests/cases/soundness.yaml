- name: a sibling's change to the row
  contract: &sensitive
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: a, location: out/totals}, {name: b, location: out/other}]
    rules: [{type: forbid_sensitive_flow, tags: [pii]}]
  job: |
    def note(r):
        r["state"] = r["email"]
        return {"id": r["id"]}
    rows = sales(p)
    rows | beam.Map(note) | "Other" >> beam.io.WriteToParquet("out/other", TOTALS)
    rows | beam.Map(lambda r: {"state": r["state"]}) | save_json()
  violations: &leak [RULE_SENSITIVE_FLOW_VIOLATION]

- name: one row under two tags
  contract: *sensitive
  job: |
    def both(r):
        return [r, beam.pvalue.TaggedOutput("copy", r)]
    def note(r):
        r["state"] = r["email"]
        return {"id": r["id"]}
    rows = sales(p) | beam.FlatMap(both).with_outputs("copy", main="main")
    rows.main | beam.Map(note) | "Other" >> beam.io.WriteToParquet("out/other", TOTALS)
    rows.copy | beam.Map(lambda r: {"state": r["state"]}) | save_json()
  violations: *leak

- name: a generator reads a row that a later step has changed
  contract: *sensitive
  job: |
    def both(r):
        yield r
        yield beam.pvalue.TaggedOutput("state", {"state": r["state"]})
    def note(r):
        r["state"] = r["email"]
        return {"id": r["id"]}
    rows = sales(p) | beam.FlatMap(both).with_outputs("state", main="main")
    rows.main | beam.Map(note) | "Other" >> beam.io.WriteToParquet("out/other", TOTALS)
    rows.state | save_json()
  violations: *leak

- name: a handler that only a null record reaches
  contract: *sensitive
  job: |
    def shape(r):
        try:
            place = r["address"]["city"]
        except TypeError:
            place = r["email"]
        return {"place": place}
    sales(p) | beam.Map(shape) | save_json()
    p | beam.Create([{"id": 1}]) | "Other" >> beam.io.WriteToParquet("out/other", TOTALS)
  violations: *leak

- name: the test between two sums is a source
  job: 'sales(p) | beam.Map(lambda r: {"id": r["id"], "total": r["id"] + 1 if r["state"] == "paid" else r["id"] * 2}) | save_json()'
  sources: {id: ["in/sales:id"], total: ["in/sales:id", "~in/sales:state"]}

- name: a later step changes only its own row of each round
  fields: [{name: id, type: string, required: true}, {name: count, type: long, required: true}]
  job: |
    def explode(r):
        for item in r["items"]:
            yield {"id": r["id"], "total": item["count"]}
    def relabel(r):
        r["count"] = r.pop("total")
        r["id"] = str(r["id"])
        return r
    sales(p) | beam.FlatMap(explode) | beam.Map(relabel) | save_json()
  columns: {id: string, count: long}
  runs: true
  unchecked: [OUTPUT_FIELD_NULLABILITY_MISMATCH]

- name: a key set on whichever row was chosen
  job: |
    def shape(r):
        out = {"total": r["total"]} if r["state"] == "paid" else {}
        out["id"] = r["id"]
        return out
    sales(p) | beam.Map(shape) | save()

- name: a key set on each item of an array
  fields: [{name: id, type: long, required: true}]
  job: |
    def explode(r):
        for item in r["items"]:
            item["id"] = r["id"]
            yield item
    sales(p) | beam.FlatMap(explode) | save_json()
  runs: true
