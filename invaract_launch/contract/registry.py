"""The contract registry and the location service."""

from __future__ import annotations

import json
import os
import re
import time
from typing import Any
from urllib.parse import quote

from invaract_launch.contract.files import MAX_FILE_BYTES
from invaract_launch.errors import ConfigurationError
from invaract_launch.shared import redaction
from invaract_launch.shared.deadline import run_within

DEADLINE_SECONDS = 15
TIMEOUT_SECONDS = 6
BACKOFF_SECONDS = (0.2, 0.8)


def token_from(variable: str | None) -> str | None:
    if variable is None:
        return None
    token = os.environ.get(variable, "").strip()
    if not re.fullmatch(r"[!-~]+", token):
        # Its name is shown only if it is one: a token is sometimes put here by mistake.
        name = variable if re.fullmatch(r"[A-Z_][A-Z\d_]*", variable) else "that is named for the token"
        raise ConfigurationError(f"the variable {name} is {'not a bearer token' if token else 'not set'}")
    return token


def is_transient(status: int) -> bool:
    return status in (408, 429) or status >= 500


def bearer(token: str | None) -> Any:
    """For `requests`, which then drops the header when a redirect leads to another host."""

    def authorise(request: Any) -> Any:
        request.headers["Authorization"] = f"Bearer {token}"
        return request

    return authorise if token else None


def _get(url: str, token: str | None, accept: str, follow_redirects: bool) -> bytes:
    if not re.match(r"(?i)\s*https?://", url):  # not quoted, since its password could not be told from its host
        raise ConfigurationError("the service's URL must start with http:// or https://")
    import requests

    outcome: list[bytes | str] = [f"did not answer within {DEADLINE_SECONDS} seconds"]

    def attempts() -> None:
        for pause in (*BACKOFF_SECONDS, None):
            try:
                settings: Any = {
                    "headers": {"Accept": accept},
                    "auth": bearer(token),
                    "allow_redirects": follow_redirects,
                }
                with requests.get(url, timeout=TIMEOUT_SECONDS, stream=True, **settings) as response:
                    if response.status_code == 200:
                        content = response.raw.read(MAX_FILE_BYTES + 1, decode_content=True)
                        outcome[0] = (
                            content if len(content) <= MAX_FILE_BYTES else "answered with more than the size limit"
                        )
                        return
                    hints = {404: ": it does not have that", 401: ": check the token", 403: ": check the token"}
                    outcome[0] = f"answered {response.status_code}{hints.get(response.status_code, '')}"
                    if not is_transient(response.status_code):
                        return
            except Exception as error:  # its text can quote the URL's password
                outcome[0] = f"could not be reached ({type(error).__name__})"
            time.sleep(pause or 0)

    run_within(DEADLINE_SECONDS, [attempts])
    if isinstance(result := outcome[0], str):
        raise ConfigurationError(f"{redaction.endpoint(url)} {result}")
    return result


def fetch_from_registry(reference: str, url: str | None, token_variable: str | None) -> bytes:
    name, _, version = reference.removeprefix("registry://").partition("@")
    if not (name and version):
        raise ConfigurationError(f"{reference}: must be registry://ID@VERSION, where the version may be 'latest'")
    if not url:
        raise ConfigurationError(f"{reference}: needs --registry-url")
    route = f"{url.rstrip('/')}/contracts/{quote(name, safe='')}/versions/{quote(version, safe='')}"
    try:
        return _get(route, token_from(token_variable), "application/yaml, */*", follow_redirects=False)
    except ConfigurationError as error:
        raise ConfigurationError(f"{reference}: {error}") from None


def fetch_location(name: str, url: str, token: str | None) -> str:
    content = _get(
        f"{url.rstrip('/')}/locations/{quote(name, safe='')}", token, "application/json", follow_redirects=True
    )
    try:
        location = json.loads(content)["location"].strip()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        location = ""
    if not location or location.startswith("ref://"):
        raise ConfigurationError(f'{redaction.endpoint(url)} did not answer with {{"location": "..."}}')
    return str(location)
