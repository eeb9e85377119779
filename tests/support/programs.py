"""Writes the fuzzer's programs. Seeds give plain functions; from FLAGS validations, from WIDE every construct, from RANGES chains of tests."""

import random
import textwrap

FLAGS, WIDE, RANGES = 500_000, 1_000_000, 1_500_000
LOOPS = ["p in r['l']", "p in list(acc)", "v in (1, 2)", "v in range(r['b'])"]
HELPERS = """
import copy
def stamp(row, key, value):
    row[key] = value
    return row
def number(text, errors):
    try:
        return int(text)
    except ValueError:
        errors.append({})
def numbers(text, other, errors, notes):
    return {"a": number(text, errors), "k": number(other, notes), **{k: number(other, errors) for k in "bmx"}}
def choose(flag, first, second):
    if flag:
        return first
    return second
"""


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


class WideGenerator(Generator):
    """Adds `while`, generators, tags, state, and `rows`: a side input or a group."""

    def __init__(self, rng, has_state=False, has_rows=False):
        super().__init__(rng)
        self.has_state, self.has_rows, self.is_nested = has_state, has_rows, False

    def value(self, depth=0):
        extra = ["self.n", "self.limit", f"self.last.get({self.key()}, 0)", "len(self.seen)"] * self.has_state
        extra += ["len(rows)", "rows[0]['a']", "rows[-1]['a']", "sum(i['b'] for i in rows)"] * self.has_rows
        return self.pick(extra) if extra and self.rng.random() < 0.3 else super().value(depth)

    def row(self):
        extra = ["self.last"] * self.has_state + ["rows[0]", "dict(rows[-1])"] * self.has_rows
        extra += [] if self.is_nested else ["next(g, p)"]
        return self.pick(extra) if extra and self.rng.random() < 0.2 else super().row()

    def iterator(self):
        over = self.pick(["r['l']", "(1, 2)", "range(r['b'])", "list(acc)"])
        return self.pick([
            lambda: f"({Generator.row(self)} for i in {over})",
            lambda: f"({Generator.row(self)} for i in {over} if {self.test(1)})",
            lambda: f"(i for i in r['l'] if {self.test(1)})",
            lambda: f"map(lambda i: {Generator.row(self)}, {over})",
            lambda: f"inner(r, {self.pick('rop')})", lambda: f"inner(r, {self.pick('rop')})",
        ])()  # fmt: skip

    def statement(self, depth, in_loop):
        if self.rng.random() < 0.6:
            return super().statement(depth, in_loop)

        def loop(head):
            return f"{head}:\n{self.block(depth + 1, True)}"

        count = f"n{depth}"
        simple = [] if self.is_nested else [
            lambda: f"g = {self.iterator()}", lambda: self.pick(["yield from g", "acc.extend(g)"]),
            lambda: f"yield TaggedOutput({self.pick('tu')!r}, {self.row()})",
        ]  # fmt: skip
        simple += [
            lambda: self.pick([f"self.n = {self.value()}", "self.n += 1", "self.seen.append(v)"]),
            lambda: self.pick([f"self.last = {self.row()}", f"self.last[{self.key()}] = {self.value()}"]),
        ] * self.has_state
        compound = [
            lambda: (
                f"{count} = 0\nwhile {count} < 2"
                + (":\n    if not ({}):\n        break" if self.has_rows else " and {}:").format(self.test(1))
                + f"\n    {count} += 1\n{self.block(depth + 1, True)}"
            ),
            *[lambda: loop(f"for p in {self.pick(['g', self.iterator()])}")] * (not self.is_nested),
            *[lambda: loop("for p in rows")] * self.has_rows,
        ]
        return self.pick(simple + compound * (depth < 2) or [lambda: "pass"])()

    def function(self, name):
        self.is_nested = True
        inner = f"def inner(r, o):\n    p = {{'x': 1}}; v = 0; acc = []\n{self.block(1)}\n    yield {self.pick('op')}"
        self.is_nested = False
        _, start, body = super().function(name).split("\n", 2)
        head = f"def {name}({'self, ' * self.has_state}r{', rows' * self.has_rows}):"
        return f"{head}\n{start}; g = iter(())\n{indented(inner)}\n{body}"


class FlagGenerator(Generator):
    """Adds paths that flag what they lack, and tests of several values at once."""

    def test(self, depth=0):
        row, keys = self.pick("oop"), f"({self.key()}, {self.key()})"
        tests = [
            f"all(k in {row} for k in {keys})", f"any({row}.get(k) is None for k in {keys})",
            f"None not in {row}.values()", f"set({keys}) <= {row}.keys()", f"set({keys}) - set({row})",
            f"(v := {self.value(2)}) is None", f"None in (v, {row}.get({self.key()}))", "not flag", "flag", "flag",
            f"all({row}.pop(k, None) for k in {keys})", f"{row}.get('flag')",
        ]  # fmt: skip
        return self.pick(tests) if not depth and self.rng.random() < 0.7 else super().test(depth)

    def statement(self, depth, in_loop):
        row, key, test, value = self.pick("oop"), self.key(), super().test(1), self.value(1)
        mark = self.pick(["flag = True", "flag = [1]", f"{row}['flag'] = 'bad'"])
        statements = [
            f"if {test}:\n    {row}[{key}] = None; {mark}\nelse:\n    {row}[{key}] = {value}",
            "try:\n    v = int(r['s'])\nexcept ValueError as error:\n    v = None; flag = str(error)",
            f"v, flag = (None, 'bad') if {test} else ({value}, None)",
            f"flag = [k for k in ('a', 'k') if {self.pick([f'k not in {row}', f'{row}.get(k) is None'])}]",
            f"for k in ('a', 'k'):\n    if r['b'] == len(o):\n        {mark}\n        continue\n    {row}[k] = {value}",
            f"flag = {self.pick([f'{row}.get({key})', f'{row}.get({key}) is None', f'bool({self.test()})'])}",
            f"{row}[{key}] = None if {test} else {value}",
            f"if {self.test()}:\n    return",
        ]
        return self.pick(statements) if self.rng.random() < 0.6 else super().statement(depth, in_loop)

    def function(self, name):
        return super().function(name).replace("acc = []", "acc = []; flag = False", 1)


