"""The findings of the last check, kept for each file while all that it read is unchanged."""

import hashlib
import json
import os
import sys
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kotto._manifest.version import __version__
from kottoc import _files
from kottoc._check.rules import Settings
from kottoc._diagnostics import Diagnostic, Fault, Place
from kottoc._files import observed

if TYPE_CHECKING:
    from kottoc._secrets import Secret

_LISTS = ("faults", "findings")


@dataclass(frozen=True)
class Verdict:
    """What a check says of one file."""

    faults: tuple[Diagnostic, ...] = ()
    """What kept the file, or its settings, from being read."""
    findings: tuple[Diagnostic, ...] = ()
    read: Mapping[str, int] = field(default_factory=dict)
    """How many it has of each kind of thing, such as `tool`."""

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        return self.faults + self.findings

    def masked(self, secrets: Collection["Secret"]) -> "Verdict":
        """Return it with secrets starred out. A finding's line may hold one, even if silenced."""
        from kottoc._secrets import masked

        def mask(each: Diagnostic) -> Diagnostic:
            place = replace(each.place, source=masked(each.place.source, secrets))
            message, remedy = masked(each.message, secrets), masked(each.remedy, secrets)
            return replace(each, place=place, message=message, remedy=remedy)

        return Verdict((*map(mask, self.faults),), (*map(mask, self.findings),), self.read)


class Cache:
    """One file in the user's cache folder for each command line. A damaged one is ignored."""

    def __init__(self, paths: Sequence[Path], given: Settings, search_path: Sequence[Path]) -> None:
        import platformdirs

        command = ascii((os.getcwd(), paths, given, search_path, sys.executable))
        name = hashlib.sha256(command.encode()).hexdigest()[:32]
        self._path = platformdirs.user_cache_path("kotto") / "check" / name
        self._installation = _installation()
        self._answers: list[tuple[str, bool | str]] = []
        self._numbers: dict[tuple[str, bool | str], int] = {}
        self._asked: dict[Path, list[int]] = {}
        """For each file, the positions in `_answers` of all that its verdict depends on."""

    def load(self, files: Mapping[Path, bool]) -> dict[Path, Verdict]:
        """Return the verdicts that still hold."""
        verdicts, asked = {}, {}
        try:
            stored = json.loads(self._path.read_bytes())
            if stored["installation"] != self._installation:
                return {}
            answers = stored["answers"]
            sound = {at for at, pair in enumerate(answers) if observed.holds(*pair)}
            for file in files:
                entry = stored["files"].get(str(file))
                if entry and sound.issuperset(entry["asked"]):
                    faults, findings = ((*map(_diagnostic, entry[key]),) for key in _LISTS)
                    verdicts[file] = Verdict(faults, findings, dict(entry["read"]))
                    asked[file] = entry["asked"]
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            return {}
        self._answers, self._asked = answers, asked
        return verdicts

    def note(self, file: Path, answers: observed.Answers) -> None:
        """Note what was read for a verdict that `load` did not give."""
        for pair in (pair for pair in answers.items() if pair not in self._numbers):
            self._numbers[pair] = len(self._answers)
            self._answers.append(pair)
        self._asked[file] = [self._numbers[pair] for pair in answers.items()]

    def save(self, verdicts: Mapping[Path, Verdict]) -> None:
        numbers: dict[tuple[str, bool | str], int] = {}
        files = {}
        for file, verdict in verdicts.items():
            answers = (self._answers[at] for at in self._asked[file])
            files[str(file)] = {
                "asked": [numbers.setdefault((q, answer), len(numbers)) for q, answer in answers],
                "read": verdict.read,
                **{key: list(map(_stored, getattr(verdict, key))) for key in _LISTS},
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
