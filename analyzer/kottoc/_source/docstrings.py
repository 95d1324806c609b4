"""A docstring as prose and sections, in Google, NumPy or Sphinx style, or a mix of them.

Whatever is not a section stays in the prose, as it is written.
"""

import inspect
import re
import sys
import textwrap
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import takewhile

from kotto._render.layout import FENCE, has_layout
from kottoc._source import entries
from kottoc._source.entries import Entry, indent

_TITLES = {
    **dict.fromkeys(("args", "arguments", "params", "parameters", "inputs"), "Parameters"),
    **dict.fromkeys(("keyword args", "keyword arguments", "kwargs"), "Parameters"),
    **dict.fromkeys(("other parameters", "other args", "arg", "parameter"), "Parameters"),
    **dict.fromkeys(("attributes", "attrs", "fields", "members"), "Attributes"),
    **dict.fromkeys(("returns", "return", "yields", "yield"), "Returns"),
    **dict.fromkeys(("raises", "raise", "exceptions", "throws"), "Raises"),
    **dict.fromkeys(("todo", "fixme"), "Private"),
    "methods": "Methods",
}
_HEADER = re.compile(r"(\s*)\**([A-Za-z ]+?)\**\s?:\**(?:\s+(.*))?$")
_RULE = re.compile(r"\s*[-=]{3,}\s*$")
_FIELD = re.compile(
    r"\s*[:@](param|parameter|arg|argument|key|keyword|type|[ic]?var|vartype|returns?|rtype"
    r"|raises?|except|exception)\b([^:\n]*):"
)
_OPENS_EXAMPLE = re.compile(r"(?i).*(::|\b(examples?|usage|such as|like this|e\.g\.):)$|\s*\.\. ")
_RESULT_TYPE = re.compile(r"^[\w.]+(\[.*?\])?( \| \w+)*:\s+")


@dataclass
class Docstring:
    prose: str = ""
    names: dict[str, str] = field(default_factory=dict)
    """The text for each parameter or attribute that it describes, real or not."""
    returns: str = ""
    raises: list[tuple[str, str]] = field(default_factory=list)


@dataclass
class _Section:
    length: int
    """In lines, with the header."""
    title: str
    entries: list[Entry] = field(default_factory=list)


def cleaned(text: str) -> str:
    """Return a text without its common indentation and its trailing spaces."""
    return "\n".join(line.rstrip() for line in inspect.cleandoc(text).split("\n")).strip()


def as_attribute(docstring: str) -> str:
    """Return a docstring as `__doc__` has it. From 3.13 on, Python takes its margin off."""
    if sys.version_info < (3, 13):
        return docstring
    first, *rest = docstring.expandtabs().split("\n")
    margin = min((len(line) - len(line.lstrip(" ")) for line in rest if line.strip(" ")), default=0)
    return "\n".join([first.lstrip(" "), *(line[margin:] for line in rest)])


def parse(text: str, names: Collection[str] = (), *, of_function: bool = False) -> Docstring:
    """Split a docstring, given the `names` of the parameters or attributes that it may describe."""
    result, prose = Docstring(), []
    lines, at = cleaned(text).split("\n"), 0
    while at < len(lines):
        section = _sphinx(lines[at:]) or _numpy(lines[at:], names) or _google(lines, at, names)
        if section and of_function and section.title in ("Attributes", "Methods"):
            # A function has neither, so this tells of something else, such as its result.
            section = section if any(name in names for name, _ in section.entries) else None
        if section:
            _take(section, result)
            at += section.length
        else:
            length = _example_length(lines[at:], names) or 1
            prose += lines[at : at + length]
            at += length
    result.prose = re.sub(r"\n{3,}", "\n\n", "\n".join(prose)).strip()
    return result


def _example_length(lines: list[str], names: Collection[str]) -> int:
    """Return the length of the example that starts here, in which nothing is a section."""
    if fence := FENCE.match(lines[0]):
        closing = (at for at, line in enumerate(lines) if at and line.strip() == fence[1])
        return next(closing, 0) + 1
    if not _OPENS_EXAMPLE.match(lines[0]):
        return 0
    block = _indented(lines[1:], indent(lines[0]))
    for at in range(len(block)):
        # The docstring's own sections may follow, indented by mistake.
        section = _sphinx(block[at:]) or _google(lines, at + 1, names)
        if section and any(name in names for name, _ in section.entries):
            return at + 1
    return len(block) + 1


