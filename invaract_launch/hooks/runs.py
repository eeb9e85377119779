"""Puts the check on every route from a pipeline to a runner."""

from __future__ import annotations

import contextlib
import functools
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
from apache_beam.pipeline import Pipeline
from apache_beam.runners.runner import PipelineRunner, create_runner
from apache_beam.transforms.ptransform import PTransform

from invaract_launch.errors import CheckNotRun, ContractViolation
from invaract_launch.hooks.session import Session
from invaract_launch.pipeline import sites
from invaract_launch.shared import socket_names
from invaract_launch.shared.upstream import is_runner

_ENTRIES = frozenset(["run_pipeline", "run_via_runner_api", "run_portable_pipeline"])
# A job service that the job starts runs, on a thread of its own, what was submitted to it after a check.
_JOB_SERVICE = "apache_beam.runners.portability.local_job_service"
_ONLY_A_PROTO = (
    "the job hands its runner a pipeline proto, or a pipeline rebuilt from one, which no longer shows its reads and "
    "writes; call run() on the pipeline that was built"
)

_copies: weakref.WeakSet[Any] = weakref.WeakSet()


class _Thread(threading.local):
    running: tuple[Any, ...] = ()
    copying = False


_thread = _Thread()


def patch(session: Session) -> None:
    _patch_construction(session)
    original_run = Pipeline.run

    @functools.wraps(original_run)
    def run(self: Any, *args: Any, **kwargs: Any) -> Any:
        eager = sys._getframe(1).f_code is PTransform.__ror__.__code__
        if not eager and not _is_cleared(self):
            self.runner = _delegated(session, self.runner)
        try:
            return _submit(session, self, self.runner, lambda: original_run(self, *args, **kwargs), eager)
        except (ContractViolation, CheckNotRun) as error:
            import shutil

            shutil.rmtree(self.local_tempdir, ignore_errors=True)  # as run() would
            error.__traceback__ = None  # our frames would only bury the job's own
            raise

    # On the base class, this covers runners defined later and leaves nothing of ours in a class that may be pickled.
    def __getattribute__(self: Any, name: str) -> Any:
        found = object.__getattribute__(self, name)
        if name not in _ENTRIES or sys._getframe(1).f_globals.get("__name__") == _JOB_SERVICE:
            return found if name not in _ENTRIES else _cleared(found)

        @functools.wraps(found)
        def enter(*args: Any, **kwargs: Any) -> Any:
            pipeline = args[0] if args else kwargs.get("pipeline")
            pipeline = pipeline if isinstance(pipeline, Pipeline) else None
            runner = self if _is_cleared(pipeline) else _delegated(session, self)
            method = found if runner is self else object.__getattribute__(runner, name)
            return _submit(session, pipeline, runner, lambda: method(*args, **kwargs))

        return enter

    Pipeline.run = run
    PipelineRunner.__getattribute__ = __getattribute__


def _patch_construction(session: Session) -> None:
    original_init, original_copy = Pipeline.__init__, Pipeline.from_runner_api

    @functools.wraps(original_init)
    def __init__(self: Any, runner: Any = None, options: Any = None, *args: Any, **kwargs: Any) -> None:
        if _thread.copying or sys._getframe(1).f_code is PTransform.__ror__.__code__:
            return original_init(self, runner, options, *args, **kwargs)  # type: ignore[no-any-return]
        argv = args[0] if args else kwargs.get("argv")
        if options is None and isinstance(argv, list):
            options = PipelineOptions(argv)  # it may name the delegate
        runner = _delegated(session, None if is_runner(runner) else runner)
        if session.orders.delegate and not session.orders.check_only:
            options = options or PipelineOptions([])
            options.view_as(StandardOptions).runner = session.orders.delegate
        original_init(self, runner, options, *args, **kwargs)
        return session.note_built(self, sites.caller())

    @functools.wraps(original_copy)
    def from_runner_api(*args: Any, **kwargs: Any) -> Any:
        was_copying, _thread.copying = _thread.copying, True
        try:
            result = original_copy(*args, **kwargs)
        finally:
            _thread.copying = was_copying
        _copies.add(result[0] if isinstance(result, tuple) else result)
        return result

    Pipeline.__init__ = __init__
    Pipeline.from_runner_api = staticmethod(from_runner_api)


def _delegated(session: Session, runner: Any) -> Any:
    name = session.orders.delegate
    if not name or session.orders.check_only:
        return runner
    try:
        delegate = create_runner(name)
    except (ValueError, ImportError, AttributeError, TypeError) as error:
        session.may_run_unchecked(f"the delegate runner '{name}' cannot be created: {error}")
        return runner
    return runner if type(runner) is type(delegate) else delegate


def _is_cleared(pipeline: Any) -> bool:
    """Whether this thread is inside the run of this pipeline, or of the one that it is a copy or a proto of."""
    return bool(_thread.running) and (pipeline is None or pipeline in _copies or pipeline is _thread.running[-1])


@contextlib.contextmanager
def _running(pipeline: Any) -> Iterator[None]:
    outer, _thread.running = _thread.running, (*_thread.running, pipeline)
    try:
        yield
    finally:
        _thread.running = outer


def _cleared(method: Callable[..., Any]) -> Callable[..., Any]:
    return _running(None)(method)


def _submit(session: Session, pipeline: Any, runner: Any, proceed: Callable[[], Any], eager: bool = False) -> Any:
    if _is_cleared(pipeline):
        with _running(pipeline):
            return proceed()
    is_live = pipeline is not None and pipeline not in _copies
    if is_live:
        watchers = session.may_run(pipeline, runner, eager)
    else:
        watchers = [] if session.may_run_unchecked(_ONLY_A_PROTO) else None
    if watchers is None:
        from invaract_launch.fence import overlay
        from invaract_launch.hooks.offline import stand_in_result

        overlay.removed.clear()  # the pipeline would have made again what the job removed
        return stand_in_result(pipeline)
    for watcher in watchers:
        proceed = functools.partial(watcher.of_run, proceed)
    guard = session.guard
    if not guard.is_check:
        guard.interceptor.stop()
    try:
        with _running(pipeline):
            return proceed()
    finally:
        if not guard.is_check and (eager or guard.has_gate(socket_names.MULTI_GATE)):
            guard.watch()
