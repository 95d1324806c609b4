"""A chat that remembers, and is stored and resumed: python examples/conversation.py"""

from dataclasses import dataclass

import kotto
from kotto import Chat, History


@kotto.schema
@dataclass
class Pet:
    """The user's pet."""

    name: str
    species: str


def main() -> None:
    chat = Chat(kotto.Instruction("Answer in one short sentence."))
    print(chat.gen(str, "I have a tortoise, and she is called Biscuit."))

    stored = chat.history.to_json()
    resumed = Chat(history=History.from_json(stored))
    print(resumed.gen(Pet, "What is my pet?"))


if __name__ == "__main__":
    main()
