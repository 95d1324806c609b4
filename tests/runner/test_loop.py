import asyncio
import json
import threading

import pytest

import kotto
from kotto import Exit, Feedback, History
from kotto._conversation.messages import Call
from kotto.testing import Script, call
from support.requests import last, texts, tool_names, whole
from support.shop import Basket, Doer, Item, Till, look_up

EXIT = call("exit")


def test_calls_run_in_order_until_exit(script, do):
    model = script([call("add", n=1), call("add_later", n=2)], call("exit", value={"a": 1}))
    till = Till()
    assert do(kotto, "run", till, "Count.") == {"a": 1}
    assert till.log == [1, 2]
    assert texts(model.requests[1])[-2:] == ["1", "3"]
    assert "Keep the till." in model.requests[0].system


def test_arguments_arrive_as_the_users_types(script):
    script(call("sell", items=[{"name": "tea"}]), EXIT)
    kotto.run(till := Till())
    assert till.log == [Item("tea", "small")]


def test_exit_ends_the_run_and_later_calls_are_answered_but_not_run(script, do):
    script([call("add", n=4), call("close", how="exit"), call("add", n=9)])
    chat = kotto.Chat()
    assert do(chat, "run", till := Till()) == 4
    assert till.log == [4]
    assert [message.failed for message in chat.history[-3:]] == [False, False, True]


def test_interrupt_raises_its_error(script, do):
    script(call("close", how="interrupt"))
    with pytest.raises(OSError, match="drawer jammed"):
        do(kotto, "run", Till())


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (call("close", how="feedback"), ["the till is still open"]),
        (call("close", how="crash"), ["KeyError: 'float'"]),
        (call("sell", items=[{"size": "huge"}], x=1), ["items[0].name", "items[0].size", "x: "]),
        (call("empty"), ["no function named 'empty'", "add, add_later"]),
        (Call("", "add", '{"n": '), ["not a JSON object"]),
        (Call("", "add", "[1]"), ["not a JSON object"]),
        (Call("", "add", '{"n": NaN}'), ["not a JSON object"]),
        ("I would rather chat.", ["not a function call"]),
    ],
)
def test_faults_go_back_to_the_model(script, do, reply, told):
    model = script(reply, EXIT)
    do(kotto, "run", till := Till())
    assert [text for text in told if text not in last(model)] == []
    assert till.log == []
    for message in model.requests[-1].messages:
        assert all(isinstance(json.loads(each.arguments), dict) for each in message.calls)


@pytest.mark.parametrize("times", [1, 2])
def test_arguments_encoded_too_often_are_read(script, times):
    arguments = '{"n": 3}'
    for _ in range(times):
        arguments = json.dumps(arguments)
    script(Call("", "add", arguments), EXIT)
    kotto.run(till := Till())
    assert till.log == [3]


def test_call_ids_are_made_unique(script):
    model = script([Call("x", "add", '{"n": 1}')] * 2, Call("x", "add", '{"n": 1}'), EXIT)
    kotto.run(Till())
    messages = model.requests[-1].messages
    ids = [each.id for message in messages for each in message.calls]
    assert len(set(ids)) == 3
    assert ids == [message.call_id for message in messages if message.role == "tool"]


def test_five_failed_turns_in_a_row_end_the_run(script, do):
    model = script(*["no"] * 4, call("add", n=1), *[call("nothing")] * 5)
    with pytest.raises(kotto.FailedTurnsError, match="no function named") as caught:
        do(kotto, "run", Till())
    assert len(model.requests) == 10
    assert History.from_json(caught.value.history.to_json())[-1].failed


def test_the_step_limit_carries_the_history(script):
    script(*[call("add", n=1)] * 3, max_steps=3)
    with pytest.raises(kotto.StepLimitError) as caught:
        kotto.run(Till())
    assert caught.value.history[-1].text == "3"


def test_exit_can_be_turned_off(script):
    model = script(EXIT, call("close", how="exit"))
    kotto.run(Till(), exit=False)
    assert "exit" not in tool_names(model.requests[0])
    assert "no function named 'exit'" in last(model)


@pytest.mark.parametrize("protocol", ["stubs", "native"])
def test_a_request_only_appends_to_the_one_before(script, protocol):
    replies = [call("put", item="tea"), "hm", call("put"), EXIT, call("wait"), EXIT]
    model = script(*replies, protocol=protocol)
    chat, basket = kotto.Chat(kotto.Instruction("Shop.", reminder="Be thrifty.")), Basket()
    chat.run(basket)
    chat.run(basket, "Once more.")
    for before, after in zip(model.requests, model.requests[1:], strict=False):
        assert (after.system, after.tools) == (before.system, before.tools)
        assert after.messages[: len(before.messages)] == before.messages


def test_plain_and_async_tools_run_on_a_sync_callers_thread(script):
    script(call("add", n=1), call("add_later", n=1), EXIT)
    kotto.run(till := Till())
    assert till.threads == [threading.current_thread()] * 2


