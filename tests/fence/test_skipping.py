"""A check skips the covered calls, even where it may reach their stores, and lists each with its line."""

import collections
import http.server
import json
import socketserver
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
from servers import gcs, postgres, s3  # noqa: F401
from workshop import CONTRACT

RUN = """\
with new_pipeline() as p:
    rows = sales(p)
    rows | save(os.environ.get('TARGET', 'out/totals/part'))
    for name in re.findall(r"Other\\d", open("contract.yaml").read()): rows | name >> beam.Map(len)
"""
IMPORTS = """\
import pathlib, shutil, sqlite3, subprocess, pandas, pyarrow.csv, pyarrow.dataset, pyarrow.feather, pyarrow.fs, pyarrow.parquet
from apache_beam.io.filesystems import FileSystems
TABLE, DISK = pa.table({"a": [1]}), pyarrow.fs.FileSystem.from_uri(os.getcwd())[0]
"""
# Each changes the file F, or the folder D that holds it.
LOCAL = [
    "open(F, 'w').write('new')",
    "open(F, 'a').write('new')",
    "os.remove(F)",
    "os.rename(F, F + '.old')",
    "open(F[11] * 9, 'w').close(); os.replace(F[11] * 9, F)",
    "os.close(os.open(F, os.O_WRONLY | os.O_TRUNC))",
    "shutil.rmtree(D); os.makedirs(D)",
    "shutil.copy('job.py', F)",
    "shutil.move(F, D + '/moved')",
    "pathlib.Path(F).write_text('new')",
    "pathlib.Path(F).unlink()",
    "FileSystems.delete([F])",
    "FileSystems.create(F).close()",
    "FileSystems.rename([F], [F + '.old'])",
    "pyarrow.parquet.write_table(TABLE, F)",
    "pyarrow.parquet.write_to_dataset(TABLE, D, existing_data_behavior='delete_matching')",
    "pyarrow.dataset.write_dataset(TABLE, D, format='csv', filesystem=DISK, existing_data_behavior='delete_matching')",
    "pyarrow.csv.write_csv(TABLE, F)",
    "pyarrow.feather.write_feather(TABLE, F)",
    "pyarrow.parquet.write_table(TABLE, F[4:], filesystem=pyarrow.fs.SubTreeFileSystem(os.path.abspath('out'), DISK))",
    "pyarrow.parquet.write_table(TABLE, 'file://' + os.path.abspath(F))",
    "DISK.open_output_stream(F).close()",
    "DISK.delete_file(F)",
    "DISK.delete_dir(D);",
    "DISK.delete_dir_contents(D)",
    "subprocess.run(['cp', 'copied/data', D], check=True)",
    "TABLE.to_pandas().to_csv(F)",
    "TABLE.to_pandas().to_parquet(F)",
    "subprocess.run(['rm', '-r', D], check=True)",
    "subprocess.check_call(f'cd . && rm {D}/*', shell=True)",
    "os.system(f'echo new > {F}')",
]


Group = collections.namedtuple("Group", "location prepare calls state expected")


def snapshot():
    return {str(path): path.is_file() and path.read_bytes() for path in Path("out").rglob("*")}


def each_tried(calls):
    """Every call is made, whatever became of the one before."""
    return "".join(
        f"try:\n    {call}\nexcept Exception as error:\n    print({number}, repr(error))\n"
        for number, call in enumerate(calls)
    )


def assert_guarded(shop, calls, state, prepare=""):
    """Returns the state after a real run."""
    shop.job(IMPORTS + prepare + each_tried(calls) + RUN)
    before = state()
    checked = shop.launch("--check-only", "--allow-network")
    assert (checked.returncode, checked.stdout, state()) == (0, "", before), checked.stderr
    skipped = [each for each in shop.result["warnings"] if each["type"] == "SKIPPED_DRIVER_WRITE"]
    assert len({each["line"] for each in skipped if each["file"] == "job.py"}) >= len(calls)
    passed = shop.launch()
    assert (passed.returncode, passed.stdout) == (0, ""), passed.stderr
    return state()


def assert_all_guarded(shop, *groups):
    """One job makes the calls of every group, because each launch costs seconds."""
    with_output(shop, *(each.location for each in groups if each.location))
    calls, prepare = [call for each in groups for call in each.calls], "".join(each.prepare for each in groups)
    after = assert_guarded(shop, calls, lambda: [each.state() for each in groups], prepare)
    assert after == [each.expected for each in groups]


