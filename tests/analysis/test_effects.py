"""What a library call counts as. Each line is the body of a step's function over the row `r`; a pipeline has many."""

import duckdb  # noqa: F401 (once it is loaded, its functions go by other names)
import pytest

from invaract_launch.plan import LOG, UNKNOWN, WRITE

PRELUDE = """\
import boto3, ftplib, glob, gzip, httpx, numpy as np, pandas as pd, pathlib, requests, shutil, socket, sqlite3
import pyarrow.csv, pyarrow.feather, pyarrow.fs, pyarrow.parquet as pq, structlog, tarfile, tempfile, urllib3, zipfile
import xml.etree.ElementTree as ET
from pathlib import Path
from google.cloud import bigquery, storage
from apache_beam.io.filesystems import FileSystems
LOCAL = pyarrow.fs.LocalFileSystem()
def staged(r):
    with tempfile.NamedTemporaryFile("w", delete=False) as file:
        file.write(str(r))
    return file.name
def table(r): return pa.Table.from_pylist([r])
def frame(r): return pd.DataFrame([r])
def tree(r): return ET.ElementTree(ET.Element("row", r))
"""
WRITES = """\
storage.Client().bucket("b").blob("x").upload_from_filename(staged(r))
boto3.client("s3").upload_file(staged(r), "b", "x")
shutil.copy(staged(r), "out/x")
shutil.copyfile(src=staged(r), dst="out/x")
shutil.move("out/x", staged(r))
shutil.make_archive("out/x", "zip", tempfile.mkdtemp())
shutil.unpack_archive(staged(r), "out")
zipfile.ZipFile(staged(r)).extractall("out")
tmp = staged(r); shutil.copy(tmp, os.path.join("out", os.path.basename(tmp)))
tmp = staged(r); shutil.copy(tmp, "out/" + tmp.split("/")[-1])
tmp = staged(r); shutil.copy(tmp, Path("out") / Path(tmp).name)
tmp = staged(r); shutil.copy(tmp, os.path.basename(tmp))
tmp = staged(r); shutil.copy(tmp, tmp.replace("/tmp", "out"))
tmp = staged(r); shutil.copy(tmp, os.environ["TARGET"] + tmp)
tmp = staged(r); shutil.copy(tmp, Path("out") / tmp[5:])
open(staged(r)[5:], "w")
open(f"{staged(r)}.csv"[5:], "w")
open(os.path.abspath(staged(r)).split("/")[-1], "w")
open(os.path.abspath(staged(r)).lstrip("/"), "w")
open(os.path.abspath(staged(r)).rpartition("/")[2], "w")
open(os.path.split(staged(r))[1], "w")
open(re.sub("^/tmp", "out", staged(r) + ".csv"), "w")
open(Path(staged(r)).parts[-1], "w")
open(os.path.join(tempfile.mkdtemp(), "..", "..", "srv", "x"), "w")
open(Path(tempfile.mkdtemp()) / "/srv/x", "w")
open(os.path.abspath(staged(r)) if r["id"] else os.path.abspath("out/x"), "w")
open(staged(r) if r["id"] else "out/x", "w")
open(os.path.join(tempfile.mkdtemp(), "x") if r["id"] else "out/x", "w")
open(os.path.join(tempfile.mkdtemp(), "x") if r["id"] else os.path.join("out", "x"), "w")
open(open(staged(r)).read(), "w")
os.link(staged(r), "out/x")
os.system(f"gsutil cp {staged(r)} gs://b")
os.system("/tmp/upload.sh")
Path(staged(r)).rename("out/x")
Path(staged(r)).replace(target="out/x")
Path("out/x").replace(staged(r))
FileSystems.copy([staged(r)], ["gs://b/x"])
FileSystems.delete([staged(r), "gs://b/x"])
import gcsfs; gcsfs.GCSFileSystem().put(staged(r), "b/x")
import gcsfs; gcsfs.GCSFileSystem().copy("b/x", "b/y")
import s3fs; s3fs.S3FileSystem().remove("b/x")
import tensorflow as tf; tf.io.gfile.copy(staged(r), "gs://b/x")
import tensorflow as tf; tf.io.gfile.GFile("gs://b/x", "w")
tempfile.NamedTemporaryFile("w", dir="out", delete=False).write(str(r))
open(os.path.join(tempfile.mkdtemp(dir="out"), "x"), "w")
pyarrow.csv.write_csv(pq.read_table(staged(r)), "out/x")
pd.read_csv(staged(r)).to_csv("out/x")
Path.home().joinpath("x").open("w")
os.close(os.open("out/x", os.O_WRONLY))
tarfile.TarFile("out/x", "w")
tree(r).write("out/x")
frame(r).to_html("out/x")
frame(r).to_string(buf="out/x")
frame(r).to_markdown("out/x")
frame(r).to_xml(path_or_buffer="out/x")
frame(r).to_stata("out/x")
frame(r).to_csv(**{"path_or_buf": r["state"]})
pd.HDFStore("out/x").append("rows", frame(r))
np.array([r["id"]]).dump("out/x")
np.memmap("out/x", "int64", "w+", shape=1)
LOCAL.open_output_stream("out/x")
LOCAL.delete_dir("out")
pyarrow.fs.S3FileSystem().copy_file(staged(r), "b/x")
pyarrow.fs.FileSystem.from_uri("gs://b")[0].move("b/x", "b/y")
pyarrow.fs.copy_files(staged(r), "gs://b/x")
pa.OSFile("out/x", "wb")
pa.ipc.new_file("out/x", TOTALS)
pyarrow.csv.CSVWriter("out/x", TOTALS)
bigquery.Client().query("SELECT 1").to_dataframe().to_csv("out/x")
bigquery.Client().query("SELECT 1").result().to_dataframe().to_csv("out/x")
httpx.stream("POST", "http://x", json=r)
httpx.Client().stream(method="PUT", url="http://x")
urllib3.PoolManager().urlopen("DELETE", "http://x").data
urllib3.PoolManager().request_encode_body("PUT", "http://x", r)
ftplib.FTP("x").delete("x")
socket.socket().makefile("w").write(str(r))
import pymongo; pymongo.MongoClient().db.rows.find_one_and_replace({}, r)
import duckdb; duckdb.sql("COPY t TO 'out/x'")
import duckdb; duckdb.sql("SELECT 1").to_parquet("out/x")
import redis; redis.Redis().append("k", r["state"])
import psycopg; psycopg.connect().cursor().copy("COPY t FROM STDIN")
from google.cloud import spanner; spanner.Client().instance("i").database("d").batch().replace("t", ["a"], [[1]])
"""
LOGS = """\
from loguru import logger; logger.success(r)
from loguru import logger; logger.opt(lazy=True).trace(r)
from absl import logging; logging.log_every_n(1, r, 10)
structlog.contextvars.bind_contextvars(row=r)
ET.dump(tree(r))
tree(r).write(sys.stdout)
frame(r).to_csv(sys.stderr)
"""
NEITHER = """\
shutil.copy("in/model", staged(r))
shutil.copy(staged(r), "/tmp/x")
os.rename(staged(r), staged(r))
tmp = staged(r); os.replace(tmp, tmp + ".done")
tmp = staged(r); open(tmp.replace(".csv", ".json"), "w")
open(staged(r)[:-4] + ".json", "w")
open(os.path.splitext(staged(r))[0] + ".json", "w")
open(f"{staged(r)}.csv".replace(".csv", ".json"), "w")
open(os.path.abspath(staged(r)).rsplit(".", 1)[0], "w")
tmp = staged(r); open(os.path.join(os.path.dirname(tmp), os.path.basename(tmp)), "w")
open(f"{tempfile.gettempdir()}/{r['id']}", "w")
open(os.path.join("/tmp", r["state"]), "w")
Path("/tmp/x").write_text(str(r))
(Path(tempfile.mkdtemp()) / "a" / r["state"]).write_text(str(r))
Path(tempfile.mkdtemp(), "x").with_suffix(".a").open("w").write(str(r))
open(str(Path(tempfile.mkdtemp()) / "x"), "w")
tempfile.NamedTemporaryFile("w", dir=tempfile.mkdtemp()).write(str(r))
tempfile.TemporaryFile("w", dir="scratch").write(str(r))
fd, path = tempfile.mkstemp(); os.fdopen(fd, "w").write(str(r)); os.remove(path)
zipfile.ZipFile("in/model.zip").extractall(tempfile.mkdtemp())
zipfile.ZipFile(staged(r), "w").write("in/model")
shutil.unpack_archive("in/model.zip", "/tmp/model")
shutil.copyfileobj(open("in/model"), open(staged(r), "w"))
shutil.copyfileobj(open("in/model", "rb"), io.BytesIO())
FileSystems.copy(["gs://b/model"], [staged(r)])
pyarrow.csv.write_csv(table(r), staged(r))
pyarrow.feather.write_feather(table(r), io.BytesIO())
pq.ParquetWriter(staged(r), TOTALS).write_table(table(r))
pa.ipc.new_stream(pa.BufferOutputStream(), TOTALS)
tree(r).write(io.BytesIO())
db = sqlite3.connect(":memory:"); db.execute("CREATE TABLE t (n)"); db.cursor().execute("INSERT INTO t VALUES (1)")
[line.replace("a", "b") for line in open("in/x")]
[line.strip().removeprefix("a").replace("a", "b") for line in gzip.open("in/x", "rt")]
[line.decode().split(",").copy() for line in FileSystems.open("in/x")]
[name.replace(".csv", "") for name in glob.glob("in/*")]
names = os.listdir("in"); names.remove("x"); names.copy()
Path("in/x").parts[0].replace("a", "b")
os.path.splitext("x")[0].replace("a", "b")
[row[0].replace("a", "b") for row in sqlite3.connect("x").execute("SELECT 1")]
import psycopg2; c = psycopg2.connect().cursor(); c.execute("SELECT 1"); [row.update(a=1) or row.copy() for row in c]
[row["day"].replace(hour=0) for row in bigquery.Client().query("SELECT 1")]
storage.Client().bucket("b").name.removesuffix("-raw")
bigquery.Client().query("SELECT 1").to_dataframe().dropna().rename(columns={}).merge(frame(r)).set_index("id")
frame(r).to_html(); frame(r).to_string(index=False); frame(r).to_csv(None); frame(r).to_dict(); frame(r).to_numpy()
LOCAL.open_input_stream("in/x").read(); LOCAL.get_file_info("in/x")
pa.memory_map("in/x"); np.memmap("in/x", "int64", "r")
httpx.stream("GET", "http://x")
urllib3.PoolManager().urlopen("GET", "http://x")
"""


@pytest.mark.parametrize(
    ("lines", "kinds"), [(WRITES, {WRITE}), (LOGS, {LOG}), (NEITHER, set())], ids=["writes", "logs", "neither"]
)
def test_what_a_call_counts_as(shop, lines, kinds):
    bodies = lines.splitlines()
    steps = (f"def f(r):\n    {body}\nrows | 'Line {at}' >> beam.Map(f)\n" for at, body in enumerate(bodies))
    with shop.built(f"{PRELUDE}rows = sales(p)\n{''.join(steps)}") as pipeline:
        found = {step.label: step.effects for step in shop.judge(pipeline)[0].plan.steps}
    wrong = [
        f"{body}  # {[each[:2] for each in found[f'Line {at}']]}"
        for at, body in enumerate(bodies)
        if {each.kind for each in found[f"Line {at}"]} & {WRITE, LOG, UNKNOWN} != kinds
    ]
    assert not wrong, "\n".join(wrong)
