"""Checking some files. The compiler is imported only if one of them has changed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kottoc import _build
from kottoc._check.cache import Cache
from kottoc._check.rules import Settings
from kottoc._diagnostics import Diagnostic
from kottoc._files import observed

MIN_CACHED = 10
"""A check of fewer files is quick anyway, and leaves nothing behind."""


@dataclass(frozen=True)
class Report:
    diagnostics: list[Diagnostic]
    files: int
    unreadable: bool
    """Whether a source does not compile, or the settings are wrong."""

    @property
    def status(self) -> int:
        failed = any(each.severity == "error" for each in self.diagnostics)
        return 2 if self.unreadable else int(failed)


def check(
    paths: Sequence[Path], given: Settings, search_path: Sequence[Path] = (), *, cached: bool = True
) -> Report:
    """Return the report. `given` holds the command's options, which outrank pyproject.toml."""
    targets = _build.review_targets(paths)
    cache = Cache(paths, given, search_path) if cached and len(targets) >= MIN_CACHED else None
    verdicts = cache.load(targets) if cache else {}
    if changed := [file for file in targets if file not in verdicts]:
        from kottoc._check.inspector import Inspector

        inspector, answers = Inspector(list(targets), given, search_path), {}
        for file in changed:
            with observed.recording() as answers[file]:
                verdicts[file] = inspector.inspect(file, targets[file])
        for file, verdict in verdicts.items():
            masked = tuple(map(inspector.masked, verdict.diagnostics))
            verdicts[file] = replace(verdict, diagnostics=masked)
        if cache:
            cache.save(verdicts, answers)
    diagnostics = {each for verdict in verdicts.values() for each in verdict.diagnostics}
    unreadable = any(verdict.unreadable for verdict in verdicts.values())
    return Report(sorted(diagnostics), len(targets), unreadable)
