"""`kottoc show --model`. Only this asks the runner's catalog, which is slow to import."""

import json

from kotto._errors import UsageError
from kotto._providers.preview import write_request
from kotto._render.brief import PromptSpec
from kottoc._diagnostics import Refusal
from kottoc._searches import at_start, can_be_found
from kottoc._selection import Selection, join_named


def text(selection: Selection, model: str) -> str:
    """Return each prompt as this model reads it."""
    if selection.compilation.is_foreign:
        raise Refusal("another framework words its own requests. Leave out --model")
    try:
        texts = {
            name: _show(prompt_spec, model) for name, prompt_spec in selection.prompt_specs.items()
        }
    except UsageError as error:
        raise Refusal(str(error)) from None
    return join_named(texts).rstrip("\n")


def _show(prompt_spec: PromptSpec, model: str) -> str:
    request = write_request(at_start(prompt_spec), model)
    parts = [request.system]
    if request.tools:
        keys = ("name", "description", "parameters")
        shown = [{key: getattr(tool, key) for key in keys} for tool in request.tools]
        tools = json.dumps(shown, indent=2, ensure_ascii=False)
        parts.append(f"[tools]\n{tools}")
    if prompt_spec.goal.task:
        parts.append(f"[user message]\n{prompt_spec.goal.task.message}")
    return "\n\n".join(filter(None, parts)) + "\n" + can_be_found(prompt_spec)
