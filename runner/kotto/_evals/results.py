"""What an eval found, as plain data, and the comparison of two evals."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from kotto._conversation.usage import Usage
from kotto._loop.events import ToolCall

SIGNIFICANCE = 0.05
_MOST_EXACT = 1_000_000
"""The work, in additions, past which the normal approximation replaces the exact test."""


@dataclass(frozen=True)
class Trial:
    """One attempt at a case.

    Attributes:
        passed: Whether it was right.
        reason: Why it was not, or what the provider's fault was.
        fault: Whether the provider failed, so that the trial is neither right nor wrong.
        value: What the task returned.
        calls: The calls that the model made, those of `exit`, `result` and `error` too.
        usage: Its tokens and cost, with those of kept replies.
        seconds: How long it took, with the time that its kept replies once took.
        reused: How many of its replies were kept ones.
    """

    passed: bool
    reason: str = ""
    fault: bool = False
    value: Any = None
    calls: tuple[ToolCall, ...] = ()
    usage: Usage = field(default_factory=Usage)
    seconds: float = 0.0
    reused: int = 0


@dataclass(frozen=True)
class Tally:
    """The sums over some trials."""

    trials: tuple[Trial, ...] = field(repr=False)

    @property
    def passed(self) -> int:
        """How many trials were right."""
        return sum(trial.passed for trial in self.trials)

    @property
    def total(self) -> int:
        """How many trials were right or wrong. Those with a provider's fault are left out."""
        return len(self.trials) - self.faults

    @property
    def faults(self) -> int:
        """How many trials a provider's fault ended, after its retries."""
        return sum(trial.fault for trial in self.trials)

    @property
    def pass_rate(self) -> float:
        """`passed` over `total`, or 0 if no trial was scored."""
        return self.passed / (self.total or 1)

    @property
    def usage(self) -> Usage:
        """The tokens and cost of all trials."""
        return sum((trial.usage for trial in self.trials), Usage())

    @property
    def seconds(self) -> float:
        """The time of all trials, added up."""
        return sum(trial.seconds for trial in self.trials)


@dataclass(frozen=True)
class CaseResult(Tally):
    """A case's `name` and `trials`, with their sums."""

    name: str


def changes(now: Iterable[CaseResult], base: Iterable[CaseResult]) -> dict[str, Fraction]:
    """Return the change in the pass rate of each case that both sides have scored."""
    before = {case.name: Fraction(case.passed, case.total) for case in base if case.total}
    return {
        case.name: Fraction(case.passed, case.total) - before[case.name]
        for case in now
        if case.total and case.name in before
    }


def paired_p_value(differences: Sequence[Fraction]) -> float:
    """Return the chance of a sum this far from zero, were each difference's sign a coin toss.

    This is the two-sided paired permutation test. With one trial a case it is McNemar's exact test.
    The case is the unit, because a model that repeats itself adds no evidence by doing so.
    """
    scale = math.lcm(*(each.denominator for each in differences))
    steps = [int(each * scale) for each in differences if each]
    observed = abs(sum(steps))
    if len(steps) * sum(map(abs, steps)) > _MOST_EXACT:
        return math.erfc(observed / math.sqrt(2 * sum(step * step for step in steps)))
    ways = Counter({0: 1})
    for step in steps:
        before, ways = ways, Counter()
        for total, count in before.items():
            ways[total + step] += count
            ways[total - step] += count
    extreme = sum(count for total, count in ways.items() if abs(total) >= observed)
    return extreme / (1 << len(steps))
