"""Checking some files. The compiler is imported only if one of them has changed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from kottoc._check.cache import Cache, Verdict
from kottoc._check.rules import Settings
from kottoc._diagnostics import Diagnostic
from kottoc._files.targets import reviewed

MIN_CACHED = 10
"""A check of fewer files is quick anyway, and leaves nothing behind."""


@dataclass(frozen=True)
class Report:
    diagnostics: list[Diagnostic]
    files: int
    read: Mapping[str, int]
    """How many there were of each kind of thing, such as `tool`."""
    unreadable: bool
    """Whether a source does not compile, or the settings are wrong."""
    old: int = 0
    """How many findings are left out because the base has them too."""

    @property
    def status(self) -> int:
        failed = any(each.severity == "error" for each in self.diagnostics)
        return 2 if self.unreadable else int(failed)


def check(
    paths: Sequence[Path],
    given: Settings,
    search_path: Sequence[Path] = (),
    *,
    cached: bool = True,
    base: str | None = None,
) -> Report:
    """Return the report. `given` holds the command's options, which outrank pyproject.toml."""
    baseline = None
    if base is not None:
        from kottoc._check.baseline import Baseline

        baseline = Baseline(paths, base)
    targets = reviewed(paths)
    cache = Cache(paths, given, search_path) if cached and len(targets) >= MIN_CACHED else None
    verdicts = _verdicts(targets, given, search_path, cache)
    found = {each for verdict in verdicts.values() for each in verdict.diagnostics}
    new = baseline.new(targets, verdicts, given, search_path) if baseline else found
    read: Counter[str] = Counter()
    for verdict in verdicts.values():
        read.update(verdict.read)
    unreadable = any(each in new for verdict in verdicts.values() for each in verdict.faults)
    return Report(sorted(new, key=_order), len(targets), read, unreadable, len(found) - len(new))


def _order(each: Diagnostic) -> tuple[object, ...]:
    """Return a finding's own order as plain values, which compare many times faster than paths."""
    place = each.place
    return place.path.parts, place.line, place.column, each.code, each.message, each.remedy


def _verdicts(
    targets: Mapping[Path, bool], given: Settings, search_path: Sequence[Path], cache: Cache | None
) -> dict[Path, Verdict]:
    verdicts = cache.load(targets) if cache else {}
    if changed := {file: named for file, named in targets.items() if file not in verdicts}:
        from kottoc._check import workers
        from kottoc._check.inspector import Inspector

        inspections = workers.inspect(Inspector(list(targets), given, search_path), changed)
        secrets = set()
        for inspection, file in zip(inspections, changed, strict=True):
            verdicts[file] = inspection.verdict
            secrets |= inspection.secrets
            if cache:
                cache.note(file, inspection.answers)
        verdicts = {file: verdict.masked(secrets) for file, verdict in verdicts.items()}
        if cache:
            cache.save(verdicts)
    return verdicts
