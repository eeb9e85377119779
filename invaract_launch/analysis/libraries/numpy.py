"""NumPy's functions of plain numbers and lists, and the averages in `statistics`."""

from __future__ import annotations

from invaract_launch.analysis.domain.values import Const, Items, Named, Scalar, Value, indirect, type_of
from invaract_launch.analysis.interpreter.machine import Call, Machine
from invaract_launch.analysis.interpreter.sequences import any_item, items_of, length_deps
from invaract_launch.analysis.libraries.registry import model


@model("""statistics.mean statistics.median numpy.mean numpy.average numpy.median numpy.std numpy.var numpy.nanmean
       numpy.percentile numpy.quantile""")
def _mean(m: Machine, call: Call) -> Value | None:
    if type_of(call.args[0]) not in (None, "array"):
        return None  # of one number
    if call.kwargs.keys() - {"ddof", "weights"} or any(type(each) is not Const for each in call.args[1:]):
        return None  # along an axis, or at several points
    return Scalar("double", m.deps(*call.values) | indirect(length_deps(items_of(m, call.args[0]))))


@model("numpy.sum numpy.max numpy.min numpy.amax numpy.amin")
def _of_array(m: Machine, call: Call) -> Value | None:
    cell = m.open(call.args[0])
    is_flat = len(call.values) == 1 and type(cell) is Items and type_of(any_item(m, cell)) in ("long", "double")
    return m.call(Named(call.name[-3:]), call.args[0]) if is_flat else None


@model("numpy.round numpy.around numpy.clip numpy.abs numpy.absolute")
def _of_double(m: Machine, call: Call) -> Value | None:
    is_plain = all(type_of(each) in ("double", "long", "null") for each in call.values)
    return Scalar("double", m.deps(*call.values)) if is_plain and type_of(call.get(0)) == "double" else None
