"""The job's own start-up code changes no data under --check-only or ahead of a refusal, and changes it once on a pass."""

import collections
import http.server
import importlib.util
import json
import socketserver
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest
from servers import gcs, s3  # noqa: F401
from workshop import CONTRACT

WRONG = {"TARGET": "out/elsewhere"}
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
open("starts", "a").write("x")
"""
# Each changes the file F, or the folder D that holds it.
LOCAL = [
    "open(F, 'w').write('new')",
    "open(F, 'a').write('new')",
    "io.FileIO(F, 'wb').write(b'new')",
    "from io import FileIO; __import__('types').new_class('Own', (FileIO,))(file=F, mode='a').write(b'new')",
    "io.FileIO.__init__(io.FileIO('job.py'), F, 'w')",
    "assert not os.waitpid(os.posix_spawn(shutil.which('rm'), ['rm', F], os.environ), 0)[1]",
    "os.waitpid(os.posix_spawnp('echo', ['echo'], {}, file_actions=[(os.POSIX_SPAWN_OPEN, 1, F, os.O_WRONLY, 0)]), 0)",
    "assert not os.spawnlp(os.P_WAIT, 'sh', 'sh', '-c', f'rm {F}')",
    "os.remove(F)",
    "os.truncate(F, 0)",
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
    "pyarrow.csv.CSVWriter(F, TABLE.schema).close()",
    "pa.ipc.new_file(F, TABLE.schema).close()",
    "file = pa.OSFile(F, 'wb'); assert isinstance(file, pa.OSFile)",
    "pa.output_stream(F).close()",
    "DISK.open_output_stream(F).close()",
    "DISK.delete_file(F)",
    "DISK.delete_dir(D); DISK.create_dir(D)",
    "DISK.delete_dir_contents(D)",
    "DISK.move(F, F + '.old')",
    "DISK.copy_file('job.py', F)",
    "pyarrow.fs.copy_files(os.path.abspath('job.py'), os.path.abspath(F))",
    "subprocess.run(['cp', 'copied/data', D], check=True)",
    "TABLE.to_pandas().to_csv(F)",
    "TABLE.to_pandas().to_parquet(F)",
    "subprocess.run(['rm', '-r', D], check=True)",
    "subprocess.check_call(f'cd . && rm {D}/*', shell=True)",
    "os.system(f'echo new > {F}')",
    "subprocess.run(['sed', '-i', 's/old/new/', F], check=True)",
]


APPENDED = "out/totals/1/data"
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
    """Returns the state after a passing run."""
    shop.job(IMPORTS + prepare + each_tried(calls) + RUN)
    before = state()
    checked = shop.launch("--check-only")
    assert (checked.returncode, checked.stdout, state()) == (0, "", before), checked.stderr
    skipped = [each for each in shop.result["warnings"] if each["type"] == "SKIPPED_DRIVER_WRITE"]
    assert len({each["line"] for each in skipped if each["file"] == "job.py"}) >= len(calls)
    refused = shop.launch(env=WRONG)
    assert (refused.returncode, state()) == (80, before), refused.stderr
    assert refused.stdout.count("ContractViolation") == len(calls), refused.stdout
    Path("starts").unlink()
    passed = shop.launch()
    assert (passed.returncode, passed.stdout, Path("starts").read_text()) == (0, "", "x"), passed.stderr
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
        return files if b"old" in [files.get(f"out/totals/{at}/data") for at in range(len(LOCAL))] else files[APPENDED]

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


def through_fsspec():
    """A stand-in for gcsfs, where fsspec is installed."""
    prepare = """import fsspec.asyn
class Store(fsspec.asyn.AsyncFileSystem):
    protocol = ("gs", "gcs")
    async def _rm(self, *args, **kwargs): os.mkdir(f"changed-{len(os.listdir())}")
    async def _put(self, *args, **kwargs): await self._rm()
    def _open(self, *args, **kwargs): return fsspec.asyn.sync(self.loop, self._rm, []) or io.BytesIO()
