"""The guard on start-up code, with real clients of Redis, Kafka, FTP and SFTP."""

import os
import threading
from pathlib import Path

import confluent_kafka
import pytest
from pyftpdlib.authorizers import DummyAuthorizer
from pyftpdlib.handlers import FTPHandler
from pyftpdlib.servers import FTPServer
from redis import Redis
from servers import redis  # noqa: F401
from test_driver import Group, assert_all_guarded

SFTP_SERVER = "/usr/lib/openssh/sftp-server"


def in_redis(port):
    client = Redis("127.0.0.1", port)
    client.set("ledger:old", 1)
    prepare = f"""import asyncio, redis, redis.asyncio
cache, later = redis.Redis("127.0.0.1", {port}), lambda: redis.asyncio.Redis(host="127.0.0.1", port={port})
assert subprocess.getoutput("redis-cli -p {port} get ledger:old; redis-cli -p {port} --scan") == "1\\nledger:old"
assert cache.zunion(["none"]) == cache.sort("none") == []
assert cache.ping() and cache.keys("led*") and cache.pipeline().get("ledger:old").hgetall("none").execute() == [b"1", {{}}]
"""
    calls = [
        "cache.flushdb()",
        "assert cache.set('ledger:lock', 1, nx=True)",
        "cache.delete('other', b'ledger:lock')",
        "assert cache.pipeline().get('other').incr('ledger:n').execute()[0] is None",
        "cache.eval('return redis.call(\"del\", KEYS[1])', 1, 'ledger:old')",
        "assert asyncio.run(later().incr('ledger:n'))",
        "asyncio.run(later().pipeline().incr('ledger:n').execute())",
        f"subprocess.run('redis-cli -h 127.0.0.1 -p {port} -n 0 incr ledger:n'.split(), capture_output=True)",
        f"os.system('echo incr ledger:n | redis-cli -p {port} >/dev/null')",
    ]
    return Group(
        "redis://host/ledger",
        prepare,
        calls,
        lambda: {k: client.get(k) for k in client.scan_iter()},
        {b"ledger:n": b"5"},
    )


def in_kafka(cluster):
    topic = cluster.list_topics("ledger", timeout=20)
    (broker,) = topic.brokers.values()
    address = f"{broker.host}:{broker.port}"
    prepare = f"""import confluent_kafka.admin, kafka
native, plain = confluent_kafka.Producer({{"bootstrap.servers": "{address}"}}), kafka.KafkaProducer(bootstrap_servers="{address}", api_version=(2, 1))
"""
    calls = [
        "got = []; native.produce('ledger', b'a', partition=0, on_delivery=lambda e, _: got.append(e)); native.flush(20); assert got == [None]",
        "plain.send(topic='ledger', value=b'b', partition=0).get(20)",
        f"confluent_kafka.admin.AdminClient({{'bootstrap.servers': '{address}'}}).delete_topics(['archive.ledger'])",
    ]

    def count():
        with confluent_kafka.Consumer({"bootstrap.servers": address, "group.id": "test"}) as consumer:
            return consumer.get_watermark_offsets(confluent_kafka.TopicPartition("ledger", 0), 20)[1]

    return Group("kafka://host/ledger", prepare, calls, count, 2)


def files_in(folder):
    Path(folder, "ledger").mkdir(parents=True)
    for name in "abc":
        Path(folder, "ledger", name).write_text("old")
    return lambda: {each.name: each.is_file() and each.read_text() for each in Path(folder, "ledger").iterdir()}


@pytest.fixture
def in_ftp(shop):
    state, users = files_in("ftp"), DummyAuthorizer()
    users.add_user("me", "", os.path.abspath("ftp"), "elradfmw")
    with FTPServer(("127.0.0.1", 0), type("Handler", (FTPHandler,), {"authorizer": users})) as server:
        threading.Thread(target=server.serve_forever, args=(0.05, True, False), daemon=True).start()
        prepare = f"import ftplib\nftp = ftplib.FTP(); ftp.connect(*{server.address}); ftp.login('me'); assert ftp.nlst('ledger')\n"
        calls = [
            "assert ftp.storbinary('APPE ledger/a', io.BytesIO(b'new')).startswith('226')",
            "ftp.sendcmd('DELE ledger/b')",
            "ftp.rename('ledger/c', 'gone')",
            "ftp.cwd('ledger'); ftp.mkd('d')",
        ]
        yield Group("ftp://host/ledger", prepare, calls, state, {"a": "oldnew", "d": False})


def in_sftp():
    prepare = f"""import paramiko, socket
class Channel(socket.socket):
    get_name, recv_ready = lambda self: "", lambda self: False
near, far = socket.socketpair()
subprocess.Popen(["{SFTP_SERVER}", "-d", "sftp"], stdin=far, stdout=far)
sftp = paramiko.SFTPClient(Channel(fileno=near.detach()))
assert sftp.open("ledger/a").read() == b"old"
"""
    calls = [
        "with sftp.open('ledger/a', 'a') as file: file.write('new')",
        "sftp.remove(path='ledger/b')",
        "sftp.posix_rename('ledger/c', 'gone')",
        "sftp.chmod('ledger/a', 0o600)",
        "sftp.chdir('ledger'); sftp.put('/dev/null', 'd')",
    ]
    return Group("sftp://host/ledger", prepare, calls, files_in("sftp"), {"a": "oldnew", "d": ""})


def test_redis_kafka_and_remote_files(shop, redis, in_ftp):  # noqa: F811
    cluster = confluent_kafka.Producer({"test.mock.num.brokers": 1})
    assert_all_guarded(shop, in_redis(redis), in_kafka(cluster), in_ftp, *[in_sftp()] * os.path.exists(SFTP_SERVER))
