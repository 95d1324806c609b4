"""Agents of every shape, and the user's code in every place where a generation runs it."""

import asyncio
import contextvars
import gc
import threading
from dataclasses import dataclass

import pytest
from pydantic import BaseModel

import kotto
from kotto import Chat, Config, Exit, Instruction, Interrupt, Mode, Observer, Use, use
from kotto.testing import Script, call
from support.requests import last, texts, tool_names
from support.shop import Doer, Till, look_up

EXIT = call("exit")


@dataclass(frozen=True, slots=True)
class Frozen:
    step: Use[int] = 1

    @use
    def after(self, n: int) -> int:
        return n + self.step


class Model(BaseModel, frozen=True):
    @use
    def after(self, n: int) -> int:
        return n + 1


class Lookup:
    def __getattr__(self, name):
        return {}[name]

    @use
    def after(self, n: int) -> int:
        return n + 1


class Proxy(Lookup):
    def __getattr__(self, name):
        return print


class Gauge:
    def __init__(self, read):
        self.read = read

    @use
    @property
    def level(self) -> object:
        return self.read()


@dataclass(slots=True)
@kotto.schema
class Remade:
    n: int


def raising(error):
    def function(*_):
        raise error

    return function


@pytest.mark.parametrize("kind", [Frozen, Model, Lookup, Proxy])
def test_an_agent_may_be_any_kind_of_object(script, kind):
    model = script(call("after", n=1), 0)
    kotto.gen(int, using=kind())
    assert last(model) == "2"


def test_a_class_that_a_decorator_remade_stays_marked(script):
    script({"n": 1})
    assert kotto.gen(Remade) == Remade(1)


def test_an_unbound_method_asks_for_an_instance():
    with pytest.raises(kotto.UsageError, match=r"Give an instance: `Till\(\)`"):
        kotto.tools(Till.add)


@pytest.mark.parametrize("error", [ZeroDivisionError("empty"), AttributeError("empty")])
def test_a_property_that_raises_is_shown_as_its_exception(script, do, error):
    model = script(EXIT)
    do(kotto, "run", Gauge(raising(error)))
    assert texts(model.requests[0])[0] == f"level = <{type(error).__name__}: empty>"


def test_an_async_property_is_awaited(script, do):
    model = script(EXIT)
    do(kotto, "run", Gauge(lambda: asyncio.sleep(0, 7)))
    assert texts(model.requests[0])[0] == "level = 7"


PLACES = {
    "property": Gauge,
    "observer": Observer,
    "approval": lambda function: Config(approve=function),
}


@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_exit_and_interrupt_work_from_any_of_the_users_code(script, do, place):
    script(*[call("refund", n=1)] * 2)
    assert do(kotto, "gen", int, using=[Till(), place(raising(Exit("5")))]) == 5
    with pytest.raises(OSError, match="jammed"):
        do(kotto, "gen", int, using=[Till(), place(raising(Interrupt(OSError("jammed"))))])


def test_a_generators_body_runs_as_a_tool_does(script, do):
    threads = []

    def lines():
        threads.append(threading.current_thread())
        yield kotto.gen(str, "inner")

    model = script(call("act"), "a line", EXIT)
    with kotto.enable(look_up):
        do(kotto, "run", Doer(lines))
    assert (tool_names(model.requests[1]), last(model)) == ([], '["a line"]')
    assert (threads == [threading.current_thread()]) != do.asynchronous


def test_an_endless_async_generator_is_drained_up_to_the_limit(script, do):
    async def ones():
        while True:
            yield 1

    model = script(call("act"), EXIT, max_result_chars=8, max_kept_chars=0)
    do(kotto, "run", Doer(ones))
    assert last(model).startswith("[1,1,1,1\n[cut")


def test_a_generation_inside_an_approval_inherits_configuration_alone(do):
    model = Script(call("refund", n=1), True, EXIT)
    config = Config(model=model, approve=lambda name, arguments: kotto.gen(bool, name))
    with kotto.enable(look_up):
        do(kotto, "run", till := Till(), using=[config])
    assert (tool_names(model.requests[1]), till.log) == (["result"], [-1])


def test_a_mode_wraps_a_tools_generation_that_asks_for_it(script, do):
    loud = Mode(lambda chat, generate: generate().upper())
    model = script(call("act"), "inner", "outer")
    helper = Doer(lambda: kotto.gen(str, using=[loud]))
    assert (do(kotto, "gen", str, using=[helper, loud]), last(model)) == ("OUTER", '"INNER"')


def test_a_chat_made_inside_fresh_keeps_the_history_it_is_given():
    (chat := Chat()).user("Hello.")
    saved = chat.snapshot()
    with kotto.fresh():
        assert (len(chat.history), Chat.recover(saved).history) == (0, saved.history)


def test_a_dropped_generator_leaves_its_scope_to_nobody(script):
    def request():
        with kotto.enable(Instruction("A secret.")), kotto.configure(seed=1):
            yield

    def start():
        with kotto.configure(seed=2):
            next(started := request())
            return [started]

    held = contextvars.Context().run(start)
    with kotto.configure(seed=3):
        held.clear()
        gc.collect()
        assert kotto.current_config().seed == 3


@pytest.mark.parametrize("error", [KeyboardInterrupt, SystemExit])
def test_a_script_may_raise_what_stops_an_event_loop(script, error):
    script(error(), "Still here.")
    with pytest.raises(error):
        kotto.gen(str)
    assert kotto.gen(str) == "Still here."


def test_a_scripts_function_may_be_async(script):
    script(lambda request: asyncio.sleep(0, "Later."))
    assert kotto.gen(str) == "Later."


def test_an_actors_asker_gets_what_is_no_ordinary_exception():
    async def main():
        async with kotto.Actor(lambda chat, message: pytest.fail(message)) as actor:
            await asyncio.wait_for(actor.ask("Wrong."), 30)

    with pytest.raises(pytest.fail.Exception, match="Wrong"):
        asyncio.run(main())
