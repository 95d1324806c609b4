"""What users have stored opens in every later release.

tests/stored has a folder for each set of formats, written once by the release that brought them in.
Never edit or regenerate one: add a folder.
"""

import re
import runpy
import shutil
from decimal import Decimal
from pathlib import Path

import pytest

import kotto
import kottoc
from kotto._binding.lookup import resolve
from kotto._manifest import codec
from kotto.testing import Script, recording
from support.process import command

FOLDERS = sorted(Path(__file__).with_name("stored").glob("formats-*"))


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


@pytest.fixture(params=FOLDERS[1:], ids=lambda folder: folder.name)
def program(request, project, monkeypatch):
    """The program of each folder that has kept runs, frozen."""
    shutil.copytree(request.param, project, dirs_exist_ok=True)
    monkeypatch.setenv("KOTTO_FROZEN", "1")
    return runpy.run_path(str(project / "program.py"))


def finish_the_refund(program, resumable):
    billing, script = program["Billing"](), Script("Refunded.")
    assert program["answer"](billing, kotto.Config(model=script), resumable) == "Refunded."
    assert billing.refunded == Decimal("90.10")
    messages = script.requests[0].messages
    assert [each.text for message in messages for each in message.documents] == ["Thé, 90.10"] * 2
    called = [each.name for message in messages for each in message.calls]
    assert called == ["to_billing", "invoice", "invoice", "judge", "refund", "refund"]


def test_a_paused_run_goes_on(program, project):
    paused = kotto.Paused.from_json((project / "paused.json").read_bytes())
    (call,) = paused.calls
    assert (call.name, call.arguments, call.needs) == ("refund", {"amount": "80.20"}, "approval")
    finish_the_refund(program, paused.resume({call.id: True}))


def test_a_journal_goes_on(program):
    journal = kotto.Journal("runs.db")
    runs = {run.id: run for run in journal.runs()}
    assert {id: run.status for id, run in runs.items()} == {"waiting": "paused", "done": "done"}
    stored = program["answer"](
        program["Billing"](), kotto.Config(model=Script()), journal.run("done")
    )
    assert stored == "Nothing is owed."
    journal.decide("waiting", runs["waiting"].calls[0].id, True)
    finish_the_refund(program, journal.run("waiting"))


@pytest.mark.parametrize("program", FOLDERS[2:], indirect=True, ids=lambda folder: folder.name)
def test_a_kept_chat_goes_on_and_shows_what_the_model_read(program):
    journal, script = kotto.Journal("chats.db"), Script("Bye.")
    assert {run.id for run in journal.runs(owner="customer-7")} == {"m-1", "m-2"}
    (request,) = journal.requests("m-2")
    said = [each.text for each in request.messages if each.kind == "said" and each.text]
    assert said == [
        "What did order 7 cost?",
        '"<document 1: invoice.txt>"',
        "It cost 90.10.",
        "Thanks.",
    ]
    assert program["open_chat"](journal, kotto.Config(model=script)).gen(str, "Bye.") == "Bye."
    assert script.requests[0].messages[: len(request.messages)] == request.messages


def test_a_pin_opens(program):
    assert "# Ask whether a claim is fair." in kottoc.render("billing.mcp.json")


@pytest.mark.parametrize("release", ["0.1", "0.2", "current"])
def test_a_manifest_names_kottos_types_by_their_public_modules(release, project, monkeypatch):
    sample = Path(__file__).with_name("stored") / f"types-{release}".replace("current", "0.2")
    shutil.copytree(sample, project, dirs_exist_ok=True)
    file = project / "program.kotto.json"
    if release == "current":
        file.unlink()
        assert command("kottoc", "build", "program.py", cwd=project).returncode == 0
    assert ("kotto._" in file.read_text()) is (release != "current")
    manifest = codec.loads(file.read_bytes())
    assert not re.search(rb'"kotto[\w.]*\._', codec.dumps(manifest))
    paths = [each.path for each in manifest.types if each.path]
    assert len(paths) > 10
    assert all(resolve([], path).__name__ == path.name for path in paths)

    monkeypatch.setenv("KOTTO_FROZEN", "1")
    agent = runpy.run_path(str(project / "program.py"))["Everything"]()
    tools = {tool.name: tool for tool in kotto.tools(agent)}
    assert tools["image"].call({"value": {"media_type": "image/png", "data": ""}}) is None
