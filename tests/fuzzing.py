"""Generates small pipelines, runs them, and compares what happens with what the analysis claims.

python tests/fuzzing.py [PROGRAMS] [FIRST_SEED]
"""

import collections
import gc
import itertools
import random
import sys
import textwrap

from invaract_launch.analysis import operations, propagate
from invaract_launch.analysis.flows import Flow
from invaract_launch.analysis.live import World
from invaract_launch.analysis.values import data
from invaract_launch.plan import ALWAYS, Briefing, Column, Origin

NUMBER = Column("", "long", False)
INPUT = Column("", "struct", False, (
    NUMBER._replace(name="a"), NUMBER._replace(name="b"), Column("c", "long", True), Column("s", "string", False),
    Column("d", "struct", False, (NUMBER._replace(name="x"), NUMBER._replace(name="y"))),
    Column("l", "array", False, (Column("", "struct", False, (NUMBER._replace(name="x"),)),)),
))  # fmt: skip
TYPES = {int: "long", float: "double", str: "string", bool: "boolean", dict: "struct", list: "array", tuple: "array"}
LOOPS = ["p in r['l']", "p in list(acc)", "v in (1, 2)", "v in range(r['b'])"]
HELPERS = """
import copy
def stamp(row, key, value):
    row[key] = value
    return row
def choose(flag, first, second):
    if flag:
        return first
    return second
"""


def unread(row, value):
    """Stands for library code: the analysis is not given its source."""
    row["k"] = value


def random_row(rng):
    def n():
        return rng.randrange(3)

    return {"a": n(), "b": n(), "c": rng.choice([None, 0, 2]), "s": rng.choice(["a", "k", "1"]),
            "d": {"x": n(), "y": n()}, "l": [{"x": n()} for _ in range(n())]}  # fmt: skip


def indented(text):
    return textwrap.indent(text, "    ")


