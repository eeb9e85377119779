"""`typing.NamedTuple` without its compiling of code for every class, which costs each launch milliseconds."""

from __future__ import annotations

import _collections  # type: ignore[import-not-found]
from typing import TYPE_CHECKING, Any

__all__ = ["NamedTuple"]

_new = tuple.__new__
_MISSING = object()
_Getter = _collections._tuplegetter  # what a named tuple's fields are


class _Record(tuple[Any, ...]):
    __slots__ = ()
    _fields: tuple[str, ...]
    _places: dict[str, int]
    _required: int  # how many fields have no default
    _tails: list[tuple[Any, ...]]  # the defaults that complete each number of positional arguments

    def __new__(cls, /, *values: Any, **named: Any) -> Any:
        given = len(values)
        values += cls._tails[given]
        record = _changed(cls, values, named) if named else _new(cls, values)
        if given < cls._required and any(each is _MISSING for each in record):
            raise TypeError(f"{cls.__name__} lacks an argument")
        return record

    @classmethod
    def _make(cls, values: Any) -> Any:
        record = _new(cls, values)
        if len(record) != len(cls._fields):
            raise TypeError(f"{cls.__name__} has {len(cls._fields)} fields")
        return record

    def _replace(self, /, **named: Any) -> Any:
        return _changed(type(self), self, named)

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self))

    def __getnewargs__(self) -> tuple[Any, ...]:
        return tuple(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(map('{}={!r}'.format, self._fields, self))})"


def _changed(cls: type[_Record], record: tuple[Any, ...], named: dict[str, Any]) -> Any:
    values, places = [*record], cls._places
    for name in named:
        values[places[name]] = named[name]
    return _new(cls, values)


class _Maker(type):
    def __new__(cls, name: str, _: Any, body: dict[str, Any]) -> Any:
        fields = tuple(body["__annotations__"])
        defaults = tuple(body.get(field, _MISSING) for field in fields)
        getters = {field: _Getter(place, None) for place, field in enumerate(fields)}
        places = {field: place for place, field in enumerate(fields)}
        tails = [defaults[given:] for given in range(len(fields) + 1)]
        made: dict[str, Any] = {"__slots__": (), "_fields": fields, "_places": places, "_tails": tails}
        made["_required"] = sum(field not in body for field in fields)
        return type(name, (_Record,), {**body, **getters, **made})


if TYPE_CHECKING:
    from typing import NamedTuple
else:
    NamedTuple = type.__new__(_Maker, "NamedTuple", (), {})
