- name: filter by regex is None
  contract:
    rules: [{type: required_filter_columns, columns: [state]}]
  job: |
    sales(p) | beam.Filter(lambda r: re.match("p", r["state"]) is not None) | save()

- name: filter by partition
  contract:
    rules: [{type: required_filter_columns, columns: [state]}]
  job: |
    a, b = sales(p) | beam.Partition(lambda r, n: 0 if r["state"] == "paid" else 1, 2)
    a | save()

- name: a filter switched off
  contract:
    rules: [{type: required_filter_columns, columns: [state]}]
  job: |
    def k(r, on):
        if on and r["state"] != "paid":
            return
        yield r
    sales(p) | beam.FlatMap(k, False) | save()
  violations: [RULE_REQUIRED_FILTER_COLUMNS_VIOLATION]

- name: filter on a split line of no declared columns
  contract:
    inputs: [{name: staff, location: in/staff}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: required_filter_columns, columns: [age]}]
  job: |
    p | beam.io.ReadFromText("in/staff/*") | beam.Map(lambda l: l.split(",")) | beam.Filter(lambda c: int(c[2]) > 18) | beam.Map(",".join) | beam.io.WriteToText("out/totals")
  violations: [RULE_UNVERIFIABLE]

- name: group by a parsed cell
  contract:
    inputs: [{name: staff, location: in/staff, format: csv, schema: {fields: [{name: id, type: long}, {name: name, type: string}, {name: age, type: long}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: required_group_by, columns: [age]}]
  job: |
    p | beam.io.ReadFromText("in/staff/*") | beam.Map(lambda l: (int(l.split(",")[2]), 1)) | beam.CombinePerKey(sum) | save_json()
  unchecked: [MISSING_INPUT_FIELD]

- name: cross by product
  contract:
    inputs: [{name: sales, location: in/sales}, {name: shops, location: in/shops}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_cross_join}]
  job: |
    import itertools
    sales(p) | beam.FlatMap(lambda r, rows: [{**a, **b} for a, b in itertools.product([r], rows)], beam.pvalue.AsList(shops(p))) | save_json()
  violations: [RULE_CROSS_JOIN_VIOLATION]

- name: cross by a singleton list
  contract:
    inputs: [{name: sales, location: in/sales}, {name: shops, location: in/shops}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_cross_join}]
  job: |
    rows = shops(p) | beam.combiners.ToList()
    sales(p) | beam.FlatMap(lambda r, rows: [{**r, **s} for s in rows], beam.pvalue.AsSingleton(rows)) | save_json()
  violations: [RULE_CROSS_JOIN_VIOLATION]

- name: cross by a dict's values
  contract:
    inputs: [{name: sales, location: in/sales}, {name: shops, location: in/shops}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_cross_join}]
  job: |
    by = shops(p) | beam.Map(lambda s: (s["shop_id"], s))
    sales(p) | beam.FlatMap(lambda r, by: [{**r, **s} for s in by.values()], beam.pvalue.AsDict(by)) | save_json()
  violations: [RULE_CROSS_JOIN_VIOLATION]

- name: cross by sorted and enumerate
  contract:
    inputs: [{name: sales, location: in/sales}, {name: shops, location: in/shops}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_cross_join}]
  job: |
    sales(p) | beam.FlatMap(lambda r, rows: [{**r, **s, "i": i} for i, s in enumerate(sorted(rows, key=lambda s: s["name"]))], beam.pvalue.AsList(shops(p))) | save_json()
  violations: [RULE_CROSS_JOIN_VIOLATION]

- name: ToDict as a singleton
  contract:
    inputs: [{name: sales, location: in/sales}, {name: shops, location: in/shops}]
    rules: [{type: required_join_columns, columns: [shop_id]}]
  fields: [{name: id, type: long}, {name: name, type: string}]
  job: |
    names = shops(p) | beam.Map(lambda s: (s["shop_id"], s["name"])) | beam.combiners.ToDict()
    sales(p) | beam.Map(lambda r, names: {"id": r["id"], "name": names[r["shop_id"]]}, beam.pvalue.AsSingleton(names)) | save_json()

