"""Types and their comments are the prompt: kotto run examples/feeling.py"""

from dataclasses import dataclass
from typing import Literal

from kotto import Exit, use


@dataclass
class Feeling:
    state: Literal["happy", "neutral", "sad"]  # How do you feel?
    reason: str  # Why do you feel this way?


class Hello:
    @use
    # Say that you are glad to learn about kotto.
    def hello(self, feeling: Feeling) -> None:
        print(f"I am {feeling.state}, because {feeling.reason}")
        raise Exit()
