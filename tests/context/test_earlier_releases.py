"""What was stored when JSON was spaced and large results were cut."""

import importlib
import shutil

import pytest

import kotto
from kotto.testing import call, recording
from support.process import REPOSITORY

STORED = REPOSITORY / "tests/stored/spacing"


@pytest.fixture
def program(project):
    shutil.copy(STORED / "program.py", project)
    return importlib.import_module("program")


@pytest.mark.parametrize("name", ["with_a_value", "with_a_template", "with_a_chat"])
def test_a_waiting_run_is_found_by_its_spaced_input(program, scripted, name):
    paused = kotto.Paused.from_json((STORED / f"0.2/{name}.json").read_text("utf-8"))
    resume = paused.resume({paused.calls[0].id: True})
    _, config = scripted(call("result", value="Paid."))
    assert (getattr(program, name)(config, resume), program.paid) == ("Paid.", [7])


@pytest.mark.parametrize(("release", "notice"), [("0.2", "[cut: "), ("0.3", "[kept: ")])
def test_a_recording_with_large_results_and_summaries_replays(program, release, notice):
    with recording(STORED / release / "recording.jsonl", mode="replay"):
        history = program.long_chat()
    assert sum(message.kind == "summary" for message in history) > 1
    assert any(notice in message.text for message in history)


def test_after_such_a_replay_requests_are_todays_again(program, scripted):
    with recording(STORED / "0.2/recording.jsonl", mode="replay"):
        program.long_chat()
    model, config = scripted("Done.")
    kotto.gen(str, {"a": [1, 2]}, using=[config])
    assert model.requests[0].messages[0].text == '{"a":[1,2]}'
