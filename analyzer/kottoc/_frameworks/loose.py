"""Prompts that are known by their name or their form, whichever agent gets them."""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from kottoc._components import Component, Text
from kottoc._diagnostics import Diagnostic
from kottoc._evaluate import annotations, containers, files, templates
from kottoc._evaluate.values import Unknown, Value, spelling
from kottoc._files.prompts import is_listed, is_prompt_folder
from kottoc._frameworks import prose
from kottoc._frameworks.tracer import Tracer
from kottoc._source.calls import holder_name, nodes_in
from kottoc._source.scopes import Binding, Module
from kottoc._source.syntax import FUNCTIONS, keywords, last_name, parameters, start

_PROMPT = re.compile(
    r"(^|_)(prompts?|instructions?|persona|backstory|sys(tem)?_?(message|msg|template|text))($|_)"
    r"|^system$"
)
_ABOUT_A_PROMPT = re.compile(r"_(arg(ument)?s?|path|file|dir|names?|ids?|key|tokens|count|url)$")
_PROMPT_MODULE = re.compile(r"(?i)(^|_)prompts?($|_)|^(system_)?instructions$")
_TEXT_TYPE = re.compile(r"^(str|Any)$|(Message|Prompt|Template|PromptResult)$")
_MODELS = re.compile(r"(?i)llm|model|chain|agent|team|assistant|^Runner\.")
_ASKING = (
    *("invoke", "ainvoke", "complete", "acomplete", "predict", "generate_content", "chat"),
    *("run", "arun", "run_sync", "run_stream", "run_streamed", "print_response", "initiate_chat"),
)
_ASKED = ("input", "message", "task", "contents", "user_msg")
_MESSAGE = re.compile(r"(User|Human|Developer|System)\w*(Message|Content|Part)(Param)?$")
_DESCRIPTIONS = ("description", "DESCRIPTION", "DEFAULT_DESCRIPTION")
# These ask a person.
_AT_A_TERMINAL = ("input", "getpass", "ask", "confirm", "option", "Option", "prompt", "text")

# How many words a text needs: few where its name or role leaves no doubt, more where it does.
_SURE, _LIKELY, _DOUBTFUL = 2, 4, 8


class _Candidate(NamedTuple):
    name: str
    value: Value
    least: int
    role: str = ""


@cache
def is_prompt_name(word: str) -> bool:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|\d+", "_", word.strip('"')).lower()
    return bool(_PROMPT.search(name)) and not _ABOUT_A_PROMPT.search(name)


def components(module: Module, tracer: Tracer) -> tuple[list[Component], list[Diagnostic]]:
    """Return a component for each name that holds loose text, and the gaps in them."""
    texts: dict[str, dict[str, Text]] = {}
    found_gaps: list[Diagnostic] = []
    candidates = {(each.name, start(each.value.node)): each for each in _candidates(module, tracer)}
    for each in sorted(candidates.values(), key=lambda each: start(each.value.node)):
        text, lost = prose.read(each.value, each.role, f"`{each.name}`", tracer, only_prose=True)
        found_gaps += lost if each.least == _SURE else ()
        if templates.is_prose(text.text, 1 if each.role in prose.SYSTEM_ROLES else each.least):
            texts.setdefault(each.name, {}).setdefault(text.text, text)
    found = [
        Component("text", name, "", next(iter(each.values())).place, tuple(each.values()))
        for name, each in texts.items()
    ]
    return found, list({each.place: each for each in found_gaps}.values())


