"""A docstring as prose and sections, in Google, NumPy or Sphinx style."""

import inspect
import re
import textwrap
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any

import griffe

_TITLES = {
    **dict.fromkeys(("args", "arguments", "params", "parameters", "inputs"), "Parameters"),
    **dict.fromkeys(("keyword args", "keyword arguments", "kwargs"), "Parameters"),
    **dict.fromkeys(("other parameters", "other args", "arg", "parameter"), "Parameters"),
    **dict.fromkeys(("attributes", "attrs", "fields", "members"), "Attributes"),
    **dict.fromkeys(("returns", "return", "yields", "yield"), "Returns"),
    **dict.fromkeys(("raises", "raise", "exceptions", "throws"), "Raises"),
    **dict.fromkeys(("todo", "fixme", "methods"), "Private"),
}
_HEADER = re.compile(r"(\s*)\**([A-Za-z ]+?)\**\s?:\**(?:\s+(.*))?$")
_RULE = re.compile(r"\s*[-=]{3,}\s*$")
_FIELD = re.compile(
    r"\s*[:@](param|parameter|arg|argument|key|keyword|type|[ic]?var|vartype|returns?|rtype"
    r"|raises?|except|exception)\b([^:\n]*):"
)
_ITEM = re.compile(
    r"(?:[-*]\s+)?[`*]*([\w.]+)[`*]*\s*(\(.*?\))?\s*(?::|--?\s|[\u2013\u2014])\s*(.*)"
)


@dataclass
class Docstring:
    prose: str = ""
    names: dict[str, str] = field(default_factory=dict)
    """The text for each parameter or attribute that it describes, real or not."""
    returns: str = ""
    raises: list[tuple[str, str]] = field(default_factory=list)


def cleaned(text: str) -> str:
    return "\n".join(line.rstrip() for line in inspect.cleandoc(text).split("\n")).strip()


def parse(text: str, names: Collection[str] = ()) -> Docstring:
    """Sections are cut out here and read by griffe one by one, so styles may be mixed.

    griffe drops what it cannot read and rewrites the rest, so prose never goes through it.
    """
    result, prose = Docstring(), []
    lines, at = cleaned(text).split("\n"), 0
    while at < len(lines):
        length, sections = _section(lines, at, names)
        if not length:
            prose.append(lines[at])
        for section in sections:
            _take(section, result)
        at += length or 1
    result.prose = re.sub(r"\n{3,}", "\n\n", "\n".join(prose)).strip()
    return result


def _section(lines: list[str], at: int, names: Collection[str]) -> tuple[int, list[Any]]:
    """How many lines the section that starts here has, and what griffe makes of them."""
    line, rest = lines[at], lines[at + 1 :]
    if field := _FIELD.match(line):
        body = [f":{line.strip()[1:]}", *_while_indented(rest, _indent(line))]
        if field[1] in ("type", "vartype", "rtype"):
            return len(body), []
        # A type before the name may hold spaces, which griffe does not allow.
        body[0] = " ".join([f":{field[1]}", *field[2].split()[-1:]]) + ":" + line[field.end() :]
        return len(body), _parsed("sphinx", body)
    if rest and _RULE.match(rest[0]) and (title := _TITLES.get(line.strip(" :").lower())):
        body = list(_until_next_title(rest[1:]))
        items = textwrap.dedent("\n".join(body)).strip("\n").split("\n")
        return len(body) + 2, _numpy(title, items)
    header = _HEADER.match(line)
    if not header or not (title := _TITLES.get(header[2].lower())) or header[2] in names:
        return 0, []
    body = _while_indented(rest, _indent(line))
    # Cleaning takes the indentation from the items of a header on the opening line.
    if not header[3] and not (body and at):
        body = _flush(rest, title, names)
    items = [*filter(None, [header[3]]), *textwrap.dedent("\n".join(body)).strip("\n").split("\n")]
    if title in ("Parameters", "Attributes", "Raises") and not _ITEM.match(items[0]):
        return 0, []
    return len(body) + 1, _google(title, items, names)


def _google(title: str, lines: list[str], names: Collection[str]) -> list[Any]:
    if title == "Private":
        return []
    if title == "Returns":
        text = re.sub(r"^[\w.]+(\[.*?\])?( \| \w+)*:\s+", "", " ".join(lines).strip())
        return [_returns(text)]
    body = [f"{title}:"]
    for line in filter(str.strip, lines):
        item = _ITEM.match(line.strip())
        if item and (not _indent(line) or (item[1] in names and _indent(line) < 2)):
            body.append(f"    {item[1]}: {item[3]}")
        else:
            body.append(f"        {line.strip()}")
    return _parsed("google", body)


def _numpy(title: str, lines: list[str]) -> list[Any]:
    if title == "Private":
        return []
    if title == "Returns":
        return [_returns(" ".join([line for line in lines if _indent(line)] or lines))]
    if title == "Attributes":
        title = "Parameters"  # Only there does griffe read `x, y : int`.
    return _parsed("numpy", [title, "-" * len(title), *lines])


def _returns(text: str) -> griffe.DocstringSectionReturns:
    return griffe.DocstringSectionReturns([griffe.DocstringReturn("", description=text)])


def _parsed(style: Any, lines: list[str]) -> list[Any]:
    return griffe.parse(griffe.Docstring("\n".join(["Prose.", "", *lines])), style, warnings=False)


def _take(section: Any, result: Docstring) -> None:
    kind = section.kind.value
    for item in section.value if kind in ("parameters", "attributes", "returns", "raises") else ():
        text = " ".join(item.description.split())
        if kind == "returns":
            result.returns = f"{result.returns} {text}".strip()
        elif kind == "raises":
            result.raises.append((str(item.annotation), text))
        else:
            result.names[item.name.lstrip("*\\")] = text


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _while_indented(lines: list[str], indent: int) -> list[str]:
    block: list[str] = []
    for line in lines:
        if _indent(line) <= indent and line:
            break
        block.append(line)
    return block if any(block) else []


def _flush(lines: list[str], title: str, names: Collection[str]) -> list[str]:
    """The items of a section that are not indented: up to a blank line, a header or other prose."""
    block: list[str] = []
    for line in lines:
        header = _HEADER.match(line)
        if (header and header[2].lower() in _TITLES and header[2] not in names) or _FIELD.match(
            line
        ):
            break
        if not line and any(block):
            break
        block.append(line)
    return block


def _until_next_title(lines: list[str]) -> Iterator[str]:
    for at, line in enumerate(lines):
        following = lines[at + 1] if lines[at + 1 :] else ""
        after_gap = at and not lines[at - 1] and not _indent(line) and not _indent(following)
        if _RULE.match(following) or (after_gap and len(line.partition(":")[0].split()) > 2):
            return
        yield line
