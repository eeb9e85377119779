"""Settings, the platform file, references, policy, ODCS, lint and diff."""

import json
import shutil

import pytest
import yaml
from servers import gcs, s3  # noqa: F401
from web import STALL, serve  # noqa: F401
from workshop import CONTRACT, FIELDS, ROOT

from invaract_launch import cli
from invaract_launch.analysis.transforms.table import MODELS
from invaract_launch.errors import ConfigurationError
from invaract_launch.launcher.session.judging import Judging
from invaract_launch.launcher.settings.sources import Configuration


def loaded(*command, **given):
    configuration = Configuration({"contract": "contract.yaml", **given}, list(command))
    configuration.load()
    return configuration


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--contarct c.yaml true", "did you mean '--contract'"),
        ("--contarct c.yaml --warn-onyl true", "did you mean '--warn-only'"),
        ("--contract contract.yaml --quiet=maybe true", "--quiet must be true or false"),
        ("--contract contract.yaml --check-only= true", "--check-only must be true or false"),
        ("--dry-run true", "--check-only checks and runs nothing; --infer"),
        ("--contract contract.yaml", "no command"),
        ("true", "no contract"),
        ("--contract missing.yaml true", "missing.yaml: cannot be read"),
        ("--contract contract.yaml --beam-option oops true", "must be NAME=VALUE"),
        ("--contract contract.yaml --report a.pdf true", "must end in .html"),
        ("--contract contract.yaml --job a true", "needs --config"),
        ("--contract contract.yaml true --invaract_trusted_step=a", "did you mean '--invaract_trusted_steps'"),
        ("--contract contract.yaml true --invaract_check_only=maybe", "must be true or false"),
        ("--contract", "--contract needs a value, as in --contract REF"),
    ],
)
def test_a_bad_command_line_gives_one_message_and_a_result(shop, capfd, arguments, message):
    assert cli.run(["--result", "result.json", *arguments.split()]) == 82
    printed = capfd.readouterr()
    assert (printed.out, message in printed.err, shop.result["exit_code"]) == ("", True, 82)


def test_an_unknown_variable_is_an_error(shop, capfd, monkeypatch):
    monkeypatch.setenv("INVARACT_LAUNCH_WARNONLY", "1")
    assert cli.run(["true"]) == 82
    assert "did you mean 'INVARACT_LAUNCH_WARN_ONLY'" in capfd.readouterr().err


def test_a_list_of_values_for_a_beam_option(shop):
    shop.write({"p.yaml": "defaults: {beam_option: {experiments: [a, b], region: x}}"})
    assert loaded(config="p.yaml").settings.beam_option == (("experiments", "a"), ("experiments", "b"), ("region", "x"))


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ("contract: [a.yaml, b.yaml]", "p.yaml:1: 'contract' takes one value"),
        ("beam_option: {labels: {a: b}}", "p.yaml:1: 'beam_option' needs text for 'labels'"),
        ("job_attributes: {teams: [a, b]}", "p.yaml:1: 'job_attributes' needs text for 'teams'"),
    ],
)
def test_a_setting_of_the_wrong_shape_is_not_guessed_at(shop, entry, problem):
    shop.write({"p.yaml": f"defaults: {{{entry}}}"})
    with pytest.raises(ConfigurationError, match=problem):
        loaded(config="p.yaml")


def test_precedence(shop):
    shop.write({"etc/p.yaml": """
defaults: {job_id: default, delegate: Default, quiet: yes, location_root: default, org_policy: policy.yaml}
locked: [warn_only, infer, location_root]
jobs:
  a: {job_id: entry, delegate: Entry, command: python -m 'my job', beam_option: {labels: "a=1,b=2"}}
"""})  # fmt: skip
    given = {
        "config": "etc/p.yaml",
        "job": "a",
        "delegate": "Flag",
        "warn_only": True,
        "draft": "d.yaml",
        "location_root": "flag",
        "contract": "c",
    }
    found = Configuration(
        given, ["x", "--invaract_job_id=job", "--invaract_trusted_steps=*", "--invaract_role_consistency=true"]
    )
    settings = found.settings
    assert (settings.location_root, settings.delegate, settings.job_id, settings.quiet) == (
        "default",
        "Flag",
        "entry",
        True,
    )
    assert (settings.warn_only, settings.is_drafting, settings.trusted_steps, settings.role_consistency) == (
        False,
        False,
        (),
        True,
    )
    assert (settings.org_policy, settings.beam_option, found.command) == (
        "etc/policy.yaml",
        (("labels", "a=1,b=2"),),
        ["x"],
    )
    assert (Configuration(given, []).command, Configuration(given, []).folder) == (["python", "-m", "my job"], "etc")


