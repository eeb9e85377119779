"""Names: a function's own variables, those of the functions around it, and the live ones that it captured."""

from __future__ import annotations

import builtins
from types import CodeType, FunctionType
from typing import Any

from invaract_launch.analysis.budget import GiveUp
from invaract_launch.analysis.domain.values import AnyValue, Value
from invaract_launch.analysis.interpreter import mistakes
from invaract_launch.analysis.interpreter.generators import note_load, note_store
from invaract_launch.analysis.interpreter.machine import Exit, Machine, State, serials
from invaract_launch.shared.spelling import nearest


class Scope:
    def __init__(self, function: FunctionType, file: str | None, parent: Scope | None = None) -> None:
        self.function, self.file, self.parent = function, file, parent
        self.serial = next(serials)
        self.names: set[str] = set()
        self.declared: dict[str, bool] = {}  # by `global` (True) and `nonlocal`
        self.is_comprehension = self.has_closure = self.closed = self.as_test = False
        self.receiver: Value | None = None
        self.replay: Any = None  # for a statement that can be run again: how many loops are open, or its `Replay`
        self.returns: list[Exit] = []
        self.output: Value | None = None  # what a generator has yielded
        self.breaks: list[Exit] = []
        self.continues: list[Exit] = []

    def close(self, *states: State) -> None:
        self.closed = True
        for state in states:
            for name in self.names:
                state.variables.pop((self.serial, name), None)

    def mangled(self, name: str) -> str:
        parts = self.function.__qualname__.split(".")
        private = name.startswith("__") and not name.endswith("__") and len(parts) > 1 and parts[-2] != "<locals>"
        return f"_{parts[-2].lstrip('_')}{name}" if private else name


def load(m: Machine, name: str) -> Value:
    key = _local_key(m.frame.scope, name)
    if key is None:
        key = _captured_key(m, name)
        if key in m.step.unstable:
            return m.place(m.unsettled())
        m.seen.captured.add(key)
    value = m.state.variables.get(key) or m.initial.get(key)
    if value is None:
        raise _undefined(m, name)
    placed = m.place(value)
    if placed is not value:
        m.state.variables[key] = placed
    if m.frame.making:
        note_load(m, key, placed)
    return placed


def _undefined(m: Machine, name: str) -> Exception:
    """A name with no value is a mistake, unless code that has not been read could give it one."""
    function = m.frame.scope.function
    code, namespace = function.__code__, function.__globals__
    own = _own_names(code)
    if name in own and not m.frame.making and _local_key(m.frame.scope, name) is None:
        problem = f"'{name}' is used before it is set, which raises UnboundLocalError"
        return mistakes.fail(m, problem, f"Set '{name}' before this line.")
    ways = rf"\bglobal\b.*\b{name}\b|\b(globals|exec)\(|\bbuiltins\b|modules\["
    if name in own or name in code.co_freevars or "*" in namespace or mistakes.may_be_set(ways, [code.co_filename]):
        return GiveUp(f"'{name}' has no value here")
    meant = nearest(name, [*own, *namespace])
    remedy = f"Write '{meant}' instead." if meant else f"Import or define '{name}' in this function or its module."
    return mistakes.fail(m, f"the name '{name}' is not defined, which raises NameError", remedy, in_spelling=True)


def _own_names(code: CodeType) -> list[str]:
    """The variables of a function, and of those defined in it."""
    inner = (name for each in code.co_consts if isinstance(each, CodeType) for name in _own_names(each))
    return [*code.co_varnames, *code.co_cellvars, *inner]


def store(m: Machine, name: str, value: Value, scope: Scope | None = None) -> None:
    scope = scope or m.frame.scope
    key: Any = scope.serial, name
    if name not in scope.declared:
        scope.names.add(name)
    elif (key := _local_key(scope, name)) is None:
        key = _captured_key(m, name)
        m.seen.captured_changes.add(key)
    if m.frame.making:
        note_store(m, key, value)
    m.state.variables[key] = value
    if m.frame.waiting:
        m.disturb([each for each in m.frame.waiting if key in each.variables])


def narrow(m: Machine, name: str, value: AnyValue) -> None:
    """Records that more is known about a variable's value."""
    m.state.variables[_local_key(m.frame.scope, name) or _captured_key(m, name)] = value


def peek(m: Machine, name: str) -> AnyValue:
    """A variable's value, if the code being read has set it."""
    return m.state.variables.get(_local_key(m.frame.scope, name))


def _local_key(scope: Scope | None, name: str) -> tuple[int, str] | None:
    while scope is not None:
        if name in scope.names:
            return scope.serial, name
        if scope.declared.get(name):
            return None
        scope = scope.parent
    return None


def _captured_key(m: Machine, name: str) -> tuple[int, str]:
    function = m.frame.scope.function
    free = function.__code__.co_freevars
    cell = function.__closure__[free.index(name)] if name in free else None
    key = -id(function.__globals__ if cell is None else cell), name
    if key not in m.initial:
        try:
            namespace = function.__globals__ if name in function.__globals__ else vars(builtins)
            m.initial[key] = m.world.lift(namespace[name] if cell is None else cell.cell_contents)
        except (KeyError, ValueError):
            m.initial[key] = None
    return key
