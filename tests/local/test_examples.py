"""What the examples do apart from the model: they read input, ask, and end."""

import importlib
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

import kotto
from support.process import REPOSITORY, write_files


@pytest.fixture
def example(project, monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "examples")
    return importlib.import_module


def test_summarise_reads_a_file_or_a_repository(example, project, monkeypatch):
    summarise = example("summarise")
    write_files(project, {"a b.md": "\ufeffTidé".encode(), "site/me/tide/HEAD/README.md": "Tides"})
    assert summarise.agent(kotto.AgentOptions(["a b.md"])).readme == "Tidé"
    handler = partial(SimpleHTTPRequestHandler, directory=project / "site")
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(summarise, "GITHUB", f"http://127.0.0.1:{server.server_port}")
        assert summarise.agent(kotto.AgentOptions(["me/tide"])).readme == "Tides"
        with pytest.raises(SystemExit, match="Cannot read me/other: HTTP Error 404"):
            summarise.agent(kotto.AgentOptions(["me/other"]))
        server.shutdown()


def test_fix_ends_on_success_and_reports_a_failure(example):
    fix = example("fix").Fix("", "")
    with pytest.raises(kotto.Exit):
        fix.run("", "exit 0")
    with pytest.raises(kotto.Feedback, match=r"status 3\. no"):
        fix.run("", "echo no >&2; exit 3")


def test_chat_ends_on_an_empty_line(example, monkeypatch):
    lines = iter(["Hi ", ""])
    monkeypatch.setattr("builtins.input", lambda _: next(lines))
    chat = example("chat").Chat()
    assert chat.say("Hello") == "Hi"
    with pytest.raises(kotto.Exit):
        chat.say("Yes?")
