import asyncio
import dataclasses
import json

import anyio
import pytest

import kotto
from kotto import Chat, Config, Listener, Mode, events
from kotto.testing import Script, call
from support.bank import Bank, results
from support.servers import Broken, Server, Turn, says
from support.shop import Answer, Doer, Till, look_up

LONG = "A sentence that is long enough to come in several pieces."


def types(heard):
    return [event.type for event in heard if event.type != "text"]


def text(heard):
    return [event.text for event in heard if event.type == "text"]


def test_a_run_from_start_to_finish(script, do):
    script(call("add", n=2), LONG)
    heard = []
    do(kotto, "gen", str, using=[Till(), Listener(heard.append)])
    assert types(heard) == [
        *("run_started", "reply", "call_started", "call_finished", "reply", "run_finished")
    ]
    started, _, _, finished, *_, ended = heard
    assert (started.agent, started.model, started.parent_id) == ("Till", "script", None)
    assert (finished.call.arguments, finished.result, finished.failed) == ({"n": 2}, "2", False)
    assert finished.seconds > 0
    assert (ended.outcome, ended.usage.turns) == ("done", 2)
    assert {event.run_id for event in heard} == {started.run_id}


def test_events_are_frozen_and_their_json_holds_nothing_private(script):
    script([call("charge", cents=1), call("exit")])
    heard, chat = [], Chat(kotto.Instruction(reminder="A house secret."))
    chat.user("An earlier secret.")
    chat.run(Bank(), using=[Listener(heard.append)])
    lines = [event.to_json() for event in heard]
    assert not any("secret" in line or "\n" in line for line in lines + list(map(repr, heard)))
    assert "secret" not in str(list(map(dataclasses.asdict, heard)))
    assert json.loads(lines[2]) == {
        "type": "call_started",
        "run_id": heard[0].run_id,
        "parent_id": None,
        "call": {"id": "call_1", "name": "charge", "arguments": {"cents": 1}},
    }
    with pytest.raises(dataclasses.FrozenInstanceError):
        heard[0].model = "other"
    match heard[2]:
        case events.CallStarted(events.ToolCall(name=name)):
            assert name == "charge"
        case other:
            pytest.fail(repr(other))


def test_every_call_finishes_once_even_if_refused_or_skipped(script, do):
    script([call("nothing"), call("add"), call("refund", n=1)], [call("exit"), call("add", n=1)])
    heard = []
    do(kotto, "run", Till(), using=[Listener(heard.append), Config(approve=lambda *_: False)])
    finished = [(e.call.name, e.failed) for e in heard if e.type == "call_finished"]
    assert finished == [
        *[("nothing", True), ("add", True), ("refund", True), ("exit", False), ("add", True)]
    ]
    assert (types(heard).count("approval_needed"), "call_started" in types(heard)) == (1, False)


@pytest.mark.parametrize(
    "reply",
    [
        LONG,
        call("result", value=LONG),
        f"<think>hm</think>{LONG}",
    ],
)
@pytest.mark.parametrize("protocol", ["native", "stubs"])
def test_text_comes_in_pieces_with_tools_and_a_mode(script, do, protocol, reply):
    script(call("look_up", topic="x"), reply, protocol=protocol)
    heard, mode = [], Mode(lambda chat, generate: generate().upper())
    do(kotto, "gen", str, using=[look_up, mode, Listener(heard.append)])
    assert (len(text(heard)) > 3, "".join(text(heard))) == (True, LONG)


def test_under_stubs_the_text_is_the_answer_and_not_its_json(script):
    answer = json.dumps({"name": "result", "arguments": {"value": LONG}})
    looks = '```json\n{"name": "look_up", "arguments": {"topic": "value"}}\n```'
    script(looks, f"<think>I know.</think>\n<tool_call>{answer}</tool_call>", protocol="stubs")
    heard = []
    kotto.gen(str, using=[look_up, Listener(heard.append)])
    assert "".join(text(heard)) == LONG
    assert "".join(event.text for event in heard if event.type == "reasoning") == "I know."


def test_a_typed_answer_is_no_text(script):
    script(Answer(LONG, 1))
    kotto.gen(Answer, using=[Listener((heard := []).append)])
    assert text(heard) == []


def test_nested_generations_name_their_parent(script, do):
    async def hear(event):
        await asyncio.sleep(0)
        heard.append(event)

    script(call("act"), "inner", "outer")
    heard = []
    do(kotto, "gen", str, using=[Doer(lambda: kotto.gen(str)), Listener(hear)])
    outer, inner = (event for event in heard if event.type == "run_started")
    assert (inner.parent_id, inner.run_id != outer.run_id) == (outer.run_id, True)
    assert types(heard)[2:7] == [
        *("call_started", "run_started", "reply", "run_finished", "call_finished")
    ]


