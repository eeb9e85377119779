"""Where OpenLineage events are sent, settled before the job starts."""

from __future__ import annotations

from importlib.util import find_spec

from invaract_launch.contract.files import read_properties
from invaract_launch.contract.registry import token_from
from invaract_launch.errors import ConfigurationError
from invaract_launch.report.properties import RETRY_KEYS, Properties
from invaract_launch.shared.settings import Settings
from invaract_launch.shared.spelling import fold, suggestion

_KEYS = """
    transport path url endpoint apiKeyEnv compression timeoutMs namespace jobName parent.runId parent.job.namespace
    parent.job.name facets.disabled schema.maxFields columnLineage.maxFields emission failuresOnly queue.capacity
    circuit.failures circuit.cooldownMs deadLetter.path maxEventBytes shutdownTimeoutMs header.
""".split()
_CHOICES = {
    "transport": ("http", "file", "console"),
    "compression": ("none", "gzip"),
    "emission": ("percheck", "endofrun"),
    "failuresOnly": ("true", "false"),
}


def read_lineage_settings(settings: Settings) -> dict[str, str] | None:
    """With no `transport`, the client's own configuration decides. None if only that asks, and there is no client."""
    if not find_spec("openlineage"):
        if settings.open_lineage_url or settings.open_lineage_config:
            raise ConfigurationError("OpenLineage needs the extra: install invaract-launch[openlineage]")
        return None
    return read_lineage_file(settings.open_lineage_config, settings.open_lineage_url)


def lineage_keys() -> list[str]:
    return [*_KEYS, *RETRY_KEYS]


def read_lineage_file(file: str | None, url: str | None = None) -> dict[str, str]:
    """`url` wins over the file's own."""
    given = Properties(read_properties(file) if file else {})
    if url:
        given = Properties({"url": url, **{key: value for key, value in given.items() if fold(key) != "url"}})
    try:
        return _validated(given)
    except ConfigurationError as error:
        raise ConfigurationError(f"{file or 'OpenLineage'}: {error}") from None


def _validated(given: Properties) -> dict[str, str]:
    for key in given.unknown(lineage_keys()):
        raise ConfigurationError(f"unknown key '{key}'{suggestion(key, lineage_keys())}")
    for key, choices in _CHOICES.items():
        if (given.text(key) or choices[0]).lower() not in choices:
            raise ConfigurationError(f"'{key}' must be {' or '.join(choices)}")
    for key in (each for each in _KEYS if each.endswith(("Ms", "Fields", "Bytes", ".failures"))):
        given.number(key, 1)
    given.retry()
    given.headers()
    token_from(given.text("apiKeyEnv"))
    transport = (given.text("transport") or ("http" if given.text("url") else "")).lower()
    if transport in ("http", "file"):
        given.required("url" if transport == "http" else "path")
    return {**{key: value for key, value in given.items() if fold(key) != "transport"}, "transport": transport}
