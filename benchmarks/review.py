"""How long `kottoc check` and `kottoc diff` take on large projects.

Usage: python benchmarks/review.py [--runs N] [--repository FOLDER]

FOLDER is a checkout of a project with MCP servers, such as awslabs/mcp. A copy is checked as it is
written, and again with `@use` for each `@server.tool`. The diffs are of generated projects of 500
files. Each figure is the least CPU time of N fresh processes. Exits 1 if a target is missed.
"""

import argparse
import ast
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from build import Cost, agent, cost

FILES = 500
PARSE = "import ast, pathlib\nfor f in pathlib.Path().rglob('*.py'): ast.parse(f.read_bytes())"
SERVER = "from mcp.server.mcpserver import MCPServer\n\nserver = MCPServer('post')\n"
TOOL = '''
@server.tool()
def send_{file}_{n}(stops: list[str], grams: int, note: str | None = None) -> int:
    """Send a parcel."""
    return len(stops) * grams
'''

Row = tuple[str, float, float]
"""A name, a figure and its target."""


class Project:
    """A folder to run commands in, with a home of its own for the caches."""

    def __init__(self, scratch: Path, name: str, runs: int) -> None:
        self.name, self._runs = name, runs
        self.folder, self._home = scratch / name / "project", scratch / name / "home"
        self.folder.mkdir(parents=True)
        self._env = {"HOME": str(self._home), "PATH": os.environ["PATH"]}

    def python(self, *words: str) -> Cost:
        return cost(list(words), (0, 1, 2), cwd=self.folder, env=self._env)

    def compare(self, cases: dict[str, list[str]], *, cold: bool = False) -> dict[str, Cost]:
        """The cases take turns, so that a busy moment does not fall on one of them."""
        costs: dict[str, list[Cost]] = {}
        for _ in range(self._runs):
            for name, words in cases.items():
                if cold:
                    shutil.rmtree(self._home, ignore_errors=True)
                costs.setdefault(name, []).append(self.python(*words))
        least = {name: min(each) for name, each in costs.items()}
        for name, each in least.items():
            label = f"{self.name}: {name}"
            print(f"{label:>40} {each.seconds:6.2f} s {each.megabytes:5.0f} MB", flush=True)
        return least

    def git(self, *words: str) -> None:
        identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
        subprocess.run(["git", *identity, *words], cwd=self.folder, env=self._env, check=True)


def kottoc(command: str) -> list[str]:
    return ["-P", "-m", "kottoc", command, "."]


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


def checks(project: Project, repository: Path, swapped: bool) -> Iterator[Row]:
    for file in (*repository.rglob("*.py"), *repository.rglob("pyproject.toml")):
        copy = project.folder / file.relative_to(repository)
        copy.parent.mkdir(parents=True, exist_ok=True)
        data = file.read_bytes()
        copy.write_bytes(with_use(data) if swapped and copy.suffix == ".py" else data)
    cold = project.compare({"ast.parse": ["-c", PARSE], "cold check": kottoc("check")}, cold=True)
    yield "cold check / ast.parse", cold["cold check"].seconds / cold["ast.parse"].seconds, 4
    yield "cold check, MB", cold["cold check"].megabytes, 500
    if not swapped:  # Most of the swapped files do not compile, so no build of them is unchanged.
        yield from against_build(project, {"unchanged check": kottoc("check")})


def diffs(project: Project, sources: list[str]) -> Iterator[Row]:
    for number, source in enumerate(sources):
        (project.folder / f"module_{number}.py").write_text(source, encoding="utf-8")
    (project.folder / ".gitignore").write_text("*.kotto.json\n")
    project.git("init", "-q", "-b", "main")
    project.git("add", ".")
    project.git("commit", "-q", "-m", "Start")
    (project.folder / "module_0.py").write_text(sources[0].replace("Send a", "Post a"))
    project.python(*kottoc("check"))
    cases = {"unchanged check": kottoc("check"), "diff of one file": kottoc("diff")}
    yield from against_build(project, cases)


def against_build(project: Project, cases: dict[str, list[str]]) -> Iterator[Row]:
    project.python(*kottoc("build"))
    costs = project.compare({"unchanged build": kottoc("build"), **cases})
    for name in cases:
        yield f"{name} / build", costs[name].seconds / costs["unchanged build"].seconds, 3


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--repository", type=Path, metavar="FOLDER")
    options = parser.parse_args()
    generated = {
        "agents": [agent(5).replace("class Post", f"class Post{n}") for n in range(FILES)],
        "servers": [
            SERVER + "".join(TOOL.format(file=file, n=n) for n in range(5)) for file in range(FILES)
        ],
    }
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, sources in generated.items():
            found = diffs(Project(Path(scratch), name, options.runs), sources)
            rows += [(f"{name}: {what}", value, most) for what, value, most in found]
        for name in ("as written", "with @use") if options.repository else ():
            project = Project(Path(scratch), name, options.runs)
            found = checks(project, options.repository, swapped=name == "with @use")
            rows += [(f"{name}: {what}", value, most) for what, value, most in found]
    for name, value, most in rows:
        print(f"{name:>40} {value:7.2f}  target {most}: {'met' if value <= most else 'MISSED'}")
    return any(value > most for _, value, most in rows)


if __name__ == "__main__":
    sys.exit(main())