@pytest.mark.parametrize(
    ("waiver", "is_waived", "idle"),
    [
        ("step: Sa*", True, 0),
        ("location: ./out/x*, until: 2999/1/2", True, 0),
        ("until: 2020-01-31", False, 0),
        ("step: Other", False, 1),
        ("column: id", False, 1),
    ],
)
def test_waivers(shop, waiver, is_waived, idle):
    from invaract_launch.analysis.transforms.tracing import Tracing
    from invaract_launch.pipeline.outline import Survey

    shop.write({"p.yaml": f"defaults:\n  waivers: [{{type: OUTPUT_LOCATION_MISMATCH, reason: moving, {waiver}}}]\n"})
    judging = Judging(loaded(config="p.yaml"))
    with shop.built("sales(p) | save('out/x')") as pipeline:
        survey = Survey(pipeline, pipeline.runner, MODELS)
        verdict = judging.judge(Tracing(survey).complete(judging.brief(survey.outline)))[1]
    assert (len(verdict.violations), len(verdict.warnings), len(judging.idle_exemptions())) == (
        not is_waived,
        is_waived,
        idle,
    )
    assert ("expired on 2020-01-31" in str(verdict)) == ("2020" in waiver)


def test_references_resolve_by_map_and_then_by_service(shop, serve, monkeypatch):  # noqa: F811
    monkeypatch.setenv("TOKEN", "s3cret\n")
    elsewhere = serve((200, '{"location": " out/totals "}'))
    service = serve((503, ""), (302, "", {"Location": elsewhere.url}))
    shop.contract(inputs=[{"name": "a", "location": "ref://café"}], outputs=[{"name": "b", "location": "ref://b/1"}])
    shop.write({"map.properties": "\ufeff! sales\r\ncafé : in/\\\r\n   sales\r\n"})
    contract = loaded(location_map="map.properties", location_url=service.url, location_token_env="TOKEN").contract
    assert (contract.inputs[0].location, contract.outputs[0].location) == ("in/sales", "out/totals")
    assert (service.requests[1].path, service.requests[1].headers["Authorization"]) == (
        "/locations/b%2F1",
        "Bearer s3cret",
    )
    assert "Authorization" not in elsewhere.requests[0].headers
    with pytest.raises(ConfigurationError, match=r"ref://b/1 cannot be resolved: map.properties has only café"):
        loaded(location_map="map.properties")


@pytest.mark.parametrize(
    ("answers", "problem"),
    [
        ([(500, ""), STALL, (200, yaml.safe_dump(CONTRACT))], None),
        ([(404, "")], "answered 404"),
        ([(302, "", {"Location": "/elsewhere"})], "answered 302"),
        ([(200, "<html>")], "must be a mapping"),
        ([(200, yaml.safe_dump(CONTRACT | {"id": "other"}))], "answered with other@1.0.0"),
        ([STALL], "could not be reached"),
    ],
)
def test_the_registry(shop, serve, monkeypatch, answers, problem):  # noqa: F811
    monkeypatch.setattr("invaract_launch.contract.registry.TIMEOUT_SECONDS", 0.5)
    monkeypatch.setattr("invaract_launch.contract.registry.BACKOFF_SECONDS", (0, 0))
    registry = serve(*answers)
    given = {"contract": "registry://totals@1.0", "registry_url": registry.url.replace("//", "//user:s3cret@")}
    if problem is None:
        assert loaded(**given).contract.reference == "totals@1.0.0"
        assert registry.requests[-1].path == "/contracts/totals/versions/1.0"
        return
    with pytest.raises(ConfigurationError, match=problem) as caught:
        loaded(**given)
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    ("given", "remedy"),
    [
        ({"contract": "registry://totals@1", "registry_url": "user:s3cret@127.0.0.1"}, "must start with http://"),
        ({"contract": "registry://totals@1", "registry_url": "http://127.0.0.1:1/?token=a@s3cret"}, "not be reached"),
        ({"contract": "ftp://user:s3cret@127.0.0.1/c.yaml"}, "give a path"),
        ({"contract": "https://user:s3cret@127.0.0.1/c.yaml"}, "give a path"),
    ],
)
def test_an_address_of_the_wrong_kind_is_explained_without_its_password(shop, given, remedy):
    with pytest.raises(ConfigurationError, match=remedy) as caught:
        loaded(**given)
    assert "s3cret" not in str(caught.value)


def test_a_contract_and_a_policy_in_stores(shop, gcs, s3):  # noqa: F811
    policy = s3.put("policy.yaml", "version: 1\npolicies: [{id: a, type: require_dataset_description}]")
    configuration = loaded(contract=gcs.put("c.yaml", yaml.safe_dump(CONTRACT)), org_policy=policy)
    assert (configuration.contract.id, len(configuration.policy_verdict.violations)) == ("totals", 2)
    with pytest.raises(ConfigurationError, match="cannot be read"):
        loaded(contract=f"{s3.root}/missing.yaml")


