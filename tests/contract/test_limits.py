"""Input past a stated limit, and valid files with one part spoilt: only clear errors come of them."""

import contextlib
import copy
import io
import re
import resource

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from workshop import ROOT

import invaract_launch
from invaract_launch import cli
from invaract_launch.check.sql.queries import MAX_SQL_CHARACTERS, read_query
from invaract_launch.plan import Read
from invaract_launch.shared import wire


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (512 << 20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (30,) * 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [("- " * 10**6, "100 levels"), ("a: [" + "1," * 8_000_000 + "]", "2,000,000 values"), (None, "16 MB")],
    ids=["deep", "wide", "endless"],
)
def test_a_file_past_a_limit_is_refused_under_caps_on_memory_and_time(shop, content, message):
    shop.write({"c.yaml": content or ""})
    done = shop.run("invaract-launch", "lint", "c.yaml" if content else "/dev/zero", preexec_fn=capped)
    assert (done.returncode, message in done.stdout) == (82, True)


def repeated(text, count):
    return "".join(text.replace("#", str(number)) for number in range(count))


TOP = "id: a\nversion: 1.0\noutputs:\n"
ODCS = "apiVersion: v3.1.0\nkind: DataContract\nid: a\nversion: 1\nschema:\n"
LARGE = {
    "merges": TOP + "- {name: a, location: a}\nextensions: {<<: [" + repeated("{k#: a},", 50_000) + "]}",
    "objects": TOP + repeated("- {odcs: o.yaml, object: t#, location: t#}\n", 2000),
    "quoted": TOP + "- {name: a, location: a, schema: {fields: [{name: a, type: '`" + "a" * 8_000_000 + "`'}]}}",
    "variables": ODCS + "- {name: a}\nservers: [{server: a, type: local, path: '" + "${a:-" * 100_000 + "'}]",
    "number": TOP + "- {name: a, location: a, description: 0x" + "f" * 10_000 + "}",
}


@pytest.mark.parametrize("name", LARGE)
def test_a_large_file_within_the_limits_is_read_under_the_same_caps(shop, name):
    shop.write({"c.yaml": LARGE[name], "o.yaml": ODCS + repeated("- {name: t#}\n", 2000)})
    done = shop.run("invaract-launch", "lint", "c.yaml", preexec_fn=capped)
    assert (done.returncode, done.stdout[-11:]) == (0, "c.yaml: ok\n")


def test_a_pipeline_with_too_many_steps_is_not_checked(shop, monkeypatch):
    monkeypatch.setattr("invaract_launch.pipeline.outline.MAX_STEPS", 1)
    with shop.built("sales(p) | save()") as pipeline, pytest.raises(invaract_launch.CheckNotRun, match="more than 1 "):
        invaract_launch.check_pipeline(pipeline, "contract.yaml")


def test_a_plan_that_is_too_large_is_not_read_to_its_end(monkeypatch):
    monkeypatch.setattr(wire, "MAX_MESSAGE_BYTES", 100)
    stream = io.BytesIO(wire.encode("x" * 1000))
    with pytest.raises(ValueError, match="over the size limit"):
        wire.read(stream)
    assert stream.tell() == 100


def test_a_query_that_is_too_long_is_not_parsed():
    sql = "SELECT a FROM d.t".ljust(MAX_SQL_CHARACTERS + 1)
    assert "longer than" in read_query(sql, Read(0, None), None, lambda table: {}, ()).reason


FILES = ["../examples/orders/contract.yaml", "contracts/report.odcs.yaml", "policy.yaml", "platform.yaml"]
TREES = [yaml.safe_load((ROOT / "configs" / name).read_text()) for name in FILES]
# Each word that the readers know, so that a spoilt file can hold any of their keys.
SOURCE = "".join(path.read_text() for path in sorted(ROOT.glob("invaract_launch/contract/*.py")))
words = st.sampled_from(sorted(set(re.findall(r'"(\w+)"', SOURCE))))
parts = st.recursive(
    words | st.none() | st.booleans() | st.integers() | st.floats() | st.text("a1.*(<${\\ \0é²", max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=3),
    max_leaves=5,
)


def containers(tree):
    if isinstance(tree, (dict, list)):
        yield tree
        for each in tree.values() if isinstance(tree, dict) else tree:
            yield from containers(each)


@settings(max_examples=400, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(TREES), st.data())
def test_a_spoilt_file_is_read_or_gets_errors(tmp_path, tree, data):
    tree = copy.deepcopy(tree)
    places = list(containers(tree))
    place = places[data.draw(st.integers(0, len(places) - 1))]
    keys = st.sampled_from(list(place)) | words if isinstance(place, dict) else st.integers(0, len(place) - 1)
    place[data.draw(keys)] = data.draw(parts)
    (tmp_path / "f.yaml").write_text(yaml.safe_dump(tree))
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        code = cli.run(["lint", str(tmp_path / "f.yaml")])
    assert code in (0, 82) and re.search(r"f\.yaml(:\d+: \S|: ok)", printed.getvalue())
