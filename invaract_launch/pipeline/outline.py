"""Reads the outline of a live pipeline: its steps, and where it reads and writes."""

from __future__ import annotations

import os
from collections.abc import Container, Iterator
from typing import Any

import apache_beam
from apache_beam.options.pipeline_options import GoogleCloudOptions, StandardOptions
from apache_beam.transforms.external import ExternalTransform

from invaract_launch.errors import CheckNotRun
from invaract_launch.pipeline import connectors
from invaract_launch.pipeline.connectors import Sink, Source, bigquery, external, files
from invaract_launch.pipeline.connectors.table import connector_of
from invaract_launch.pipeline.sites import site_of
from invaract_launch.pipeline.steps import kind_of, parts_of
from invaract_launch.plan import Gap, Plan, Read, Step

OLDEST_BEAM = (2, 55)
MAX_STEPS = 100_000
COMPUTED_FILES = Gap("the job computes the names of the files that it reads")
_KEEPS_ELEMENTS = ("Reshuffle", "Flatten", "WindowInto", "Filter", "Distinct")


class Survey:
    """A pipeline's steps, sources and sinks. The transforms named in `modelled` each count as one step."""

    def __init__(self, pipeline: Any, runner: Any, modelled: Container[str | None], eager: bool = False) -> None:
        self._modelled = modelled
        version = apache_beam.__version__
        if tuple(map(int, version.split(".")[:2])) < OLDEST_BEAM:
            raise CheckNotRun(f"the job uses Beam {version}, and the check needs 2.55 or later")
        self._ends: dict[Any, Source | Sink | None] = {}
        self.parts = parts_of(pipeline, lambda node, name: bool(self._end_of(node, name)) or name in self._modelled)
        if len(self.parts) > MAX_STEPS:
            raise CheckNotRun(f"the pipeline has more than {MAX_STEPS:,} steps")
        self.kinds = list(map(kind_of, self.parts))
        self.sources: dict[int, Source] = {}
        self.sinks: dict[int, Sink] = {}
        for index, part in enumerate(self.parts):
            end = self._end_of(part.node, part.name)
            if isinstance(end, Source):
                self.sources[index] = self._traced(index, end) if end.follows_input else end
            elif end:
                self.sinks[index] = _with_form(end)
        self.outline = Plan(
            self._steps(),
            self.reads(),
            tuple(write._replace(step=index) for index, sink in self.sinks.items() for write in sink.writes),
            type(runner).__name__,
            os.getcwd(),
            connectors.known(_option(pipeline, GoogleCloudOptions, "project")),
            _option(pipeline, GoogleCloudOptions, "job_name"),
            version,
            bool(_option(pipeline, StandardOptions, "streaming")) or not all(map(_is_bounded, self.parts)),
            eager,
        )

    def _end_of(self, node: Any, name: str | None) -> Source | Sink | None:
        """The source or sink that the node is, if it is one."""
        if node not in self._ends:
            reader = connector_of(name) if name and name not in self._modelled else None
            if not (reader or node.parts or name in self._modelled) and isinstance(node.transform, ExternalTransform):
                reader = external.of_external
            self._ends[node] = reader(node.transform, node) if reader else None
        return self._ends[node]

    def _steps(self) -> tuple[Step, ...]:
        feeders = [
            tuple(dict.fromkeys(index for index, _ in (*part.inputs, *part.sides.values()))) for part in self.parts
        ]
        consumed = {index for each in feeders for index in each}
        return tuple(
            Step(
                part.label,
                self.kinds[index],
                site_of(part.node),
                feeders[index],
                index not in consumed,
                len(part.inputs),
            )
            for index, part in enumerate(self.parts)
        )

    def reads(self) -> tuple[Read, ...]:
        return tuple(read._replace(step=index) for index, source in self.sources.items() for read in source.reads)

    def _traced(self, index: int, source: Source) -> Source:
        """A read whose elements name its data is followed back to the list, or the match, that they come from."""
        template = source.reads[0]
        found = list(self._named_reads(index, template))
        if not found:
            return source._replace(reads=[template._replace(gap=COMPUTED_FILES)], pattern=None)
        reads = list(dict.fromkeys(read for read, _ in found))
        _, pattern = found[0]
        return source._replace(reads=reads, pattern=pattern if len(reads) == 1 else None)

    def _named_reads(self, index: int, template: Read) -> Iterator[tuple[Read, str | None]]:
        """A read like the template, with its file pattern, for each name that can enter the step."""
        pending = [(feeder, True) for feeder, _ in self.parts[index].inputs]
        seen = set()
        while pending:
            at, is_unchanged = pending.pop()
            if (at, is_unchanged) in seen:
                continue
            seen.add((at, is_unchanged))
            part, before = self.parts[at], self.sources.get(at)
            if before and before.gives == connectors.MATCHES:  # the analysis confirms that the paths are kept
                for read in before.reads:
                    yield template._replace(location=read.location, gap=read.gap), before.pattern
            elif part.name == "transforms.core.Create" and is_unchanged:
                for element in part.node.transform.values:
                    yield _named_by(element, template)
            elif part.inputs and not before:
                is_unchanged = is_unchanged and self.kinds[at] in _KEEPS_ELEMENTS
                pending += [(feeder, is_unchanged) for feeder, _ in part.inputs]
            else:
                yield template._replace(gap=COMPUTED_FILES), None


def _is_bounded(part: Any) -> bool:
    return all(getattr(each, "is_bounded", True) for each in part.node.inputs)


def _with_form(sink: Sink) -> Sink:
    """Tells each write how its elements come, which a row check must know."""
    takes = "other" if sink.coder or sink.file_sinks else sink.takes.name.lower()
    return sink._replace(writes=[each._replace(takes=each.takes or takes, header=sink.header) for each in sink.writes])


def _option(pipeline: Any, group: type, name: str) -> Any:
    """A view parses the flags again, so one is made only if Beam has not made it already."""
    parsed = pipeline._options._all_options
    return parsed[name] if name in parsed else getattr(pipeline._options.view_as(group), name)


def _named_by(element: Any, template: Read) -> tuple[Read, str | None]:
    """The read, and its file pattern, that one element of a `Create` asks for."""
    if isinstance(element, str) and template.format != "bigquery":
        return files.file_read(element, template.format, **connectors.selecting(template.selected)), element
    if request := bigquery.of_request(element):
        return request.reads[0], None
    return template._replace(gap=COMPUTED_FILES), None
