"""`python -m kottoc._export FILE [GIT_REF]`: manifests for `kotto eval`, on standard output.

It prints a JSON array: the file as it is, then as it was at the commit. Nothing is stored.
"""

import ast
import json
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from kotto._manifest import codec
from kotto._manifest.declarations import Manifest
from kottoc import _files, _outline, _selection
from kottoc._compile import Compilation
from kottoc._diagnostics import CompileError, Refusal, display_path
from kottoc._diff.trees import Copy, Tree
from kottoc._git.checkout import checkout
from kottoc._git.repository import Repository
from kottoc._joining import joined


def export(file: Path, ref: str | None) -> list[dict[str, Any]]:
    """Return the manifests and the warnings of each side."""
    now = Tree(file.parent, ())
    sides = [_export_side(now, file)]
    if ref is None:
        return sides
    file = file.parent.resolve() / file.name
    repository = Repository.around(file)
    root, commit = repository.root, repository.merge_base(ref)
    with checkout(repository, commit, {each.resolve() for each in now.read}) as copied:
        base = Copy(copied)
        if not (old := base.root / file.relative_to(root)).is_file():
            raise Refusal(
                f"there is no {display_path(file)} at {ref}; give a later commit, or no --base"
            )
        try:
            return [*sides, _export_side(base, old)]
        except CompileError as error:
            first = next(each for each in error.diagnostics if each.severity == "error")
            message = f"{display_path(file)} does not compile at {ref} ({first.message})"
            raise Refusal(f"{message}; give another commit") from None


def _export_side(tree: Tree, file: Path) -> dict[str, Any]:
    own, foreign = tree.compile(file)
    foreign = foreign and joined(foreign, lambda other: tree.compile(other)[1])
    tree.read.update(own.files, foreign.files if foreign else ())
    marked = _selection.own_manifest(own)
    others, parts = _foreign(foreign) if foreign else (Manifest(sources=()), {})
    sources = marked.sources or others.sources
    unseen = [each for each in own.advice if each.code == "computed-text"]
    warnings = [
        *(own.diagnostics if own.manifest else ()),
        *unseen,
        *(foreign.gaps if foreign else ()),
    ]
    manifests = [replace(each, sources=sources) for each in (marked, own.inline, others)]
    return {
        "manifests": [codec.dumps(each).decode() for each in manifests],
        "state": _read_initial_state(own),
        "parts": parts,
        "warnings": list(map(str, warnings)),
    }


def _foreign(foreign: Compilation) -> tuple[Manifest, dict[str, dict[str, Any]]]:
    """Return another framework's parts as agents, and what an eval of each must know."""
    shown = _selection.foreign_parts(foreign)
    parts = dict(shown)
    for name in [*(c.name for c in foreign.components), *foreign.frameworks]:
        parts |= _selection.foreign_parts(foreign, name)
    facts = {
        name: {
            "kind": each.kind,
            "is_shown": name in shown,
            "is_whole": all(text.is_whole for text in each.instructions),
            "unsent": [*each.unread_tools, *["its output type"] * bool(each.output)],
        }
        for name, each in parts.items()
    }
    return replace(foreign.checked(), agents=tuple(map(_outline.agent, parts.values()))), facts


def _read_initial_state(compilation: Compilation) -> dict[str, dict[str, Any]]:
    """Return the literal values of each agent's `Use[T]` attributes, which no manifest holds."""
    state: dict[str, dict[str, Any]] = {}
    for key, place in compilation.places.items():
        for node in ast.walk(ast.parse(place.path.read_bytes())) if key[0] == "state" else ():
            if isinstance(node, ast.AnnAssign) and node.lineno == place.line and node.value:
                with suppress(ValueError, TypeError):
                    value = json.loads(json.dumps(ast.literal_eval(node.value)))
                    state.setdefault(key[1], {})[key[2]] = value
    return state


def main() -> None:
    file, *ref = sys.argv[1:]
    try:
        print(json.dumps(export(_files.absolute(file), ref[0] if ref else None)))
    except CompileError as error:
        sys.exit(str(error))
    except Refusal as refusal:
        sys.exit(f"error: {refusal}")


if __name__ == "__main__":
    main()
