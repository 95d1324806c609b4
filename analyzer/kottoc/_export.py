"""`python -m kottoc._export FILE [GIT_REF]`: manifests for `kotto eval`, on standard output.

It prints a JSON array: the file as it is, then as it was at the commit. Nothing is stored.
"""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from kotto._manifest import codec
from kotto._manifest.declarations import Manifest
from kottoc import _files
from kottoc._diagnostics import CompileError, Refusal, shown
from kottoc._diff.git import Repository
from kottoc._diff.trees import Copy, Tree


def export(file: Path, ref: str | None) -> list[dict[str, list[str]]]:
    """Return the manifests and the warnings of each side."""
    now = Tree(file.parent, ())
    sides = [_export_side(now, file)]
    if ref is None:
        return sides
    file = file.parent.resolve() / file.name
    repository = Repository.around(file)
    root, commit = repository.root, repository.commit(ref)
    with tempfile.TemporaryDirectory(prefix="kottoc-") as scratch:
        base = Copy(Path(scratch).resolve() / root.name, (), original=root)
        if commit:
            repository.copy(commit, base.root, {each.resolve() for each in now.read})
        if not (old := base.root / file.relative_to(root)).is_file():
            raise Refusal(f"there is no {shown(file)} at {ref}; give a later commit, or no --base")
        try:
            return [*sides, _export_side(base, old)]
        except CompileError as error:
            first = next(each for each in error.diagnostics if each.severity == "error")
            message = f"{shown(file)} does not compile at {ref} ({first.message})"
            raise Refusal(f"{message}; give another commit") from None


def _export_side(tree: Tree, file: Path) -> dict[str, list[str]]:
    own, foreign = tree._compile(file)
    tree.read.update(own.files, foreign.files if foreign else ())
    sources = own.checked().sources
    manifests = [own.checked(), own.inline, foreign.checked() if foreign else Manifest(sources=())]
    unseen = [each for each in own.advice if each.code == "computed-text"]
    warnings = [*own.diagnostics, *unseen, *(foreign.gaps if foreign else ())]
    return {
        "manifests": [codec.dumps(replace(each, sources=sources)).decode() for each in manifests],
        "warnings": list(map(str, warnings)),
    }


def main() -> None:
    file, *ref = sys.argv[1:]
    try:
        print(json.dumps(export(_files.absolute(file), ref[0] if ref else None)))
    except CompileError as error:
        sys.exit("\n\n".join(map(str, error.diagnostics)))
    except Refusal as refusal:
        sys.exit(f"error: {refusal}")


if __name__ == "__main__":
    main()
