"""How long `kottoc check` and `kottoc diff` take on large projects.

Usage: python benchmarks/review.py [--runs N] [--repository FOLDER] [--release PYTHON]

FOLDER is a checkout of a project with MCP servers, such as awslabs/mcp. A copy is checked as it is
written, and again with `@use` for each `@server.tool`. Two more projects, of 500 files, are
generated. PYTHON has an earlier kotto installed, to compare with. Each figure is the least of N
fresh processes. Memory is the sum of the peaks of a command's processes, and needs Linux. Exits 1
if a target is missed.
"""

import argparse
import ast
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from build import agent

FILES = 500
PARSE = """
import ast, pathlib
for file in pathlib.Path().rglob("*.py"):
    if {}:
        ast.parse(file.read_bytes())
"""
SERVER = "from mcp.server.mcpserver import MCPServer\n\nserver = MCPServer('post')\n"
TOOL = '''
@server.tool()
def send_{file}_{n}(stops: list[str], grams: int, note: str | None = None) -> int:
    """Send a parcel."""
    return len(stops) * grams
'''

Row = tuple[str, float, float | None]
"""A name, a figure and its target."""


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def note_peaks(pid: int, peaks: dict[int, int]) -> None:
    """Note the most memory, in kB, that a process and each of its descendants has had so far."""
    with suppress(OSError, IndexError):
        peaks[pid] = int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            note_peaks(int(child), peaks)


class Project:
    """A folder to run commands in, with a home of its own for the caches."""

    def __init__(self, scratch: Path, name: str, runs: int) -> None:
        self.name, self._runs = name, runs
        self.folder, self._home = scratch / name / "project", scratch / name / "home"
        self.folder.mkdir(parents=True)
        self._env = {"HOME": str(self._home), "PATH": os.environ["PATH"]}

    def run(self, command: list[str]) -> Cost:
        peaks: dict[int, int] = {}
        ended = threading.Event()

        def watch() -> None:
            while not ended.wait(0.05):
                note_peaks(process.pid, peaks)

        with tempfile.TemporaryFile() as log:
            start = time.perf_counter()
            process = subprocess.Popen(
                command, cwd=self.folder, env=self._env, stdout=log, stderr=log
            )
            threading.Thread(target=watch, daemon=True).start()
            _, status, usage = os.wait4(process.pid, 0)
            wall, process.returncode = time.perf_counter() - start, status
            ended.set()
            log.seek(0)
            if os.WIFSIGNALED(status) or b"Traceback (most" in log.read():
                sys.exit(f"failed: {' '.join(command)}")
        return Cost(wall, usage.ru_utime + usage.ru_stime, sum(peaks.values()) * 1024 / 1e6)

    def compare(self, cases: dict[str, list[str]], *, cold: bool = False) -> dict[str, Cost]:
        """The cases take turns, so that a busy moment does not fall on one of them."""
        costs: dict[str, list[Cost]] = {}
        for command in () if cold else cases.values():
            self.run(command)
        for _ in range(self._runs):
            for name, command in cases.items():
                if cold:
                    shutil.rmtree(self._home, ignore_errors=True)
                costs.setdefault(name, []).append(self.run(command))
        best = {}
        for name, each in costs.items():
            wall, cpu, megabytes = zip(*each, strict=True)
            best[name] = Cost(min(wall), min(cpu), max(megabytes))
            figures = "{:6.2f} s wall {:6.2f} s CPU {:5.0f} MB".format(*best[name])
            print(f"{f'{self.name}: {name}':>52} {figures}", flush=True)
        return best

    def git(self, *words: str) -> None:
        identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
        subprocess.run(["git", *identity, *words], cwd=self.folder, env=self._env, check=True)


def kottoc(command: str, python: str = sys.executable) -> list[str]:
    return [python, "-P", "-m", "kottoc", command, "."]


