"""Declared fields against the columns that a read or a write has."""

from __future__ import annotations

from invaract_launch.check.case import UNCHECKED, VIOLATION, WARNING, Case, Flag, Flags
from invaract_launch.contract.model import Dataset, Field
from invaract_launch.contract.types import ANY, FLOATS, INTEGERS, render_type, satisfies
from invaract_launch.plan import ALWAYS, ASSUMED, SOMETIMES, UNSURE, Column
from invaract_launch.spelling import nearest
from invaract_launch.tuples import NamedTuple

# JSON and CSV have no such types, so their values travel as strings.
_WRITTEN_AS_TEXT = ("date", "time", "timestamp", "timestamp_ntz", "decimal", "binary", "json", "geography", "interval")


class Comparison(NamedTuple):
    case: Case
    step: int
    dataset: Dataset
    location: str | None
    side: str  # INPUT or OUTPUT
    stated: bool  # by a schema, as opposed to found by the analysis
    is_text: bool = False

    def run(self, fields: tuple[Field, ...], record: Column, prefix: str = "") -> Flags:
        columns = {each.name: each for each in record.members or ()}
        declared = {field.name for field in fields}
        extra = [name for name in columns if name not in declared]
        for field in fields:
            column, name = columns.get(field.name), prefix + field.name
            if column is None:
                yield from self._absent(field, name, record, extra)
            else:
                yield from self._presence(field, name, column)
                yield from self._type(field, name, column)
                yield from self._nullability(field, name, column)
        if self.case.strictness.reject_undeclared_fields:
            yield from self._undeclared([columns[name] for name in extra], record, prefix)

    def _flag(
        self,
        level: int,
        code: str,
        name: str,
        at: Column,
        message: str,
        remedy: str,
        expected: str | None = None,
        actual: str | None = None,
    ) -> Flag:
        site = (
            None if self.stated else at.gap.site if code == "UNVERIFIABLE_WRITE" and at.gap and at.gap.site else at.site
        )
        return self.case.flag(
            level,
            code.replace("*", self.side),
            self.step,
            message,
            remedy,
            site,
            column=name,
            location=self.location,
            expected=expected,
            actual=actual,
        )

    def _unknown(self, name: str, at: Column, doubt: str) -> Flag:
        remedy = (
            f"Declare the columns and types of the input that '{name}' comes from, set it plainly (as in "
            "int(...) or str(...)), or declare it as 'type: any'."
        )
        level, code = (
            (VIOLATION, "UNVERIFIABLE_WRITE") if self.side == "OUTPUT" else (UNCHECKED, "INPUT_FIELD_TYPE_MISMATCH")
        )
        return self._flag(
            level, code, name, at, f"'{name}' of '{self.dataset.name}' cannot be checked: {doubt}", remedy
        )

    def _absent(self, field: Field, name: str, record: Column, extra: list[str]) -> Flags:
        if record.rest:
            if field.required or field.type.type != ANY:
                yield self._unknown(
                    name,
                    record._replace(gap=record.rest),
                    f"nothing shows that it is set, given {self.case.why(record.rest)}",
                )
            return
        meant = nearest(field.name, extra) if len(extra) < 1000 else None
        hint = f"; there is a '{meant}'" if meant else ""
        fix = (
            f"Rename '{meant}' to '{field.name}'"
            if meant
            else f"Add '{name}' to the {'data' if self.side == 'INPUT' else 'schema' if self.stated else 'rows'}"
        )
        if field.required or (meant and self.side == "OUTPUT"):
            message = (
                f"'{self.dataset.name}' {'requires' if field.required else 'declares'} '{name}', which is not "
                f"there{hint}"
            )
            at = next((each for each in record.members or () if each.name == meant), record)
            yield self._flag(
                VIOLATION if field.required else WARNING,
                "MISSING_*_FIELD",
                name,
                at,
                message,
                f"{fix}, or make it optional in the contract.",
                field.type_text,
                "(absent)",
            )

    def _presence(self, field: Field, name: str, column: Column) -> Flags:
        if not field.required or column.presence == ALWAYS:
            return
        if column.presence == ASSUMED:
            yield self._flag(
                UNCHECKED, "MISSING_*_FIELD", name, column, f"'{name}' is there only if the input has it", ""
            )
        elif column.presence == SOMETIMES:
            how = "some of its files lack it" if self.side == "INPUT" else "one path through the code leaves it out"
            remedy = (
                f"Set '{name}' {'in every file' if self.side == 'INPUT' else 'on every path'}, or make it "
                "optional in the contract."
            )
            yield self._flag(
                VIOLATION,
                "MISSING_*_FIELD",
                name,
                column,
                f"'{self.dataset.name}' requires '{name}', but {how}",
                remedy,
                field.type_text,
                "(sometimes absent)",
            )
        else:
            yield self._unknown(name, column, "it is not clear that every row has it")

    def _type(self, field: Field, name: str, column: Column) -> Flags:
        kinds = str(column.type).split("|")
        if not self.stated and not set(kinds).isdisjoint(FLOATS):  # as in `total / count if count else 0`
            column = column._replace(type="|".join(each for each in kinds if each not in INTEGERS))
        fits = column.type == "null" or satisfies(column, field.type, ordered=self.stated)
        found, wanted = render_type(column), str(field.type.type).partition("(")[0].partition("|")[0]
        if self.is_text and not self.stated and wanted == "string":
            fits = fits or all(each.startswith(_WRITTEN_AS_TEXT[:5]) for each in kinds) or fits
        is_guess = (
            self.side == "INPUT"
            and column.any_width
            and column.type in ("long", "double")
            and wanted in ("float", "double", "decimal", "long", "integer")
        )
        as_text = (
            self.is_text
            and wanted in _WRITTEN_AS_TEXT
            and column.type in ("string", "timestamp", *(["double"] if wanted == "decimal" else []))
        )
        if wanted == "map" and column.type == "struct" and not self.stated:  # a dict serves as either
            if field.type.members:
                message = f"'{name}' is a dict; that it is a {field.type_text} is not checked"
                yield self._flag(UNCHECKED, "*_FIELD_TYPE_MISMATCH", name, column, message, "")
        elif fits is None:
            inner = next((each for each in column.members or () if each.gap), column)
            yield self._unknown(
                name, inner, f"its type is not known, given {self.case.why(inner.gap or inner.rest or column.rest)}"
            )
        elif not fits and (is_guess or as_text):
            yield self._flag(
                UNCHECKED,
                "*_FIELD_TYPE_MISMATCH",
                name,
                column,
                f"'{name}' is held as {found}; that it is a valid {field.type_text} is not checked",
                "",
            )
        elif not fits:
            message = f"'{name}' is {found}, but '{self.dataset.name}' declares {field.type_text}"
            yield self._flag(
                VIOLATION,
                "*_FIELD_TYPE_MISMATCH",
                name,
                column,
                message,
                f"Make '{name}' {field.type_text}, or declare it as {found} in the contract.",
                field.type_text,
                found,
            )
        elif column.any_width and wanted in ("byte", "short", "integer") and "|" not in str(field.type.type):
            yield self._flag(
                UNCHECKED,
                "*_FIELD_TYPE_MISMATCH",
                name,
                column,
                f"'{name}' is a whole number; that it fits in {field.type_text} is not checked",
                "",
            )
        elif field.properties and column.type == "struct" and column.members is not None:
            yield from self.run(field.properties, column, f"{name}.")
        elif field.properties and column.type != "null":
            yield self._flag(
                UNCHECKED,
                "*_FIELD_TYPE_MISMATCH",
                name,
                column,
                f"the 'properties' of '{name}' are not checked; write its type as array<struct<...>>",
                "",
            )

    def _nullability(self, field: Field, name: str, column: Column) -> Flags:
        if field.nullable or column.nullable is False:
            return
        code, declared = "*_FIELD_NULLABILITY_MISMATCH", f"'{self.dataset.name}' declares '{name}' as never null"
        if column.plain_none or (self.stated and column.nullable):
            fix = (
                "Mark it non-null in the schema (nullable=False, or mode REQUIRED)"
                if self.stated
                else "Give it a value on every path"
            )
            message = f"{declared}, but {'its schema allows nulls' if self.stated else 'the code sets it to None'}"
            level = WARNING if self.side == "INPUT" else VIOLATION
            yield self._flag(
                level,
                code,
                name,
                column,
                message,
                f"{fix}, or add 'nullable: true' in the contract.",
                "not null",
                "nullable",
            )
            if level == VIOLATION:
                return
        yield self._flag(UNCHECKED, code, name, column, f"{declared}, which only the data can show", "")

    def _undeclared(self, columns: list[Column], record: Column, prefix: str) -> Flags:
        for column in columns:
            name, level = prefix + column.name, {ASSUMED: WARNING, UNSURE: UNCHECKED}.get(column.presence, VIOLATION)
            message = f"'{self.dataset.name}' does not declare '{name}'"
            yield self._flag(
                level,
                "UNDECLARED_*_COLUMN",
                name,
                column,
                message,
                f"Drop '{name}', or declare it in the contract.",
                "(absent)",
                render_type(column),
            )
        if record.rest:
            yield self._flag(
                UNCHECKED,
                "UNDECLARED_*_COLUMN",
                prefix + "*",
                record,
                f"there may be undeclared columns, given {self.case.why(record.rest)}",
                "",
            )
