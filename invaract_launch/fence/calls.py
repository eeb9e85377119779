"""An intercepted call, and the change that it would make."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from types import FrameType
from typing import Any, Literal, NamedTuple, Union

from invaract_launch.fence.limits import Limits
from invaract_launch.plan import Site

_STANDARD_LIBRARY = (os.path.dirname(os.__file__), "<frozen", "<string>")
_OURS = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Call(NamedTuple):
    name: str
    original: Any
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    limits: Limits | None  # None when the job really runs

    def get(self, position: int, *names: str) -> Any:
        if position < len(self.args):
            return self.args[position]
        return next((self.kwargs[name] for name in names if name in self.kwargs), None)

    def replacing(self, position: int, name: str, value: Any) -> Call:
        if position < len(self.args):
            return self._replace(args=(*self.args[:position], value, *self.args[position + 1 :]))
        return self._replace(kwargs={**self.kwargs, name: value})

    def proceed(self) -> Any:
        return self.original(*self.args, **self.kwargs)

    def refuse(self) -> Any:
        raise PermissionError(f"invaract-launch: {self.name} would change data in a check, and cannot be skipped")


class Change(NamedTuple):
    instead: Callable[[], Any]  # what a check does in place of the call
    target: str | None = None
    paths: Sequence[str] = ()  # the files that it destroys
    names: Sequence[str] = ()  # texts that may name the tables that it changes
    name: str | None = None  # of the call, if its function's says too little
    is_quiet: bool = False  # no data is at stake, as with a log or a new folder


# What a handler makes of a call that is no change: it is harmless, or the calls that it makes itself will tell.
Finding = Union[Change, Literal["harmless", "look inside"]]
HARMLESS: Finding = "harmless"
LOOK_INSIDE: Finding = "look inside"


class Skipped:
    """What a skipped call returns: empty, finished, and willing to be used in any way."""

    state, done = "DONE", staticmethod(lambda: True)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self

    __getitem__ = __enter__ = __exit__ = __call__

    def __iter__(self) -> Iterator[Any]:
        return iter(())

    def __len__(self) -> int:
        return 0

    __int__ = __hash__ = __len__

    def __eq__(self, other: object) -> bool:
        return not other

    def __format__(self, spec: str) -> str:
        return "(skipped)"


def callers() -> Iterator[FrameType]:
    """The innermost first, without our own."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        if not frame.f_code.co_filename.startswith(_OURS):
            yield frame
        frame = frame.f_back


def is_standard(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(_STANDARD_LIBRARY) and "-packages" not in frame.f_code.co_filename


def is_the_jobs(frame: FrameType) -> bool:
    package = (getattr(sys.modules.get("__main__"), "__package__", None) or "__main__").partition(".")[0]
    is_library = is_standard(frame) or "-packages" in frame.f_code.co_filename
    return frame.f_globals.get("__name__", "").partition(".")[0] in (package, "__main__") or not is_library


def site() -> Site | None:
    return next((Site(frame.f_code.co_filename, frame.f_lineno) for frame in callers() if is_the_jobs(frame)), None)
