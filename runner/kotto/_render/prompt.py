"""The system prompt, the tool definitions, and the message that holds a typed prompt's input."""

import json
import re
from collections.abc import Container
from dataclasses import replace

from kotto._manifest import exact_json, placeholders
from kotto._manifest.declarations import Example, Function
from kotto._manifest.link import Types, uses
from kotto._render import stubs, wording
from kotto._render.brief import PromptSpec
from kotto._render.schema import Json, parameters_schema


def shown_tools(prompt_spec: PromptSpec, *, as_stubs: bool) -> tuple[Function, ...]:
    """Return the tools to show. Plain text needs `result` only where a grammar forces a call."""
    if prompt_spec.goal.ending == "text" and not (as_stubs and prompt_spec.tools):
        return prompt_spec.tools
    return prompt_spec.offered


def system_prompt(prompt_spec: PromptSpec, *, as_stubs: bool) -> str:
    preamble = prompt_spec.template.preamble
    if preamble is None:
        preamble = wording.preamble(
            prompt_spec.goal.ending, stubs=as_stubs, tools=bool(prompt_spec.tools)
        )
    tools = [*map(_compacted, _up_front(prompt_spec))] if as_stubs else []
    examples = worked_examples(prompt_spec)
    # Left to itself, a model takes the examples to mean that it should answer without its tools.
    examples += [wording.EXAMPLES_END] if examples and prompt_spec.tools else []
    parts = {
        "preamble": preamble,
        "declarations": stubs.declarations(tools, prompt_spec.state, prompt_spec.types),
        "instructions": "\n\n".join([*prompt_spec.instructions, *examples]),
    }
    context = (
        wording.CONTEXT if prompt_spec.template.context is None else prompt_spec.template.context
    )
    for name in (name for name, text in parts.items() if not text):
        context = re.sub(rf"^\{{\{{\s*{name}\s*\}}\}}(\n+|\Z)", "", context, flags=re.MULTILINE)
    return placeholders.fill(context, parts.__getitem__).strip()


def deferred_stubs(prompt_spec: PromptSpec) -> dict[str, str]:
    """Return each deferred tool's stub, after the types that nothing before it has declared."""
    types, written = prompt_spec.types, {}
    declared = set(stubs.reached(_up_front(prompt_spec), prompt_spec.state, types))
    for tool in (each for each in prompt_spec.tools if each.name in prompt_spec.deferred):
        new = [key for key in stubs.reached([tool], (), types) if key not in declared]
        blocks = [*(stubs.definition(types[key]) for key in new), stubs.function(_compacted(tool))]
        written[tool.name] = "\n\n".join(blocks)
        declared.update(new)
    return written


def _up_front(prompt_spec: PromptSpec) -> list[Function]:
    shown = shown_tools(prompt_spec, as_stubs=True)
    return [tool for tool in shown if tool.name not in prompt_spec.deferred]


def _compacted(tool: Function) -> Function:
    if tool.schema is None:
        return tool
    return replace(tool, schema=exact_json.dumps(exact_json.loads(tool.schema), compact=True))


def tool_definitions(prompt_spec: PromptSpec) -> list[tuple[str, str, Json]]:
    """Return the name, description and parameters of each tool, for the native protocol."""
    # The system prompt declares the types of the state.
    declared = set(uses((field.type for field in prompt_spec.state), prompt_spec.types))
    definitions = []
    for tool in shown_tools(prompt_spec, as_stubs=False):
        text = description(tool, prompt_spec.types, declared)
        definitions.append((tool.name, text, parameters_schema(tool, prompt_spec.types)))
        declared.update(_result_stubs(tool, prompt_spec.types))
    return definitions


def description(tool: Function, types: Types, declared: Container[str] = ()) -> str:
    """Return a tool's text with its result's types, for which a definition has no other place.

    A type that the request has already `declared` is only named.
    """
    returned = _result_stubs(tool, types)
    lines = [stub for key, stub in returned.items() if key not in declared]
    if tool.returns and len(lines) < len(returned):
        lines.insert(0, f"Result type: {stubs.spelling(tool.returns)}")
    return "\n".join(filter(None, [tool.text, *stubs.outcome_notes(tool), *lines]))


def _result_stubs(tool: Function, types: Types) -> dict[str, str]:
    """Return the stub of each type in a result, or none if they say no more than the JSON will."""
    keys = uses(filter(None, [tool.returns]), types)
    returned = {key: stubs.definition(types[key]) for key in keys}
    return returned if any("# " in stub for stub in returned.values()) else {}


def task_message(template: str, input: str, *, spaced: bool = False) -> str:
    """Return a typed prompt's message: the filled template, then the fields that it omits."""
    write = json.JSONEncoder(ensure_ascii=False, separators=None if spaced else (",", ":")).encode
    data = json.loads(input)
    record = data if isinstance(data, dict) else {"input": data}

    def value_of(path: str) -> str:
        first, *rest = path.split(".")
        value = record.get(first, data if first == "input" else None)
        for step in rest:
            value = value.get(step) if isinstance(value, dict) else None
        return value if isinstance(value, str) else write(value)

    named = placeholders.variables(template)
    whole = "input" in named and "input" not in record
    unused = {} if whole else {key: value for key, value in record.items() if key not in named}
    rest = write(unused) if unused else ""
    return "\n\n".join(filter(None, [placeholders.fill(template, value_of), rest]))


def worked_examples(prompt_spec: PromptSpec, *, spaced: bool = False) -> list[str]:
    task = prompt_spec.goal.task
    return [_example(task.message, each, spaced) for each in task.examples] if task else []


def _example(template: str, example: Example, spaced: bool) -> str:
    if example.error:
        kind, message = example.error
        call = {"name": "error", "arguments": {"type": kind, "message": message}}
    else:
        call = {"name": "result", "arguments": {"value": json.loads(example.output or "null")}}
    answer = json.dumps(call, ensure_ascii=False)
    return f"Example: {task_message(template, example.input, spaced=spaced)}\nAnswer: {answer}"
