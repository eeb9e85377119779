"""Changes to a live pipeline's graph, which keep every old step's name and coder and can all be undone."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

from invaract_launch.pipeline.steps import descendants


class Surgery:
    def __init__(self, pipeline: Any) -> None:
        self.pipeline = pipeline
        self._undo: list[Callable[[], object]] = []

    def apply(self, inputs: Any, transform: Any, beside: Any, suffix: str) -> Any:
        """Adds a step just before another, as its sibling: one inside it would vanish if a runner replaced that."""
        parent, pipeline = beside.parent, self.pipeline
        label = f"{beside.full_label} ({suffix})"
        while label in pipeline.applied_labels:  # another launcher has been here
            label += "+"
        count, depth = len(parent.parts), len(pipeline.transforms_stack)
        pipeline.transforms_stack.append(parent)
        try:
            return inputs | label.removeprefix(f"{parent.full_label}/") >> transform
        finally:
            del pipeline.transforms_stack[depth:]
            for part in parent.parts[count:]:
                parent.parts.remove(part)
                parent.parts.insert(parent.parts.index(beside), part)
                self._undo.append(lambda part=part: self._remove(part))  # type: ignore[misc]

    def _remove(self, part: Any) -> None:
        part.parent.parts.remove(part)
        self.pipeline.applied_labels.difference_update(each.full_label for each in descendants(part))

    def rewire(self, node: Any, old: Any, new: Any) -> None:
        """Rewiring a composite alone would guard nothing: its leaves are what runs."""
        for each in descendants(node):
            inputs, sides = dict(each.main_inputs), each.side_inputs
            if any(value is old for value in inputs.values()):
                each.replace_inputs({tag: new if value is old else value for tag, value in inputs.items()})
                self._undo.append(lambda each=each, inputs=inputs: each.replace_inputs(inputs))  # type: ignore[misc]
            if any(side.pvalue is old for side in sides):
                each.replace_side_inputs([_viewing(side, new) if side.pvalue is old else side for side in sides])
                self._undo.append(lambda each=each, sides=sides: each.replace_side_inputs(sides))  # type: ignore[misc]

    def stand_in(self, node: Any, new: Any) -> None:
        """Gives the node a new main input, with the same schema, coder and windows as its old one."""
        old = node.inputs[0]
        new.element_type, new.is_bounded, new._windowing = old.element_type, old.is_bounded, old.windowing
        new.requires_deterministic_key_coder = old.requires_deterministic_key_coder
        self.rewire(node, old, new)

    def undo(self) -> None:
        while self._undo:
            self._undo.pop()()


def _viewing(side: Any, collection: Any) -> Any:
    view = copy.copy(side)
    view.pvalue = collection
    return view