def _candidates(module: Module, tracer: Tracer) -> Iterator[_Candidate]:
    file = module.path
    if _PROMPT_MODULE.search(file.stem) or is_prompt_folder(file.parent) or is_listed(file):
        yield from _of_prompt_module(module, tracer)
    index = module.words
    names = [word for word in index.lines if is_prompt_name(word) or _MESSAGE.match(word)]
    names += ["role", '"role"', *tracer.catalog.messages, *_ASKING]
    yield from _of_agent_classes(module)
    names += (f'"{role}"' for role in prose.ROLES)
    for node, scope in nodes_in(module.scope, index.mentions(names)):
        at = Value(ast.Constant(None), scope)
        yield from _named(node, at, tracer)
        if isinstance(node, ast.Call | ast.Dict | ast.Tuple):
            for value, least, role in _given(at.part(node), tracer):
                yield _Candidate(holder_name(node, scope), value, least, role)


def _of_prompt_module(module: Module, tracer: Tracer) -> Iterator[_Candidate]:
    scopes = [module.scope, *(each.body for each in module.scope.bindings if each.is_class)]
    for binding in (each for scope in scopes for each in scope.bindings):
        if binding.value and not binding.name.startswith("__"):
            yield _Candidate(binding.qualified_name, Value(binding.value, binding.scope), _LIKELY)
        elif binding.is_function and _may_give_text(binding, tracer):
            yield _Candidate(binding.qualified_name, Value.of(binding), _LIKELY)


def _of_agent_classes(module: Module) -> Iterator[_Candidate]:
    """Yield the descriptions by which a model chooses among the project's own agents."""
    for cls in (each for each in module.scope.bindings if each.is_class):
        if any("Agent" in last_name(base) for base in vars(cls.node)["bases"]):
            for each in (b for name in _DESCRIPTIONS for b in cls.body.by_name.get(name, ())):
                if each.value and not isinstance(each.value, ast.Call):
                    yield _Candidate(each.qualified_name, Value(each.value, cls.body), _LIKELY)


def _named(node: ast.AST, at: Value, tracer: Tracer) -> Iterator[_Candidate]:
    """Yield the variables, attributes and functions that are named as prompts."""
    owner = at.scope.owner
    prefix = f"{owner.qualified_name}." if owner else ""
    is_local = bool(owner and owner.is_function)
    match node:
        case (
            ast.Assign([target, *_], value)
            | ast.AnnAssign(target, value=ast.expr() as value)
            | ast.AugAssign(target, value=value)
            | ast.Expr(ast.Call(ast.Attribute(target, "append" | "extend"), [value]))
        ) if is_prompt_name(name := last_name(target)):
            least = _least(name) if is_local else _SURE
            yield _Candidate(prefix + name, at.part(value), least)
        case _ if isinstance(node, FUNCTIONS):
            for each, default, _ in parameters(node):
                if default and is_prompt_name(each.arg):
                    name = f"{prefix}{node.name}.{each.arg}"
                    yield _Candidate(name, at.part(default), _least(each.arg))
            for binding in at.scope.by_name.get(node.name, ()) if is_prompt_name(node.name) else ():
                if binding.node is node and _may_give_text(binding, tracer):
                    yield _Candidate(prefix + node.name, Value.of(binding), _least(node.name))


def _may_give_text(function: Binding, tracer: Tracer) -> bool:
    if not (returns := vars(function.node)["returns"]):
        return True
    heads = annotations.read(Value(returns, function.header), tracer.resolver).types
    is_list = any(last_name(each.node).lower() in ("list", "tuple", "sequence") for each in heads)
    names = ast.walk(returns) if is_list else (each.node for each in heads)
    return any(_TEXT_TYPE.search(last_name(each)) for each in names)


def _least(name: str) -> int:
    if re.search(r"(?i)sys(tem)?_?[pmi]", name):
        return _SURE
    return _LIKELY if name in ("instructions", "system") else _DOUBTFUL