class RangeGenerator(FlagGenerator):
    """Adds chains that may cover every value, tests for None, counts of keys, and calls that flag a failure."""

    def test(self, depth=0):
        row = self.pick("oor")
        tests = [f"len({row}) {self.pick(['==', '>', '<'])} {self.pick('123')}", "not acc", "v is None", "r['c']"]
        tests += [f"isinstance({self.pick(['v', f'{row}.get({self.key()})'])}, int)", f"{row}.get('c') is not None"]
        return self.pick(tests) if self.rng.random() < 0.5 else super().test(depth)

    def statement(self, depth, in_loop):
        subject = self.pick(["v", "r['a']", "r['c']", "r['a'] / 2", "len(acc)", "o.pop('a', 1)", "r['a'] % 2"])

        def link():
            test = f"{subject} {self.pick(['<', '<=', '>', '>=', '==', '!='])} {self.pick([*'011', 'r[B]'])}"
            test = test.replace("B", "'b'") + self.pick(["", "", "", f" {self.pick(['and', 'or'])} r['b']"])
            return f"if {test}:\n    o[{key}] = {self.value(1)}{leave}"

        def call():
            return f"number({self.pick(['r[S]', 'r[S]', 'str(v)'])}, {self.pick(['acc', 'acc', 'notes'])})"

        key, leave = self.key(), self.pick(["", "; yield o; return"])
        statements = [
            self.pick(["\nel", "\n"]).join(link() for _ in range(self.pick([2, 2, 3]))),
            f"o = {{{self.key()}: {call()}, {self.key()}: {call()}}}".replace("S", "'s'"),
            f"o = {{k: {call()} for k in 'abkmx'}}".replace("S", "'s'"),
            f"o = numbers(r['s'], str(v), acc, {self.pick(['acc', 'notes'])})",
            f"v = {call()}".replace("S", "'s'"),
            self.pick(["v = r['c']", "v = r['c'] and str(r['c'])", "v = r['s'][1:] and 1.5", "o = dict(r)"]),
            "for k, w in o.items():\n    if w is not None:\n        o[k] = str(w)",
            f"if {self.test()}:\n    {self.pick(['o', 'r'])}['c'] = {self.value(1)}",
        ]
        return self.pick(statements) if self.rng.random() < 0.6 else super().statement(depth, in_loop)

    def function(self, name):
        return super().function(name).replace("acc = []", "acc = []; notes = []", 1)


def step_text(rng, name, kind):
    """A step named for `fuzzing`: a function, a DoFn, or a function of a side input's or a group's rows."""
    generator = WideGenerator(rng, has_state=kind == "dofn", has_rows=kind in ("side", "group"))
    if kind == "dofn":
        state = (
            "def __init__(self, limit):\n    self.limit = limit; self.n = 0\n"
            "def setup(self):\n    self.last = {'k': self.limit}; self.seen = []\n"
        )
        return f"class {name}:\n{indented(state + generator.function('process'))}"
    if kind == "group":
        return (
            f"{generator.function('of_rows')}def {name}(group):\n    yield from of_rows(group[1][0], group[1])\n"
            f"def key(r):\n    yield {rng.choice(['0', 'r[KEY]', 'r[KEY] > 0'])}, r\nKEY = {rng.choice('ab')!r}\n"
        )
    return generator.function(name)


def program(seed):
    """The text of some steps, their feeders, the first one's kind, and the generator of the rows to try them on."""
    rng = random.Random(seed)
    generator, kind = Generator(rng), "filter" if seed % 5 == 0 else "function"
    feeders = [0] if kind == "filter" else rng.choice([[0], [0], [0, 0], [0, 1], [0, 1, 1]])
    if WIDE <= seed < RANGES:
        kind = ("function", "function", "dofn", "side", "group")[seed % 5]
        feeders = feeders if kind == "function" else [0]
        text = "".join(step_text(rng, f"f{index}", kind) for index in range(len(feeders)))
    else:
        if seed >= FLAGS and kind != "filter":
            generator = (RangeGenerator if seed >= RANGES else FlagGenerator)(rng)
        write = generator.filter_function if kind == "filter" else generator.function
        text = "".join(write(f"f{index}") for index in range(len(feeders)))
    return text, feeders, kind, rng
