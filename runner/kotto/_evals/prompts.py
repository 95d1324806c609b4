"""An eval of a file's prompt, and of the same prompt at a commit."""

from dataclasses import dataclass
from pathlib import Path

import platformdirs

from kotto._config import Config
from kotto._engine.scoping import scope
from kotto._evals.cases import Case, read_cases, refuse
from kotto._evals.replies import ReplyCache
from kotto._evals.report import Report
from kotto._evals.stand_ins import StandIn
from kotto._evals.subjects import compile_target
from kotto._evals.trials import run_trials


@dataclass(frozen=True)
class Comparison:
    """Checked cases, and the one or two prompts to try them on."""

    cases: list[Case]
    now: StandIn
    base: tuple[str, StandIn] | None
    warnings: list[str]

    def run(self, config: Config, repeat: int) -> Report:
        """Return the report. The sides run in turn, so a request that both make is sent once."""
        cache = ReplyCache(platformdirs.user_cache_path("kotto") / "evals")

        def run_side(stand_in: StandIn, title: str) -> Report:
            attempts = {case.name: stand_in.attempt(case) for case in self.cases}
            return run_trials(attempts, repeat=repeat, cache=cache, title=title)

        with scope.entered(scope.current().adding([config])):
            report = run_side(self.now, "Evaluating")
            if self.base is None:
                return report
            return report.against(run_side(self.base[1], "Evaluating the base"), self.base[0])


def prepare(target: str, file: Path, ref: str | None) -> Comparison:
    """Compile the prompts and check the cases against today's. No request is sent."""
    name, module, earlier = compile_target(target, ref)
    cases = read_cases(file)
    subject = module.select(name)
    now = StandIn(subject)
    refuse([fault for case in cases for fault in now.faults(case)])
    warnings = list(module.warnings)
    if unsent := ", ".join(each.name for each in module.inline.agents):
        warnings.append(
            f"note: only your code enables an `Instruction`, so these are not sent: {unsent}."
            " `kotto.testing.evaluate` runs the whole program."
        )
    if (part := module.part_of(subject)) and part.unsent:
        warnings.append(
            f"note: of what `{subject.name}` has, these are not sent: {', '.join(part.unsent)}."
        )
    if unknown := ", ".join(now.find_unknown_state(cases)):
        warnings.append(f"note: unless a case gives it, the model reads null for {unknown}.")
    if ref is None or earlier is None:
        return Comparison(cases, now, None, warnings)
    # Where the user named nothing, the base's only agent counts even if it has been renamed since.
    base = earlier.select(subject.name if subject.name in earlier.subjects() else name)
    return Comparison(cases, now, (ref, StandIn(base)), warnings)


def has_passed(report: Report, min_pass: float | None) -> bool:
    """Return the verdict. Unscored trials fail an eval only if they could have changed it."""
    if min_pass is None:
        return bool(report)
    return report.passed / len(report.trials) >= min_pass
