"""Thread pools in `concurrent.futures`."""

from __future__ import annotations

from invaract_launch.analysis.domain.values import NONE, Named, Tuple, Value
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.interpreter.sequences import blurred, items_of
from invaract_launch.analysis.libraries.registry import model

POOL, FUTURE = "ThreadPool()", "Future()"


@model("concurrent.futures.ThreadPoolExecutor concurrent.futures.thread.ThreadPoolExecutor")
def _pool(m: Machine, call: Call) -> Value | None:
    return None if "initializer" in call.kwargs or len(call.args) > 2 else Tuple((NONE,), ("?pool",), POOL)


@model(f"{POOL}.submit")
def _submit(m: Machine, call: Call) -> Value:
    result = m.apply(call.args[1], Call(call.args[2:], call.kwargs))
    return Tuple((result,), ("?result",), FUTURE)


@model(f"{POOL}.map")
def _map(m: Machine, call: Call) -> Value:
    return m.call(Named("map"), *call.args[1:])


@model(f"{FUTURE}.result")
def _result(m: Machine, call: Call) -> Value:
    m.may_raise(call.args[0])
    return m.place(call.args[0].items[0])


@model("concurrent.futures.as_completed concurrent.futures._base.as_completed")
def _completed(m: Machine, call: Call) -> Value:
    return m.new(blurred(m, items_of(m, call.args[0])))


@model(f"{POOL}.shutdown")
def _nothing(m: Machine, call: Call) -> Value:
    return NONE
