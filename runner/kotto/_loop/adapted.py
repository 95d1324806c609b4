"""Requests under the stubs protocol, adapted to the habits of one model."""

from collections.abc import Sequence
from dataclasses import replace

from kotto._conversation.exchange import Request
from kotto._conversation.messages import Message
from kotto._loop.requests import Omit, RequestWriter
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
        self._habits = habits
        assert self._start.grammar
        self._grammar = adapt(self._start.grammar, habits, after_value=False)
        self._grammar_after_value = adapt(self._start.grammar, habits, after_value=True)
        self._suffix = wording.SYSTEM_OVERRIDE if "system_override" in habits else ""
        self._informed = False
        """Whether a tool has returned a value since the user's latest request."""

    def write(self, messages: Sequence[Message], omit: Omit | None = None) -> Request:
        request = super().write(messages, omit)
        last = next(each for each in reversed(messages) if each.kind not in ("state", "reminder"))
        grammar = self._grammar_after_value if _holds_a_value(last) else self._grammar
        return replace(request, system=request.system + self._suffix, grammar=grammar)

    def _word(self, message: Message) -> list[Message]:
        is_request = message.role == "user" and message.kind == "said"
        self._informed = not is_request and (self._informed or _holds_a_value(message))
        return super()._word(message)

    def _result(self, message: Message) -> str:
        told, spec = super()._result(message), self._prompt_spec
        if message.failed or message.kind == "wording" or spec.template.result is not None:
            return told
        value, ending = _holds_a_value(message), spec.goal.ending
        note = follow_up(self._habits, ending, value=value, informed=self._informed)
        return f"{told}\n{note}" if note else told


def _holds_a_value(message: Message) -> bool:
    returned = message.role == "tool" and message.kind == "said" and not message.failed
    return returned and message.text != wording.NO_VALUE
