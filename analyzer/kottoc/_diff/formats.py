"""A review as text, as JSON, and as a comment on a pull request."""

import json
from collections.abc import Callable
from dataclasses import asdict

from kotto._render.markdown import code_span, fence
from kottoc import _tokens
from kottoc._diff.changes import CLASSES, Change
from kottoc._diff.review import Entry, Review
from kottoc._invisible import visible
from kottoc._tokens import Cost

MARKER = "<!-- kottoc diff -->"
MAX_COMMENT = 60_000
"""In bytes. GitHub takes 65,536 characters, and a workflow may add a few."""

_MAX_CHANGES = 40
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
    return "\n\n".join([*blocks, "\n".join([*_notes(review, str), _summary(review, str)])])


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
    }
    return json.dumps(document, indent=2, ensure_ascii=False)


def markdown(review: Review) -> str:
    """Return a comment with the user's text only in code, where it is no markup or mention.

    Room goes to the lists of changes first, the gravest first, and then to the patches.
    """
    head = [MARKER, "### Prompt changes", _summary(review, _code), *_notes(review, _code)[:10]]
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
        return f"No {'other ' * bool(review.skipped)}prompt changes against {quoted(review.base)}."
    counts = ", ".join(f"{kinds.count(kind)} {kind}" for kind in CLASSES if kind in kinds)
    spent = review.tokens
    tokens = f" Tokens ({_tokens.TOKENIZER}): {_token_change(spent)}." if spent else ""
    return f"Against {quoted(review.base)}: {counts}.{tokens}"


def _notes(review: Review, quoted: Callable[[str], str]) -> list[str]:
    notes = [
        f"Not compared: {quoted(file)} does not compile at the base: {quoted(why)}"
        for file, why in review.skipped.items()
    ]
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
