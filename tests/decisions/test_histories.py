"""Random histories keep the rules of tests/support/histories.py, and known faults break them."""

import logging
import sys

import pytest

from kotto._engine.performing.invoking import Invoker
from kotto._engine.records import frames
from kotto._engine.running import resuming
from kotto._loop.turn import CallState
from support.histories import Broken, load_releases, play_histories

pytestmark = pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    modules = load_releases(tmp_path_factory.mktemp("releases"))
    yield modules
    for module in modules:
        del sys.modules[module.__name__]


@pytest.fixture(autouse=True)
def quiet(caplog):
    caplog.set_level(logging.CRITICAL, "kotto")


def test_every_effect_matches_one_decision(releases, tmp_path):
    counts = play_histories(range(60), releases, tmp_path)
    kinds = ("effects", "edits", "deploys", "kill", "cancel", "ctrl-c", "timeout", "outage")
    assert all(counts[kind] for kind in kinds)


def reuse_the_calls_id(patch):
    patch.setattr(CallState, "next_question", property(lambda each: each.call.id))


def take_records_in_order(patch):
    patch.setattr(frames, "find", lambda identity, records, **_: next(iter(records), None))
    patch.setattr(resuming, "_difference", lambda *_: None)


def ignore_deploys(patch):
    patch.setattr(resuming, "_difference", lambda *_: None)


def take_a_timeout_for_a_failure(patch):
    patch.setattr(Invoker, "_unknown", lambda self, call, frame, told: self._failed(call, told))


@pytest.mark.parametrize(
    "fault",
    [reuse_the_calls_id, take_records_in_order, ignore_deploys, take_a_timeout_for_a_failure],
)
def test_a_fault_that_is_put_back_is_found(releases, tmp_path, monkeypatch, fault):
    fault(monkeypatch)
    with pytest.raises(Broken, match=r"ran, and .* had been decided"):
        play_histories(range(1000), releases, tmp_path)
