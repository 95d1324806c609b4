"""`kottoc show`."""

import json
from argparse import Namespace

from kotto._render import published
from kotto._render.brief import PromptSpec
from kotto._render.prompt import system_prompt, tool_definitions
from kotto._render.schema import Json
from kottoc._cli import costs
from kottoc._cli.output import print_stdout, report
from kottoc._searches import at_start, can_be_found
from kottoc._selection import Selection, join_named, select


def run(given: Namespace) -> int:
    selection = select(given.target, given.search_path)
    report(selection.compilation.diagnostics)
    if given.model is not None:
        from kottoc._cli import show_model

        print_stdout(show_model.text(selection, given.model))
    elif given.tokens:
        print_stdout(costs.text(selection.prompt_specs))
    else:
        print_stdout(text(selection, given.format))
    return 0


def text(selection: Selection, format: str) -> str:
    prompt_specs = selection.prompt_specs
    if format == "stubs" and selection.compilation.is_foreign:
        # Another framework sends none of kotto's wording.
        return join_named(selection.reviewed).rstrip("\n")
    if format == "stubs":
        return join_named(
            {name: _stubs(prompt_spec) for name, prompt_spec in prompt_specs.items()}
        ).rstrip("\n")
    if format == "mcp" and not selection.compilation.is_foreign:
        lists = {name: _served(name, prompt_spec) for name, prompt_spec in prompt_specs.items()}
    else:
        lists = {
            name: definitions(prompt_spec, format) for name, prompt_spec in prompt_specs.items()
        }
    document = next(iter(lists.values())) if len(lists) == 1 else lists
    return json.dumps(document, indent=2, ensure_ascii=False)


def _stubs(prompt_spec: PromptSpec) -> str:
    message = (
        f"\n[user message]\n{prompt_spec.goal.task.message}\n" if prompt_spec.goal.task else ""
    )
    return f"{system_prompt(prompt_spec, as_stubs=True)}\n{message}{can_be_found(prompt_spec)}"


def _served(name: str, prompt_spec: PromptSpec) -> list[Json]:
    """Return what `kotto serve` publishes, followed by kotto's own tools, which it does not."""
    task = prompt_spec.goal.task
    tools = [published.prompt_tool(name, task, prompt_spec.types)] if task else prompt_spec.offered
    tools = [tool for tool in tools if tool.name != prompt_spec.finder]
    return [published.definition(tool, prompt_spec.types) for tool in tools]


def definitions(prompt_spec: PromptSpec, format: str) -> list[Json]:
    key = {"openai": "parameters", "anthropic": "input_schema", "mcp": "inputSchema"}[format]
    tools = [
        {"name": name, **({"description": description} if description else {}), key: schema}
        for name, description, schema in tool_definitions(at_start(prompt_spec))
    ]
    return (
        [{"type": "function", "function": tool} for tool in tools] if format == "openai" else tools
    )
