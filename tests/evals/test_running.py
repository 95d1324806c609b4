"""Concurrency, a provider's faults, kept replies and the progress bar."""

import os
import signal
import subprocess
import threading

import pytest

from support.plays import plays
from support.process import SCRIPTS, write_files
from support.servers import Failure, Turn, calls

BUSY = Failure(503, headers={"retry-after": "0.001"})
IDLE = [{"name": name, "input": name, "calls": []} for name in ("one", "two", "three")]


def test_cases_run_at_once(score, server):
    all_here = threading.Barrier(6, timeout=60)

    def waits(request):
        all_here.wait()
        return calls("exit")

    server.then = waits
    done = score("billing.py", IDLE, "--repeat", "2")
    assert [(case["passed"], case["total"]) for case in done.data["cases"]] == [(2, 2)] * 3


def test_a_fault_is_retried_and_a_wrong_answer_is_not(score, server):
    server.steps.extend([BUSY, BUSY, calls("exit", value=2)])
    done = score("billing.py", [{"value": 1}])
    assert (done.data["passed"], done.data["total"], done.data["faults"]) == (0, 1, 0)
    assert server.count == 3


def test_a_lasting_fault_is_counted_apart_and_alone_is_asked_again(score, server):
    server.then = plays({"two": [BUSY]})
    done = score("billing.py", IDLE)
    assert (done.data["passed"], done.data["total"], done.data["faults"]) == (2, 2, 1)
    assert done.status == 1
    assert score("billing.py", IDLE, "--min-pass", "0.6").status == 0
    done = score("billing.py", IDLE, "--min-pass", "0.7", form="text")
    assert done.status == 1
    assert "Not scored, because the provider failed: 1 of the trials." in done.out
    server.then, paid = calls("exit"), server.count
    assert (score("billing.py", IDLE).status, server.count) == (0, paid + 1)


def test_a_provider_that_is_down_is_not_asked_for_every_case(score, server):
    server.then = Failure(404)
    done = score("billing.py", [{}] * 100)
    assert (done.status, done.data["total"], done.data["faults"]) == (1, 0, 100)
    assert server.count < 20


def test_a_refused_key_stops_the_eval(score, server):
    server.then = Failure(401)
    done = score("billing.py", IDLE)
    assert (done.status, done.out) == (1, "")
    assert done.err.startswith("error: ")


def test_a_reply_that_is_cut_is_the_models_own_failure_and_is_kept(score, server):
    server.then = Turn(text="On and", stop="ceiling")
    for _ in range(2):
        done = score("billing.py", IDLE[:1])
        assert (done.data["total"], done.data["faults"], server.count) == (1, 0, 1)
        assert "OutputLimitError" in done.reasons["one"]


def test_replies_are_kept_by_model_case_and_repeat(score, server, home):
    server.then = calls("exit")

    def paid(cases, *words):
        before = server.count
        assert score("billing.py", cases, *words).out
        return server.count - before

    assert paid(IDLE[:1]) == 1
    assert paid([IDLE[0] | {"never": ["refund"]}], "--repeat", "3") == 2
    assert paid([IDLE[0] | {"input": "other"}]) == 1
    assert paid(IDLE[:1], "--model", "compatible:other") == 1
    for file in home.rglob("evals/*.json"):
        file.write_text('{"seconds": 1, "mess')
    assert paid(IDLE[:1]) == 1


def test_an_interrupted_eval_goes_on_and_a_terminal_gets_a_bar(score, server, project, model):
    if not hasattr(os, "openpty"):
        pytest.skip("needs a pseudo-terminal")
    asked, release = threading.Event(), threading.Event()

    def hangs(request):
        asked.set()
        release.wait(60)
        return calls("exit")

    server.steps.extend([calls("find_order", id=7), hangs, calls("exit")])
    write_files(project, {"cases.jsonl": "{}"})
    screen, terminal = os.openpty()
    words = [SCRIPTS / "kotto", "eval", "billing.py", "cases.jsonl", *model]
    with subprocess.Popen(words, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as process:
        assert asked.wait(60)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    release.set()
    shown = os.read(screen, 100_000)
    os.close(screen)
    os.close(terminal)
    assert b"Evaluating" in shown
    assert b"0/1" in shown
    assert b"Traceback" not in shown
    assert (score("billing.py", [{}]).data["reused"], server.count) == (1, 3)