"""
    calls = [
        "Store().rm('sea/t', recursive=True)",
        "Store().put('job.py', 'gs://sea/t/a')",
        "Store().open('sea/t/a', 'wb').close()",
        "pyarrow.dataset.write_dataset(TABLE.slice(0, 0), 'sea/t', format='csv', filesystem=Store(), create_dir=False, existing_data_behavior='overwrite_or_ignore')",
    ]
    group = Group("gs://sea/t", prepare, calls, lambda: len(list(Path().glob("changed-*"))), 3)
    return [group] if importlib.util.find_spec("fsspec") else []


def in_sqlite():
    with sqlite3.connect("shop.db") as db:
        db.executescript("CREATE TABLE ledger (n); INSERT INTO ledger VALUES (1), (2)")
    calls = [
        "db.execute('DELETE FROM ledger WHERE n = 1')",
        "db.cursor().executemany('INSERT INTO ledger VALUES (?)', [[3]])",
        "db.executescript('UPDATE ledger SET n = n * 10')",
    ]
    prepare = """db = sqlite3.connect('shop.db', isolation_level=None)
db.execute('CREATE TEMP TABLE seen AS SELECT * FROM ledger')
assert db.execute('SELECT COUNT(*) FROM seen').fetchone() == (2,)
"""
    return Group(
        "sqlite://shop/ledger", prepare, calls, lambda: db.execute("SELECT n FROM ledger").fetchall(), [(20,), (30,)]
    )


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
        "client.create_table(bigquery.Table('p.d.ledger'))",
    ]
    return Group("p/d/ledger", prepare, calls, lambda: len(service.changes), len(calls))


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
    stores = in_gcs(gcs), in_s3(s3), in_sqlite(), in_bigquery(service), *through_fsspec()
    assert_all_guarded(shop, local_files(shop), *stores, through_tools(shop, monkeypatch))


def test_http_is_skipped_under_check_only_and_not_repeated_by_a_rehearsal(shop, service):
    shop.write({"out/totals/old": "old"})
    shop.job(f"""import pyarrow.csv, requests, urllib.request
print("starting", sys.stdin.read())
assert requests.get("{service.url}").json()
requests.post("{service.url}/hooks/s3cret", json={{}}).raise_for_status()
for method, path in ("DELETE", "token"), ("PUT", "oauth2/token"), ("POST", "token/1/revoke"), ("POST", "a?to=/token"):
    requests.request(method, f"{service.url}/{{path}}")
assert requests.post("{service.url}/oauth2/token", "SELECT").json()
urllib.request.urlopen("{service.url}", b"data").read()
os.remove("out/totals/old")
with open("staged.csv", "x") as file: file.write("a\\n1")
assert pyarrow.csv.read_csv("staged.csv")
os.rename("staged.csv", "used.csv")
assert not open("new", "a").tell()
open("new", "a").write("x")
{RUN}requests.put("{service.url}")
""")
    checked = shop.launch("--check-only", input="")
    assert (checked.returncode, service.changes, "s3cret" in checked.stderr) == (0, [], False)
    for name in ("used.csv", "new"):
        Path(name).unlink()
    passed = shop.launch(input="typed")
    assert (passed.returncode, passed.stdout) == (0, "starting typed\n")
    assert service.changes == ["POST", "DELETE", "PUT", "POST", "POST", "POST", "PUT"]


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
        checked = shop.launch("--check-only")
        assert (checked.returncode, checked.stdout.count("PermissionError"), service.changes) == (0, 1, [])
        assert (shop.launch().stdout, service.changes) == ("", ["POST", "gRPC", "mail", "PUT", "PUT"])

        # Ahead of a refusal, what names the output is stopped. The rest is sent once, and not again by the rehearsal.
        service.changes.clear()
        with_output(shop, "bigtable://p/i/ledger")
        prepare += """from google.protobuf.api_pb2 import Method
drop = channel.unary_unary("/Rows/MutateRow", Method.SerializeToString)
async def delete(make):
    async with make() as client: await client.delete(URL + "/ledger")
"""
        destructive = [
            "drop(Method(name='projects/p/instances/i/tables/ledger'))",
            "httpx.delete(URL + '/ledger')",
            "httpx.put(URL + '/ledger')",
            "httpx.post(URL + '/ledger/_delete_by_query')",
            "asyncio.run(delete(httpx.AsyncClient))",
            "asyncio.run(delete(aiohttp.ClientSession))",
        ]
        shop.job(prepare + each_tried(calls + destructive) + RUN)
        refused = shop.launch(env=WRONG)
        assert (refused.returncode, refused.stdout.count("ContractViolation")) == (80, len(destructive)), refused.stderr
        assert service.changes == ["POST", "gRPC", "mail", "PUT", "PUT"]
        mailbox.shutdown()
    rows.stop(0)
