"""Testing an agent: scripted replies, recordings, and evals."""

from importlib import import_module
from typing import TYPE_CHECKING

from kotto.testing._recording import recording
from kotto.testing._script import Script, call

if TYPE_CHECKING:
    from kotto._evals.programs import evaluate
    from kotto._evals.report import Report
    from kotto._evals.results import CaseResult, Trial
else:
    _EVALS = {
        "CaseResult": "results",
        "Report": "report",
        "Trial": "results",
        "evaluate": "programs",
    }

    def __getattr__(name: str) -> object:
        if home := _EVALS.get(name):
            return getattr(import_module(f"kotto._evals.{home}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = ["CaseResult", "Report", "Script", "Trial", "call", "evaluate", "recording"]
