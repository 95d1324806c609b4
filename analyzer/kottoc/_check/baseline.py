"""`check --base`: leaving out the findings that the merge base has too."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from kottoc import _files
from kottoc._check.cache import Verdict
from kottoc._check.rules import Settings
from kottoc._diagnostics import Diagnostic
from kottoc._files import observed
from kottoc._files.exclusions import is_test
from kottoc._files.prompts import is_prompt_file
from kottoc._git.checkout import Checkout, checkout
from kottoc._git.repository import Repository, real

_FIGURES = re.compile(r"`[^`]*`|( at .*\.py:\d+|\d+)")


class Baseline:
    def __init__(self, paths: Sequence[Path], ref: str) -> None:
        self._repository = Repository.around(real(paths[0]))
        self._repository.scope([real(path) for path in paths])
        self._commit = self._repository.merge_base(ref)

    def new(
        self,
        targets: Mapping[Path, bool],
        verdicts: Mapping[Path, Verdict],
        given: Settings,
        search_path: Sequence[Path],
    ) -> set[Diagnostic]:
        """Return the findings that the base lacks. Today's settings hold for both sides."""
        now = {each for verdict in verdicts.values() for each in verdict.diagnostics}
        if not (now and self._commit):
            return now
        root = self._repository.root
        changed = {root / path for path in self._repository.changed(self._commit)}
        # A finding may have moved here from any file that has changed.
        sources = (f for f in changed if _is_source(f) and not is_test(f, root))
        files = dict.fromkeys(sources, False)
        files |= {real(f): named for f, named in targets.items() if verdicts[f].diagnostics}
        with checkout(self._repository, self._commit, files) as base:
            old = set(_findings(base, files, given, search_path))
        # Wrong settings stop files from being checked at all, so they are never passed over.
        wrong_settings = {each for each in now if each.place.path.name == "pyproject.toml"}
        return wrong_settings | _unmatched(now, old, changed)


def _is_source(file: Path) -> bool:
    return file.suffix == ".py" or is_prompt_file(file)


def _findings(
    base: Checkout, files: Mapping[Path, bool], given: Settings, search_path: Sequence[Path]
) -> Iterator[Diagnostic]:
    """Yield the findings of the files' copies, as if those stood in the work tree."""
    from kottoc._check.inspector import Inspector

    def inspect(copy: Path, file: Path, path: Sequence[Path]) -> Verdict:
        # Each try has an inspector of its own, since files may have been copied in since the last.
        inspection = Inspector((), given, path).inspect(copy, files[file], settings_of=file)
        observed.replay(inspection.answers)
        return inspection.verdict.masked(inspection.secrets)

    for file in (file for file in sorted(files) if file.is_relative_to(base.original)):
        if _files.is_file(copy := base.root / file.relative_to(base.original)):
            for each in base.read(copy, search_path, partial(inspect, copy, file)).diagnostics:
                if (path := each.place.path).is_relative_to(base.root):
                    path = base.original / path.relative_to(base.root)
                yield replace(each, place=replace(each.place, path=path))


def _unmatched(now: set[Diagnostic], old: set[Diagnostic], changed: set[Path]) -> set[Diagnostic]:
    """Pair findings by ever less of their place, and return those that are left over."""
    places: list[Callable[[Path, Diagnostic], object]] = [
        lambda file, each: (file, each.place.source.strip()),
        lambda file, each: file,
        lambda file, each: file in changed or file,
    ]
    for place in places:
        keys = {each: (place(real(each.place.path), each), _gist(each)) for each in now | old}
        pairs = Counter(keys[each] for each in now) & Counter(keys[each] for each in old)
        now, old = (_without(pairs.copy(), side, keys) for side in (now, old))
    return now


def _without(
    pairs: Counter[tuple[object, str]],
    side: set[Diagnostic],
    keys: Mapping[Diagnostic, tuple[object, str]],
) -> set[Diagnostic]:
    left = set()
    for each in sorted(side):
        pairs[keys[each]] -= 1
        if pairs[keys[each]] < 0:
            left.add(each)
    return left


def _gist(finding: Diagnostic) -> str:
    """Return what a finding says, without the counts and line numbers that other edits change."""
    return finding.code + _FIGURES.sub(lambda found: "" if found[1] else found[0], finding.message)