- name: own mask named bare
  contract:
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: id, type: long}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [redact]}]
  job: |
    def redact(x): return x[:1] + "***"
    sales(p) | beam.Map(lambda r: {"d": redact(r["email"])}) | save_json()

- name: own mask over a row
  contract:
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: id, type: long}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [job.redact]}]
  fields: [{name: id, type: long}, {name: email, type: string}]
  job: |
    def redact(r): return {**r, "email": r["email"][:1]}
    sales(p) | beam.Map(redact) | save_json()

- name: hash by update
  contract:
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: id, type: long}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [hashlib.sha256]}]
  job: |
    def h(x):
        d = hashlib.sha256()
        d.update(b"salt")
        d.update(x.encode())
        return d.hexdigest()
    sales(p) | beam.Map(lambda r: {**r, "email": h(r["email"])}) | save_json()

- name: in a metric's name
  contract:
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: id, type: long}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [hashlib.sha256]}]
  job: |
    def m(r):
        beam.metrics.Metrics.counter("a", r["email"]).inc()
        return r
    sales(p) | beam.Map(m) | save()
  violations: [RULE_SENSITIVE_FLOW_VIOLATION]

- name: in a table's name
  contract:
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: id, type: long}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: shop/mart/t_*, schema: {fields: [{name: e, type: string, required: true, nullable: true, sensitivityTags: [pii]}]}}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [hashlib.sha256]}]
  job: |
    sales(p) | beam.Map(lambda r: {"id": r["id"], "e": r["email"]}) | beam.io.WriteToBigQuery(lambda r: "shop:mart.t_" + r["e"], method="STREAMING_INSERTS")
  violations: [RULE_SENSITIVE_FLOW_VIOLATION]

- name: a cell left out after replace
  contract:
    inputs: [{name: staff, location: in/staff, format: csv, schema: {fields: [{name: id, type: long}, {name: name, type: string, sensitivityTags: [pii]}, {name: age, type: long}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [hashlib.sha256]}]
  job: |
    def m(l):
        c = l.replace('"', "").split(",")
        return f"{c[0]},{c[2]}"
    p | beam.io.ReadFromText("in/staff/*") | beam.Map(m) | beam.io.WriteToText("out/totals")
  unchecked: [MISSING_INPUT_FIELD]

- name: a leak through state
  contract:
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: id, type: long}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [a.b]}]
  job: |
    p = new_pipeline(auto_unique_labels=True)
    from apache_beam.transforms.userstate import ReadModifyWriteStateSpec
    class N(beam.DoFn):
        def process(self, kv, last=beam.DoFn.StateParam(ReadModifyWriteStateSpec("n", beam.coders.StrUtf8Coder()))):
            yield {"before": last.read()}
            last.write(kv[1]["email"])
    sales(p) | beam.WithKeys(1) | beam.ParDo(N()) | save_json()
  violations: [RULE_SENSITIVE_FLOW_VIOLATION]

- name: a matched path opened by FileSystems
  contract:
    inputs: [{name: staff, location: in/staff, format: csv, schema: {fields: [{name: id, type: long}, {name: name, type: string, sensitivityTags: [pii]}, {name: age, type: long}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [a.b]}]
  job: |
    from apache_beam.io.filesystems import FileSystems
    def rows(match):
        with FileSystems.open(match.path) as f:
            yield from csv.DictReader(io.TextIOWrapper(f))
    p | fileio.MatchFiles("in/staff/*") | beam.FlatMap(rows) | save_json()
  violations: [RULE_SENSITIVE_FLOW_VIOLATION]
  unchecked: [INPUT_FORMAT_MISMATCH, MISSING_INPUT_FIELD]

- name: a matched file read by pandas
  contract:
    inputs: [{name: staff, location: in/staff, format: csv, schema: {fields: [{name: id, type: long}, {name: name, type: string, sensitivityTags: [pii]}, {name: age, type: long}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [a.b]}]
  job: |
    import pandas as pd
    p | fileio.MatchFiles("in/staff/*") | fileio.ReadMatches() | beam.FlatMap(lambda f: pd.read_csv(f.metadata.path).to_dict("records")) | save_json()
  violations: [RULE_UNVERIFIABLE]
  unchecked: [INPUT_FORMAT_MISMATCH, MISSING_INPUT_FIELD, UNDECLARED_SIDE_EFFECT]

- name: a split with a limit
  contract:
    inputs: [{name: staff, location: in/staff, format: csv, schema: {fields: [{name: id, type: long}, {name: name, type: string, sensitivityTags: [pii]}, {name: age, type: long}]}}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [a.b]}]
  fields: [{name: id, type: string}]
  job: |
    p | beam.io.ReadFromText("in/staff/*") | beam.Map(lambda l: {"id": l.split(",", 1)[0]}) | save_json()
  unchecked: [MISSING_INPUT_FIELD]

- name: the rest after a limit
  contract:
    inputs: [{name: staff, location: in/staff, format: csv, schema: {fields: [{name: id, type: long}, {name: name, type: string, sensitivityTags: [pii]}, {name: age, type: long}]}}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [a.b]}]
  fields: [{name: rest, type: string, required: true, nullable: true}]
  job: |
    p | beam.io.ReadFromText("in/staff/*") | beam.Map(lambda l: {"rest": l.split(",", 1)[1]}) | save_json()
  violations: [RULE_SENSITIVE_FLOW_VIOLATION]
  unchecked: [MISSING_INPUT_FIELD]

- name: keys minus a set
  contract:
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: id, type: long}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [a.b]}]
  fields: [{name: id, type: long}]
  job: |
    sales(p) | beam.Map(lambda r: {k: r[k] for k in r.keys() - {"email"}}) | save_json()

