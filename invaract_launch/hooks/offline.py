"""Check-only: lets a pipeline be built with no credentials, input files or Java, and stands in for its result."""

from __future__ import annotations

import functools
import shutil
import types
from collections import defaultdict
from typing import Any

from apache_beam import pvalue
from apache_beam.io.filebasedsource import FileBasedSource
from apache_beam.options.pipeline_options_validator import PipelineOptionsValidator
from apache_beam.runners.runner import PipelineResult, PipelineState
from apache_beam.transforms.core import Windowing
from apache_beam.transforms.external import ExternalTransform, SchemaAwareExternalTransform
from apache_beam.transforms.window import GlobalWindows

# Parts of the URNs of cross-language IO whose output has no row type that later steps could need.
_NEEDS_NO_EXPANSION = ("_write", "kafka_", "kinesis_", "bigtable_", "snowflake_", "pubsub_", "spanner_insert",
                       "spanner_update", "spanner_replace", "spanner_delete")  # fmt: skip


@functools.cache
def patch() -> None:
    PipelineOptionsValidator.is_service_runner = lambda self: False  # else Beam looks up, or creates, a bucket
    FileBasedSource._validate = lambda self: None
    expand, initialise = ExternalTransform.expand, SchemaAwareExternalTransform.__init__
    expand_by_schema, discover = SchemaAwareExternalTransform.expand, SchemaAwareExternalTransform.discover_config

    def expand_or_stand_in(self: Any, inputs: Any) -> Any:
        return _tried(self._urn or "", lambda: expand(self, inputs)) or _outputs(inputs, self._urn or "")

    def initialise_or_stand_in(self: Any, identifier: str, *args: Any, **kwargs: Any) -> None:
        name = kwargs.get("transform_identifier", identifier)
        if not _tried(name, lambda: initialise(self, identifier, *args, **kwargs) or True):
            self._stands_in_for = name

    def expand_by_schema_or_stand_in(self: Any, inputs: Any) -> Any:
        return (
            _outputs(inputs, self._stands_in_for) if hasattr(self, "_stands_in_for") else expand_by_schema(self, inputs)
        )

    def discover_or_stand_in(service: Any, name: str) -> Any:
        return types.SimpleNamespace(identifier=name) if "bigtable_" in name else discover(service, name)

    ExternalTransform.expand = expand_or_stand_in
    SchemaAwareExternalTransform.__init__ = initialise_or_stand_in
    SchemaAwareExternalTransform.expand = expand_by_schema_or_stand_in
    SchemaAwareExternalTransform.discover_config = staticmethod(discover_or_stand_in)


def _tried(urn: str, expand: Any) -> Any:
    """A read of typed rows is expanded if the service can be had. Any other transform must be."""
    if any(part in urn for part in _NEEDS_NO_EXPANSION):
        return None
    try:
        return expand()
    except Exception:
        if "_read" not in urn:
            raise
        return None


def _outputs(inputs: Any, urn: str) -> Any:
    output = pvalue.PCollection(inputs.pipeline, is_bounded=not any(part in urn for part in ("kafka_r", "kinesis_r")))
    if isinstance(inputs, pvalue.PBegin):  # there is no input to take the windowing from
        output._windowing = Windowing(GlobalWindows())
    return {"FailedRowsWithErrors": output} if "bigquery_storage_write" in urn else output


class CheckedOnly(PipelineResult):  # type: ignore[misc]
    has_job = False

    def wait_until_finish(self, duration: Any = None) -> Any:
        return self.state

    cancel = wait_until_finish

    def metrics(self) -> Any:
        return types.SimpleNamespace(query=lambda filter=None: defaultdict(list), all_metrics=list)

    def monitoring_infos(self) -> list[Any]:
        return []

    def job_id(self) -> str:
        return "check-only"

    def is_in_terminal_state(self) -> bool:
        return True


def stand_in_result(pipeline: Any) -> CheckedOnly:
    shutil.rmtree(pipeline.local_tempdir, ignore_errors=True)  # as run() would
    return CheckedOnly(PipelineState.DONE)
