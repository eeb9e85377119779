"""Every setting, declared once. That gives its flag, its variable, its key in the platform file and its docs row."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any

from invaract_launch.errors import ConfigurationError
from invaract_launch.records import NamedTuple
from invaract_launch.shared.spelling import SWITCH_WORDS, suggestion

VARIABLE_PREFIX = "INVARACT_LAUNCH_"
SWITCH, TEXT, LIST, PAIRS, OPTIONS = "switch", "text", "list", "pairs", "options"
# Whether `--invaract_<name>` among the job's arguments sets it: always, or only until the platform names a contract.
ALWAYS, UNLESS_GOVERNED = "always", "unless governed"
_FOR_THE_ENTRY_SCRIPT = f"{VARIABLE_PREFIX}PY_FILE"
_JAVA_ONLY = ("checker_jar", "java", "java_options", "registry_client_class", "compute_fingerprint")


class Setting(NamedTuple):
    kind: str
    value_name: str
    help: str
    upstream: str | None = None
    is_path: bool = False  # in a platform file, it is relative to that file
    choices: tuple[str, ...] = ()
    endings: tuple[str, ...] = ()

    @property
    def default(self) -> Any:
        return False if self.kind == SWITCH else None if self.kind == TEXT else ()


def _switch(help: str, upstream: str | None = None) -> Any:
    return Setting(SWITCH, "", help, upstream)


def _text(value_name: str, help: str, upstream: str | None = None, kind: str = TEXT, **limits: tuple[str, ...]) -> Any:
    return Setting(kind, value_name, help, upstream, value_name.startswith(("FILE", "REF", "PATH", "FOLDER")), **limits)


class Settings:
    contract: str | None = _text("REF", "The contract: a path, gs://, s3:// or registry://id@version", UNLESS_GOVERNED)
    check_only: bool = _switch("Check, and hand the pipeline to no runner", ALWAYS)
    check_first: bool = _switch("Make a fenced check of the whole command, and start it unless that is refused")
    trial: bool = _switch("Also run the job's functions on sample rows; implies --check-only")
    sample: tuple[tuple[str, str], ...] = _text("NAME=FILE", "A trial's rows for that input; repeatable", kind=OPTIONS)
    infer: bool = _switch("Draft a contract instead of enforcing one", UNLESS_GOVERNED)
    draft: str | None = _text("FILE", "Write the draft there, unless the file exists; implies --infer")
    warn_only: bool = _switch("Report violations and let the job run")
    result: str | None = _text("FILE", "Write the result there as JSON, on every exit")
    report: tuple[str, ...] = _text(
        "FILE", "Write a report there: .html, or JUnit .xml; repeatable", kind=LIST, endings=(".html", ".htm", ".xml")
    )
    trusted_steps: tuple[str, ...] = _text(
        "A,B*", "Steps that may end the pipeline or have side effects", UNLESS_GOVERNED, LIST
    )
    reject_undeclared_inputs: bool = _switch("Refuse a read that the contract does not declare", ALWAYS)
    reject_undeclared_fields: bool = _switch("Refuse a column that the contract does not declare", ALWAYS)
    role_consistency: bool = _switch("Refuse a CONTROL input whose data reaches an output column", ALWAYS)
    reject_unchecked: bool = _switch("Refuse if anything is listed as unchecked")
    rows: str | None = _text(
        "MODE", "Row checks: enforce (the default), warn or off", choices=("enforce", "warn", "off")
    )
    quarantine: str | None = _text("FOLDER", "Put bad rows in that folder or URI, and write the rest")
    max_quarantined: str | None = _text("N|N%", "Fail a batch job with more of an output's rows there (default: 5%)")
    static_data_quality: bool = _switch("Has no effect: a constant that breaks a constraint is always refused", ALWAYS)
    runtime_data_quality: bool = _switch("Refuse if a constraint of an output cannot be enforced", ALWAYS)
    location_root: str | None = _text("URI", "Anchor the contract's relative locations there")
    var: tuple[tuple[str, str], ...] = _text(
        "NAME=VALUE", "Fills ${NAME} in locations and files; repeatable", kind=OPTIONS
    )
    multi_pipeline: bool = _switch("Judge missing inputs and outputs over all the job's pipelines, at exit")
    allow_no_pipeline: bool = _switch("Exiting 0 without running a pipeline is fine")
    allow_write: tuple[str, ...] = _text("PATH", "Let a check write there; repeatable", kind=LIST)
    allow_network: bool = _switch("Let a check reach the network; covered changes are still skipped")
    allow_driver_writes: bool = _switch("No fence, skipping or look-ahead: the job's own code may change anything")
    beam_option: tuple[tuple[str, str], ...] = _text("NAME=VALUE", "Force a Beam option; repeatable", kind=OPTIONS)
    delegate: str | None = _text("RUNNER", "Replace the job's runner, even one set in code", ALWAYS)
    config: str | None = _text("FILE", "The platform file")
    job: str | None = _text("NAME", "The job's entry in the platform file")
    org_policy: str | None = _text("FILE", "The organisation's policy for contracts", ALWAYS)
    org_policy_overlays: tuple[str, ...] = _text("FILE,FILE", "Further policies, on top of that one", ALWAYS, LIST)
    location_map: str | None = _text("FILE", "A .properties file that resolves ref:// locations", UNLESS_GOVERNED)
    location_url: str | None = _text("URL", "A service that resolves the other ref:// locations", UNLESS_GOVERNED)
    location_token_env: str | None = _text("VARIABLE", "Holds the location service's bearer token", UNLESS_GOVERNED)
    registry_url: str | None = _text("URL", "The contract registry", UNLESS_GOVERNED)
    registry_token_env: str | None = _text("VARIABLE", "Holds the registry's bearer token")
    odcs_server: str | None = _text("NAME", "The server, or environment, to take from ODCS files that have several")
    notify_config: str | None = _text("FILE", "A .properties file that says where events go", ALWAYS)
    job_id: str | None = _text("ID", "The job's stable identity in events", ALWAYS)
    job_attributes: tuple[tuple[str, str], ...] = _text("K=V,K=V", "Copied into every event", ALWAYS, PAIRS)
    contract_metadata: tuple[tuple[str, str], ...] = _text("K=V,K=V", "A draft's extensions", ALWAYS, PAIRS)
    open_lineage_url: str | None = _text("URL", "Send OpenLineage events there", ALWAYS)
    open_lineage_config: str | None = _text("FILE", "A .properties file of OpenLineage settings", ALWAYS)
    open_lineage_namespace: str | None = _text("NAME", "The job's OpenLineage namespace", ALWAYS)
    quiet: bool = _switch("Print nothing on a pass")
    debug: bool = _switch("Print the traceback of an internal error, which may quote the job's data")
    log_format: str | None = _text("FORMAT", "console (the default) or json", choices=("console", "json"))
    log_file: str | None = _text("FILE", "Log there; only refusals and errors still go to stderr")
    termination_log: str | None = _text("FILE", "Write a one-line verdict there at exit, as for /dev/termination-log")

    def __init__(self, values: Mapping[str, Any]) -> None:
        vars(self).update({name: values.get(name, setting.default) for name, setting in SETTINGS.items()})
        self.check_only |= self.trial

    @property
    def is_drafting(self) -> bool:
        return self.infer or bool(self.draft)

    @property
    def never_stops_the_job(self) -> bool:
        return (self.warn_only or self.is_drafting) and not self.check_only


SETTINGS = {name: each for name, each in vars(Settings).items() if isinstance(each, Setting)}


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def parse_value(name: str, texts: Iterable[str], split: bool = True) -> Any:
    """A setting's value from its texts; None if they are blank. Raises ValueError, saying what is wrong."""
    setting, texts = SETTINGS[name], [text.strip() for text in texts if text.strip()]
    if not texts:
        return None
    if setting.kind == SWITCH:
        switch = SWITCH_WORDS.get(texts[-1].lower())
        if switch is None:
            raise ValueError(f"must be true or false, not '{texts[-1]}'")
        return switch
    if name == "max_quarantined" and not re.fullmatch(r"\d{1,18}|(100|\d?\d(\.\d+)?) ?%", texts[-1]):
        raise ValueError(f"must be a number of rows, or a percentage such as 5%, not '{texts[-1]}'")
    if name == "rows" and texts[-1].lower() == "false":  # as YAML tools write `off`
        return "off"
    if setting.kind == TEXT:
        if setting.choices and texts[-1].lower() not in setting.choices:
            raise ValueError(f"must be {' or '.join(setting.choices)}, not '{texts[-1]}'")
        return texts[-1].lower() if setting.choices else texts[-1]
    separator = "," if split and "," in setting.value_name else "\n"
    items = [item.strip() for text in texts for item in text.split(separator) if item.strip()]
    if setting.endings and not all(item.lower().endswith(setting.endings) for item in items):
        raise ValueError(f"must end in {' or '.join(setting.endings)}")
    if setting.kind == LIST:
        return tuple(items)
    pairs = tuple((key.strip().lstrip("-"), value) for key, _, value in (item.partition("=") for item in items))
    if not all("=" in item and key for item, (key, _) in zip(items, pairs)):
        raise ValueError("must be NAME=VALUE")
    if setting.kind == PAIRS and len(dict(pairs)) < len(pairs):
        raise ValueError("gives one key twice")
    return pairs


