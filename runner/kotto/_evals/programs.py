"""`evaluate`: an eval of a whole program, with its real tools."""

import json
from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from kotto._conversation.encode import Encoder, encode
from kotto._engine.concurrency.runtimes import Runtime, is_async
from kotto._errors import (
    HaltError,
    ManifestError,
    ProviderError,
    UsageError,
    describe_error,
)
from kotto._evals.cases import read_cases
from kotto._evals.replies import ReplyCache
from kotto._evals.report import Report
from kotto._evals.scoring import judge
from kotto._evals.trials import TrialLog, run_trials
from kotto._secrets import mask
from kotto._signals import Feedback


def evaluate(
    task: Callable[[Any], object],
    cases: Iterable[Any] | Mapping[str, Any] | str | PathLike[str],
    score: Callable[[Any, Any], object] | None = None,
    *,
    repeat: int = 1,
    cache: str | PathLike[str] | None = None,
    concurrency: int | None = None,
) -> Report:
    """Run `task(case)` for each case, judge it with `score(case, value)`, and return the report.

    Args:
        task: Your program, sync or async. If it raises an exception, the trial fails.
        cases: Any values, a dict of them by name, or the path of a case file, which gives dicts.
        score: Sync or async. It fails a trial by returning False, by an `assert`, or with
            `Feedback("why")`. Without it, a case's `calls`, `never`, `value` and `error` decide.
        repeat: How many trials each case gets.
        cache: A folder that keeps the replies, so that the same request is not sent again.
        concurrency: How many trials run at once: by default 8 with a model on a server, else 1.
    """
    for name, number in {"repeat": repeat, "concurrency": concurrency}.items():
        if not (type(number) is int and number > 0) and (number is not None or name == "repeat"):
            raise UsageError(f"`{name}` is {number!r}. Give a whole number from 1 up.")
    named = _by_name(cases)
    if not named:
        raise UsageError("There are no cases. Give at least one.")
    if score is None and not all(map(_has_expectations, named.values())):
        raise UsageError(
            "Give `score`, or make each case a dict with `calls`, `never`, `value` or `error`."
        )
    return run_trials(
        {name: partial(_attempt, task, case, score) for name, case in named.items()},
        repeat=repeat,
        cache=None if cache is None else ReplyCache(Path(cache)),
        concurrency=concurrency,
    )


def _by_name(cases: Any) -> dict[str, Any]:
    if isinstance(cases, str | PathLike):
        return {case.name: case.data for case in read_cases(Path(cases))}
    if isinstance(cases, Mapping):
        return {str(name): case for name, case in cases.items()}
    named: dict[str, Any] = {}
    for number, case in enumerate(cases, 1):
        name = case.get("name") if isinstance(case, Mapping) else getattr(case, "name", case)
        name = name if name and isinstance(name, str) else f"case {number}"
        named[f"{name} ({number})" if name in named else name] = case
    return named


def _has_expectations(case: object) -> bool:
    return isinstance(case, Mapping) and bool(case.keys() & {"calls", "never", "value", "error"})


async def _attempt(task: Any, case: Any, score: Any, log: TrialLog, runtime: Runtime) -> str | None:
    try:
        log.value = await runtime.call(partial(task, case), inline=is_async(task))
    except Exception as error:
        if _stops_the_trial(error):
            raise
        return describe_error(error) if score else judge(case, log, error)
    if score is None:
        return judge(case, log, json.loads(encode(log.value)))
    try:
        verdict = await runtime.call(partial(score, case, log.value), inline=is_async(score))
    except AssertionError as error:
        return mask(str(error)) or "an assertion failed"
    except Feedback as feedback:
        verdict = feedback
    if isinstance(verdict, Feedback):
        return str(verdict.text)
    if isinstance(verdict, Iterable | Enum) or verdict not in (None, False, True):
        raise UsageError(f'`score` returned {verdict!r}. Return True, False or `Feedback("why")`.')
    if verdict is None or verdict:
        return None
    return f"the score refused {Encoder(most_chars=1000, shown=1000).text(log.value)}"


def _stops_the_trial(error: Exception) -> bool:
    """Return whether an error is no verdict on the model: the provider's, or one of the setup."""
    return isinstance(error, ProviderError | HaltError | UsageError | ManifestError)
