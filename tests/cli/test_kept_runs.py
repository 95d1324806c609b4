import json
import signal
import subprocess
import threading
import time

import pytest

from support.process import SCRIPTS, command
from support.servers import Failure, Turn, calls


def test_a_run_pauses_is_listed_decided_and_goes_on(kotto, folder):
    def run(*replies):
        return kotto("run", "desk.py", "--run-id", "t 1", "--", "Shred.", replies=replies)

    def ask(*words):
        return command("kotto", *words, cwd=folder)

    both = Turn(calls=[("shred", {"page": 1}), ("shred", {"page": 2})])
    paused = run(calls("note", text="\x1b[2J"), both)
    assert (paused.returncode, paused.stderr.count("`kotto decide 't 1' call")) == (3, 2)
    assert (folder / ".kotto" / ".gitignore").exists()
    assert ask("runs").stdout.splitlines()[1].split()[:4] == ["t", "1", "paused", "Desk"]
    several = ask("decide", "t 1", "--approve")
    first, second = (line.split()[0] for line in several.stderr.splitlines()[1:])
    assert ask("decide", "t 1", first, "--deny", "--reason", "Keep it.").returncode == 0
    unseen = ask("decide", "t 1", "--approve")
    assert (unseen.returncode, "not the run's first question" in unseen.stderr) == (2, True)
    assert ask("decide", "t 1", second, "--edit", '{"page": 3}').returncode == 0
    twice = ask("decide", "t 1", second, "--approve")
    assert (twice.returncode, "decided already" in twice.stderr) == (2, True)
    assert run(calls("exit", value="ok")).stdout == "shredded 3\nok\n"
    assert run().stdout == "ok\n"
    trace = ask("runs", "t 1").stdout
    assert [text in trace for text in ("shred(page=2)", "Keep it.", "done", "\x1b")] == [1, 1, 1, 0]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["runs", "nothing"], "no run 'nothing'"),
        (["runs", "--journal", "absent.db"], "does not exist"),
        (["runs", "--journal", "desk.py"], "not a kotto journal"),
        (["decide", "t", "--approve", "--deny"], "one of"),
        (["decide", "t", "--result", "{"], "not JSON"),
        (["runs", "--since", "soon"], "such as 30d"),
        (["runs", "--request", "1"], "Name it"),
        (["runs", "--journal", "mysql://app:pw@db/shop"], "file or a Postgres database"),
        (["purge"], "one of --owner"),
        (["run", "desk.py", "--journal", "j.db"], "--run-id"),
    ],
)
def test_a_mistake_gets_a_remedy(folder, words, said):
    done = command("kotto", *words, cwd=folder)
    assert (done.returncode > 0, said in done.stderr, "Traceback" in done.stderr) == (1, 1, 0)


def rate(request):
    text = request.body["messages"][-1]["content"].removeprefix("Rate: ")
    if text == "spam":
        return calls("error", type="not a review", message="It is spam.")
    return calls("result", value=len(text))


def test_a_batch_goes_on_and_pays_for_no_line_twice(kotto, server):
    def run():
        typed = "".join(json.dumps({"text": text}) + "\n" for text in ("a", "spam", "late", "bb"))
        done = kotto("run", "rate.py", "--input", "-", "--run-id", "b", input=typed)
        return [json.loads(line) for line in done.stdout.splitlines()]

    server.then = lambda request: Failure(400) if "late" in str(request.body) else rate(request)
    before = run()
    server.then = rate
    assert (run(), server.count) == ([1, before[1], 4, 2], 5)


def test_a_line_is_known_by_its_content_even_if_its_run_was_named_by_its_place(kotto, server):
    def run(id, given, **options):
        return kotto("run", "desk.py", "--run-id", id, "--input", given, "--", "Do", **options)

    server.then = lambda request: calls("exit", value=f"answer {server.count}")
    run("b:1", '{"to":  "a b", "cents": 5}')
    assert run("b", "-", input='{"n": 1, "m": 2}\n').stdout == '"answer 2"\n'
    moved = '{"to": "ab", "cents": 5}\n{"m":2,"n":1}\n{"cents":5,"to":"a b"}\n'
    assert run("b", "-", input=moved).stdout.split("\n")[:3] == [
        '"answer 3"',
        '"answer 2"',
        '"answer 1"',
    ]


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -15)])
def test_a_stop_writes_the_answers_behind_a_slow_line(folder, server, model, sent, status):
    def reply(request):
        if "slow" in str(request.body):
            over.wait(60)
        return rate(request)

    over, server.then = threading.Event(), reply
    (folder / "in").write_text('{"text": "slow"}\n' + '{"text": "a"}\n' * 30)
    words = [SCRIPTS / "kotto", "run", "rate.py", *model, "--input", "-"]
    with (folder / "in").open() as typed:
        run = subprocess.Popen(words, cwd=folder, stdin=typed, stdout=subprocess.PIPE)
    while server.count < 31 and run.poll() is None:
        time.sleep(0.02)
    run.send_signal(sent)
    first, *rest = map(json.loads, run.communicate(timeout=30)[0].splitlines())
    over.set()
    assert (first["error"]["type"], rest.count(1) >= 23, run.returncode) == (
        "interrupted",
        1,
        status,
    )


def test_settings_that_are_changed_at_once_are_all_kept(folder):
    names = ["openai", "anthropic", "groq", "gemini"]
    runs = [subprocess.Popen([SCRIPTS / "kotto", "config", f"{n}.key", "dummy"]) for n in names]
    assert [run.wait() for run in runs] == [0] * 4
    assert command("kotto", "config", cwd=folder).stdout.count("****") == 4