def parse_all(texts: Mapping[str, list[str]], spell: Any, problems: list[str]) -> dict[str, Any]:
    """Values by name, from one source that spells each name as `spell` does."""
    values = {}
    for name, given in texts.items():
        if name not in SETTINGS:
            problems.append(f"unknown setting {spell(name)}{suggestion(spell(name), map(spell, SETTINGS))}")
            continue
        try:
            if (value := parse_value(name, given)) is not None:
                values[name] = value
        except ValueError as error:
            problems.append(f"{spell(name)} {error}")
    return values


def texts_of(settings: Mapping[str, Any]) -> dict[str, list[str]]:
    """Settings given as Python values, as the texts that a command line would give."""

    def texts(value: Any) -> list[str]:
        if isinstance(value, Mapping):
            return [f"{key}={each}" for key, each in value.items()]
        return list(map(str, value if isinstance(value, (list, tuple, set)) else [value]))

    return {name: texts(value) for name, value in settings.items() if value is not None}


def from_environment(environment: Mapping[str, str], problems: list[str]) -> dict[str, Any]:
    texts = {
        key[len(VARIABLE_PREFIX) :].lower(): [text]
        for key, text in environment.items()
        if key.startswith(VARIABLE_PREFIX) and key != _FOR_THE_ENTRY_SCRIPT
    }
    return parse_all(texts, lambda name: VARIABLE_PREFIX + name.upper(), problems)


