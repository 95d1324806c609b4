"""Prose that changed and is in nothing that was compared. It may yet reach a model."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

from kottoc import _files
from kottoc._diagnostics import Diagnostic, Fault, Place
from kottoc._diff.trees import Tree
from kottoc._evaluate import templates
from kottoc._files import exclusions, prompts
from kottoc._source import syntax

_Phrase: TypeAlias = tuple[str, ...]
_Texts: TypeAlias = list[tuple[int, str]]
"""Each with its line."""

_LEAST_WORDS = 6
_PHRASE_WORDS = 3
# What these are given is for people, or is no language.
_NOT_FOR_A_MODEL = re.compile(
    r"(?i)^(logg(er|ing)|_?log|st|click|typer|re|warnings|console)\.|\.(_?logger|log|console)\."
    r"|(^|\.)(\w*print\w*|add_argument|add_parser|ArgumentParser|execute|executescript)$"
    r"|\.(debug|info|warning|exception)$"
)


def gaps(
    base: Tree, now: Tree, scope: Sequence[Path], changed: Iterable[Path]
) -> Iterator[Diagnostic]:
    """Yield a gap for each file with such prose. All that kotto's own marks send is known."""
    marked = {unit.file for unit in (*base.units, *now.units) if not unit.details}
    compared: set[_Phrase] | None = None
    for file in sorted(set(changed) - marked):
        if not _is_suspect(file, base, now, scope):
            continue
        old, new = (_texts(tree.root / file) for tree in (base, now))
        if not (differing := [*_only_in(new, old), *((0, p) for _, p in _only_in(old, new))]):
            continue
        if compared is None:
            compared = {p for unit in (*base.units, *now.units) for p in _phrases(unit.text)}
        lines = [line for line, phrases in differing if compared.isdisjoint(phrases)]
        if lines:
            message = "text changed that cannot be followed to a model, so it is not compared"
            remedy = "if a model reads it, name its file under `prompts` in [tool.kotto]"
            place = Place(now.root / file, lines[0])
            yield Diagnostic(place, "unread-prompt", message, remedy, "warning")


def _is_suspect(file: Path, base: Tree, now: Tree, scope: Sequence[Path]) -> bool:
    if file.suffix == ".py":
        return file in now.compiled or file in base.compiled
    path = now.root / file
    return (
        prompts.may_hold_text(file)
        and not any(tree.root / file in tree.read for tree in (base, now))
        and not any(part.startswith(".") for part in file.parts)
        and any(
            file.is_relative_to(each) and not exclusions.is_test(path, now.root / each)
            for each in scope
        )
        and not exclusions.is_excluded(path)
    )


def _texts(file: Path) -> _Texts:
    data = _files.read_if_there(file) or b""
    texts: _Texts = []
    if file.suffix != ".py":
        lines = enumerate(data.decode("utf-8-sig", "replace").splitlines(), 1)
        has_comments = file.suffix in prompts.SETTINGS
        texts = [
            (at, each) for at, each in lines if not (has_comments and each.lstrip()[:1] == "#")
        ]
    else:
        with suppress(Fault):
            texts = sorted(_literals(syntax.parse_module(file, syntax.decode_file(file, data))))
    return [each for each in texts if templates.is_prose(each[1], _LEAST_WORDS)]


def _literals(tree: ast.Module) -> Iterator[tuple[int, str]]:
    waiting: list[ast.AST] = [tree]
    while waiting:
        match node := waiting.pop():
            case ast.Raise() | ast.Assert() | ast.Expr(ast.Constant()):
                pass
            case ast.Call(function) if _NOT_FOR_A_MODEL.search(_dotted(function)):
                pass
            case ast.Constant(str(text)):
                yield node.lineno, text
            case ast.JoinedStr(parts):
                yield node.lineno, " ".join(str(p.value) for p in parts if type(p) is ast.Constant)
            case _:
                waiting += ast.iter_child_nodes(node)


def _dotted(node: ast.expr) -> str:
    names = []
    while isinstance(node, ast.Attribute):
        names.append(node.attr)
        node = node.value
    return ".".join([getattr(node, "id", ""), *names[::-1]])


def _only_in(texts: _Texts, others: _Texts) -> Iterator[tuple[int, set[_Phrase]]]:
    """Yield the line of each text that has phrases which the others lack, with those."""
    same = {text for _, text in others}
    if not (differing := [each for each in texts if each[1] not in same]):
        return
    known = _phrases(" ".join(text for _, text in others))
    yield from ((line, own) for line, text in differing if (own := _phrases(text) - known))


def _phrases(text: str) -> set[_Phrase]:
    words = re.findall(r"[\u3040-\u9fff]|[^\W_]+", text)
    return set(zip(*(words[at:] for at in range(_PHRASE_WORDS)), strict=False))
