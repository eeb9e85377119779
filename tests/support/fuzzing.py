"""Generates small pipelines, runs them, and compares what happens with what the analysis claims.

python tests/support/fuzzing.py [PROGRAMS] [FIRST_SEED]
"""

import collections
import gc
import itertools
import sys

from apache_beam.pvalue import TaggedOutput
from programs import FLAGS, HELPERS, RANGES, WIDE, program

from invaract_launch.analysis.domain.values import ANY_TAG, data
from invaract_launch.analysis.graph import groupings, operations, propagate
from invaract_launch.analysis.graph.flows import Flow
from invaract_launch.analysis.interpreter.attributes import attribute
from invaract_launch.analysis.loading.live import World
from invaract_launch.plan import ALWAYS, EMPTY, Briefing, Column, Origin

NUMBER = Column("", "long", False)
INPUT = Column("", "struct", False, (
    NUMBER._replace(name="a"), NUMBER._replace(name="b"), Column("c", "long", True), Column("s", "string", False),
    Column("d", "struct", False, (NUMBER._replace(name="x"), NUMBER._replace(name="y"))),
    Column("l", "array", False, (Column("", "struct", False, (NUMBER._replace(name="x"),)),)),
))  # fmt: skip
TYPES = {int: "long", float: "double", str: "string", bool: "boolean", dict: "struct", list: "array", tuple: "array"}


def unread(row, value):
    """Stands for library code: the analysis is not given its source."""
    row["k"] = value


def random_row(rng):
    def n():
        return rng.randrange(3)

    return {"a": n(), "b": n(), "c": rng.choice([None, 0, 2]), "s": rng.choice(["a", "k", "1"]),
            "d": {"x": n(), "y": n()}, "l": [{"x": n()} for _ in range(n())]}  # fmt: skip


def flow_of(visit, tag=None):
    return visit.outputs.get(tag) or visit.outputs[ANY_TAG]


def read(name):
    def operation(m, inputs):
        return {None: Flow(data(INPUT, frozenset([Origin(name)]), (m.first_serial,)), frozenset([name]))}

    return propagate.Node(operation, (), (), None)


def visits(world, steps, feeders, key=None, has_side=False):
    """`feeders` gives each step's input: 0 is the read, grouped by `key` if there is one, and n the nth step."""

    def node(step, feeder, sides=()):
        def operation(m, inputs):
            function, rows = world.lift(step), [operations.side_input(m, each, "list") for each in inputs.sides]
            if hasattr(step, "setup"):
                m.call(attribute(m, function, "setup"))
                function = attribute(m, function, "process")
            return operations.per_element(m, inputs, lambda row: operations.as_list(m, m.call(function, row, *rows)))

        return propagate.Node(operation, ((feeder, None),), sides, None)

    nodes = [read("side"), read("in")]
    if key:
        nodes.append(node(key, 1))
        nodes.append(
            propagate.Node(lambda m, inputs: {None: groupings.grouped(m, inputs.flow)}, ((2, None),), (), None)
        )
    first = len(nodes)
    nodes += [node(step, first - 1 + feeder, ((0, None),) * has_side) for step, feeder in zip(steps, feeders)]
    return propagate.propagate(nodes, Briefing(), world)[first:]


def snapshot(value, copies):
    """A deep copy of rows and lists that keeps shared objects shared, at a fraction of `copy.deepcopy`'s cost."""
    kind = type(value)
    if kind is not dict and kind is not list:
        return value
    if id(value) not in copies:
        new = copies[id(value)] = value.copy()
        for key, each in value.items() if kind is dict else enumerate(value):
            if type(each) in (dict, list):
                new[key] = snapshot(each, copies)
    return copies[id(value)]


class Pipeline:
    def __init__(self, text, feeders, kind):
        self.text, self.feeders, self.kind = HELPERS + text, feeders, kind
        self.names = {"unread": unread, "TaggedOutput": TaggedOutput, "__name__": "generated"}
        exec(compile(self.text, "generated.py", "exec"), self.names)
        self.ports = [
            (index, tag) for index in range(len(feeders)) for tag in (None, "t", "u")[: 3 if "Tagged" in text else 1]
        ]

    def steps(self):
        found = [self.names[f"f{index}"] for index in range(len(self.feeders))]
        return [each(1) for each in found] if self.kind == "dofn" else found

    def analyse(self):
        """The flow that leaves each port."""
        world, steps = World(), self.steps()
        world.sources.give(self.names["stamp"], self.text)
        world.is_own = lambda target: getattr(target, "__module__", None) == "generated"
        found = visits(world, steps, self.feeders, self.names.get("key"), self.kind == "side")
        return [flow_of(found[index], tag) for index, tag in self.ports]

    def random_inputs(self, rng):
        """Several rows where one can bear on another."""
        count = 1 if self.kind in ("function", "side") else 3
        return {
            "in": [random_row(rng) for _ in range(count)],
            "side": [random_row(rng) for _ in range(2 * (self.kind == "side"))],
        }

    def column(self, rows, name):
        """How many groups there are is no part of a column's lineage."""
        values = [each.get(name, ...) for each in rows]
        return [each for at, each in enumerate(values) if self.kind != "group" or each not in values[:at]]

    def execute(self, inputs):
        """What leaves each port when the steps are fused, as a runner fuses them. None if one raises."""
        seen, steps, inputs = {port: [] for port in self.ports}, self.steps(), snapshot(inputs, {})
        elements, sides = inputs["in"], [inputs["side"]] * (self.kind == "side")
        if self.kind == "dofn":
            steps[0].setup()
            steps = [steps[0].process]
        if self.kind == "group":
            groups = {}
            for key, row in (pair for each in elements for pair in self.names["key"](each)):
                groups.setdefault(key, []).append(row)
            elements = groups.items()

        def push(source, element):
            for index in (at for at, feeder in enumerate(self.feeders) if feeder == source):
                for output in steps[index](element, *sides):
                    tag, output = (output.tag, output.value) if type(output) is TaggedOutput else (None, output)
                    seen[index, tag].append(snapshot(output, {}))
                    if len(seen[index, tag]) > 500:
                        raise OverflowError
                    if tag is None:
                        push(index + 1, output)

        try:
            for element in elements:
                push(0, element)
        except Exception:
            return None
        return None if "..." in repr(seen) else list(seen.values())  # what holds itself could not be written anywhere


