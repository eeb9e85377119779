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
  says: ["Map(functools.partial(<function push>, password='…'))"]
  hides: [ter2]

- name: a password with a semicolon is kept out of a location
  contract: {outputs: [{name: a, location: "mongodb://db.example.com:27017/shop/totals"}]}
  job: |
    sales(p) | beam.io.WriteToMongoDB("mongodb://admin:2024;x@db.example.com:27017", "shop", "totals")
  hides: [admin]

- name: a declared location matches whatever login it has
  contract: {outputs: [{name: a, location: "mongodb://admin:hunter2@db.example.com:27017/shop/totals"}]}
  job: |
    sales(p) | beam.io.WriteToMongoDB("mongodb://admin:hunter2@db.example.com:27017", "shop", "totals")
