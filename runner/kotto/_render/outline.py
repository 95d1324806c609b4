"""A prompt spec as the text that people review.

Snapshots hold it and recordings are matched on it, so its layout is a stored format.
"""

from dataclasses import asdict, replace

from kotto._manifest.declarations import Function
from kotto._manifest.nodes import Field
from kotto._render import stubs
from kotto._render.brief import PromptSpec
from kotto._render.prompt import worked_examples
from kotto._render.schema import computed


def outline(prompt_spec: PromptSpec) -> str:
    """Return all that the user's source puts into requests, and none of kotto's own wording."""
    goal = prompt_spec.goal
    own = prompt_spec.finder, prompt_spec.reader
    tools = [_with_terms(tool) for tool in prompt_spec.tools if tool.name not in own]
    if goal.ending in ("result", "prompt") or goal.opening or goal.closing:
        for final_tool in prompt_spec.final_tools:
            bare = tuple(replace(field, text="") for field in final_tool.parameters)
            tools.append(replace(final_tool, text="", parameters=bare))
    sections = {
        "instructions": "\n\n".join(prompt_spec.instructions),
        "message": goal.task.message if goal.task else "",
        "input": _input(prompt_spec),
        "declarations": stubs.declarations(tools, prompt_spec.state, prompt_spec.types),
        "examples": "\n\n".join(worked_examples(prompt_spec, spaced=True)),
    }
    blocks = [f"[{title}]\n{text}" for title, text in sections.items() if text]
    for part, text in asdict(prompt_spec.template).items():
        blocks += [] if text is None else [f"[template.{part}]\n{text}"]
    return "\n\n".join(blocks) + "\n"


def _with_terms(tool: Function) -> Function:
    terms = ["(needs approval)"] * tool.confirm
    terms += [f"(only when {computed(tool.when)})"] if tool.when else []
    return replace(tool, text="\n".join([tool.text, *terms])) if terms else tool


def _input(prompt_spec: PromptSpec) -> str:
    if prompt_spec.goal.task is None:
        return ""
    return stubs.declarations((), [Field("input", prompt_spec.goal.task.input)], prompt_spec.types)
