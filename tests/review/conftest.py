import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from kottoc import _tokens
from kottoc._cli.main import main
from support.process import write_files


@pytest.fixture
def kottoc(project, monkeypatch, capsys):
    """Run the command in this process."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["kottoc", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ended.value.code, out=out, err=err)

    return run


@pytest.fixture
def found(project, kottoc):
    """Check some files, and give the findings as `file:line code`."""

    def run(files, *options):
        write_files(project, files if isinstance(files, dict) else {"agent.py": files})
        result = kottoc("check", *(options or ["."]), "--output-format", "json")
        return [f"{f['file']}:{f['line']} {f['code']}" for f in json.loads(result.out)]

    return run


@pytest.fixture
def no_tokenizer(monkeypatch):
    for name in ("bpe_openai", "rs_bpe"):
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.setattr(_tokens, "_encoding", _tokens._encoding.__wrapped__)


@pytest.fixture
def git(project):
    """Run git in the project, which is a repository."""

    def run(*words):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        done = subprocess.run(["git", *identity, *words], cwd=project, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    run("init", "-q", "-b", "main")
    return run


@pytest.fixture
def commit(project, git):
    def run(files):
        write_files(project, files)
        git("add", "-A")
        git("commit", "-q", "--allow-empty", "-m", "Change")

    return run
