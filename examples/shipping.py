"""An agent with cases to score it on. Commit it, remove the comment on `country`, and compare.

kotto eval examples/shipping.py examples/shipping.cases.toml --base HEAD
"""

from kotto import use


class Shipping:
    """Do what the clerk asks."""

    @use
    def ship(
        self,
        order: int,
        country: str,  # Its two-letter ISO code, such as "FR".
    ) -> None:
        """Send an order."""
        print(f"Order {order} is on its way to {country}.")

    @use
    def cancel(self, order: int) -> None:
        """Cancel an order."""
        print(f"Order {order} is cancelled.")
