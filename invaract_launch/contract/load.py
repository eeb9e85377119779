"""From a reference to a contract."""

from __future__ import annotations

from invaract_launch.contract.files import fetch
from invaract_launch.contract.model import Contract
from invaract_launch.contract.native import read_contract
from invaract_launch.contract.reader import Reader


def load_contract(reference: str) -> Contract:
    return read_contract(Reader(fetch(reference), reference))
