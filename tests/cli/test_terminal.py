"""In a real pseudo-terminal."""

import os
import re
import time

import pexpect
import pytest

from support.process import SCRIPTS
from support.servers import Broken, Turn, calls

EXIT = calls("exit")
MENU = re.escape("[q]uit? ")


@pytest.fixture
def terminal(folder, server, model):
    children = []

    def start(verb, *words, replies, columns=80, **env):
        server.steps.extend(replies)
        child = pexpect.spawn(
            str(SCRIPTS / "kotto"),
            [verb, "desk.py", *model, *words],
            cwd=folder,
            env={**os.environ, "TERM": "xterm", **env},
            dimensions=(24, columns),
            encoding="utf-8",
            timeout=60,
        )
        children.append(child)
        return child

    yield start
    for child in children:
        child.close(force=True)


def ended(child):
    child.expect(pexpect.EOF)
    child.wait()
    return child.exitstatus, child.before


def interrupt(child):
    # Python misses a signal that lands between printing a prompt and starting to read.
    time.sleep(1)
    child.sendintr()


def answer(child, *pairs):
    for question, line in pairs:
        child.expect(question)
        child.sendline(line)


def test_stepping_views_edits_and_answers(terminal, server):
    replies = [calls("note", text="draft"), calls("note", text="skipped"), EXIT]
    child = terminal("debug", "--step", replies=replies)
    answer(child, (MENU, "v"))
    child.expect("Staff the front desk.")
    answer(child, (MENU, "e"), ("as JSON: ", "{oops"))
    child.expect("unchanged")
    answer(child, (MENU, "e"), ("as JSON: ", '{"text": "final"}'), (MENU, "r"))
    child.expect("noted final")
    answer(child, (MENU, "f"), ("feedback: ", "Enough notes."), (MENU, ""))
    status, rest = ended(child)
    assert (status, "3 steps" in rest) == (0, True)
    resent = str(server.bodies[-1]["messages"])
    assert "final" in resent
    assert "draft" not in resent
    assert "Enough notes." in resent


def test_quitting_runs_nothing(terminal):
    child = terminal("debug", "--step", replies=[calls("note", text="a")])
    answer(child, (MENU, "q"))
    status, rest = ended(child)
    assert (status, "noted" in rest, "1 step," in rest) == (130, False, True)


@pytest.mark.parametrize(("typed", "runs"), [("y", True), ("", False)])
def test_approval_is_asked_for(terminal, typed, runs):
    child = terminal("run", replies=[calls("shred", page=4), EXIT])
    answer(child, (re.escape("Allow shred(page=4)?"), typed))
    assert ("shredded 4" in ended(child)[1]) is runs


@pytest.mark.parametrize("tool", ["ask", "ask_later"])
def test_ctrl_c_ends_a_run_inside_input(terminal, tool):
    child = terminal("run", replies=[calls(tool)])
    child.expect("name\\? ")
    interrupt(child)
    status, rest = ended(child)
    assert (status, "Traceback" in rest) == (130, False)


def test_ctrl_c_ends_a_run_that_waits_for_the_model(terminal):
    child = terminal("debug", replies=[calls("note", text="a"), Broken("stall")])
    child.expect("return")
    interrupt(child)
    assert ended(child)[0] == 130


THINKING = Turn(
    text="Some long thinking \x1b]0;title\x07 " * 4, calls=[("exit", {"value": "\x1b[2J"})]
)


def test_reasoning_is_dimmed(terminal):
    assert "\x1b[2mSome long thinking" in ended(terminal("debug", replies=[THINKING]))[1]


def test_a_narrow_terminal_without_colour(terminal):
    shown = ended(terminal("debug", replies=[THINKING], columns=32, NO_COLOR="1"))[1]
    assert "\x1b" not in shown
    assert max(map(len, shown.splitlines())) <= 32
    assert "  think Some long thinking\r\n        \\u001b" in shown
