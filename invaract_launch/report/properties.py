"""Typed access to a `.properties` file, and to the delivery settings that every kind of it shares."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from invaract_launch.errors import ConfigurationError
from invaract_launch.report.delivery import Retry, Send, appending_to, one_file_each
from invaract_launch.shared.spelling import fold

RETRY_KEYS = ("retry.maxAttempts", "retry.initialBackoffMs", "retry.backoffMultiplier", "retry.maxBackoffMs")


class Properties(dict[str, str]):
    """Keys are looked up in any letter case."""

    def text(self, key: str) -> str | None:
        return next((value.strip() for name, value in self.items() if fold(name) == fold(key) and value.strip()), None)

    def required(self, key: str) -> str:
        if (value := self.text(key)) is None:
            raise ConfigurationError(f"the property '{key}' is missing")
        return value

    def number(self, key: str, default: float, least: float = 0) -> float:
        text = self.text(key) or str(default)
        if not re.fullmatch(r"\d{1,12}(\.\d*)?", text) or float(text) < least:
            raise ConfigurationError(f"'{key}' must be a number of at least {least:g}, not '{text}'")
        return float(text)

    def under(self, prefix: str) -> Properties:
        return Properties(
            {name[len(prefix) :]: value for name, value in self.items() if name.lower().startswith(prefix.lower())}
        )

    def unknown(self, known: Sequence[str]) -> Iterator[str]:
        """The keys that are not among those known. One that ends in a dot stands for all under it."""
        names, prefixes = set(map(fold, known)), tuple(fold(each) for each in known if each.endswith("."))
        return (key for key in self if fold(key) not in names and not fold(key).startswith(prefixes))

    def retry(self) -> Retry:
        return Retry(
            int(self.number("retry.maxAttempts", 3, 1)),
            self.number("retry.initialBackoffMs", 200) / 1000,
            self.number("retry.backoffMultiplier", 2, 1),
            self.number("retry.maxBackoffMs", 5000) / 1000,
        )

    def headers(self) -> dict[str, str]:
        headers = {name: value.strip() for name, value in self.under("header.").items()}
        for name, value in headers.items():
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) or not re.fullmatch(r"[ -~]*", value):
                raise ConfigurationError(f"the header '{name}' has a name or a value that HTTP does not allow")
        return headers

    def dead_letter(self) -> Send | None:
        if not self.under("deadLetter."):
            return None
        path = self.required("deadLetter.path")
        return one_file_each(path) if "://" in path else appending_to(path)