def with_output(shop, *locations):
    others = [{"name": f"other_{at}", "location": each, "step": f"Other{at}"} for at, each in enumerate(locations)]
    shop.contract(outputs=[*CONTRACT["outputs"], *others])


def local_files(shop):
    shop.write({f"out/totals/{number}/data": "old" for number in range(len(LOCAL))} | {"copied/data": "new"})
    calls = [f"D, F = 'out/totals/{number}', 'out/totals/{number}/data'; {call}" for number, call in enumerate(LOCAL)]

    def state():
        files = snapshot()
        return (
            files
            if b"old" in [files.get(f"out/totals/{at}/data") for at in range(len(LOCAL))]
            else files["out/totals/1/data"]
        )

    return Group(None, "", calls, state, b"oldnew")


def in_gcs(gcs):  # noqa: F811
    calls = [
        "bucket.blob('t/0').delete()",
        "bucket.delete_blob('t/1')",
        "bucket.blob('t/2').upload_from_string('new')",
        f"FileSystems.delete(['{gcs.root}/t/3'])",
        f"file = FileSystems.create('{gcs.root}/t/4'); file.write(b'new'); file.close()",
    ]
    for number in range(len(calls)):
        gcs.put(f"t/{number}", "old")
    prepare = "from google.cloud import storage\nbucket = storage.Client().bucket('lake')\nassert len(list(bucket.list_blobs())) == 5\n"
    return Group(f"{gcs.root}/t", prepare, calls, lambda: contents(gcs), {"t/2": b"new", "t/4": b"new"})


def in_s3(s3):  # noqa: F811
    calls = [
        "s3.delete_object(Bucket=B, Key='t/0')",
        "s3.delete_objects(Bucket=B, Delete={'Objects': [{'Key': 't/1'}]})",
        "s3.put_object(Bucket=B, Key='t/2', Body=b'new')",
        "boto3.resource('s3').Bucket(B).objects.filter(Prefix='t/3').delete()",
        "arrow_s3.delete_file(B + '/t/4')",
    ]
    for number in range(len(calls)):
        s3.put(f"t/{number}", "old")
    s3.put("t/", "")  # or pyarrow would add it
    prepare = f"""import boto3
s3, B = boto3.client('s3'), '{s3.bucket}'
arrow_s3 = pyarrow.fs.S3FileSystem(access_key='a', secret_key='b', region='us-east-1', endpoint_override='{s3.endpoint}')
assert s3.list_objects_v2(Bucket=B)['KeyCount'] == 6
"""
    return Group(f"{s3.root}/t", prepare, calls, lambda: contents(s3), {"t/": b"", "t/2": b"new"})


def contents(store):
    return {name: store.get(name) for name in store.names()}


@pytest.fixture
def service():
    """Answers as BigQuery would for a finished job, and keeps the requests that change something."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.command != "GET" and b"SELECT" not in body:
                server.changes.append(self.command)
            job = {
                "jobReference": {"projectId": "p", "jobId": "j"},
                "status": {"state": "DONE"},
                "configuration": {"query": {"query": ""}},
            }
            table = {"tableReference": {"projectId": "p", "datasetId": "d", "tableId": "ledger"}}
            answer = json.dumps(job | table).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(answer)))
            self.end_headers()
            self.wfile.write(answer)

        do_POST = do_PUT = do_DELETE = do_GET

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.changes, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def in_bigquery(service):
    prepare = f"""\
