"""The rules about what is marked: its descriptions, its names and its size."""

import re
from collections.abc import Iterator, Sequence

from kotto._manifest import nodes
from kotto._manifest.declarations import Function
from kotto._render.brief import PromptSpec
from kottoc import _tokens
from kottoc._check import providers
from kottoc._check.rules import Finding, Level
from kottoc._check.settings import suggest
from kottoc._check.subject import Subject
from kottoc._joining import joined


def findings(subject: Subject) -> Iterator[Finding]:
    found = [each for owner, tool in subject.tools() for each in _tool(subject, owner, tool)]
    found += [*_fields(subject), *_clashes(subject)]
    return (each for each in found if subject.is_own(each.place))


def _tool(subject: Subject, owner: str, tool: Function) -> Iterator[Finding]:
    place = subject.place("tool", owner, tool.name)
    # Where a tool has no description, strands sends its name.
    if not tool.text.strip() or (subject.is_foreign and tool.text == tool.name):
        message = f"the tool `{tool.name}` has no description"
        where = "" if subject.is_foreign else " or a comment directly above `def`"
        remedy = f"say what it does, in a docstring{where}"
        level: Level | None = "off" if subject.is_foreign and _speaks_for_itself(tool) else None
        yield Finding(place, "undescribed-tool", message, remedy, level=level)
    for name in subject.compilation.strays.get(("tool", owner, tool.name), ()):
        message = f"the docstring of `{tool.name}` describes `{name}`, which is not a parameter"
        remedy = _stray_remedy(name, tool.parameters)
        yield Finding(place, "unknown-parameter", message, remedy)


def _speaks_for_itself(tool: Function) -> bool:
    """Return whether a tool is like `get_weather(city: str)`, where a description adds little."""
    is_plain = all(isinstance(field.type, nodes.Scalar) for field in tool.parameters)
    is_small = tool.schema is None and len(tool.parameters) <= 1
    return is_plain and is_small and len(re.findall("[A-Z]?[a-z]+", tool.name)) > 1


def _fields(subject: Subject) -> Iterator[Finding]:
    for key, record in subject.manifest.definitions.items():
        for name in subject.compilation.strays.get(("type", key), ()):
            message = f"the docstring of `{record.name}` describes `{name}`, which is not a field"
            remedy = _stray_remedy(name, getattr(record, "fields", ()))
            yield Finding(subject.place("type", key), "unknown-field", message, remedy)


def _stray_remedy(name: str, fields: Sequence[nodes.Field]) -> str:
    names = [field.name for field in fields]
    return f"take it out, or correct the name; {suggest(name, names)}" if names else "take it out"


def _clashes(subject: Subject) -> Iterator[Finding]:
    """Yield a finding for functions that share a tool's name. Such methods do not compile."""
    first: dict[str, Function] = {}
    for tool in subject.manifest.functions:
        if (other := first.setdefault(tool.name, tool)) is not tool and other.path and tool.path:
            message = f"`{other.path.name}` and `{tool.path.name}` are both the tool `{tool.name}`"
            remedy = 'rename one with @use(name="...")'
            yield Finding(subject.place("tool", "", tool.name), "clashing-tools", message, remedy)


def over_budget(subject: Subject, budget: int, chosen: Sequence[str]) -> Iterator[Finding]:
    """Yield a finding for each prompt over the budget. With no provider, both protocols count."""
    protocols = {limits.protocol for limits in map(providers.find_limits, chosen) if limits}
    protocols = {"native"} if subject.is_foreign else protocols
    if subject.is_foreign:
        whole = joined(subject.compilation)
        subject = Subject(subject.file, whole, whole.checked())
    for name, spec in subject.prompt_specs.items():
        cost = _tokens.total(spec)
        spent, protocol = max((getattr(cost, p), p) for p in protocols or ("stubs", "native"))
        if spent > budget:
            message = (
                f"`{name}` takes {spent} tokens ({_tokens.TOKENIZER}) under the {protocol}"
                f" protocol, and the budget is {budget}"
            )
            remedy = (
                f"shorten it or raise the budget; the largest part is {_largest(spec, protocol)},"
                " and `kottoc show --tokens` lists all"
            )
            yield Finding(subject.place_of(name), "over-budget", message, remedy)


def _largest(spec: PromptSpec, protocol: str) -> str:
    spec = _tokens.first_request(spec)
    costs = _tokens.of_tools(spec) | _tokens.of_types(spec)
    parts = {f"`{name}`": getattr(cost, protocol) for name, cost in costs.items()}
    parts["the instructions"] = _tokens.count("\n\n".join(spec.instructions))
    name = max(parts, key=parts.__getitem__)
    return f"{name} ({parts[name]})"
