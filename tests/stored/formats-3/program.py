from decimal import Decimal

import kotto
from kotto import Use, use


class Billing:
    """Refund what is owed."""

    refunded: Use[Decimal] = Decimal(0)

    @use(read_only=True, timeout=30)
    def invoice(self, order: int) -> kotto.Document:
        """Fetch an order's invoice."""
        return kotto.Document.from_bytes("Thé, 90.10".encode(), name="invoice.txt")

    @use(confirm=True)
    def refund(self, amount: Decimal) -> None:
        """Pay money back."""
        self.refunded += amount

    @use(idempotent=True)
    def judge(self, order: int) -> bool:
        """Ask whether a claim is fair."""
        return kotto.gen(bool, f"Is the claim on order {order} fair?")


class Triage:
    """Find out what the customer needs."""

    def __init__(self, billing):
        self.billing = billing

    @use(idempotent=True)
    def to_billing(self) -> None:
        """Pass on a question about money."""
        raise kotto.Handoff(self.billing)


def approve(name, arguments):
    if Decimal(arguments["amount"]) > 50:
        raise kotto.Pause
    return True


def answer(billing, *more):
    using = [Triage(billing), kotto.Config(approve=approve), *more]
    return kotto.gen(str, "Order 7 arrived broken.", using=using)


def converse():
    chat = kotto.Chat(Triage(Billing()))
    chat.gen(str, "What did order 7 cost?", kotto.Image.from_bytes(b"pixels"))
    return chat


def open_chat(journal, *more):
    return journal.chat("c-1", Billing(), *more, owner="customer-7")
