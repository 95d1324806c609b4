"""What each framework makes of a docstring: the tool's description, and its parameters' texts.

Three of them read it with griffe, each in its own way. Their quirks are kept, since text that a
framework drops is text that the model never reads.
"""

import inspect
import re
import sys
import textwrap
from collections.abc import Callable, Mapping
from itertools import takewhile
from typing import Any, TypeAlias

from kottoc._source import docstrings

Described: TypeAlias = tuple[str, dict[str, str]]
Options: TypeAlias = Mapping[str, object]
"""Those of `OPTIONS` that the tool was given, and `returns` if it has a return annotation."""
Reader: TypeAlias = Callable[[str, Options], Described]

OPTIONS = ("style", "use_docstring_info", "parse_docstring")

_STYLES = ("google", "numpy", "sphinx")
_SPHINX = re.compile(
    r"(?m)^\s*:(param|parameter|arg|argument|key|type|returns?|rtype|raises?)\b.*:"
)
_NUMPY = re.compile(r"(?m)^\s*(Parameters|Returns|Yields|Raises|Attributes)\s*\n\s*---+")
_GOOGLE = re.compile(r"(?m)^\s*(Args|Arguments|Returns|Raises):")
# The headings that end a description under FastMCP, though griffe has no section for them.
_ENDINGS = re.compile(
    "attention|caution|danger|error|example|hint|important|notes?|raise|references|return"
    "|see-also|tip|todo|warning|yield"
)
_ARGUMENTS = re.compile(r"(?i)\s*(args|arguments|param|params|parameters):")
_AFTER_ARGUMENTS = re.compile(
    r"(?i)\s*(returns?|yields?|raises?|except|exceptions|examples?|notes?|see ?also|references|ref)"
    ":"
)


def attribute(docstring: str) -> str:
    """Return a docstring as `__doc__` has it. From 3.13 on, Python takes its margin off."""
    if sys.version_info < (3, 13):
        return docstring
    first, *rest = docstring.expandtabs().split("\n")
    margin = min((len(line) - len(line.lstrip(" ")) for line in rest if line.strip(" ")), default=0)
    return "\n".join([first.lstrip(" "), *(line[margin:] for line in rest)])


def as_written(doc: str, options: Options) -> Described:
    return doc, {}


def for_fastmcp(doc: str, options: Options) -> Described:
    """Return the text up to the first section, in the first style that finds one."""

    def is_prose(section: Any) -> bool:
        if section.kind.value == "admonition":
            return not _ENDINGS.fullmatch(section.value.kind)
        return bool(section.kind.value == "text")

    def written(section: Any) -> str:
        if section.kind.value == "text":
            return str(section.value)
        body = textwrap.indent(section.value.contents.strip(), "    ")
        return f"{section.title or section.value.kind}:\n{body}".strip()

    doc = inspect.cleandoc(doc)
    for style in _STYLES:
        sections = _sections(doc, style)
        if len(prose := list(takewhile(is_prose, sections))) < len(sections):
            text = "\n\n".join(filter(None, map(written, prose))).strip()
            return text, _parameters(sections, "other parameters")
    return doc, {}


def for_pydantic_ai(doc: str, options: Options) -> Described:
    """Return the prose and the notes, with what is said of the result added as XML."""
    style = _style(doc, options)
    whole = {"returns_named_value": False, "returns_multiple_items": False}
    sections = _sections(doc, style, **(whole if style == "google" else {}))
    parts = []
    for section in sections:
        if section.kind.value == "text":
            parts.append(section.value)
        elif section.kind.value == "admonition":
            title, kind = section.title or "", section.value.kind.replace("-", " ")
            is_bare = style == "numpy" or title.lower().replace("-", " ") == kind
            heading = f"{title}:" if is_bare else f"{kind.capitalize()}: {title}"
            parts.append(f"{heading}\n{section.value.contents}")
    text = "\n\n".join(parts)
    results = [item for each in sections if each.kind.value == "returns" for item in each.value]
    if results:
        kind, said = results[0].annotation, results[0].description
        if kind and style == "google" and options.get("returns"):
            kind, said = None, f"{kind}: {said}"
        typed = f"<type>{kind}</type>\n" if kind else ""
        summary = f"<summary>{text}</summary>\n" if text else ""
        text = f"{summary}<returns>\n{typed}<description>{said}</description>\n</returns>"
    return text, _parameters(sections)


def for_openai_agents(doc: str, options: Options) -> Described:
    """Return only the first stretch of prose."""
    if options.get("use_docstring_info") is False:
        return "", {}
    doc = inspect.cleandoc(doc)
    if (style := _style(doc, options)) == "google":
        doc = re.sub(r"(?im)(?<=\S)\n(?=(args|arguments|params|parameters): *\n[ \t])", "\n\n", doc)
    sections = _sections(f"\n{doc}", style)
    prose = (each.value for each in sections if each.kind.value == "text")
    return next(prose, ""), _parameters(sections)


def for_langchain(doc: str, options: Options) -> Described:
    """Return the whole docstring or, with `parse_docstring`, its opening paragraphs as one."""
    if not options.get("parse_docstring"):
        return textwrap.dedent(doc).strip(), {}
    paragraphs = inspect.cleandoc(doc).split("\n\n")
    opening = takewhile(lambda p: not p.startswith(("Args:", "Returns:", "Example:")), paragraphs)
    arguments = next((each for each in paragraphs if each.startswith("Args:")), "")
    return textwrap.dedent(" ".join(opening).strip()), docstrings.parse(arguments).names


def for_strands(doc: str, options: Options) -> Described:
    """Return all but the lines from `Args:` to the next heading that strands knows."""
    kept, skipping = [], False
    for line in (doc := inspect.cleandoc(doc)).split("\n"):
        skipping = bool(_ARGUMENTS.match(line) or (skipping and not _AFTER_ARGUMENTS.match(line)))
        kept += [] if skipping else [line]
    spaced = re.sub(r"(?m)(?<=\S)\n(?=\w+: *\n[ \t])", "\n\n", doc)
    texts = _parameters(_sections(f"\nProse.\n\n{spaced}", _style(doc, {})))
    return "\n".join(kept).strip(), texts


def _style(doc: str, options: Options) -> str:
    if options.get("style") in _STYLES:
        return str(options["style"])
    if _SPHINX.search(doc):
        return "sphinx"
    return "numpy" if _NUMPY.search(doc) and not _GOOGLE.search(doc) else "google"


def _sections(doc: str, style: Any, **options: Any) -> list[Any]:
    import griffe  # It is slow to import, and the MCP SDK's tools have no use for it.

    return griffe.parse(griffe.Docstring(doc), style, warnings=False, **options) if doc else []


def _parameters(sections: list[Any], *more: str) -> dict[str, str]:
    listed = (each.value for each in sections if each.kind.value in ("parameters", *more))
    return {item.name.lstrip("*"): item.description for items in listed for item in items}
