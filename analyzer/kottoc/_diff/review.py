"""Compiling both sides, and reporting on each thing that differs."""

import difflib
import filecmp
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from kotto._render.brief import Goal, compose
from kottoc import _files, _secrets, _tokens
from kottoc._diagnostics import CompileError, Diagnostic, Place, Refusal, display_path
from kottoc._diff import units, unread
from kottoc._diff.changes import CLASSES, Change, Class
from kottoc._diff.trees import Copy, Tree
from kottoc._diff.units import Pair, Unit
from kottoc._git.checkout import checkout
from kottoc._git.imports import affected_by
from kottoc._git.repository import Repository, real
from kottoc._tokens import Cost

_VARIABLE = re.compile(
    r"<computed: [^<>]*>|\{+[\w. ]*\}+|[{}]|^\[instructions\]|^\w+: ", re.MULTILINE
)


@dataclass(frozen=True)
class Entry:
    file: str
    kind: str
    name: str
    changes: list[Change]
    patch: str
    tokens: tuple[Cost, Cost] | None
    """Before and after. None without a tokenizer."""


@dataclass(frozen=True)
class Review:
    base: str
    entries: list[Entry]
    """The gravest come first."""
    skipped: dict[str, str]
    """The files that do not compile at the base, each with its first fault."""
    gaps: list[Diagnostic]
    """What was seen and could not be read, in the files that were compared."""
    files: list[str]
    """Those that were compared: each that changed, or that reads one which did."""
    counts: dict[str, int]
    """How many units of each kind those files hold."""

    @property
    def verdict(self) -> Class | None:
        return self.entries[0].changes[0].kind if self.entries else None

    @property
    def tokens(self) -> tuple[Cost, Cost] | None:
        """The sum over what changed."""
        known = [entry.tokens for entry in self.entries if entry.tokens]
        before, after = (sum((each[side] for each in known), Cost()) for side in (0, 1))
        return (before, after) if known else None


def review(paths: Sequence[Path], ref: str, search_path: Sequence[Path] = ()) -> Review:
    repository = Repository.around(real(paths[0]))
    root, commit = repository.root, repository.merge_base(ref)
    scope = repository.scope([real(path) for path in paths])
    listed = repository.listed()
    changed = repository.changed(commit) if commit else listed
    affected = affected_by(changed, root, listed, search_path) if commit else None
    now = Tree(root, search_path, listed, affected)
    now.add(now.files(scope))
    # What did not parse before the change either is reported as skipped.
    if broken := [file for file in now.faults if file in changed or file not in now.unparsed]:
        raise CompileError(fault for file in broken for fault in now.faults[file])
    with checkout(repository, commit, now.read) as copied:
        base = Copy(copied, search_path, affected)
        for path in scope:
            if not ((root / path).exists() or (base.root / path).exists()):
                raise Refusal(
                    f"there is no {display_path(root / path)}, now or at {ref}; check the path"
                )
        base.add_beside(now, base.files(scope), changed)
        skipped = {
            file.as_posix(): _secrets.masked(faults[0].message)
            for file, faults in base.faults.items()
        }
        now.warnings += list(unread.gaps(base, now, scope, changed if commit else ()))
        pairs = _pairs(base, now, scope)
    files = sorted({file.as_posix() for file in (*now.compiled, *base.compiled)})
    counts = Counter(str(unit.kind) for _, unit in pairs if unit)
    return Review(ref, _entries(pairs), skipped, _gaps(base, now), files, dict(counts))


def _pairs(base: Tree, now: Tree, scope: Sequence[Path]) -> list[Pair]:
    asked = {*base.units, *now.units}
    if not all(map(all, units.paired(base.units, now.units))):
        # What seems to have come or gone may have moved across the edge of the paths.
        moved = dict.fromkeys(_changed_outside(base, now, scope), False)
        for tree in (base, now):
            tree.add({file: False for file in moved if (tree.root / file).exists()})
    unknown = {*base.faults, *now.faults}
    before, after = ([u for u in tree.units if u.file not in unknown] for tree in (base, now))
    return [pair for pair in units.paired(before, after) if asked.intersection(pair)]


def _changed_outside(base: Tree, now: Tree, scope: Sequence[Path]) -> Iterator[Path]:
    inside = base.files(scope) | now.files(scope)
    for file in base.files([Path()]) | now.files([Path()]):
        old, new = base.root / file, now.root / file
        both = _files.is_file(old) and _files.is_file(new)
        if file not in inside and not (both and filecmp.cmp(old, new, shallow=False)):
            yield file


