"""The report of an eval."""

import json
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property

from kotto._evals import formats
from kotto._evals.results import CaseResult, Tally, changes, paired_p_value
from kotto._render.terminal import printable


@dataclass(frozen=True, repr=False)
class Report(Tally):
    """What an eval found. `print` gives the text of `kotto eval`, and so does a failed `assert`.

    Attributes:
        cases: Each case's `name`, `passed`, `total` and `trials`.
        trials: Every trial, with `passed`, `reason`, `fault`, `value`, `calls` and `usage`.
        models: The names of the models that replied.
        base: The report that this one is compared with, after `against`.
    """

    cases: tuple[CaseResult, ...]
    models: tuple[str, ...] = ()
    base: "Report | None" = None
    base_name: str = field(default="the base", kw_only=True)

    def against(self, base: "Report", name: str = "the base") -> "Report":
        """Return this report compared with another, case by case. `name` is what to call that."""
        return replace(self, base=base, base_name=name)

    @cached_property
    def _changes(self) -> dict[str, Fraction]:
        return changes(self.cases, self.base.cases if self.base is not None else ())

    @property
    def fixed(self) -> list[str]:
        """The names of the cases whose pass rate is higher than at the base."""
        return [name for name, change in self._changes.items() if change > 0]

    @property
    def broken(self) -> list[str]:
        """The names of the cases whose pass rate is lower than at the base."""
        return [name for name, change in self._changes.items() if change < 0]

    @property
    def p_value(self) -> float:
        """The chance that noise alone would differ from the base this much, by a paired test."""
        return paired_p_value(list(self._changes.values()))

    def to_json(self) -> str:
        """Return the report as `kotto eval --output-format json` prints it."""
        return printable(json.dumps(formats.as_data(self), indent=2, ensure_ascii=False))

    def to_markdown(self) -> str:
        """Return the report as a comment for a pull request."""
        return formats.as_markdown(self)

    def __bool__(self) -> bool:
        """Return whether no provider failed, and no case is broken or, with no base, fails."""
        if self.base is None:
            return self.passed == len(self.trials)
        return not (self.broken or self.faults or self.base.faults)

    def __repr__(self) -> str:
        return formats.as_text(self)