class Generator:
    def __init__(self, rng):
        self.rng, self.pick = rng, rng.choice

    def key(self):
        return repr(self.pick("aabkkmx"))

    def value(self, depth=0):
        inner, row, key = (lambda: self.value(depth + 1)), self.pick("rop"), self.key()
        plain = [
            lambda: "1",
            lambda: "v",
            lambda: "r['a']",
            lambda: "r['b']",
            lambda: "r['d']['x']",
            lambda: f"{row}.get({key}, 0)",
        ]
        nested = [
            lambda: self.pick(
                ["None", "'t'", "r['s']", "r['c']", "(r['c'] or 0)", "len(acc)", "len(r['l'])", "int(r['s'])"]
            ),
            lambda: f"({inner()} {self.pick('+*/')} {inner()})",
            lambda: f"({inner()} if {self.test(depth + 1)} else {inner()})",
            lambda: f"choose({self.test(depth + 1)}, {inner()}, {inner()})",
            lambda: self.pick([f"{row}.pop({key}, 2)", f"{row}[{key}]", f"{row}.setdefault({key}, v)", f"len({row})"]),
            lambda: self.pick(
                ["sum(i['x'] for i in r['l'])", "max(r['a'], v)", "f'{v}-{r[\"b\"]}'", f"{row}.get(r['s'], 0)"]
            ),
        ]
        return self.pick(plain + nested * (depth < 2))()

    def test(self, depth=0):
        tests = [
            lambda: f"{self.value(2)} {self.pick(['>', '==', '!='])} {self.pick(['0', '1', self.value(2)])}",
            lambda: self.pick(
                [f"{self.key()} in {self.pick('rop')}", "r['c'] is None", "v", "acc", "r['l']", f"o.get({self.key()})"]
            ),
            lambda: f"({self.test(depth + 1)} {self.pick(['and', 'or', 'and not'])} {self.test(depth + 1)})",
        ]
        return self.pick(tests[: 3 if depth < 2 else 2])()

    def row(self):
        row, other, key = self.pick("rop"), self.pick("rop"), self.key()
        return self.pick([
            lambda: row, lambda: f"dict({row})", lambda: "r['d']", lambda: f"copy.deepcopy({row})",
            lambda: f"{{{key}: {self.value()}}}", lambda: f"{{**{row}, {key}: {self.value()}}}",
            lambda: f"{{{key}: {self.value()}, **{row}}}", lambda: f"{{**{row}, **{other}}}",
            lambda: f"{{'d': {self.pick([other, 'dict(x=v)'])}, 'a': v}}",
            lambda: f"({row} if {self.test()} else {other})",
            lambda: f"{{k: w for k, w in {row}.items() if {self.pick([f'k != {key}', 'w', 'w is not None'])}}}",
            lambda: f"stamp({row}, {key}, {self.value()})", lambda: f"(acc[{self.pick([0, -1])}] if acc else {row})",
        ])()  # fmt: skip

    def block(self, depth, in_loop=False):
        lines = [self.statement(depth, in_loop) for _ in range(self.rng.randint(1, 3 if depth else 5))]
        return indented("\n".join(lines))

    def statement(self, depth, in_loop):
        row, key = self.pick("roop"), self.key()

        def block(in_loop=in_loop):
            return self.block(depth + 1, in_loop)

        simple = [
            lambda: f"{row}[{key}] = {self.value()}", lambda: f"{row}[{key}] = {self.value()}",
            lambda: f"{self.pick('op')} = {self.row()}", lambda: f"{self.pick('op')} = {self.row()}",
            lambda: f"v = {self.value()}", lambda: f"yield {self.pick([row, self.row()])}",
            lambda: f"acc.append({self.row()})",
            lambda: self.pick([
                f"{row}.pop({key}, None)", f"{row}.update({self.row()})", f"{row}['d']['x'] = {self.value()}",
                f"{row}[r['s']] = {self.value()}", f"unread({row}, {self.value()})", f"del {row}[{key}]",
            ]),
        ]  # fmt: skip
        compound = [
            lambda: f"if {self.test()}:\n{block()}",
            lambda: f"if {self.test()}:\n{block()}\nelse:\n{block()}",
            lambda: (
                f"if {self.test()}:\n    {self.pick(['return', 'raise ValueError', *['break', 'continue'] * in_loop])}"
            ),
            lambda: f"for {self.pick(LOOPS)}:\n{block(True)}",
            lambda: f"try:\n{block()}\nexcept Exception:\n{block()}",
        ]
        return self.pick(simple + compound * (depth < 2))()

    def function(self, name):
        start = self.pick(["{}", "r", "dict(r)", "{'a': r['b']}"])
        last = self.pick(["yield o", "yield o", "yield r", "yield from acc", "yield p"])
        return f"def {name}(r):\n    o = {start}; p = {{'x': 0}}; v = 0; acc = []\n{self.block(0)}\n    {last}\n"

    def filter_function(self, name):
        """Tests each column at most once, so that no test can imply or contradict another."""
        atoms = ["r['a'] > 0", "r['b'] == 1", "r['c'] is None", "r['s'] in ('a', 'z')", "r['d']['x'] < 1"]
        self.rng.shuffle(atoms)

        def test(depth=0):
            if depth < 2 and self.rng.random() < 0.4:
                return f"({test(depth + 1)} {self.pick(['and', 'or', 'or not'])} {test(depth + 1)})"
            return atoms.pop() if atoms and self.rng.random() < 0.8 else self.pick(["True", "False"])

        def body(depth):
            if depth > 1 or self.rng.random() < 0.3:
                return self.pick(["yield r", "pass", "return", "n = 1", "yield dict(r)"])
            return f"if {test()}:\n{indented(body(depth + 1))}\nelse:\n{indented(body(depth + 1))}"

        lines = self.pick(
            [
                lambda: body(0),
                lambda: f"keep = {test()}\nif keep:\n    yield r",
                lambda: f"if {test()}:\n    return\n{body(1)}",
            ]
        )()
        return f"def {name}(r):\n{indented(lines)}\n    yield from ()\n"


def analyse(text, functions, feeders):
    """The flow that leaves each function."""
    world = World()
    world.sources.give(functions[0], text)
    return [flow_of(each) for each in visits(world, functions, feeders)]


def flow_of(visit):
    return visit.outputs.get(None) or next(iter(visit.outputs.values()))


def visits(world, functions, feeders):
    """Each function as a step. `feeders` gives each one's input: 0 is the read, n the nth function."""
    world.is_own = lambda target: getattr(target, "__globals__", None) is functions[0].__globals__

    def read(m, inputs):
        return {None: Flow(data(INPUT, frozenset([Origin("in")]), (m.first_serial,)), frozenset(["in"]))}

    def step(function):
        return lambda m, inputs: operations.per_element(
            m, inputs, lambda row: operations.as_list(m, m.call(world.lift(function), row))
        )

    nodes = [propagate.Node(read, (), (), None)]
    nodes += [
        propagate.Node(step(function), ((feeder, None),), (), None) for function, feeder in zip(functions, feeders)
    ]
    return propagate.propagate(nodes, Briefing(), world)[1:]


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


