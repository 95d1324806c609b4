"""`kotto.testing.evaluate`: a whole program, with its real tools."""

import asyncio
import json
import threading
from contextlib import suppress

import pytest

import kotto
from kotto import Config, Feedback
from kotto.testing import Script, call, evaluate
from support.process import command
from support.servers import Failure, Server, says


def on(server, **settings):
    return kotto.enable(Config(model="compatible:test", base_url=server.url, **settings))


def shouts(request):
    return says(request.body["messages"][-1]["content"].upper())


def ask(case):
    return kotto.gen(str, case)


async def ask_async(case):
    return await kotto.agen(str, case)


def is_shouted(case, value):
    return value == case.upper()


@pytest.mark.parametrize("task", [ask, ask_async])
@pytest.mark.parametrize("concurrency", [None, 1])
def test_each_case_is_scored_and_costed(task, concurrency):
    with Server(then=shouts) as server, on(server):
        report = evaluate(
            task, ["a", "b"], lambda _, value: value == "A", repeat=2, concurrency=concurrency
        )
    assert [(c.name, c.passed, c.total) for c in report.cases] == [("a", 2, 2), ("b", 0, 2)]
    assert (report.passed, report.total, report.pass_rate, report.usage.turns) == (2, 4, 0.5, 4)
    assert 'the score refused "B" (2 times)' in str(report)
    assert not report


def test_a_kept_reply_is_used_for_the_same_case_and_repeat_only(tmp_path):
    with Server(then=shouts) as server, on(server):
        first = evaluate(ask, ["a"], is_shouted, repeat=2, cache=tmp_path)
        assert server.count == 2
        again = evaluate(ask, ["a", "b"], is_shouted, repeat=3, cache=tmp_path)
    assert server.count == 6
    assert [trial.reused for trial in again.trials] == [1, 1, 0, 0, 0, 0]
    assert again.trials[0].usage == first.trials[0].usage
    assert again


def test_a_model_of_ones_own_is_kept_too_and_the_real_tool_runs_each_time(tmp_path):
    made = []
    note = kotto.Tool("note", "Take a note.", {}, lambda: made.append(1))
    case = {"calls": [{"name": "note"}], "value": "noted"}
    for script in (Script(call("note"), "noted"), Script()):
        with kotto.enable(Config(model=script), note):
            assert evaluate(lambda _: ask("Note it"), [case], cache=tmp_path)
    assert made == [1, 1]


def test_a_report_is_compared_with_another():
    base = evaluate(len, ["a", "bb", "ccc"], lambda _, value: value < 3)
    report = evaluate(len, ["a", "bb", "ccc"], lambda _, value: value > 1).against(base, "before")
    assert (report.broken, report.fixed, report.p_value) == (["a"], ["ccc"], 1)
    assert json.loads(report.to_json())["base"]["passed"] == 2


def refuses(case, value):
    assert value == "other", "not the other"


async def explains(case, value):
    raise Feedback("too short")


@pytest.mark.parametrize(
    ("task", "score", "reason"),
    [
        (str, refuses, "not the other"),
        (str, explains, "too short"),
        (int, is_shouted, "ValueError: invalid literal"),
    ],
)
def test_a_failed_trial_says_why(task, score, reason):
    [trial] = evaluate(task, ["a"], score).trials
    assert not trial.passed
    assert trial.reason.startswith(reason)


def test_a_case_file_needs_no_score(tmp_path):
    (file := tmp_path / "cases.jsonl").write_text(
        '{"name": "right", "input": "a", "value": "A"}\n{"input": "b", "value": "A"}'
    )
    report = evaluate(lambda case: case["input"].upper(), file)
    assert [(case.name, case.passed) for case in report.cases] == [("right", 1), ("case 2", 0)]


def test_a_fault_that_the_program_swallows_is_still_a_fault():
    def careless(case):
        with suppress(kotto.ProviderError):
            return ask(case)

    with Server(then=Failure(500)) as server, on(server, retries=0):
        report = evaluate(careless, ["a"], is_shouted)
    assert (report.total, report.faults, bool(report)) == (0, 1, False)


def test_sync_tasks_run_at_once():
    all_here = threading.Barrier(3, timeout=60)
    assert evaluate(lambda _: all_here.wait(), ["a", "b", "c"], lambda *_: True, concurrency=3)


@pytest.mark.parametrize("concurrency", [1, 2])
def test_it_can_be_called_from_an_async_test(concurrency):
    async def test():
        with Server(then=shouts) as server, on(server):
            return evaluate(ask_async, ["a", "b"], is_shouted, concurrency=concurrency)

    assert asyncio.run(test()).passed == 2


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"cases": []}, "There are no cases"),
        ({"repeat": 0}, "`repeat` is 0"),
        ({"score": None}, "Give `score`"),
        ({"score": lambda *_: 0.5}, "`score` returned 0.5"),
        ({"score": lambda *_: object()}, "`score` returned <object"),
        ({"score": lambda *_: "wrong"}, "`score` returned 'wrong'"),
    ],
)
def test_a_mistake_in_the_eval_is_no_failed_trial(arguments, said):
    with pytest.raises(kotto.UsageError, match=said):
        evaluate(**{"task": str, "cases": ["a"], "score": is_shouted} | arguments)


def test_the_rest_of_kotto_loads_nothing_of_evals(tmp_path):
    program = "import sys, kotto.testing, kotto._cli.main; print(*sys.modules)"
    loaded = command("python", "-c", program, cwd=tmp_path).stdout
    assert "kotto.testing" in loaded
    assert "kotto._evals" not in loaded
