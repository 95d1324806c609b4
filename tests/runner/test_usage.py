import json
import pickle
from dataclasses import asdict, replace
from decimal import Decimal

import pytest
from pydantic import TypeAdapter

from kotto import Usage
from kotto._conversation.usage import read_usage, with_cost, write_usage

PRICED = Usage(50, 9, 1, 30, 4, 10, cost=Decimal("0.00000012345"))


def test_a_sum_with_an_unknown_part_is_unknown():
    assert (Usage() + PRICED + PRICED).cost == Decimal("0.0000002469")
    assert (PRICED + PRICED).cache_write_tokens == 20
    assert (PRICED + Usage(5, 1, 1)).cost is (Usage(turns=1) + PRICED).cost is Usage().cost is None


@pytest.mark.parametrize("usage", [PRICED, Usage(turns=1), Usage(0, 0, 1, cost=Decimal(0))])
def test_it_comes_back_whole(usage):
    adapter = TypeAdapter(Usage)
    for back in (
        read_usage(json.loads(json.dumps(write_usage(usage)))),
        adapter.validate_json(adapter.dump_json(usage)),
        adapter.validate_python(adapter.dump_python(usage, mode="json")),
        pickle.loads(pickle.dumps(usage)),
        replace(usage),
    ):
        assert (asdict(back), back.cost) == (asdict(usage), usage.cost)


def test_a_price_is_looked_up_only_when_the_cost_is_read():
    asked = []
    turn = with_cost(Usage(5, 1, 1), lambda: asked.append(1) or Decimal(2))
    total = turn + turn
    assert json.dumps(asdict(total))
    assert total == Usage(10, 2, 2)
    assert not asked
    assert (total.cost, total.cost, len(asked)) == (4, 4, 2)


def test_a_copy_has_a_price_that_was_not_yet_looked_up():
    for copier in (replace, lambda usage: pickle.loads(pickle.dumps(usage))):
        assert copier(with_cost(Usage(5, 1, 1), lambda: Decimal(2))).cost == 2


def test_a_long_sum_stays_small():
    total = sum([PRICED] * 5000, Usage())
    assert len(pickle.dumps(total)) < 5000
    assert total.cost == PRICED.cost * 5000
