- name: GCS through get_bucket
  job: |
    from google.cloud import storage, bigquery, pubsub_v1
    class Step(beam.DoFn):
        def setup(self):
            self.bucket = storage.Client().get_bucket("b")
        def process(self, r):
            self.bucket.blob(f"{r['id']}.json").upload_from_string(json.dumps(r))  # <-
            yield r
    sales(p) | beam.ParDo(Step()) | save()
  violations: [UNDECLARED_SIDE_EFFECT]
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: GCS listed and deleted
  job: |
    from google.cloud import storage, bigquery, pubsub_v1
    class Step(beam.DoFn):
        def process(self, r):
            for blob in storage.Client().list_blobs("b"):
                blob.delete()  # <-
            yield r
    sales(p) | beam.ParDo(Step()) | save()
  violations: [UNDECLARED_SIDE_EFFECT]
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: GCS download
  job: |
    from google.cloud import storage, bigquery, pubsub_v1
    class Step(beam.DoFn):
        def setup(self):
            self.client = storage.Client()
        def process(self, r):
            rates = json.loads(self.client.bucket("b").blob("x").download_as_text())
            yield r
    sales(p) | beam.ParDo(Step()) | save()
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: BigQuery metadata
  job: |
    from google.cloud import storage, bigquery, pubsub_v1
    class Step(beam.DoFn):
        def setup(self):
            self.client = bigquery.Client()
        def process(self, r):
            self.client.get_dataset("a.b")
            self.client.get_table("a.b.c").schema
            yield r
    sales(p) | beam.ParDo(Step()) | save()
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: BigQuery select
  job: |
    from google.cloud import storage, bigquery, pubsub_v1
    class Step(beam.DoFn):
        def setup(self):
            self.client = bigquery.Client()
        def process(self, r):
            rows = list(self.client.query(f"SELECT x FROM t WHERE id = {r['id']}", job_config=bigquery.QueryJobConfig()).result())
            yield r
    sales(p) | beam.ParDo(Step()) | save()
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: dedented SQL
  job: |
    from google.cloud import storage, bigquery, pubsub_v1
    import textwrap
    class Step(beam.DoFn):
        def setup(self):
            self.client = bigquery.Client()
        def process(self, r):
            self.client.query(textwrap.dedent(f"""
              DELETE FROM t WHERE id = {r['id']}""").strip())
            yield r
    sales(p) | beam.ParDo(Step()) | save()
  violations: [UNDECLARED_SIDE_EFFECT]

- name: Firestore reference
  job: |
    class Step(beam.DoFn):
        def setup(self):
            from google.cloud import firestore
            self.db = firestore.Client()
        def process(self, r):
            self.db.collection("a").document("b").get().reference.update(r)
            yield r
    sales(p) | beam.ParDo(Step()) | save()
  violations: [UNDECLARED_SIDE_EFFECT]
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: execute_values
  job: |
    class Step(beam.DoFn):
        def setup(self):
            import psycopg2
            self.conn = psycopg2.connect('x')
        def process(self, r):
            from psycopg2.extras import execute_values
            execute_values(self.conn.cursor(), "INSERT INTO t VALUES %s", [r])
            yield r
    sales(p) | beam.ParDo(Step()) | save()
  violations: [UNDECLARED_SIDE_EFFECT]

- name: pooled connection
  job: |
    class Step(beam.DoFn):
        def setup(self):
            from psycopg2 import pool
            self.pool = pool.SimpleConnectionPool(1, 2)
        def process(self, r):
            conn = self.pool.getconn()
            conn.cursor().execute("UPDATE t SET a = 1")
            yield r
    sales(p) | beam.ParDo(Step()) | save()
  violations: [UNDECLARED_SIDE_EFFECT]

