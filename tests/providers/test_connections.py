"""The limit on requests at once, and the life of connections."""

import socket
import threading

from kotto._engine.concurrency import io_loop
from kotto._providers import choice
from kotto._providers.remote import pool
from support.asking import QUESTION, eventually, model_at
from support.servers import Broken, Server, says


def begin(server, model="compatible", **settings):
    return io_loop.submit(model_at(server, model, **settings).complete(QUESTION, None))


def test_the_limit_holds_across_models_and_for_each_server_alone():
    go = threading.Event()

    def held(_):
        go.wait(20)
        return says("Hi")

    with Server(then=held) as server, Server(says("Hi")) as other:
        futures = [begin(server, name, concurrency=3) for name in ["openai", "groq"] * 5]
        assert eventually(lambda: server.count == 3)
        assert begin(other, concurrency=1).result(20).message.text == "Hi"
        assert server.count == 3
        go.set()
        assert [future.result(20).message.text for future in futures] == ["Hi"] * 10


def test_cancelling_closes_the_connection_and_gives_up_the_place(model):
    with Server(Broken("stall", says("Hello")), says("Hi")) as server:
        running = begin(server, model, concurrency=1)
        assert eventually(lambda: server.count == 1)
        waiting = begin(server, model, concurrency=1)
        waiting.cancel()
        running.cancel()
        assert eventually(lambda: not server.connections)
        assert begin(server, model, concurrency=1).result(20).message.text == "Hi"


def test_one_connection_serves_until_it_is_released(model, stream):
    with Server(then=says("Hi", stream=stream)) as server:
        begin(server, model).result(20)
        first = set(server.connections)
        begin(server, model).result(20)
        assert len(first) == 1
        assert server.connections == first
        io_loop.submit(choice.release()).result(20)
        assert eventually(lambda: not server.connections)
        assert begin(server, model).result(20).message.text == "Hi"


def test_requests_at_once_reuse_as_many_connections():
    all_here = threading.Barrier(8)

    def when_all_are_here(_):
        all_here.wait(20)
        return says("Hi")

    with Server(then=when_all_are_here) as server:
        for _ in range(3):
            for future in [begin(server) for _ in range(8)]:
                future.result(20)
    assert server.accepted == 8


def test_an_idle_connection_expires(monkeypatch):
    io_loop.submit(choice.release()).result(20)
    monkeypatch.setattr(pool, "IDLE_SECONDS", 0.05)
    with Server(then=says("Hi")) as server:
        for opened in (1, 2):
            begin(server).result(20)
            assert eventually(lambda: not server.connections)
            assert server.accepted == opened


def test_only_so_many_servers_keep_their_connections(monkeypatch):
    io_loop.submit(choice.release()).result(20)
    monkeypatch.setattr(pool, "MAX_SERVERS", 1)
    with Server(says("Hi")) as first, Server(says("Hi")) as second:
        begin(first).result(20)
        begin(second).result(20)
        assert eventually(lambda: not first.connections)
        assert second.connections


def test_a_connection_that_the_server_closed_costs_no_try():
    with Server(then=says("Hi")) as server:
        begin(server).result(20)
        next(iter(server.connections)).shutdown(socket.SHUT_RDWR)
        assert eventually(lambda: not server.connections)
        assert begin(server, retries=0).result(20).message.text == "Hi"
