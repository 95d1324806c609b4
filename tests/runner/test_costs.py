"""What a run costs, and stopping at a budget of dollars."""

import asyncio
import json
import threading
import time
from collections import Counter
from decimal import Decimal

import pytest

import kotto
from kotto import Config, cost_budget
from kotto.testing import Script, recording
from support.asking import KEY
from support.process import command, write_files
from support.servers import Server, Turn, says
from support.shop import Doer

# A cent on gpt-4o.
CENT = (2000, 500, 0, 0)
ACT = Turn(calls=[("act", {})], usage=CENT)


def at(server, model="openai:gpt-4o", **settings):
    return Config(model=model, base_url=server.url, api_key=KEY, **settings)


@pytest.mark.parametrize(
    "model", ["openai:gpt-4o", "anthropic:claude-sonnet-4-5", "groq:openai/gpt-oss-120b"]
)
def test_turns_events_and_totals_agree_on_the_cost(model):
    turns, events = [], []
    watching = [kotto.Observer(turns.append), kotto.Listener(events.append)]
    with Server(ACT, says("Done.")) as server, kotto.track() as spent:
        assert spent.total.cost == 0
        kotto.gen(str, using=[Doer(list), at(server, model), watching])
    assert spent.total.cost == sum(turn.usage.cost for turn in turns) > 0
    assert Decimal(json.loads(events[-1].to_json())["usage"]["cost"]) == spent.total.cost


def test_a_replay_costs_what_its_recording_did(tmp_path):
    for steps in ([says("Hi.", usage=CENT)], []):
        with Server(*steps) as server, recording(tmp_path / "tape"), kotto.track() as spent:
            kotto.gen(str, "Hi.", using=[at(server), cost_budget(1)])
        assert spent.total.cost == Decimal("0.01")


@pytest.mark.parametrize(("dollars", "requests", "acts"), [(0.025, 3, 2), (0.02, 2, 2), (0, 0, 0)])
def test_a_spent_budget_pays_for_no_other_request(do, dollars, requests, acts):
    budget, done = cost_budget(dollars), []
    with Server(then=ACT) as server:
        for _ in range(2):
            with pytest.raises(kotto.BudgetError, match=r"is spent, of a budget of \$0\.0"):
                do(kotto, "run", Doer(lambda: done.append(1)), using=[at(server), budget])
    assert (server.count, len(done)) == (requests, acts)


def test_a_generation_inside_a_tool_spends_the_same_budget():
    with Server(ACT, then=says("More.", usage=CENT)) as server, pytest.raises(kotto.BudgetError):
        inner = Doer(lambda: [kotto.gen(str, "More?") for _ in range(9)])
        kotto.run(inner, using=[at(server), cost_budget(Decimal("0.03"))])
    assert server.count == 3


@pytest.mark.parametrize("in_fallback", [False, True])
def test_an_unknown_price_is_an_error_before_the_first_request(in_fallback):
    with Server() as server:
        config = at(server, "compatible:new")
        config = at(server, fallback=[config]) if in_fallback else config
        with pytest.raises(kotto.UsageError, match=r'compatible:new.*\[compatible.models."new"\]'):
            kotto.gen(str, "Hi.", using=[config, cost_budget(1)])
    assert server.count == 0


def test_a_script_is_free_so_that_a_program_with_a_budget_can_be_tested():
    with kotto.configure(model=Script("Hi.")), kotto.track() as spent:
        assert kotto.gen(str, "Hi.", using=[cost_budget(1)]) == "Hi."
        with pytest.raises(kotto.BudgetError):
            kotto.gen(str, "Hi.", using=[cost_budget(0)])
    assert spent.total.cost == 0


def test_a_reply_without_counts_is_not_taken_for_free():
    budget = cost_budget(1)
    with Server(then=says("Hi.", usage=None)) as server:
        assert kotto.gen(str, "Hi.", using=[at(server), budget]) == "Hi."
        with pytest.raises(kotto.BudgetError, match="without its token counts"):
            kotto.gen(str, "Hi.", using=[at(server), budget])
    assert server.count == 1


@pytest.mark.parametrize("dollars", [-1, float("nan"), float("inf"), "1", None, True])
def test_a_budget_is_a_number_of_dollars(dollars):
    with pytest.raises(kotto.UsageError, match="number of dollars"):
        cost_budget(dollars)


AGENT = """
    import sys, kotto

    class Idle:
        @kotto.use
        def wait(self) -> None: ...

    if __name__ == "__main__":
        with kotto.track() as spent, kotto.configure(model="openai:gpt-4o", base_url=sys.argv[1]):
            kotto.run(Idle(), using=[kotto.token_budget(9999)])
        print(spent.total.total_tokens, "genai_prices" in sys.modules, spent.total.cost)
"""


def test_the_table_is_loaded_only_for_a_cost_and_a_trace_shows_it(tmp_path):
    write_files(tmp_path, {"idle.py": AGENT})
    with Server(then=Turn(calls=[("exit", {})], usage=CENT)) as server:
        assert command("python", "idle.py", server.url, cwd=tmp_path).stdout == "2500 False 0.01\n"
        options = "--trace", "--model", "openai:gpt-4o", "--base-url", server.url
        done = command("kotto", "run", "idle.py", *options, cwd=tmp_path)
    assert "2000 tokens in, 500 out, $0.01, " in done.stderr


@pytest.mark.parametrize("budget", ["tokens", "dollars"])
@pytest.mark.parametrize("busy", [False, True], ids=["idle", "busy"])
def test_requests_in_the_queue_are_not_sent_once_the_budget_is_spent(budget, busy):
    async def main():
        runs = [asyncio.create_task(kotto.agen(str, "Hi.", using=using)) for _ in range(40)]
        while not server.count:
            await asyncio.sleep(0.005)
        queued.set()
        time.sleep(0.5 * busy)  # While its loop is held up, the caller hears of no reply.
        return await asyncio.gather(*runs, return_exceptions=True)

    def answer(request):
        queued.wait(30)
        return Turn("Hello.", usage=CENT)

    queued = threading.Event()
    limit = kotto.token_budget(5001) if budget == "tokens" else cost_budget(0.025)
    with Server(then=answer) as server:
        using = [at(server, concurrency=1), limit]
        ends = Counter(type(each) for each in asyncio.run(main()))
    assert (server.count, ends) == (3, {str: 2, kotto.BudgetError: 38})


def test_a_whole_reply_counts_though_its_stream_is_closed(script):
    script("An answer that comes in several pieces.")
    with kotto.track() as spent:
        next(pieces := kotto.stream(str, "Hi."))
        pieces.close()
    assert spent.total.turns == 1
