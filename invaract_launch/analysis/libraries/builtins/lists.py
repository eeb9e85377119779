"""Lists and sets, and the built-ins that work on anything iterable."""

from __future__ import annotations

import ast

from invaract_launch.analysis.domain.aliases import one_of_many
from invaract_launch.analysis.domain.joins import join_all
from invaract_launch.analysis.domain.rows import is_closed, known_slots
from invaract_launch.analysis.domain.traversal import deps_of
from invaract_launch.analysis.domain.values import (
    NONE,
    Const,
    Data,
    Items,
    Named,
    OneOf,
    Ref,
    Row,
    Scalar,
    Tuple,
    Value,
    alternatives,
    as_items,
    const,
    family_of,
    incidental,
    indirect,
    listed,
    many,
    tainted,
    type_of,
)
from invaract_launch.analysis.interpreter import mistakes, operators
from invaract_launch.analysis.interpreter.attributes import special
from invaract_launch.analysis.interpreter.expressions import decide
from invaract_launch.analysis.interpreter.loops import for_each
from invaract_launch.analysis.interpreter.machine import Call, Exit, Machine
from invaract_launch.analysis.interpreter.sequences import (
    any_item,
    append,
    blurred,
    extend,
    is_exact,
    is_filled,
    item_at,
    items_of,
    length_deps,
    positional,
)
from invaract_launch.analysis.libraries.registry import model
from invaract_launch.plan import ALWAYS, ASSUMED


@model("list tuple set frozenset iter collections.deque")
def _collection(m: Machine, call: Call) -> Value | None:
    items = items_of(m, call.args[0]) if call.args else listed(())
    if call.name == "tuple" and is_exact(items):
        return Tuple(tuple(map(m.place, items.items)), deps=items.deps)
    if "set" in call.name:
        constants = all(type(each) is Const for each in items.items) and is_exact(items)
        items = listed(dict.fromkeys(items.items), deps=items.deps) if constants else blurred(m, items)
    if call.name.endswith("deque") and len(call.values) > 1:
        return None
    kind = "set" if "set" in call.name or items.kind == "set" else "iterator" if call.name == "iter" else "list"
    kind = "side" if items.kind == "side" and kind == "list" else kind
    return m.new(items._replace(kind=kind, is_set=call.name == "set"))


@model("list.append list.add")
def _append(m: Machine, call: Call) -> Value:
    append(m, call.args[0], call.args[1])
    return NONE


@model("list.extend list.update buffer.writelines")
def _extend(m: Machine, call: Call) -> Value:
    for more in call.args[1:]:
        extend(m, call.args[0], more)
    return NONE


def reorder(m: Machine, ref: Ref, sure: bool, *chosen_by: Value) -> None:
    deps = indirect(m.deps(*chosen_by))
    m.write(ref, lambda cell, _: blurred(m, as_items(cell), sure, deps) if isinstance(cell, (Items, Data)) else cell)


@model("list.insert list.appendleft")
def _insert(m: Machine, call: Call) -> Value:
    append(m, call.args[0], call.args[-1])
    reorder(m, call.args[0], True, *call.args[1:-1])
    return NONE


@model("list.sort list.reverse")
def _sort(m: Machine, call: Call) -> Value:
    reorder(m, call.args[0], True, order_of(m, call.args[0], call))
    return NONE


@model("list.remove list.discard")
def _remove(m: Machine, call: Call) -> Value:
    m.may_raise(*call.args)
    reorder(m, call.args[0], False, *call.args)
    return NONE


@model("list.clear")
def _clear(m: Machine, call: Call) -> Value:
    m.write(call.args[0], lambda cell, _: listed(())._replace(family=family_of(cell)))
    return NONE


@model("list.pop list.popleft next")
def _take(m: Machine, call: Call) -> Value:
    holder, items = call.args[0], positional(m, call.args[0])
    default, index = (call.get(1), None) if call.name == "next" else (None, call.get(1))
    m.may_raise(Scalar("long", length_deps(items)))
    item = any_item(m, items)
    if call.name == "next" and items.items:
        item = m.freeze(items.items[0])
    if item is None and default is None:
        raise m.throw()
    deps = indirect(length_deps(items)) | m.deps(*filter(None, [index]))
    if type(m.open(holder)) in (Items, Data):
        remaining = items._replace(items=items.items[1:], tallies=blurred(m, items, False).tallies)
        if call.name == "next":
            m.write(holder, lambda cell, _: remaining._replace(family=family_of(cell)))
        else:
            reorder(m, holder, False, *call.args[1:])
    return tainted(m.either([item and one_of_many(item), None if is_filled(items) else default], deps), deps)


