"""Keeps the job's own start-up code from changing data under --check-only, or ahead of a refusal.

This module is loaded as Python starts, so it only sets thin wrappers. What they do is imported on their first use.
"""

from __future__ import annotations

import _thread
import builtins
import io
import os
import sys

from invaract_launch.shared import socket_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

OFF, WAIT, SKIP = range(3)  # calls go through; destructive ones wait for a verdict; mutations are skipped
REHEARSAL = "INVARACT_REHEARSAL"

# For each module, its functions and methods, and the handler that looks at a call first. `Class.*` is every public
# method, sorted by the table of library calls that the analysis reads too.
INTERCEPTED = {
    "os": {
        "remove unlink rmdir truncate": "files.delete",
        "rename replace": "files.rename",
        "link symlink": "files.link",
        "mkdir": "files.make_folder",
        "open": "files.open_descriptor",
        "chmod chown utime": "files.change_metadata",
        "system": "programs.system",
        "posix_spawn posix_spawnp _spawnvef": "programs.spawn",
    },
    "shutil": {"rmtree": "files.delete", "copystat copymode": "files.copy_metadata"},
    "subprocess": {"Popen.__init__": "programs.popen"},
    "pyarrow": {"OSFile memory_map": "files.open_file", "output_stream": "arrow.writer"},
    "pyarrow.csv": {"write_csv CSVWriter": "arrow.writer"},
    "pyarrow.feather": {"write_feather": "arrow.writer"},
    "pyarrow.ipc": {"RecordBatchFileWriter.__init__ RecordBatchStreamWriter.__init__": "arrow.writer"},
    "pyarrow.orc": {"ORCWriter.__init__": "arrow.writer"},
    "pyarrow.dataset": {"write_dataset": "arrow.dataset_writer"},
    "pyarrow.fs": {
        "FileSystem.open_output_stream FileSystem.open_append_stream": "arrow.output_stream",
        "FileSystem.delete_file FileSystem.delete_dir FileSystem.delete_dir_contents": "arrow.delete",
        "FileSystem.move FileSystem.copy_file copy_files": "arrow.copy",
        "_resolve_filesystem_and_path": "arrow.resolve",
    },
    "fsspec.asyn": {"sync": "arrow.fsspec_call"},
    "fsspec.spec": {"AbstractFileSystem.open": "arrow.fsspec_open"},
    "apache_beam.io.filesystems": {
        "FileSystems.create FileSystems.copy FileSystems.rename FileSystems.delete": "services.file_system"
    },
    "apache_beam.io.gcp.gcsio": {"GcsIO.*": "services.client"},
    "google.cloud.storage.client": {"Client.*": "services.client"},
    "google.cloud.storage.bucket": {"Bucket.*": "services.client"},
    "google.cloud.storage.blob": {"Blob.*": "services.client"},
    "google.cloud.storage.batch": {"Batch.finish": "services.batch"},
    "google.cloud.bigquery.client": {"Client.*": "services.client"},
    "botocore.client": {"BaseClient._make_api_call": "services.aws"},
    **{
        f"pymongo.{package}{module}": {names: "services.client"}
        for package in ("synchronous.", "")  # they moved in 4.9
        for module, names in (
            ("collection", "Collection.*"),
            ("database", "Database.drop_collection Database.create_collection Database.command"),
            ("mongo_client", "MongoClient.drop_database MongoClient.bulk_write"),
        )
    },
    "http.client": {"HTTPConnection.putrequest": "web.http_client"},
    "urllib3.connectionpool": {"HTTPConnectionPool.urlopen": "web.urllib3_pool"},
    **{
        package: {"HTTPTransport.handle_request AsyncHTTPTransport.handle_async_request": "web.httpx_transport"}
        for package in ("httpx", "httpx2")
    },
    "aiohttp.client": {"ClientSession._request": "web.aiohttp_session"},
    "smtplib": {"SMTP.sendmail": "web.mail"},
    "grpc._channel": {
        "_UnaryUnaryMultiCallable.__call__ _UnaryUnaryMultiCallable.with_call": "web.grpc_call",
        "_UnaryStreamMultiCallable.__call__": "web.grpc_call",
    },
}
# Their rows are in `clients`.
CLIENTS = """sqlite3 sqlite3.dbapi2 psycopg2 psycopg.cursor psycopg.cursor_async pyodbc duckdb pymysql.cursors
MySQLdb.cursors mysql.connector.cursor mysql.connector.cursor_cext pg8000.dbapi pg8000.legacy pg8000.native
snowflake.connector.cursor redis.client redis.asyncio.client confluent_kafka confluent_kafka.admin kafka
kafka.admin._topics kafka.admin._partitions ftplib paramiko.sftp_client
tensorflow polars deltalake obstore tensorstore asyncpg connectorx""".split()


class _State:
    mode = OFF
    gates: list[str] = []
    is_rehearsal = REHEARSAL in os.environ
    pid = 0  # of the process that the guard started in
    watched: dict[str, Any] = {}  # the bootstrap's table of modules to act on once they are imported
    started_in: tuple[str, dict[str, str]] = "", {}
    originals: list[tuple[Any, str, Any, Any]] = []
    passing: set[int] = set()  # threads that are inside a call which has been let through
    runs = 0  # runners at work
    shadows: dict[str, str] = {}  # files whose writes went elsewhere
    has_skipped = False


state = _State()
_loaded: dict[str, Any] = {}


