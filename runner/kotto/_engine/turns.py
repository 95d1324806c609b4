"""Getting the model's next turn: the request, the stream, the observers and the window."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from kotto._conversation.exchange import Delta, Reply, Request
from kotto._conversation.history import History
from kotto._conversation.messages import Message
from kotto._engine import io_loop
from kotto._engine.caller import Caller
from kotto._engine.enablements import Observer, Turn
from kotto._engine.plan import Job
from kotto._errors import ContextOverflowError
from kotto._loop import reading, window
from kotto._loop.requests import Requests, transcript
from kotto._loop.steps import Run
from kotto._providers.choice import choose
from kotto._render import wording
from kotto._render.brief import Brief

MAX_OVERFLOWS = 4


class Turns:
    def __init__(
        self,
        job: Job,
        caller: Caller,
        brief: Brief,
        run: Run,
        refresh: Callable[[], Awaitable[None]],
    ) -> None:
        """`refresh` gives the state and the reminders again, after a summary."""
        self._job, self._caller, self._run, self._refresh = job, caller, run, refresh
        self._scope = scope = caller.scope
        chosen = partial(choose, scope.config)
        self.model = scope.tape.model(chosen, scope.config.protocol) if scope.tape else chosen()
        self.as_stubs = (scope.config.protocol or self.model.protocol) == "stubs"
        self.requests = Requests(brief, as_stubs=self.as_stubs)
        size = scope.config.context_window or self.model.context_window
        self._gauge = window.Gauge(size, self.requests.fixed_size)

    async def take(self) -> AsyncGenerator[Delta | Message, None]:
        """The pieces of the next turn, if it is streamed, and then its message."""
        streamed = self._job.streamed or self._scope.monitor.streams
        for overflows in range(MAX_OVERFLOWS + 1):
            sent = window.sent(self._run.messages)
            try:
                if older := self._gauge.older(sent, forced=overflows > 0):
                    await self._summarise(older, keeps=len(sent) - len(older))
                    sent = window.sent(self._run.messages)
                async with aclosing(self._ask(self.requests.next(sent), streamed)) as arrivals:
                    async for arrival in arrivals:
                        if isinstance(arrival, Delta):
                            yield arrival
                        else:
                            self._gauge.measured(sent, arrival.usage)
                            yield await self._receive(arrival, self.requests.calls_in_text)
                return
            except _Overflow as overflow:
                self._gauge.overflowed(sent, again=overflows > 0)
                if overflows == MAX_OVERFLOWS or not self._gauge.older(sent, forced=True):
                    raise overflow.error from None

    async def _ask(self, request: Request, streamed: bool) -> AsyncGenerator[Delta | Reply, None]:
        self._scope.monitor.asking(request)
        put, get = self._caller.runtime.mailbox()
        future = io_loop.submit(self.model.complete(request, put if streamed else None))
        future.add_done_callback(put)
        try:
            while not isinstance(arrival := await get(), Future):
                self._scope.monitor.arriving(arrival)
                yield arrival
        finally:
            future.cancel()
        if isinstance(error := future.exception(), ContextOverflowError):
            raise _Overflow(error)
        yield future.result()

    async def _receive(self, reply: Reply, calls_in_text: bool) -> Message:
        scope, chat = self._scope, self._job.chat
        for tracker in scope.trackers:
            tracker(chat, reply.usage)
        message = reading.read(reply.message, calls_in_text=calls_in_text)
        scope.monitor.replied(message, reply.usage)
        for observer in scope.every(Observer):
            before = History(tuple(self._run.messages))
            turn = Turn(chat, before, message, reply.usage, self.model.name, scope.config)
            # An observer that starts a generation would otherwise see it too, without end.
            others = tuple(thing for thing in scope.enabled if thing is not observer)
            await replace(self._caller, scope=replace(scope, enabled=others))(
                observer.function, turn
            )
        return message

    async def _summarise(self, older: Sequence[Message], keeps: int) -> None:
        """Fold the older messages into a summary, a part at a time if they fill the window."""
        text, summary = "\n".join(transcript(older)), ""
        part, most = self._gauge.share(window.PER_SUMMARY_REQUEST), self._gauge.share(window.KEPT)
        for start in range(0, len(text), part):
            question = Message("user", f"{summary}\n{text[start : start + part]}".strip())
            request = Request(wording.SUMMARISE, (question,), outline=partial(_lines, question))
            async with aclosing(self._ask(request, streamed=False)) as arrivals:
                async for reply in arrivals:
                    if isinstance(reply, Reply):
                        summary = (await self._receive(reply, calls_in_text=False)).text[:most]
        # The task is given again word for word, where there is room for it.
        kept = self._run.messages[len(self._run.messages) - keeps :]
        task = [m for m in self._job.inputs if m not in kept and window.size([m]) < most]
        text = "\n\n".join([*(message.text for message in task), summary])
        images = tuple(image for message in task for image in message.images)
        self._run.note(note := Message("user", text, images, kind="summary", keeps=keeps))
        self._scope.monitor.told(note)
        self._gauge.counted_tokens = 0
        await self._refresh()


class _Overflow(Exception):
    """Tells this generation's overflow apart from one that an observer's own generation raised."""

    def __init__(self, error: ContextOverflowError) -> None:
        self.error = error


def _lines(question: Message) -> list[str]:
    return ["[to summarise]", *question.text.splitlines()]