TAGGED = {"fields": [{"name": "Email", "type": "string", "sensitivityTags": ["pii"]}]}


@pytest.mark.parametrize(
    ("rule", "kept", "broken"),
    [
        (
            "require_catalog, technology: hive",
            {"catalog": {"required": True, "technology": "hive"}},
            {"catalog": {"required": True}},
        ),
        ("require_field, name: id, fieldType: LONG", {}, {"schema": TAGGED}),
        ("require_field, name: id, fieldType: bigint", {}, {"schema": TAGGED}),
        ("field_naming_convention, pattern: '[\\p{Lower}_]+'", {}, {"schema": TAGGED}),
        ("require_format, formats: Avro", {"format": "avro"}, {}),
        ("require_dataset_description, when: {sensitivityTag: pii}", {}, {"schema": TAGGED}),
        ("require_dataset_type, types: [data_asset]", {"type": "DATA_ASSET"}, {"type": "CONTROL"}),
        ("forbid_control_sensitivity_tags", {"schema": TAGGED}, {"schema": TAGGED, "type": "CONTROL"}),
        ("require_control_registration", {"type": "CONTROL"}, {"type": "CONTROL", "schema": TAGGED}),
        ("require_absolute_location, catalogs: [Lake]", {"location": "lake/a"}, {}),
        ("require_extension, key: reviewed, value: true", {"reviewed": True}, {"reviewed": "no"}),
        ("require_extension_if, ifKey: tier, thenKey: owner", {"owner": None}, {"tier": 1}),
    ],
)
def test_each_policy_type(shop, rule, kept, broken):
    shop.write(
        {
            "policy.yaml": f"version: 1\npolicies: [{{id: r, type: {rule}}}]\ncontrolTables: [{{location: ./out/totals, owner: a, requiredFields: id}}]"
        }
    )
    for change, count in ((kept, 0), (broken, 1)):
        shop.contract(inputs=[], **(change if "extension" in rule else {"outputs": [CONTRACT["outputs"][0] | change]}))
        assert [each.rule for each in loaded(org_policy="policy.yaml").policy_verdict.violations] == ["r"] * count


def test_a_pattern_that_backtracks_is_given_up(shop, monkeypatch):
    monkeypatch.setattr("invaract_launch.check.policy.PATTERN_SECONDS", 0.1)
    rule = "{id: r, type: field_naming_convention, pattern: '([a-z]+_?)+'}"
    shop.write({"policy.yaml": f"version: 1\npolicies: [{rule}]"})
    shop.contract(outputs=[CONTRACT["outputs"][0] | {"schema": {"fields": [{"name": "a" * 60 + "B", "type": "any"}]}}])
    with pytest.raises(ConfigurationError, match="takes too long"):
        loaded(org_policy="policy.yaml")


def test_policy_modes_exemptions_injection_and_overlays(shop):
    rules = "policies:\n" + "".join(
        f"  - {{id: {each}, type: require_format, formats: [avro], scope: OUTPUTS}}\n"
        for each in ("a", "b", "c, mode: Warn")
    )
    exemptions = "exemptions:\n" + "".join(
        f"  - {{contractId: totals, policyIds: [{name}], reason: x, reviewBy: {day}}}\n"
        for name, day in (("a", "2999-01-01"), ("b", "2020-01-01"))
    )
    inject = "inject: {rules: [{type: forbid_cross_join}], minVerificationOptions: {rejectUndeclaredFields: true}}\n"
    shop.write({"base.yaml": f"version: 1\n{rules}{exemptions}", "over.yaml": f"version: 1\n{inject}{rules}"})
    found = loaded(org_policy="base.yaml", org_policy_overlays=("over.yaml",))
    assert [[each.rule for each in level] for level in found.policy_verdict.findings.values()] == [
        ["b", "a", "b"],
        ["a", "c", "c"],
        [],
    ]
    assert (found.contract.rules[0].type, found.settings.reject_undeclared_fields) == ("forbid_cross_join", True)
    done = shop.launch("--org-policy", "base.yaml", command=("touch", "started"))
    assert (done.returncode, (shop.folder / "started").exists(), "expired on 2020-01-01" in done.stderr) == (
        80,
        False,
        True,
    )


ODCS = """
apiVersion: v3.1.0
kind: DataContract
id: sales
version: 2.1.0
servers:
  - {server: bq, type: bigquery, environment: prod, project: "${PROJECT:-acme}", dataset: shop}
  - {server: files, type: s3, endpointUrl: "https://storage.googleapis.com", location: "s3://lake/{model}/*.avro", format: avro}
  - {server: events, type: pubsub, project: acme}
schema:
  - name: totals
    physicalName: totals_v2
    properties:
      - {name: id, physicalType: INTEGER, logicalType: integer, required: true, classification: pii, unique: true}
      - {name: rate, physicalType: NUMBER, logicalType: number, logicalTypeOptions: {format: f32, minimum: 0}}
      - {name: lines, logicalType: array, items: {logicalType: object, properties: [{name: sku, physicalType: VARCHAR(9)}]}}
    quality: [{metric: rowCount}]
"""


