"""Names for the modules that a job waits on, without the time that importing their usual homes takes."""

__all__ = [
    "TYPE_CHECKING", "Any", "Callable", "Iterable", "Mapping", "NoReturn", "Sequence", "signal", "suppress",
]  # fmt: skip

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
    from collections.abc import Callable, Iterable, Mapping, Sequence
    from contextlib import suppress
    from typing import Any, NoReturn
else:
    import _signal as signal  # the same, with numbers in place of enums
    from _collections_abc import Callable, Iterable, Mapping, Sequence

    Any = NoReturn = object

    class suppress:
        def __init__(self, *errors):
            self._errors = errors

        def __enter__(self):
            pass

        def __exit__(self, _, error, __):
            return isinstance(error, self._errors)
