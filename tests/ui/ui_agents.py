import threading

import kotto
from kotto import use


class Shop:
    """Help the customer."""

    def __init__(self):
        self.paid, self.entered, self.release = [], threading.Event(), threading.Event()

    @use(read_only=True)
    def track(self, order: int) -> dict[str, str]:
        """Look an order up."""
        if order == 0:
            raise kotto.Feedback("There is no order 0.")
        return {"status": "packed"}

    @use(confirm=True)
    def refund(self, order: int, cents: int = 100) -> str:
        """Pay an order back."""
        self.paid.append((order, cents))
        return "paid"

    @use
    def ask(self, question: str) -> str:
        """Ask the customer."""
        raise kotto.Pause

    @use
    def wire(self) -> str:
        """Send money, slowly."""
        self.entered.set()
        self.release.wait(60)
        self.paid.append("wired")
        return "sent"

    @use(idempotent=True)
    def delegate(self, task: str) -> str:
        """Have a colleague do it."""
        return kotto.gen(str, task, using=[self.refund])

    @use
    def leave(self) -> None:
        """End the conversation."""
        raise kotto.Exit("Goodbye.")
