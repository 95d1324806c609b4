"""A real Temporal server on loopback, workers in processes of their own, and a model for them."""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import kotto
from support.process import SCRIPTS
from support.servers import Turn

INSTALLED = Path(sys.prefix, "temporal", "bin", "temporal")
BINARY = str(INSTALLED) if INSTALLED.exists() else shutil.which("temporal")
MISSING = (
    "There is no Temporal server. `make test` installs conda-forge's temporalio-cli, if it finds"
    " micromamba, mamba or conda and that can reach the channel."
)
# By default the server looks for new tasks 20 times a second, which is most of a short step.
HURRIED = ["history.transferProcessorMaxPollRPS=1000", "history.timerProcessorMaxPollRPS=1000"]
# It also takes up to a minute to delete an execution that has just closed.
HURRIED += [f'history.{each}ProcessorUpdateAckInterval="1s"' for each in ("transfer", "visibility")]


def until(condition, seconds=60):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"not so after {seconds} seconds"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Process(AbstractContextManager):
    """A program with a scratch home and none of the machine's settings. It can be started again."""

    def __init__(self, words, folder, name, ready, env=None):
        self._words, self._folder, self._ready = list(map(str, words)), folder, ready
        self._log = folder / f"{name}.log"
        self._env = {"HOME": str(folder), "PATH": os.defpath, "KOTTO_MODEL": "local", **(env or {})}

    @property
    def output(self):
        return self._log.read_text("utf-8")

    def start(self):
        with self._log.open("w") as log:
            self.child = subprocess.Popen(
                self._words,
                cwd=self._folder,
                env=self._env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        return self

    def wait(self):
        until(lambda: self._ready in self.output or self.child.poll() is not None)
        assert self.child.poll() is None, self.output
        return self

    def kill(self):
        self.child.kill()
        self.child.wait()

    def __enter__(self):
        try:
            return self.start().wait()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()


def temporal(folder, settings=HURRIED):
    """Return a server that keeps its data in the folder. Its `address` outlasts a restart."""
    port = free_port()
    words = [BINARY, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port]
    words += ["--db-filename", "temporal.db", "--sqlite-pragma", "journal_mode=WAL"]
    words += [word for each in settings for word in ("--dynamic-config-value", each)]
    server = Process(words, folder, "server", f":{port}", {"TEMPORAL_VERSION_CHECK_DISABLED": "1"})
    server.address = f"127.0.0.1:{port}"
    return server


def worker(folder, name, file, address, model, *more, env=None):
    """Return a `kotto worker` that asks the scripted `model`."""
    words = [SCRIPTS / "kotto", "worker", file, "--temporal", address, *more]
    words += ["--model", "compatible:test", "--base-url", model.url]
    return Process(words, folder, name, "Working on", env)


@contextmanager
def worker_here(cluster, factory, *using, queue=None):
    """Serve a queue from a thread of this process, and give the queue's name."""
    queue, stop = queue or os.urandom(4).hex(), Future()

    async def work():
        worker = asyncio.create_task(cluster.aserve(queue, factory, using=using))
        await asyncio.wrap_future(stop)
        worker.cancel()
        await asyncio.wait([worker])

    with ThreadPoolExecutor() as pool:
        pool.submit(asyncio.run, work())
        try:
            yield queue
        finally:
            stop.set_result(None)


def waiting_in(cluster, *asked):
    """Return the calls that a run pauses with."""
    try:
        value = cluster.run(*asked)
    except kotto.Paused as paused:
        return paused.calls
    raise AssertionError(f"the run did not pause, and gave {value!r}")


def plan(*turns):
    """Return an input that tells `follow_plan` its turns, each a list of (name, arguments)."""
    return "Plan: " + json.dumps(turns)


def follow_plan(request):
    """Answer from the request alone, so that it does not matter who asks, or how often."""
    messages = request.body["messages"]
    text = next(m["content"] for m in messages if "Plan: " in str(m["content"]))
    turns = json.JSONDecoder().raw_decode(text.partition("Plan: ")[2])[0]
    turn = turns[sum(each["role"] == "assistant" for each in messages)]
    return Turn(text=turn) if isinstance(turn, str) else Turn(calls=turn)
