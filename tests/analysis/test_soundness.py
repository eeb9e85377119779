"""The analysis claims nothing that a run disproves, and the fuzzer would notice if it did."""

import importlib.util
import random
import textwrap
from pathlib import Path

import fuzzing
import programs
import pytest
import yaml

from invaract_launch.analysis import budget
from invaract_launch.analysis.domain import joins
from invaract_launch.analysis.domain.traversal import remapped
from invaract_launch.analysis.domain.values import NO_DEPS, NO_FAMILY, is_cell
from invaract_launch.analysis.graph import operations, propagate
from invaract_launch.analysis.interpreter import generators, machine, records, sequences, statements
from invaract_launch.analysis.interpreter.machine import Machine
from invaract_launch.analysis.loading.live import World
from invaract_launch.plan import ALWAYS, UNKNOWN

REGRESSIONS = yaml.safe_load(Path(__file__).with_name("once_unsound.yaml").read_text())


def test_a_short_run_finds_nothing_and_most_outputs_are_known():
    fuzzing.TALLY.clear()
    assert list(filter(None, map(fuzzing.counterexample, fuzzing.seeds(1000, 400)))) == []
    assert fuzzing.TALLY["failed"] == 0
    assert fuzzing.TALLY["known"] > 2.5 * fuzzing.TALLY["unknown"]  # "unknown" is always sound


@pytest.mark.parametrize("program", REGRESSIONS)
def test_a_program_that_once_failed(program):
    assert [fuzzing.disproved(**program, rng=random.Random(seed)) for seed in range(3)] == [None] * 3


