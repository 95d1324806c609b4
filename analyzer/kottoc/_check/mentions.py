"""The rule about text that tells a model to use a tool which it is not offered."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import chain

from kotto._render import offers
from kottoc._check.project import Project, Published, folded
from kottoc._check.rules import Finding
from kottoc._check.strings import texts
from kottoc._check.subject import Part, Subject

_MENTION = re.compile(
    r"""\b(?i:(?P<call>call|calling|invoke)|(?P<use>use|using|run)|with|from|via|see|(?P<bare>the))
    \ (?:the\ )?(?P<before>tool\ )?
    (?P<open>[`'"*]{0,3})(?P<name>[A-Za-z][\w-]{0,127}+)(?P<brackets>\()?\)?[`'"*]{0,3}+
    (?P<after>\ tool\b)?(?!\.\w|=|\ (?:API|operation|action|method|parameter))""",
    re.VERBOSE,
)
_CODE = re.compile(r"_|[a-z][A-Z][a-z]")
_ALIKE, _RELATED = 0.8, 0.6


@dataclass(frozen=True)
class _Mention:
    name: str
    words: str
    is_order: bool
    """Whether the model is told to use it."""
    is_tool: bool
    """Whether the text calls it a tool, or says to call it."""
    is_call: bool
    """Whether it is written with brackets."""


def findings(subject: Subject, project: Project) -> Iterator[Finding]:
    own = Published.of(subject.compilation)
    reader = _Reader(subject, own, project)
    components = [each for each in subject.compilation.components if each.kind != "text"]
    for component in components:
        offered = {tool.name for tool in (*component.tools, *component.handoffs)}
        offered |= {offer.definition.name for offer in component.offers}
        for part in subject.prose_of(component):
            if component.has_all_tools:
                yield from reader.of_agent(part, offered)
            else:
                yield from reader.of_project(part, offered, component.kind == "server")
    for part in subject.declared():
        yield from reader.of_project(part, (), subject.is_foreign)


class _Reader:
    def __init__(self, subject: Subject, own: Published, project: Project) -> None:
        self._subject, self._own, self._project = subject, own, project

    def of_agent(self, part: Part, offered: Collection[str]) -> Iterator[Finding]:
        """Yield the findings for an agent whose every tool is known."""
        for each in self._mentions(part, offered):
            if not (each.is_order or each.is_tool) or any(each.name in name for name in offered):
                continue
            renamed = self._own.renamed(each.name)
            meant = renamed if renamed in offered else _closest(each.name, offered, _ALIKE)
            if meant or each.is_tool or self._is_published(each.name):
                yield _finding(part, each, "this agent is offered no such tool", meant)

    def of_project(
        self, part: Part, offered: Collection[str], is_closed: bool
    ) -> Iterator[Finding]:
        """Yield the findings for a text whose reader may have any tool of the project.

        Unless `is_closed`, it may have others too, so only a name like a known one is reported.
        """
        names = {*offered, *self._own.names}
        for each in self._mentions(part, names):
            if (nearby := self._all_without(each.name)) is None:
                continue
            meant = next(filter(None, (published.renamed(each.name) for published in nearby)), None)
            is_known = "_" in each.name and all(published.is_complete for published in nearby)
            if meant or (is_known and _is_lost(each, names, is_closed)):
                meant = meant or _closest(each.name, names, _ALIKE)
                yield _finding(part, each, "no tool has that name", meant)

    def _all_without(self, name: str) -> list[Published] | None:
        """Return the tools of each file that might have had a name, or None if one has it."""
        nearby = []
        for published in chain([self._own], self._project.published_near(name)):
            if published.has(name):
                return None
            nearby.append(published)
        return nearby

    def _is_published(self, name: str) -> bool:
        return name in self._own.names or any(
            name in each.names for each in self._project.published_near(name)
        )

    def _mentions(self, part: Part, tools: Collection[str]) -> Iterator[_Mention]:
        seen = {*tools, offers.finder(()).name, offers.reader(()).name}
        for text in (text for text, is_value in texts(part.node) if not is_value):
            for found in _MENTION.finditer(text):
                name, is_labelled = found["name"], bool(found["before"] or found["after"])
                is_code = _CODE.search(name) or (found["open"] == "`" and is_labelled)
                is_order = bool(found["call"] or found["use"])
                if not is_code or name in seen or (found["bare"] and not is_labelled):
                    continue
                if is_labelled or name not in self._subject.words:
                    seen.add(name)
                    is_tool = is_labelled or bool(found["call"]) or name.endswith("_tool")
                    yield _Mention(name, found[0], is_order, is_tool, bool(found["brackets"]))


def _is_lost(mention: _Mention, tools: Collection[str], is_closed: bool) -> bool:
    """Return whether a name that no tool has was meant as a tool's, and not as any other word."""
    is_named = mention.is_tool or mention.is_call
    if is_closed and mention.is_tool and mention.is_order:
        return True
    likeness = _RELATED if is_named and is_closed else _ALIKE
    return (is_named or mention.is_order) and bool(_closest(mention.name, tools, likeness))


def _closest(name: str, known: Collection[str], likeness: float) -> str | None:
    by_folded = {folded(each): each for each in sorted(known)}
    close = get_close_matches(folded(name), by_folded, 1, likeness)
    return by_folded[close[0]] if close else None


def _finding(part: Part, mention: _Mention, why: str, meant: str | None) -> Finding:
    remedy = f"did you mean `{meant}`?" if meant else "offer that tool, or correct the text"
    place = part.find(mention.words)
    message = f"{part.what} names `{mention.name}`, and {why}"
    return Finding(place, "missing-tool", message, remedy, part.place)
