"""A shop's help desk over HTTP, with one agent for each request.

uvicorn --app-dir examples serve:app
curl localhost:8000 -d "Where is order 1002?"
"""

from dataclasses import dataclass

import kotto
from kotto import Exit, Feedback, Request, Response, Use, use

ORDERS = {1001: "delivered on Monday", 1002: "on its way, due on Friday"}


@dataclass
class HelpDesk:
    """Look up the order that the request's body asks about, then reply to the customer."""

    request: Use[Request]

    @use
    def look_up(self, order: int) -> str:
        """Find out where an order is."""
        if order not in ORDERS:
            raise Feedback(f"There is no order {order}. Tell the customer so.")
        return ORDERS[order]

    @use
    def reply(self, text: str) -> None:
        """Answer the customer in one sentence."""
        raise Exit(text)


def desk(request: Request) -> HelpDesk | Response:
    if request.method != "POST":
        return Response("POST a question about an order.", 405, {"allow": "POST"})
    return HelpDesk(request)


app = kotto.handler(desk, exit=False)
