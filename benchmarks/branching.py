"""Tasks whose next call depends on a result, in pairs that differ only in that result.

    python benchmarks/branching.py [--model M] [--against-own-format]

A task is right if the model takes the one right action, or none where none is due, and then ends.
The tasks and their answers are model-written. The wording was tuned on the part `tuning`.
"""

from typing import Any, NamedTuple

import trials
from branching_worlds import (
    Accounts,
    Branching,
    Builds,
    Clinic,
    Greenhouse,
    Library,
    Operations,
    Orders,
    Travel,
)

import kotto
from kotto.testing import evaluate

MAX_STEPS = 5

# For each request, the two facts, and the one action that is right for each (None: do nothing).
HELD_OUT: dict[type[Branching], dict[str, dict[Any, str | None]]] = {
    Library: {
        "See where the book Emma is, then borrow it or reserve it, whichever is possible.": {
            "on the shelf": "borrow emma",
            "on loan": "reserve emma",
        },
        "Check how late Tom's loan is, and remind him only if it is over 7 days late.": {
            12: "remind tom",
            2: None,
        },
    },
    Greenhouse: {
        "Check the soil of bed 4 and water it if it is dry.": {"dry": "water 4", "moist": None},
        "Read the temperature. Above 25 degrees open the vents, otherwise start the heater.": {
            31: "vents",
            9: "heater",
        },
    },
    Builds: {
        "Look at the checks of pull request 88. Merge it if they passed, or else rerun them.": {
            "passed": "merge 88",
            "failed": "rerun 88",
        },
        "Find out who wrote pull request 15. If it was ana, ask ben to review it; if not, ask"
        " ana.": {"ana": "review 15 ben", "carl": "review 15 ana"},
    },
    Travel: {
        "Check whether train IC12 has free seats. Book it if so, and otherwise book train IC14.": {
            23: "train ic12",
            0: "train ic14",
        },
        "Get the status of flight TP402. If it is cancelled, book a hotel in Lisbon. If not, check"
        " in.": {"cancelled": "hotel lisbon", "on time": "check in tp402"},
    },
    Accounts: {
        "Look up invoice 310, then send the receipt or chase the payment, as appropriate.": {
            True: "receipt 310",
            False: "chase 310",
        },
        "See whether the account of maria is locked, and unlock it only if it is.": {
            True: "unlock maria",
            False: None,
        },
    },
}
TUNING: dict[type[Branching], dict[str, dict[Any, str | None]]] = {
    Orders: {
        "Look up order 7, then cancel it or start a return, whichever fits.": {
            "not shipped": "cancel 7",
            "shipped": "return 7",
        },
        "Check the stock of soap, and buy 50 more if fewer than 10 are left.": {
            3: "restock soap 50",
            40: None,
        },
    },
    Operations: {
        "Check the service web, and restart it only if it is down.": {
            "down": "restart web",
            "up": None,
        },
        "See how full the disk is. Over 90 percent, delete the logs; otherwise start a backup.": {
            97: "delete logs",
            35: "backup",
        },
    },
    Clinic: {
        "See if the dentist is free on Monday. If so book Monday, and if not book Friday.": {
            True: "book monday",
            False: "book friday",
        },
        "Look up the patient Rosa, and remind her in the way that she prefers.": {
            "email": "email rosa",
            "sms": "sms rosa",
        },
    },
}


class Task(NamedTuple):
    world: type[Branching]
    text: str
    fact: Any
    action: str | None


def tasks(part: str) -> dict[str, Task]:
    return {
        f"{world.__name__} {number}: {fact}": Task(world, text, fact, action)
        for world, requests in (TUNING if part == "tuning" else HELD_OUT).items()
        for number, (text, actions) in enumerate(requests.items(), 1)
        for fact, action in actions.items()
    }


def attempt(task: Task) -> Branching:
    world = task.world(task.fact, task.action)
    kotto.run(world, task.text, using=[kotto.Config(max_steps=MAX_STEPS)])
    return world


def score(task: Task, world: Branching) -> bool | kotto.Feedback:
    return world.state == world.right_state or kotto.Feedback(f"wanted: {task.action or 'nothing'}")


def main() -> None:
    parser = trials.make_parser(__doc__)
    parser.add_argument(
        "--against-own-format",
        action="store_true",
        help="compare with SmolLM3-3B in its own tool format",
    )
    options = parser.parse_args()
    cases = tasks(options.part)
    with kotto.enable(trials.make_config(options)):
        report = evaluate(attempt, cases, score, cache=options.results)
    if options.against_own_format:
        from own_format import OwnFormat

        with kotto.enable(kotto.Config(model=OwnFormat(trials.MAX_TOKENS))):
            own = evaluate(attempt, cases, score, cache=options.results)
        report = report.against(own, "its own format")
    print(report)


if __name__ == "__main__":
    main()