def test_a_retry_voids_the_text_before_it():
    heard = []
    with Server(Broken("reset", Turn(text=LONG * 9), 0.7), says(LONG)) as server:
        config = Config(model="compatible:test", base_url=server.url)
        kotto.gen(str, using=[config, Listener(heard.append)])
    at = [event.type for event in heard].index("retry")
    assert (heard[at].model, "".join(text(heard[at:]))) == ("compatible:test", LONG)


def test_a_listener_that_raises_ends_the_run_and_the_call_is_remembered(script, do):
    def fail(event):
        if event.type == "call_finished":
            raise OSError("the socket has closed")

    script(call("charge", cents=5), "unused")
    chat, heard = Chat(Bank()), []
    with pytest.raises(OSError, match="socket"):
        do(chat, "gen", str, using=[Listener(fail), Listener(heard.append)])
    assert (results(chat.history), heard[-1].outcome) == ([("charge", '"charged"')], "failed")


def test_a_listeners_error_in_a_nested_generation_is_no_failure_of_the_tool(script, do):
    def fail(event):
        if event.parent_id:
            raise OSError("the socket has closed")

    script(call("act"), "unused")
    with pytest.raises(OSError, match="socket"):
        do(kotto, "gen", str, using=[Doer(lambda: kotto.gen(str)), Listener(fail)])


def test_watch_gives_events_and_then_the_value(script):
    async def main():
        async with kotto.watch(kotto.agen(str, using=[Doer(lambda: kotto.gen(str))])) as run:
            heard = [event async for event in run]
        return heard, run.value

    script(call("act"), "inner", LONG)
    heard, value = asyncio.run(main())
    assert (types(heard).count("run_finished"), value) == (2, LONG)


def test_watch_raises_what_the_run_does(script):
    async def main():
        async with kotto.watch(kotto.agen(str)) as run:
            async for event in run:
                heard.append(event)

    script(kotto.ServerError("down"))
    heard = []
    with pytest.raises(kotto.ServerError):
        asyncio.run(main())
    assert heard[-1].outcome == "failed"


def test_leaving_a_watch_cancels_the_run_and_keeps_what_was_done():
    async def main():
        async with kotto.watch(chat.agen(str, "Charge me.")) as run:
            async for event in run:
                if event.type == "call_finished":
                    break
        with pytest.raises(kotto.UsageError, match="left early"):
            run.value  # noqa: B018

    heard, model = [], Script(call("charge", cents=5), lambda _: asyncio.Event().wait())
    chat = Chat(Bank(), Config(model=model), Listener(heard.append))
    asyncio.run(main())
    assert (results(chat.history), heard[-1].outcome) == ([("charge", '"charged"')], "cancelled")


def test_a_watch_outlasts_its_run_when_a_web_framework_cancels_it():
    """Starlette cancels through anyio, which cancels every further `await` as well."""

    async def main():
        with anyio.CancelScope() as request:
            async with kotto.watch(chat.agen(str, "Charge me.")) as run:
                async for event in run:
                    if event.type == "call_finished":
                        request.cancel()
        return request.cancelled_caught, results(chat.history)

    async def slow_listener(event):
        await asyncio.sleep(0.01 if event.type == "run_finished" else 0)

    model = Script(call("charge", cents=5), lambda _: asyncio.Event().wait())
    chat = Chat(Bank(), Config(model=model), Listener(slow_listener))
    assert asyncio.run(main()) == (True, [("charge", '"charged"')])


def test_an_actors_message_can_be_watched(script):
    async def main():
        async with (
            kotto.Actor(lambda chat, text: chat.gen(str, text)) as actor,
            kotto.watch(actor.ask("Hi")) as run,
        ):
            return "".join(text([event async for event in run]))

    script(LONG)
    assert asyncio.run(main()) == LONG


def test_watch_refuses_what_it_could_not_hear():
    async def main():
        kotto.watch(asyncio.gather())

    with pytest.raises(kotto.UsageError, match="async def"):
        asyncio.run(main())
    with pytest.raises(kotto.UsageError, match="agen"):
        kotto.watch("an answer")


def test_a_number_that_json_cannot_hold_goes_as_text():
    call = kotto.events.ToolCall("1", "add", json.loads('{"n": 1e999, "note": "NaN"}'))
    written = json.loads(kotto.events.CallStarted(call).to_json(), parse_constant=pytest.fail)
    assert written["call"]["arguments"] == {"n": "Infinity", "note": "NaN"}
