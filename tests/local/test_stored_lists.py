"""Earlier releases asked SmolLM2 for a list of calls. What they stored in the middle of one opens.

In tests/stored/call-lists, `1` is by the first release and `2` by the second. Each run has turns
that came from the list, and a reply that only repeated a call.
"""

import json
import runpy
import shutil

import pytest

import kotto
from kotto.testing import recording
from support.process import REPOSITORY
from support.servers import Server, says

EXIT = {"name": "exit", "arguments": {}}


@pytest.fixture
def program(project):
    shutil.copytree(REPOSITORY / "tests/stored/call-lists", project, dirs_exist_ok=True)
    return runpy.run_path(str(project / "program.py"))


def said(messages):
    return [(m.role, m.text, m.reasoning, [c.arguments for c in m.calls]) for m in messages]


@pytest.mark.parametrize("release", "12")
def test_a_recording_replays_and_its_history_goes_on(program, project, engine, release):
    phone = program["Phone"]()
    with recording(project / release / "recording.jsonl", mode="replay"):
        chat = program["converse"](phone)
    assert phone.done == ["dial 1", "dial 2", "dial 555-0142"]
    history = kotto.History.from_json((project / release / "history.json").read_bytes())
    assert said(history) == said(chat.history)

    engine.replies.append(EXIT)
    kotto.Chat(kotto.Config(model="local"), history=history).run(phone, "That is all.")
    assert json.loads(engine.texts(0)[2]) == {"name": "dial", "arguments": {"number": "1"}}


def from_text(project):
    stored = kotto.Paused.from_json((project / "2/paused.json").read_bytes())
    paused = kotto.Paused.from_json(stored.to_json())
    return paused.resume({paused.calls[0].id: True})


def from_journal(project):
    journal = kotto.Journal(project / "2/runs.db")
    (run,) = journal.runs()
    journal.decide(run.id, run.calls[0].id, True)
    return journal.run(run.id)


@pytest.mark.parametrize("resume", [from_text, from_journal])
def test_a_run_that_paused_inside_a_list_goes_on_by_asking(program, project, engine, resume):
    phone, heard = program["Careful"](), []
    engine.replies += {"name": "dial", "arguments": {"number": "4"}}, EXIT
    program["tidy"](phone, resume(project), kotto.Listener(heard.append))
    assert phone.done == ["block 2", "dial 4"]  # The list had 3 next.
    # Three turns and the repeat before the pause, and two turns after it.
    assert (heard[-1].usage.turns, heard[-1].usage.input_tokens) == (5, 60)


def test_a_catalog_that_names_the_habit_keeps_the_others(program, project, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(project / "2"))
    dial = {"name": "dial", "arguments": {"number": "1"}}
    with Server(says(json.dumps(dial)), says(json.dumps(EXIT))) as server:
        config = kotto.Config(model="ollama:tiny", base_url=server.url)
        kotto.run(program["Phone"](), "Ring 1.", using=[config])
    assert server.bodies[1]["messages"][-1]["content"].endswith("call `exit` now.")