- name: a filter inside pandas
  contract:
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: required_filter_columns, columns: [state]}]
  job: |
    import pandas as pd
    def f(batch):
        df = pd.DataFrame(batch)
        return df[df["state"] == "paid"].to_dict("records")
    sales(p) | beam.BatchElements() | beam.FlatMap(f) | save_json()
  violations: [RULE_UNVERIFIABLE]

- name: a column dropped inside pandas
  contract:
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: id, type: long}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [a.b]}]
  job: |
    import pandas as pd
    sales(p) | beam.BatchElements() | beam.FlatMap(lambda b: pd.DataFrame(b).drop(columns=["email"]).to_dict("records")) | save_json()
  violations: [RULE_UNVERIFIABLE]

- name: YAML log
  contract:
    inputs: [{name: staff, location: in/staff, format: csv, schema: {fields: [{name: id, type: long}, {name: name, type: string, sensitivityTags: [pii]}, {name: age, type: long}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [x.y]}]
  beam: 2.68
  job: |
    from apache_beam.yaml.yaml_transform import YamlTransform
    p | YamlTransform("""
    type: chain
    transforms:
      - {type: ReadFromCsv, config: {path: in/staff/*.csv}}
      - {type: LogForTesting}
      - {type: MapToFields, config: {fields: {id: id}}}
      - {type: WriteToJson, config: {path: out/totals}}
    """)
  violations: [RULE_SENSITIVE_FLOW_VIOLATION]

- name: YAML combine
  contract:
    inputs: [{name: staff, location: in/staff, format: csv, schema: {fields: [{name: id, type: long}, {name: name, type: string}, {name: age, type: long}]}}]
    rules: [{type: required_group_by, columns: [name]}]
  beam: 2.68
  fields: [{name: name, type: string}, {name: total, type: long}]
  job: |
    from apache_beam.yaml.yaml_transform import YamlTransform
    p | YamlTransform("""
    type: chain
    transforms:
      - {type: ReadFromCsv, config: {path: in/staff/*.csv}}
      - {type: Combine, config: {language: python, group_by: name, combine: {total: {value: age, fn: sum}}}}
      - {type: WriteToJson, config: {path: out/totals}}
    """)
  sources: {total: ['in/staff:age', '~in/staff:name']}

- name: group by get
  contract:
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: required_group_by, columns: [shop_id]}]
  job: |
    p = new_pipeline(auto_unique_labels=True)
    sales(p) | beam.Map(lambda r: (r.get("shop_id"), 1)) | beam.combiners.Count.PerKey() | save_json()

- name: masked in place if present
  contract:
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: id, type: long}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [hashlib.sha256]}]
  job: |
    def m(r):
        r = dict(r)
        for k in ["email"]:
            if r.get(k) is not None:
                r[k] = hashlib.sha256(r[k].encode()).hexdigest()
        return r
    sales(p) | beam.Map(m) | save_json()

