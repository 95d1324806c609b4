"""Generations inside one tool call find their own records, in whatever order they start."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context

import pytest

import kotto
from kotto import Config, Instruction, Label, Mode, Tool
from kotto._engine.records import frames
from kotto.testing import Script, call
from support.bank import Bank, wait_for_manager

SITES = ("staging", "production")


def reply(request):
    if any(message.role == "tool" for message in request.messages):
        return "Done."
    inside = any(tool.name == "refund" for tool in request.tools)
    return call("refund", cents=1) if inside else call("both")


REPLIES = [reply] * 9


class Sites:
    """Starts a generation for each site. The one that is not `first` starts when that has ended."""

    def __init__(self, using, question=lambda site: "Tidy."):
        self.logs = {site: [] for site in SITES}
        self.using, self.question, self.first = using, question, SITES[0]

    def tool(self, how="gather"):
        return Tool("both", "", {}, getattr(self, how), idempotent=True)

    def _using(self, site):
        return [Bank(self.logs[site]), self.using(site)]

    async def _one(self, site):
        await asyncio.sleep(0 if site == self.first else 0.05)
        return await kotto.agen(str, self.question(site), using=self._using(site))

    async def gather(self):
        return await asyncio.gather(*map(self._one, SITES))

    async def task_group(self):
        async with asyncio.TaskGroup() as group:
            for site in SITES:
                group.create_task(self._one(site))

    def threads(self):
        def one(site):
            return asyncio.run(self._one(site))

        with ThreadPoolExecutor(2) as pool:
            jobs = [pool.submit(copy_context().run, one, site) for site in SITES]
        return [job.result() for job in jobs]


@pytest.mark.parametrize("how", ["gather", "task_group", "threads"])
def test_twins_are_refused_with_the_remedy(keeper, how):
    sites = Sites(lambda site: [])
    for sites.first in SITES:
        with pytest.raises(kotto.UsageError, match="Label"):
            keeper.go(sites.tool(how), *REPLIES)
    assert not (keeper.journal and keeper.journal.runs()[0].calls)


def test_a_run_goes_on_once_its_twins_have_labels(kept):
    with pytest.raises(kotto.UsageError, match="Label"):
        kept.go(Sites(lambda site: []).tool(), *REPLIES)
    assert [each.path[1] for each in kept.waits(Sites(Label).tool(), *REPLIES)] == list(SITES)


@pytest.mark.parametrize("how", ["gather", "threads"])
def test_a_decision_follows_its_label(keeper, how):
    sites = Sites(Label)
    for asked in keeper.waits(sites.tool(how), *REPLIES):
        keeper.decide(asked, asked.path == ("both()", "staging"))
    sites.first = "production"
    keeper.go(sites.tool(how), *REPLIES)
    assert sites.logs == {"staging": [("refund", 1)], "production": []}


def test_twins_are_no_error_in_a_run_that_is_not_kept_and_never_pauses():
    sites = Sites(lambda site: [])
    config = Config(model=Script(*REPLIES), approve=lambda *_: True)
    kotto.gen(str, using=[sites.tool(), config])
    assert all(sites.logs.values())


def test_alike_generations_that_follow_one_another_are_no_twins(keeper):
    async def in_turn():
        for log in logs:
            await asyncio.wait_for(kotto.agen(str, "Tidy.", using=[Bank(log)]), 30)

    logs, tool = [[], []], Tool("both", "", {}, in_turn, idempotent=True)
    for decision in (False, True):
        (asked,) = keeper.waits(tool, *REPLIES)
        keeper.decide(asked, decision)
    keeper.go(tool, *REPLIES)
    assert logs == [[], [("refund", 1)]]


def test_a_modes_attempts_are_no_twins(keeper):
    async def both(chat, generate):
        return (await asyncio.gather(generate(), generate()))[0]

    using = [bank := Bank(), Mode(both)]
    for asked in keeper.waits(using, *REPLIES):
        keeper.decide(asked, True)
    assert (keeper.go(using, *REPLIES), len(bank.log)) == ("Done.", 2)


def test_twins_that_only_read_keep_their_own_answers(keeper):
    async def ask(site):
        await asyncio.sleep(0 if site == order[0] else 0.02)
        return await kotto.agen(str, "Where?", using=[Instruction(site)])

    async def both():
        answers[:] = await asyncio.gather(*map(ask, SITES))
        return await kotto.agen(str, "Pay.", using=[Bank()])

    def where(request):
        return request.system if request.system in SITES else reply(request)

    order, answers, tool = list(SITES), [], Tool("both", "", {}, both, idempotent=True)
    keeper.decide(keeper.waits(tool, *[where] * 4)[0], True)
    order.reverse()
    keeper.go(tool, *REPLIES)
    assert answers == list(SITES)


def test_concurrent_generations_with_changed_inputs_are_refused(keeper, monkeypatch):
    monkeypatch.setattr(frames, "FOR_RECORDED", 0.1)
    for asked in keeper.waits(Sites(lambda site: [], str).tool(), *REPLIES):
        keeper.decide(asked, True)
    with pytest.raises(kotto.ResumeError, match="other inputs"):
        keeper.go((changed := Sites(lambda site: [], str.upper)).tool(), *REPLIES)
    assert not any(changed.logs.values())


def test_a_tool_that_catches_and_retries_asks_once(keeper):
    def insist():
        for _ in range(3):
            with suppress(Exception):
                return kotto.gen(str, "Tidy.", using=[bank])
        return "Nobody is there."

    bank, tool = Bank(), Tool("both", "", {}, insist, idempotent=True)
    (asked,) = keeper.waits(tool, *REPLIES)
    keeper.decide(asked, kotto.Edited({}))
    with pytest.raises(kotto.ResumeError, match="still waits"):
        keeper.go(tool, *REPLIES)
    keeper.decide(asked, True)
    assert (keeper.go(tool, *REPLIES), bank.log) == ("Done.", [("refund", 1)])


def test_a_mode_cannot_answer_in_place_of_a_pause():
    def apologise(chat, generate):
        with suppress(Exception):
            return generate()
        return "Sorry."

    with pytest.raises(kotto.Paused):
        config = Config(model=Script(reply), approve=wait_for_manager)
        kotto.gen(str, using=[Bank(), Mode(apologise), config])


def test_an_outage_inside_a_tool_stops_the_run_there(kept):
    consult, bank = call("consult", question="?"), Bank()
    with pytest.raises(kotto.ServerError):
        kept.go(bank, consult, call("charge", cents=5), kotto.ServerError("down"))
    assert (kept.go(bank, "Charged.", "Done."), bank.log) == ("Done.", [("charge", 5)])


def test_a_retry_of_a_failed_tool_goes_on_with_its_generations(kept):
    def flaky():
        answer = kotto.gen(str, "Charge.", using=[bank])
        if not tries:
            tries.append(answer)
            raise OSError("The log is full.")
        return answer

    bank, tries, tool = Bank(), [], Tool("flaky", "", {}, flaky)
    replies = call("flaky"), call("charge", cents=5), "Charged.", call("flaky")
    assert kept.go(tool, *replies, lambda request: request.messages[-1].text) == '"Charged."'
    assert bank.log == [("charge", 5)]


def test_tasks_that_share_a_semaphore_go_on_to_their_next_generations(keeper, monkeypatch):
    monkeypatch.setattr(frames, "FOR_RECORDED", 0.1)
    logs = {site: [] for site in SITES}

    async def both():
        one_at_a_time = asyncio.Semaphore()

        async def tidy(site):
            async with one_at_a_time:
                await kotto.agen(str, "Tidy.", using=[Bank(logs[site]), Label(site)])
                return await kotto.agen(
                    str, f"Report on {site}.", using=[Config(model=Script("."))]
                )

        return await asyncio.gather(*map(tidy, SITES))

    tool = Tool("both", "", {}, both, idempotent=True)
    first, second = keeper.waits(tool, *REPLIES)
    keeper.decide(first, True)
    keeper.decide(second, True)
    assert keeper.go(tool, *REPLIES) == "Done."
    assert list(logs.values()) == [[("refund", 1)]] * 2


@pytest.mark.parametrize("how", ["to_thread", "new pool", "used pool"])
def test_a_twin_in_a_thread_is_found_though_the_tool_would_not_wait_for_it(
    keeper, monkeypatch, how
):
    monkeypatch.setattr(frames, "FOR_TWINS", 20)

    def tidy():
        return kotto.gen(str, "Tidy.", using=[Bank()])

    async def to_thread():
        async def after(seconds):
            await asyncio.sleep(seconds)
            await asyncio.to_thread(tidy)

        async with asyncio.TaskGroup() as group:
            group.create_task(after(0))
            group.create_task(after(0.3))

    def pool():
        def after(seconds):
            time.sleep(seconds)
            return tidy()

        jobs = [threads.submit(copy_context().run, after, seconds) for seconds in (0.3, 0)]
        return [each.result() for each in reversed(jobs)]

    tool = Tool("both", "", {}, pool if "pool" in how else to_thread, idempotent=True)
    with ThreadPoolExecutor(2) as threads:
        if how == "used pool":
            list(threads.map(time.sleep, [0.05, 0.05]))
        with pytest.raises(kotto.UsageError, match="Label"):
            keeper.go(tool, *REPLIES)
