"""A review as text, as JSON, and as a comment on a pull request."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from kotto._render.markdown import code_span, fence
from kottoc import _tokens
from kottoc._diagnostics import display_path
from kottoc._diff.changes import CLASSES, Change
from kottoc._diff.review import Entry, Review
from kottoc._invisible import visible
from kottoc._tokens import Cost

MARKER = "<!-- kottoc diff -->"
MAX_COMMENT = 60_000
"""In bytes. GitHub takes 65,536 characters, and a workflow may add a few."""

_MAX_CHANGES = 40
_MAX_NOTES = 20
_MAX_SPAN = 200
_MAX_PATCH = 6_000


def text(review: Review) -> str:
    blocks = []
    for entry in review.entries:
        lines = [f"{entry.file}: {entry.kind} {entry.name}"]
        lines += [f"  {each.kind:10}  {_sentence(each, str)}" for each in entry.changes]
        lines += [f"  {'tokens':10}  {_token_change(entry.tokens)}"] if entry.tokens else []
        patch = [f"    {line}".rstrip() for line in entry.patch.split("\n") if line]
        blocks.append("\n".join([*lines, *([""] if patch else []), *patch]))
    notes, read, summary = _notes(review, str), _read(review), _summary(review, str)
    # The verdict comes last, unless it is all that there is to say.
    lines = [*notes, read, summary] if blocks or notes else [summary, read]
    return "\n\n".join([*blocks, "\n".join(lines)])


def as_json(review: Review) -> str:
    def tokens(pair: tuple[Cost, Cost] | None) -> object:
        return pair and {"before": asdict(pair[0]), "after": asdict(pair[1])}

    declarations = [
        {
            "file": entry.file,
            "kind": entry.kind,
            "name": entry.name,
            "changes": [
                {"class": each.kind, "path": each.path, "message": _sentence(each, str)}
                for each in entry.changes
            ],
            "tokens": tokens(entry.tokens),
            "patch": entry.patch,
        }
        for entry in review.entries
    ]
    document = {
        "base": review.base,
        "verdict": review.verdict or "unchanged",
        "tokenizer": _tokens.TOKENIZER if _tokens.available() else None,
        "tokens": tokens(review.tokens),
        "declarations": declarations,
        "skipped": [{"file": file, "reason": why} for file, why in review.skipped.items()],
        "read": {"files": review.files, "declarations": review.counts},
        "gaps": [
            {
                "file": Path(display_path(each.place.path)).as_posix(),
                "line": each.place.line,
                "code": each.code,
                "message": each.message,
            }
            for each in review.gaps
        ],
    }
    return json.dumps(document, indent=2, ensure_ascii=False)


def markdown(review: Review) -> str:
    """Return a comment with the user's text only in code, where it is no markup or mention.

    Room goes to the lists of changes first, the gravest first, and then to the patches.
    """
    notes = _notes(review, _code)
    if more := notes[_MAX_NOTES:]:
        notes[_MAX_NOTES:] = [f"And {len(more)} more: `kottoc diff` prints all."]
    head = [MARKER, "### Prompt changes", _summary(review, _code), _read(review), *notes]
    room = MAX_COMMENT - _size("\n\n".join(head)) - 200
    sections = []
    for section in map(_section, review.entries):
        if _size(section) > room:
            break
        room -= _size(section)
        sections.append(section)
    whole = len(sections) == len(review.entries)
    for at, patch in enumerate(map(_folded, review.entries[: len(sections)])):
        if _size(patch) <= room:
            room -= _size(patch)
            sections[at] += patch
        else:
            whole = False
    cut = [] if whole else ["Some of this is left out to fit a comment: `kottoc diff` prints all."]
    return "\n\n".join([*head, *sections, *cut])


FORMATS = {"text": text, "json": as_json, "markdown": markdown}


def _sentence(change: Change, quoted: Callable[[str], str]) -> str:
    path, detail = (each and quoted(each) for each in (change.path, change.detail))
    return " ".join(filter(None, [path, change.what, detail]))


def _summary(review: Review, quoted: Callable[[str], str]) -> str:
    kinds = [change.kind for entry in review.entries for change in entry.changes]
    if not kinds:
        other, limit = "other " * bool(review.skipped), " in what could be read" * bool(review.gaps)
        return f"No {other}prompt changes against {quoted(review.base)}{limit}."
    counts = ", ".join(f"{kinds.count(kind)} {kind}" for kind in CLASSES if kind in kinds)
    spent = review.tokens
    tokens = f" Tokens ({_tokens.TOKENIZER}): {_token_change(spent)}." if spent else ""
    return f"Against {quoted(review.base)}: {counts}.{tokens}"


def _read(review: Review) -> str:
    def counted(number: int, noun: str) -> str:
        return f"{number or 'no'} {noun}{'s' * (number != 1)}"

    held = ", ".join(counted(number, kind) for kind, number in review.counts.items())
    files, gaps = counted(len(review.files), "file"), counted(len(review.gaps), "gap")
    return f"Read {files} that the change can reach{f' ({held})' * bool(held)}, with {gaps}."


def _notes(review: Review, quoted: Callable[[str], str]) -> list[str]:
    notes = [
        f"Not compared: {quoted(file)} does not compile at the base: {quoted(why)}"
        for file, why in review.skipped.items()
    ]
    notes += [f"Gap at {quoted(str(each.place))}: {quoted(each.message)}" for each in review.gaps]
    uncounted = review.entries and not review.tokens
    return [*notes, f"No token change is given: {_tokens.MISSING}"] if uncounted else notes


def _token_change(pair: tuple[Cost, Cost]) -> str:
    before, after = map(asdict, pair)
    return ", ".join(f"{p} {before[p]} -> {after[p]} ({after[p] - before[p]:+})" for p in before)


def _section(entry: Entry) -> str:
    lines = [f"#### {_code(entry.name)} ({entry.kind} in {_code(entry.file)})", ""]
    for change in entry.changes[:_MAX_CHANGES]:
        label = "**breaking**" if change.kind == "breaking" else change.kind
        lines.append(f"- {label}: {_sentence(change, _code)}")
    if more := entry.changes[_MAX_CHANGES:]:
        lines.append(f"- and {len(more)} more")
    if entry.tokens:
        lines.append(f"- tokens: {_token_change(entry.tokens)}")
    return "\n".join(lines)


def _folded(entry: Entry) -> str:
    if not (patch := visible(entry.patch)):
        return ""
    if len(patch) > _MAX_PATCH:
        patch = f"{patch[:_MAX_PATCH]}\n@@ cut here: `kottoc diff` prints the rest"
    ticks = fence(patch)
    summary = "<summary>What the model reads</summary>"
    return f"\n\n<details>{summary}\n\n{ticks}diff\n{patch}\n{ticks}\n\n</details>"


def _code(text: str) -> str:
    line = " ".join(visible(text).split())
    return code_span(line if len(line) <= _MAX_SPAN else f"{line[:_MAX_SPAN]}...")


def _size(text: str) -> int:
    return len(text.encode()) + len("\n\n")
