"""examples/helpdesk: its own checks, and its wheel, frozen, under a real server."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import time
import zipfile
from contextlib import closing, contextmanager, suppress

import httpx2
import pytest

from support.process import REPOSITORY, SCRIPTS, command
from support.servers import Broken, Failure, Server, calls, says

HELPDESK = REPOSITORY / "examples/helpdesk"
MANAGER = {"X-User": "manager"}


def succeeds(*words, cwd=HELPDESK, **more):
    done = command(*words, cwd=cwd, **more)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_its_own_tests_and_prompt_checks_pass():
    succeeds("pytest", "--quiet")
    succeeds("kottoc", "check", "src")


def rightly(request):
    said = " ".join(each["content"] or "" for each in request.body["messages"][1:])
    first_calls = {
        "money back": calls("to_billing"),
        "Where is": calls("to_shipping"),
        "cracked": calls("refund", order=8),
    }
    is_first = all(each["role"] != "tool" for each in request.body["messages"])
    return next(
        (c for words, c in first_calls.items() if is_first and words in said), calls("exit")
    )


@pytest.mark.parametrize("agent", ["Triage", "Billing"])
def test_its_evals_pass_with_a_model_that_is_right(agent):
    with Server(then=rightly) as model:
        cases = f"src/helpdesk/agents.py:{agent}", f"evals/{agent.lower()}.toml"
        options = "--model=compatible:test", f"--base-url={model.url}"
        report = succeeds("kotto", "eval", *cases, *options, "--output-format=json")
    assert json.loads(report)["passed"] == 2


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel, built as its README says from a checkout that ignores manifests, and unpacked."""
    top = tmp_path_factory.mktemp("helpdesk")
    source = shutil.copytree(HELPDESK, top / "source", ignore=shutil.ignore_patterns("*.json"))
    shutil.copy(REPOSITORY / ".gitignore", source)
    succeeds("kottoc", "build", "src", cwd=source)
    succeeds("python", "-m", "hatchling", "build", "--target=wheel", cwd=source)
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        wheel.extractall(top / "site-packages")
    shutil.rmtree(source)
    return top / "site-packages"


def wait_until(condition):
    deadline = time.monotonic() + 60
    while time.monotonic() < deadline:
        with suppress(httpx2.ConnectError):
            if condition():
                return
        time.sleep(0.05)
    pytest.fail("It did not happen within a minute.")


@contextmanager
def serving(installed, data, model):
    """Start the command `helpdesk`, and end it with SIGKILL."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = {"PYTHONPATH": str(installed), "KOTTO_FROZEN": "1", "KOTTO_MODEL": "openai:gpt-4o"}
    env |= {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "dummy"}
    start = "from importlib.metadata import distribution as d; [e] = d('helpdesk').entry_points"
    words = [SCRIPTS / "python", "-c", f"{start}; e.load()()", f"--port={port}", f"--data={data}"]
    url, user = f"http://127.0.0.1:{port}", {"X-User": "customer-1"}
    with (
        subprocess.Popen([*words, "--fallback=openai:gpt-4o-mini"], env=os.environ | env) as server,
        httpx2.Client(base_url=url, headers=user, timeout=60) as client,
    ):
        try:
            wait_until(lambda: "<title>Help desk" in client.get("/").text)
            yield client
        finally:
            server.kill()


def rows(data, query):
    with closing(sqlite3.connect(data / "shop.db")) as db:
        return db.execute(query).fetchall()


def test_the_frozen_wheel_pays_a_large_refund_once_however_it_is_killed(installed, tmp_path):
    asking = Failure(400), calls("to_billing"), calls("refund", order=2)
    with Server(*asking, Broken("stall"), says("It is refunded.")) as model:
        with serving(installed, tmp_path, model) as client:
            assert "waiting" in client.post("/messages", json={"text": "Refund order 2."}).text
        with serving(installed, tmp_path, model) as client:
            [waiting] = client.get("/approvals", headers=MANAGER).json()
            assert rows(tmp_path, "SELECT * FROM refunds") == []
            decision = {"run": waiting["message"]["id"], "call": waiting["call"], "approve": True}
            with pytest.raises(httpx2.ReadTimeout):
                client.post("/approvals", json=decision, headers=MANAGER, timeout=0.5)
            wait_until(lambda: model.count == 4)  # It is paid, and the customer is not yet told.
        with serving(installed, tmp_path, model) as client:
            wait_until(lambda: client.get("/messages").json()[0]["answer"] == "It is refunded.")
    assert rows(tmp_path, "SELECT order_id, cents FROM refunds") == [(2, 34900)]
    assert [body["model"] for body in model.bodies[:2]] == ["gpt-4o", "gpt-4o-mini"]
    assert rows(tmp_path, "SELECT total(dollars) FROM costs")[0][0] > 0
    spans = [json.loads(line) for line in (tmp_path / "spans.jsonl").read_text().splitlines()]
    assert [span["name"] for span in spans].count("execute_tool refund") == 1


def test_a_refund_is_remembered_when_the_browser_leaves(installed, tmp_path):
    with (
        Server(calls("to_billing"), calls("refund", order=1), Broken("stall")) as model,
        serving(installed, tmp_path, model) as client,
    ):
        with client.stream("POST", "/messages", json={"text": "Refund the mug."}):
            wait_until(lambda: model.count == 3)
        wait_until(lambda: client.get("/messages").json()[0]["status"] == "failed")
    [(history,)] = rows(tmp_path, "SELECT history FROM users WHERE id = 'customer-1'")
    assert "Refunded $12.00" in history
