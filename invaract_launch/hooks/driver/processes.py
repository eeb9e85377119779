"""What Linux tells of another process."""

from __future__ import annotations

import os


def of_process(pid: int, name: str) -> list[str]:
    with open(f"/proc/{pid}/{name}", "rb") as file:
        return list(map(os.fsdecode, file.read().split(b"\0")[:-1]))


def parent_of(pid: int) -> int:
    with open(f"/proc/{pid}/stat", "rb") as file:
        return int(file.read().rpartition(b")")[2].split()[1])
