"""A refund that waits for a manager, however long that takes.

kotto run examples/refund.py --run-id t-812 -- "Refund order 7: it cost 9000 cents."
kotto decide t-812 --approve
kotto run examples/refund.py --run-id t-812 -- "Refund order 7: it cost 9000 cents."
"""

import kotto

LIMIT = 5000


class Refunds:
    """Refund the order that the customer names."""

    @kotto.use(confirm=True)
    def refund(self, order: int, cents: int) -> None:
        """Pay an order back."""
        # A payment service would take this key, and never pay twice for it.
        print(f"Order {order}: {cents} cents refunded (key {kotto.current_call().key[:8]}).")


def approve(name: str, arguments: dict[str, int]) -> bool:
    if arguments["cents"] > LIMIT:
        raise kotto.Pause
    return True


def agent() -> list[object]:
    return [Refunds(), kotto.Config(approve=approve)]
