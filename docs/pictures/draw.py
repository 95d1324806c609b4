"""Draws the README's pictures from the real output of the commands, in a pseudo-terminal."""

import os
import subprocess
import sys
import tempfile
from html import escape
from pathlib import Path

import pexpect
from rich.console import Console
from rich.terminal_theme import MONOKAI
from rich.text import Text

HERE = Path(__file__).parent
COLUMNS, CELL, LINE, MARGIN = 88, 8.4, 20, 16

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


def main():
    trace = (
        """kotto debug examples/calculator.py --input '{"question": "What is 1234 times 17?"}'"""
    )
    draw(shown(trace, HERE.parents[1]), "trace.svg")
    with tempfile.TemporaryDirectory() as folder:
        agent = Path(folder) / "bank.py"
        agent.write_text(BEFORE)
        git = ["git", "-c", "user.name=kotto", "-c", "user.email=kotto@example.com"]
        for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "Add the agent"]):
            subprocess.run([*git, *words], cwd=folder, check=True)
        agent.write_text(AFTER)
        draw(shown("kottoc diff bank.py", folder), "diff.svg")


if __name__ == "__main__":
    main()
