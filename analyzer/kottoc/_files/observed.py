"""What a piece of work learned from the disk, so that its result can be kept while that holds.

A file that was looked for and not found counts too: were it there, an import might lead to it.
"""

import hashlib
import os
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any, Literal, ParamSpec, TypeAlias, TypeVar

from kotto._host import bounded
from kotto._manifest.documents import MAX_DATA_BYTES

Answers: TypeAlias = dict[str, bool | str]
"""By question, which is written `kind:path`."""

_TESTS: dict[str, Callable[[str], bool]] = {"file": os.path.isfile, "folder": os.path.isdir}
_UNCACHEABLE = "uncacheable:"

_P = ParamSpec("_P")
_T = TypeVar("_T")

_open: list[Answers] = []
_shared: list[dict[object, tuple[Any, Answers]]] = []


@contextmanager
def recording() -> Iterator[Answers]:
    answers: Answers = {}
    _open.append(answers)
    try:
        yield answers
    finally:
        _open.pop()


@contextmanager
def unchanging() -> Iterator[None]:
    """Take the disk not to change inside the block, so `shared` functions keep their results."""
    _shared.append({})
    try:
        yield
    finally:
        _shared.pop()


def shared(function: Callable[_P, _T]) -> Callable[_P, _T]:
    """Keep a function's results, and record what it asked of the disk each time one is used."""

    @wraps(function)
    def kept(*arguments: _P.args, **named: _P.kwargs) -> _T:
        if not _shared:
            return function(*arguments, **named)
        if (found := _shared[-1].get(key := (function, arguments, *named.items()))) is None:
            try:
                with recording() as answers:
                    found = _shared[-1][key] = function(*arguments, **named), answers
            except BaseException:
                mark_uncacheable()
                raise
        replay(found[1])
        result: _T = found[0]
        return result

    return kept


def replay(answers: Answers) -> None:
    """Record what an inner or an earlier piece of work learned."""
    for question, answer in answers.items() if _open else ():
        _note(question, answer)


def ask(kind: Literal["file", "folder"], path: Path | str) -> bool:
    """Return whether there is such a thing at a path."""
    answer = _TESTS[kind](text := str(path))
    if _open:
        _note(f"{kind}:{text}", answer)
    return answer


def listing(folder: Path | str) -> str:
    """Return the names of a folder's Python files, joined by slashes."""
    try:
        names = "/".join(sorted(name for name in os.listdir(folder) if name.endswith(".py")))
    except OSError:
        names = ""
    if _open:
        _note(f"listing:{folder}", names)
    return names


def subfolders(folder: Path | str) -> str:
    """Return the names of a folder's folders, joined by slashes. Links and caches are left out."""
    try:
        with os.scandir(folder) as entries:
            found = [each.name for each in entries if each.is_dir(follow_symlinks=False)]
    except OSError:
        found = []
    names = "/".join(sorted(name for name in found if name[0] != "." and name != "__pycache__"))
    if _open:
        _note(f"subfolders:{folder}", names)
    return names


def note_content(path: Path, data: bytes) -> None:
    if _open:
        _note(f"content:{path}", hashlib.sha256(data).hexdigest())


def mark_uncacheable() -> None:
    """Note that the result depends on more than can be asked again."""
    if _open:
        _open[-1][_UNCACHEABLE] = True


def read_files(answers: Answers) -> list[Path]:
    return [Path(q.removeprefix("content:")) for q in answers if q.startswith("content:")]


def missing_files(answers: Answers) -> list[Path]:
    """Return the files that were looked for and not found."""
    asked = (question for question, answer in answers.items() if not answer)
    return [Path(q.removeprefix("file:")) for q in asked if q.startswith("file:")]


def concern(answers: Answers, files: Container[str], folders: Container[str]) -> bool:
    """Return whether an answer may differ once some files, and what some folders hold, do."""
    asked = (question.partition(":") for question in answers)
    return _UNCACHEABLE in answers or any(
        os.path.normpath(path) in (files if kind in ("file", "content") else folders)
        for kind, _, path in asked
    )


def holds(question: str, answer: bool | str) -> bool:
    """Return whether the disk still gives the same answer."""
    kind, _, path = question.partition(":")
    if kind in _TESTS:
        return _TESTS[kind](path) == answer
    if kind == "listing":
        return listing(path) == answer
    if kind == "subfolders":
        return subfolders(path) == answer
    if kind != "content" or not os.path.isfile(path):
        return False
    try:
        return hashlib.sha256(bounded.read(path, MAX_DATA_BYTES)).hexdigest() == answer
    except OSError:
        return False


def _note(question: str, answer: bool | str) -> None:
    if _open[-1].setdefault(question, answer) != answer:
        mark_uncacheable()
