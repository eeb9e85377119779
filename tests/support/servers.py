"""Object stores and databases on loopback. Import a fixture to use it: `from servers import gcs  # noqa: F401`.

Each store sets the variables that point clients at it, so the test's own process and any job that it launches both reach it.
"""

import contextlib
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid

import pytest


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def point_gcs_at(url, monkeypatch, folder):
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", url)
    monkeypatch.setenv("GOOGLE_CLOUD_PROJECT", "test")
    # Beam looks for a login for half a minute before it goes without. This made-up one never needs refreshing.
    login = dict.fromkeys(("client_id", "client_secret", "refresh_token", "token"), "testing")
    (folder / "login.json").write_text(
        json.dumps({**login, "type": "authorized_user", "expiry": "2999-01-01T00:00:00"})
    )
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(folder / "login.json"))


def point_s3_at(url, monkeypatch, folder):
    monkeypatch.setenv("AWS_ENDPOINT_URL", url)
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "testing")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(folder / "absent"))
    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "AWS_ENDPOINT_URL_S3"):
        monkeypatch.delenv(name, raising=False)


class Gcs:
    """One empty bucket at `root`; names are relative to it."""

    def __init__(self, endpoint):
        from google.cloud import storage

        self.endpoint, self.client = endpoint, storage.Client.create_anonymous_client()
        self.bucket = self.client.create_bucket("lake", project="test")
        self.root = "gs://lake"

    def put(self, name, content):
        self.bucket.blob(name).upload_from_string(content)
        return f"{self.root}/{name}"

    def get(self, name):
        return self.bucket.blob(name).download_as_bytes()

    def names(self):
        return sorted(each.name for each in self.bucket.list_blobs())


class S3:
    """One empty bucket at `root`; names are relative to it."""

    def __init__(self, endpoint):
        import boto3

        self.endpoint, self.client = endpoint, boto3.session.Session().client("s3", endpoint_url=endpoint)
        self.bucket = f"lake-{uuid.uuid4().hex[:8]}"  # moto keeps its buckets for the life of the process
        self.client.create_bucket(Bucket=self.bucket)
        self.root = f"s3://{self.bucket}"

    def put(self, name, content):
        self.client.put_object(Bucket=self.bucket, Key=name, Body=content)
        return f"{self.root}/{name}"

    def get(self, name):
        return self.client.get_object(Bucket=self.bucket, Key=name)["Body"].read()

    def names(self):
        return sorted(each["Key"] for each in self.client.list_objects_v2(Bucket=self.bucket).get("Contents", ()))


@pytest.fixture
def gcs(monkeypatch, tmp_path_factory):
    emulator = pytest.importorskip("gcp_storage_emulator.server")
    port, folder = free_port(), tmp_path_factory.mktemp("gcs")
    point_gcs_at(f"http://127.0.0.1:{port}", monkeypatch, folder)
    with emulator.create_server("127.0.0.1", port, in_memory=True, data_dir=str(folder)):
        yield Gcs(f"http://127.0.0.1:{port}")


@pytest.fixture
def s3(monkeypatch, tmp_path_factory):
    server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        point_s3_at(endpoint, monkeypatch, tmp_path_factory.mktemp("s3"))
        yield S3(endpoint)
    finally:
        server.stop()


@pytest.fixture
def silent_store(monkeypatch, tmp_path_factory):
    """Both kinds of store, at a port that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        endpoint, folder = f"http://127.0.0.1:{listener.getsockname()[1]}", tmp_path_factory.mktemp("silent")
        point_gcs_at(endpoint, monkeypatch, folder)
        point_s3_at(endpoint, monkeypatch, folder)
        yield endpoint


@contextlib.contextmanager
def database(*commands):
    """Yields the port of the server that the last command starts. A test is skipped if a program is not on PATH."""
    for program in (each.split()[0] for each in commands):
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")
    port, user = free_port(), "nobody" if os.geteuid() == 0 else None  # they refuse to run as root
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        if user:
            shutil.chown(folder, user)
        *setup, serve = (each.format(folder=folder, port=port).split() for each in commands)
        settings = {"user": user, "cwd": folder, "stdout": log, "stderr": log}
        for command in setup:
            subprocess.run(command, check=True, timeout=120, **settings)
        with subprocess.Popen(serve, **settings) as server:
            try:
                deadline = time.monotonic() + 60
                while not _is_ready(log):
                    assert server.poll() is None and time.monotonic() < deadline, os.pread(log.fileno(), 9999, 0)
                    time.sleep(0.05)
                yield port
            finally:
                server.send_signal(signal.SIGINT if "postgres" in serve else signal.SIGKILL)  # whoever is connected


def _is_ready(log):
    """A port that is open may still turn clients away."""
    return re.search(
        rb"(?i)ready (to accept|for) connections|waiting for connections", os.pread(log.fileno(), 2**20, 0)
    )


@pytest.fixture
def postgres():
    with database(
        "initdb --no-sync --auth=trust --username=me {folder}/data",
        "postgres -D {folder}/data -F -h 127.0.0.1 -p {port} -k {folder}",
    ) as port:
        yield port
