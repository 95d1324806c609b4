"""Typed reasoning before an answer, and a review after it: python examples/thoughts.py"""

from dataclasses import dataclass

import kotto
from kotto import Thought


@kotto.schema
@dataclass
class Working:
    steps: str  # The arithmetic, step by step.


@kotto.schema
@dataclass
class Review:
    follows: bool  # Whether the answer follows from the steps.


def main() -> None:
    with kotto.enable(Thought.opening(Working, print), Thought.closing(Review, print)):
        print(kotto.gen(int, "A shelf holds 4 boxes of 6 eggs. How many eggs is that?"))


if __name__ == "__main__":
    main()
