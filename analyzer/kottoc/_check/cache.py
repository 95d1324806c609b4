"""The findings of the last check, kept for each file while all that it read is unchanged."""

import hashlib
import json
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kotto._manifest.version import __version__
from kottoc import _files
from kottoc._check.rules import Settings
from kottoc._diagnostics import Diagnostic, Fault, Place
from kottoc._files import observed


@dataclass(frozen=True)
class Verdict:
    """What a check says of one file."""

    diagnostics: tuple[Diagnostic, ...]
    unreadable: bool = False


class Cache:
    """One file in the user's cache folder for each command line. A damaged one is ignored."""

    def __init__(self, paths: Sequence[Path], given: Settings, search_path: Sequence[Path]) -> None:
        import platformdirs

        command = ascii((os.getcwd(), paths, given, search_path, sys.executable))
        name = hashlib.sha256(command.encode()).hexdigest()[:32]
        self._path = platformdirs.user_cache_path("kotto") / "check" / name
        self._installation = _installation()
        self._kept: dict[Path, list[tuple[str, bool | str]]] = {}

    def load(self, files: Mapping[Path, bool]) -> dict[Path, Verdict]:
        """Return the verdicts that still hold."""
        verdicts = {}
        try:
            stored = json.loads(self._path.read_bytes())
            if stored["installation"] != self._installation:
                return {}
            answers = stored["answers"]
            stale = {at for at, pair in enumerate(answers) if not observed.holds(*pair)}
            for file in files:
                entry = stored["files"].get(str(file))
                if entry and stale.isdisjoint(entry["read"]):
                    diagnostics = tuple(map(_diagnostic, entry["diagnostics"]))
                    verdicts[file] = Verdict(diagnostics, entry["unreadable"])
                    self._kept[file] = [answers[at] for at in entry["read"]]
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return {}
        return verdicts

    def save(self, verdicts: Mapping[Path, Verdict], new: Mapping[Path, observed.Answers]) -> None:
        """Store the verdicts. `new` has what was read for each that `load` did not give."""
        numbers: dict[tuple[str, bool | str], int] = {}
        files = {}
        for file, verdict in verdicts.items():
            answers = new[file].items() if file in new else self._kept[file]
            files[str(file)] = {
                "read": [numbers.setdefault((q, answer), len(numbers)) for q, answer in answers],
                "diagnostics": list(map(_stored, verdict.diagnostics)),
                "unreadable": verdict.unreadable,
            }
        document = {"installation": self._installation, "answers": list(numbers), "files": files}
        with suppress(Fault):
            _files.write(self._path, json.dumps(document).encode())


def _installation() -> str:
    """Return what tells one set of installed packages, and one copy of kottoc, from another."""
    own = Path(__file__).parents[1]
    folders = sys.path if sys.flags.safe_path else sys.path[1:]
    watched = [*filter(_files.is_installed, map(Path, folders)), *own.rglob("*.py")]
    stamps = [os.stat(path).st_mtime_ns for path in watched if os.path.exists(path)]
    return hashlib.sha256(ascii((__version__, sys.version, folders, stamps)).encode()).hexdigest()


def _stored(each: Diagnostic) -> list[object]:
    place = [str(each.place.path), each.place.line, each.place.column, each.place.source]
    return [place, each.code, each.message, each.remedy, each.severity]


def _diagnostic(stored: Any) -> Diagnostic:
    (path, *position), *rest = stored
    return Diagnostic(Place(Path(path), *position), *rest)
