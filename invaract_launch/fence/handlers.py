"""For each kind of intercepted call, the function that tells what it would change."""

from __future__ import annotations

from collections.abc import Callable

from invaract_launch.fence import arrow, databases, files, programs, stores, web
from invaract_launch.fence.calls import Call, Finding

HANDLERS: dict[str, Callable[[Call], Finding]] = {
    "open": files.open_file,
    "open descriptor": files.open_descriptor,
    "truncate": files.truncate,
    "delete": files.delete,
    "rename": files.rename,
    "link": files.link,
    "new folder": files.make_folder,
    "metadata": files.change_metadata,
    "look up": files.read,
    "list": files.listing,
    "database file": files.database,
    "system": programs.system,
    "popen": programs.popen,
    "arrow writer": arrow.writer,
    "arrow dataset": arrow.dataset_writer,
    "arrow stream": arrow.output_stream,
    "arrow delete": arrow.delete,
    "arrow move": arrow.move,
    "fsspec call": arrow.fsspec_call,
    "fsspec open": arrow.fsspec_open,
    "beam files": stores.file_system,
    "google": stores.google_client,
    "gcs batch": stores.gcs_batch,
    "aws": stores.aws,
    "mongodb": stores.mongodb,
    "redis": stores.redis,
    "kafka": stores.kafka,
    "statement": databases.execute,
    "http.client": web.http_client,
    "urllib3": web.urllib3_pool,
    "httpx": web.httpx_transport,
    "aiohttp": web.aiohttp_session,
    "mail": web.mail,
    "grpc": web.grpc_call,
}
