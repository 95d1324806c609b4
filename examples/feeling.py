"""Types and their comments are the prompt: kotto run examples/feeling.py"""

from dataclasses import dataclass
from typing import Literal

from kotto import Exit, use


@dataclass
class Feeling:
    mood: Literal["cheerful", "calm", "gloomy"]
    cause: str  # What put you in this mood, in one sentence.


class Diary:
    """The sun has come out after a week of rain. Write down how you feel."""

    @use
    # Write today's entry.
    def write(self, feeling: Feeling) -> None:
        print(f"Feeling {feeling.mood}. {feeling.cause}")
        raise Exit()
