id: counter
version: 1.0.0
inputs: [{name: contacts, location: out/contacts}]
outputs:
  - name: counts
    location: out/counts
    format: json
    schema: {fields: [{name: group, type: string}, {name: customers, type: long}]}
rules: [{type: forbid_sensitive_flow, tags: [pii]}]
