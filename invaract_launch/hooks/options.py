"""Keeps upstream's options away from runners, and forces the platform's Beam options on the job."""

from __future__ import annotations

import argparse
import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from apache_beam.options import pipeline_options
from apache_beam.options.pipeline_options import PipelineOptions

from invaract_launch.hooks.session import Session
from invaract_launch.shared import upstream
from invaract_launch.shared.spelling import SWITCH_WORDS


class Parsed(NamedTuple):
    """The platform's options, as one options class takes them."""

    values: dict[str, Any]
    required: list[str]  # the flags that it insists on
    known: set[str]


def patch(session: Session, on_settings: Callable[[], None]) -> None:
    original_init, original_setattr = PipelineOptions.__init__, PipelineOptions.__setattr__
    original_view, original_get_all = PipelineOptions.view_as, PipelineOptions.get_all_options

    def note(settings: dict[str, str]) -> None:
        if not settings.items() <= session.job_settings.items():
            session.job_settings.update(settings)
            on_settings()

    @functools.wraps(original_init)
    def __init__(self: Any, flags: Any = None, **kwargs: Any) -> None:
        words = sys.argv if flags is None else flags
        if isinstance(words, (list, tuple)) and any("invaract_" in str(word) for word in words):
            kept, settings = upstream.extract(words)
            if flags is None:
                sys.argv[:] = kept
            else:
                flags = kept
            note(settings)
        if kwargs:
            ours = [name for name in kwargs if name.startswith(upstream.PREFIX)]
            note({name.removeprefix(upstream.PREFIX): str(kwargs.pop(name)) for name in ours})
            if upstream.is_runner(kwargs.get("runner")):
                del kwargs["runner"]
        original_init(self, _with_required(flags, type(self), session), **kwargs)
        _force(self, type(self), session)

    @functools.wraps(original_setattr)
    def __setattr__(self: Any, name: str, value: Any) -> None:
        original_setattr(self, name, None if name == "runner" and upstream.is_runner(value) else value)
        if not name.startswith("_"):
            _force(self, type(self), session)

    @functools.wraps(original_view)
    def view_as(self: Any, cls: Any) -> Any:
        view = original_view(self, cls)
        _force(view, cls, session)
        return view

    @functools.wraps(original_get_all)
    def get_all_options(self: Any, *args: Any, **kwargs: Any) -> Any:
        forced = session.orders.beam_options
        unclaimed = dict(forced)
        for cls in PipelineOptions.__subclasses__() if forced else ():
            _force(self, cls, session)
            self._flags = _with_required(self._flags, cls, session)
            unclaimed = {name: text for name, text in unclaimed.items() if name not in _parsed(cls, session).known}
        self._all_options.update(unclaimed)  # a portable runner's own options are not known to Python
        return original_get_all(self, *args, **kwargs)

    sys.argv[:], session.job_settings = upstream.extract(sys.argv)
    on_settings()
    PipelineOptions.__init__, PipelineOptions.__setattr__ = __init__, __setattr__
    if session.orders.beam_options:
        PipelineOptions.view_as, PipelineOptions.get_all_options = view_as, get_all_options


def _with_required(flags: Any, cls: type, session: Session) -> Any:
    """A parser exits when a flag that it requires is missing, whatever is set afterwards."""
    required = _parsed(cls, session).required
    return (
        [*(word for word in (sys.argv[1:] if flags is None else flags) if word not in required), *required]
        if required
        else flags
    )


def _force(options: Any, cls: type, session: Session) -> None:
    for name, value in _parsed(cls, session).values.items():
        if isinstance(value, list):  # Beam adds to lists such as `experiments` itself
            own = options._all_options.get(name) or []
            own = own if isinstance(own, list) else [own]
            value = own + [each for each in value if each not in own]
        options._all_options[name] = value


def _parsed(cls: type, session: Session) -> Parsed:
    forced = session.orders.beam_options
    return _parse(cls, forced, session) if forced else Parsed({}, [], set())


@functools.cache
def _parse(cls: type, forced: tuple[tuple[str, str], ...], session: Session) -> Parsed:
    parser = pipeline_options._BeamArgumentParser()
    for base in cls.__mro__[: cls.__mro__.index(PipelineOptions)]:
        if "_add_argparse_args" in vars(base):
            base._add_argparse_args(parser)  # type: ignore[attr-defined]
    values, required, known = argparse.Namespace(), [], set()
    for name, text in forced:
        by_name = parser._option_string_actions.get(f"--{name}")
        action = by_name or next((each for each in parser._actions if each.dest == name.replace("-", "_")), None)
        if action is None:
            continue
        known.add(name)
        if not _take(parser, action, values, text, is_negation=by_name is not None and action.const is False):
            session.may_run_unchecked(f"--beam-option gives {name} a value that Beam does not take")
        elif action.required:
            required.append(f"{action.option_strings[0]}={text}")
    return Parsed(vars(values), required, known)


def _take(parser: Any, action: argparse.Action, values: argparse.Namespace, text: str, is_negation: bool) -> bool:
    """Whether the option accepts the text. A negation is a switch such as --no_pipeline_type_check."""
    try:
        if action.nargs == 0:
            setattr(values, action.dest, SWITCH_WORDS[text.lower()] != is_negation)
        elif action.nargs in ("+", "*") and isinstance(action, argparse._StoreAction):  # a repeat adds to its list
            setattr(values, action.dest, getattr(values, action.dest, []) + parser._get_values(action, [text]))
        else:
            action(parser, values, parser._get_values(action, [text]))
    except (argparse.ArgumentError, KeyError, ValueError):
        return False
    return True
