"""Questions of the Berkeley Function Calling Leaderboard (BFCL): read, written as Python, scored.

The data is by the Gorilla project at UC Berkeley (ShishirPatil/gorilla, Apache-2.0) and is not part
of this repository. A folder of it holds `SET.jsonl` and `SET.answers.jsonl` for each set. The
scoring here is our own, not the leaderboard's.
"""

import json
import keyword
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]

SETS = ("multiple", "simple_python")

_PLAIN_TYPES = {
    "boolean": "bool",
    "dict": "dict[str, Any]",
    "float": "float",
    "integer": "int",
    "string": "str",
}
_IMPORTS = (
    "from typing import Any, Literal\n\n"
    "from typing_extensions import NotRequired, TypedDict\n\n"
    "from kotto import use"
)


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    functions: list[Json]
    wanted: str
    """The name of the function to call."""
    accepted: dict[str, list[Any]]
    """The accepted values of each parameter. An empty string among them lets it be left out."""


def questions(folder: Path, name: str) -> list[Question]:
    """The questions of one set, in the order of its file."""

    def rows(suffix: str) -> list[Json]:
        lines = (folder / f"{name}{suffix}").read_text(encoding="utf-8-sig").split("\n")
        return [json.loads(line) for line in lines if line.strip()]

    answers = {row["id"]: row["ground_truth"][0] for row in rows(".answers.jsonl")}
    found = []
    for row in rows(".jsonl"):
        ((wanted, accepted),) = answers[row["id"]].items()
        text = row["question"][0][-1]["content"]
        found.append(Question(row["id"], text, row["function"], wanted, accepted))
    return found


def distinct_functions(folder: Path, count: int) -> list[Json]:
    """The first `count` differently named functions of the set `multiple`."""
    offered = (each for question in questions(folder, "multiple") for each in question.functions)
    return list({python_name(each["name"]): each for each in offered}.values())[:count]


def as_json_schema_tools(asked: Iterable[Question]) -> list[Json]:
    """The first function of each name that the questions offer, with a valid JSON Schema."""
    tools: dict[str, Json] = {}
    for each in (function for question in asked for function in question.functions):
        name = python_name(each["name"])
        tool = {"name": name, "description": each["description"]}
        tools.setdefault(name, tool | {"parameters": _json_schema(each["parameters"])})
    return list(tools.values())


def _json_schema(node: Json) -> Json:
    schema = {key: node[key] for key in ("description", "enum", "default") if key in node}
    if (kind := node.get("type", "any")) != "any":
        schema["type"] = {"dict": "object", "float": "number", "tuple": "array"}.get(kind, kind)
    if "items" in node:
        schema["items"] = _json_schema(node["items"])
    if "properties" in node:
        schema["properties"] = {key: _json_schema(each) for key, each in node["properties"].items()}
        schema["required"] = node.get("required", [])
    return schema


def python_name(name: str) -> str:
    """BFCL has dots in function names, and keywords for parameters."""
    return re.sub(r"\W", "_", name) + "_" * keyword.iskeyword(name)


def agent_source(functions: Iterable[Json]) -> str:
    """A module whose class `Agent` has a `@use` method, which does nothing, for each function."""
    writer = _Writer()
    methods = "\n\n".join(map(writer.method, functions))
    return "\n\n\n".join([_IMPORTS, *writer.records.values(), f"class Agent:\n{methods}"]) + "\n"


class _Writer:
    def __init__(self) -> None:
        self.records: dict[str, str] = {}

    def method(self, function: Json) -> str:
        schema = function["parameters"]
        declared, described = [], []
        for name, node in schema["properties"].items():
            parameter = f"{python_name(name)}: {self.type(name, node)}"
            if name not in schema.get("required", ()):
                default = node.get("default")
                parameter += " | None = None" if default is None else f" = {default!r}"
            declared.append(parameter)
            described.append(f"    {python_name(name)}: {_text(node)}")
        signature = ", ".join(["self", "*", *declared]) if declared else "self"
        docstring = [f'"""{_text(function)}', *(["", "Args:", *described] * bool(described)), '"""']
        body = [f"    {line}" for line in docstring]
        lines = ["@use", f"def {python_name(function['name'])}({signature}) -> None:", *body]
        return "\n".join(f"    {line}".rstrip() for line in lines)

    def type(self, name: str, node: Json) -> str:
        if node.get("type") in ("array", "tuple"):
            return f"list[{self.type(name, node.get('items', {}))}]"
        if "enum" in node:
            return f"Literal{node['enum']!r}"
        if node.get("properties"):
            return self.record(name, node)
        return _PLAIN_TYPES.get(node.get("type", ""), "Any")

    def record(self, name: str, schema: Json) -> str:
        body = ""
        for key, node in schema["properties"].items():
            form = "{}" if key in schema.get("required", ()) else "NotRequired[{}]"
            body += f"\n    {python_name(key)}: {form.format(self.type(key, node))}"
            body += f'\n    """{_text(node)}"""'
        title = "".join(word.capitalize() for word in python_name(name).split("_")) + "Fields"
        while title in self.records:
            title += "_"
        self.records[title] = f"class {title}(TypedDict):{body}"
        return title


def _text(node: Json) -> str:
    """A description on one line, as it must be spelled inside a docstring."""
    return json.dumps(" ".join(node.get("description", "").split()), ensure_ascii=False)[1:-1]


def verdict(question: Question, name: str, arguments: Json) -> str:
    """Either "right" or the kind of the first miss. A null argument counts as one left out."""
    if python_name(name) != python_name(question.wanted):
        return "wrong function"
    given = {python_name(key): value for key, value in arguments.items() if value is not None}
    accepted = {python_name(key): values for key, values in question.accepted.items()}
    if given.keys() - accepted.keys():
        return "invented argument"
    for key, values in accepted.items():
        optional = "" in values or None in values
        if key not in given and not optional:
            return "missing argument"
        if key in given and not any(_same(given[key], value) for value in values):
            return "invented argument" if optional else "wrong value"
    return "right"


def _same(given: Any, accepted: Any) -> bool:
    """Text is compared without case, spaces and light punctuation, and 2 is the same as 2.0."""
    match accepted, given:
        case str(), str():
            return _bare(given) == _bare(accepted)
        case list(), list():
            return len(given) == len(accepted) and all(map(_same, given, accepted))
        case dict(), dict():
            return given.keys() <= accepted.keys() and all(
                any(_same(given.get(key, ""), value) for value in values)
                for key, values in accepted.items()
            )
    return isinstance(given, bool) == isinstance(accepted, bool) and bool(given == accepted)


def _bare(text: str) -> str:
    return re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"')
