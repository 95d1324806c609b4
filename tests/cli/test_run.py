import subprocess

import pytest

from support.process import SCRIPTS, command, write_files
from support.servers import Failure, Turn, calls

EXIT = calls("exit")
AGENT = "import kotto\nclass A:\n  @kotto.use\n  def f(self) -> None:\n    print(vars(self))\n"


@pytest.mark.parametrize(
    ("value", "printed"), [(None, ""), ("plain é", "plain é\n"), ({"é": [1]}, '{"é": [1]}\n')]
)
def test_output_is_what_the_agent_prints_then_the_result(kotto, value, printed):
    done = kotto("run", "desk.py", replies=[calls("note", text="a"), calls("exit", value=value)])
    assert (done.returncode, done.stdout, done.stderr) == (0, f"noted a\n{printed}", "")


def test_without_a_factory_the_words_go_to_the_model(kotto, server):
    kotto("run", "desk.py", "--", "note", "--this", replies=[EXIT])
    assert server.bodies[0]["messages"][-1] == {"role": "user", "content": "note --this"}


@pytest.mark.parametrize(
    ("target", "rest", "printed"),
    [
        ("a.py", "async def agent(o):\n  a = A(); a.argv = o.argv; return a", "{'argv': ['-x']}"),
        ("a.py", "agent = A()\nagent.made = 1", "{'made': 1}"),
        ("a.py", "class B(A):\n  def __init__(self): self.leaf = 1", "{'leaf': 1}"),
        ("a.py:A", "class B(A):\n  def __init__(self): self.leaf = 1", "{}"),
        ("calendar.py", "", "{}"),
        ("my-agent.v2.py", "", "{}"),
        ("pkg/a.py", "from .b import n\nagent = A()\nagent.n = n", "{'n': 2}"),
    ],
)
def test_what_is_started(kotto, folder, target, rest, printed):
    write_files(folder, {target.partition(":")[0]: AGENT + rest})
    write_files(folder, {"pkg/__init__.py": "", "pkg/b.py": "n = 2"})
    done = kotto("run", target, "--", "-x", replies=[calls("f"), EXIT])
    assert (done.stdout, done.stderr) == (f"{printed}\n", "")


@pytest.mark.parametrize(
    ("source", "words", "status", "said"),
    [
        (None, ["nowhere.py"], 2, "does not exist"),
        (None, ["desk.py:Other"], 2, "Its agents: Desk"),
        (None, ["rate.py"], 2, "--input"),
        (None, ["rate.py", "--input", "{"], 2, "not JSON"),
        (None, ["rate.py", "--input", '{"text": 1}'], 2, "text: Input should be"),
        (None, ["desk.py", "--prompts", "rate.kotto.json"], 2, "stale"),
        (None, ["desk.py", "--replay", "none.jsonl"], 1, "Record it first"),
        (AGENT, ["a.py", "--frozen"], 2, "kottoc build"),
        ("x = 1", ["a.py"], 2, "nothing to run"),
        ("print('ran')\ndef (", ["a.py"], 2, "a.py:2"),
        (AGENT + AGENT.replace("A:", "B:"), ["a.py"], 2, "a.py:A"),
        (AGENT + "  def __init__(self, path): ...", ["a.py"], 2, "def agent("),
        (AGENT + "import absent_package", ["a.py"], 1, "a.py:6: import absent_package"),
    ],
)
def test_a_mistake_gets_a_remedy_and_no_traceback(
    kotto, folder, server, source, words, status, said
):
    write_files(folder, {"a.py": source or ""})
    done = kotto("run", *words)
    assert (done.returncode, done.stdout, server.count) == (status, "", 0)
    assert said in done.stderr
    assert "Traceback" not in done.stderr


def test_a_failed_run_exits_with_1(kotto):
    done = kotto("run", "desk.py", replies=[Failure(400, "odd \x1b[2J request")])
    assert done.returncode == 1
    assert "odd" in done.stderr
    assert "\x1b" not in done.stderr


def test_the_step_limit_and_no_exit(kotto, server):
    done = kotto("run", "desk.py", "--max-steps", "1", "--no-exit", replies=[EXIT])
    assert (done.returncode, "--max-steps" in done.stderr) == (1, True)
    assert "exit" not in [tool["function"]["name"] for tool in server.bodies[0]["tools"]]


