"""`kotto debug --step`: a trace that stops before each call."""

import json
import sys
from dataclasses import replace

from kotto._cli.trace import Trace
from kotto._conversation.exchange import Request
from kotto._conversation.messages import Call
from kotto._loop.steps import object_text
from kotto._render.terminal import printable
from kotto._signals import Feedback

_MENU = "[r]un, [v]iew request, [e]dit, [f]eedback, [q]uit? "


class Stepper(Trace):
    _request = Request("", ())

    def asking(self, request: Request) -> None:
        self._request = request

    def calling(self, call: Call) -> str | None:
        edited = None
        super().calling(call)
        while True:
            match _ask(_MENU).lower():
                case "" | "r" | "run":
                    return edited
                case "v" | "view":
                    self._view()
                case "e" | "edit":
                    edited = self._edit(edited or call.arguments) or edited
                    super().calling(replace(call, arguments=edited or call.arguments))
                case "f" | "feedback":
                    if text := _ask("feedback: "):
                        raise Feedback(text)
                case "q" | "quit":
                    raise KeyboardInterrupt

    def _view(self) -> None:
        self.line("system", self._request.system, "cyan")
        for tool in self._request.tools:
            parameters = json.dumps(tool.parameters, ensure_ascii=False)
            self.line("tool", f"{tool.name}: {tool.description}\n{parameters}", "cyan")
        for message in self._request.messages:
            calls = [f"{call.name} {call.arguments}" for call in message.calls]
            images = [f"[{image.media_type}]" for image in message.images]
            label = {"assistant": "model", "tool": "return"}.get(message.role, message.role)
            self.line(label, "\n".join(filter(None, [message.text, *images, *calls])), "cyan")

    def _edit(self, arguments: str) -> str | None:
        self.line("now", arguments, "cyan")
        text = _ask("new arguments, as JSON: ")
        edited = object_text(text) if text else None
        if text and edited is None:
            self.line("error", "That is not a JSON object. The arguments are unchanged.", "red")
        return edited


def _ask(question: str) -> str:
    print(question, end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not answer:
        raise KeyboardInterrupt
    if not sys.stdin.isatty():
        print(printable(answer.strip()), file=sys.stderr)
    return answer.strip()