def from_job(given: Mapping[str, str], platform: Mapping[str, Any], notices: list[str]) -> dict[str, Any]:
    """Upstream's `--invaract_*` options, which rank below everything that the platform sets."""
    spelt = {("dry_run" if name == "infer" else name): name for name, each in SETTINGS.items() if each.upstream}
    problems = [
        f"unknown setting --invaract_{name}{suggestion(f'--invaract_{name}', (f'--invaract_{each}' for each in spelt))}"
        for name in given
        if name not in spelt and name not in _JAVA_ONLY
    ]
    notices += [
        f"--invaract_{name} is ignored: there is no Java checker, and no fingerprint"
        for name in given
        if name in _JAVA_ONLY
    ]
    option = {name: f"--invaract_{each}" for each, name in spelt.items()}
    values = parse_all({spelt[name]: [text] for name, text in given.items() if name in spelt}, option.get, problems)
    if problems:
        raise ConfigurationError("\n".join(problems))
    is_governed = platform.get("contract")
    ignored = [
        name for name in values if name in platform or (is_governed and SETTINGS[name].upstream == UNLESS_GOVERNED)
    ]
    notices += [
        f"the job's {option[name]} is ignored: the platform decides that"
        for name in ignored
        if values[name] != platform.get(name, False)
    ]
    return {name: value for name, value in values.items() if name not in ignored}
