"""The type of a SQL expression, where it follows plainly from its function or its operands."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from sqlglot import exp

from invaract_launch.contract.types import INTEGERS

_CASTS = {"BIGINT": "long", "INT": "long", "DOUBLE": "double", "FLOAT": "double", "TEXT": "string", "VARCHAR": "string",
          "BOOLEAN": "boolean", "DATE": "date", "TIME": "time", "TIMESTAMPTZ": "timestamp", "DECIMAL": "decimal",
          "BINARY": "binary", "VARBINARY": "binary"}  # fmt: skip
# By the name of sqlglot's class, as not every version has each of them.
_RESULTS = {
    name: kind
    for kind, names in {
        "long": "Count CountIf ApproxDistinct RowNumber Rank DenseRank Ntile Length ArraySize DateDiff TimestampDiff "
        "DatetimeDiff UnixSeconds UnixMillis UnixMicros UnixDate FarmFingerprint IntDiv StrPosition",
        "double": "Stddev StddevPop StddevSamp Variance Sqrt Ln Log Exp Rand PercentRank",
        "string": "Concat DPipe Lower Upper Initcap Trim Substring Left Right Replace Pad RegexpReplace RegexpExtract "
        "TimeToStr GroupConcat ArrayToString JSONExtractScalar JSONFormat Hex LowerHex ToBase64 MD5 Uuid Format",
        "boolean": "And Or Not Boolean StartsWith EndsWith RegexpLike LogicalAnd LogicalOr",
        "date": "CurrentDate Date DateFromParts StrToDate DateAdd DateSub LastDay",
        "timestamp": "CurrentTimestamp Timestamp StrToTime UnixToTime TimestampAdd TimestampSub TimestampTrunc",
        "null": "Null",
    }.items()
    for name in names.split()
}
_AS_FIRST_OPERAND = {
    "Paren", "Window", "Neg", "Abs", "Min", "Max", "Sum", "AnyValue", "FirstValue", "LastValue", "Lag", "Lead",
    "Nullif", "IgnoreNulls",
}  # fmt: skip
_ARITHMETIC = ("Add", "Sub", "Mul", "Mod")
_FRACTIONAL = ("Div", "SafeDivide", "Avg", "Round", "Floor", "Ceil")  # in BigQuery, even of whole numbers


def common_type(kinds: Iterable[str | None]) -> str | None:
    """The type that holds values of all those; None if there is none, or one is not known."""
    found = set(kinds) - {"null"} or {"null"}
    if len(found) > 1 and found <= {*INTEGERS, "float", "double"}:
        return "long" if found <= set(INTEGERS) else "double"
    return found.pop() if len(found) == 1 else None


def expression_type(node: Any, of_column: Callable[[Any], str | None], dialect: str) -> str | None:
    """None if it does not follow plainly. `of_column` gives the type of a column that the expression names."""
    name = type(node).__name__
    if isinstance(node, exp.Column):
        return of_column(node)
    if isinstance(node, exp.Cast):
        return _CASTS.get(node.to.this.name)
    if isinstance(node, exp.Literal):
        return _literal_type(node)
    if name in _RESULTS:
        return _RESULTS[name]
    if isinstance(node, exp.Predicate):
        return "boolean"
    if name == "Extract":
        return None if node.name.upper() in ("DATE", "TIME", "DATETIME", "EPOCH") else "long"
    operands = _deciding_operands(node, dialect)
    if operands is None:
        return None
    kind = common_type(expression_type(operand, of_column, dialect) for operand in operands if operand)
    return _result_type(name, kind)


def _literal_type(literal: Any) -> str:
    if literal.is_string:
        return "string"
    return "long" if literal.is_int else "double"


def _deciding_operands(node: Any, dialect: str) -> list[Any] | None:
    """Those whose common type decides the expression's; None for an expression that is not known."""
    name = type(node).__name__
    if name in _AS_FIRST_OPERAND:
        return [node.this]
    if name in ("Coalesce", "Greatest", "Least"):
        return [node.this, *node.expressions]
    if name in ("If", "Case"):
        return [*map(node.args.get, ("true", "false", "default")), *node.args.get("ifs", ())]
    if name in _ARITHMETIC or name == "Avg" or (name in _FRACTIONAL and dialect == "bigquery"):
        return [node.this, node.args.get("expression")]
    return None


def _result_type(name: str, operands: str | None) -> str | None:
    """What the function of that name gives for operands of that type."""
    if name in _ARITHMETIC:
        return operands if operands in (*INTEGERS, "double") else None
    if name == "Avg" and operands is None:
        return "double"
    if name in _FRACTIONAL:
        return "double" if operands in (*INTEGERS, "float", "double") else None
    return operands
