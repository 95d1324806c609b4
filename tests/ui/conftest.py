import json
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest

import kotto
from support import postgres as rig
from support.front_ends import Streaming, serving

HERE = Path(__file__).parent
NODE = Path(sys.prefix, "node")
NO_NODE = "The clients are not installed. `make test` installs them, if it finds Node.js and npm."
NUMBERS = count()


@pytest.fixture(scope="session")
def node():
    if not (NODE / "node").exists():
        pytest.skip(NO_NODE)
    words, pipe = [NODE / "node", HERE / "clients.mjs", NODE], subprocess.PIPE
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, encoding="utf-8") as process:
        yield process
        process.kill()


class Client:
    """A real client. Each method of clients.mjs returns what the client then holds."""

    def __init__(self, node, protocol, url, thread, user):
        self._node, self._id = node, next(NUMBERS)
        self.open(protocol, {"url": url, "thread": thread, "headers": {"x-user": user}})

    def __getattr__(self, method):
        return partial(self._do, method)

    def send(self, text, id=None, image=None, **more):
        return self._do("send", text, id or f"m{next(NUMBERS)}", image, **more)

    def _do(self, method, *args, waits=True):
        waits &= method != "look"
        command = {"client": self._id, "method": method, "args": args, "waits": waits}
        print(json.dumps(command), file=self._node.stdin, flush=True)
        view = json.loads(self._node.stdout.readline())
        assert "crash" not in view, view["crash"]
        assert (view["warnings"], view.get("loops", False)) == ([], False)
        view["steps"] = [(each["name"], each["status"]) for each in view["calls"]]
        return SimpleNamespace(**{"status": None} | view)


@pytest.fixture(scope="session")
def postgres():
    if not rig.INSTALLED:
        pytest.skip(rig.MISSING)
    with rig.Postgres() as server:
        yield server


@pytest.fixture
def location(request, tmp_path):
    on_postgres = getattr(request, "param", "") == "postgres"
    return request.getfixturevalue("postgres").new_schema() if on_postgres else tmp_path / "runs.db"


@pytest.fixture
def site(location, monkeypatch):
    """A shop and its model. `start` starts a worker, and `rights` holds the session's settings."""
    monkeypatch.syspath_prepend(HERE)
    from ui_agents import Shop

    site = SimpleNamespace(shop=Shop(), model=Streaming(), journal=kotto.Journal(location))
    site.rights, site.more = {}, []

    def session(request):
        if not (user := request.header("x-user")):
            return kotto.Response("Sign in.", 401)
        using = [site.shop, kotto.Config(model=site.model), site.more]
        return kotto.ui.Session(owner=user, using=using, **site.rights)

    def start(**limits):
        app, stack = kotto.ui.app(session, kotto.Journal(location), **limits), ExitStack()
        workers.enter_context(stack)
        url = stack.enter_context(serving(app))
        http = httpx2.Client(base_url=url, headers={"x-user": "ana"}, timeout=60)
        return SimpleNamespace(url=url, http=stack.enter_context(http), stop=stack.close, app=app)

    site.start, site.session = start, session
    site.statuses = lambda: [run.status for run in site.journal.runs()]
    with ExitStack() as workers:
        yield site
        site.shop.release.set()


@pytest.fixture
def worker(site):
    return site.start()


@pytest.fixture(params=["ag-ui", "vercel"])
def protocol(request):
    return request.param


@pytest.fixture
def connect(node, protocol):
    return lambda worker, thread="t", user="ana": Client(node, protocol, worker.url, thread, user)


@pytest.fixture
def client(connect, worker):
    return connect(worker)
