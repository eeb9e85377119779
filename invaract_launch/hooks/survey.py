"""Reads a live pipeline into a plan: first its outline, then, with the launcher's briefing, what its functions do."""

from __future__ import annotations

import functools
import os
from typing import Any

import apache_beam
from apache_beam.options.pipeline_options import GoogleCloudOptions, StandardOptions
from apache_beam.transforms.external import ExternalTransform

from invaract_launch.analysis import budget
from invaract_launch.analysis.domain.shapes import carried, origins
from invaract_launch.analysis.graph.flows import flattened
from invaract_launch.analysis.graph.operations import Inputs, Outputs
from invaract_launch.analysis.graph.propagate import Node, Visit, propagate
from invaract_launch.analysis.interpreter.machine import Machine
from invaract_launch.errors import CheckNotRun
from invaract_launch.hooks import connectors, endpoints, sampling, transforms
from invaract_launch.hooks.connectors import Sink, Source, connector_of, files
from invaract_launch.hooks.functions import new_world
from invaract_launch.hooks.graph import parts_of
from invaract_launch.hooks.sites import site_of
from invaract_launch.plan import READ, Briefing, Gap, Hint, Origin, Plan, Read, Step, Write

OLDEST_BEAM = (2, 55)
MAX_STEPS = 100_000
_COMPUTED_FILES = Gap("the job computes the names of the files that it reads")
MODELS = {**transforms.MODELS, "io.fileio.ReadMatches": endpoints.read_matches}
_KEEPS_ELEMENTS = ("Reshuffle", "Flatten", "WindowInto", "Filter", "Distinct")


class Survey:
    def __init__(self, pipeline: Any, runner: Any, eager: bool = False) -> None:
        version = apache_beam.__version__
        if tuple(map(int, version.split(".")[:2])) < OLDEST_BEAM:
            raise CheckNotRun(f"the job uses Beam {version}, and the check needs 2.55 or later")
        self._ends: dict[Any, Source | Sink | None] = {}
        self.parts = parts_of(pipeline, lambda node, name: bool(self._end_of(node, name)) or name in MODELS)
        if len(self.parts) > MAX_STEPS:
            raise CheckNotRun(f"the pipeline has more than {MAX_STEPS:,} steps")
        self.kinds = list(map(transforms.kind_of, self.parts))
        self.sources: dict[int, Source] = {}
        self.sinks: dict[int, Sink] = {}
        for index, part in enumerate(self.parts):
            end = self._end_of(part.node, part.name)
            if isinstance(end, Source):
                self.sources[index] = self._traced(index, end) if end.follows_input else end
            elif end:
                self.sinks[index] = end
        self.outline = Plan(
            self._steps(),
            self._reads(),
            tuple(write._replace(step=index) for index, sink in self.sinks.items() for write in sink.writes),
            type(runner).__name__,
            os.getcwd(),
            connectors.known(_option(pipeline, GoogleCloudOptions, "project")),
            _option(pipeline, GoogleCloudOptions, "job_name"),
            version,
            bool(_option(pipeline, StandardOptions, "streaming")),
            eager,
        )

    def _end_of(self, node: Any, name: str | None) -> Source | Sink | None:
        if node not in self._ends:
            reader = connector_of(name) if name and name not in MODELS else None
            if not (reader or node.parts or name in MODELS) and isinstance(node.transform, ExternalTransform):
                from invaract_launch.hooks.connectors import external

                reader = external.of_external
            self._ends[node] = reader(node.transform, node) if reader else None
        return self._ends[node]

    def _steps(self) -> tuple[Step, ...]:
        feeders = [
            tuple(dict.fromkeys(index for index, _ in (*part.inputs, *part.sides.values()))) for part in self.parts
        ]
        consumed = {index for each in feeders for index in each}
        return tuple(
            Step(part.label, self.kinds[index], site_of(part.node), feeders[index], index not in consumed)
            for index, part in enumerate(self.parts)
        )

    def _reads(self) -> tuple[Read, ...]:
        return tuple(read._replace(step=index) for index, source in self.sources.items() for read in source.reads)

    def _traced(self, index: int, source: Source) -> Source:
        """A read whose elements name its data is followed back to the list, or the match, that they come from."""
        template, found = source.reads[0], []
        pending, seen = [(each, True) for each, _ in self.parts[index].inputs], set()
        while pending:
            at, is_unchanged = step = pending.pop()
            part, before = self.parts[at], self.sources.get(at)
            if step in seen:
                continue
            seen.add(step)
            if before and before.gives == connectors.MATCHES:  # the analysis confirms that the paths are kept
                found += [
                    (template._replace(location=each.location, gap=each.gap), before.pattern) for each in before.reads
                ]
            elif part.name == "transforms.core.Create" and is_unchanged:
                found += [_named_by(each, template) for each in part.node.transform.values]
            elif part.inputs and not before:
                pending += [(each, is_unchanged and self.kinds[at] in _KEEPS_ELEMENTS) for each, _ in part.inputs]
            else:
                found.append((template._replace(gap=_COMPUTED_FILES), None))
        reads = list(dict.fromkeys(read for read, _ in found))
        return source._replace(
            reads=reads or [template._replace(gap=_COMPUTED_FILES)], pattern=found[0][1] if len(reads) == 1 else None
        )

    def complete(self, briefing: Briefing) -> Plan:
        hints = {hint.step: hint for hint in briefing.hints}
        self._sample(hints)
        self._writes: dict[int, list[Write]] = {}
        nodes = [
            Node(
                functools.partial(self._operate, index, hints.get(index)),
                part.inputs,
                tuple(part.sides.values()),
                step.site,
            )
            for index, (part, step) in enumerate(zip(self.parts, self.outline.steps))
        ]
        visits = propagate(nodes, briefing, new_world())
        sinks = set(briefing.sinks)
        steps = [
            _observed(step, visit, index in sinks, briefing.watched)
            for index, (step, visit) in enumerate(zip(self.outline.steps, visits))
        ]
        writes = [
            write._replace(
                step=index,
                record=write.record or visits[index].inputs.main[0].obscured(Gap("code that is not read")).record(),
            )
            for index, sink in self.sinks.items()
            for write in self._writes.get(index, sink.writes)
        ]
        return self.outline._replace(steps=tuple(steps), reads=self._reads(), writes=tuple(writes))

    def _sample(self, hints: dict[int, Hint]) -> None:
        wanted = {
            index: (source.pattern, str(source.reads[0].format))
            for index, source in self.sources.items()
            if source.pattern and source.reads[0].format in sampling.READERS and hints[index].sample
        }
        found = sampling.sample(set(wanted.values()))
        for index, key in wanted.items():
            read, (stored, gap) = self.sources[index].reads[0], found[key]
            if stored is not None:
                kept = set(read.projection or ())
                columns = tuple(each for each in stored if each.name in kept) if kept else stored
                read = read._replace(stored=stored if kept else None, columns=columns)
            self.sources[index] = self.sources[index]._replace(reads=[read._replace(gap=gap or read.gap)])

    def _operate(self, index: int, hint: Hint | None, m: Machine, inputs: Inputs) -> Outputs:
        part = self.parts[index]
        if len(inputs.main) == len(part.node.inputs) and index not in self.sinks:
            inputs = inputs._replace(main=list(map(endpoints.as_typed, inputs.main, part.node.inputs)))
        if index in self.sinks:
            self._writes[index] = endpoints.completed_writes(m, inputs, part, self.sinks[index])
            return endpoints.write_outputs(m, inputs, self.sinks[index])
        source = self.sources.get(index)
        if source and hint:
            if source.follows_input and inputs.flow.reads and not endpoints.is_matched_file(inputs.flow.value):
                self.sources[index] = source._replace(
                    reads=[source.reads[0]._replace(location=None, gap=_COMPUTED_FILES, columns=None)]
                )
                source, hint = self.sources[index], Hint(index, (f"step:{part.label}",))
            return endpoints.read_outputs(m, inputs, source, hint)
        model = MODELS.get(part.name or "") or transforms.model_of(part)
        if hint is None:
            return model(m, inputs, part)
        return endpoints.declared_source(m, inputs, hint, lambda: model(m, inputs, part))


