"""A brief as the text that people review.

Snapshots hold it and recordings are matched on it, so its layout is a stored format.
"""

from dataclasses import asdict, replace

from kotto._manifest.nodes import Field
from kotto._render import stubs
from kotto._render.brief import Brief
from kotto._render.prompt import worked_examples


def outline(brief: Brief) -> str:
    """Return all that the user's source puts into requests, and none of kotto's own wording."""
    goal = brief.goal
    tools = [
        replace(tool, text=f"{tool.text}\n(needs approval)") if tool.confirm else tool
        for tool in brief.tools
    ]
    if goal.ending in ("result", "prompt") or goal.opening or goal.closing:
        for ender in brief.enders:
            bare = tuple(replace(field, text="") for field in ender.parameters)
            tools.append(replace(ender, text="", parameters=bare))
    sections = {
        "instructions": "\n\n".join(brief.instructions),
        "message": goal.task.message if goal.task else "",
        "input": _input(brief),
        "declarations": stubs.declarations(tools, brief.state, brief.types),
        "examples": "\n\n".join(worked_examples(brief)),
    }
    blocks = [f"[{title}]\n{text}" for title, text in sections.items() if text]
    for part, text in asdict(brief.template).items():
        blocks += [] if text is None else [f"[template.{part}]\n{text}"]
    return "\n\n".join(blocks) + "\n"


def _input(brief: Brief) -> str:
    if brief.goal.task is None:
        return ""
    return stubs.declarations((), [Field("input", brief.goal.task.input)], brief.types)