def _sphinx(lines: list[str]) -> _Section | None:
    if not (found := _FIELD.match(lines[0])):
        return None
    kind, subject = found[1], found[2].strip()
    more = _indented(lines[1:], indent(lines[0])) or _run_on(lines[1:])
    body, length = [lines[0][found.end() :].strip(), *more], len(more) + 1
    if kind in ("type", "vartype", "rtype"):
        return _Section(length, "Private")
    if kind.startswith("return"):
        return _Section(length, "Returns", [("", body)])
    title = "Raises" if kind.startswith(("raise", "except")) else "Parameters"
    if not subject:
        # As in `:raises: KeyError: If it is missing.`
        return _Section(length, title, named) if (named := entries.google(body, ())) else None
    name = subject if title == "Raises" else subject.split()[-1].lstrip("*\\")
    return _Section(length, title, [(name, body)])


def _numpy(lines: list[str], names: Collection[str]) -> _Section | None:
    title = _TITLES.get(lines[0].strip(" :").lower())
    if not (title and lines[1:] and _RULE.match(lines[1])):
        return None
    body = list(_until_next_title(lines[2:]))
    items = _dedented(body)
    if title == "Returns":
        # A single result's first line is only its type.
        described = [line for line in items if indent(line) or not line]
        single = len(items) - len(described) == 1 and any(described) and _is_type(items[0])
        found = [("", ["", *(described if single else items)])]
    else:
        found = entries.numpy(items, names)
    return _Section(len(body) + 2, title, found) if found or title == "Private" else None


def _is_type(line: str) -> bool:
    """Return whether a line is as short as `total : list of str, optional`, and so no sentence."""
    words = re.findall(r"[\w.]+", re.sub(r"[\[({].*[\])}]", "", line.rpartition(":")[2]))
    return len([word for word in words if word not in ("of", "or", "optional", "None")]) <= 2


def _google(lines: list[str], at: int, names: Collection[str]) -> _Section | None:
    header, rest = _HEADER.match(lines[at]), lines[at + 1 :]
    if not header or not (title := _TITLES.get(header[2].lower())) or header[2] in names:
        return None
    body = _indented(rest, indent(lines[at]))
    if header[3]:
        body = body or _run_on(rest)
    elif not (body and at):
        # Cleaning takes the indentation from the items of a header on the opening line.
        body = _unindented(rest, names)
    items = [*filter(None, [header[3]]), *_dedented(body)]
    if title == "Returns":
        first, *more = items or [""]
        if not entries.starts_a_table(items):
            first = _RESULT_TYPE.sub("", first + " " * any(more))
        return _Section(len(body) + 1, title, [("", [first, *more])])
    found = entries.google(items, names)
    return (
        _Section(len(body) + 1, title, found) if found or title in ("Private", "Methods") else None
    )


def _take(section: _Section, result: Docstring) -> None:
    for name, lines in section.entries:
        text = _text(lines)
        if section.title == "Returns":
            result.returns = _added(result.returns, text)
        elif section.title == "Raises":
            result.raises.append((name, text))
        elif section.title in ("Parameters", "Attributes"):
            result.names[name] = _added(result.names.get(name, ""), text)


def _added(earlier: str, text: str) -> str:
    return earlier if text in earlier else f"{earlier} {text}".strip()


def _text(lines: list[str]) -> str:
    """Join the lines of an entry: a list or a code block keeps them, and prose is unwrapped."""
    text = "\n".join([lines[0].rstrip(), *_dedented(lines[1:])]).strip()
    return text if has_layout(text) else " ".join(text.split())


def _dedented(lines: list[str]) -> list[str]:
    return textwrap.dedent("\n".join(lines)).strip("\n").split("\n") if any(lines) else []


def _indented(lines: list[str], beyond: int) -> list[str]:
    block = list(takewhile(lambda line: not line or indent(line) > beyond, lines))
    return block if any(block) else []


def _run_on(lines: list[str]) -> list[str]:
    """Return the lines that go on with an entry's sentence without being indented."""
    return list(takewhile(lambda line: re.match(r"\s*((?!\w+\s?[:(])[a-z]|[-*] )", line), lines))


def _unindented(lines: list[str], names: Collection[str]) -> list[str]:
    """Return the items of a section that are not indented: up to a blank line or a header."""
    block: list[str] = []
    in_fence = False
    for line in lines:
        header = _HEADER.match(line)
        is_header = header and header[2].lower() in _TITLES and header[2] not in names
        if not in_fence and (is_header or _FIELD.match(line) or (not line and any(block))):
            break
        in_fence ^= bool(FENCE.match(line))
        block.append(line)
    return block


def _until_next_title(lines: list[str]) -> Iterator[str]:
    for at, line in enumerate(lines):
        following = lines[at + 1] if lines[at + 1 :] else ""
        after_gap = at and not lines[at - 1] and not indent(line) and not indent(following)
        if _RULE.match(following) or (after_gap and len(line.partition(":")[0].split()) > 2):
            return
        yield line
