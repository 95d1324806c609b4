"""Answering a message: the agents and limits that it runs under, and what is kept of it."""

import asyncio
import logging
from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

import kotto
from helpdesk.agents import BackOffice, Triage
from helpdesk.store import Message, Session, Store

LARGE_REFUND_CENTS = 5000
DOLLARS_A_DAY = 0.50  # For each user.

log = logging.getLogger("helpdesk")


def approve(session: Session, tool: str, arguments: dict[str, Any]) -> bool:
    """Let a small refund through, and make a large one wait for a manager."""
    order = session.orders().get(arguments["order"])
    if order and order.status != "refunded" and order.cents > LARGE_REFUND_CENTS:
        raise kotto.Pause
    return True


class Desk:
    def __init__(self, folder: Path, models: kotto.Config) -> None:
        self.store = Store(folder / "shop.db")
        self.journal = kotto.Journal(folder / "runs.db")
        self.models = models
        self._one_at_a_time: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def answer(self, session: Session, message: Message) -> None:
        """Answer a message and store the outcome. Called again, it goes on where it stopped."""
        async with self._one_at_a_time[session.user]:
            stored = session.history()
            chat = kotto.Chat(history=kotto.History.from_json(stored) if stored else None)
            using = [
                Triage(session),
                [BackOffice(session)] if session.admin else [],
                self.models,
                kotto.Config(
                    approve=partial(approve, session),
                    max_steps=10,
                    tool_errors="hide",
                    inline_tools=True,  # A SQLite connection belongs to one thread.
                ),
                kotto.cost_budget(max(0, DOLLARS_A_DAY - session.dollars_today(but=message))),
                self.journal.run(message.id),
            ]
            message.status, message.answer = "failed", "We could not finish answering this."
            with kotto.track() as spent:
                try:
                    message.answer = await chat.agen(str, message.text, using=using)
                    message.status = "answered"
                except kotto.Paused:
                    message.status, message.answer = "waiting", "A manager is looking at this."
                except kotto.BudgetError:
                    message.answer = "That is all we can answer today. Please write tomorrow."
                except kotto.KottoError:
                    log.exception("Message %s was not answered.", message.id)
                finally:
                    session.save(message, chat.history.to_json(), float(spent.total.cost or 0))

    async def resume(self, id: str) -> None:
        """Go on with a message as the user who wrote it, whoever asks for that."""
        message = self.store.message(id)
        with self.store.session(message.user) as session:
            await self.answer(session, message)

    async def recover(self) -> None:
        """Finish what the last process left, but for the refunds that wait for a manager."""
        # While a run is being resumed, its calls are not listed as waiting.
        undecided = {run.id for run in self.journal.runs() if run.calls}
        for id in self.store.unfinished():
            if id not in undecided or self.store.message(id).status != "waiting":
                await self.resume(id)
