import asyncio
import socket
import sys

import pytest

import kotto
from kotto.testing import Script, call
from kotto.toolbox import Commands
from support.keyboard import typing

APPROVED = kotto.Config(approve=lambda name, arguments: True)


def python(code, *arguments):
    return {"program": sys.executable, "arguments": ["-I", "-S", "-c", code, *arguments]}


def test_status_and_both_outputs(either, tmp_path):
    code = "import os, sys; print(os.getcwd(), flush=True); sys.exit('bad')"
    done = either.gets([Commands(folder=tmp_path), APPROVED], "run_command", **python(code))
    assert done == {"exit_status": 1, "output": f"{tmp_path}\nbad\n"}


def test_there_is_no_shell_and_no_input(model):
    words = ["$HOME", "*", "a; b", "`c`", "> d"]
    command = python("import sys; print(sys.argv[1:], repr(sys.stdin.read()))", *words)
    assert model.gets([Commands(), APPROVED], "run_command", **command)["output"] == f"{words} ''\n"


@pytest.mark.parametrize("typed", ["y\n", "n\n", "\n", None])
def test_nothing_runs_without_a_yes(model, tmp_path, monkeypatch, capsys, typed):
    ask = model.gets if typed == "y\n" else model.is_refused
    with typing(typed or "") as terminal:
        if typed:
            monkeypatch.setattr(sys, "stdin", terminal)
        ask(Commands(folder=tmp_path), "run_command", **python("open('ran', 'w')"))
    assert (tmp_path / "ran").exists() == (typed == "y\n")
    assert ("open('ran', 'w')" in capsys.readouterr().err) == bool(typed)


def test_only_named_programs(model):
    told = model.is_refused([Commands("git", "ls"), APPROVED], "run_command", **python("pass"))
    assert "The programs: git, ls." in told


@pytest.mark.parametrize("program", ["echo hello", "", "a\0"])
def test_a_program_that_cannot_start(model, program):
    assert "`arguments`" in model.is_refused([Commands(), APPROVED], "run_command", program=program)


def test_keys_are_not_passed_on(model, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "SOME_OTHER_TOKEN"):
        monkeypatch.setenv(name, "made-up-secret")
    tools = [Commands(env={"MODE": "ci"}), APPROVED]
    output = model.gets(tools, "run_command", **python("import os; print(os.environ)"))["output"]
    assert "made-up-secret" not in output
    assert "'MODE': 'ci'" in output
    assert "'PATH'" in output


def test_long_output_keeps_both_ends(model):
    command = python("print('start' + 'x' * 5_000_000 + 'last')")
    done = model.gets([Commands(max_bytes=10), APPROVED], "run_command", **command)
    assert done["output"] == "start\n[5,000,000 bytes left out]\nlast\n"


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(20)
        yield listener


def forking(listener, then):
    """A program and its child, which hold a connection open for as long as either lives."""
    return python(
        f"import os, socket, time; held = socket.create_connection({listener.getsockname()})\n"
        f"print('began', flush=True)\nif not os.fork(): time.sleep(60)\n{then}"
    )


def assert_ended(connection):
    with connection:
        connection.settimeout(20)
        assert connection.recv(1) == b""


def test_the_time_limit_ends_the_program_and_its_children(model, listener):
    command = forking(listener, "time.sleep(60)")
    told = model.is_refused([Commands(timeout=1.5), APPROVED], "run_command", **command)
    assert "It was killed at the limit of 1.5 s. Its output:\nbegan\n" in told
    assert_ended(listener.accept()[0])


def test_a_child_left_behind_is_ended_and_not_waited_for(either, listener):
    done = either.gets([Commands(), APPROVED], "run_command", **forking(listener, "pass"))
    assert done == {"exit_status": 0, "output": "began\n"}
    assert_ended(listener.accept()[0])


def test_cancelling_ends_the_program(listener):
    script = Script(call("run_command", **forking(listener, "time.sleep(60)")))

    async def main():
        using = [APPROVED, kotto.Config(model=script)]
        run = asyncio.create_task(kotto.arun(Commands(), using=using))
        connection, _ = await asyncio.to_thread(listener.accept)
        run.cancel()
        await asyncio.wait([run])
        return connection

    assert_ended(asyncio.run(main()))
