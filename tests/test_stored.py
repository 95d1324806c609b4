"""What users have stored opens in every later release.

tests/stored has a folder for each set of formats, written once by the release that brought them in.
Never edit or regenerate one: add a folder.
"""

import runpy
import shutil
from pathlib import Path

import pytest

import kotto
from kotto.testing import recording
from support.process import command

FOLDERS = sorted(Path(__file__).with_name("stored").iterdir())


@pytest.fixture(params=FOLDERS, ids=lambda folder: folder.name)
def stored(request, project):
    return shutil.copytree(request.param, project, dirs_exist_ok=True)


def test_a_manifest_runs_frozen_and_replays_into_the_stored_history(stored, monkeypatch):
    monkeypatch.setenv("KOTTO_FROZEN", "1")
    program = runpy.run_path(str(stored / "program.py"))
    with recording(stored / "recording.jsonl", mode="replay"):
        chat = program["converse"]()
    history = kotto.History.from_json((stored / "history.json").read_bytes())

    def said(messages):
        return [(m.role, m.text, m.calls, m.images) for m in messages if m.kind != "wording"]

    assert said(history) == said(chat.history)
    assert [message.sealed.provider for message in history if message.sealed] == ["anthropic"]


def test_settings_open(stored):
    env = {"XDG_CONFIG_HOME": str(stored)}
    shown = command("kotto", "config", cwd=stored, env=env).stdout
    assert shown == "acme.key = ****\nmodel = acme\n"
    assert (
        "acme:large" in command("kotto", "models", cwd=stored, env=env | {"KOTTO_MODEL": ""}).stdout
    )
