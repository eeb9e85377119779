- name: a step's label does not show the strings that its function was given
  job: |
    import dataclasses, functools, requests
    def push(row, password): requests.put("http://crm.example.com", json=row, auth=("app", password))
    @dataclasses.dataclass
    class Push:
        password: str
        def __call__(self, row): push(row, self.password)
    rows = sales(p)
    rows | beam.Map(functools.partial(push, password="hun')ter2"))
    rows | beam.Map(Push("hunter2"))
    rows | save()
  violations: [UNVERIFIABLE_WRITE]
  says: ["Map(functools.partial(<function push>, …))", "Map(Push(…))"]
  hides: [ter2]

- name: a step's label does not show a callable's own repr, in any transform that takes one
  job: |
    import requests
    class Push:
        def __init__(self, text): self.text = text
        def __repr__(self): return self.text
        def __call__(self, row): requests.put("http://crm.example.com", json=row)
    @beam.ptransform_fn
    def Send(rows, token): return rows | beam.Map(Push("Push to crm"))
    rows = sales(p)
    rows | beam.Map(Push("hunter2"))
    rows | beam.FlatMap(Push("<Push postgres://app:hunter2@db/shop>"))
    rows | beam.Filter(Push("Push(pin=hunter2) / x"))
    rows | beam.Map(Push("a hunter2")).with_outputs("a")
    rows | beam.Map(Push("b hunter2")).with_exception_handling()
    rows | (beam.Map(dict) | beam.Map(Push("c hunter2")))
    rows | beam.CombineGlobally(Push("d hunter2")).without_defaults()
    rows | beam.WithKeys(1) | beam.CombinePerKey(Push("e hunter2")).with_hot_key_fanout(2)
    rows | Send("hunter2")
    @beam.ptransform_fn
    def Load(rows, target): return rows | beam.Map(Push("Push to crm"))
    rows | Load("orders")
    rows | Load("postgres://app:hunter2@db/shop")
    rows | "Filter(total > 0)" >> beam.Filter(lambda row: requests.put("http://crm.example.com", json=row))
    rows | save()
  violations: [UNVERIFIABLE_WRITE]
  says: ["FlatMap(Push(…))", "Send(…)/Map(Push(…))", "Load(orders)/Map(Push(…))", "Load(…)/", "Map(dict)|Map(Push(…))", "Filter(total > 0)"]
  hides: [hunter2]

- name: a password with a semicolon is kept out of a location
  contract: {outputs: [{name: a, location: "mongodb://db.example.com:27017/shop/totals"}]}
  job: |
    sales(p) | beam.io.WriteToMongoDB("mongodb://admin:2024;x@db.example.com:27017", "shop", "totals")
  hides: [admin]

- name: a declared location matches whatever login it has
  contract: {outputs: [{name: a, location: "mongodb://admin:hunter2@db.example.com:27017/shop/totals"}]}
  job: |
    sales(p) | beam.io.WriteToMongoDB("mongodb://admin:hunter2@db.example.com:27017", "shop", "totals")
