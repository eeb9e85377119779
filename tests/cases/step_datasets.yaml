# What a step's own calls show of where its data goes.

- name: a sink step writes to another folder
  contract: &sink {outputs: [{name: slips, location: out/slips, step: Print}]}
  job: |
    def slip(r):
        with open(f"out/drafts/{r['id']}.txt", "w") as file:  # <-
            file.write("paid")
    sales(p) | "Print" >> beam.Map(slip)
  violations: [OUTPUT_LOCATION_MISMATCH]
  unchecked: &word [OUTPUT_LOCATION_MISMATCH]

- name: a sink step writes to its folder and another
  contract: *sink
  job: |
    def put(folder, r):
        with open(f"{folder}/{r['id']}.txt", "w") as file:
            file.write("paid")
    def slip(r):
        put("out/drafts", r)
        put("out/slips", r)
    sales(p) | "Print" >> beam.Map(slip)
  unchecked: *word

- name: a sink step uploads to another bucket
  contract: &bucket {outputs: [{name: slips, location: "gs://shop/slips", step: Print}]}
  job: |
    def slip(r):
        from google.cloud import storage
        storage.Client().bucket("shop-test").blob(f"slips/{r['id']}").upload_from_string("paid")  # <-
    sales(p) | "Print" >> beam.Map(slip)
  violations: [OUTPUT_LOCATION_MISMATCH]
  unchecked: *word

- name: a sink step uploads to its bucket
  contract: *bucket
  job: |
    def slip(r):
        from google.cloud import storage
        storage.Client().bucket("shop").blob(f"slips/{r['id']}").upload_from_string("paid")
    sales(p) | "Print" >> beam.Map(slip)
  unchecked: *word

- name: a source step removes what it has read
  contract: {inputs: [{name: staff, location: in/staff, step: Load}], outputs: [{name: totals, location: out/totals}]}
  job: |
    def load(path):
        yield open(path).read()
        os.unlink(path)  # <-
    p | beam.Create(["in/staff/1.csv"]) | "Load" >> beam.FlatMap(load) | beam.io.WriteToText("out/totals")
  violations: [UNDECLARED_SIDE_EFFECT]
  unchecked: [MISSING_INPUT, UNDECLARED_SIDE_EFFECT]

- name: a command that downloads to a temporary file is a look-up
  contract: {outputs: [{name: totals, location: out/totals}]}
  job: |
    import subprocess, tempfile
    def fetch(r):
        with tempfile.NamedTemporaryFile() as file:
            subprocess.run(["gsutil", "cp", "gs://shop/rates", file.name])
        return r
    sales(p) | beam.Map(fetch) | save()
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: a tagged value is left in a temporary file
  contract: &sensitive
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii]}]
  job: |
    import tempfile
    def keep(r):
        with tempfile.NamedTemporaryFile("w", delete=False) as file:  # <-
            json.dump(r, file)
        return {"id": r["id"], "total": 0}
    sales(p) | beam.Map(keep) | save()
  violations: [RULE_SENSITIVE_FLOW_VIOLATION]

- name: a tagged value is put in a temporary file that is then removed
  contract: *sensitive
  job: |
    import tempfile
    def keep(r):
        with tempfile.NamedTemporaryFile("w", delete=False) as file:
            json.dump(r, file)
        os.remove(file.name)
        return {"id": r["id"], "total": 0}
    sales(p) | beam.Map(keep) | save()
