"""Research in a folder of notes: python examples/research.py "How tall is the lighthouse?" """

import re
import sys
from dataclasses import dataclass
from pathlib import Path

import kotto
from kotto import Feedback, use


@kotto.schema
@dataclass
class Finding:
    answer: str
    source: str  # The name of the note that says so.


class Notes:
    """Search the notes first. Then answer from what you found, and from nothing else."""

    def __init__(self, folder: Path) -> None:
        self.texts = {
            file.name: file.read_text("utf-8-sig") for file in sorted(folder.glob("*.md"))
        }

    @use
    def search(self, query: str) -> dict[str, str]:
        """Find the note that best matches some words.

        Returns:
            The note's text, under its name.
        """
        best = max(self.texts, key=lambda name: len(words(query) & words(self.texts[name])))
        if not words(query) & words(self.texts[best]):
            raise Feedback("No note has any of those words.")
        return {best: self.texts[best]}


def words(text: str) -> set[str]:
    return set(re.findall(r"\w{4,}", text.lower()))


def main(question: str = "How tall is the lighthouse?") -> None:
    print(kotto.gen(Finding, question, using=[Notes(Path(__file__).with_name("notes"))]))


if __name__ == "__main__":
    main(*sys.argv[1:2])
