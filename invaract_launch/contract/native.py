"""Reads a contract in Invaract's own YAML format."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Collection, Iterable

from invaract_launch.contract.fields import foreign_claims, read_fields, warn_of_misplaced
from invaract_launch.contract.formats import FORMATS
from invaract_launch.contract.locations import normalise
from invaract_launch.contract.model import Catalog, Contract, Dataset
from invaract_launch.contract.reader import Reader, Section
from invaract_launch.contract.rules import RULE_TYPES, Rule
from invaract_launch.shared.spelling import nearest, scrubbed, suggestion

CONTRACT_KEYS = ("id", "version", "status", "inputs", "outputs", "rules", "customRuleTypes", "extensions")
MAX_SUGGESTIONS = 20  # each compares a name with every input's
DATASET_KEYS = (
    *"name location format saveMode schema derivedFrom type partitionOverwriteMode description".split(),
    *"catalog csv step odcs object server".split(),
)
CATALOG_KEYS = ("required", "technology", "catalogName", "location", "namespace", "table")
CSV_KEYS = ("delimiter", "sep", "quote", "escape", "header", "encoding", "nullValue", "dateFormat", "timestampFormat")
RULE_KEYS = ("type", "columns", "tags", "masks")
SAVE_MODES = ("append", "overwrite", "ignore", "error")
ROLES = ("DATA_ASSET", "SOURCE", "CONTROL")
TECHNOLOGIES = ("hive", "delta", "iceberg", "hudi", "jdbc", "glue", "bigquery", "in-memory")
_NOTES = ("id", "name", "description")  # what a rule may have besides its own keys


def read_contract(reader: Reader, from_odcs: Callable[[Section], Dataset] | None = None) -> Contract:
    top = reader.top("the contract", CONTRACT_KEYS)
    warn_of_misplaced(top)
    name = top.required("id")
    if name and not re.fullmatch(r"[a-zA-Z][a-zA-Z0-9_.-]*", name):
        top.warn("id", f"the id '{name}' should start with a letter and hold only letters, digits and _.-")
    inputs = _datasets(top, "input", (), from_odcs)
    outputs = _datasets(top, "output", inputs, from_odcs)
    if not outputs:
        top.error("outputs", "the contract has no outputs; it needs at least one")
    custom = top.mapping("customRuleTypes")
    for kind, node in custom.items():
        if not kind.strip() or node.is_null or not isinstance(node.value, str) or not node.value.strip():
            reader.error(node.line, "each entry of 'customRuleTypes' needs a rule type and a class name")
        elif kind in RULE_TYPES:
            reader.warn(node.line, f"the built-in rule '{kind}' wins over the custom one")
    own_types = tuple(kind for kind in custom if kind not in RULE_TYPES)
    extensions = {key: node.plain() for key, node in {**top.unknown, **top.mapping("extensions")}.items()}
    version, rules = read_version(top), read_rules(top, own_types)
    if top.text("status") == "draft":  # it states what a job does, however loosely; only slips are worth a warning
        reader.warnings = [each for each in reader.warnings if each.ignored]
    return Contract(name, version, inputs, outputs, rules, own_types, extensions, reader.name, reader.finish())


def read_version(top: Section) -> tuple[int, int, int]:
    text = top.required("version")
    numbers = re.fullmatch(r"(\d{1,18})\.(\d{1,18})(?:\.(\d{1,18}))?", text)
    if text and not numbers:
        top.error("version", f"the version must look like 1.0 or 1.0.0, not '{text}'")
    major, minor, patch = map(int, numbers.groups("0") if numbers else "000")
    return major, minor, patch


def read_rules(parent: Section, custom: Iterable[str] = ()) -> tuple[Rule, ...]:
    rules = []
    for section in parent.sections("rules", "this rule", RULE_KEYS):
        kind = section.required("type")
        if kind not in RULE_TYPES:
            if kind not in custom and (meant := nearest(kind, RULE_TYPES)):
                section.error("type", f"unknown rule type '{kind}'; did you mean '{meant}'?")
            rules.append(Rule(kind))
            continue
        keys = RULE_TYPES[kind].keys
        lists = {key: section.tags(key) if key == "tags" else section.texts(key) or () for key in keys}
        if keys and not lists[keys[0]]:
            section.error(keys[0], f"the rule '{kind}' needs '{keys[0]}': a list that is not empty")
        for key, node in {**section.nodes, **section.unknown}.items():
            if key not in ("type", *keys, *_NOTES) and (key in RULE_KEYS or not nearest(key, RULE_KEYS)):
                section.reader.warn(node.key_line, f"the rule '{kind}' takes no '{key}', so that is not checked", True)
        rules.append(Rule(kind, **lists))
    return tuple(rules)


def _datasets(
    top: Section, role: str, inputs: tuple[Dataset, ...], from_odcs: Callable[[Section], Dataset] | None
) -> tuple[Dataset, ...]:
    datasets: dict[str, Dataset] = {}
    locations: set[str] = set()
    names = {each.name for each in inputs}
    for section in top.sections(f"{role}s", f"this {role}", DATASET_KEYS):
        dataset = _dataset(section, from_odcs(section) if from_odcs and "odcs" in section else None)
        if dataset.name and dataset.name in datasets:
            section.error("name", f"two {role}s are named '{dataset.name}'")
        datasets[dataset.name] = dataset
        if role == "input":
            for key in (each for each in ("saveMode", "derivedFrom", "partitionOverwriteMode") if each in section):
                section.warn(key, f"'{key}' is about writing, so it is not checked for an input", True)
            continue
        if dataset.location and normalise(dataset.location) in locations:
            section.warn("location", f"two outputs are at '{dataset.location}'")
        locations.add(normalise(dataset.location))
        if dataset.role == "SOURCE":
            section.warn("type", "an output should not have the type SOURCE")
        for source in dataset.derived_from or ():
            if source not in names:
                meant = suggestion(source, names) if len(top.reader.errors) < MAX_SUGGESTIONS else ""
                section.error("derivedFrom", f"'derivedFrom' names no input: '{source}'{meant}")
    return tuple(datasets.values())


def _dataset(section: Section, base: Dataset | None) -> Dataset:
    """What the entry itself says wins over its ODCS object, if it has one."""
    if "schema" in section.nodes and "schema" not in section:
        section.error("schema", "'schema' is empty; give it 'fields', or remove it")
    schema = section.section("schema", ["fields"])
    if schema and "fields" not in schema.nodes:
        schema.error(None, "'schema' has no 'fields'")
    warn_of_misplaced(section)
    if schema:
        warn_of_misplaced(schema)
    dataset = Dataset(
        name=section.text("name") or "" if base else section.required("name"),
        location=scrubbed(section.text("location") or "" if base else section.required("location")),
        format=_known(section, "format", FORMATS),
        save_mode=_known(section, "saveMode", SAVE_MODES),
        fields=read_fields(schema, "fields") if schema else (),
        derived_from=section.texts("derivedFrom"),
        role=section.choice("type", ROLES),
        overwrite_mode=section.choice("partitionOverwriteMode", ("static", "dynamic")),
        description=str(section.nodes["description"].plain()).strip() if "description" in section else None,
        catalog=_catalog(section),
        csv=_csv(section),
        step=section.text("step"),
        quality=foreign_claims(section) + (foreign_claims(schema) if schema else ()),
        line=section.line,
    )
    if base:
        dataset = Dataset._make(own or other for own, other in zip(dataset, base))._replace(
            derived_from=dataset.derived_from, quality=dataset.quality + base.quality
        )
    if not dataset.fields:
        section.warn(None, f"'{dataset.name}' declares no fields, so its columns are not checked")
    if dataset.overwrite_mode and not dataset.partition_keys:
        section.warn("partitionOverwriteMode", "'partitionOverwriteMode' has no effect without partition keys", True)
    if dataset.csv and dataset.format != "csv":
        section.warn("csv", f"'{dataset.name}' has CSV options, but its format is not csv")
    return dataset


def _known(section: Section, key: str, known: Collection[str]) -> str | None:
    text = section.text(key)
    if text and text.lower() not in known:
        section.warn(key, f"unknown {key} '{text}'{suggestion(text, known)}")
    return text and text.lower()


def _catalog(dataset: Section) -> Catalog | None:
    section = dataset.section("catalog", CATALOG_KEYS)
    if section is None:
        return None
    section.required("required")
    catalog = Catalog(
        bool(section.flag("required")),
        _known(section, "technology", TECHNOLOGIES),
        section.text("catalogName"),
        scrubbed(section.text("location") or "") or None,
        section.texts("namespace"),
        section.text("table"),
    )
    if section.flag("required") is False and any(catalog[1:]):
        section.warn("required", "the catalog's details are not checked unless it is required", True)
    return catalog


def _csv(dataset: Section) -> tuple[tuple[str, str], ...]:
    section = dataset.section("csv", CSV_KEYS, strict=True)
    if section is None:
        return ()
    options = {key: text.replace("\\t", "\t") for key in CSV_KEYS if (text := section.raw(key)) is not None}
    if "sep" in options and options.setdefault("delimiter", options["sep"]) != options.pop("sep"):
        section.error("sep", "'sep' and 'delimiter' are one option, and they differ")
    if options.get("delimiter") == "":
        section.error("delimiter", "the delimiter is empty")
    elif len(options.get("delimiter", "")) > 1:
        section.warn("delimiter", "the delimiter is longer than one character")
    for key in ("quote", "escape"):
        if len(options.get(key, "x")) != 1:
            section.error(key, f"'{key}' must be one character")
    for key in ("dateFormat", "timestampFormat"):
        unquoted = re.sub(r"'[^']*'", "", options.get(key, ""))
        if re.search(r"[bCfIijJloPrRtTU'#{}]", unquoted) or options.get(key) == "":
            section.error(key, f"'{key}' must be a Java date pattern, such as yyyy-MM-dd'T'HH:mm:ss")
    if "header" in options:
        options["header"] = str(section.flag("header")).lower()
    if "encoding" in options:
        try:
            options["encoding"] = codecs.lookup(options["encoding"]).name
        except (LookupError, ValueError):
            section.error("encoding", f"unknown encoding '{options['encoding']}'")
    return tuple(options.items())
