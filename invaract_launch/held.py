"""A wrapper's command that waits for a verdict. The job runs it before its runner, or the launcher at the end."""

from __future__ import annotations

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
from typing import NamedTuple

# How each tool says that there was nothing to do. A wrapper expects that on its first run.
_NOTHING_TO_DO = re.compile(
    r"No URLs matched|matched no objects|Not found: (Table|Dataset)|NotFoundException: 404|NoSuchBucket|already exists"
    r"|relation \S+ does not exist|Table \S+ doesn't exist"
    r"|rm: .*No such file|\ACommandException: \d+ files/objects could not be removed\.\s*\Z"
)
_FORBIDDEN = re.compile(r"(?i)denied|forbidden|unauthori[sz]ed")


class Held(NamedTuple):
    words: list[str]
    folder: str
    environment: dict[str, str]
    files: dict[str, str]  # the schemas that it names, as they were
    shown: str  # its other arguments may hold secrets
    is_silenced: bool  # the wrapper sent its stderr to /dev/null

    @staticmethod
    def decode(text: str) -> Held:
        return Held(*json.loads(text))

    def encode(self) -> str:
        return json.dumps(self)

    @property
    def needs(self) -> list[str]:
        """The files that its arguments and variables name."""
        named = {each.rpartition("=")[2] for each in (*self.words, *self.environment.values())} - set(self.files)
        return list(filter(os.path.isfile, (os.path.normpath(os.path.join(self.folder, each)) for each in named)))

    def run(self) -> str | None:
        """Why it failed, if it did. What it prints goes to stderr, since stdout is the job's."""
        try:
            code, said = self._run()
        except OSError as error:
            code, said = 127, f"{self.words[0]}: {error.strerror}\n".encode()
        text = said.decode(errors="replace")
        is_done = code == 0 or (_NOTHING_TO_DO.search(text) and not _FORBIDDEN.search(text))
        if not (is_done and self.is_silenced):
            with contextlib.suppress(OSError, AttributeError):  # there may be none
                os.write(sys.__stderr__.fileno(), said)  # type: ignore[union-attr]
        if is_done:
            return None
        return (
            f"{self.shown} was held until there was a verdict, and then exited {code}. Fix that command, or pass "
            "--allow-driver-writes to run it at once, unchecked"
        )

    def _run(self) -> tuple[int, bytes]:
        with tempfile.TemporaryDirectory() as scratch:
            words = list(self.words)
            for at, word in enumerate(words):
                option, equals, name = word.rpartition("=")
                if name in self.files:
                    with open(copy := os.path.join(scratch, f"{at}.json"), "wb") as file:
                        file.write(os.fsencode(self.files[name]))
                    words[at] = option + equals + copy
            done = subprocess.run(
                words,
                cwd=self.folder if os.path.isdir(self.folder) else scratch,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
        return done.returncode, done.stdout
