"""What a resumed or finished run gives back: attributes, values and what it has spent."""

import enum
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple
from uuid import UUID
from zoneinfo import ZoneInfo

import attrs
import pytest
from pydantic import BaseModel, Field, SecretStr

import kotto
from kotto import Tool, Use
from kotto.models import Reply
from kotto.testing import Script, call
from support.bank import Bank


class Size(enum.Enum):
    SMALL = 1


class Point(NamedTuple):
    x: int
    y: Decimal


@dataclass(frozen=True)
class Receipt:
    total: Decimal
    lines: tuple[Point, ...] = ()
    _cache: list = field(default_factory=list)


@attrs.define
class Parcel:
    size: Size


class Booking(BaseModel):
    day: date
    token: SecretStr | None = None
    deposit: int = Field(0, exclude=True)


EXACT = [
    {"plain": [1, 2.5, None]},
    (1, {2, 3}, frozenset("a"), b"\xff", float("inf")),
    {1: Decimal("1.50"), (2, 3): UUID(int=4)},
    [Receipt(Decimal("4.50"), (Point(1, Decimal(2)),)), Parcel(Size.SMALL)],
    Booking(day=date(2030, 1, 31)),
    [datetime(2030, 1, 1, tzinfo=ZoneInfo("Europe/Lisbon")), datetime(2030, 1, 1, tzinfo=UTC)],
    [timedelta(seconds=1.5), Path("a b"), deque([1], 3), Counter("aab"), defaultdict(list, a=[1])],
    kotto.Response("Gone.", status=410),
]
NEVER_STORED = [
    SecretStr("hunter2"),
    Booking(day=date(2030, 1, 31), token="hunter2"),
    Booking(day=date(2030, 1, 31), deposit=900),
    Receipt(Decimal(1), _cache=["hunter2"]),
    [object()],
]


def exit_with(value):
    def finish():
        raise kotto.Exit(value)

    return Tool("finish", "", {}, finish)


@pytest.mark.parametrize("value", EXACT)
def test_the_record_rebuilds_what_was_given_to_exit(kept, value):
    first = kotto.run(exit_with(value), using=kept.using(call("finish")))
    again = kotto.run(exit_with(None), using=kept.using())
    assert (first is value, again, repr(again)) == (True, value, repr(value))


@pytest.mark.parametrize("value", NEVER_STORED)
def test_a_value_that_cannot_be_rebuilt_is_not_faked(kept, value):
    assert kotto.run(exit_with(value), using=kept.using(call("finish"))) is value
    with pytest.raises(kotto.ResumeError, match="cannot be made again"):
        kotto.run(exit_with(None), using=kept.using())
    assert b"hunter2" not in b"".join(
        f.read_bytes() for f in kept.journal.path.parent.glob("*.db*") if f.is_file()
    )


class Shelf:
    thing: Use[Any] = None
    credit: Use[dict[str, deque[int]]]

    def __init__(self, new=None):
        self.new, self.credit = new, defaultdict(lambda: deque([100], maxlen=2))

    @kotto.use
    def put(self) -> None:
        self.thing = self.new
        self.credit["a"].append(90)

    @kotto.use(confirm=True)
    def take(self) -> None:
        self.credit["a"].append(80)
        self.credit["b"].append(1)


@pytest.mark.parametrize("value", EXACT)
def test_attributes_come_back_as_they_were(keeper, value):
    (asked,) = keeper.waits(Shelf(value), call("put"), call("take"))
    keeper.decide(asked, True)
    keeper.go(shelf := Shelf(), "done")
    assert (shelf.thing, repr(shelf.thing)) == (value, repr(value))
    assert {key: list(each) for key, each in shelf.credit.items()} == {"a": [90, 80], "b": [100, 1]}


@pytest.mark.parametrize("value", NEVER_STORED)
def test_a_run_says_before_it_pauses_that_an_attribute_would_be_lost(keeper, value):
    with pytest.raises(kotto.UsageError, match=r"cannot wait.*`Shelf\.thing`"):
        keeper.go(Shelf(value), call("put"), call("take"))
    assert not (keeper.journal and keeper.journal.runs()[0].calls)


def test_after_an_outage_only_the_same_agent_still_has_a_lost_attribute(kept):
    with pytest.raises(kotto.ServerError):
        kept.go(shelf := Shelf(NEVER_STORED[0]), call("put"), kotto.ServerError("down"))
    with pytest.raises(kotto.ResumeError, match=r"Shelf\.thing"):
        kept.go(Shelf())
    assert kept.go(shelf, "done") == "done"


@pytest.mark.parametrize("using", [[], [kotto.Mode(lambda chat, generate: generate())]])
def test_reading_a_finished_run_changes_no_agent(kept, using):
    kept.go([bank := Bank(), using], call("charge", cents=5), "done")
    bank.paid = 77
    assert (kept.go([bank, using]), bank.paid) == ("done", 77)


NESTED = [
    call("consult", question="?"),
    call("charge", cents=1),
    "Charged.",
    call("refund", cents=1),
]


@pytest.mark.parametrize("same_budget", [True, False])
@pytest.mark.parametrize("spare", [0, 1000])
def test_a_budget_counts_each_turn_of_its_run_once(keeper, same_budget, spare):
    with kotto.track() as spent:
        other = type(keeper)(None)
        other.waits(Bank(), *NESTED)
    limit = spent.total.total_tokens + spare
    budget = kotto.token_budget(limit)
    keeper.decide(keeper.waits([Bank(), budget], *NESTED)[0], True)
    budget = budget if same_budget else kotto.token_budget(limit)
    with kotto.track() as later:
        if spare:
            assert keeper.go([Bank(), budget], "done") == "done"
        else:
            with pytest.raises(kotto.BudgetError, match=f"^{limit} tokens are spent"):
                keeper.go([Bank(), budget])
    assert later.total.turns == bool(spare)


def test_a_token_budget_stops_when_it_cannot_count():
    class Silent(Script):
        async def complete(self, request, emit):
            return Reply((await super().complete(request, emit)).message)

    model = Silent(call("charge", cents=1), "done")
    with pytest.raises(kotto.BudgetError, match="without its token counts"):
        kotto.gen(str, using=[Bank(), kotto.Config(model=model), kotto.token_budget(10**6)])


def test_reading_a_finished_run_raises_no_budget_error(kept):
    kept.go(Bank(), call("charge", cents=1), "done")
    assert kept.go([Bank(), kotto.token_budget(1), kotto.cost_budget(0)]) == "done"
