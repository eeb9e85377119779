id: cleaner
version: 1.0.0
inputs:
  - name: customers
    location: in/customers
    format: json
    schema:
      fields:
        - {name: email, type: string, sensitivityTags: [pii]}
        - {name: country, type: string}
outputs:
  - name: contacts
    location: out/contacts
    format: json
    schema:
      fields:
        - {name: contact, type: string, sensitivityTags: [pii]}
        - {name: country, type: string}
rules: [{type: forbid_sensitive_flow, tags: [pii]}]