def test_approval_is_refused_with_nobody_to_ask_unless_yes(kotto):
    replies = [calls("shred", page=1), EXIT]
    refused = kotto("run", "desk.py", replies=replies, input="y\n")
    assert (refused.stdout, "--yes" in refused.stderr) == ("", True)
    assert kotto("run", "desk.py", "--yes", replies=replies).stdout == "shredded 1\n"


def test_a_given_manifest_is_used(kotto, folder):
    (folder / "desk.kotto.json").rename(folder / "elsewhere.json")
    assert kotto("run", "desk.py", "--prompts", "elsewhere.json", replies=[EXIT]).returncode == 0
    assert not (folder / "desk.kotto.json").exists()


def test_record_then_replay(kotto, folder):
    kotto("run", "desk.py", "--record", "t.jsonl", replies=[calls("note", text="a"), EXIT])
    replay = ("kotto", "run", "desk.py", "--replay", "t.jsonl")
    assert command(*replay, cwd=folder).stdout == "noted a\n"
    source = folder / "desk.py"
    source.write_text(source.read_text().replace("front desk", "back desk"))
    changed = command(*replay, cwd=folder)
    assert (changed.returncode, "+Staff the back desk." in changed.stderr) == (1, True)


def test_a_trace_in_a_pipe_is_plain_and_safe(kotto):
    thinking = Turn(text="I will [bold]note\x1b[31m it.", calls=[("note", {"text": "a"})])
    done = kotto("debug", "desk.py", replies=[thinking, calls("note"), calls("exit", value=1)])
    lines = [line.strip() for line in done.stderr.splitlines()]
    assert lines[:5] == [
        "model compatible:test",
        "scope note, shred, ask, ask_later, exit",
        "think I will [bold]note\\u001b[31m it.",
        'call note(text="a")',
        "return 1",
    ]
    assert "text: Field required" in lines
    assert lines[-2] == "exit 1"
    assert lines[-1].startswith("total 3 steps, ")
    assert done.stdout == "noted a\n1\n"


def test_streamed_text_goes_to_standard_error(kotto):
    done = kotto(
        "run", "desk.py", "--stream", replies=[Turn(text="Bye\x07.", calls=[("exit", {})])]
    )
    assert (done.stdout, done.stderr) == ("", "Bye\\u0007.\nexit {}\n")


def test_build_is_kottocs(folder):
    (folder / "desk.kotto.json").unlink()
    assert command("kotto", "build", "desk.py", "--check", cwd=folder).returncode == 1
    assert command("kotto", "build", "desk.py", cwd=folder).returncode == 0
    assert (folder / "desk.kotto.json").exists()


def test_a_pipe_gets_utf8_in_any_locale(folder, server, model):
    server.steps.append(calls("exit", value=["é✓"]))
    narrow = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    folder = folder.rename(folder.with_name("plain"))
    assert command("kotto", "run", "desk.py", *model, cwd=folder, env=narrow).stdout == '["é✓"]\n'


def test_a_reader_that_has_gone_causes_no_complaint(folder, server, model):
    server.steps.append(calls("exit", value="Unread."))
    words = [SCRIPTS / "kotto", "run", "desk.py", *model]
    with subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as run:
        run.stdout.close()
        assert (run.stderr.read(), run.wait()) == (b"", 1)


def test_a_link_imports_from_beside_its_target(kotto, folder):
    write_files(folder, {"real/a.py": f"import near\n{AGENT}", "real/near.py": "print('found')"})
    (folder / "link.py").symlink_to("real/a.py")
    assert kotto("run", "link.py", replies=[EXIT]).stdout == "found\n"


def test_recording_does_not_change_what_a_failed_assert_does(kotto, folder, server):
    write_files(folder, {"a.py": AGENT.replace("print(vars(self))", "assert False, 'no'")})
    done = kotto("run", "a.py", "--record", "t.jsonl", replies=[calls("f"), EXIT])
    assert done.returncode == 0
    assert "AssertionError: no" in server.bodies[1]["messages"][-1]["content"]
