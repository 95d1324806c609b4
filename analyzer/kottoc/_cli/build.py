"""`kottoc build`."""

import os
import time
from argparse import Namespace
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NoReturn, TypeAlias

from kottoc import _build
from kottoc._cli.output import print_stderr, report
from kottoc._diagnostics import Diagnostic, display_path
from kottoc._files import targets

_POLL_SECONDS = 0.3

_Stamps: TypeAlias = dict[Path, tuple[int, int] | None]
"""Each file's time of change and size, or None if it is missing."""


def run(given: Namespace) -> int:
    options = _build.Options(given.out_dir, given.search_path, given.check)
    if given.watch:
        _watch(given.paths, options)
    return _once(given.paths, options)[0]


def _once(paths: Sequence[Path], options: _build.Options) -> tuple[int, set[Path]]:
    """Build, and return the exit status and the files that it depends on."""
    said: set[Diagnostic] = set()
    outcomes = []
    for outcome in _build.build(paths, options):
        outcomes.append(outcome)
        report(each for each in outcome.diagnostics if each not in said)
        said.update(outcome.diagnostics)
        if outcome.state == "built":
            print_stderr(f"wrote {display_path(outcome.manifest)}")
        elif outcome.state == "stale":
            print_stderr(
                f"{display_path(outcome.manifest)} is missing or out of date: run kottoc build"
            )
    states = [outcome.state for outcome in outcomes if outcome.state != "unmarked"]
    if set(states) <= {"fresh"}:
        print_stderr("up to date" if states else "nothing is marked")
    status = 2 if "failed" in states else 1 if "stale" in states else 0
    return status, {file for outcome in outcomes for file in outcome.files}


def _watch(paths: Sequence[Path], options: _build.Options) -> NoReturn:
    files: set[Path] = set()

    def stamps() -> _Stamps:
        return _stamps([*targets.modules(paths), *files])

    while True:
        # Stamps are taken first, so that a change made during a build brings another.
        before, started = stamps(), time.time_ns()
        _, files = _once(paths, options)
        # A file that this build found has no earlier stamp, so its time has to tell.
        built = {
            file: before.get(file, stamp if stamp and stamp[0] <= started else None)
            for file, stamp in stamps().items()
        }
        print_stderr("watching for changes; Ctrl-C ends")
        # A save empties a file before it fills it, so a change must hold still for one poll.
        previous = built
        while (latest := stamps()) == built or latest != previous:
            previous = latest
            time.sleep(_POLL_SECONDS)


def _stamps(files: Iterable[Path]) -> _Stamps:
    stamps: _Stamps = {}
    for file in files:
        try:
            stat = os.stat(file)
            stamps[file] = stat.st_mtime_ns, stat.st_size
        except OSError:
            stamps[file] = None
    return stamps