@pytest.mark.parametrize("inline", [False, True])
def test_plain_tools_leave_an_async_callers_loop_free(script, inline):
    script(call("add", n=1), EXIT, inline_tools=inline)
    asyncio.run(kotto.arun(till := Till()))
    assert (till.threads == [threading.current_thread()]) is inline


def test_sync_entry_points_work_inside_a_running_loop(script):
    async def main():
        return kotto.run(till)

    script(call("add", n=1), call("add_later", n=2), call("close", how="exit"))
    till = Till()
    assert asyncio.run(main()) == 3


def test_a_tool_may_generate_and_inherits_no_tools_or_instructions(script, do):
    model = script(call("act"), "inner", EXIT)
    with kotto.track() as spent, kotto.enable(look_up, kotto.Instruction("Outer rule.")):
        do(kotto, "run", Doer(lambda: kotto.gen(str, "Nested?")))
    assert (model.requests[1].system, model.requests[1].tools) == ("", ())
    assert last(model) == '"inner"'
    assert spent.total.turns == 3


def test_a_plain_tool_may_start_its_own_event_loop(script):
    model = script(call("act"), EXIT)
    kotto.run(Doer(lambda: asyncio.run(asyncio.sleep(0, "slept"))))
    assert last(model) == '"slept"'


def raising(error):
    def action():
        raise error

    return Doer(action)


@pytest.mark.parametrize(
    "error", [AssertionError("wrong"), kotto.BudgetError("spent"), KeyboardInterrupt()]
)
def test_some_errors_reach_the_caller(script, error):
    script(call("act"))
    with pytest.raises(type(error)):
        kotto.run(raising(error))


def test_a_script_that_runs_out_inside_a_tool_reaches_the_caller(script, do):
    script(call("act"))
    with pytest.raises(kotto.ScriptError, match="request 2"):
        do(kotto, "run", Doer(lambda: kotto.gen(str, "More?")))


def test_a_signal_inside_an_exception_group_steers_the_loop(script):
    model = script(call("act"), call("act"))
    errors = iter([Feedback("slow down"), Exit(7)])

    def action():
        raise ExceptionGroup("tasks", [ValueError(), next(errors)])

    assert kotto.run(Doer(action)) == 7
    assert "slow down" in last(model)


def test_stop_iteration_in_a_tool_goes_back_to_the_model(script, do):
    model = script(call("act"), EXIT)
    do(kotto, "run", Doer(lambda: next(iter([]))))
    assert "StopIteration" in last(model)


def test_every_call_has_one_result_after_a_cancel():
    async def main():
        started = asyncio.Event()

        async def hang():
            started.set()
            await asyncio.Event().wait()

        task = asyncio.create_task(chat.arun(Doer(hang)))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    chat = kotto.Chat(kotto.Config(model=Script([call("act"), call("act")])))
    asyncio.run(main())
    results = [message.text for message in History.from_json(chat.history.to_json())[-2:]]
    assert results[0].startswith("Cancelled")
    assert results[1].startswith("Not run")


def test_state_is_shown_at_the_start_and_when_it_changes(script, do):
    model = script(call("wait"), call("put", item="thé"), EXIT)
    do(kotto, "run", Basket())
    notes = [m.text for m in model.requests[-1].messages if m.kind == "state"]
    assert sorted(notes[0].splitlines()) == ["count = 0", "items = []", 'owner = "a regular"']
    assert [sorted(note.splitlines()) for note in notes[1:]] == [["count = 1", 'items = ["thé"]']]
    assert "What is in the basket." in model.requests[0].system
    assert "hidden-code" not in whole(model.requests[-1])


def test_a_huge_result_is_cut_with_a_notice(script):
    model = script(call("act"), EXIT, max_result_chars=100, max_kept_chars=0)
    kotto.run(Doer(lambda: "x" * 5000))
    assert len(last(model)) < 200
    assert "[cut" in last(model)


def test_an_image_result_is_shown_after_the_turns_results(script):
    image = kotto.Image.from_bytes(b"pixels")
    model = script([call("act"), call("look_up", topic="t")], EXIT)
    kotto.run(Doer(lambda: image), using=[look_up])
    assert [m.role for m in model.requests[-1].messages[-3:]] == ["tool", "tool", "user"]
    assert model.requests[-1].messages[-1].images == (image,)


async def agree_later(name, arguments):
    return (name, arguments) == ("refund", {"n": 2})


@pytest.mark.parametrize(
    ("approve", "log"),
    [(None, []), (lambda *_: False, []), (lambda *_: True, [-2]), (agree_later, [-2])],
)
def test_approval(script, do, approve, log):
    model = script(call("refund", n=2), EXIT, approve=approve)
    do(kotto, "run", till := Till())
    assert till.log == log
    assert ("did not approve" in last(model)) is (not log)


def test_invalid_arguments_are_never_put_up_for_approval(script):
    asked = []
    script(call("refund", n="all"), EXIT, approve=lambda *call: asked.append(call))
    kotto.run(Till())
    assert asked == []
