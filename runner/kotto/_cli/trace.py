"""The trace of a run, and its streamed text, on standard error."""

import json
import os
import time
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from kotto._conversation.exchange import Delta
from kotto._conversation.messages import Call
from kotto._conversation.usage import Usage, spell_dollars
from kotto._engine.performing.context import RunContext, Watcher
from kotto._loop import events as ev
from kotto._loop.data import Setup
from kotto._manifest.declarations import RESERVED_NAMES
from kotto._render.terminal import printable, spelled_call

_LABEL = 7
_MOST_SHOWN = 2000


class Trace(Watcher):
    def __init__(self, *, steps: bool, streams: bool, stderr: bool = True) -> None:
        self._streams = self._wants_deltas = streams
        self._steps = steps
        plain = bool(os.environ.get("NO_COLOR"))
        self._console = Console(
            stderr=stderr, highlight=False, color_system=None if plain else "auto"
        )
        self._spent = Usage()
        self._began = time.monotonic()
        self._mid_line = False
        self._started = False
        self._shown: set[tuple[str, str]] = set()

    def _hear(self, event: ev.Event, run: RunContext) -> None:
        match event:
            case ev.RunStarted(model=model):
                self._started = True
                self._step("model", model, "cyan")
                self._show_scope(run)
            case ev.Arriving(delta) if self._streams:
                self._show_delta(delta)
            case ev.Reply():
                self._end_line()
                self._spent += event.usage
                self.show(event)
            case ev.CallValidated(call_id) if run.state.turn:
                self.show_once(run.state.turn.calls[call_id].to_run, event.run_id)
            case ev.CallFinished(call, closing=False):
                self.show_once(Call(call.id, call.name, json.dumps(call.arguments)), event.run_id)
                self.show(event)
                if event.handoff:
                    self._show_scope(run)
            case _:
                self.show(event)

    def replay(self, events: Iterable[ev.Event]) -> None:
        """Show a kept run, and its totals."""
        shown: set[str] = set()
        for event in events:
            match event:
                case ev.RunStarted(agent, model, opening=opening):
                    self._step("start" if opening else "resume", f"{agent} {model}".strip(), "cyan")
                    for message in opening.inputs if opening else ():
                        self._step("user", message.text, "cyan")
                case ev.Reply(usage=usage):
                    self._spent += usage
                case ev.ApprovalNeeded(call) | ev.CallStarted(call) | ev.CallFinished(call):
                    if call.id not in shown:
                        self.show_call(call.name, call.arguments)
                    shown.add(call.id)
                case ev.CallDecided(call_id, decision):
                    self._step("decide", f"{call_id}: {decision.verdict} {decision.text}", "yellow")
                case ev.Ended(outcome) | ev.RequestFailed(outcome) if outcome.error:
                    self._step("error", outcome.error_text, "red")
            self.show(event)
        self._step("total", self._totals(), "cyan")

    def show(self, event: ev.Event) -> None:
        """Show what a stored event says by itself."""
        match event:
            case ev.Reply(message) if not self._streams:
                if message.reasoning:
                    self._step("think", message.reasoning, "dim", "dim")
                if message.text:
                    label, style = ("think", "dim") if message.calls else ("say", "")
                    self._step(label, message.text, "dim", style)
            case ev.Retry(error, model):
                self._end_line()
                self._step("retry", f"{error}\nAsking {model}.", "yellow")
            case ev.StateRead(lines) if any(lines):
                self._step("state", "\n".join(filter(None, lines)), "yellow")
            case ev.SummaryPlanned():
                self._step("summary", "of the older turns, to fit the context window", "yellow")
            case ev.Corrected(text):
                self._step("retry", text, "yellow")
            case ev.CallPaused(call_id, needs, question=question) if needs != "nested":
                self._step("pause", f"{question or call_id} needs its {needs}", "yellow")
            case ev.CallFinished(closing=True):
                pass
            case ev.CallFinished(handoff=Setup(agent)):
                self._step("handoff", agent, "magenta")
            case ev.CallFinished(result=result, failed=True):
                self._step("error", result, "red")
            case (
                ev.CallFinished(result=result, ours=False)
                | ev.CallFinished(result=result, outcome=None)
            ):
                self._step("return", result, "green")
            case ev.CallFinished(call) if call.name not in RESERVED_NAMES:
                self._step("exit", f"raised by {call.name}", "magenta")

    def show_once(self, call: Call, run_id: str) -> None:
        """Show a call, unless it has been shown."""
        if (run_id, call.id) not in self._shown:
            self._shown.add((run_id, call.id))
            self.show_call(call.name, json.loads(call.arguments))

    def show_call(self, name: str, arguments: dict[str, object]) -> None:
        if name == "exit" and arguments.keys() <= {"value"}:
            self._step("exit", json.dumps(arguments.get("value"), ensure_ascii=False), "magenta")
        else:
            self._step("call", spelled_call(name, arguments), "bold blue", "bold")

    def _show_scope(self, run: RunContext) -> None:
        prompt_spec = run.agent.bound.prompt_spec
        tools = filter(None, [run.agent.tools.finder, *prompt_spec.offered])
        names = [*(tool.name for tool in tools), *(field.key for field in prompt_spec.state)]
        self._step("scope", ", ".join([*names, *prompt_spec.types]), "cyan")

    def _show_delta(self, delta: Delta) -> None:
        if delta.kind in ("restart", "call"):
            self._end_line()
        text = {"call": f"{delta.text} ", "restart": ""}.get(delta.kind, delta.text)
        self._console.out(printable(text), style=None if delta.kind == "text" else "dim", end="")
        self._mid_line |= bool(text)

    def finish(self) -> None:
        self._end_line()
        if self._started:
            self._step("total", f"{self._totals()}, {time.monotonic() - self._began:.1f} s", "cyan")

    def _totals(self) -> str:
        spent = self._spent
        tokens = f"{spent.input_tokens} tokens in, {spent.output_tokens or 0} out"
        tokens = "tokens not reported" if spent.input_tokens is None else tokens
        # A model that is free, or whose price is unknown, has no cost to show.
        tokens += f", {spell_dollars(spent.cost)}" if self._steps and spent.cost else ""
        steps = f"{spent.turns} step{'' if spent.turns == 1 else 's'}"
        return f"{steps}, {tokens}"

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
        """Print text under a hanging indent, so that nothing in it can pass for a label."""
        body, console = Text(printable(text)), self._console
        body.stylize(style)
        width = max(console.width - _LABEL - 1, 8)
        rows = body.wrap(console, width, overflow="fold") if console.is_terminal else body.split()
        for at, row in enumerate(rows):
            row.rstrip()
            head = (f"{'' if at else label:>{_LABEL}}", "" if at else label_style)
            console.print(Text.assemble(head, " ", row), soft_wrap=True)