- name: a mask if the key is there
  contract:
    inputs: [{name: clicks, location: in/clicks, format: json, schema: {fields: [{name: id, type: long}, {name: page, type: string}, {name: ip, type: string, sensitivityTags: [pii]}, {name: ms, type: long}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [hashlib.sha256]}]
  job: |
    def m(r):
        if "ip" in r:
            r["ip"] = hashlib.sha256(r["ip"].encode()).hexdigest()
        return r
    p | beam.io.ReadFromText("in/clicks/*") | beam.Map(json.loads) | beam.Map(m) | save_json()
  unchecked: [MISSING_INPUT_FIELD]

- name: a helper mask that passes None on
  contract:
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: id, type: long}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [hashlib.sha256]}]
  job: |
    def h(v):
        if not v:
            return v
        return hashlib.sha256(v.encode()).hexdigest()
    sales(p) | beam.Map(lambda r: {"e": h(r["email"])}) | save_json()

- name: a mask after and
  contract:
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: id, type: long}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [hashlib.sha256]}]
  job: |
    sales(p) | beam.Map(lambda r: {"e": r["email"] and hashlib.sha256(r["email"].encode()).hexdigest()}) | save_json()

- name: masked on one branch
  contract:
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: id, type: long}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [hashlib.sha256]}]
  job: |
    sales(p) | beam.Map(lambda r: {"d": hashlib.sha256(r["email"].encode()).hexdigest() if r["total"] else r["email"]}) | save_json()
  violations: [RULE_SENSITIVE_FLOW_VIOLATION]

- name: deleted if there
  contract:
    inputs: [{name: clicks, location: in/clicks, format: json, schema: {fields: [{name: id, type: long}, {name: page, type: string}, {name: ip, type: string, sensitivityTags: [pii]}, {name: ms, type: long}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [a.b]}]
  job: |
    def m(r):
        for k in ("ip", "ssn"):
            if k in r:
                del r[k]
        return r
    p | beam.io.ReadFromText("in/clicks/*") | beam.Map(json.loads) | beam.Map(m) | save_json()
  unchecked: [MISSING_INPUT_FIELD]

- name: a temporary file read back by name
  contract:
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: id, type: long}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [a.b]}]
  job: |
    def f(r):
        with open("/tmp/scratch", "w") as t:
            t.write(r["email"])
        return open("/tmp/scratch").read()
    sales(p) | beam.Map(f) | beam.io.WriteToText("out/totals")
  violations: [RULE_SENSITIVE_FLOW_VIOLATION, RULE_UNVERIFIABLE]

- name: an unknown client's get with a sensitive column
  contract:
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: id, type: long}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [a.b]}]
  job: |
    class Look(beam.DoFn):
        def setup(self):
            import crm_sdk
            self.client = crm_sdk.Client()
        def process(self, r):
            self.client.get(r["email"])
            yield {"id": 1, "total": 1}
    sales(p) | beam.ParDo(Look()) | save()
  violations: [RULE_UNVERIFIABLE]
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: a leak through a class attribute
  contract:
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: id, type: long}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [a.b]}]
  job: |
    class Keep(beam.DoFn):
        last = None
        def process(self, r):
            yield {"before": self.last}
            Keep.last = r["email"]
    sales(p) | beam.ParDo(Keep()) | save_json()
  violations: [RULE_SENSITIVE_FLOW_VIOLATION]

- name: a raw value kept when it is set
  contract:
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: id, type: long}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [a.b]}]
  job: |
    def m(r):
        e = r["email"]
        if not e or r["total"]:
            return e
        return "x"
    sales(p) | beam.Map(m) | save_json()
  violations: [RULE_SENSITIVE_FLOW_VIOLATION]

- name: a nested record that is passed on with one more key
  contract:
    inputs: [{name: clicks, location: in/clicks}]
    outputs: [{name: totals, location: out/totals}]
  job: |
    p | beam.io.ReadFromText("in/clicks/*") | beam.Map(json.loads) | beam.Map(lambda r: {"who": {**r["user"], "ip": r["ip"]}}) | save_json()
  sources: {who: ["in/clicks:ip", "in/clicks:user"]}
