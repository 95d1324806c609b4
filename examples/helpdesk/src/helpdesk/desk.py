"""What a user's messages run under, and the refunds that wait for a manager."""

from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import partial
from typing import Any

from sqlalchemy import Engine

import kotto
from helpdesk.agents import BackOffice, Triage
from helpdesk.store import ADMINS, Account, Order

LARGE_REFUND_CENTS = 5000
DOLLARS_A_DAY = Decimal("0.50")  # For each user.


@dataclass
class Approval:
    user: str
    order: Order
    message: str


@dataclass
class Desk:
    db: Engine
    journal: kotto.Journal
    models: kotto.Config

    def session(self, user: str) -> kotto.ui.Session:
        account = Account(self.db, user)
        extras = [BackOffice(account)] if user in ADMINS else []
        using = [
            Triage(account, extras),
            extras,
            self.models,
            kotto.Config(approve=partial(self.approve, account), max_steps=10, tool_errors="hide"),
            kotto.cost_budget(max(Decimal(0), DOLLARS_A_DAY - self.spent_today(user))),
        ]
        return kotto.ui.Session(owner=user, using=using, show_results=True)

    def spent_today(self, user: str) -> Decimal:
        midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        runs = self.journal.runs(owner=user, since=midnight)
        # When a run goes on, its budget counts its earlier turns itself.
        ended = [run for run in runs if run.status not in ("paused", "interrupted")]
        return sum((run.usage.cost or Decimal(0) for run in ended), Decimal(0))

    def approve(self, account: Account, tool: str, arguments: dict[str, Any]) -> bool:
        """Let a small refund through, and make a large one wait for a manager, once."""
        order = account.orders().get(arguments["order"])
        if order is None or order.status == "refunded" or order.cents <= LARGE_REFUND_CENTS:
            return True
        for run in self.journal.runs(owner=account.user):
            # A run that waits with no calls has been decided, and is about to go on.
            is_decided = run.status in ("paused", "interrupted") and not run.calls
            if is_decided or any(call.arguments == arguments for call in run.calls):
                raise kotto.Feedback("Not asked again, since an earlier request was still open.")
        raise kotto.Pause

    def approvals(self) -> list[Approval]:
        waiting = {}
        for run in self.journal.runs(status="paused"):
            for order in {call.arguments["order"] for call in run.calls}:
                account = Account(self.db, run.owner or "")
                message = self.journal.requests(run.id)[0].messages[-1].text
                waiting[order] = Approval(account.user, account.orders()[order], message)
        return list(waiting.values())

    def decide(self, order: int, approve: bool) -> bool:
        """Decide on all calls that would refund an order. Return False if none waits."""
        decision = approve or kotto.Feedback("A manager declined this refund.")
        runs = self.journal.runs(status="paused")
        calls = [(r.id, c.id) for r in runs for c in r.calls if c.arguments["order"] == order]
        for run, call in calls:
            self.journal.decide(run, call, decision)
        return bool(calls)

    def unfinished(self) -> set[tuple[str, str]]:
        """Return the user and the thread of each run that may be able to go on."""
        runs = self.journal.runs(status="interrupted") + self.journal.runs(status="paused")
        return {(run.owner, run.chat) for run in runs if run.owner and run.chat}
