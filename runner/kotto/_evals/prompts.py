"""An eval of a file's prompt, and of the same prompt at a commit."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from kotto._config import Config
from kotto._engine import scope
from kotto._evals.cases import Case, read_cases, refuse
from kotto._evals.replies import ReplyCache
from kotto._evals.report import Report
from kotto._evals.stand_ins import StandIn
from kotto._evals.subjects import Module, Subject, compile_target
from kotto._evals.trials import run_trials


@dataclass(frozen=True)
class Comparison:
    """Checked cases, and the one or two prompts to try them on."""

    cases: list[Case]
    now: StandIn
    base: tuple[str, StandIn] | None
    warnings: list[str]

    def run(
        self,
        config: Config,
        repeat: int,
        concurrency: int | None,
        folder: Path | None,
        *,
        fresh: bool,
    ) -> Report:
        """Return the report. The sides run in turn, so a request that both make is sent once."""
        cache = ReplyCache(folder or platformdirs.user_cache_path("kotto") / "evals", fresh=fresh)

        def run_side(stand_in: StandIn, title: str) -> Report:
            attempts = {case.name: stand_in.attempt(case) for case in self.cases}
            return run_trials(
                attempts, repeat=repeat, cache=cache, concurrency=concurrency, title=title
            )

        with scope.entered(scope.current().adding([config.replace(approve=_approve)])):
            report = run_side(self.now, "Evaluating")
            if self.base is None:
                return report
            return report.against(run_side(self.base[1], "Evaluating the base"), self.base[0])


async def _approve(name: str, arguments: object) -> bool:
    return True


def prepare(target: str, file: Path, ref: str | None, using: Sequence[str]) -> Comparison:
    """Compile the prompts and check the cases against today's. No request is sent."""
    cases = read_cases(file)
    name, module, earlier = compile_target(target, ref)
    subject = module.select(name, using)
    now = StandIn(subject)
    refuse([fault for case in cases for fault in now.faults(case)])
    warnings = list(module.warnings)
    if unused := [each.name for each in module.inline.agents if each.name not in using]:
        warnings.append(
            f"note: {module.place} has instructions that are not sent: {', '.join(unused)}. Add"
            " those that your program enables with --using NAME."
        )
    base = (ref, StandIn(_counterpart(subject, earlier, using))) if ref and earlier else None
    return Comparison(cases, now, base, warnings)


def _counterpart(subject: Subject, base: Module, using: Sequence[str]) -> Subject:
    """Return the base's version of a subject. What was added since is left out."""
    names = {*base.subjects(), *(each.name for each in base.inline.agents)}
    was_renamed = subject.name not in names and len(base.own.agents + base.foreign.agents) == 1
    return base.select("" if was_renamed else subject.name, [n for n in using if n in names])


def exit_status(report: Report, min_pass: float | None) -> int:
    """Return 1 for a failed eval, 3 for one that a provider left unfinished, and otherwise 0."""
    if min_pass is not None:
        failed = report.total > 0 and report.pass_rate < min_pass
    else:
        failed = report.passed < report.total if report.base is None else bool(report.broken)
    unfinished = report.faults or (report.base is not None and report.base.faults)
    return 1 if failed else 3 if unfinished else 0
