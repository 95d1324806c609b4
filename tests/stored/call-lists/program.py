import kotto
from kotto import use


class Phone:
    """Work the phone."""

    def __init__(self):
        self.done = []

    @use
    def look_up(self, name: str) -> str:
        return "555-0142"

    @use
    def dial(self, number: str) -> None:
        self.done.append(f"dial {number}")


class Careful(Phone):
    @use(confirm=True)
    def block(self, number: str) -> None:
        self.done.append(f"block {number}")


def converse(phone):
    chat = kotto.Chat(kotto.Config(model="local"))
    chat.run(phone, "Ring 1 and 2, then look up Omar and ring him.")
    return chat


def pause(name, arguments):
    raise kotto.Pause


def tidy(phone, *more):
    using = [kotto.Config(model="local", approve=pause), *more]
    kotto.run(phone, "Look up Omar, ring him, block 2 and ring 3.", using=using)
