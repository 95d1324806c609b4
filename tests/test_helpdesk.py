"""examples/helpdesk: its own checks, and its wheel: frozen, as two workers, and in Chromium."""

import json
import os
import re
import shutil
import signal
import subprocess
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from types import SimpleNamespace

import httpx2
import pytest
from sqlalchemy import create_engine

import kotto
from kotto.testing import call
from support import front_ends, postgres
from support.cluster import free_port, until
from support.front_ends import Gate, expect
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


@contextmanager
def serving(installed, data, model, *flags, **env):
    """Start the command `helpdesk`, and end it and its workers with SIGKILL."""
    env |= {"PYTHONPATH": str(installed), "KOTTO_FROZEN": "1", "KOTTO_MODEL": "openai:gpt-4o"}
    env |= {"OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": "dummy"}
    start = "from importlib.metadata import distribution as d; [e] = d('helpdesk').entry_points"
    port = free_port()
    words = [SCRIPTS / "python", "-c", f"{start}; e.load()()", f"--port={port}", f"--data={data}"]
    url, user = f"http://127.0.0.1:{port}", {"X-User": "customer-1"}
    with (
        subprocess.Popen([*words, *flags], env=os.environ | env, start_new_session=True) as server,
        # Each request has a connection of its own, so that any worker may get it.
        httpx2.Client(base_url=url, headers=user | {"Connection": "close"}, timeout=60) as client,
    ):
        try:
            until(lambda: is_up(client))
            client.server = server
            yield client
        finally:
            with suppress(ProcessLookupError):
                os.killpg(server.pid, signal.SIGKILL)


def is_up(client):
    with suppress(httpx2.TransportError):
        return "<title>Help desk" in client.get("/").text


def ask(client, text):
    message = {"id": "m", "role": "user", "parts": [{"type": "text", "text": text}]}
    return client.post("/chat/vercel", json={"id": "main", "messages": [message]}).text


def test_two_workers_on_postgres_pay_a_large_refund_once_however_they_are_killed(
    installed, tmp_path
):
    if not postgres.INSTALLED:
        pytest.skip(postgres.MISSING)
    asking = Failure(400), calls("to_billing"), calls("refund", order=2)
    with (
        Server(*asking, Broken("stall"), says("It is refunded.")) as model,
        postgres.Postgres() as db,
    ):
        url, flags = db.new_database(), ("--workers=2", "--fallback=openai:gpt-4o-mini")
        with serving(installed, tmp_path, model, *flags, HELPDESK_DATABASE=url) as client:
            assert '"paused"' in ask(client, "Refund order 2.")
            assert postgres.sql(url, "SELECT * FROM refunds") == []
            with ThreadPoolExecutor() as managers:
                approve = partial(client.post, json={"approve": True}, headers=MANAGER)
                decisions = list(managers.map(approve, ["/approvals/2"] * 4))
            assert sorted(each.status_code for each in decisions) == [204, 409, 409, 409]
            until(lambda: model.count == 4)  # It is paid, and the customer is not yet told.
        postgres.sql(url, "DELETE FROM kotto_leases")  # As time would.
        with serving(installed, tmp_path, model, HELPDESK_DATABASE=url) as client:
            until(lambda: kotto.Journal(url).runs(status="done"))
            assert "It is refunded." in client.get("/chat/vercel/main").text
        assert postgres.sql(url, "SELECT order_id, cents FROM refunds") == [(2, 34900)]
    assert [body["model"] for body in model.bodies[:2]] == ["gpt-4o", "gpt-4o-mini"]
    spans = [json.loads(line) for line in (tmp_path / "spans.jsonl").read_text().splitlines()]
    assert [span["name"] for span in spans].count("execute_tool refund") == 1


def test_ctrl_c_stops_it_during_recovery_and_loses_nothing(installed, tmp_path):
    journal = kotto.Journal(tmp_path / "runs.db")
    with Server(calls("to_billing"), calls("refund", order=2), Broken("stall")) as model:
        with serving(installed, tmp_path, model) as client:
            ask(client, "Refund order 2.")
        [run] = journal.runs()
        journal.decide(run.id, run.calls[0].id, True)
        with serving(installed, tmp_path, model) as client:
            until(lambda: model.count == 3)
            client.server.send_signal(signal.SIGINT)
            assert client.server.wait(50) == 0  # A stalled request is given up only after 60 s.
    assert [run.status for run in journal.runs()] == ["interrupted"]