- name: sqlalchemy text
  job: |
    class Step(beam.DoFn):
        def setup(self):
            import sqlalchemy
            self.engine = sqlalchemy.create_engine('x')
        def process(self, r):
            import sqlalchemy
            with self.engine.begin() as c:
                c.execute(sqlalchemy.text("INSERT INTO t VALUES (:id)"), r)
            yield r
    sales(p) | beam.ParDo(Step()) | save()
  violations: [UNDECLARED_SIDE_EFFECT]

- name: sqlite captured
  job: |
    import sqlite3
    DB = sqlite3.connect(':memory:')
    class Step(beam.DoFn):
        def process(self, r):
            DB.execute("insert into t values (?)", (r["id"],))
            yield r
    sales(p) | beam.ParDo(Step()) | save()
  violations: [UNDECLARED_SIDE_EFFECT]

- name: redis incr
  job: |
    class Step(beam.DoFn):
        def setup(self):
            import redis
            self.r = redis.Redis()
        def process(self, r):
            self.r.incr(r["state"])
            yield r
    sales(p) | beam.ParDo(Step()) | save()
  violations: [UNDECLARED_SIDE_EFFECT]

- name: post as a look-up
  job: |
    import requests
    class Step(beam.DoFn):
        def process(self, r):
            resp = requests.post("http://x", json={"id": r["id"]})
            yield {**r, "total": resp.json()["score"]}
    sales(p) | beam.ParDo(Step()) | save()
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: post whose status is kept
  job: |
    import requests
    class Step(beam.DoFn):
        def process(self, r):
            resp = requests.post("http://x", json=r)
            yield {**r, "total": resp.status_code}
    sales(p) | beam.ParDo(Step()) | save()
  violations: [UNDECLARED_SIDE_EFFECT]

- name: urllib GET stated
  job: |
    import urllib.request
    class Step(beam.DoFn):
        def process(self, r):
            urllib.request.urlopen(urllib.request.Request("http://x", method="GET")).read()
            yield r
    sales(p) | beam.ParDo(Step()) | save()
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: urllib DELETE whose answer is used
  job: |
    import urllib.request
    class Step(beam.DoFn):
        def process(self, r):
            yield {**r, "total": int(urllib.request.urlopen(urllib.request.Request("http://x", method="DELETE")).read())}
    sales(p) | beam.ParDo(Step()) | save()
  violations: [UNDECLARED_SIDE_EFFECT]

- name: zipfile
  job: |
    import zipfile
    class Step(beam.DoFn):
        def process(self, r):
            with zipfile.ZipFile("x.zip", "w") as z:
                z.writestr("a", str(r))
            yield r
    sales(p) | beam.ParDo(Step()) | save()
  violations: [UNDECLARED_SIDE_EFFECT]

- name: pandas to a file
  job: |
    import pandas as pd
    class Step(beam.DoFn):
        def process(self, r):
            pd.DataFrame([r]).to_csv("x.csv", mode="a")
            yield r
    sales(p) | beam.ParDo(Step()) | save()
  violations: [UNDECLARED_SIDE_EFFECT]

- name: pandas to text
  job: |
    import pandas as pd
    class Step(beam.DoFn):
        def process(self, r):
            text = pd.DataFrame([r]).to_csv(index=False)
            other = pd.DataFrame([r]).to_json(orient="records")
            yield r
    sales(p) | beam.ParDo(Step()) | save()

- name: in-memory buffers
  job: |
    import gzip, pyarrow.parquet as pq
    class Step(beam.DoFn):
        def process(self, r):
            b = io.BytesIO()
            pq.write_table(pa.table({"a": [1]}), b)
            b.write(b"x")
            with gzip.GzipFile(fileobj=b, mode="w") as z:
                z.write(b"x")
            b.getvalue()
            yield r
    sales(p) | beam.ParDo(Step()) | save()

- name: temporary directory
  job: |
    import tempfile
    class Step(beam.DoFn):
        def process(self, r):
            with tempfile.TemporaryDirectory() as d:
                path = os.path.join(d, "x")
                with open(path, "w") as f:
                    json.dump(r, f)
                os.remove(path)
            yield r
    sales(p) | beam.ParDo(Step()) | save()

