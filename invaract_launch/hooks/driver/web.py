"""HTTP, gRPC and mail: what every other client comes down to."""

from __future__ import annotations

import io
import re
import sys
import types
from typing import Any
from urllib.parse import unquote, urlsplit

from invaract_launch.hooks import driver
from invaract_launch.hooks.driver import guard, state
from invaract_launch.hooks.driver.guard import Call, Skipped
from invaract_launch.plan import READ
from invaract_launch.shared.library_calls import http_kind, sql_kind

# Signing in is a request that reads depend on. EC2's is the only one that is not a POST.
_SIGN_IN = re.compile(
    r"POST .*(/(access_)?token|/login|/(login|token|authenticator)-request|:generate(Access|Id)Token|:sign(Blob|Jwt))/?"
    r"|PUT /latest/api/token"
)
_DESTROYS = re.compile(r"(?i)delete|truncate|drop|clear|purge|remove|upload|overwrite")
_GRPC_READS = re.compile(
    r"org\.apache\.beam|/(Get|List|Read|Lookup|Run\w*Query|BatchGet|Access|Search|Sample|\w*Session|Begin|Test)\w*$"
)


def may_send(call: Call, method: str, host: Any, url: Any) -> bool:
    """Only the host is shown, because a path can be a secret, as a webhook's is."""
    method, (_, _, path, query, _) = method.upper(), urlsplit(str(url))
    call = call._replace(name=f"HTTP {method}")
    # Most POSTs are look-ups, whose answers a rehearsal could not do without.
    is_look_up = state.mode == driver.WAIT and method == "POST" and not _DESTROYS.search(f"{path}?{query}")
    if http_kind(method) == READ or _SIGN_IN.fullmatch(f"{method} {path}") or is_look_up:
        guard.before_use(call, names=[unquote(f"{path}?{query}")])
        return True
    return guard.may_change(call, str(host), names=[unquote(path), unquote(query)])


def http_client(call: Call) -> Any:
    connection = call.args[0]
    if not may_send(call, call.get(1, "method"), connection.host, call.get(2, "url")):
        connection.close()
        answer = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{}"
        connection.sock = types.SimpleNamespace(
            makefile=lambda *_: io.BytesIO(answer), **dict.fromkeys(["sendall", "close", "settimeout"], Skipped())
        )
    return call.proceed()


def urllib3_pool(call: Call) -> Any:
    if may_send(call, call.get(1, "method"), call.args[0].host, call.get(2, "url")):
        return call.proceed()
    from urllib3 import HTTPResponse

    return HTTPResponse(io.BytesIO(b"{}"), status=200, preload_content=call.kwargs.get("preload_content", True))


def httpx_transport(call: Call) -> Any:
    request = call.get(1, "request")
    if may_send(call, request.method, request.url.host, request.url):
        return call.proceed()
    answer = sys.modules[call.name.partition(".")[0]].Response(200, json={})
    return sys.modules["asyncio"].sleep(0, answer) if "Async" in call.name else answer


def aiohttp_session(call: Call) -> Any:
    method, url = call.get(1, "method"), str(call.get(2, "str_or_url"))
    if may_send(call, method, urlsplit(url).hostname, url):
        return call.proceed()
    raise guard.stopped(call)


def mail(call: Call) -> Any:
    return call.proceed() if state.mode == driver.WAIT or guard.may_change(call, None) else {}


def _named_by(request: Any) -> list[str]:
    """The tables, topics and statements in a request, by the fields that Google's APIs keep them in."""
    found = [getattr(request, field, None) for field in ("name", "table_name", "topic", "sql")]
    found += [getattr(each, "sql", each) for each in getattr(request, "statements", ())]
    return [each for each in found if each and isinstance(each, str)]


def grpc_call(call: Call) -> Any:
    stub, request = call.args[0], call.get(1, "request")
    method = stub._method.decode()
    is_query = "Sql" in method and sql_kind(getattr(request, "sql", "")) == READ
    if (
        is_query
        or _GRPC_READS.search(method)
        or guard.may_change(call._replace(name=f"gRPC {method}"), None, names=_named_by(request))
    ):
        return call.proceed()
    if "Stream" in call.name:
        raise guard.stopped(call)
    answer = stub._response_deserializer(b"") if stub._response_deserializer else b""
    return (answer, Skipped()) if call.name.endswith("with_call") else answer