def test_the_embedded_model_is_refused_as_a_fallback(installed, tmp_path):
    start, env = "from helpdesk.main import main; main()", {"PYTHONPATH": str(installed)}
    done = command("python", "-c", start, "--fallback=local", cwd=tmp_path, env=env)
    assert (done.returncode, "downloaded" in done.stderr) == (2, True)


@pytest.fixture(scope="module")
def browser():
    with front_ends.chromium() as browser:
        yield browser


@pytest.fixture
def shop(browser, installed, project, monkeypatch):
    """The application in this process, its model, and its page as `customer-1` sees it."""
    monkeypatch.syspath_prepend(installed)
    from helpdesk import desk, store, web

    store.create_tables(db := create_engine(f"sqlite:///{project}/shop.db"))
    model, journal = front_ends.Streaming(), kotto.Journal(project / "runs.db")
    app = web.create_app(desk.Desk(db, journal, kotto.Config(model=model)))
    with front_ends.serving(app) as url, front_ends.tab(browser, url) as page:

        def say(text):
            page.get_by_label("Message").fill(text)
            page.keyboard.press("Enter")

        yield SimpleNamespace(page=page, model=model, journal=journal, say=say, desk=desk)


def shows(page, *texts):
    expect(page.locator("#chat p")).to_have_text([re.compile(re.escape(each)) for each in texts])


def test_a_model_that_hangs_gives_a_notice_and_can_be_stopped(shop):
    shop.model.add((gate := Gate(),), "<b>Hello.</b>")
    shop.say("Hello?")
    gate.reached()
    shows(shop.page, "Hello?", "…")
    shop.page.evaluate("() => { const now = Date.now; Date.now = () => now() + 30_000; }")
    shows(shop.page, "Hello?", "longer than usual")
    shop.page.get_by_role("button", name="Stop").click()
    shows(shop.page, "Hello?", "Stopped.")
    shop.say("<i>Hi.</i>")
    shows(shop.page, "Hello?", "Stopped.", "<i>Hi.</i>", "<b>Hello.</b>")


@pytest.mark.parametrize("cause", ["outage", "budget"])
def test_a_paid_refund_is_shown_though_the_closing_reply_fails(shop, cause, monkeypatch):
    page, paid = shop.page, "Refunded $349.00 for the espresso machine."
    shop.model.add(call("to_billing"), call("refund", order=2))
    shop.say("Refund order 2.")
    shows(page, "Refund order 2.", "A manager is looking")
    with monkeypatch.context() as patch:
        if cause == "budget":
            patch.setattr(shop.desk, "DOLLARS_A_DAY", 0)
        else:
            shop.model.add(kotto.ServerError("502 from db-7.internal"))
        page.get_by_label("Signed in as").select_option("manager")
        page.get_by_role("button", name="Approve").click()
        page.get_by_label("Signed in as").select_option("customer-1")
        shows(page, "Refund order 2.", paid, "today" if cause == "budget" else "could not finish")
    assert "db-7" not in page.content()
    shop.model.add("It is done.")
    page.get_by_role("button", name="Try again").click()
    shows(page, "Refund order 2.", paid, "It is done.")


def test_a_reload_loses_neither_the_answer_nor_a_second_message(shop):
    shop.model.add(("It is ", gate := Gate(), "packed."), "You are welcome.")
    shop.say("Where is it?")
    shows(shop.page, "Where is it?", "It is ")
    with shop.page.expect_response(lambda response: response.status == 409):
        shop.say("Thanks.")
    shop.page.reload()
    shows(shop.page, "Where is it?", "It is ", "Thanks.", "Not sent.")
    gate.open()
    shows(shop.page, "Where is it?", "It is packed.", "Thanks.", "Not sent.")
    until(lambda: [run.status for run in shop.journal.runs()] == ["done"])
    shop.page.get_by_role("button", name="Send again").click()
    shows(shop.page, "Where is it?", "It is packed.", "Thanks.", "You are welcome.")


def test_the_chat_scrolls_and_an_error_goes_when_it_is_over(shop):
    page = shop.page
    shop.model.add("A line.\n" * 99, "The end.")
    shop.say("Go on.")
    until(lambda: shop.journal.runs(status="done"))
    shop.say("And?")
    expect(page.get_by_text("The end.")).to_be_in_viewport()
    expect(page.get_by_label("Message")).to_be_in_viewport()
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    expect(page.locator("#error")).to_be_hidden()
