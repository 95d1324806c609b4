"""All that a model reads. Each agent holds the user's account, which the model never sees."""

from collections.abc import Sequence
from dataclasses import dataclass

from helpdesk.store import Account, Order
from kotto import Feedback, Handoff, current_call, use


@dataclass
class Triage:
    """You are a shop's help desk. Pass the customer to the specialist who can help."""

    account: Account
    extras: Sequence[object] = ()  # A handoff replaces all agents, so it must name those that stay.

    @use(idempotent=True)
    def to_billing(self) -> None:
        """Pass on a request for a refund, or a question about money."""
        raise Handoff(Billing(self.account), *self.extras)

    @use(idempotent=True)
    def to_shipping(self) -> None:
        """Pass on a question about where an order is."""
        raise Handoff(Shipping(self.account), *self.extras)


@dataclass
class Billing:
    """You handle a shop's refunds. Refund an order only when asked to, and answer briefly."""

    account: Account

    @property
    @use
    def orders(self) -> list[Order]:
        """The customer's orders."""
        return list(self.account.orders().values())

    @use(confirm=True, idempotent=True)
    def refund(self, order: int) -> str:
        """Pay back the whole price of an order.

        Args:
            order: The order's id.
        """
        found = own_order(self.account, order)
        # The key is the same when a call is made again after a crash.
        if not self.account.refund(found, current_call().key):
            raise Feedback(f"Order {order} was refunded before.")
        return f"Refunded ${found.cents / 100:.2f} for the {found.item}."


@dataclass
class Shipping:
    """You tell a shop's customers where their orders are. Answer briefly."""

    account: Account

    @use(read_only=True)
    def track(self, order: int) -> Order:
        """Look up an order's status.

        Args:
            order: The order's id.
        """
        return own_order(self.account, order)


@dataclass
class BackOffice:
    """This user is an admin, and may also ask about the whole shop."""

    account: Account

    @use(read_only=True)
    def total_refunded(self) -> str:
        """Add up all the refunds that the shop has paid."""
        return f"${self.account.cents_refunded() / 100:.2f}"

    @use(idempotent=True)
    def mark_shipped(self, order: int) -> None:
        """Record that a packed order has left the warehouse.

        Args:
            order: The id of any customer's order.
        """
        if not self.account.ship(order):
            raise Feedback(f"There is no packed order {order}.")


def own_order(account: Account, order: int) -> Order:
    orders = account.orders()
    if order not in orders:
        known = ", ".join(f"{each.id} ({each.item})" for each in orders.values())
        raise Feedback(f"The customer has no order {order}. Their orders: {known or 'none'}.")
    return orders[order]
