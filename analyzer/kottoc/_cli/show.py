"""`kottoc show`."""

import json

from kotto._render import published
from kotto._render.brief import Brief
from kotto._render.outline import outline
from kotto._render.prompt import system_prompt, tool_definitions
from kotto._render.schema import Json
from kottoc._selection import Selection, joined


def text(selection: Selection, format: str) -> str:
    briefs = selection.briefs
    if format == "stubs" and selection.compilation.frameworks:
        # Another framework sends none of kotto's wording.
        return joined({name: outline(b) for name, b in selection.reviewed.items()}).rstrip("\n")
    if format == "stubs":
        return joined({name: _stubs(brief) for name, brief in briefs.items()}).rstrip("\n")
    if format == "mcp" and not selection.compilation.frameworks:
        lists = {name: _served(name, brief) for name, brief in briefs.items()}
    else:
        lists = {name: definitions(brief, format) for name, brief in briefs.items()}
    document = next(iter(lists.values())) if len(lists) == 1 else lists
    return json.dumps(document, indent=2, ensure_ascii=False)


def _stubs(brief: Brief) -> str:
    message = f"\n[user message]\n{brief.goal.task.message}\n" if brief.goal.task else ""
    return f"{system_prompt(brief, as_stubs=True)}\n{message}"


def _served(name: str, brief: Brief) -> list[Json]:
    """Return what `kotto serve` publishes, followed by kotto's own tools, which it does not."""
    task = brief.goal.task
    tools = [published.prompt_tool(name, task, brief.types)] if task else brief.offered
    return [published.definition(tool, brief.types) for tool in tools]


def definitions(brief: Brief, format: str) -> list[Json]:
    key = {"openai": "parameters", "anthropic": "input_schema", "mcp": "inputSchema"}[format]
    tools = [
        {"name": name, **({"description": description} if description else {}), key: schema}
        for name, description, schema in tool_definitions(brief)
    ]
    return (
        [{"type": "function", "function": tool} for tool in tools] if format == "openai" else tools
    )
