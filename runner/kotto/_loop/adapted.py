"""Requests under the stubs protocol, adapted to the habits of one model."""

import json
from collections.abc import Sequence
from dataclasses import replace

from kotto._conversation.exchange import Request
from kotto._conversation.messages import Message
from kotto._loop.plan import Plan, as_json
from kotto._loop.requests import RequestWriter
from kotto._render import prompt, wording
from kotto._render.brief import PromptSpec
from kotto._render.forms import Forms
from kotto._render.grammar import grammar
from kotto._render.habits import Habits


def make_writer(prompt_spec: PromptSpec, habits: Habits, *, as_stubs: bool) -> RequestWriter:
    """Return the writer for a model. Habits matter only where calls are written as text."""
    if habits and as_stubs and prompt.shown_tools(prompt_spec, as_stubs=True):
        return AdaptedWriter(prompt_spec, habits)
    return RequestWriter(prompt_spec, as_stubs=as_stubs)


class AdaptedWriter(RequestWriter):
    def __init__(self, prompt_spec: PromptSpec, habits: Habits) -> None:
        super().__init__(prompt_spec, as_stubs=True)
        self._habits = habits
        self._forms = forms = Forms(grammar(prompt_spec), habits)
        self._explains = "explain_results" in habits and "no_reasoning" not in habits
        self._suffix = wording.SYSTEM_OVERRIDE if "system_override" in habits else ""
        self._list_system = _write_list_system(prompt_spec)
        # Not without tools and a way to finish, nor where a template leaves out kotto's preamble.
        self.can_list = "list_calls" in habits and self._list_system != self._start.system
        self.can_list &= bool(forms.tools and forms.final_tools)
        self._lists = False
        self._plan_so_far = Plan()

    def write(self, messages: Sequence[Message], plan: Plan) -> Request:
        if self._lists != self.lists_calls(plan):
            self._lists = not self._lists
            self._forget()
        request = super().write(messages, plan)
        if self._lists:
            tools, most = plan.choices(self._forms.tools, self._forms.nested)
            return replace(
                request,
                system=self._list_system + self._suffix,
                grammar=self._forms.lists(tools, most=most),
                lead=wording.LIST_OPENS,
            )
        last = next(each for each in reversed(messages) if each.kind not in ("state", "reminder"))
        one = self._forms.one(explained=self._explains and _holds_a_value(last))
        return replace(request, system=request.system + self._suffix, grammar=one)

    def _forget(self) -> None:
        super()._forget()
        self._plan_so_far = Plan()

    def _word(self, message: Message) -> list[Message]:
        self._plan_so_far = self._plan_so_far.after(message)
        if self._lists and message.calls:
            calls = json.dumps([as_json(call) for call in message.calls], ensure_ascii=False)
            return [replace(message, text=wording.listed(calls), calls=())]
        return super()._word(message)

    def _result(self, message: Message) -> str:
        told, ending = super()._result(message), self._prompt_spec.goal.ending
        if message.failed or message.kind == "wording":
            return told
        if self._lists and (ahead := self._plan_so_far.ahead):
            if _holds_a_value(message):
                return f"{told}\n\n{wording.next_if_needed(ahead[0].name, ending)}"
            return f"{told}\n\n{wording.next_listed(ahead[0].name)}"
        if self._prompt_spec.template.result is not None:
            return told
        if self._explains and not self._lists and _holds_a_value(message):
            return f"{told}\n{wording.explain_result(ending)}"
        if self._explains and not self._lists and self._plan_so_far.informed:
            # Having taken one branch, the model would otherwise go on to the other.
            return f"{told}\n{wording.go_on_or_finish(ending)}"
        return f"{told}\n{wording.next_step(ending)}" if "exit_reminder" in self._habits else told


def _write_list_system(prompt_spec: PromptSpec) -> str:
    if prompt_spec.template.preamble is None:
        tools = bool(prompt_spec.tools)
        preamble = wording.preamble(prompt_spec.goal.ending, stubs=True, tools=tools, lists=True)
        prompt_spec = replace(
            prompt_spec, template=replace(prompt_spec.template, preamble=preamble)
        )
    return prompt.system_prompt(prompt_spec, as_stubs=True)


def _holds_a_value(message: Message) -> bool:
    returned = message.role == "tool" and message.kind == "said" and not message.failed
    return returned and message.text != wording.NO_VALUE
