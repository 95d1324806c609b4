"""What another framework's unit has besides a prompt spec, and the changes in that."""

import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

from kotto._render.brief import PromptSpec
from kottoc._diff import changes
from kottoc._diff.changes import Change


@dataclass(frozen=True)
class Details:
    text: str
    """The whole unit, for people to read."""
    hints: Mapping[str, object] = field(default_factory=dict)
    offered: Mapping[str, bool] = field(default_factory=dict)
    """The names of its tools, each with whether its coming and going is a change to this unit."""
    handoffs: Mapping[str, str] = field(default_factory=dict)
    output: PromptSpec | None = None
    """What the model must answer, as a tool."""
    result: PromptSpec | None = None
    """What a tool gives back, as a tool."""
    server: tuple[str, tuple[str, ...]] | None = None
    is_message: bool = False
    """Whether it is loose text that is known by its use, and not by its name."""


def between(old: Details, new: Details, name: str) -> Iterator[Change]:
    yield from _hints(old.hints, new.hints, name)
    # A server that is renamed, or whose file is, keeps one of the two.
    if old.server and new.server and all(map(operator.ne, old.server, new.server)):
        yield Change("breaking", name, "moved to the server", new.server[0])
    yield from _offered(old.offered, new.offered)
    yield from changes.presence("handoff", old.handoffs, new.handoffs)
    for key, text in new.handoffs.items():
        if old.handoffs.get(key, text) != text:
            yield Change("wording", key, "(handoff) was reworded")
    if old.output and new.output:
        yield from changes.between(old.output, new.output)
    elif old.output or new.output:
        yield Change(
            "compatible" if new.output else "breaking", "output", _came_or_went(new.output)
        )
    if old.result and new.result:
        for each in changes.between(old.result, new.result):
            # Nothing is sent against this schema. A client only misses what it used to be given.
            is_lost = each.what == "was removed" and each.path != "output.value"
            kind = "compatible" if each.kind == "breaking" and not is_lost else each.kind
            yield replace(each, kind=kind, path=f"{name}.{each.path or 'output'}")
    elif old.result or new.result:
        yield Change("compatible", f"{name}.output", _came_or_went(new.result))


def _came_or_went(new: object) -> str:
    return "now has a schema" if new else "no longer has a schema"


def _hints(old: Mapping[str, object], new: Mapping[str, object], name: str) -> Iterator[Change]:
    if old.get("title") != new.get("title"):
        yield Change("wording", name, "has a changed title")
    for hint in ("destructive", "open_world"):
        if (before := old.get(hint)) != (after := new.get(hint)):
            word = hint.replace("_", "-")
            # Without the hint a client takes a tool to be destructive, and may ask before a call.
            is_grave = hint == "destructive" and before is False
            what = (
                f"no longer says if it is {word}"
                if after is None
                else f"is now {'' if after else 'not '}{word}"
            )
            yield Change("breaking" if is_grave else "compatible", name, what)


def _offered(old: Mapping[str, bool], new: Mapping[str, bool]) -> Iterator[Change]:
    for name in (name for name in old if old[name] and name not in new):
        # A placeholder changes when a variable is renamed.
        is_sure = not name.startswith("<computed")
        yield Change("breaking" if is_sure else "compatible", name, "(tool) is no longer offered")
    for name in (name for name in new if new[name] and name not in old):
        yield Change("compatible", name, "(tool) is now offered")
