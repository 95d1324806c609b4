"""`kottoc show --model`. Only this asks the runner's catalog, which is slow to import."""

import json
from dataclasses import asdict

from kotto._errors import UsageError
from kotto._providers.preview import write_request
from kotto._render.brief import Brief
from kottoc._cli.output import tell
from kottoc._diagnostics import Refusal
from kottoc._selection import Selection, joined


def text(selection: Selection, model: str) -> str:
    """Return each prompt as this model reads it."""
    if selection.compilation.frameworks:
        raise Refusal("another framework words its own requests. Leave out --model")
    try:
        texts = {name: _show(brief, model) for name, brief in selection.briefs.items()}
        varies = any(
            write_request(brief, model).system
            != write_request(brief, model, with_message=False).system
            for brief in selection.briefs.values()
            if not brief.goal.task
        )
    except UsageError as error:
        raise Refusal(str(error)) from None
    if varies:
        tell("note: in a run with no message from the user, this model reads the plain preamble")
    return joined(texts).rstrip("\n")


def _show(brief: Brief, model: str) -> str:
    request = write_request(brief, model)
    parts = [request.system]
    if request.tools:
        tools = json.dumps([asdict(tool) for tool in request.tools], indent=2, ensure_ascii=False)
        parts.append(f"[tools]\n{tools}")
    if brief.goal.task:
        parts.append(f"[user message]\n{brief.goal.task.message}")
    return "\n\n".join(filter(None, parts)) + "\n"