def _given(at: Value, tracer: Tracer) -> Iterator[tuple[Value, int, str]]:
    """Yield the messages, and the arguments and entries that are named as prompts."""
    given: dict[str, ast.expr] = {}
    match at.node:
        case ast.Tuple([ast.Constant(str(role)), content]) if role in prose.ROLES:
            yield at.part(content), _LIKELY, role
        case ast.Dict(keys, values):
            pairs = zip(keys, values, strict=True)
            given = {str(k.value): v for k, v in pairs if isinstance(k, ast.Constant)}
        case ast.Call(function, arguments):
            name, given = last_name(function), keywords(at.node)
            if name in _AT_A_TERMINAL:
                return
            role = "system" if "system" in name.lower() else "user" if "Human" in name else "text"
            if name in tracer.catalog.messages:
                yield at, _LIKELY if role == "user" else _SURE, role
            elif arguments and role == "system" and is_prompt_name(name):
                yield at.part(arguments[0]), _SURE, role
            elif _MESSAGE.match(name):
                for each in [*(given[k] for k in prose.CONTENTS if k in given), *arguments][:1]:
                    yield at.part(each), _LIKELY, "system" if role == "system" else "user"
            elif name in _ASKING and _MODELS.search(spelling(function)):
                # The first argument of `Runner.run` is the agent.
                first = arguments[spelling(function).startswith("Runner.") :]
                for each in [*(given[k] for k in _ASKED if k in given), *first][:1]:
                    if not _is_conversation(at.part(each), tracer):
                        yield at.part(each), _LIKELY, "user"
    said = next((given[key] for key in prose.CONTENTS if key in given), None)
    if said and "role" in given:
        role = str(tracer.setting(at.part(given["role"])) or last_name(given["role"])).lower()
        if role in prose.ROLES:
            yield _content(at.part(said), tracer), _LIKELY, role
    for name, value in given.items():
        # In a function, a dict with `instructions` is most often a tool's result.
        is_result = isinstance(at.node, ast.Dict) and at.scope.owner and "instruction" in name
        if is_prompt_name(name) and not is_result:
            yield at.part(value), _least(name), name


def _is_conversation(value: Value, tracer: Tracer) -> bool:
    """Return whether a value holds messages, each of which is read where it is written."""
    if isinstance(value.node, ast.BinOp):
        return isinstance(value.node.left, ast.List) or isinstance(value.node.right, ast.List)
    return isinstance(tracer.follow(value).node, ast.List | ast.Dict)


def _content(value: Value, tracer: Tracer) -> Value:
    """Return the `text` of a part such as `TextContent(text=...)`, and anything else as it is."""
    with suppress(Unknown):
        if isinstance(tracer.follow(value).node, ast.Call):
            return containers.entries(value, tracer).get("text", value)
    return value


def in_settings(source: str, suffix: str) -> str:
    """Return the prose that a YAML or TOML text has under keys which are named as prompts."""
    try:
        data = files.parsed(source, "tomllib" if suffix == ".toml" else "yaml")
    except (files.Unreadable, ValueError, RecursionError):
        return ""
    return "\n".join(_keyed(data, ""))


def _keyed(data: object, path: str) -> Iterator[str]:
    if isinstance(data, list):
        yield from (line for item in data for line in _keyed(item, path))
    elif isinstance(data, dict):
        # Beside a prompt, these describe the same agent.
        is_agent = any(is_prompt_name(str(key)) for key in data)
        for key, item in data.items():
            name = f"{path}{key}"
            is_text = is_prompt_name(str(key)) or (is_agent and key in ("role", "goal"))
            parts = item if isinstance(item, list) else [item]
            if is_text and any(templates.is_prose(each, _SURE) for each in parts):
                yield f"{name}: {prose.flattened(item)}"
            else:
                yield from _keyed(item, f"{name}.")


def beside(others: Sequence[Component], texts: Iterable[Component]) -> Iterator[Component]:
    """Yield the loose prompts that are not mere arguments of `others`, under unused names."""
    taken = {each.name for each in others}
    used = {source for each in others for source in each.sources}
    for each in texts:
        own = tuple(t for t in each.instructions if not (t.label and used.issuperset(t.sources)))
        name = f"{each.name} (text)" if each.name in taken else each.name
        yield from [replace(each, name=name, instructions=own)] if own else []