def _option(pipeline: Any, group: type, name: str) -> Any:
    """A view parses the flags again, so one is made only if Beam has not made it already."""
    parsed = pipeline._options._all_options
    return parsed[name] if name in parsed else getattr(pipeline._options.view_as(group), name)


def _named_by(element: Any, template: Read) -> tuple[Read, str | None]:
    if isinstance(element, str) and template.format != "bigquery":
        return files.file_read(element, template.format, **connectors.selecting(template.selected)), element
    from invaract_launch.hooks.connectors import bigquery

    request = bigquery.of_request(element)
    return request.reads[0] if request else template._replace(gap=_COMPUTED_FILES), None


def _observed(step: Step, visit: Visit, is_sink: bool, watched: tuple[Origin, ...]) -> Step:
    budget.renew()
    m, flows = visit.machine, [*visit.inputs.main, *visit.inputs.sides]
    effects = tuple(
        each._replace(sources=origins(frozenset(each.sources)), target=each.target and connectors.scrubbed(each.target))
        for each in m.effects.values()
    )
    read = {name for _, name in m.misreads}
    may_be_sink = is_sink or (effects and (step.last or any(each.kind != READ for each in effects)))
    return step._replace(
        sees_data=not flows or any(flow.is_data for flow in flows),
        effects=effects,
        misreads=tuple(each._replace(drops_meant=each.meant not in read) for each in m.misreads.values() if each),
        faults=tuple(filter(None, m.faults.values())),
        guesses=m.guesses,
        groupings=tuple(dict.fromkeys(m.groupings)),
        joins=tuple(m.joins),
        carries=carried([flow.value for flow in visit.outputs.values()], watched) if watched else (),
        mixes_yield_and_return=m.mixes_yield_and_return,
        entering=endpoints.entering(flattened(visit.inputs.main)) if may_be_sink and visit.inputs.main else None,
    )
