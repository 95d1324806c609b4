"""What each framework makes of a docstring: the tool's description, and its parameters' texts.

Most of them parse it, each in its own way. Their quirks are kept, since text that a
framework drops is text that the model never reads.
"""

import inspect
import re
import textwrap
import unicodedata
from collections.abc import Callable, Mapping
from itertools import takewhile
from typing import Any, TypeAlias

from kottoc._source import docstrings

Described: TypeAlias = tuple[str, dict[str, str]]
Options: TypeAlias = Mapping[str, object]
"""Those of `OPTIONS` that the tool was given, `returns` if it has a return annotation, and
its function's `name` and `signature`."""
Reader: TypeAlias = Callable[[str, Options], Described]

OPTIONS = ("style", "use_docstring_info", "parse_docstring")

_OPENING = "Prose."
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


def as_written(doc: str, options: Options) -> Described:
    return doc, {}


def cleaned(doc: str, options: Options) -> Described:
    return inspect.cleandoc(doc), {}


def in_any_style(doc: str, options: Options) -> Described:
    """Return all that a docstring says, for a project whose own reading of it is not known."""
    parsed = docstrings.parse(doc, of_function=True)
    returns = parsed.returns and f"Returns: {parsed.returns}"
    return "\n".join(filter(None, [parsed.prose, returns])), parsed.names


def up_to_a_section(doc: str, options: Options) -> Described:
    """Return what docstring_parser does: the opening prose, and the parameters' texts."""
    sections = _spaced_sections(inspect.cleandoc(doc))
    opening = takewhile(lambda each: each.kind.value in ("text", "admonition"), sections)
    text = "\n\n".join(map(_written, opening)).removeprefix(_OPENING).strip()
    return text, _parameters(sections)


def for_agno(doc: str, options: Options) -> Described:
    """Return the opening prose without its first gap, and each text after the type beside it."""
    text, texts = up_to_a_section(doc, options)
    listed = (
        s.value for s in _spaced_sections(inspect.cleandoc(doc)) if s.kind.value == "parameters"
    )
    typed = {
        p.name: f"({p.annotation}) {p.description}" for ps in listed for p in ps if p.annotation
    }
    return re.sub(r"\A(.*)\n\n", r"\1\n", text), texts | typed


def for_smolagents(doc: str, options: Options) -> Described:
    """Return the text before `Args`, `Returns` or `Raises`, and each parameter's on one line."""
    text = re.split(r"\n\s*(?:Args|Returns|Raises):", doc := inspect.cleandoc(doc))[0].strip()
    texts = _parameters(_spaced_sections(doc))
    return text, {name: " ".join(each.split()) for name, each in texts.items()}


def for_llama_index(doc: str, options: Options) -> Described:
    """Return the signature and the docstring, and the first line of each parameter's text.

    Under `Args`, only a parameter with a type in brackets gets its text.
    """
    text = f"{options.get('name')}{options.get('signature')}\n{doc}".strip()
    listed = (
        s.value for s in _spaced_sections(inspect.cleandoc(doc)) if s.kind.value == "parameters"
    )
    typed = (p for each in listed for p in each if p.annotation or _SPHINX.search(doc))
    return text, {each.name: each.description.partition("\n")[0] for each in typed}


def crewai_name(name: str) -> str:
    """Return a name in the lower case and underscores that CrewAI sends."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    words = re.sub(
        r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|['\"]", lambda m: "" if m[0] else "_", plain
    )
    joined = re.sub(r"[\W_]+", "_", words.lower()).strip("_")
    return f"_{joined}" if joined[:1].isdigit() else joined


def openai_handoff(name: str, text: str) -> tuple[str, str]:
    tool = re.sub(r"[^a-zA-Z0-9_]", "_", f"transfer_to_{name}").lower()
    return tool, f"Handoff to the {name} agent to handle the request. {text}"


def for_fastmcp(doc: str, options: Options) -> Described:
    """Return the text up to the first section, in the first style that finds one."""

    def is_prose(section: Any) -> bool:
        if section.kind.value == "admonition":
            return not _ENDINGS.fullmatch(section.value.kind)
        return bool(section.kind.value == "text")

    doc = inspect.cleandoc(doc)
    for style in _STYLES:
        sections = _sections(doc, style)
        if len(prose := list(takewhile(is_prose, sections))) < len(sections):
            text = "\n\n".join(filter(None, map(_written, prose))).strip()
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
    text = "\n".join(kept).strip()
    return text or str(options.get("name", "")), _parameters(_spaced_sections(doc))


def _spaced_sections(doc: str) -> list[Any]:
    """Return the sections, with the opening prose and the blank lines that griffe needs added."""
    spaced = re.sub(r"(?m)(?<=\S)\n(?=\w+: *\n[ \t])", "\n\n", doc)
    return _sections(f"\n{_OPENING}\n\n{spaced}", _style(doc, {}))


def _written(section: Any) -> str:
    if section.kind.value == "text":
        return str(section.value)
    body = textwrap.indent(section.value.contents.strip(), "    ")
    return f"{section.title or section.value.kind}:\n{body}".strip()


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
