"""Compiling both sides, and reporting on each thing that differs."""

import difflib
import filecmp
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from kotto._render.brief import Goal, compose
from kotto._render.outline import outline
from kottoc import _files, _secrets, _tokens
from kottoc._diagnostics import CompileError, Diagnostic, Refusal, display_path
from kottoc._diff import changes, units
from kottoc._diff.changes import CLASSES, Change, Class
from kottoc._diff.trees import Copy, Tree
from kottoc._diff.units import Pair, Unit
from kottoc._git.checkout import checkout
from kottoc._git.imports import affected_by
from kottoc._git.repository import Repository, real
from kottoc._tokens import Cost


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
    warnings: list[Diagnostic]
    """What cannot be seen of other frameworks' tools, in the files that were compared."""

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
    # The lines of source are left out, since one may hold a secret.
    warnings = sorted({replace(d, place=replace(d.place, source="")) for d in now.warnings})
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
        base.add(base.files(scope))
        skipped = {
            file.as_posix(): _secrets.masked(faults[0].message)
            for file, faults in base.faults.items()
        }
        pairs = _pairs(base, now, scope)
    entries = [entry for pair in pairs if (entry := _entry(*pair))]
    entries.sort(key=lambda e: (CLASSES.index(e.changes[0].kind), e.file, e.name))
    return Review(ref, entries, skipped, warnings)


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


def _entry(old: Unit | None, new: Unit | None) -> Entry | None:
    unit = new or old
    assert unit
    if old and new:
        found = changes.between(old.prompt_spec, new.prompt_spec)
    elif unit.kind == "instruction":
        found = [Change("wording", "", "was added" if new else "was removed")]
    elif new:
        found = [Change("compatible", "", "was added")]
    else:
        found = [Change("breaking", "", "was removed")]
    if not found:
        return None
    secrets = {secret for each in (old, new) if each for secret in _secrets_of(each)}
    before, after = (outline(each.prompt_spec).splitlines() if each else [] for each in (old, new))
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
    return _secrets.in_node((unit.prompt_spec, *unit.prompt_spec.types.values()))


def _cost(unit: Unit | None) -> Cost:
    """Return a unit's tokens. A function or an instruction costs only what it adds to others."""
    if unit is None:
        return Cost()
    shared = (
        _tokens.total(compose([], {}, Goal()))
        if unit.kind in ("function", "instruction")
        else Cost()
    )
    return _tokens.total(unit.prompt_spec) - shared
