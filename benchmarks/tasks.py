"""Tasks of two to five calls, judged by the final state and by whether the model exits.

    python benchmarks/tasks.py [--model M]

The tasks and their right states are model-written. The wording was tuned on other worlds than the
held-out ones.
"""

from dataclasses import dataclass
from typing import Any

import trials
from worlds import Bank, Files, Home, Office, Player, Servers, Shop, Tickets, World

import kotto
from kotto.testing import evaluate

MAX_STEPS = 7
GONE = object()


@dataclass(frozen=True)
class Task:
    world: type[World]
    text: str
    changes: dict[str, Any]
    """How the right final state differs from the first. Nothing else may."""


_BANK = {
    "Deposit 40 dollars into travel and withdraw 100 from checking.": {
        "travel": 120,
        "checking": 400,
    },
    "Open an account called gifts, then deposit 25 dollars into it.": {"gifts": 25},
    "Look up the balance of travel, then withdraw that amount from travel.": {"travel": 0},
    "Withdraw 200 from savings, deposit 150 into checking and deposit 50 into travel.": {
        "savings": 1000,
        "checking": 650,
        "travel": 130,
    },
}
_HOME = {
    "Turn on the kitchen light and set the thermostat to 21.": {"kitchen": True, "heat": 21},
    "I am leaving: turn off the hall light, set the thermostat to 15 and lock the door.": {
        "hall": False,
        "heat": 15,
        "locked": True,
    },
    "Read the thermostat, then set it 2 degrees higher.": {"heat": 19},
    "Turn on the kitchen light, turn on the bedroom light, turn off the hall light, set the"
    " thermostat to 20 and lock the door.": {
        "kitchen": True,
        "bedroom": True,
        "hall": False,
        "heat": 20,
        "locked": True,
    },
}
_FILES = {
    "Delete old.log and rename draft.md to book.md.": {
        "old.log": GONE,
        "draft.md": GONE,
        "book.md": "Chapter one",
    },
    "Read notes.txt and write its text to backup.txt.": {"backup.txt": "Call the plumber"},
    'Write "yes" to a.txt and "no" to b.txt, then delete notes.txt.': {
        "a.txt": "yes",
        "b.txt": "no",
        "notes.txt": GONE,
    },
    "Delete the files old.log and draft.md.": {"old.log": GONE, "draft.md": GONE},
}
_TICKETS = {
    "Assign ticket 12 to Nora and set its priority to high.": {
        "12 owner": "nora",
        "12 priority": "high",
    },
    "Find the ticket about the printer and close it.": {"41 closed": True},
    "Find the login ticket, assign it to Ivan and make it high priority.": {
        "57 owner": "ivan",
        "57 priority": "high",
    },
    "Close tickets 3, 8 and 9.": {"3 closed": True, "8 closed": True, "9 closed": True},
}
_SHOP = {
    "Add 2 tea to the cart and check out.": {"tea": 2, "ordered": ["tea"]},
    "Put 1 rice and 3 soap in the cart.": {"rice": 1, "soap": 3},
    "Get today's coupon and apply it.": {"coupon": "SPRING15"},
    "Add 4 honey and 1 tea, apply the coupon WELCOME, then check out.": {
        "honey": 4,
        "tea": 1,
        "coupon": "WELCOME",
        "ordered": ["coupon", "honey", "tea"],
    },
}
_PLAYER = {
    "Set the volume to 55 and start playing.": {"volume": 55, "playing": True},
    'Queue "Rain" and "Night Train", then play.': {
        "queue": ["rain", "night train"],
        "playing": True,
    },
    "Find Mia's favourite song and queue it.": {"queue": ["blue harbour"]},
    "Queue Leo's favourite song, turn the volume to 10 and play.": {
        "queue": ["blue harbour"],
        "volume": 10,
        "playing": True,
    },
}
_OFFICE = {
    "Look up Omar's number and ring it.": {"555-0142": 1},
    "Book the large room at 14 and order 6 cups of coffee.": {"large 14": True, "cups": 6},
    "Book the small room at 9 and at 11.": {"small 9": True, "small 11": True},
    "Order 2 coffees, book the small room at 16, dial 555-0100 and then dial 555-0199.": {
        "cups": 2,
        "small 16": True,
        "555-0100": 1,
        "555-0199": 1,
    },
}
_SERVERS = {
    "Stop web and start cache.": {"web": "down", "cache": "up"},
    "Find out which service is the busiest, and stop it.": {"mail": "down"},
    "Stop the services web, db and mail.": {"web": "down", "db": "down", "mail": "down"},
    "Start cache, deploy version 2.4, then stop mail.": {
        "cache": "up",
        "version": "2.4",
        "mail": "down",
    },
}
_PARTS: dict[str, dict[type[World], Any]] = {
    "held-out": {Bank: _BANK, Home: _HOME, Files: _FILES, Tickets: _TICKETS, Shop: _SHOP},
    "tuning": {Player: _PLAYER, Office: _OFFICE, Servers: _SERVERS},
}


def tasks(part: str) -> dict[str, Task]:
    return {
        f"{world.__name__}_{number}": Task(world, *task)
        for world, listed in _PARTS[part].items()
        for number, task in enumerate(listed.items(), 1)
    }


def attempt(task: Task) -> dict[str, Any]:
    """Return the final state. A model that does not exit raises, which fails the task."""
    world = task.world()
    kotto.run(world, task.text, using=[kotto.Config(max_steps=MAX_STEPS)])
    return world.state


def score(task: Task, state: dict[str, Any]) -> bool:
    changed = task.world().state | task.changes
    return state == {key: value for key, value in changed.items() if value is not GONE}


def main() -> None:
    options = trials.make_parser(__doc__).parse_args()
    with kotto.enable(trials.make_config(options)):
        print(evaluate(attempt, tasks(options.part), score, cache=options.results))


if __name__ == "__main__":
    main()