@pytest.mark.parametrize(
    ("server", "location", "id_type"),
    [
        ("PROD", "acme/shop/totals_v2", "long"),
        ("files", "gs://lake/totals", "integer"),
        ("events", "projects/acme/topics/totals_v2", "integer"),
    ],
)
def test_a_bare_odcs_file(shop, server, location, id_type):
    shop.write({"contract.yaml": ODCS})
    (output,) = loaded(odcs_server=server).contract.outputs
    assert (output.location, [each.type_text for each in output.fields]) == (
        location,
        [id_type, "float", "array<struct>"],
    )
    assert (output.fields[0].nullable, output.fields[0].tags, len(output.quality)) == (False, ("pii",), 1)
    assert [each.text for field in output.fields for each in field.constraints] == ["unique", "range gte 0"]


def test_an_odcs_file_with_several_servers_needs_a_choice_or_a_location(shop):
    shop.write(
        {
            "etc/s.yaml": ODCS,
            "etc/c.yaml": "id: a\nversion: 1.0\noutputs: [{odcs: s.yaml, location: out/a, saveMode: append}]",
        }
    )
    assert loaded(contract="etc/c.yaml").contract.outputs[0][:4] == ("totals", "out/a", None, "append")
    with pytest.raises(ConfigurationError, match="choose one with --odcs-server: bq, files, events"):
        loaded(contract="etc/s.yaml")


@pytest.mark.parametrize(
    ("change", "version", "code", "shown"),
    [
        ({"schema": {"fields": [*FIELDS, {"name": "n", "type": "long"}]}}, "1.0.1", 80, "make it 1.1.0"),
        ({"schema": {"fields": [*FIELDS, {"name": "n", "type": "long"}]}}, "1.1", 0, "n: added as optional"),
        ({"schema": {"fields": [FIELDS[0] | {"nullable": True}, FIELDS[1]]}}, "1.1", 80, "id: became nullable"),
        ({"schema": {"fields": [FIELDS[0] | {"type": "BIGINT"}, FIELDS[1]]}}, "1.0", 0, "nothing breaks"),
        ({"format": "avro"}, "2.0", 0, "format is newly declared"),
        ({"format": "avro"}, "0.9", 80, "make it 2.0.0"),
        ({"derivedFrom": []}, "1.5", 80, "derivedFrom changed"),
    ],
)
def test_diff(shop, capsys, change, version, code, shown):
    shop.write({"new.yaml": json.dumps(CONTRACT | {"version": version, "outputs": [CONTRACT["outputs"][0] | change]})})
    assert cli.run(["diff", "contract.yaml", "new.yaml"]) == code
    assert shown in capsys.readouterr().out


def test_lint_of_a_platform_file_names_every_problem(shop, capsys):
    shop.write(
        {
            "p.yaml": "locked: [warn_onyl]\njobs:\n  a:\n    contrat: c\n    waivers: [{type: MISSING_INPUTS, reason: a, until: 01/02/2027}]\n"
        }
    )
    assert cli.run(["lint", "p.yaml"]) == 82
    assert [line.split(": ")[0] for line in capsys.readouterr().out.splitlines()] == [
        "p.yaml:1",
        "p.yaml:4",
        "p.yaml:5",
        "p.yaml:5",
    ]


def test_the_example_configuration_works_as_a_fleet(shop):
    for name in ("configs", "examples"):
        shutil.copytree(ROOT / name, name)
    here = {"cwd": shop.folder / "configs"}
    shop.run("python", "../examples/orders/make_data.py", **here)
    assert (
        shop.run(
            "invaract-launch", "lint", "platform.yaml", "notify.properties", "contracts/report.odcs.yaml", **here
        ).returncode
        == 0
    )
    done = shop.run(
        "invaract-launch",
        "fleet",
        "--config",
        "platform.yaml",
        "--open-lineage-config",
        "openlineage.properties",
        **here,
    )
    assert (done.returncode, done.stdout.splitlines()[-1]) == (80, "1 passed, 1 refused")
    assert ("RULE_SENSITIVE_FLOW_VIOLATION" in done.stdout, "UNFILLED" in done.stdout) == (True, False)
    assert "JOB_SUMMARY" in (shop.folder / "configs/events.jsonl").read_text()
    assert "COMPLETE" in (shop.folder / "configs/lineage.jsonl").read_text()
