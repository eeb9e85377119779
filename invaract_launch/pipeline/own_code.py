"""Which code the job is: a digest of its own modules, without the libraries that it uses."""

from __future__ import annotations

import contextlib
import hashlib
import os
import sys

_NOT_THE_JOB = (os.path.dirname(os.__file__), os.path.dirname(os.path.dirname(__file__)))


def digest_of_own_code() -> str:
    package = (getattr(sys.modules.get("__main__"), "__package__", None) or "__main__").partition(".")[0]
    files = {}
    for name, module in list(sys.modules.items()):
        file = (
            object.__getattribute__(module, "__dict__").get("__file__") if issubclass(type(module), type(os)) else None
        )
        if isinstance(file, str) and name != "sitecustomize":
            is_library = "-packages" in file or file.startswith(_NOT_THE_JOB)
            if not is_library or name.partition(".")[0] in (package, "__main__"):
                files[name] = file
    digest = hashlib.sha256()
    for name in sorted(files):
        with contextlib.suppress(OSError), open(files[name], "rb") as source:
            digest.update(f"{name}\0".encode() + hashlib.sha256(source.read()).digest())
    return digest.hexdigest()
