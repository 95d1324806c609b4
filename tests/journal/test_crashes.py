"""A run that dies at any point, and is resumed from its file, ends as if it never had."""

import os
from collections import Counter
from itertools import count

import pytest

import kotto
from kotto import Config, Journal, Paused, Returned
from kotto._engine.records.record import Record
from kotto.testing import Script, call
from support.bank import Bank, results, wait_for_manager

OUTER = [
    [call("balance", account="a"), call("balance", account="b"), call("charge", cents=1)],
    "Not a call.",
    [call("refund", cents=20), call("nothing"), call("refund", cents=30)],
    call("consult", question="Inner?"),
    call("to_vault"),
    [call("unlock"), call("withdraw", bars=2)],
    call("result", value=7),
]
INNER = [call("charge", cents=400), call("refund", cents=5000), "Inner."]
RETURNS = {"charge": "charged", "refund": "refunded", "unlock": None, "withdraw": 1}


class World(list):
    """What outlasts a process, in a file: tools' effects and paid requests."""

    def __init__(self, file):
        self.file = file

    def append(self, entry):
        with self.file.open("a") as lines:
            print(entry, file=lines)

    def read(self):
        return Counter(self.file.read_text().splitlines() if self.file.exists() else [])


def finish(folder, point=lambda: None):
    """Make the same call, deciding as a person would, until the run ends."""
    journal, world = Journal(folder / "runs.db"), World(folder / "world.txt")

    def reply(request):
        inner = any(message.text == "Inner?" for message in request.messages)
        turn = sum(message.role == "assistant" for message in request.messages)
        point()
        world.append(f"request {inner} {turn}")
        return (INNER if inner else OUTER)[turn]

    def approve(name, arguments):
        point()
        wait_for_manager(name, arguments)

    while True:
        chat = kotto.Chat(Config(model=Script(*[reply] * 20), approve=approve))
        try:
            value = chat.gen(int, "Go.", using=[Bank(world, lambda _: point()), journal.run("t")])
            assert sum(event.type == "reply" for event in journal.events("t")) == 10
            return value, results(chat.history), world.read()
        except Paused as paused:
            for each in paused.calls:
                effect = str((each.name, *each.arguments.values()))
                happened = each.needs == "outcome" and effect in world.read()
                journal.decide("t", each.id, Returned(RETURNS[each.name]) if happened else True)


def dies_at(folder, number):
    """Run in a child that exits at its `number`th commit or effect. Return whether it got there."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, 9)
        return status == 9
    points, add = count(), Record.add

    def point():
        if next(points) == number:
            os._exit(9)

    def commit_one_by_one(self, event):
        add(self, event)
        self.commit()
        point()

    try:
        Record.add = commit_one_by_one
        finish(folder, point)
        os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("first", range(4))
def test_a_run_that_dies_anywhere_ends_the_same(tmp_path, first):
    value, told, effects = finish(tmp_path)
    assert (value, len(effects), set(effects.values())) == (7, 18, {1})
    for number in count(first, 4):
        folder = tmp_path / str(number)
        if not dies_at(folder, number):
            break
        resumed = finish(folder)
        assert (*resumed[:2], resumed[2].keys()) == (value, told, effects.keys()), number
        assert all(times == 1 or "balance" in effect for effect, times in resumed[2].items()), (
            resumed[2]
        )
    assert number > 80