def execute(functions, feeders, row):
    """What leaves each function when they are fused, as a runner fuses them. None if one raises."""
    seen = [[] for _ in functions]

    def push(source, element):
        for index in (at for at, feeder in enumerate(feeders) if feeder == source):
            for output in functions[index](element):
                seen[index].append(snapshot(output, {}))
                push(index + 1, output)

    try:
        push(0, snapshot(row, {}))
    except Exception:
        return None
    return None if "..." in repr(seen) else seen  # a row or list that holds itself could not be written anywhere


def shape_problems(column, value, path):
    if column.type is None:
        return
    if value is None:
        yield from [f"{path} is None"] * (column.nullable is False)
    elif TYPES[type(value)] not in column.type.replace("double", "double|long").split("|"):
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


def check_shapes_and_lineage(rng, functions, feeders, flows, records):
    for row in (random_row(rng) for _ in range(6)):
        outputs = execute(functions, feeders, row)
        for index, (flow, record, elements) in enumerate(zip(flows, records, outputs or ())):
            yield from [f"f{index} emits for {row}"] * (flow.is_empty and bool(elements))
            yield from (
                f"f{index}{each} for {row}"
                for element in elements
                for each in shape_problems(record.shape, element, "")
            )
            for column in record.shape.members or () if elements else ():
                claimed = {each.path[:1] for each in (*sources_of(column), *record.steering)}
                other = {key: row[key] if {(), (key,)} & claimed else each for key, each in random_row(rng).items()}
                again = execute(functions, feeders, other)
                if again and [each.get(column.name, ...) for each in again[index]] != [
                    each.get(column.name, ...) for each in elements
                ]:
                    yield f"f{index}.{column.name} differs between {row} and {other}"


def check_filters(function, flow):
    domain = {"a": (0, 1), "b": (0, 1), "c": (None, 1), "s": ("a", "b"), "d": ({"x": 0}, {"x": 1})}
    rows = [dict(zip(domain, values)) for values in itertools.product(*domain.values())]
    for name in {each.path[0] for each in flow.filtered}:
        if all(len({bool(list(function({**row, name: value}))) for value in domain[name]}) == 1 for row in rows):
            yield f"a test of {name} is claimed, and drops nothing"


def program(seed):
    """The text of some functions, their feeders, and the generator of the rows to try them on."""
    rng = random.Random(seed)
    generator, is_filter = Generator(rng), seed % 5 == 0
    feeders = [0] if is_filter else rng.choice([[0], [0], [0, 0], [0, 1], [0, 1, 1]])
    write = generator.filter_function if is_filter else generator.function
    return "".join(write(f"f{index}") for index in range(len(feeders))), feeders, rng


def disproved(text, feeders, rng, is_filter=False):
    """The first claim about the functions that running them disproves; None if every claim holds."""
    namespace = {"unread": unread, "__name__": "generated"}
    exec(compile(HELPERS + text, "generated.py", "exec"), namespace)
    functions = [namespace[f"f{index}"] for index in range(len(feeders))]
    flows = analyse(HELPERS + text, functions, feeders)
    records = [flow.record() for flow in flows]
    TALLY.update(
        "failed" if "analysis failed" in str(each.doubt) else "known" if each.shape.type else "unknown"
        for each in records
    )
    if is_filter:
        return next(check_filters(functions[0], flows[0]), None)
    return next(check_shapes_and_lineage(rng, functions, feeders, flows, records), None)


def counterexample(seed):
    text, feeders, rng = program(seed)
    problem = disproved(text, feeders, rng, is_filter=seed % 5 == 0)
    return problem and f"seed {seed}, feeders {feeders}: {problem}\n{text}"


TALLY = collections.Counter()

if __name__ == "__main__":
    count, first = [*map(int, sys.argv[1:]), *[50_000, 0][len(sys.argv) - 1 :]]
    gc.set_threshold(50_000)  # the analysis makes many small objects and few cycles
    found = sorted(filter(None, map(counterexample, range(first, first + count))), key=len)
    print(*found[:5], f"{count} programs, {len(found)} unsound; their functions' outputs: {dict(TALLY)}", sep="\n")
    sys.exit(bool(found or TALLY["failed"]))
