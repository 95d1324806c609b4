"""`kotto worker`, and `run`, `runs` and `decide` with `--temporal`."""

import json
import shutil

import pytest

from support import cluster as rig
from support.cluster import free_port, plan, until
from support.process import REPOSITORY, command, write_files
from support.servers import Server, calls


def error_of(done, status=2):
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (status, "", 1), done.stderr
    return done.stderr


def test_the_refund_example_waits_for_its_decision(server, tmp_path):
    shutil.copy(REPOSITORY / "examples/refund.py", tmp_path)
    (elsewhere := tmp_path / "no code here").mkdir()

    def kotto(verb, *words):
        return command("kotto", verb, "--temporal", server.address, *words, cwd=elsewhere)

    run = ["run", "refund.py", "--run-id", "t-812", "--", "Refund order 7."]
    with (
        Server(calls("refund", order=7, cents=9000), calls("exit")) as model,
        rig.worker(tmp_path, "worker", "refund.py", server.address, model) as worker,
    ):
        paused = kotto(*run)
        assert paused.returncode == 3 and "refund(order=7, cents=9000)" in paused.stderr
        assert "kotto decide t-812 " in paused.stderr
        assert f" --temporal {server.address}`" in paused.stderr
        assert kotto("decide", "t-812", "--approve").returncode == 0
        assert kotto(*run).returncode == 0
        assert worker.output.count("9000 cents refunded") == 1
    assert "decided already" in error_of(kotto("decide", "t-812", "--approve"))
    assert "other inputs" in error_of(kotto(*run, "Twice."))
    assert "There is no run 't-9'" in error_of(kotto("runs", "t-9"))
    assert "refund(order=7, cents=9000)" in kotto("runs", "t-812").stdout
    row = ["t-812", "done", "Refunds"]
    assert until(lambda: row in [line.split()[:3] for line in kotto("runs").stdout.splitlines()])
    assert not list(elsewhere.iterdir())


def test_a_batch_is_a_run_for_each_line_and_yes_approves(site, tmp_path):
    words = ["kotto", "run", "any.py", "--temporal", site.address, "--queue", site.queue]
    words += ["--run-id", "batch", "--input", "-"]
    line = '{"order": 1}\n'
    message = plan([("refund", {"order": "batch"})], [("report", {})])
    paused = command(*words, "--", message, cwd=tmp_path, input=line + "{\n")
    errors = [json.loads(each)["error"] for each in paused.stdout.splitlines()]
    assert [each["type"] for each in errors] == ["paused", "invalid input"]
    assert errors[0]["run_id"].startswith("batch:")
    done = command(*words, "--yes", "--", message, cwd=tmp_path, input=line * 2)
    assert (done.returncode, done.stdout) == (0, '{"shipped": 0, "calls": 0}\n' * 2)
    assert len(site.did("batch")) == 2


def test_the_list_is_filtered_and_has_each_runs_usage(cluster, site, tmp_path):
    def listed(*words):
        more = "--temporal", site.address, "--output-format", "json"
        return json.loads(command("kotto", "runs", *words, *more, cwd=tmp_path).stdout)

    rig.waiting_in(cluster, "older", site.queue, plan([("refund", {"order": "older"})]))
    cluster.run("newer", site.queue, plan([("report", {})]))
    settled = {("older", "paused"), ("newer", "done")}
    until(lambda: settled <= {(each.id, each.status) for each in cluster.runs()})
    (older,) = listed("--status", "paused", "--limit", "1")
    (newer,) = listed("--since", "1h", "--limit", "1")
    assert (older["id"], newer["id"], newer["owner"]) == ("older", "newer", None)
    assert older["usage"]["turns"] == newer["usage"]["turns"] == 1
    assert listed("--since", "2999-01-01") == []


@pytest.mark.parametrize(
    ("words", "status", "told"),
    [
        ("run a.py", 2, "Give --run-id too"),
        ("run a.py --run-id 1 --model local", 2, "Give it to `kotto worker`"),
        ("run a.py --run-id 1 --trace", 2, "`kotto runs ID"),
        ("runs --owner ann", 2, "Only a journal's runs have owners"),
        ("runs 1 --request 1", 2, "Only a journal keeps requests"),
        ("runs --journal runs.db", 2, "not both"),
        ("run a.py --run-id 1", 1, "Cannot reach Temporal at 127.0.0.1:"),
        ("worker a.py", 2, "a.py does not exist"),
    ],
)
def test_a_mistake_gets_one_line(words, status, told, tmp_path):
    address = f"127.0.0.1:{free_port()}"
    done = command("kotto", *words.split(), "--temporal", address, cwd=tmp_path)
    assert told in error_of(done, status)


def test_a_missing_extra_is_named(tmp_path):
    program = (
        "import sys; sys.modules['temporalio'] = None; from kotto._cli.main import main; main()"
    )
    done = command("python", "-c", program, "runs", "--temporal", "127.0.0.1:1", cwd=tmp_path)
    assert 'pip install "temporalio>=' in error_of(done)


def test_a_run_without_it_imports_nothing_for_it(tmp_path):
    source = """
        import atexit, sys
        import kotto, kotto.testing

        atexit.register(lambda: print(*sys.modules))

        def agent():
            return [wave, kotto.Config(model=kotto.testing.Script(kotto.testing.call("exit")))]

        @kotto.use
        def wave() -> None: ...
    """
    write_files(tmp_path, {"plain.py": source})
    done = command("kotto", "run", "plain.py", "--run-id", "1", cwd=tmp_path)
    loaded = done.stdout.split()
    assert done.returncode == 0 and "kotto._journal" in loaded
    assert not [each for each in loaded if each.startswith(("temporalio", "kotto.temporal"))]
