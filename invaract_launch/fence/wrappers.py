"""Sets thin wrappers on the covered calls, and takes them off again. It imports nothing that is not loaded."""

from __future__ import annotations

import _thread
import os
import sys

from invaract_launch.fence.covered import COVERED

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Wrapped:
    """Stands for a module's function. Like a built-in it does not bind as a method, and it pickles as the original."""

    def __init__(self, call: Callable[..., Any], original: Any, name: str) -> None:
        self._call, self.__wrapped__, self._name = call, original, name

    __call__ = property(lambda self: self._call)  # a method would show in tracebacks

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __repr__(self) -> str:  # Beam names a step after its function
        return repr(self.__wrapped__)

    def __reduce__(self) -> Any:
        import pkgutil

        return pkgutil.resolve_name, (self._name,)


class Interceptor:
    """`on_import` is the bootstrap's table of what to do with a module once it has been imported."""

    def __init__(self, handle: Callable[..., Any], on_import: dict[str, Any]) -> None:
        self._handle, self._on_import = handle, on_import
        self.is_on = self._is_check = False
        self._replaced: dict[tuple[Any, str], tuple[Any, Any]] = {}
        self._passing: set[int] = set()  # threads that are inside a covered call

    def start(self, is_check: bool) -> None:
        self.is_on, self._is_check = True, is_check
        for name in COVERED:
            self._on_import[name] = self._wrap_module
            if name in sys.modules:
                self._wrap_module(sys.modules[name])

    def stop(self) -> None:
        self.is_on = False
        while self._replaced:
            (owner, name), (original, wrapper) = self._replaced.popitem()
            if vars(owner).get(name) is wrapper:
                _set(owner, name, original)

    def watch_inner_calls(self) -> None:
        self._passing.discard(_thread.get_ident())

    def _wrap_module(self, module: Any) -> None:
        for paths, handler in COVERED.get(module.__name__, {}).items():
            for path in paths.split() if self.is_on else ():
                self._wrap_members(module, path, handler)

    def _wrap_members(self, module: Any, path: str, handler: str) -> None:
        class_name, _, wanted = path.rpartition(".")
        owner = vars(module).get(class_name) if class_name else module
        members = vars(owner) if owner else {}
        if wanted == "*":
            names = [name for name, each in members.items() if name[0] != "_" and type(each) is type(_set)]
        else:
            names = [wanted] if wanted in members else []
        for name in names:
            if (owner, name) in self._replaced:
                continue
            original = members[name]
            function = original.__func__ if type(original) is staticmethod else original
            wrapper: Any = self._wrapper(handler, ".".join(filter(None, [module.__name__, class_name, name])), function)
            if owner is module:
                wrapper = Wrapped(wrapper, original, f"{module.__name__}:{name}")
            elif type(original) is staticmethod:
                wrapper = staticmethod(wrapper)
            self._replaced[owner, name] = original, wrapper
            _set(owner, name, wrapper)
            for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
                if original in supported:
                    supported.add(wrapper)

    def _wrapper(self, handler: str, name: str, original: Any) -> Callable[..., Any]:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            mode = args[1] if len(args) > 1 else kwargs.get("mode", "r")
            is_opened_to_read = handler == "files.open_file" and mode in ("r", "rb", "rt")
            is_read = is_opened_to_read or handler in ("files.read", "files.listing")
            thread = _thread.get_ident()
            is_watched = self.is_on and (self._is_check or not is_read) and thread not in self._passing
            try:
                if not is_watched:
                    return original(*args, **kwargs)
                self._passing.add(thread)
                return self._handle(handler, name.removeprefix("builtins."), original, args, kwargs)
            except BaseException as error:
                while error.__traceback__ and error.__traceback__.tb_frame.f_globals.get("__package__") == __package__:
                    error.__traceback__ = error.__traceback__.tb_next  # a bare run shows none of our frames
                raise
            finally:
                if is_watched:
                    self._passing.discard(thread)

        for attribute in ("__module__", "__name__", "__qualname__", "__doc__"):
            setattr(wrapper, attribute, getattr(original, attribute, name))
        vars(wrapper).update(getattr(original, "__dict__", {}), __wrapped__=original)
        return wrapper


def _set(owner: Any, name: str, value: Any) -> None:
    try:
        setattr(owner, name, value)
    except TypeError:  # a library's native class, whose instances come from native code, so that no subclass would do
        import ctypes
        import gc

        gc.get_referents(vars(owner))[0][name] = value
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))