def with_use(source: bytes) -> bytes:
    """Return a module with `@use` in place of each `@server.tool`."""
    tree, lines = ast.parse(source), source.splitlines(keepends=True)
    marks = [
        mark
        for node in ast.walk(tree)
        for mark in getattr(node, "decorator_list", ())
        if getattr(getattr(mark, "func", mark), "attr", "") == "tool"
    ]
    for mark in sorted(marks, key=lambda mark: -mark.lineno):
        indent = lines[mark.lineno - 1][: mark.col_offset]
        lines[mark.lineno - 1 : mark.end_lineno] = [indent + b"use\n"]
    imports = (n for n in tree.body if isinstance(n, ast.Import | ast.ImportFrom))
    first = next((n for n in imports if getattr(n, "module", "") != "__future__"), None)
    if marks and first:
        lines.insert(first.lineno - 1, b"from kotto import use\n")
    return b"".join(lines)


def copy(repository: Path, project: Project, *, swapped: bool) -> None:
    ignored = shutil.ignore_patterns(".git")
    shutil.copytree(repository, project.folder, ignore=ignored, dirs_exist_ok=True)
    for file in project.folder.rglob("*.py") if swapped else ():
        file.write_bytes(with_use(file.read_bytes()))


def cold_check(project: Project, *, has_targets: bool) -> Iterator[Row]:
    cases = {
        "ast.parse": [sys.executable, "-c", PARSE.format(True)],
        "ast.parse without tests": [
            sys.executable,
            "-c",
            PARSE.format("'tests' not in file.parts"),
        ],
        "cold check": kottoc("check"),
    }
    whole, untested, check = project.compare(cases, cold=True).values()
    yield "cold check / ast.parse, wall", check.wall / whole.wall, 2.5 if has_targets else None
    yield "cold check / ast.parse, CPU", check.cpu / whole.cpu, None
    yield "the same without tests, wall", check.wall / untested.wall, None
    yield "cold check, MB", check.megabytes, 400


def after_one_edit(project: Project, release: str | None) -> Iterator[Row]:
    """Reword the first tool of the middle file that has any, and time a check and a diff."""
    project.git("init", "-q", "-b", "main")
    project.git("add", ".")
    project.git("commit", "-q", "-m", "Start")
    sources = (file for file in sorted(project.folder.rglob("*.py")) if "tests" not in file.parts)
    files = [file for file in sources if first_tool(file.read_text("utf-8")) >= 0]
    text = (file := files[len(files) // 2]).read_text("utf-8")
    at = text.index('"""', first_tool(text)) + 3
    file.write_text(f"{text[:at]}Take care. {text[at:]}", "utf-8")
    for name, command in (("unchanged check", "check"), ("diff of one file", "diff")):
        cases = {name: kottoc(command)}
        cases |= {f"{name}, release": kottoc(command, release)} if release else {}
        now, *others = project.compare(cases).values()
        for then in others:
            yield f"{name} / release, wall", now.wall / then.wall, 1
            yield f"{name} / release, CPU", now.cpu / then.cpu, None


def first_tool(text: str) -> int:
    return max(text.find(mark) for mark in ("@use", "@mcp.tool", "@server.tool"))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--repository", type=Path, metavar="FOLDER")
    parser.add_argument("--release", type=os.path.abspath, metavar="PYTHON")
    options = parser.parse_args()
    generated = {
        "agents": [agent(5).replace("class Post", f"class Post{n}") for n in range(FILES)],
        "servers": [
            SERVER + "".join(TOOL.format(file=file, n=n) for n in range(5)) for file in range(FILES)
        ],
    }
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as scratch:
        for name in (*generated, *(("as written", "with @use") if options.repository else ())):
            project, found = Project(Path(scratch), name, options.runs), []
            if name in generated:
                for number, source in enumerate(generated[name]):
                    (project.folder / f"module_{number}.py").write_text(source, encoding="utf-8")
            else:
                copy(options.repository, project, swapped=name == "with @use")
                found += cold_check(project, has_targets=name == "as written")
            # Most of the swapped files do not compile, so they have no diff.
            found += after_one_edit(project, options.release) if name != "with @use" else ()
            rows += [(f"{name}: {what}", value, most) for what, value, most in found]
    for name, value, most in rows:
        verdict = most and f"  target {most}: {'met' if value <= most else 'MISSED'}"
        print(f"{name:>52} {value:7.2f}{verdict or ''}")
    return any(most and value > most for _, value, most in rows)


if __name__ == "__main__":
    sys.exit(main())