PROGRAMS = {
    "early returns on both sides of a test": """
        try:
            if r['a']:
                if r['b']:
                    return
            elif r['c']:
                return
        finally:
            pass
        yield r
    """,
    "branches that look alike": "yield {'k': r['a'] + 1 if r['b'] else r['a'] * 3}",
    "a key that either branch sometimes sets": """
        o = {}
        if r['b']:
            if r['a']: o['k'] = 1
        elif not r['a']: o['k'] = 1
        yield o""",
    "a choice of two equal objects": """
        o, p = {'k': 0}, {'k': 0}
        (o if r['b'] else p)['k'] = 1
        yield o""",
    "a list that grows under its loop": """
        todo, o = [1], {}
        for each in todo:
            o['k'] = each
            if each == 1: todo.append('t')
        yield o""",
    "an item changed before its turn": """
        rows = [{'k': 0}, {'k': 0}] if r['a'] else [{'k': 1}, {'k': 1}]
        for each in rows:
            yield dict(each)
            rows[1]['m'] = r['b']""",
    "an object from an earlier round": """
        acc, o = [], {}
        for v in range(r['b']):
            o = {'k': 0}
            acc.append(o)
        o['m'] = 1
        yield from acc""",
    "a choice of two items that are described alike": """
        both = sorted([r['a'] + 1, r['a'] * 3])
        least, most = both[0], both[-1]
        yield {'k': least if r['b'] else most}""",
    "a generator that has been used up": """
        g = ({'k': 1} for i in (1, 2))
        n = len(list(g))
        yield next(g, {'m': n})""",
    "a generator that has not yet made its change": """
        o = {}
        def fill():
            o['k'] = 1
            yield 0
        g = fill()
        yield dict(o)""",
    "a generator that raises where it is consumed": """
        g = ({'k': 1 // r['a']} for i in (1, 2))
        try: yield from g
        except ZeroDivisionError: yield {'m': 1}""",
    "a helper that fails inside a loop": """
        def number(text): return int(text)
        for item in r['l']:
            try: yield {'k': number(r['s'])}
            except ValueError: yield {'k': item['x']}""",
    "finally after a handler that raises": """
        o = {}
        try:
            try: v = 1 / r['a']
            except ZeroDivisionError: v = 1 / r['b']
            finally: o = {'k': 1}
        except ZeroDivisionError:
            yield o""",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_that_the_generator_seldom_writes(name):
    fuzzing.TALLY.clear()
    assert problem_in(name) is None
    assert set(fuzzing.TALLY) == {"known"}


DISTURBED = {
    "a variable that is set again": """
        v = 0
        g = ({'k': v} for i in (1, 2))
        v = r['s']
        yield from g""",
    "a row that a loop changes between items": """
        o = {'k': 0}
        for p in map(lambda i: dict(o), (1, 2)):
            o['m'] = 1
            yield p""",
    "a row that the generator goes back to": """
        def rows():
            o = {'k': 0}
            yield o
            yield {'k': o['k']}
        for p in rows():
            yield dict(p)
            p['k'] = 't'""",
}


@pytest.mark.parametrize("name", DISTURBED)
def test_a_generator_whose_data_changes_is_unknown(name):
    fuzzing.TALLY.clear()
    assert problem_in(name) is None
    assert set(fuzzing.TALLY) == {"unknown"}


def problem_in(program):
    """What the fuzzer's checks find wrong with a generated program, given by seed, or one of those above."""
    if isinstance(program, int):
        return fuzzing.counterexample(program)
    text = f"def f0(r):\n{programs.indented(textwrap.dedent({**PROGRAMS, **DISTURBED}[program]))}\n"
    return next(
        filter(None, (fuzzing.disproved(text, [0], "function", random.Random(seed)) for seed in range(5))), None
    )


def nothing(*arguments):
    return None


def ignoring_control(joiner, control=NO_DEPS, *rest, init=joins.Joiner.__init__, **named):
    init(joiner, NO_DEPS, *rest, **named)


def at_most_once(m, body, deps=NO_DEPS, is_assumed=False):
    m.paths([lambda: body() and None, nothing], deps)


def of_no_family(value, rename):
    value = remapped(value, lambda inner: of_no_family(inner, rename))
    is_aged = is_cell(value) and any(rename(each) != each for each in getattr(value, "family", ()))
    return value._replace(family=NO_FAMILY) if is_aged else value


def gated_by_every_test(m, flow, *rest, by_tag=operations._by_tag):
    return by_tag(m, flow.gated(NO_DEPS.union(*m.seen.tests)), *rest)


# Each rule, the patch that disables it, and a program that shows the difference.
RULES = {
    "weak updates to aliases": (Machine, "_allow_for", nothing, 119),
    "control dependencies at joins": (joins.Joiner, "__init__", ignoring_control, 2),
    "equal values may differ": (joins, "is_one_value", lambda value: True, "branches that look alike"),
    "sometimes present": (joins, "SOMETIMES", ALWAYS, 2),
    "mutation across steps": (propagate._Sharing, "learn", nothing, 47),
    "mutation while a generator waits": (Machine, "hand_over", nothing, 556),
    "objects emitted twice": (operations, "_repeated", lambda m, items: NO_FAMILY, 5287),
    "dynamic keys overwrite known keys": (records, "_maybe_overwritten", lambda m, slot, stored: slot, 238),
    "loops run to a fixed point": (Machine, "repeat", at_most_once, 1902),
    "exception states": (Machine, "may_raise", nothing, 2),
    "forgetting after an unknown call": (Machine, "forget", nothing, 17),
    "ageing of a loop's objects": (machine, "renamed", of_no_family, "an object from an earlier round"),
    "a change disturbs a waiting generator": (Machine, "disturb", nothing, "a variable that is set again"),
    "a generator's changes come late": (
        generators,
        "_leave_undecided",
        nothing,
        "a generator that has not yet made its change",
    ),
    "two items of a list may differ": (
        sequences,
        "one_of_many",
        lambda item: item,
        "a choice of two items that are described alike",
    ),
    "mentioning is not filtering": (operations, "_by_tag", gated_by_every_test, 5),
}


@pytest.mark.parametrize("rule", RULES)
def test_the_fuzzer_catches_a_disabled_rule(monkeypatch, rule):
    *patch, program = RULES[rule]
    assert problem_in(program) is None
    monkeypatch.setattr(*patch)
    assert problem_in(program) is not None


STEP = "def f0(r):\n    r['k'] = r['a']\n    yield r\n"


@pytest.fixture
def step(tmp_path):
    """A function of a module that was imported from a file."""
    (tmp_path / "steps.py").write_text(STEP)
    spec = importlib.util.spec_from_file_location("steps", tmp_path / "steps.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.f0


def assert_unknown(function, reason):
    (visit,) = fuzzing.visits(World(), [function], [0])
    record = fuzzing.flow_of(visit).record()
    assert (record.shape.type, record.shape.members) == (None, None)
    assert reason in record.doubt.reason
    assert [(each.dataset, each.path) for each in record.shape.sources if each.gap] == [("in", ())]
    assert [each.kind for each in visit.machine.seen.effects.values()] == [UNKNOWN]


def test_a_function_is_read_from_its_file(step):
    (visit,) = fuzzing.visits(World(), [step], [0])
    assert "k" in [each.name for each in fuzzing.flow_of(visit).record().shape.members]


def test_a_function_whose_file_was_edited_after_import_is_unknown(step, tmp_path):
    (tmp_path / "steps.py").write_text(STEP.replace("'a'", "'b'"))
    assert_unknown(step, "not the code that was loaded")


def test_a_spent_budget_makes_the_step_unknown(step, monkeypatch):
    monkeypatch.setattr(budget, "STEP_OPERATIONS", 5)
    assert_unknown(step, "too long to follow")


def test_the_clock_ends_work_that_the_count_misses(step, monkeypatch):
    monkeypatch.setattr(budget, "STEP_SECONDS", -1)
    assert_unknown(step, "too long to follow")


def test_a_spent_pipeline_leaves_the_rest_unknown(step, monkeypatch):
    monkeypatch.setattr(budget, "PIPELINE_OPERATIONS", -(10**6))
    monkeypatch.setattr(budget, "LAST_OPERATIONS", 5)
    assert_unknown(step, "too long to follow")


def test_an_internal_error_refuses_the_job_and_debug_prints_its_traceback(shop, monkeypatch, capsys):
    monkeypatch.setitem(statements.HANDLERS, "Assign", lambda m, node: 1 / 0)
    with shop.built("def f(r):\n    a = r\n    return a\nsales(p) | beam.Map(f) | save()") as pipeline:
        assert [each.type for each in shop.judge(pipeline)[1].violations] == ["INTERNAL_ERROR"]
        assert capsys.readouterr().err == ""
        monkeypatch.setenv("INVARACT_LAUNCH_DEBUG", "true")
        assert shop.judge(pipeline, trusted_steps=("Map(f)",))[1].violations == ()
        assert "Traceback" in capsys.readouterr().err


def test_an_error_in_the_analysis_makes_the_step_unknown(step, monkeypatch):
    monkeypatch.setitem(statements.HANDLERS, "Assign", lambda m, node: 1 / 0)
    assert_unknown(step, "the analysis failed on (ZeroDivisionError at invaract_launch/analysis/")
