"""The state machine alone, under random replies, failures, pauses and cancels."""

import json
import random
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from kotto import History, Message, Usage
from kotto._conversation.exchange import Delta
from kotto._conversation.history import check_history
from kotto._conversation.messages import Call
from kotto._loop import codec, steps
from kotto._loop import events as ev
from kotto._loop.data import Decision, Opening, Outcome, Setup, ToolRules
from kotto._loop.reading import ReplyReader
from kotto._loop.state import RunState
from kotto._loop.tree import RunTree

TOOLS = {
    "plain": ToolRules(),
    "look": ToolRules(parallel=True, idempotent=True),
    "pay": ToolRules(confirm=True),
    "send": ToolRules(confirm=True, parallel=True),
    "exit": ToolRules(final=True),
}
SETUP = Setup("Agent", TOOLS, ("one", "two"), 12, has_state=True, context_window=400)
FAILURE = Outcome("failed", error="ServerError", details=("down",))


def perform(step, dice):
    """A random event that the step may give."""
    match step:
        case steps.ReadState():
            return ev.StateRead((f"n = {dice.randrange(3)}",))
        case steps.Ask() | steps.Summarise() if dice.random() < 0.15:
            return ev.RequestFailed(FAILURE, overflow=dice.random() < 0.5)
        case steps.Ask() | steps.Summarise():
            names = dice.choices([*TOOLS, "unknown"], [3, 5, 3, 3, 1, 1], k=dice.randrange(5))
            made = [
                Call(f"{dice.getrandbits(64):x}", name, dice.choice(["{}", '{"é": 1}', "{}", "["]))
                for name in names * isinstance(step, steps.Ask)
            ]
            message = Message("assistant", "word " * dice.randrange(1, 40), calls=tuple(made))
            return ev.Reply(message, Usage(dice.randrange(400), 5, 1), "one")
        case steps.Validate(call, fault) if fault or dice.random() < 0.1:
            return finished(call, failed=True)
        case steps.Validate(call):
            return ev.CallValidated(call.id, call.arguments)
        case steps.Approve(call, early):
            yes = ev.CallDeferred(call.id) if early else ev.CallDecided(call.id, Decision("run"))
            no = ev.CallDecided(call.id, Decision("refuse"))
            return dice.choice([yes, yes, no, ev.CallPaused(call.id, "approval")])
        case steps.Invoke(calls):
            call = dice.choice(calls)
            endings = [
                finished(call, attributes={"n": "1"}),
                finished(call, failed=True),
                finished(call, outcome=dice.choice([Outcome("done", "1"), FAILURE])),
                finished(call, handoff=replace(SETUP, agent="Other")),
                ev.CallPaused(call.id, "result"),
            ]
            return dice.choices(endings, [20, 3, 1, 1, 1])[0]
        case steps.Conclude(call):
            return finished(call, outcome=Outcome("done", call.arguments, "call"))
        case steps.ConcludeText(_, correction):
            return ev.Corrected(correction, ours=True)


def finished(call, **more):
    return ev.CallFinished(ev.ToolCall(call.id, call.name, {}), "a result", **more)


def play(seed, between):
    """Return the state and the events of a run that is resumed up to four times."""
    dice, resumes = random.Random(seed), 4
    opening = Opening((Message("user", "Earlier."),), (Message("user", "Now."),))
    log = [ev.RunStarted("Agent", "one", setup=SETUP, opening=opening)]
    state = between(RunState.start(log[0]))
    while True:
        step = state.next()
        assert step == state.next()
        if isinstance(step, Outcome):
            if step.kind == "done" or not resumes:
                return state, log
            resumes -= 1
            verdicts = [Decision("run"), Decision("refuse"), Decision("return", "1")]
            waiting = [each for each in state.open_calls() if each.waits]
            decided = [ev.CallDecided(e.call.id, dice.choice(verdicts)) for e in waiting]
            new = [*decided[: dice.randrange(1, 4)], ev.RunStarted("Agent", "one", setup=SETUP)]
        elif not state.outcome and dice.random() < 0.02:
            new = [ev.Ended(Outcome("cancelled"))]
        else:
            new = [step if isinstance(step, ev.Event) else perform(step, dice)]
        for event in new:
            log.append(event)
            state.apply(event)
            state = between(state)
        check_history(History(state.history()))


STATE = TypeAdapter(RunState)


def through_json(state):
    text = json.dumps(STATE.dump_python(state, exclude_defaults=True))
    return STATE.validate_python(json.loads(text))


@pytest.mark.parametrize("first", range(0, 240, 60))
def test_a_state_that_passes_through_json_goes_the_same_way(first):
    outcomes = set()
    for seed in range(first, first + 60):
        state, log = play(seed, lambda state: state)
        assert play(seed, through_json) == (state, log)
        stored = [codec.read_event(json.loads(json.dumps(codec.write_event(e)))) for e in log]
        assert RunTree.fold(stored).generations[""] == state
        outcomes |= {event.outcome for event in log if isinstance(event, ev.RunFinished)}
    assert outcomes == {"done", "failed", "paused", "cancelled"}


def test_every_call_has_one_result_and_runs_only_as_it_may():
    for seed in range(500):
        state, log = play(seed, lambda state: state)
        made = {c.id: c.name for e in log if isinstance(e, ev.Reply) for c in e.message.calls}
        last_start = max(at for at, e in enumerate(log) if isinstance(e, ev.RunStarted))
        ended = Counter(
            event.call.id
            for at, event in enumerate(log)
            if isinstance(event, ev.CallFinished) and (at > last_start or not event.closing)
        )
        assert set(ended.values()) <= {1}
        assert ended.keys() == made.keys() or state.outcome.kind == "paused"
        started, allowed = Counter(), Counter()
        for event in log:
            if isinstance(event, ev.CallDecided) and event.decision.verdict == "run":
                allowed[event.call_id] += 1
            elif isinstance(event, ev.CallStarted):
                rules, call_id = TOOLS[event.call.name], event.call.id
                started[call_id] += 1
                assert rules.idempotent or started[call_id] <= allowed[call_id] + (
                    not rules.confirm
                )


CALL = '{"name": "add", "arguments": {"n": "\\"}"}}'
PARTS = [CALL, "<think>", "</think>", "\n\n", "```json", "<tool_call>", "So ", "{", '"', "}", "<"]


@given(st.lists(st.sampled_from(PARTS), max_size=8).map("".join), st.integers(1, 9), st.booleans())
def test_a_reply_reads_the_same_however_it_is_cut(text, size, calls_in_text):
    whole, cut = (ReplyReader(calls_in_text=calls_in_text) for _ in range(2))
    deltas = list(whole.feed(text, last=True))
    for at in range(0, len(text), size):
        deltas += cut.feed(text[at : at + size])
    deltas += cut.feed("", last=True)
    assert all(isinstance(each, Delta) for each in deltas)
    assert (cut.calls, "".join(cut.text)) == (whole.calls, "".join(whole.text))
    assert "".join(cut.reasoning) == "".join(whole.reasoning)
