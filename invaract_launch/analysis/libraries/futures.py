"""Thread pools, and a stateful DoFn's cells."""

from __future__ import annotations

from invaract_launch.analysis.domain.values import NONE, Const, Named, Scalar, Tuple, Value, incidental, listed
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.interpreter.sequences import any_item, append, blurred, items_of
from invaract_launch.analysis.libraries import model

POOL, FUTURE, STATE = "ThreadPool()", "Future()", "State()"


@model("concurrent.futures.ThreadPoolExecutor concurrent.futures.thread.ThreadPoolExecutor")
def _pool(m: Machine, call: Call) -> Value:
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


@model(f"{POOL}.shutdown {STATE}.clear")
def _nothing(m: Machine, call: Call) -> Value:
    return NONE


def state_cell(m: Machine, read: Value) -> Value:
    """It holds all that was ever put in it. `read` makes the state's value from that; NONE stands for the latest."""
    return Tuple((m.new(listed(())), read), ("?held", "?read"), STATE)


@model(f"{STATE}.add {STATE}.write")
def _hold(m: Machine, call: Call) -> Value:
    def widened(value: Value) -> Value:  # or a counter would take a new value on every round
        return Scalar(value.type, value.deps) if type(value) is Const and value.type in ("long", "double") else value

    value = m.call(Named("copy.deepcopy"), m.spread(call.args[1], widened))
    append(m, call.args[0].items[0], m.freeze(value))
    return NONE


@model(f"{STATE}.read")
def _read(m: Machine, call: Call) -> Value:
    held, read = call.args[0].items
    items = blurred(m, items_of(m, held), sure=False)
    if read != NONE:
        return m.call(read, m.new(items))
    return m.either([any_item(m, items), Scalar("null")], incidental(m.deps(items)))


@model("apache_beam.utils.shared.Shared().acquire")
def _acquire(m: Machine, call: Call) -> Value:
    return m.call(call.get(1, "constructor_fn"))
