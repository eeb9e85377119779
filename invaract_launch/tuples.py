"""`typing.NamedTuple` without its compiling of every annotation, which costs each launch milliseconds."""

import collections
from typing import TYPE_CHECKING

__all__ = ["NamedTuple"]

if TYPE_CHECKING:
    from typing import NamedTuple
else:

    class _Maker(type):
        def __new__(cls, name, bases, body):
            fields = body["__annotations__"]
            made = collections.namedtuple(name, fields, defaults=[body.pop(each) for each in fields if each in body])
            for attribute, value in body.items():
                setattr(made, attribute, value)
            return made

    NamedTuple = type.__new__(_Maker, "NamedTuple", (), {})
