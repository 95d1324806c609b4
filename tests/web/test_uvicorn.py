"""The example, deployed: a real server, a frozen manifest and a read-only folder."""

import os
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from types import SimpleNamespace

import httpx2
import pytest

from support.process import REPOSITORY, SCRIPTS, command
from support.servers import Broken, Failure, Server, calls

KEY = "sk-made-up-0123456789abcdef"


def files(top):
    return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in top.rglob("*")}


@contextmanager
def deployed(top, *, changed="", **env):
    """Built in one place and served from another. Root can write anyway, so files are compared."""
    for folder in ("build", "home"):
        (top / folder).mkdir()
    shutil.copy(REPOSITORY / "examples/serve.py", top / "build")
    out_dir = ["--out-dir", env["KOTTO_MANIFEST_DIR"]] if "KOTTO_MANIFEST_DIR" in env else []
    assert command("kottoc", "build", ".", *out_dir, cwd=top / "build").returncode == 0
    app = (top / "build").rename(top / "app")
    with (app / "serve.py").open("a") as source:
        source.write(changed)
    for path in files(top):
        path.chmod(0o555)
    before = files(top)
    with Server() as model, socket.create_server(("127.0.0.1", 0)) as listener:
        env |= {"HOME": str(top / "home"), "KOTTO_FROZEN": "1", "PYTHONDONTWRITEBYTECODE": "1"}
        env |= {"KOTTO_MODEL": "openai", "OPENAI_BASE_URL": model.url, "OPENAI_API_KEY": KEY}
        with subprocess.Popen(
            [SCRIPTS / "uvicorn", "serve:app", "--lifespan=on", f"--fd={listener.fileno()}"],
            cwd=app,
            env=os.environ | env,
            pass_fds=[listener.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            address = listener.getsockname()
            client = httpx2.Client(base_url="http://{}:{}".format(*address), timeout=60)
            try:
                yield SimpleNamespace(model=model, client=client, address=address, process=process)
            finally:
                client.close()
                process.kill()
    assert files(top) == before


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with deployed(tmp_path_factory.mktemp("deployment")) as site:
        yield site


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_request_is_answered(site):
    site.model.steps += [calls("look_up", order=1002), calls("reply", text="Due on Friday.")]
    answer = site.client.post("/", content="Where is 1002?", headers={"cookie": "hush"})
    assert (answer.status_code, answer.text) == (200, "Due on Friday.")
    sent = str(site.model.bodies[-1])
    assert "Where is 1002?" in sent
    assert "on its way" in sent
    assert "hush" not in sent


def test_the_factory_answers_by_itself(site):
    count = site.model.count
    assert site.client.get("/").status_code == site.client.head("/").status_code == 405
    assert site.model.count == count


def test_too_long_a_body_is_refused_before_it_is_sent(site):
    with socket.create_connection(site.address, timeout=60) as connection:
        connection.sendall(b"POST / HTTP/1.1\r\nhost: a\r\ncontent-length: 1000001\r\n\r\n")
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_a_client_that_leaves_cancels_the_run(site):
    site.model.steps.append(Broken("stall"))
    count = site.model.count
    with socket.create_connection(site.address, timeout=60) as connection:
        connection.sendall(b"POST / HTTP/1.1\r\nhost: a\r\ncontent-length: 2\r\n\r\nHi")
        wait_until(lambda: site.model.count > count)
    wait_until(lambda: not site.model.connections)
    assert site.client.get("/").status_code == 405
    assert site.model.count == count + 1


def test_from_a_manifest_folder_with_a_failure_and_an_orderly_end(tmp_path):
    with deployed(tmp_path, KOTTO_MANIFEST_DIR="manifests") as site:
        site.model.steps.append(Failure(401, f"The key {KEY} is wrong."))
        answer = site.client.post("/", content="Hi")
        site.process.send_signal(signal.SIGINT)
        log = site.process.communicate(timeout=60)[1]
    assert (answer.status_code, answer.json()) == (502, {"error": "Bad Gateway"})
    assert "AuthenticationError" in log
    assert KEY not in log
    assert "Application shutdown complete" in log


def test_a_stale_manifest_stops_the_start(tmp_path):
    with deployed(tmp_path, changed="LATER = 1\n") as site:
        log = site.process.communicate(timeout=60)[1]
        assert site.process.returncode
    assert "is stale" in log
    assert "kottoc build" in log