def shape_problems(column, value, path):
    if column.type is None:
        return
    if value is None:
        yield from [f"{path} is None"] * (column.nullable is False)
    elif TYPES[type(value)] not in column.type.replace("double", "double|long").replace(
        EMPTY, "string|struct|array"
    ).split("|"):
        yield f"{path} is {value!r}, not {column.type}"
    elif column.type == "struct" and column.members is not None:
        members = {each.name: each for each in column.members}
        yield from (f"{path}.{key} is not claimed" for key in value if str(key) not in members and not column.rest)
        for name, member in members.items():
            if name in value:
                yield from shape_problems(member, value[name], f"{path}.{name}")
            elif member.presence == ALWAYS:
                yield f"{path}.{name} is absent"
    elif column.type == "array" and column.members:
        yield from (problem for item in value for problem in shape_problems(column.members[0], item, f"{path}[]"))


def sources_of(column):
    """A record with more members than can be named gives the sources of the named ones only under their names."""
    named = column.members or () if column.rest else ()
    return [*column.sources, *(origin for member in named for origin in sources_of(member))]


def check_shapes_and_lineage(rng, pipeline, flows, records):
    for inputs in (pipeline.random_inputs(rng) for _ in range(6)):
        outputs = pipeline.execute(inputs)
        for index, (flow, record, elements) in enumerate(zip(flows, records, outputs or ())):
            port = "f{}[{}]".format(*pipeline.ports[index])
            yield from [f"{port} emits for {inputs}"] * (flow.is_empty and bool(elements))
            yield from (
                f"{port}{each} for {inputs}"
                for element in elements
                for each in shape_problems(record.shape, element, "")
            )
            for column in record.shape.members or () if elements else ():
                claimed = {(each.dataset, *each.path[:1]) for each in (*sources_of(column), *record.steering)}
                other = {
                    name: [
                        {
                            key: row[key] if {(name,), (name, key)} & claimed else each
                            for key, each in random_row(rng).items()
                        }
                        for row in rows
                    ]
                    for name, rows in inputs.items()
                }
                again = pipeline.execute(other)
                if again and pipeline.column(again[index], column.name) != pipeline.column(elements, column.name):
                    yield f"{port}.{column.name} differs between {inputs} and {other}"


def check_filters(function, flow):
    domain = {"a": (0, 1), "b": (0, 1), "c": (None, 1), "s": ("a", "b"), "d": ({"x": 0}, {"x": 1})}
    rows = [dict(zip(domain, values)) for values in itertools.product(*domain.values())]
    for name in {each.path[0] for each in flow.filtered}:
        if all(len({bool(list(function({**row, name: value}))) for value in domain[name]}) == 1 for row in rows):
            yield f"a test of {name} is claimed, and drops nothing"


def disproved(text, feeders, kind, rng):
    """The first claim about the steps that running them disproves; None if every claim holds."""
    pipeline = Pipeline(text, feeders, kind)
    flows = pipeline.analyse()
    records = [flow.record() for flow in flows]
    TALLY.update(
        "failed" if "analysis failed" in str(each.doubt) else "known" if each.shape.type else "unknown"
        for each, (_, tag) in zip(records, pipeline.ports)
        if tag is None
    )
    if kind == "filter":
        return next(check_filters(pipeline.steps()[0], flows[0]), None)
    return next(check_shapes_and_lineage(rng, pipeline, flows, records), None)


def counterexample(seed):
    text, feeders, kind, rng = program(seed)
    problem = disproved(text, feeders, kind, rng)
    return problem and f"seed {seed}, feeders {feeders}: {problem}\n{text}"


def seeds(first, count):
    """A quarter for each kind of program."""
    return [start + first + at for start in (0, FLAGS, WIDE, RANGES) for at in range(-(-count // 4))][:count]


TALLY = collections.Counter()

if __name__ == "__main__":
    count, first = [*map(int, sys.argv[1:]), *[50_000, 0][len(sys.argv) - 1 :]]
    gc.set_threshold(50_000)  # the analysis makes many small objects and few cycles
    found = sorted(filter(None, map(counterexample, seeds(first, count))), key=len)
    print(*found[:5], f"{count} programs, {len(found)} unsound; their functions' outputs: {dict(TALLY)}", sep="\n")
    sys.exit(bool(found or TALLY["failed"]))
