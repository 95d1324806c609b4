"""What made the samples beside it. Release 0.2 spaced its JSON, and cut a large result."""

from dataclasses import dataclass

import kotto
from kotto.testing import Script, call

paid: list[int] = []


@dataclass
class Claim:
    orders: list[int]
    note: str


@kotto.use
def ledger(rows: int) -> list[dict[str, int | str]]:
    """List the ledger."""
    return [{"id": n, "text": "a, b: c"} for n in range(rows)]


@kotto.use(confirm=True)
def pay(order: int) -> None:
    """Pay an order back."""
    paid.append(order)


class Settle(kotto.Prompt[Claim, str]):
    """Settle {{orders}}, in order: now."""

    tools = (pay,)


def with_a_value(*using: object) -> str:
    return kotto.gen(str, "First, this:", Claim([7, 8], "x, y: z"), using=[pay, *using])


def with_a_template(*using: object) -> str:
    return Settle().run(Claim([7, 8], "x, y: z"), using=using)


def with_a_chat(*using: object) -> str:
    chat = kotto.Chat(pay)
    chat.user(Claim([7, 8], "x, y: z"))
    return chat.gen(str, using=using)


def long_chat() -> kotto.History:
    """Its results pass `max_result_chars`, and its window is summarised several times."""
    turns = iter(range(100))

    def reply(request: kotto.models.Request) -> object:
        if not request.tools:
            return "The ledger was read."
        return (
            "Read." if (turn := next(turns)) % 4 == 3 else call("ledger", rows=20 * (turn % 4 + 1))
        )

    model = Script(*[reply] * 100)
    chat = kotto.Chat(ledger, kotto.Config(model=model, context_window=1200, max_result_chars=1500))
    chat.system("Be brief.")
    for n in range(3):
        chat.gen(str, {"read": [n, "again"]})
    return chat.history
