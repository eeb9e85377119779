"""HTTP, gRPC and mail: what every other client comes down to."""

from __future__ import annotations

import io
import re
import sys
import types
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from invaract_launch.fence.calls import HARMLESS, Call, Change, Finding, Skipped
from invaract_launch.plan import READ
from invaract_launch.shared.library_calls import http_kind, sql_kind

GRPC_EVENT = "invaract_launch.grpc"  # an audit event, since gRPC opens its sockets in native code
# Signing in is a request that reads depend on. EC2's is the only one that is not a POST.
_SIGN_IN = re.compile(
    r"POST .*(/(access_)?token|/login|/(login|token|authenticator)-request|:generate(Access|Id)Token|:sign(Blob|Jwt))/?"
    r"|PUT /latest/api/token"
)
_DESTROYS = re.compile(r"(?i)delete|truncate|drop|clear|purge|remove|upload|overwrite")
_GRPC_READS = re.compile(
    r"org\.apache\.beam|/(Get|List|Read|Lookup|Run\w*Query|BatchGet|Access|Search|Sample|\w*Session|Begin|Test)\w*$"
)


def request(method: str, url: str, instead: Callable[[], Any], host: str | None = None) -> Finding:
    """Only the host is shown, because a path can be a secret, as a webhook's is."""
    method = method.upper()
    own_host, path, query = re.findall(r"(?s)^(?:\w*:?//(?:[^/?]*@)?([^/?#]*))?([^?]*)(.*)", url)[0]
    if http_kind(method) == READ or _SIGN_IN.fullmatch(f"{method} {path}"):
        return HARMLESS
    is_look_up = method == "POST" and not _DESTROYS.search(path + query)  # as most are, so no output is at stake
    names = () if is_look_up else (unquote(path), unquote(query))
    return Change(instead, host or own_host, names=names, name=f"HTTP {method}")


def http_client(call: Call) -> Finding:
    connection = call.args[0]

    def instead() -> Any:
        connection.close()
        answer = b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\n{}"
        connection.sock = types.SimpleNamespace(
            makefile=lambda *_: io.BytesIO(answer), **dict.fromkeys(["sendall", "close", "settimeout"], Skipped())
        )
        return call.proceed()

    return request(call.get(1, "method"), str(call.get(2, "url")), instead, connection.host)


def urllib3_pool(call: Call) -> Finding:
    def instead() -> Any:
        from urllib3 import HTTPResponse

        return HTTPResponse(io.BytesIO(b"{}"), status=200, preload_content=call.kwargs.get("preload_content", True))

    return request(call.get(1, "method"), str(call.get(2, "url")), instead, call.args[0].host)


def httpx_transport(call: Call) -> Finding:
    def instead() -> Any:
        answer = sys.modules[call.name.partition(".")[0]].Response(200, json={})
        return sys.modules["asyncio"].sleep(0, answer) if "Async" in call.name else answer

    return request(call.get(1, "request").method, str(call.get(1, "request").url), instead)


def aiohttp_session(call: Call) -> Finding:
    return request(call.get(1, "method"), str(call.get(2, "str_or_url")), call.refuse)


def mail(call: Call) -> Finding:
    return Change(dict)


def grpc_call(call: Call) -> Finding:
    stub, message = call.args[0], call.get(1, "request")
    method = stub._method.decode()
    if _GRPC_READS.search(method) or ("Sql" in method and sql_kind(getattr(message, "sql", "")) == READ):
        sys.audit(GRPC_EVENT)
        return HARMLESS

    def instead() -> Any:
        answer = stub._response_deserializer(b"") if stub._response_deserializer else b""
        if type(answer) is type(message):  # as in CreateTopic, which gives back the topic
            answer = message
        return (answer, Skipped()) if call.name.endswith("with_call") else answer

    # The fields in which Google's APIs keep tables, topics and statements.
    named = [getattr(message, field, None) for field in ("name", "table_name", "topic", "sql")]
    named += [getattr(each, "sql", each) for each in getattr(message, "statements", ())]
    names = [each for each in named if each and isinstance(each, str)]
    return Change(call.refuse if "Stream" in call.name else instead, names=names, name=f"gRPC {method}")
