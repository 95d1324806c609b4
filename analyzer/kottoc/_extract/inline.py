"""The `Instruction(...)` and `Tool(...)` calls in a module, read for review.

The runner takes these from the live objects, so they are in no stored manifest.
"""

import ast
import json
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

from kotto._manifest.declarations import Agent, Function, Manifest
from kottoc._evaluate.follower import Follower
from kottoc._evaluate.review import Reading
from kottoc._evaluate.values import Value
from kottoc._extract.context import Context, Extraction
from kottoc._source import docstrings
from kottoc._source.calls import calls_in, holder_name
from kottoc._source.scopes import Scope
from kottoc._source.syntax import keywords, last_name, start

_POSITIONAL = {"Instruction": ("text",), "Tool": ("name", "description", "parameters")}


def manifest(build: Extraction) -> Manifest:
    """Return each instruction as an agent with only a text, and each tool as a function."""
    agents, tools = [], []
    names: Counter[str] = Counter()
    for kind, call, scope in calls_of(build, _POSITIONAL):
        reader, place = Reading(Follower(build.resolver)), scope.module.place(call)
        given = dict(zip(_POSITIONAL[kind], call.args, strict=False)) | keywords(call)
        with build.resolver.probing(scope):
            if kind == "Tool":
                tools.append(tool := _tool(given, reader, scope))
                build.places.setdefault(("tool", "", tool.name), place)
            else:
                names[name := holder_name(call, scope)] += 1
                name = name if names[name] == 1 else f"{name} ({names[name]})"
                agents.append(Agent(name, _instruction(given, reader, scope)))
                build.places.setdefault(("agent", name), place)
        if parts := dict.fromkeys(f"`{name}`" for _, name in reader.computed):
            message = f"no review sees {', '.join(parts)}, which this `{kind}` gets at run time"
            remedy = "make it a constant, or accept it with `# kotto: ignore[computed-text]`"
            build.advise(place, "computed-text", message, remedy)
    return Manifest(sources=(), agents=tuple(agents), functions=tuple(tools))


def tool_at(call: ast.Call, context: Context) -> Function:
    """Return the tool that a `Tool(...)` call makes."""
    given = dict(zip(_POSITIONAL["Tool"], call.args, strict=False)) | keywords(call)
    return _tool(given, Reading(Follower(context.resolver)), context.scope)


def calls_of(build: Extraction, kinds: Collection[str]) -> Iterator[tuple[str, ast.Call, Scope]]:
    """Yield the module's calls of these classes of kotto's, each after the class's name."""
    module = build.resolver.modules.main
    # Following a name may parse other modules, so only the likely ones are followed.
    names = module.words.with_renames(kinds)
    calls = calls_in(module.scope, module.words.mentions(names))
    likely = [pair for pair in calls if last_name(pair[0]) in names]
    for call, scope in sorted(likely, key=lambda pair: start(pair[0])):
        is_named = isinstance(call.func, ast.Name | ast.Attribute)
        package, _, kind = build.resolver.known(call.func, scope).partition(".")
        if is_named and package == "kotto" and kind in kinds:
            yield kind, call, scope


def _instruction(given: dict[str, ast.expr], reader: Reading, scope: Scope) -> str:
    parts = []
    for keyword, label in (("text", ""), ("reminder", "(reminder) "), ("**", "")):
        if keyword in given and (
            text := docstrings.cleaned(reader.text(Value(given[keyword], scope)))
        ):
            parts.append(label + text)
    return "\n\n".join(parts)


def _tool(given: dict[str, ast.expr], reader: Reading, scope: Scope) -> Function:
    unpacked = given.get("**") or next(
        (each for each in given.values() if isinstance(each, ast.Starred)), None
    )

    def value(keyword: str, default: Any = None) -> Any:
        if keyword in given:
            return reader.read(Value(given[keyword], scope))
        return reader.unknown(Value(unpacked, scope)) if unpacked and default is None else default

    schema, timeout = value("parameters"), value("timeout", False)
    schema = {"type": "object", **(schema if isinstance(schema, dict) else {"$comment": schema})}
    read_only = value("read_only", False) is True
    return Function(
        str(value("name")),
        text=str(value("description") or ""),
        schema=json.dumps(schema, ensure_ascii=False),
        confirm=value("confirm", False) is True,
        parallel=value("parallel", False) is True or read_only,
        idempotent=value("idempotent", False) is True or read_only,
        read_only=read_only,
        timeout=timeout if type(timeout) in (int, float) else None,
    )
