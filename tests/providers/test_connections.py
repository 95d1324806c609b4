"""The limit on requests at once, and the life of connections."""

import threading
import time

from kotto._engine import io_loop
from kotto._providers import choice
from support.asking import QUESTION, model_at
from support.servers import Broken, Server, says


def eventually(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.005)
    return condition()


def begin(server, model="compatible", **settings):
    return io_loop.submit(model_at(server, model, **settings).complete(QUESTION, None))


def test_the_limit_holds_across_models_and_for_each_server_alone():
    go = threading.Event()

    def held(_):
        go.wait(20)
        return says("Hi")

    with Server(then=held) as server, Server(says("Hi")) as other, io_loop.connections():
        futures = [begin(server, name, concurrency=3) for name in ["openai", "groq"] * 5]
        assert eventually(lambda: server.count == 3)
        assert begin(other, concurrency=1).result(20).message.text == "Hi"
        assert server.count == 3
        go.set()
        assert [future.result(20).message.text for future in futures] == ["Hi"] * 10


def test_cancelling_closes_the_connection_and_gives_up_the_place(model):
    with Server(Broken("stall", says("Hello")), says("Hi")) as server, io_loop.connections():
        running = begin(server, model, concurrency=1)
        assert eventually(lambda: server.count == 1)
        waiting = begin(server, model, concurrency=1)
        waiting.cancel()
        running.cancel()
        assert eventually(lambda: not server.connections)
        assert begin(server, model, concurrency=1).result(20).message.text == "Hi"


def test_one_connection_serves_until_it_is_released(model, stream):
    with Server(then=says("Hi", stream=stream)) as server, io_loop.connections():
        begin(server, model).result(20)
        first = set(server.connections)
        begin(server, model).result(20)
        assert len(first) == 1
        assert server.connections == first
        io_loop.submit(choice.release()).result(20)
        assert eventually(lambda: not server.connections)
        assert begin(server, model).result(20).message.text == "Hi"