def _gaps(base: Tree, now: Tree) -> list[Diagnostic]:
    """Return today's gaps, and those that only the base has: what hid there is gone unseen."""
    found = {(each.place.path, each.message): each for each in now.warnings}
    gaps = list(now.warnings)
    for each in base.warnings:
        if each.place.path.is_relative_to(base.root):
            path = now.root / each.place.path.relative_to(base.root)
            if (path, each.message) not in found:
                gaps.append(
                    replace(each, place=Place(path), message=f"at the base, {each.message}")
                )
    # The lines of source are left out, since one may hold a secret.
    return sorted({replace(each, place=replace(each.place, source="")) for each in gaps})


def _entries(pairs: Sequence[Pair]) -> list[Entry]:
    """Return an entry for each change. A loose prompt gets none for what another entry shows."""
    entries: list[Entry] = []
    shown = {"+": "", "-": ""}

    @cache
    def all_text(side: int) -> str:
        return " ".join(_words(unit.text) for pair in pairs if (unit := pair[side]))

    for old, new in sorted(pairs, key=_turn):
        if not (entry := _entry(old, new)):
            continue
        lines = [
            (line[0], _words(line[1:])) for line in entry.patch.split("\n") if line[:1] in shown
        ]
        if entry.kind == "text":
            is_shown = any(words for _, words in lines) and all(w in shown[s] for s, w in lines)
            # Text that was only given a name, or lost it, is on the other side already.
            lone = None if old and new else old or new
            is_moved = lone and not _is_message(lone) and _words(lone.text) in all_text(lone is old)
            if is_shown or is_moved:
                continue
        for sign in shown:
            shown[sign] += " " + " ".join(words for each, words in lines if each == sign)
        entries.append(entry)
    return sorted(entries, key=lambda e: (CLASSES.index(e.changes[0].kind), e.file, e.name))


def _turn(pair: Pair) -> tuple[bool, bool]:
    """Agents come first, then prompts that have names of their own, then messages."""
    unit = pair[1] or pair[0]
    assert unit
    return unit.kind == "text", _is_message(unit)


def _is_message(unit: Unit) -> bool:
    return bool(unit.details and unit.details.is_message)


def _words(text: str) -> str:
    """Return a text without what differs between a template and its use."""
    return " ".join(_VARIABLE.sub(" ", text).split())


def _entry(old: Unit | None, new: Unit | None) -> Entry | None:
    unit = new or old
    assert unit
    if old and new:
        found = units.between(old, new)
    elif not unit.text.strip():
        found = []
    elif unit.kind in ("instruction", "text"):
        found = [Change("wording", "", "was added" if new else "was removed")]
    elif new:
        found = [Change("compatible", "", "was added")]
    else:
        # Nothing outside the code calls a request, and a server's tools are units of their own.
        is_called = unit.kind not in ("request", "server")
        found = [Change("breaking" if is_called else "compatible", "", "was removed")]
    if not found:
        return None
    secrets = {secret for each in (old, new) if each for secret in _secrets_of(each)}
    before, after = (each.text.splitlines() if each else [] for each in (old, new))
    lines = list(difflib.unified_diff(before, after, n=2, lineterm=""))[2:]
    patch = "\n".join("@@" if line.startswith("@@") else line for line in lines[1:])
    patch = patch.removeprefix(" \n").removesuffix("\n ")
    return Entry(
        unit.file.as_posix(),
        unit.kind,
        unit.name,
        [
            replace(
                c, path=_secrets.masked(c.path, secrets), detail=_secrets.masked(c.detail, secrets)
            )
            for c in found
        ],
        _secrets.masked(patch, secrets),
        (_cost(old), _cost(new)) if _tokens.available() else None,
    )


def _secrets_of(unit: Unit) -> Iterator[_secrets.Secret]:
    return _secrets.in_node((unit.text, unit.prompt_spec, *unit.prompt_spec.types.values()))


def _cost(unit: Unit | None) -> Cost:
    """Return a unit's tokens. A function or an instruction costs only what it adds to others."""
    if unit is None:
        return Cost()
    shared = (
        _tokens.total(compose([], {}, Goal()))
        if unit.kind in ("function", "instruction", *(units.COMPONENTS if unit.details else ()))
        else Cost()
    )
    return _tokens.total(unit.prompt_spec) - shared
