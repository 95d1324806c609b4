"""`kotto debug --step`: a trace that stops before each call."""

import json
import sys

from kotto._cli.trace import Trace
from kotto._conversation.exchange import Request
from kotto._engine.performing.context import Control, RunContext
from kotto._loop import events as ev
from kotto._loop.driver import Effects, EffectsWrapper
from kotto._loop.reading import object_text
from kotto._loop.steps import Step, Validate
from kotto._render.terminal import printable

_MENU = "[r]un, [v]iew request, [e]dit, [f]eedback, [q]uit? "


class Stepper(Trace, Control):
    _request = Request("", ())

    def _wrap(self, effects: Effects, run: RunContext) -> Effects:
        return _Stepping(effects, self, run)

    def _hear(self, event: ev.Event, run: RunContext) -> None:
        super()._hear(event, run)
        if isinstance(event, ev.Sending):
            self._request = event.request

    def stop_at(self, step: Validate, run: RunContext) -> ev.Event | None:
        """Ask what to do with a call. Return what the person puts in place of its validation."""
        call, turn = step.call, run.state.turn
        assert turn
        self.show_once(call, run.state.run_id)
        while True:
            match _ask(_MENU).lower():
                case "" | "r" | "run":
                    return None
                case "v" | "view":
                    self._view()
                case "e" | "edit":
                    if edited := self._edit(call.arguments):
                        self.show_call(call.name, json.loads(edited))
                        return ev.CallAmended(call.id, edited)
                case "f" | "feedback":
                    if text := _ask("feedback: "):
                        return turn.calls[call.id].finished(run.cut(text), ours=False)
                case "q" | "quit":
                    raise KeyboardInterrupt

    def _view(self) -> None:
        self.line("system", self._request.system, "cyan")
        for tool in self._request.tools:
            parameters = json.dumps(tool.parameters, ensure_ascii=False)
            self.line("tool", f"{tool.name}: {tool.description}\n{parameters}", "cyan")
        for message in self._request.messages:
            calls = [f"{call.name} {call.arguments}" for call in message.calls]
            files = [f"[{image.media_type}]" for image in message.images]
            files += [f"[{each.name or each.media_type}]" for each in message.documents]
            label = {"assistant": "model", "tool": "return"}.get(message.role, message.role)
            self.line(label, "\n".join(filter(None, [message.text, *files, *calls])), "cyan")

    def _edit(self, arguments: str) -> str | None:
        self.line("now", arguments, "cyan")
        text = _ask("new arguments, as JSON: ")
        edited = object_text(text) if text else None
        if text and edited is None:
            self.line("error", "That is not a JSON object. The arguments are unchanged.", "red")
        return edited


class _Stepping(EffectsWrapper):
    def __init__(self, inner: Effects, stepper: Stepper, run: RunContext) -> None:
        super().__init__(inner)
        self._stepper, self._run = stepper, run

    async def perform(self, step: Step) -> ev.Event:
        chosen = self._stepper.stop_at(step, self._run) if isinstance(step, Validate) else None
        return chosen or await self.inner.perform(step)


def _ask(question: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not answer:
        raise KeyboardInterrupt
    if not sys.stdin.isatty():
        print(printable(answer.strip()), file=sys.stderr)
    return answer.strip()