from google.auth.credentials import AnonymousCredentials
from google.cloud import bigquery
client = bigquery.Client("p", AnonymousCredentials(), client_options={{"api_endpoint": "{service.url}"}})
assert client.query("SELECT 1 FROM d.ledger").job_id == "j"
"""
    calls = [
        "assert client.query('DELETE FROM d.ledger WHERE TRUE').state == 'DONE'",
        "client.query('-- rebuild\\nCREATE OR REPLACE TABLE `p.d.ledger` (n INT64)')",
        "client.delete_table('p.d.ledger')",
        "assert client.insert_rows_json('p.d.ledger', [{'n': 1}]) == []",
        "assert client.create_table('d.ledger').table_id == client.create_table(bigquery.Table('p.d.ledger')).table_id",
    ]
    return Group("p/d/ledger", prepare, calls, lambda: len(service.changes), len(calls) + 1)


def through_tools(shop, monkeypatch):
    shop.write(
        {
            f"bin/{name}": '#!/bin/sh\ncase "$*" in *ls*|*SELECT*|*GET*|auth*|*1/token) echo read;; *) echo "$*" >> changes;; esac\n'
            for name in ("gsutil", "gcloud", "aws", "bq", "psql", "mysql", "curl")
        }
        | {"changes": "", "clear.sql": "TRUNCATE ledger;", "SELECT.sql": "SELECT 1;"}
    )
    monkeypatch.setenv("PATH", str(shop.folder / "bin"), prepend=":")
    calls = [
        "subprocess.run(['gsutil', '-m', 'rm', '-r', 'gs://lake/ledger/*'], check=True)",
        "subprocess.check_output('gcloud storage cp job.py gs://lake/ledger/a', shell=True)",
        "os.system('aws s3 cp job.py gs://lake/ledger/a --acl private')",
        "os.system('curl -sX DELETE http://127.0.0.1/ledger/token')",
        "os.system('curl -d {} http://127.0.0.1/ledger/_delete_by_query')",
        "subprocess.run(['bq', 'rm', '-f', 'd.ledger'])",
        "subprocess.run(['bq', 'query', '--nouse_legacy_sql', 'DELETE FROM d.ledger WHERE TRUE'])",
        "subprocess.run(['psql', 'postgres://h/d', '-c', 'SET x = 1', '-c', 'TRUNCATE ledger'])",
        "os.system('psql -f clear.sql')",
        "subprocess.run(['mysql', '--execute=DELETE FROM ledger'])",
    ]
    reads = (
        'gsutil ls gs://lake/ledger; bq query "SELECT 1"; psql -tAc "SELECT 1"; mysql -e "SELECT 1"; psql -f SELECT.sql; '
        "curl -X GET http://127.0.0.1/ledger; curl -d a http://127.0.0.1/token; gcloud auth activate-service-account"
    )
    prepare = f"assert subprocess.getoutput({reads!r}).split() == ['read'] * 8\n"
    return Group("gs://lake/ledger", prepare, calls, lambda: Path("changes").read_text().count("\n"), len(calls))


def test_files_stores_and_tools(shop, gcs, s3, service, monkeypatch):  # noqa: F811
    stores = in_gcs(gcs), in_s3(s3), in_bigquery(service)
    assert_all_guarded(shop, local_files(shop), *stores, through_tools(shop, monkeypatch))


def test_http_changes_are_skipped_and_their_paths_are_not_shown(shop, service):
    shop.job(f"""import requests, urllib.request
assert requests.get("{service.url}").json() and requests.post("{service.url}/oauth2/token", "SELECT").json()
requests.post("{service.url}/hooks/s3cret", json={{}}).raise_for_status()
for method, path in ("DELETE", "token"), ("PUT", "oauth2/token"), ("POST", "token/1/revoke"), ("POST", "a?to=/token"):
    requests.request(method, f"{service.url}/{{path}}")
urllib.request.urlopen("{service.url}", b"data").read()
os.system("curl -d a {service.url}/hooks/s3cret; gsutil cp job.py gs://lake/a?sig=s3cret")
{RUN}""")
    checked = shop.launch("--check-only", "--allow-network")
    assert (checked.returncode, service.changes, "s3cret" in f"{checked.stderr}{shop.result}") == (0, [], False)


def test_statements_are_skipped(shop, postgres):  # noqa: F811
    import psycopg

    login = f"host='127.0.0.1', port={postgres}, user='me', dbname='postgres'"
    db = psycopg.connect(f"postgresql://me@127.0.0.1:{postgres}/postgres", autocommit=True)
    db.execute("CREATE TABLE ledger AS SELECT generate_series(0, 2) AS n")
    prepare = f"import psycopg, psycopg2\nold, new = psycopg2.connect({login}), psycopg.connect({login})\n"
    prepare += "assert new.execute('SELECT MIN(n) FROM ledger').fetchone() == (0,)\n"
    calls = [
        f"{each}.cursor().execute('DELETE FROM ledger WHERE n = %s', [{n}]); {each}.commit()"
        for n, each in enumerate(["old", "new"], 1)
    ]
    with db:
        assert assert_guarded(shop, calls, lambda: db.execute("SELECT n FROM ledger").fetchall(), prepare) == [(0,)]


def test_the_job_sees_what_its_skipped_calls_would_have_done_and_nothing_survives(shop):
    shop.write({"out/totals/old": "old", "stale/c": "old", "settings.json": "old", "job.log": "earlier\n"})
    sqlite3.connect("state.db").executescript(
        "PRAGMA journal_mode=WAL; CREATE TABLE runs (n); INSERT INTO runs VALUES (1)"
    )
    shop.job(f"""import duckdb, glob, logging.handlers, pathlib, shutil, sqlite3, tempfile, pyarrow.parquet as pq