- name: named temporary file
  job: |
    import tempfile, pandas as pd
    class Step(beam.DoFn):
        def process(self, r):
            with tempfile.NamedTemporaryFile("w") as f:
                f.write(str(r))
                pd.DataFrame([r]).to_csv(f.name)
                os.unlink(f.name)
            yield r
    sales(p) | beam.ParDo(Step()) | save()

- name: a temporary file copied out
  job: |
    import tempfile, shutil
    class Step(beam.DoFn):
        def process(self, r):
            with tempfile.NamedTemporaryFile("w") as f:
                f.write(str(r))
                shutil.copy(f.name, "out/x")
            yield r
    sales(p) | beam.ParDo(Step()) | save()
  violations: [UNDECLARED_SIDE_EFFECT]

- name: in a thread pool
  job: |
    import concurrent.futures, requests
    class Step(beam.DoFn):
        def process(self, r):
            with concurrent.futures.ThreadPoolExecutor() as pool:
                pool.submit(requests.put, "http://x", json=r)
            yield r
    sales(p) | beam.ParDo(Step()) | save()
  violations: [UNDECLARED_SIDE_EFFECT]

- name: a retry decorator
  job: |
    import requests
    from apache_beam.utils import retry
    @retry.with_exponential_backoff()
    def push(r): requests.put('http://x', json=r)
    class Step(beam.DoFn):
        def process(self, r):
            push(r)
            yield r
    sales(p) | beam.ParDo(Step()) | save()
  violations: [UNDECLARED_SIDE_EFFECT]

- name: discovery API
  job: |
    class Step(beam.DoFn):
        def setup(self):
            from googleapiclient.discovery import build
            self.api = build('sheets', 'v4')
        def process(self, r):
            self.api.spreadsheets().values().append(body=r).execute()
            yield r
    sales(p) | beam.ParDo(Step()) | save()
  violations: [UNDECLARED_SIDE_EFFECT]
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: mode from the environment
  job: |
    class Step(beam.DoFn):
        def process(self, r):
            with open("x", os.environ["M"]) as f:
                f.write("a")
            yield r
    sales(p) | beam.ParDo(Step()) | save()
  violations: [UNDECLARED_SIDE_EFFECT]
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: SQL from a file
  job: |
    import sqlite3
    class Step(beam.DoFn):
        def setup(self):
            self.db = sqlite3.connect('x.db')
        def process(self, r):
            self.db.execute(open("q.sql").read(), r)
            self.db.commit()
            yield r
    sales(p) | beam.ParDo(Step()) | save()
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: a write in a helper imported inside the function
  files:
    tools/__init__.py: ""
    tools/audit.py: |
      import json
      def keep(r):
          with open("audit.log", "a") as f:
              f.write(json.dumps(r))
  job: |
    def shape(r):
        import tools.audit
        tools.audit.keep(r)
        return r
    sales(p) | beam.Map(shape) | save()
  violations: [UNDECLARED_SIDE_EFFECT]

- name: a connection from a context manager
  job: |
    import contextlib, sqlite3
    @contextlib.contextmanager
    def connect():
        db = sqlite3.connect("x")
        try:
            yield db
        finally:
            db.close()
    def keep(r):
        with connect() as db:
            db.execute("insert into t values (1)")  # <-
        return r
    sales(p) | beam.Map(keep) | save()
  violations: [UNDECLARED_SIDE_EFFECT]

- name: a file sink that writes elsewhere
  contract:
    outputs: [{name: totals, location: out/totals}]
  job: |
    class Tee(fileio.TextSink):
        def write(self, r):
            open("copy", "a").write(str(r))  # <-
            self._fh.write(b"x")
    sales(p) | fileio.WriteToFiles("out/totals", sink=Tee())
  violations: [UNDECLARED_SIDE_EFFECT]

