"""Judging a trial by what its case expects."""

import json
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from kotto._errors import PromptError, describe_error
from kotto._evals.trials import TrialLog
from kotto._loop.events import ToolCall
from kotto._render.terminal import spelled_call

Normalise: TypeAlias = Callable[[ToolCall], Mapping[str, Any]]
"""Gives a call's arguments as the tool would get them."""


def judge(
    case: Mapping[str, Any],
    log: TrialLog,
    outcome: Any,
    arguments_of: Normalise = lambda call: call.arguments,
) -> str | None:
    """Return why a trial failed, or None. `outcome` is its answer as JSON data, or its error."""
    for each in log.finished:
        if each.call.name in case.get("never", ()):
            return f"expected no call of {each.call.name}"
    made = iter(log.started.values())
    if case.get("calls") == [] and log.started:
        return "expected no calls"
    for at, wanted in enumerate(calls := case.get("calls", ())):
        if not any(matches(wanted, call, arguments_of) for call in made):
            after = f" after {calls[at - 1]['name']}" if at else ""
            spelled = spelled_call(wanted["name"], wanted.get("arguments", {}))
            return f"expected {spelled.removesuffix('()')}{after}"
    if "error" in case:
        if isinstance(outcome, PromptError) and outcome.kind == case["error"]:
            return None
        return f"expected the error {_shown(case['error'])}, got {_shown(outcome)}"
    if isinstance(outcome, Exception):
        return describe_error(outcome)
    if "value" in case and not same(case["value"], outcome):
        return f"expected {_shown(case['value'])}, got {_shown(outcome)}"
    return None


def matches(wanted: Mapping[str, Any], call: ToolCall, arguments_of: Normalise) -> bool:
    """Return whether a call is of the wanted tool, and has the arguments that are listed."""
    if call.name != wanted["name"]:
        return False
    given = arguments_of(call)
    return all(same(value, given.get(key)) for key, value in wanted.get("arguments", {}).items())


def same(left: Any, right: Any) -> bool:
    """Compare JSON data. A missing key equals a null, which TOML lacks, and `true` is not 1."""
    match left, right:
        case dict(), dict():
            return all(same(left.get(key), right.get(key)) for key in left.keys() | right.keys())
        case list(), list():
            return len(left) == len(right) and all(map(same, left, right))
        case str(), str():
            return unicodedata.normalize("NFC", left) == unicodedata.normalize("NFC", right)
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def _shown(value: Any) -> str:
    if isinstance(value, Exception):
        return describe_error(value)
    return json.dumps(value, ensure_ascii=False)