def load(name: str) -> Any:
    """One of our modules. pex empties `sys.modules` of what it did not load, and we are not on the job's path."""
    if name not in _loaded or __name__ not in sys.modules:
        sys.modules.update(_loaded)
        __import__(name)
        _loaded.update({each: sys.modules[each] for each in list(sys.modules) if each.startswith("invaract_launch")})
    return _loaded[name]


def cwd() -> str:
    """A wrapper may have removed the temporary folder that it is in."""
    try:
        return os.getcwd()
    except FileNotFoundError:
        return "/(deleted)"


def _dispatch(handler: str, name: str, original: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    thread = _thread.get_ident()
    if state.mode == OFF or state.runs or thread in state.passing:
        return original(*args, **kwargs)
    state.passing.add(thread)
    try:
        module, _, function = handler.partition(".")
        call = load(f"{__name__}.guard").Call(name, original, args, kwargs)
        return getattr(load(f"{__name__}.{module}"), function)(call)
    finally:
        state.passing.discard(thread)


class Intercepted:
    """Stands for a module's function. Like a built-in it does not bind as a method, and it pickles as the original."""

    def __init__(self, handler: str, name: str, original: Any) -> None:
        self._handler, self._name, self.__wrapped__ = handler, name, original

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        reads = self._handler == "arrow.resolve" or (
            self._name == "open" and (args[1] if len(args) > 1 else kwargs.get("mode", "r")) in ("r", "rb", "rt")
        )
        if reads and not state.has_skipped:
            return self.__wrapped__(*args, **kwargs)
        return _dispatch(self._handler, self._name, self.__wrapped__, args, kwargs)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __instancecheck__(self, instance: object) -> bool:  # a few stand for native classes
        return isinstance(instance, self.__wrapped__)

    def __subclasscheck__(self, subclass: type) -> bool:
        return issubclass(subclass, self.__wrapped__)

    def __mro_entries__(self, _: Any) -> tuple[type]:
        return (self.__wrapped__,)

    def __or__(self, other: Any) -> Any:  # in an annotation
        return self.__wrapped__ | other

    __ror__ = __or__

    def __reduce__(self) -> Any:
        import operator

        return operator.getitem, ((self.__wrapped__,), 0)


def _method(handler: str, name: str, original: Any) -> Callable[..., Any]:
    def method(*args: Any, **kwargs: Any) -> Any:
        return _dispatch(handler, name, original, args, kwargs)

    for attribute in ("__module__", "__name__", "__qualname__", "__doc__"):
        setattr(method, attribute, getattr(original, attribute, name))
    vars(method).update(getattr(original, "__dict__", {}), __wrapped__=original)
    return method


def _set(owner: Any, name: str, value: Any) -> None:
    try:
        setattr(owner, name, value)
    except TypeError:  # a native class, whose instances come from native code too, so that no subclass would do
        import ctypes
        import gc

        gc.get_referents(vars(owner))[0][name] = value
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))


def _replace(owner: Any, name: str, wrapper: Any) -> None:
    original = vars(owner)[name]
    state.originals.append((owner, name, original, wrapper))
    _set(owner, name, wrapper)
    for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks) if owner is os else ():
        if original in supported:
            supported.add(wrapper)


def _intercept(module: Any) -> None:
    rows = INTERCEPTED.get(module.__name__) or load(f"{__name__}.clients").rows(module.__name__)
    for names, handler in rows.items() if state.mode != OFF else ():
        for path in names.split():
            class_name, _, wanted = path.rpartition(".")
            owner = vars(module).get(class_name) if class_name else module
            members = vars(owner) if owner else {}
            for name in [each for each in members if each[0] != "_"] if wanted == "*" else [wanted]:
                original, full_name = members.get(name), ".".join(filter(None, [module.__name__, class_name, name]))
                if owner is module and original:
                    _replace(owner, name, Intercepted(handler, full_name, original))
                elif type(original) is staticmethod and wanted != "*":
                    _replace(owner, name, staticmethod(_method(handler, full_name, original.__func__)))
                elif type(original) is type(_method) or (callable(original) and wanted != "*"):
                    _replace(owner, name, _method(handler, full_name, original))


def _missing_from_io(name: str) -> Any:
    if name != "FileIO":
        raise AttributeError(f"module 'io' has no attribute {name!r}")
    return load(f"{__name__}.raw_files").for_caller(sys._getframe(1))


def start(gates: list[str], watched: dict[str, Any]) -> None:
    """The sockets' names say what is wanted, so that nothing has to be asked of a launcher yet."""
    load(__name__)
    state.pid = os.getpid()
    state.gates, state.watched, state.started_in = gates, watched, (cwd(), dict(os.environ))
    if has_gate(socket_names.CHECK_ONLY) or state.is_rehearsal:
        set_mode(SKIP)
    else:
        set_mode(WAIT if has_gate(socket_names.GATE, socket_names.MULTI_GATE) else OFF)


def has_gate(*kinds: str) -> bool:
    return any(os.path.basename(gate) in kinds for gate in state.gates)


def set_mode(mode: int) -> None:
    was_off, state.mode = state.mode == OFF, mode
    if mode == OFF:
        vars(io).pop("__getattr__", None)
        while state.originals:
            owner, name, original, wrapper = state.originals.pop()
            if vars(owner).get(name) is wrapper:
                _set(owner, name, original)
    elif was_off:
        state.originals.append((io, "FileIO", vars(io).pop("FileIO"), None))
        vars(io)["__getattr__"] = _missing_from_io
        for owner in (builtins, io):
            _replace(owner, "open", Intercepted("files.open_file", "open", owner.open))
        for name in (*INTERCEPTED, *CLIENTS):
            state.watched[name] = _intercept
            if name in sys.modules:
                _intercept(sys.modules[name])
