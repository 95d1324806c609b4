"""`kottoc build` and `kottoc show`, and what they leave on disk."""

# ruff: noqa: E501

import io
import json
import os
import py_compile
import signal
import stat
import subprocess
import sys
import time
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

import kottoc
from kotto._manifest import codec
from kottoc._cli import build
from kottoc._cli.main import main
from support.process import SCRIPTS, command, write_files

CUPS = "from dataclasses import dataclass\n@dataclass\nclass Cup:\n    ml: int  # Café size.\n"
AGENT = '''\
from cups import Cup
from kotto import use

class Bar:
    """Serve drinks.

    Be quick.
    """

    @use
    def pour(self, cup: Cup) -> None:
        """Pour one."""
'''


@pytest.fixture
def bar(project):
    write_files(project, {"agent.py": AGENT, "cups.py": CUPS})
    return project


def run(*words):
    with (
        mock.patch("sys.argv", ["kottoc", *words]),
        redirect_stdout(io.StringIO()) as printed,
        redirect_stderr(io.StringIO()) as said,
        pytest.raises(SystemExit) as ended,
    ):
        main()
    return SimpleNamespace(
        exit_code=ended.value.code, stdout=printed.getvalue(), stderr=said.getvalue()
    )


def manifests(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.kotto.json"))


def test_a_build_executes_nothing(project):
    trap = "open('ran', 'w')\n"
    hidden = {f"{name}.py": trap for name in ("libcst", "griffe", "typer", "sitecustomize")}
    source = (
        "from pkg import Cup\nfrom compiled import *\nimport pkg.compiled, kotto\n"
        f"{trap}@pkg.compiled.wrap(open('ran', 'w'))\n@kotto.use\n"
        "def pour(cup: Cup, log: str = open('ran', 'w')) -> open('ran', 'w'): ..."
    )
    files = {"pkg/__init__.py": trap + "from .cups import *", "pkg/cups.py": trap + CUPS}
    write_files(project, {**hidden, **files, "agent.py": source, "site-packages/x.pth": f"import os; {trap}"})  # fmt: skip
    py_compile.compile("libcst.py", "pkg/compiled.pyc")
    paths = ("--search-path", ".", "--search-path", "site-packages")
    done = command("python", "-P", "-m", "kottoc", "build", "agent.py", *paths, cwd=project)
    assert done.returncode == 0 and manifests(project) == ["agent.kotto.json"], done.stderr
    assert not (project / "ran").exists()


def test_an_unchanged_build_loads_no_parser(bar):
    write_files(bar, {"main.py": "import agent\nprint(agent)\n"})
    run("build", ".")
    done = command("python", "-X", "importtime", "-m", "kottoc", "build", ".", cwd=bar)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "up to date" in loaded and "kottoc._build" in loaded
    assert not loaded & {"libcst", "griffe", "pydantic", "rich", "typer", "kottoc._compile"}


def test_check_sees_a_change_in_any_source_and_writes_nothing(bar):
    assert run("build", "agent.py", "--check").exit_code == 1 and not manifests(bar)
    assert run("build", "agent.py").exit_code == 0
    assert run("build", "agent.py", "--check").exit_code == 0
    write_files(bar, {"cups.py": CUPS.replace("ml", "cl")})
    assert run("build", "agent.py", "--check").exit_code == 1
    run("build", "agent.py")
    assert '"cl"' in (bar / "agent.kotto.json").read_text()


@pytest.mark.parametrize("damage", [lambda data: data[:50], lambda data: data.replace(b'"compiler": "', b'"compiler": "9')])  # fmt: skip
def test_a_torn_or_foreign_manifest_is_rebuilt(bar, damage):
    run("build", "agent.py")
    path = bar / "agent.kotto.json"
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    assert run("build", "agent.py").exit_code == 0 and path.read_bytes() == whole


def test_equal_sources_give_equal_bytes_however_they_are_saved(bar):
    saved = {"agent.py": AGENT, "cups.py": CUPS}
    windows = {
        f"é dir/{n}": ("\ufeff" + t.replace("\n", "\r\n")).encode() for n, t in saved.items()
    }
    write_files(bar, windows)
    run("build", "agent.py")
    command("kottoc", "build", "é dir/agent.py", cwd=bar, env={"PYTHONHASHSEED": "1"})
    assert (bar / "é dir/agent.kotto.json").read_bytes() == (bar / "agent.kotto.json").read_bytes()
    latin = ("# coding: latin-1\n" + CUPS.replace("    ", "\t")).encode("latin-1")
    write_files(bar, {"é dir/cups.py": latin})
    assert kottoc.render(bar / "é dir/agent.py") == kottoc.render("agent.py")


def test_a_manifest_has_ordinary_permissions(bar):
    run("build", "agent.py")
    modes = {stat.S_IMODE(os.stat(name).st_mode) for name in ("agent.py", "agent.kotto.json")}
    assert len(modes) == 1


def test_a_folder_gets_manifests_only_where_there_are_marks(bar):
    skipped = {f"{name}/a.py": AGENT for name in (".hidden", "env", "node_modules", "build")}
    heir = {"pkg/__init__.py": "", "pkg/night.py": "import agent\nclass Night(agent.Bar): ..."}
    write_files(bar, {**skipped, **heir, "env/pyvenv.cfg": "", "old.py": "class A(B): print 'x'"})
    assert run("build", ".", "--out-dir", "out").exit_code == 0
    assert manifests(bar) == ["out/agent.kotto.json", "out/pkg.night.kotto.json"]
    assert run("build", "cups.py").exit_code == 0
    assert codec.loads((bar / "cups.kotto.json").read_bytes()).agents == ()


def test_two_modules_cannot_share_a_manifest(bar):
    write_files(bar, {"other/agent.py": AGENT, "other/cups.py": CUPS.replace("ml", "cl")})
    for _ in range(2):
        done = run("build", ".", "--out-dir", "out")
        assert done.exit_code == 2 and "duplicate-name" in done.stderr


def test_a_failure_keeps_the_old_manifest_and_builds_the_rest(bar):
    run("build", "agent.py")
    before = (bar / "agent.kotto.json").read_bytes()
    write_files(bar, {"agent.py": AGENT.replace(": Cup", ": Mug"), "second.py": AGENT})
    done = command("kottoc", "build", ".", "gone.py", cwd=bar)
    assert (done.returncode, done.stdout) == (2, "")
    assert "agent.py:11:25: error[unresolved-name]" in done.stderr and "gone.py" in done.stderr
    assert (bar / "agent.kotto.json").read_bytes() == before
    assert manifests(bar) == ["agent.kotto.json", "second.kotto.json"]


def test_an_unwritable_place_is_reported(bar):
    done = run("build", "agent.py", "--out-dir", "cups.py")
    assert done.exit_code == 2 and "unwritable-manifest" in done.stderr


def test_a_build_killed_while_writing_leaves_the_old_manifest(bar):
    run("build", "agent.py")
    before = (bar / "agent.kotto.json").read_bytes()
    write_files(bar, {"cups.py": CUPS + "\n"})
    code = (
        "import os, sys; from kottoc._cli.main import main\n"
        "sys.addaudithook(lambda event, _: event == 'os.rename' and os._exit(9)); main()"
    )
    assert command("python", "-B", "-c", code, "build", "agent.py", cwd=bar).returncode == 9
    assert (bar / "agent.kotto.json").read_bytes() == before


def test_builds_at_once_leave_one_whole_manifest(bar):
    builds = [subprocess.Popen([SCRIPTS / "kottoc", "build", "agent.py"]) for _ in range(2)]
    assert [each.wait() for each in builds] == [0, 0]
    assert codec.loads((bar / "agent.kotto.json").read_bytes()).agents[0].name == "Bar"
    assert sorted(os.listdir(bar)) == ["agent.kotto.json", "agent.py", "cups.py"]


@pytest.mark.skipif(sys.platform == "win32", reason="it sends a signal")
def test_watch_builds_after_each_change_and_outlives_a_fault(bar):
    words = [SCRIPTS / "kottoc", "build", "agent.py", "--watch"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, encoding="utf-8") as process:

        def said():
            return "".join(iter(lambda: (process.stderr.readline() or "watching").partition("watching")[0], ""))  # fmt: skip

        try:
            assert "wrote agent.kotto.json" in said()
            write_files(bar, {"cups.py": "("})
            assert "syntax-error" in said()
            write_files(bar, {"cups.py": CUPS.replace("ml", "cl")})
            assert "wrote agent.kotto.json" in said()
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            process.kill()


def watched(monkeypatch, *saves, path="agent.py"):
    """Watch with one save in each pause between polls, and return what was said."""
    waiting = [*saves, {}, {}]

    def pause(seconds):
        if not waiting:
            raise KeyboardInterrupt
        write_files(Path(), waiting.pop(0))

    monkeypatch.setattr(build, "time", SimpleNamespace(sleep=pause, time_ns=time.time_ns))
    said = run("build", path, "--watch").stderr
    return [line for line in said.splitlines() if not line.startswith("watching")]


def test_watch_builds_no_file_that_is_half_saved(bar, monkeypatch):
    saves = [{"cups.py": text} for text in ("", CUPS[:40], CUPS.replace("ml", "litres"))]
    assert watched(monkeypatch, *saves) == ["wrote agent.kotto.json"] * 2
    assert "litres" in (bar / "agent.kotto.json").read_text(encoding="utf-8")


def test_watch_sees_an_import_that_changed_during_the_first_build(bar, monkeypatch):
    report = build.report

    def save_then_report(diagnostics):
        monkeypatch.setattr(build, "report", report)
        write_files(bar, {"cups.py": CUPS.replace("ml", "litres")})
        os.utime(bar / "cups.py", ns=(time.time_ns(),) * 2)
        report(diagnostics)

    monkeypatch.setattr(build, "report", save_then_report)
    assert watched(monkeypatch) == ["wrote agent.kotto.json"] * 2
    assert "litres" in (bar / "agent.kotto.json").read_text(encoding="utf-8")


def test_watch_sees_a_new_file_in_a_folder(bar, monkeypatch):
    saves = [{"pub.py": AGENT.replace("Bar", "Pub")}]
    assert watched(monkeypatch, *saves, path=".")[-1] == "wrote pub.kotto.json"


def test_show_prints_the_prompt_or_the_definitions(bar):
    shown = run("show", "agent.py").stdout
    assert "Serve drinks." in shown and "# Café size." in shown and "def exit(" in shown
    keys = {"anthropic": "input_schema", "mcp": "inputSchema"}
    tools = {
        f: json.loads(run("show", "agent.py", "--format", f).stdout) for f in ("openai", *keys)
    }
    function = tools["openai"][0]["function"]
    assert (function["name"], function["description"]) == ("pour", "Pour one.")
    assert all(tools[f][0][key] == function["parameters"] for f, key in keys.items())
    assert not manifests(bar)


def test_several_things_are_shown_under_their_names(project):
    source = "from kotto import *\n@use\ndef a(): ...\n@use\ndef b(): ...\nIds = schema(list[int])"
    write_files(project, {"a.py": source, "empty.py": ""})
    assert "=== (functions) ===" in (whole := kottoc.render("a.py")) and "=== Ids ===" in whole
    assert kottoc.render("a.py:b") == "[declarations]\ndef b()\n"
    with pytest.raises(kottoc.CompileError, match="choose one of: Ids, a, b"):
        kottoc.render("a.py:c")
    done = command("kottoc", "show", "empty.py", cwd=project)
    assert done.returncode == 2 and "nothing-marked" in done.stderr
