id: mailer
version: 1.0.0
inputs: [{name: contacts, location: out/contacts}]
outputs:
  - name: mail
    location: out/mail
    format: json
    schema: {fields: [{name: recipient, type: string, sensitivityTags: [pii]}]}
rules: [{type: forbid_sensitive_flow, tags: [pii]}]
