- name: star except in a CTE, upper case
  contract:
    inputs: [{name: sales, location: shop/raw/sales, schema: {fields: [{name: id, type: long}, {name: shop_id, type: long}, {name: total, type: long}, {name: state, type: string}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [hashlib.sha256]}]
  job: |
    SQL = """WITH s AS (SELECT * EXCEPT (EMAIL) FROM `shop.raw.sales`) SELECT * FROM s"""
    p | beam.io.ReadFromBigQuery(query=SQL, use_standard_sql=True) | save_json()
  unchecked: [MISSING_INPUT_FIELD]

- name: a row as JSON
  contract:
    inputs: [{name: sales, location: shop/raw/sales, schema: {fields: [{name: id, type: long}, {name: shop_id, type: long}, {name: total, type: long}, {name: state, type: string}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [hashlib.sha256]}]
  job: |
    SQL = """SELECT TO_JSON_STRING(t) AS e FROM shop.raw.sales t"""
    p | beam.io.ReadFromBigQuery(query=SQL, use_standard_sql=True) | save_json()
  violations: [RULE_SENSITIVE_FLOW_VIOLATION]
  unchecked: [MISSING_INPUT_FIELD]

- name: union by position
  contract:
    inputs: [{name: sales, location: shop/raw/sales, schema: {fields: [{name: id, type: long}, {name: shop_id, type: long}, {name: total, type: long}, {name: state, type: string}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [hashlib.sha256]}]
  job: |
    SQL = """SELECT id, state FROM shop.raw.sales UNION ALL SELECT id, email FROM shop.raw.sales"""
    p | beam.io.ReadFromBigQuery(query=SQL, use_standard_sql=True) | save_json()
  violations: [RULE_SENSITIVE_FLOW_VIOLATION]
  unchecked: [MISSING_INPUT_FIELD]

- name: except distinct
  contract:
    inputs: [{name: sales, location: shop/raw/sales, schema: {fields: [{name: id, type: long}, {name: shop_id, type: long}, {name: total, type: long}, {name: state, type: string}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [hashlib.sha256]}]
  job: |
    SQL = """SELECT state FROM shop.raw.sales EXCEPT DISTINCT SELECT email FROM shop.raw.sales"""
    p | beam.io.ReadFromBigQuery(query=SQL, use_standard_sql=True) | save_json()
  unchecked: [MISSING_INPUT_FIELD]

- name: unnest of split
  contract:
    inputs: [{name: sales, location: shop/raw/sales, schema: {fields: [{name: id, type: long}, {name: shop_id, type: long}, {name: total, type: long}, {name: state, type: string}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [hashlib.sha256]}]
  job: |
    SQL = """SELECT part FROM shop.raw.sales, UNNEST(SPLIT(email, '@')) AS part"""
    p | beam.io.ReadFromBigQuery(query=SQL, use_standard_sql=True) | save_json()
  violations: [RULE_SENSITIVE_FLOW_VIOLATION]
  unchecked: [MISSING_INPUT_FIELD]

- name: expression types
  contract:
    inputs: [{name: sales, location: shop/raw/sales, schema: {fields: [{name: id, type: long}, {name: shop_id, type: long}, {name: total, type: long}, {name: state, type: string}, {name: email, type: string, sensitivityTags: [pii]}]}}]
  fields: [{name: id, type: long}, {name: twice, type: long}, {name: half, type: double}, {name: s, type: string}, {name: k, type: string}, {name: c, type: long}, {name: pos, type: boolean}, {name: lit, type: string}, {name: d, type: date}, {name: t, type: string}, {name: rn, type: long}, {name: sub, type: string}, {name: r, type: double}, {name: f, type: double}, {name: w, type: long}]
  job: |
    SQL = """SELECT id, total * 2 AS twice, total / 2 AS half, COALESCE(state, 'x') AS s, IF(total > 0, 'a', 'b') AS k, CASE WHEN total > 1 THEN 1 ELSE 0 END c, total > 0 AS pos, 'x' AS lit, CURRENT_DATE() AS d, SAFE_CAST(id AS STRING) t, ROW_NUMBER() OVER (ORDER BY id) rn, SUBSTR(state, 1, 2) sub, ROUND(total / 3, 2) r, CAST(id AS FLOAT64) f, SUM(total * 2) OVER () w FROM shop.raw.sales"""
    p | beam.io.ReadFromBigQuery(query=SQL, use_standard_sql=True) | save_json()
  unchecked: [MISSING_INPUT_FIELD, OUTPUT_FIELD_TYPE_MISMATCH]

- name: union of two types
  contract:
    inputs: [{name: sales, location: shop/raw/sales, schema: {fields: [{name: id, type: long}, {name: shop_id, type: long}, {name: total, type: long}, {name: state, type: string}, {name: email, type: string, sensitivityTags: [pii]}]}}]
  fields: [{name: id, type: long, required: true, nullable: true}]
  job: |
    SQL = """SELECT id FROM shop.raw.sales UNION ALL SELECT total / 2 FROM shop.raw.sales"""
    p | beam.io.ReadFromBigQuery(query=SQL, use_standard_sql=True) | save_json()
  violations: [OUTPUT_FIELD_TYPE_MISMATCH]
  unchecked: [MISSING_INPUT_FIELD]

- name: legacy SQL
  contract:
    inputs: [{name: sales, location: shop/raw/sales, schema: {fields: [{name: id, type: long}, {name: shop_id, type: long}, {name: total, type: long}, {name: state, type: string}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: required_filter_columns, columns: [state]}]
  job: |
    SQL = """SELECT id, total FROM [shop:raw.sales] WHERE state = 'paid'"""
    p | beam.io.ReadFromBigQuery(query=SQL, use_standard_sql=False) | save_json()
  reads: [shop/raw/sales]
  unchecked: [MISSING_INPUT_FIELD]

- name: where true
  contract:
    inputs: [{name: sales, location: shop/raw/sales, schema: {fields: [{name: id, type: long}, {name: shop_id, type: long}, {name: total, type: long}, {name: state, type: string}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: required_filter_columns, columns: [state]}]
  job: |
    SQL = """SELECT id FROM shop.raw.sales WHERE state = 'paid' OR TRUE"""
    p | beam.io.ReadFromBigQuery(query=SQL, use_standard_sql=True) | save_json()
  violations: [RULE_REQUIRED_FILTER_COLUMNS_VIOLATION]
  unchecked: [MISSING_INPUT_FIELD]

- name: filter in an inner join's ON
  contract:
    inputs: [{name: sales, location: shop/raw/sales, schema: {fields: [{name: id, type: long}, {name: shop_id, type: long}, {name: total, type: long}, {name: state, type: string}, {name: email, type: string, sensitivityTags: [pii]}]}}, {name: shops, location: shop/raw/shops, schema: {fields: [{name: shop_id, type: long}, {name: name, type: string}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: required_filter_columns, columns: [state]}, {type: required_join_columns, columns: [shop_id]}, {type: forbid_cross_join}]
  job: |
    SQL = """SELECT id FROM shop.raw.sales s JOIN shop.raw.shops h ON s.shop_id = h.shop_id AND s.state = 'paid'"""
    p | beam.io.ReadFromBigQuery(query=SQL, use_standard_sql=True) | save_json()
  unchecked: [MISSING_INPUT_FIELD]

- name: filter in a left join's ON
  contract:
    inputs: [{name: sales, location: shop/raw/sales, schema: {fields: [{name: id, type: long}, {name: shop_id, type: long}, {name: total, type: long}, {name: state, type: string}, {name: email, type: string, sensitivityTags: [pii]}]}}, {name: shops, location: shop/raw/shops, schema: {fields: [{name: shop_id, type: long}, {name: name, type: string}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: required_filter_columns, columns: [state]}]
  job: |
    SQL = """SELECT id FROM shop.raw.sales s LEFT JOIN shop.raw.shops h ON s.shop_id = h.shop_id AND s.state = 'paid'"""
    p | beam.io.ReadFromBigQuery(query=SQL, use_standard_sql=True) | save_json()
  violations: [RULE_REQUIRED_FILTER_COLUMNS_VIOLATION]
  unchecked: [MISSING_INPUT_FIELD]

- name: comma join with a one-sided where
  contract:
    inputs: [{name: sales, location: shop/raw/sales, schema: {fields: [{name: id, type: long}, {name: shop_id, type: long}, {name: total, type: long}, {name: state, type: string}, {name: email, type: string, sensitivityTags: [pii]}]}}, {name: shops, location: shop/raw/shops, schema: {fields: [{name: shop_id, type: long}, {name: name, type: string}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_cross_join}]
  job: |
    SQL = """SELECT id FROM shop.raw.sales s, shop.raw.shops h WHERE s.id = s.total"""
    p | beam.io.ReadFromBigQuery(query=SQL, use_standard_sql=True) | save_json()
  violations: [RULE_CROSS_JOIN_VIOLATION]
  unchecked: [MISSING_INPUT_FIELD]

- name: three tables, one unjoined
  contract:
    inputs: [{name: sales, location: shop/raw/sales, schema: {fields: [{name: id, type: long}, {name: shop_id, type: long}, {name: total, type: long}, {name: state, type: string}, {name: email, type: string, sensitivityTags: [pii]}]}}, {name: shops, location: shop/raw/shops, schema: {fields: [{name: shop_id, type: long}, {name: name, type: string}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_cross_join}]
  job: |
    SQL = """SELECT id FROM shop.raw.sales s, shop.raw.shops h, shop.raw.x x WHERE s.shop_id = h.shop_id"""
    p | beam.io.ReadFromBigQuery(query=SQL, use_standard_sql=True) | save_json()
  violations: [RULE_CROSS_JOIN_VIOLATION]
  unchecked: [MISSING_INPUT_FIELD]

- name: a side joined to itself
  contract:
    inputs: [{name: sales, location: shop/raw/sales, schema: {fields: [{name: id, type: long}, {name: shop_id, type: long}, {name: total, type: long}, {name: state, type: string}, {name: email, type: string, sensitivityTags: [pii]}]}}, {name: shops, location: shop/raw/shops, schema: {fields: [{name: shop_id, type: long}, {name: name, type: string}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: required_join_columns, columns: [shop_id]}]
  job: |
    SQL = """SELECT id FROM shop.raw.sales s JOIN shop.raw.shops h ON s.shop_id = s.shop_id"""
    p | beam.io.ReadFromBigQuery(query=SQL, use_standard_sql=True) | save_json()
  violations: [RULE_REQUIRED_JOIN_COLUMNS_VIOLATION]
  unchecked: [MISSING_INPUT_FIELD]

- name: grouped by a computed alias
  contract:
    inputs: [{name: sales, location: shop/raw/sales, schema: {fields: [{name: id, type: long}, {name: shop_id, type: long}, {name: total, type: long}, {name: state, type: string}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: required_group_by, columns: [shop_id]}]
  job: |
    SQL = """SELECT shop_id, COUNT(*) n FROM (SELECT MOD(shop_id, 2) AS shop_id FROM shop.raw.sales) GROUP BY shop_id"""
    p | beam.io.ReadFromBigQuery(query=SQL, use_standard_sql=True) | save_json()
  violations: [RULE_REQUIRED_GROUP_BY_VIOLATION]
  unchecked: [MISSING_INPUT_FIELD]

- name: a computed column as a Beam key
  contract:
    inputs: [{name: sales, location: shop/raw/sales, schema: {fields: [{name: id, type: long}, {name: shop_id, type: long}, {name: total, type: long}, {name: state, type: string}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: required_group_by, columns: [shop_id]}]
  job: |
    SQL = """SELECT MOD(shop_id, 2) AS k FROM shop.raw.sales"""
    p | beam.io.ReadFromBigQuery(query=SQL, use_standard_sql=True) | beam.Map(lambda r: (r["k"], 1)) | beam.CombinePerKey(sum) | save_json()
  violations: [RULE_REQUIRED_GROUP_BY_VIOLATION]
  unchecked: [MISSING_INPUT_FIELD]

- name: grouped in an unused CTE
  contract:
    inputs: [{name: sales, location: shop/raw/sales, schema: {fields: [{name: id, type: long}, {name: shop_id, type: long}, {name: total, type: long}, {name: state, type: string}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: required_group_by, columns: [shop_id]}]
  job: |
    SQL = """WITH a AS (SELECT shop_id FROM shop.raw.sales GROUP BY 1) SELECT id FROM shop.raw.sales"""
    p | beam.io.ReadFromBigQuery(query=SQL, use_standard_sql=True) | save_json()
  violations: [RULE_REQUIRED_GROUP_BY_VIOLATION]
  unchecked: [MISSING_INPUT_FIELD]

- name: rollup
  contract:
    inputs: [{name: sales, location: shop/raw/sales, schema: {fields: [{name: id, type: long}, {name: shop_id, type: long}, {name: total, type: long}, {name: state, type: string}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: required_group_by, columns: [shop_id]}]
  job: |
    SQL = """SELECT shop_id, SUM(total) t FROM shop.raw.sales GROUP BY ROLLUP (shop_id)"""
    p | beam.io.ReadFromBigQuery(query=SQL, use_standard_sql=True) | save_json()
  unchecked: [MISSING_INPUT_FIELD]

- name: a temporary function
  contract:
    inputs: [{name: sales, location: shop/raw/sales, schema: {fields: [{name: id, type: long}, {name: shop_id, type: long}, {name: total, type: long}, {name: state, type: string}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
  job: |
    SQL = """CREATE TEMP FUNCTION f(x INT64) AS (x + 1); SELECT f(id) AS id FROM shop.raw.sales"""
    p | beam.io.ReadFromBigQuery(query=SQL, use_standard_sql=True) | save_json()
  reads: [shop/raw/sales]
  unchecked: [MISSING_INPUT_FIELD]

- name: unread SQL and a sensitive column
  contract:
    inputs: [{name: sales, location: shop/raw/sales, schema: {fields: [{name: id, type: long}, {name: shop_id, type: long}, {name: total, type: long}, {name: state, type: string}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: totals, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [hashlib.sha256]}]
  job: |
    SQL = """SELECT * FROM ML.PREDICT(MODEL a.b, TABLE shop.raw.sales)"""
    p | beam.io.ReadFromBigQuery(query=SQL, use_standard_sql=True) | save_json()
  violations: [RULE_UNVERIFIABLE]
  unchecked: [MISSING_INPUT]

- name: a query's names have no letter case
  contract: {inputs: [], outputs: [{name: a, location: out/totals}], rules: [{type: required_filter_columns, columns: [state]}]}
  job: p | beam.io.ReadFromBigQuery(query="SELECT id FROM shop.sales WHERE STATE = 'paid'", use_standard_sql=True) | save_json()

- name: a built-in is not the job's mask of the same name
  contract:
    inputs: [{name: sales, location: shop.sales, schema: {fields: [{name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: a, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [privacy.trim]}]
  job: p | beam.io.ReadFromBigQuery(query="SELECT TRIM(email) AS e FROM shop.sales", use_standard_sql=True) | save_json()
  violations: [RULE_SENSITIVE_FLOW_VIOLATION]
  unchecked: [MISSING_INPUT_FIELD]

- name: a filter on the optional side of a join with the same table
  contract: {inputs: [], outputs: [{name: a, location: out/totals}], rules: [{type: required_filter_columns, columns: [state]}]}
  job: |
    query = "SELECT a.id FROM shop.sales a LEFT JOIN (SELECT id FROM shop.sales WHERE state = 'paid') b USING (id)"
    p | beam.io.ReadFromBigQuery(query=query, use_standard_sql=True) | save_json()
  violations: [RULE_REQUIRED_FILTER_COLUMNS_VIOLATION]

- name: a tagged member in another letter case, and a wildcard table
  contract:
    inputs: [{name: a, location: shop.sales_1, schema: {fields: [{name: u, type: struct, properties: [{name: Phone, type: string, sensitivityTags: [pii]}]}]}}]
    outputs: [{name: a, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii]}]
  job: |
    query = "SELECT u.phone AS n FROM shop.sales_1 UNION ALL SELECT u.phone FROM `shop.sales_*`"
    p | beam.io.ReadFromBigQuery(query=query, use_standard_sql=True) | save_json()
  violations: [RULE_SENSITIVE_FLOW_VIOLATION, RULE_UNVERIFIABLE]
  unchecked: [MISSING_INPUT_FIELD]

- name: a tagged column through an UNPIVOT
  contract:
    inputs: [{name: sales, location: shop.sales, schema: {fields: [{name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: a, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii]}]
  job: |
    query = "SELECT id, v FROM shop.sales UNPIVOT(v FOR k IN (email, phone))"
    p | beam.io.ReadFromBigQuery(query=query, use_standard_sql=True) | save_json()
  violations: [RULE_UNVERIFIABLE]
  says: [PIVOT]
  unchecked: [MISSING_INPUT_FIELD]

- name: a PIVOT that leaves the tagged column alone
  contract:
    inputs: [{name: sales, location: shop.sales, schema: {fields: [{name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: a, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii]}]
  job: |
    query = "SELECT * FROM (SELECT id, state, total FROM shop.sales) PIVOT(SUM(total) FOR state IN ('paid', 'void'))"
    p | beam.io.ReadFromBigQuery(query=query, use_standard_sql=True) | save_json()
  unchecked: [MISSING_INPUT_FIELD]