@model("list.union itertools.chain")
def _combined(m: Machine, call: Call) -> Value:
    result = m.new(listed(()))
    for each in call.args:
        extend(m, result, each)
    if call.spread:
        m.repeat(lambda: extend(m, result, m.place(call.spread)))
    if call.name != "itertools.chain":
        reorder(m, result, False, *call.args)
    return m.new(m.open(result)._replace(is_set=call.name == "list.union"))


@model("itertools.islice random.sample heapq.nlargest heapq.nsmallest")
def _some(m: Machine, call: Call) -> Value:
    source = call.args[1 if "heapq" in call.name else 0]
    deps = m.deps(order_of(m, source, call), *(each for each in call.args if each is not source))
    some = blurred(m, items_of(m, source), False, indirect(deps))
    is_list = some.kind == "iterator" and call.name != "itertools.islice"
    return m.new(some._replace(is_set=False, kind="list" if is_list else some.kind))


def order_of(m: Machine, values: Value, call: Call) -> Value:
    """What the values are compared by."""
    item, key = any_item(m, items_of(m, values)), call.kwargs.get("key", NONE)
    by = item and (item if key == NONE else m.call(key, m.place(item)))
    return Scalar("long", m.deps(*filter(None, [by, call.kwargs.get("reverse")])))


@model("sorted reversed")
def _sorted(m: Machine, call: Call) -> Value:
    items = items_of(m, call.args[0])
    if call.name == "reversed" and is_exact(items):
        return m.new(items._replace(items=items.items[::-1], presences=items.presences[::-1], kind="list"))
    names = [each.items[0] if type(each) is Tuple and items.kind == "view" else each for each in items.items]
    are_constants = all(type(each) is Const and each.type == "string" for each in names)
    if is_exact(items._replace(kind="list")) and not call.kwargs and are_constants:
        order = sorted(range(len(names)), key=lambda at: names[at].value)  # type: ignore[union-attr]
        presences = tuple(items.presences[at] for at in order) if items.presences else ()
        return m.new(listed((items.items[at] for at in order), deps=items.deps)._replace(presences=presences))
    deps = indirect(order_of(m, items, call).deps) if call.name == "sorted" else frozenset()
    ordered = blurred(m, items)
    return m.new(
        ordered._replace(
            kind="side" if items.kind == "side" else "list",
            is_set=False,
            rest=ordered.rest and tainted(ordered.rest, incidental(deps)),
        )
    )


@model("max min random.choice")
def _one_of(m: Machine, call: Call) -> Value:
    items = items_of(m, call.args[0]) if len(call.args) == 1 else listed(call.args)._replace(rest=call.spread)
    item = any_item(m, items)
    m.may_raise(items)
    deps = indirect(order_of(m, items, call).deps | length_deps(items))
    if item is not None and "key" not in call.kwargs and type_of(item) not in (None, "struct", "array"):
        item = item if type(item) is Scalar else Scalar(str(type_of(item)), deps_of(item))
    return tainted(m.either([item, None if is_filled(items) else call.kwargs.get("default")], deps), deps)


@model("sum")
def _sum(m: Machine, call: Call) -> Value:
    items, total = items_of(m, call.args[0]), call.get(1, "start") or const(0)
    item = any_item(m, items)
    kinds = {mistakes.kind_of(m, each) for each in alternatives(item) if type_of(each) != "null"} if item else set()
    if kinds == {mistakes.TEXT}:
        failure = mistakes.fail(m, "sum() is given text, which raises TypeError", mistakes.CONVERT, not m.state.control)
        if is_filled(items):
            raise failure
    elif item is not None:
        total = operators.binary(m, ast.Add, total, m.place(item))
    if all(type(each) is Const for each in alternatives(total)):
        total = join_all(Scalar(each.type, deps_of(total)) for each in alternatives(total))  # type: ignore[union-attr]
    if type(m.open(total)) is Items:
        total = m.new(blurred(m, m.open(total), False))
    return tainted(total, indirect(length_deps(items)))


@model("len")
def _length(m: Machine, call: Call) -> Value:
    if type(call.args[0]) is OneOf and all(type(m.open(each)) is Row for each in call.args[0].alternatives):
        return m.split(call.args[0], lambda each: _length(m, call._replace(args=(each,))))
    cell = m.open(call.args[0])
    if length := special(m, call.args[0], "__len__"):
        return length
    if type(cell) is Const and cell.type in ("string", "binary"):
        return const(len(cell.value), cell.deps)
    if type(cell) in (Items, Tuple):
        items = items_of(m, cell)
        if is_exact(items) and not items.presences:
            return const(len(items.items), items.deps)
        return Scalar("long", indirect(length_deps(items)))
    if type(cell) is Row and cell.kind == "dict" and is_closed(cell):
        slots, deps = known_slots(cell).values(), operators.test_deps(m, cell)
        counts = range(sum(each.presence == ALWAYS for each in slots), len(slots) + 1)
        if len(counts) == 1:
            return const(counts[0], deps)
        if m.frame.is_speculating:  # to find which keys a test of the count requires
            return OneOf(tuple(map(const, counts)), deps)
    is_record = type(cell) is Row or type_of(cell) == "struct"
    return Scalar("long", operators.test_deps(m, cell) if is_record else m.deps(cell))


