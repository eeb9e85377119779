"""Marks: facts about a value that travel with its lineage, though they name no input column.

A mark is an `Origin` whose dataset starts with a NUL, as no real one does. So whatever is computed from a marked value
is marked too, and a mark that only steers a branch becomes indirect, with no code of its own in any operation.
"""

from __future__ import annotations

from invaract_launch.plan import Origin

# Kinds of mark, each with what its path holds.
ABSENT = "\0absent"  # the default for a key that looks misspelt: the key
ANSWER = "\0answer"  # an HTTP POST's answer: the call's site
HTTP_METHOD = "\0method"  # a request that has not been sent yet: its method
MATCHED = "\0matched"  # a matched file's path: the real datasets
WRITTEN_AS = "\0written as"  # a line of text: an option and its value

# Marks with no path.
BREACH = Origin(ABSENT, direct=False)  # a value that only an input which breaks its contract leads to
SILENT = Origin(ABSENT, direct=False, incidental=True, computed=True)  # an error that has no message
AS_TEXT = frozenset([Origin("\0text")])  # a date or a decimal that is text, though its input gives objects
MADE = frozenset([Origin("\0made")])  # in a Scalar's `excludes`: it is a date or a Decimal itself, and not its text
MADE_BY_THE_JOB = frozenset([Origin("\0created")])  # an element that the job creates, and so no constant
# A library's object for a temporary file or its path. Any text that is made from one inherits its dependencies, so a
# Scalar that still starts with the folder has the mark in its `excludes` too.
TEMPORARY = Origin("\0temporary")


def is_mark(origin: Origin) -> bool:
    return origin.dataset.startswith("\0")
