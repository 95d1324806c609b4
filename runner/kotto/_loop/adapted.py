"""Requests under the stubs protocol, adapted to the habits of one model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from kotto._conversation.exchange import Request
from kotto._conversation.messages import Message
from kotto._loop.requests import MessageWriter, Omit, RequestWriter, holds_a_value
from kotto._render import prompt, wording
from kotto._render.brief import PromptSpec
from kotto._render.forms import adapt
from kotto._render.habits import Habits, follow_up


def make_writer(prompt_spec: PromptSpec, habits: Habits, *, as_stubs: bool) -> RequestWriter:
    """Return the writer for a model. Habits matter only where calls are written as text."""
    if habits and as_stubs and prompt.shown_tools(prompt_spec, as_stubs=True):
        return AdaptedWriter(prompt_spec, habits)
    return RequestWriter(prompt_spec, as_stubs=as_stubs)


class AdaptedWriter(RequestWriter):
    def __init__(self, prompt_spec: PromptSpec, habits: Habits) -> None:
        super().__init__(prompt_spec, as_stubs=True)
        assert self._start.grammar
        self._grammar = adapt(self._start.grammar, habits, after_value=False)
        self._grammar_after_value = adapt(self._start.grammar, habits, after_value=True)
        self._suffix = wording.SYSTEM_OVERRIDE if "system_override" in habits else ""
        note = partial(follow_up, habits, prompt_spec.goal.ending)
        self.style = self.style._replace(
            after_value=note(value=True),
            after_none=note(value=False),
        )
        self._messages = MessageWriter(self.style)

    def write(self, messages: Sequence[Message], omit: Omit | None = None) -> Request:
        request = super().write(messages, omit)
        last = next(each for each in reversed(messages) if each.kind not in ("state", "reminder"))
        grammar = self._grammar_after_value if holds_a_value(last) else self._grammar
        return replace(request, system=request.system + self._suffix, grammar=grammar)