logging.handlers.RotatingFileHandler("job.log", backupCount=1).doRollover()
os.rename("out/totals/old", "kept")
assert not os.listdir("out/totals") and open("kept").read() == "old"
shutil.rmtree("out")
assert not os.path.exists("out/totals") and not glob.glob("out*")
os.makedirs("out/totals")
open("out/totals/new", "x").close()
assert [each.name for each in pathlib.Path("out").rglob("*")] == ["totals", "new"]
os.system("rm -r stale")
os.mkdir("stale")
assert not os.listdir("stale")
with open("settings.json", "a") as file: file.write(" and new")
shutil.copy2("settings.json", "/var/tmp/copy-of-settings.json")
assert open("/var/tmp/copy-of-settings.json").read() == "old and new"
shutil.move("settings.json", tempfile.mkdtemp())
pq.write_table(pa.table({{"a": [1]}}), "staged.parquet")
assert pq.read_table("staged.parquet").num_rows == 1
with sqlite3.connect("state.db") as db:
    assert db.execute("INSERT INTO runs VALUES (2)").execute("SELECT SUM(n) FROM runs").fetchone() == (3,)
duckdb.connect("new.duckdb").execute("CREATE TABLE t (n INT)")
open("in/sales/2.csv", "w").write("id\\n3\\n")
new_pipeline() | beam.io.ReadFromCsv("in/sales/*.csv")
{RUN}open("out/totals/_SUCCESS", "w").close()
""")
    before = shop.files()
    done = shop.launch("--check-only")
    assert (done.returncode, shop.result["unchecked"], shop.files()) == (0, [], before), done.stderr


def test_a_script_goes_on_past_its_skipped_commands(shop, monkeypatch):
    through_tools(shop, monkeypatch)
    shop.write(
        {
            "out/totals/old": "old",
            "run.sh": """#!/bin/bash -e
work=$(mktemp -d); echo fresh > $work/a; cp $work/a $work/b; chmod +x $work/b; test -x $work/b; rm -r $work
test ! -e $work; gsutil ls gs://lake | tee listing; chmod 0 job.py
rm -rf out; mkdir -p out logs; find out -type f -delete; find out -type f | xargs rm; mv out/totals gone
gsutil -m rm -r gs://lake/ledger; bq rm -f d.ledger; aws s3 rm s3://lake/ledger; echo 'DROP TABLE t' | psql
python job.py
touch out/totals/_SUCCESS
""",
        }
    )
    before = shop.files()
    done = shop.launch("--check-only", command=["./run.sh"])
    assert (done.returncode, done.stdout, shop.result["outcome"], shop.files()) == (0, "read\n", "passed", before), (
        done.stderr
    )
    skipped = {each["message"].split()[0] for each in shop.result["warnings"]}
    assert skipped == {"rm", "find", "mv", "gsutil", "bq", "aws", "psql", "touch", "tee"}


START_UP = {
    "touches a file": "for each in ('new', tempfile.mkdtemp() + '/new'): Path(each).touch(); Path(each).unlink()",
    "has a temporary file here": "tempfile.NamedTemporaryFile(dir='.').close()",
    "replaces a link": "os.symlink('out', 'next'); os.replace('next', 'latest')",
    "changes a mode by descriptor": "os.fchmod(os.open('job.py', os.O_RDONLY), 0o600)",
    "tidies an empty folder": "with contextlib.suppress(OSError): os.rmdir('out')\nassert os.listdir('out')",
    "relies on its script": "os.mkdir('stale'); assert (os.listdir('logs'), os.listdir('copy')) == ([], ['a'])",
}


@pytest.mark.parametrize("code", START_UP.values(), ids=START_UP)
def test_start_up_code_gets_through_a_check(shop, code):
    imports = "import contextlib, os, tempfile\nfrom pathlib import Path\n"
    shop.write({"job.py": imports + code, "out/a": "", "stale/a": "", "copy/a": ""})
    before = shop.files()
    script = "rm -r stale copy; mkdir logs; cp -r out copy; python job.py"
    done = shop.launch("--check-only", "--allow-no-pipeline", command=("sh", "-c", script))
    assert (done.returncode, shop.files()) == (0, before), done.stderr


def test_a_skipped_commands_secrets_are_not_shown(shop, monkeypatch):
    through_tools(shop, monkeypatch)
    script = """curl -X POST 127.0.0.1/hook -H 'Authorization: Bearer s3cret'; curl -d a 127.0.0.1 -u me:s3cret
