"""The trace of a run, and its streamed text, on standard error."""

import json
import os
import time

from rich.console import Console
from rich.text import Text

from kotto._conversation.exchange import Delta
from kotto._conversation.messages import Call, Message
from kotto._conversation.usage import Usage
from kotto._engine.monitor import Monitor
from kotto._errors import ApprovalError
from kotto._manifest.declarations import RESERVED_NAMES
from kotto._render.brief import Brief
from kotto._render.terminal import printable, spelled_call

_LABEL = 7
_MOST_SHOWN = 2000


class Trace(Monitor):
    def __init__(self, *, steps: bool, streams: bool) -> None:
        self.streams = streams
        self._steps = steps
        plain = bool(os.environ.get("NO_COLOR"))
        self._console = Console(
            stderr=True, highlight=False, color_system=None if plain else "auto"
        )
        self._spent = Usage()
        self._began = time.monotonic()
        self._mid_line = False
        self._started = False

    def started(self, brief: Brief, model: str) -> None:
        self._started = True
        self._step("model", model, "cyan")
        names = [tool.name for tool in brief.offered] + [field.key for field in brief.state]
        self._step("scope", ", ".join([*names, *brief.types]), "cyan")

    def arriving(self, delta: Delta) -> None:
        if not self.streams:
            return
        if delta.kind in ("restart", "call"):
            self._end_line()
        text = f"{delta.text} " if delta.kind == "call" else delta.text
        self._console.out(printable(text), style=None if delta.kind == "text" else "dim", end="")
        self._mid_line |= bool(text)

    def replied(self, message: Message, usage: Usage) -> None:
        self._end_line()
        self._spent += usage
        if self.streams:
            return
        if message.reasoning:
            self._step("think", message.reasoning, "dim", "dim")
        if message.text:
            self._step(
                "think" if message.calls else "say",
                message.text,
                "dim",
                "dim" if message.calls else "",
            )

    def calling(self, call: Call) -> str | None:
        arguments = json.loads(call.arguments)
        if call.name == "exit" and arguments.keys() <= {"value"}:
            self._step("exit", json.dumps(arguments.get("value"), ensure_ascii=False), "magenta")
        else:
            self._step("call", spelled_call(call.name, arguments), "bold blue", "bold")
        return None

    def refused(self, error: ApprovalError) -> None:
        self.line("refused", str(error), "yellow")

    def told(self, message: Message) -> None:
        if message.role != "tool":
            label = message.kind if message.kind in ("state", "summary") else "retry"
            self._step(label, message.text, "yellow")
        elif message.failed:
            self._step("error", message.text, "red")
        elif message.kind == "said":
            self._step("return", message.text, "green")
        elif message.name not in RESERVED_NAMES:
            self._step("exit", f"raised by {message.name}", "magenta")

    def finish(self) -> None:
        self._end_line()
        spent, seconds = self._spent, time.monotonic() - self._began
        tokens = f"{spent.input_tokens} tokens in, {spent.output_tokens or 0} out"
        tokens = "tokens not reported" if spent.input_tokens is None else tokens
        steps = f"{spent.turns} step{'' if spent.turns == 1 else 's'}"
        if self._started:
            self._step("total", f"{steps}, {tokens}, {seconds:.1f} s", "cyan")

    def _end_line(self) -> None:
        if self._mid_line:
            self._console.out("")
            self._mid_line = False

    def _step(self, label: str, text: str, label_style: str, style: str = "") -> None:
        if self._steps:
            more = len(text) - _MOST_SHOWN
            # A call is what a person may be about to approve, so it is never shortened.
            if more > 0 and label != "call":
                text = f"{text[:_MOST_SHOWN]} [{more} more characters]"
            self.line(label, text, label_style, style)

    def line(self, label: str, text: str, label_style: str, style: str = "") -> None:
        """Text under a hanging indent, so that nothing in it can pass for a label."""
        body, console = Text(printable(text)), self._console
        body.stylize(style)
        width = max(console.width - _LABEL - 1, 8)
        rows = body.wrap(console, width, overflow="fold") if console.is_terminal else body.split()
        for at, row in enumerate(rows):
            row.rstrip()
            head = (f"{'' if at else label:>{_LABEL}}", "" if at else label_style)
            console.print(Text.assemble(head, " ", row), soft_wrap=True)
