"""A generation's effects, each done under its span."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from opentelemetry import trace

from kotto._engine.agents.active import ActiveAgent
from kotto._engine.agents.models import Candidate
from kotto._engine.performing.context import RunContext
from kotto._loop import events as ev
from kotto._loop.driver import Effects
from kotto._loop.steps import Ask, Step, Summarise
from kotto._telemetry import conventions
from kotto._telemetry.conventions import OPERATION, Attributes
from kotto._telemetry.instruments import Instruments, Operation


class TracedEffects:
    """Makes `invoke_agent`, with a `chat` for each request and an `execute_tool` for each call.

    A span is current only while its own work is done, so none leaks to the reader of a stream.
    """

    def __init__(self, run: RunContext, effects: Effects, instruments: Instruments) -> None:
        self._run, self._effects, self._instruments = run, effects, instruments
        self._with_content = conventions.wants_content()
        self._identities: dict[ActiveAgent, Attributes] = {}
        self._root: Operation | None = None
        self._chat: Operation | None = None
        self._sending: ev.Sending | None = None
        self._tools: dict[str, Operation] = {}
        self._raised: dict[str, str] = {}
        run.around_call = self._around_call

    async def perform(self, step: Step) -> ev.Event:
        # Not at `Sending` itself, since a budget may still stop the request there.
        if self._sending and isinstance(step, Ask | Summarise):
            self._start_chat(self._sending, step)
        with _current(self._chat or self._root):
            return await self._effects.perform(step)

    async def publish(self, event: ev.Event) -> None:
        self._hear(event)
        try:
            with _current(self._root):
                await self._effects.publish(event)
        finally:
            if isinstance(event, ev.RunFinished):
                self._finish(event)

    async def abandon(self, error: BaseException) -> tuple[Iterable[ev.Event], ev.Ended]:
        return await self._effects.abandon(error)

    @contextmanager
    def _around_call(self, call_id: str) -> Iterator[None]:
        with _current(self._tools.get(call_id)):
            try:
                yield
            except BaseException as error:
                self._raised[call_id] = type(error).__name__
                raise

    def _hear(self, event: ev.Event) -> None:
        match event:
            case ev.RunStarted(agent, model):
                labels = conventions.agent_labels(agent) | conventions.model_labels(model)
                self._root = self._start("invoke_agent", agent, labels, {})
            case ev.Sending():
                self._sending = event
            case ev.Retry():
                self._note(self._chat or self._root, "retry", event.error, model=event.model)
            case ev.Received(reply) if self._chat:
                self._chat.span.set_attributes(conventions.response(reply))
            case ev.Reply() if self._chat:
                self._end_chat(self._chat, event)
            case ev.RequestFailed(outcome) | ev.Ended(outcome) if self._chat:
                self._chat.end(outcome.error or outcome.kind, self._content(*outcome.details))
                self._chat = None
            case ev.CallStarted(call):
                self._tools[call.id] = self._start_tool(call)
            case ev.CallFinished():
                self._end_tool(event)
            case ev.CallPaused(call_id, needs):
                self._note(self._tools.get(call_id) or self._root, "paused", needs=needs)
                if call_id in self._tools:
                    self._tools.pop(call_id).end()
            case ev.ApprovalNeeded(call):
                self._note(self._root, "approval_needed", tool=call.name)
            case ev.Corrected(text):
                self._note(self._root, "repair", text)

    def _start(
        self,
        name: str,
        subject: str,
        labels: Attributes,
        attributes: Attributes,
        kind: trace.SpanKind = trace.SpanKind.INTERNAL,
    ) -> Operation:
        if (agent := self._run.agent) not in self._identities:
            self._identities[agent] = conventions.identity(self._run.state.run_id, agent)
        labels, attributes = {OPERATION: name, **labels}, self._identities[agent] | attributes
        return Operation(self._instruments, labels, subject, attributes, self._root, kind)

    def _start_chat(self, sending: ev.Sending, step: Ask | Summarise) -> None:
        candidate, name = self._run.agent.models.candidates[step.model], sending.model.name
        assert isinstance(candidate, Candidate)
        labels = conventions.model_labels(name, candidate.pricing.server)
        attributes = conventions.settings(candidate.config)
        kind = trace.SpanKind.INTERNAL if name.startswith("local:") else trace.SpanKind.CLIENT
        chat = self._start("chat", name.partition(":")[2] or name, labels, attributes, kind)
        if self._with_content and chat.span.is_recording():
            chat.span.set_attributes(conventions.request_content(sending.request))
        self._chat, self._sending = chat, None

    def _end_chat(self, chat: Operation, reply: ev.Reply) -> None:
        if chat.span.is_recording():
            chat.span.set_attributes(conventions.usage(reply.usage))
            if self._with_content:
                chat.span.set_attributes(conventions.reply_content(reply.message))
        chat.count_tokens(conventions.token_counts(reply.usage))
        chat.end()
        self._chat = None

    def _start_tool(self, call: ev.ToolCall) -> Operation:
        content = conventions.arguments_content(call) if self._with_content else {}
        labels, attributes = conventions.tool_labels(call.name), conventions.call_id(call) | content
        return self._start("execute_tool", call.name, labels, attributes)

    def _end_tool(self, event: ev.CallFinished) -> None:
        call, tool = event.call, self._tools.pop(event.call.id, None)
        error_type = self._raised.pop(call.id, "tool_error" if tool else "not_run")
        if tool is None and event.failed:
            # A name that the model made up is content, and would be a new label each time.
            rules = self._run.state.setup.tools.get(call.name)
            if rules and not rules.final:
                tool = self._start_tool(call)
            elif not event.closing:
                self._note(self._root, "repair", event.result)
        if tool:
            if self._with_content:
                tool.span.set_attributes(conventions.result_content(event.result))
            tool.end(error_type if event.failed else "", self._content(event.result))
        if event.handoff:
            self._note(self._root, "handoff", agent=event.handoff.agent)

    def _finish(self, event: ev.RunFinished) -> None:
        root, outcome = self._root, self._run.state.outcome
        assert root
        assert outcome
        for unfinished in filter(None, [self._chat, *self._tools.values()]):
            unfinished.end(outcome.error or outcome.kind)
        root.span.set_attribute("kotto.run.outcome", event.outcome)
        if root.span.is_recording():
            root.span.set_attributes(conventions.run_usage(event.usage))
        failed = event.outcome in ("failed", "cancelled")
        root.end(
            (outcome.error or event.outcome) if failed else "", self._content(*outcome.details)
        )

    def _note(self, on: Operation | None, name: str, text: str = "", **facts: str) -> None:
        """Add an event to a span. `text` is content."""
        facts |= {"message": text} if text and self._with_content else {}
        if on:
            on.span.add_event(f"kotto.{name}", facts)

    def _content(self, *texts: str) -> str | None:
        """Return an error's text if content is wanted: it may quote an input or an argument."""
        return ": ".join(texts) if self._with_content else None


def _current(operation: Operation | None) -> AbstractContextManager[object]:
    if operation is None:
        return nullcontext()
    return trace.use_span(operation.span, record_exception=False, set_status_on_exception=False)