- name: a class-level client and its use
  job: |
    import boto3
    class Put(beam.DoFn):
        client = None
        @classmethod
        def connect(cls):
            if cls.client is None:
                cls.client = boto3.client("s3")
            return cls.client
        def process(self, r):
            self.connect().put_object(Body=str(r))  # <-
            yield r
    sales(p) | beam.ParDo(Put()) | save()
  violations: [UNDECLARED_SIDE_EFFECT]

- name: a look-up's answer changed locally
  job: |
    import boto3
    def f(r):
        item = boto3.resource("dynamodb").Table("t").get_item(Key={"id": r["id"]}).get("Item", {})
        item.update({"a": 1}); item.pop("b", None)
        return r
    sales(p) | beam.Map(f) | save()
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: a client made by a module that a function imports
  files:
    clients.py: |
      import boto3
      S3 = boto3.client("s3")
  job: |
    def f(r):
        from clients import S3
        S3.put_object(Body=str(r))  # <-
        return r
    sales(p) | beam.Map(f) | save()
  violations: [UNDECLARED_SIDE_EFFECT]

- name: rows staged in a temporary file and then uploaded
  contract: &sensitive
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: id, type: long}, {name: email, type: string, sensitivityTags: [pii]}]}}]
    rules: [{type: forbid_sensitive_flow, tags: [pii], masks: [vault.cover]}]
  job: |
    import tempfile
    class Export(beam.DoFn):
        def start_bundle(self):
            self.file = tempfile.NamedTemporaryFile("w", delete=False)
        def process(self, r):
            self.file.writelines([r["email"]])
            yield {"id": r["id"], "total": r["total"]}
        def finish_bundle(self):
            import gcsfs
            self.file.close()
            gcsfs.GCSFileSystem().put(self.file.name, "lake/x")  # <-
    sales(p) | beam.ParDo(Export()) | save()
  violations: [UNDECLARED_SIDE_EFFECT, RULE_SENSITIVE_FLOW_VIOLATION]

- name: a mask hides no other call on its line
  contract: *sensitive
  job: |
    def f(r):
        import crm, vault
        seen = crm.track(r["email"]), vault.cover(r["email"])  # <-
        return {"id": 1, "total": 2}
    sales(p) | beam.Map(f) | save()
  violations: [RULE_UNVERIFIABLE]
  says: [crm.track]
  hides: [a call to vault.cover]
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: a POST in a failure callback
  beam: "2.60"
  job: |
    import requests
    def report(error, r):
        requests.post("http://x", json=r)  # <-
    good, bad = sales(p) | beam.Map(lambda r: r).with_exception_handling(on_failure_callback=report)
    good | save()
  violations: [UNDECLARED_SIDE_EFFECT]

- name: a POST in a combiner or a key, as a look-up and not
  job: |
    import requests
    def add(totals):
        requests.post("http://x", json=list(totals))  # <-
        return sum(totals)
    def key(r):
        return int(requests.post("http://x", json=r["id"]).text)
    groups = sales(p) | beam.GroupBy(key) | beam.MapTuple(lambda id, rows: (id, len(rows)))
    groups | beam.CombinePerKey(add) | beam.MapTuple(lambda id, n: {"id": id, "total": n}) | save()
  violations: [UNDECLARED_SIDE_EFFECT]
  says: [looks data up]
  unchecked: [UNDECLARED_SIDE_EFFECT]

- name: a column that is set on an XML element is in its text
  contract: *sensitive
  job: |
    import xml.etree.ElementTree as ET
    def f(r):
        element = ET.Element("sale")
        element.set("by", r["email"])
        logging.info(ET.tostring(element))  # <-
        return {"id": r["id"], "total": 2}
    sales(p) | beam.Map(f) | save()
  violations: [RULE_SENSITIVE_FLOW_VIOLATION]
