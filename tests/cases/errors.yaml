- name: a logged error quotes the value
  contract: &sensitive
    inputs: [{name: sales, location: in/sales, schema: {fields: [{name: email, type: string, sensitivityTags: [pii]}]}}]
    outputs: [{name: a, location: out/totals}]
    rules: [{type: forbid_sensitive_flow, tags: [pii]}]
  job: |
    def check(r):
        try:
            int(r["email"])
        except ValueError as error:
            logging.error(error)  # <-
        return {"id": r["id"], "total": 0}
    sales(p) | beam.Map(check) | save()
  violations: &leak [RULE_SENSITIVE_FLOW_VIOLATION]
  says: ["an error raised at job.py:16", "type(error).__name__"]

- name: only the error's class is logged
  contract: *sensitive
  job: |
    def check(r):
        try:
            int(r["email"])
        except ValueError as error:
            logging.error("%s %s", type(error).__name__, error.__class__.__name__)
        return {"id": r["id"], "total": 0}
    sales(p) | beam.Map(check) | save()
  warnings: []

- name: a logged traceback quotes the value, through a handler that raises again
  contract: *sensitive
  job: |
    def day(text):
        try:
            return datetime.datetime.strptime(text, "%Y")
        except ValueError:
            raise
    def check(r):
        try:
            day(r["email"])
        except Exception:
            logging.exception("bad row")  # <-
        return {"id": r["id"], "total": 0}
    sales(p) | beam.Map(check) | save()
  violations: *leak

- name: errors that cannot quote the value are logged
  contract: *sensitive
  job: |
    def number(text):
        try:
            return int(text)
        except ValueError:
            return None
    def check(r):
        try:
            number(r["email"]), r["email"].lower(), json.loads(r["email"]), int(r["state"])
        except Exception as error:
            logging.exception(error)
        try:
            float(r["email"])
        except (KeyError, json.JSONDecodeError) as error:
            logging.error(error)
        return {"id": r["id"], "total": 0}
    sales(p) | beam.Map(check) | save()
  warnings: []

- name: a test on the way may rule the error out
  contract: *sensitive
  job: |
    def check(r):
        try:
            if r["email"].isdigit():
                int(r["email"])
        except Exception as error:
            logging.error(error)
        return {"id": r["id"], "total": 0}
    sales(p) | beam.Map(check) | save()
  warnings: *leak
  says: [may reach a log]
  unchecked: [RULE_SENSITIVE_FLOW_VIOLATION]

- name: a dead letter holds a failed look-up's key
  contract: *sensitive
  job: |
    KNOWN = {"x@example.com": 1}
    def check(r):
        try:
            KNOWN[r["email"]]
        except LookupError as error:
            yield {"id": r["id"], "why": str(error)}  # <-
    sales(p) | beam.FlatMap(check) | save_json()
  violations: *leak

- name: the message that Beam puts in a dead letter
  contract: *sensitive
  job: |
    good, bad = sales(p) | beam.Map(lambda r: float(r["email"])).with_exception_handling()
    bad | beam.MapTuple(lambda r, error: {"id": r["id"], "why": error[1]}) | save_json()
  violations: *leak

- name: a dead letter about another column
  contract: *sensitive
  job: |
    good, bad = sales(p) | beam.Map(lambda r: (float(r["state"]), r["email"].lower())).with_exception_handling()
    bad | beam.MapTuple(lambda r, error: {"id": r["id"], "why": error[1]}) | save_json()
  warnings: []

- name: an assertion's message quotes the value
  contract: *sensitive
  job: |
    def check(r):
        try:
            assert r["total"] > 0, f"no total for {r['email']}"
        except AssertionError as error:
            logging.warning(str(error))  # <-
        return r
    sales(p) | beam.Map(check) | save()
  violations: *leak

- name: an error that is built first, or named through its module, quotes the value
  contract: *sensitive
  job: |
    def built(r):
        try:
            error = ValueError(r["email"])
            raise error
        except ValueError:
            logging.exception("skipped")  # <-
        return r
    class Errors:
        class Bad(Exception): pass
    def dotted(r):
        try:
            raise Errors.Bad(r)
        except Errors.Bad:
            logging.exception("skipped")  # <-
        return r
    sales(p) | beam.Map(built) | beam.Map(dotted) | save()
  violations: *leak

- name: a failed search, sys.exc_info and a JSON error's document quote the value
  contract: *sensitive
  job: |
    def search(r):
        try:
            ["a"].index(r["email"])
        except ValueError:
            logging.error(sys.exc_info()[1])  # <-
        return r
    def parse(r):
        try:
            json.loads(json.dumps(r))
        except json.JSONDecodeError as error:
            logging.error(error.doc)  # <-
        return r
    sales(p) | beam.Map(search) | beam.Map(parse) | save()
  violations: *leak

- name: jsonschema leaves the row alone, and its error repeats it
  contract: *sensitive
  job: |
    import jsonschema
    def check(r):
        try:
            jsonschema.validate(schema={"type": "object"}, instance=r)
        except jsonschema.ValidationError as error:
            logging.error(error.message)  # <-
        return r
    sales(p) | beam.Map(check) | beam.Filter(jsonschema.Draft7Validator({}).is_valid) | save()
  violations: *leak
  sources: {id: [in/sales:id]}

- name: the repr of a UnicodeError, its object and its args hold the whole value
  contract: *sensitive
  job: |
    def check(r):
        try:
            r["email"].encode("ascii")
        except UnicodeError as error:
            logging.error(repr(error))  # <-
            logging.error(f"{error!r}")  # <-
            logging.error("%r", error)  # <-
            logging.error("{!r}".format(error))  # <-
            logging.error(error.object)  # <-
            logging.error(error.args)  # <-
        return {"id": r["id"], "total": 0}
    sales(p) | beam.Map(check) | save()
  violations: *leak

- name: the message of a UnicodeError does not
  contract: *sensitive
  job: |
    def check(r):
        try:
            r["email"].encode("ascii")
        except UnicodeError as error:
            logging.exception(f"{error} {type(error)!r}")
        try:
            r["email"].encode("utf-8"), r["email"].encode("ascii", "ignore")
        except Exception as error:
            logging.error(repr(error))
        return {"id": r["id"], "total": 0}
    sales(p) | beam.Map(check) | save()
  warnings: []
