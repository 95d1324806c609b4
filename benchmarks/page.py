"""How long `kotto ui` takes to show a journal of 10,000 runs, and a run of 1,000 steps.

Each figure is the time from an action in Chromium until its result is painted, with nothing cached.
The last is that of `kotto.ui.app` catching up with a long thread.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx2
from playwright.sync_api import sync_playwright

import kotto
from kotto.testing import Script, call

RUNS, STEPS, MESSAGES = 10_000, 1000, 200
TIMED = """async ([action, condition]) => {
    const began = performance.now(), $ = (css) => document.querySelector(css);
    const frame = () => new Promise(requestAnimationFrame);
    const count = (css) => document.querySelectorAll(css).length;
    const enter = (css, value) =>
        Object.assign($(css), { value }).dispatchEvent(new Event("input", { bubbles: true }));
    eval(action);
    for (; !eval(condition); await frame()) if (performance.now() - began > 60e3) throw condition;
    await frame(), await frame();
    return performance.now() - (action ? began : 0);
}"""
ACTIONS = {
    "open the list": ("", "count('.run') == 100"),
    "filter by owner": ("enter('[name=owner]', 'ana')", "count('.run') == 1"),
    "open the long run": ("$('.run').click()", f"count('.step') > {2 * STEPS}"),
    "what changed in its last turn": ("0", "count('.block') == 2"),
    "all that the model read there": ("$('#tabs :nth-child(3)').click()", "count('.block') > 99"),
    "select another step": ("$('.step.call').click()", "count('.block') == 2"),
    "search all messages": (
        "$('[name=owner]').value = ''; enter('[name=search]', 'ticket #7.')",
        "$('.run').innerText.includes('#7.')",
    ),
}


@kotto.use(read_only=True)
def track(order: int) -> str:
    """Look an order up."""
    return "packed"


def fill(journal):
    for number in range(RUNS - MESSAGES - 1):
        run = journal.run(f"r{number}", owner=f"u{number % 100}")
        kotto.gen(str, f"Ticket #{number}.", using=[track, kotto.Config(model=Script("OK.")), run])
    chat = journal.chat("long", track, owner="kotto-ui")
    for number in range(MESSAGES):
        model = Script(call("track", order=number), "It is packed.")
        chat.gen(str, f"Where is order {number}?", using=[kotto.Config(model=model)])
    model = Script(*(call("track", order=number) for number in range(STEPS)), "Done.")
    config = kotto.Config(model=model, max_steps=STEPS + 1)
    kotto.gen(str, "Track them all.", using=[track, config, journal.run("long", owner="ana")])


def main(folder):
    fill(kotto.Journal(Path(folder, "runs.db")))
    Path(folder, "agent.py").write_text("import kotto\n@kotto.use\ndef wait() -> None: ...")
    words = [sys.executable, "-m", "kotto", "ui", "agent.py", "--journal=runs.db", "--port=0"]
    with (
        subprocess.Popen(words, cwd=folder, stderr=subprocess.PIPE, text=True) as server,
        sync_playwright() as driver,
    ):
        try:
            url = server.stderr.readline().split()[-1]
            httpx2.get(f"{url}api/status", timeout=60)
            browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(bypass_csp=True)
            page.goto(f"{url}#view=runs")
            for name, steps in ACTIONS.items():
                print(f"{name}: {page.evaluate(TIMED, steps):.0f} ms")
            browser.close()
            with httpx2.Client(timeout=60) as http:
                began = time.perf_counter()
                messages = http.get(f"{url}chat/vercel/long").json()
                spent = time.perf_counter() - began
            assert len(messages) == 2 * MESSAGES
            print(f"catch up with {MESSAGES} messages: {spent * 1000:.0f} ms")
        finally:
            server.kill()


if __name__ == "__main__":
    # On a disk, filling the journal would take minutes of waiting for commits.
    with tempfile.TemporaryDirectory(
        dir="/dev/shm" if Path("/dev/shm").is_dir() else None
    ) as scratch:
        main(scratch)