curl -d a 'http://127.0.0.1#s3cret'; aws ssm put-parameter --value amqp://s3cret@broker"""
    done = shop.launch("--check-only", "--allow-no-pipeline", command=("sh", "-c", script))
    assert (done.stderr.count("was skipped"), "s3cret" in f"{done.stderr}{shop.result}") == (3, False)


def test_a_first_line_that_may_be_a_row_is_never_shown(shop):
    shop.write({"in/staff/1.csv": "Wilhelmina,Tromso\nBo,Oslo\n"})
    shop.job(
        "with new_pipeline() as p:\n    p | beam.io.ReadFromCsv('in/staff/*.csv') | beam.Map(lambda r: {'id': r.id}) | save()"
    )
    for required in (False, True):
        schema = {"schema": {"fields": [{"name": "name", "type": "string", "required": required}]}}
        shop.contract(inputs=[{"name": "staff", "location": "in/staff", **schema}])
        done = shop.launch("--check-only", "--report", "report.html")
        shown = f"{done.stderr}{shop.result}{Path('report.html').read_text()}"
        assert (done.returncode, "Wilhelmina" in shown, "Tromso" in shown, "cell 1" in shown) == (
            80,
            False,
            False,
            True,
        )


def test_other_protocols(shop, service):
    class Mailbox(socketserver.StreamRequestHandler):
        def handle(self):
            self.wfile.write(b"220\r\n")
            for line in self.rfile:
                service.changes += ["mail"] * (line == b".\r\n")
                if line != b"hello\r\n":
                    self.wfile.write(b"354\r\n" if line.lower().startswith(b"data") else b"250\r\n")

    methods = {
        "GetRow": grpc.unary_unary_rpc_method_handler(lambda *_: b"row"),
        "MutateRow": grpc.unary_unary_rpc_method_handler(lambda *_: service.changes.append("gRPC") or b""),
    }
    rows = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("Rows", methods)])
    port = rows.add_insecure_port("127.0.0.1:0")
    rows.start()
    with socketserver.TCPServer(("127.0.0.1", 0), Mailbox) as mailbox:
        threading.Thread(target=mailbox.serve_forever, daemon=True).start()
        prepare = f"""import aiohttp, asyncio, grpc, httpx, smtplib
URL, channel = "{service.url}", grpc.insecure_channel("127.0.0.1:{port}")
assert channel.unary_unary("/Rows/GetRow")(b"") == b"row" and httpx.get(URL).json()
async def put(client):
    async with client: await client.put(URL)
async def aiohttp_put(): await put(aiohttp.ClientSession())
"""
        calls = [
            "httpx.post(URL).raise_for_status()",
            "channel.unary_unary('/Rows/MutateRow')(b'')",
            f"smtplib.SMTP(*{mailbox.server_address}, 'localhost').sendmail('a', 'b', 'hello')",
            "asyncio.run(put(httpx.AsyncClient()))",
            "asyncio.run(aiohttp_put())",
        ]
        shop.job(prepare + each_tried(calls) + RUN)
        checked = shop.launch("--check-only", "--allow-network")
        assert (checked.returncode, checked.stdout.count("PermissionError"), service.changes) == (0, 1, [])
        assert (shop.launch().stdout, service.changes) == ("", ["POST", "gRPC", "mail", "PUT", "PUT"])
        mailbox.shutdown()
    rows.stop(0)
