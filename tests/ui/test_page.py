"""`kotto ui`, as a command, in Chromium."""

import re
import signal
import socket
import sqlite3
import subprocess
import tomllib
from contextlib import closing, contextmanager
from types import SimpleNamespace

import httpx2
import pytest

import kotto
from kotto.testing import Script, call
from support import front_ends
from support.cluster import until
from support.front_ends import expect
from support.process import SCRIPTS, command, write_files
from support.servers import Broken, Failure, Server, calls, says

MARKUP = '<img src="x" onerror="document.title=1"><script>document.title=1</script>'
SHOP = '''
    from prices import PRICE

    from kotto import use


    class Shop:
        """Help the customer."""

        @use
        def price(self, item: str) -> int:
            """Look up a price."""
            return PRICE

        @use(confirm=True)
        def refund(self, order: int) -> str:
            """Pay an order back."""
            return f"paid {order}"
'''


@contextmanager
def started(folder, *words):
    words = [SCRIPTS / "kotto", "ui", *words, "--port=0"]
    with subprocess.Popen(words, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process, process.stderr.readline().split()[-1]
        finally:
            process.kill()


@pytest.fixture(scope="module")
def browser():
    with front_ends.chromium() as browser:
        yield browser


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my shop é")
    write_files(folder, {"shop.py": SHOP, "prices.py": "PRICE = 12"})
    with Server() as model:
        flags = "--model=compatible:test", f"--base-url={model.url}"
        with started(folder, "shop.py", *flags) as (_, url):
            yield SimpleNamespace(folder=folder, model=model, url=url)


@pytest.fixture
def page(browser, shop):
    shop.model.steps.clear()
    with front_ends.tab(browser, shop.url) as page:
        yield page


def say(page, text):
    expect(page.locator("#send")).to_be_enabled()
    page.get_by_role("textbox", name="Message").fill(text)
    page.keyboard.press("Enter")


def answered(page, text):
    expect(page.locator(".message.assistant").last).to_contain_text(text)
    expect(page.locator("#run-head .badge")).to_have_text("done")


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(40):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {target}.")


def test_a_chat_shows_its_timeline_and_what_the_model_read_as_text(page, shop):
    shop.model.steps += [calls("price", item=MARKUP), says(f"It is 12. {MARKUP}")]
    say(page, f"How much? {MARKUP}")
    answered(page, f"It is 12. {MARKUP}")
    expect(page.locator(".step b")).to_have_text(["Shop", "Turn 1", re.compile("price"), "Turn 2"])
    expect(page.locator("#run-head")).to_contain_text("2 turns · 40 tokens in, 14 out")
    expect(page.locator("#detail h4")).to_have_text(["assistantadded", "result of priceadded"])
    page.get_by_role("tab", name="What the model read").click()
    sent = shop.model.bodies[-1]["messages"]
    expect(page.locator("#detail pre").first).to_have_text(sent[0]["content"])
    expect(page.locator("#detail")).to_contain_text(f"How much? {MARKUP}")
    page.reload()
    answered(page, f"It is 12. {MARKUP}")
    page.get_by_role("link", name="Runs").click()
    expect(page.locator(".run").first).to_contain_text(MARKUP)
    assert (page.locator("main img, main script").count(), page.title()) == (0, "shop.py · kotto")


def test_it_follows_edits_to_the_source_and_to_what_that_imports(page, shop):
    shop.model.steps += [says("Hello."), calls("price", item="mug"), says("It is 13.")]
    say(page, "Hi.")
    answered(page, "Hello.")
    write_files(shop.folder, {"prices.py": "PRICE = 1 // 0"})
    expect(page.locator("#problem")).to_contain_text("ZeroDivisionError")
    say(page, "How much?")
    expect(page.locator("#unsent")).to_contain_text("The source has an error")
    expect(page.locator("#text")).to_have_value("How much?")
    edited = SHOP.replace("Help the customer.", "Be brief.")
    write_files(shop.folder, {"prices.py": "PRICE = 13", "shop.py": edited})
    say(page, "How much?")
    answered(page, "It is 13.")
    expect(page.locator("#problem")).to_be_hidden()
    assert shop.model.bodies[-1]["messages"][-1]["content"] == "13"
    page.get_by_role("option", name="Turn 1").click()
    expect(page.locator(".diff[data-change=removed]")).to_have_text("Help the customer.")
    expect(page.locator(".diff[data-change=added]")).to_have_text("Be brief.")


def test_a_call_is_approved_edited_or_declined(page, shop):
    large = 2**53 + 1
    for order in (1, large, 3):
        shop.model.steps += [calls("refund", order=order), says(f"Settled {order}.")]
    say(page, "Refund one.")
    button(page, "Approve").click()
    answered(page, "Settled 1.")

    say(page, "Refund two.")
    button(page, "Edit…").click()
    expect(page.get_by_label("Arguments, as JSON")).to_have_value(re.compile(str(large)))
    huge = "1e" + "9" * 20
    for text, fault in [("{", "not JSON"), (huge, "exponent"), ('{"order": "x"}', "not valid")]:
        page.get_by_label("Arguments, as JSON").fill(text)
        button(page, "Run with these").click()
        expect(page.locator("#chat").get_by_role("alert")).to_contain_text(fault)
    page.get_by_label("Arguments, as JSON").fill(f'{{"order": {large + 2}}}')
    button(page, "Run with these").click()
    answered(page, f"Settled {large}.")

    say(page, "Refund three.")
    button(page, "Decline…").click()
    page.keyboard.type("Too late.")
    button(page, "Decline the call").click()
    answered(page, "Settled 3.")
    told = [m["content"] for m in shop.model.bodies[-1]["messages"] if m["role"] == "tool"]
    wanted = ["paid 1", f"paid {large + 2}", "Too late."]
    assert [part in text for part, text in zip(wanted, told, strict=True)] == [True] * 3


def test_a_run_is_stopped_or_tried_again_and_saved_as_a_case(page, shop):
    shop.model.steps += [
        Broken("stall"),
        Failure(400, "No such model."),
        calls("price", item="mug"),
    ]
    shop.model.steps += [says("It is cheap.")]
    asked = shop.model.count
    say(page, "How much is a mug?")
    until(lambda: shop.model.count > asked)
    button(page, "Stop").click()
    expect(page.locator(".footer")).to_contain_text("Stopped")
    button(page, "Try again").click()
    expect(page.locator(".message .error")).to_contain_text("No such model.")
    button(page, "Try again").click()
    answered(page, "It is cheap.")
    expect(page.locator(".error:visible")).to_have_count(0)

    file = shop.folder / "shop.cases.toml"
    file.write_bytes(b'\xef\xbb\xbf[[case]]\r\ninput = "Mine."  # Kept.')
    for outcome in ("Saved.", "already"):
        button(page, "Save as eval case").click()
        expect(page.locator("#outcome")).to_contain_text(outcome)
    mine, saved = tomllib.loads(file.read_text("utf-8-sig"))["case"]
    assert (mine["input"], saved["input"]) == ("Mine.", "How much is a mug?")
    assert saved["calls"][0]["arguments"] == {"item": "mug"}


def test_it_works_by_keyboard_in_a_narrow_window(browser, shop):
    shop.model.steps += [calls("refund", order=5), says("x" * 400)]

    def press(target):
        tab_to(page, target)
        page.keyboard.press("Enter")

    def fits():
        return page.evaluate("document.documentElement.scrollWidth") <= 360

    with front_ends.tab(browser, shop.url, viewport={"width": 360, "height": 640}) as page:
        tab_to(page, page.locator("#text"))
        page.keyboard.type("Refund 5.\n")
        press(button(page, "Approve"))
        expect(page.locator(".message.assistant")).to_contain_text("x" * 400)
        assert fits()
        press(page.get_by_role("link", name="Runs"))
        expect(page.locator(".run").first).to_contain_text("Refund 5.")
        press(page.locator("#run-list"))
        tab_to(page, page.locator("#timeline"))
        page.keyboard.press("ArrowUp")
        expect(page.locator("#detail h4")).to_have_text(["Arguments", "Decision", "Result"])
        page.keyboard.press("ArrowUp")
        tab_to(page, page.get_by_role("tab", name="What changed"))
        page.keyboard.press("ArrowLeft")
        expect(page.locator("#detail h4")).to_have_text(["Calls", "Model"])
        assert fits()
        press(page.get_by_role("link", name="Back"))
        expect(page.locator("#run-list")).to_be_visible()


def test_only_its_own_page_is_answered(shop):
    origin, token = shop.url.rstrip("/").rsplit("/", 1)
    own = {"origin": origin}
    for route in ("", "main.js", "api/runs", "chat/vercel/t"):
        assert httpx2.get(shop.url + route, headers=own, timeout=60).status_code == 200
        refused = [
            httpx2.get(f"{origin}/{route}"),
            httpx2.get(f"{origin}/{token[:-1]}é/{route}"),
            httpx2.get(shop.url + route, headers={"host": "shop.example"}),
            httpx2.get(shop.url + route, headers={"origin": "http://127.0.0.1:1"}),
            httpx2.post(shop.url + route, headers={"origin": "null"}, json={}),
        ]
        assert [(each.status_code, token in each.text) for each in refused] == [(403, False)] * 5
    bad = ["api/runs?limit=x", "api/runs?status=x", "api/run?id=x", "api/request", "..%2fserver.py"]
    assert [httpx2.get(shop.url + each).status_code for each in bad] == [400] * 4 + [404]


def test_bad_options_are_refused(tmp_path):
    (tmp_path / "notes.db").write_text("These are notes, and long enough to be no database.")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        causes = {
            "absent.py": "does not exist",
            "--journal=notes.db": "notes.db",
            f"--port={taken.getsockname()[1]}": "Give another --port",
        }
        for word, cause in causes.items():
            done = command("kotto", "ui", word, cwd=tmp_path)
            assert done.returncode and cause in done.stderr and "Traceback" not in done.stderr


def test_ten_thousand_runs_and_a_run_of_a_thousand_steps(browser, site, tmp_path):
    def run(id, text, *replies):
        config = kotto.Config(model=Script(*replies), max_steps=1001)
        return kotto.gen(str, text, using=[site.shop, config, site.journal.run(id, owner="ana")])

    run("first", "Hello.", "Hello.")
    with closing(sqlite3.connect(site.journal.path)) as db, db:
        copies = "WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9997) INSERT INTO"
        db.execute(
            f"{copies} runs (id, agent, status, started, updated, owner, length, summary) SELECT"
            " 'r' || i, agent, status, started - i, updated - i, 'u' || (i % 100), length, summary"
            " FROM n, runs"
        )
        db.execute(
            f"{copies} events SELECT 'r' || i, number, time, replace(event, 'Hello.', 'Ticket #' ||"
            " i || '.') FROM n, events"
        )
    run("long", "Track them all.", *(call("track", order=n) for n in range(1, 1001)), "Done.")
    with pytest.raises(kotto.Paused):
        run("nested", "Pay.", call("delegate", task="Pay 7."), call("refund", order=7))

    with started(tmp_path, "--journal=runs.db") as (process, url):
        with front_ends.tab(browser, url) as page:
            listed = page.locator(".run")
            expect(listed).to_have_count(100)
            button(page, "Show more").click()
            expect(listed).to_have_count(200)
            page.get_by_label("Search").fill("ticket #9990.")
            expect(listed).to_have_text([re.compile("r9990")])
            page.get_by_label("Search").fill("")
            page.get_by_label("Owner").fill("ana")
            expect(listed).to_have_count(3)

            listed.nth(1).click()
            expect(page.locator(".step")).to_have_count(2002)
            page.locator("#timeline").press("End")
            expect(page.locator("#detail pre").first).to_have_text('track {"order": 1000}')
            # By role or by text, Playwright takes seconds to search a page of this size.
            page.locator("#tabs button").nth(1).click()
            expect(page.locator("#detail .block").nth(2001)).to_be_attached()

            page.locator("[name=status]").select_option("paused")
            expect(listed).to_have_count(1)
            listed.click()
            expect(page.locator(".question")).to_contain_text('path: delegate(task="Pay 7.")')
            depths = "rows => rows.map(row => +row.style.getPropertyValue('--depth'))"
            assert page.locator(".step").evaluate_all(depths) == [0, 1, 1, 2, 3, 3]
            button(page, "Approve").click()
            expect(page.locator("#outcome")).to_contain_text("Decided.")
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), "Traceback" in process.stderr.read()) == (130, False)
    assert (run("nested", "Pay.", "Paid.", "Paid."), site.shop.paid) == ("Paid.", [(7, 100)])
