"""From a reference to a contract whose locations are all known."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from invaract_launch.contract.files import read_properties
from invaract_launch.contract.model import Contract, Dataset
from invaract_launch.contract.native import read_contract
from invaract_launch.contract.reader import Reader, open_reader, refuse_older_specification
from invaract_launch.errors import ConfigurationError
from invaract_launch.records import NamedTuple
from invaract_launch.shared.redaction import scrubbed

if TYPE_CHECKING:
    from invaract_launch.contract.odcs import Standard


class Sources(NamedTuple):
    """The settings that say where a contract's parts come from."""

    registry_url: str | None = None
    registry_token_env: str | None = None
    location_map: str | None = None
    location_url: str | None = None
    location_token_env: str | None = None
    odcs_server: str | None = None
    beam_flags: Sequence[str] = ()


def is_odcs(reader: Reader) -> bool:
    """Whether the file is a bare ODCS contract, and not one in the native format."""
    keys = reader.root.value
    return isinstance(keys, dict) and "apiVersion" in keys and "outputs" not in keys


def load_contract(reference: str, sources: Sources = Sources(), needs_locations: bool = True) -> Contract:  # noqa: B008
    """Reads the contract at a path, in a store, or at `registry://id@version`."""

    def reader_of(name: str) -> Reader:
        if not name.startswith("registry://"):
            return open_reader(name, sources.beam_flags)
        from invaract_launch.contract.registry import fetch_from_registry

        return Reader(fetch_from_registry(name, sources.registry_url, sources.registry_token_env), name)

    reader = reader_of(reference)
    contract = contract_from(reader, reader_of, sources.odcs_server, needs_locations)._replace(content=reader.content)
    if reference.startswith("registry://") and not _is_the_one_asked_for(contract, reference):
        raise ConfigurationError(f"{reference}: the registry answered with {contract.reference}")
    return contract


def _is_the_one_asked_for(contract: Contract, reference: str) -> bool:
    """A reference may give only the start of a version: `orders@1.2` accepts 1.2.5, but not 1.20.0."""
    name, _, version = reference.removeprefix("registry://").partition("@")
    if name != contract.id:
        return False
    return version == "latest" or f"{contract.reference}.".startswith(f"{name}@{version}.")


def contract_from(
    reader: Reader, reader_of: Callable[[str], Reader], server: str | None, needs_locations: bool
) -> Contract:
    """Reads a contract in either format. `reader_of` opens the ODCS files that it points at."""

    @functools.cache
    def standard() -> Standard:
        from invaract_launch.contract.odcs import Standard

        return Standard(reader_of, server, needs_locations)

    refuse_older_specification(reader)
    if is_odcs(reader):
        return standard().contract(reader)
    return read_contract(reader, lambda entry: standard().dataset(entry))


def resolve_references(contract: Contract, sources: Sources) -> Contract:
    """Replaces each `ref://name` location, from the location map or else the location service."""
    known = read_properties(sources.location_map, sources.beam_flags) if sources.location_map else {}
    if sources.location_token_env and not sources.location_url:
        raise ConfigurationError("--location-token-env needs --location-url")
    problems: list[str] = []

    def resolved(dataset: Dataset) -> Dataset:
        name = dataset.location.removeprefix("ref://")
        if name in (dataset.location, ""):
            return dataset
        try:
            if not known.get(name, "").strip():
                known[name] = look_up(name)
        except ConfigurationError as error:
            problems.append(f"{contract.file}:{dataset.line}: ref://{name} cannot be resolved: {error}")
        return dataset._replace(location=scrubbed(known.get(name, "").strip()))

    def look_up(name: str) -> str:
        if not sources.location_url:
            listed = f"{sources.location_map} has only {', '.join(sorted(known)[:50]) or 'nothing'}"
            raise ConfigurationError(listed if sources.location_map else "pass --location-map or --location-url")
        if any("could not be reached" in problem or "did not answer within" in problem for problem in problems):
            raise ConfigurationError("the location service is down")
        from invaract_launch.contract.registry import fetch_location, token_from

        return fetch_location(name, sources.location_url, token_from(sources.location_token_env))

    contract = contract._replace(
        inputs=tuple(map(resolved, contract.inputs)), outputs=tuple(map(resolved, contract.outputs))
    )
    if problems:
        raise ConfigurationError("\n".join(problems))
    return contract
