"""Draws the README's pictures, or those that are named, from real runs on the embedded model.

The commands run in a pseudo-terminal, and the page in Chromium.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from html import escape
from pathlib import Path

import pexpect
from playwright.sync_api import expect, sync_playwright
from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

HERE = Path(__file__).parent
COLUMNS, CELL, LINE, MARGIN = 88, 8.4, 20, 16
ENDED = re.compile("paused|done|failed")

BEFORE = '''from kotto import use


class Bank:
    @use(confirm=True)
    def refund(self, order: int) -> None:
        """Refund an order."""

    @use
    def search(self, words: str) -> list[int]:
        """Find orders."""
'''
AFTER = (
    BEFORE.replace("order: int)", "order: int, reason: str)")
    .replace("words: str)", "words: str, most: int = 10)")
    .replace("Find orders.", "Find orders, newest first.")
)
SHOP = '''from kotto import use


class Shop:
    """You are a shop's help desk. Answer briefly."""

    @use(read_only=True)
    def find_order(self, item: str) -> dict[str, int | str]:
        """Look up the customer's order of an item."""
        return {"order": 7, "item": item, "cents": 4500, "status": "delivered"}

    @use(confirm=True)
    def refund(self, order: int, cents: int, notify: bool = True) -> str:
        """Pay an order back."""
        return "paid"
'''


def shown(command, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
    environment = {**os.environ, "PATH": path, "TERM": "xterm-256color", "KOTTO_MODEL": "local"}
    output = pexpect.run(
        command,
        cwd=folder,
        env=environment,
        dimensions=(50, COLUMNS),
        timeout=900,
        encoding="utf-8",
    )
    return Text.from_ansi(f"$ {command}\n" + output.replace("\r\n", "\n").rstrip())


def draw(text, file):
    console = Console(width=COLUMNS)
    rows = []
    for number, line in enumerate(text.wrap(console, COLUMNS), 1):
        spans = ""
        for segment in line.render(console):
            style = segment.style
            colour = style.color.get_truecolor(MONOKAI).hex if style and style.color else "#e8e8e3"
            weight = ' font-weight="bold"' if style and style.bold else ""
            faded = ' fill-opacity="0.55"' if style and style.dim else ""
            words = escape(segment.text)
            spans += f'<tspan fill="{colour}"{weight}{faded}>{words}</tspan>'
        place = f'x="{MARGIN}" y="{MARGIN + number * LINE - 6}"'
        rows.append(f'<text {place} xml:space="preserve">{spans}</text>')
    size = f'width="{COLUMNS * CELL + 2 * MARGIN:.0f}" height="{len(rows) * LINE + 2 * MARGIN}"'
    font = 'font-family="ui-monospace, Menlo, Consolas, monospace" font-size="14"'
    lines = [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>']
    lines += [f'<rect {size} rx="8" fill="#1b1c1e"/>', *rows, "</svg>\n"]
    (HERE / file).write_text("\n".join(lines), encoding="utf-8")


def draw_trace():
    trace = (
        """kotto debug examples/calculator.py --input '{"question": "What is 1234 times 17?"}'"""
    )
    draw(shown(trace, HERE.parents[1]), "trace.svg")


def draw_diff():
    with tempfile.TemporaryDirectory() as folder:
        agent = Path(folder) / "bank.py"
        agent.write_text(BEFORE)
        git = ["git", "-c", "user.name=kotto", "-c", "user.email=kotto@example.com"]
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add the agent"]):
            subprocess.run([*git, *words], cwd=folder, check=True)
        agent.write_text(AFTER)
        draw(shown("kottoc diff bank.py", folder), "diff.svg")


def draw_page():
    command = [sys.executable, "-m", "kotto", "ui", "shop.py", "--model=local", "--port=0"]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        Path(folder, "shop.py").write_text(SHOP)
        with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
            try:
                browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page(
                    viewport={"width": 1180, "height": 680}, device_scale_factor=1.5
                )
                page.goto(server.stderr.readline().split()[-1])
                page.fill("#text", "My kettle arrived broken. Please find the order and refund it.")
                page.keyboard.press("Enter")
                expect(page.locator("#run-head .badge")).to_have_text(ENDED, timeout=900_000)
                page.wait_for_timeout(3000)
                page.screenshot(path=HERE / "page.png")
            finally:
                server.terminate()


if __name__ == "__main__":
    pictures = {"trace": draw_trace, "diff": draw_diff, "page": draw_page}
    for name in sys.argv[1:] or pictures:
        pictures[name]()