@model("any all")
def _quantifier(m: Machine, call: Call) -> Value:
    items, decisive = items_of(m, call.args[0]), call.name == "any"
    members = [*items.items, *filter(None, [items.rest])]
    truths = [operators.truth(m, each) for each in members]
    if (decisive, ALWAYS) in zip(truths, items.presences or (ALWAYS,) * len(items.items)) or (
        is_exact(items) and decisive in truths
    ):
        return const(decisive, items.deps)
    if all(each is (not decisive) for each in truths):
        return const(not decisive)
    open_ones = (each for each, known in zip(members, truths) if known is not (not decisive))
    return Scalar("boolean", m.deps(*open_ones) | indirect(length_deps(items)))


@model("range")
def _range(m: Machine, call: Call) -> Value:
    deps = m.deps(*call.values)
    if call.args and all(type(each) is Const and each.type == "long" for each in call.args) and call.get(2) != const(0):
        numbers = range(*(each.value for each in call.args))
        if not numbers[1000:]:
            return m.new(listed(map(const, numbers), deps=deps))
    return m.new(many(Scalar("long", deps), indirect(deps)))


@model("enumerate")
def _enumerate(m: Machine, call: Call) -> Value:
    items, start = positional(m, call.args[0]), call.get(1, "start") or const(0)
    numbered = [
        Tuple((operators.binary(m, ast.Add, start, const(index)), each)) for index, each in enumerate(items.items)
    ]
    rest = items.rest and Tuple((Scalar("long", m.deps(start) | indirect(length_deps(items))), items.rest))
    return m.new(items._replace(items=tuple(numbered), rest=rest))


@model("zip")
def _zip(m: Machine, call: Call) -> Value:
    sides = [positional(m, each) for each in call.args]
    deps = frozenset().union(*map(length_deps, sides))
    if call.spread:  # zip(*rows) gives the columns
        rows = join_all([*(m.freeze(each) for each in sides), m.freeze(positional(m, m.place(call.spread)))])
        columns = [many(each, deps | call.spread.deps, sure=True) for each in rows.items]
        return m.new(listed(columns)._replace(rest=rows.rest and many(rows.rest, deps, sure=True)))
    fixed = [len(each.items) for each in sides if each.rest is None]
    known = min((len(each.items) for each in sides if not (each.padded and fixed)), default=0)
    pairs = listed(
        (
            Tuple(tuple(m.freeze(item_at(m, None, each._replace(deps=frozenset()), at)) for each in sides))
            for at in range(known)
        ),
        deps=deps,
    )
    if any(each.padded for each in sides) and known:
        pairs = pairs._replace(presences=(ASSUMED,) * known, deps=frozenset())
    if fixed and min(fixed) == known:
        return m.new(pairs)
    rest = Tuple(tuple(any_item(m, each._replace(items=each.items[known:])) for each in sides))
    return m.new(pairs._replace(rest=rest, tallies=pairs.tallies or many(rest).tallies))


@model("map")
def _map(m: Machine, call: Call) -> Value:
    result, function = m.new(listed((), "iterator")), call.args[0]
    zipped = _zip(m, Call(call.args[1:])) if len(call.args) > 2 else None
    for_each(
        m,
        zipped or call.args[1],
        lambda each: append(m, result, m.call(function, *(each.items if zipped else [each]))),  # type: ignore[union-attr]
    )
    source = m.open(call.args[1])
    if type(source) is Items and source.padded:
        m.state.heap[result.address] = m.open(result)._replace(padded=True)
    return result


@model("filter")
def _filter(m: Machine, call: Call) -> Value:
    result, test = m.new(listed((), "iterator")), Named("bool") if call.args[0] == NONE else call.args[0]

    def keep(item: Value) -> None:
        holds, fails = decide(m, m.call(test, item))
        for path in holds:
            m.state = path.state
            append(m, result, item)
        m.resume([Exit(each.state) for each in (*holds, *fails)])

    for_each(m, call.args[1], lambda item: m.split(item, keep))
    return result


@model("list.index list.count list.isdisjoint")
def _search(m: Machine, call: Call) -> Value:
    items = items_of(m, call.args[0])
    if (
        call.name == "list.index"
        and is_exact(items)
        and all(type(each) is Const for each in items.items)
        and call.args[1] in items.items
    ):
        return const(items.items.index(call.args[1]), items.deps)
    m.may_raise(*call.args)
    if call.name == "list.index":
        m.may_quote(ValueError, call.args[1])
    return Scalar("long" if call.name in ("list.index", "list.count") else "boolean", m.deps(*call.args))
