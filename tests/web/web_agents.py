"""The agents that the handler's tests serve."""

from dataclasses import dataclass
from typing import Literal

from kotto import Exit, Prompt, Request, Response, Use, use


@dataclass
class Desk:
    request: Use[Request]

    @use
    def respond(self, response: Response) -> None:
        raise Exit(response)

    @use
    def echo(self, request: Request) -> None:
        raise Exit(request)

    @use
    def repeat(self) -> None:
        raise Exit(self.request.body)

    @use(confirm=True)
    def refund(self) -> None:
        raise Exit("refunded")


@dataclass
class Question:
    team: str


class Score(Prompt[Question, int, Literal["no game"]]):
    """The score of {{team}}."""
