import os
from contextlib import ExitStack

import pytest

from kotto.temporal import Cluster
from support import cluster as rig
from support.process import REPOSITORY, write_files
from support.servers import Server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    if not rig.BINARY:
        pytest.skip(rig.MISSING)
    with rig.temporal(tmp_path_factory.mktemp("temporal")) as running:
        yield running


@pytest.fixture(scope="session")
def cluster(server):
    return Cluster(server.address)


@pytest.fixture(scope="session")
def hasty(server):
    """A cluster that soon gives up on a worker."""
    return Cluster(server.address, heartbeat_timeout=3)


class Site:
    """A queue with its workers, their model, and the world that their tools act on."""

    KEY = "sk-only-on-the-workers"

    def __init__(self, folder, address, stack):
        self.folder, self.address, self._stack = folder, address, stack
        self.queue = os.urandom(4).hex()
        self.model = stack.enter_context(Server(then=rig.follow_plan))
        self.workers = []
        source = (REPOSITORY / "tests/support/warehouse.py").read_text("utf-8")
        source += f"\n\nagent = lambda: [Warehouse(), kotto.Config(api_key={self.KEY!r})]\n"
        write_files(folder, {"warehouse.py": source, "world": ""})

    def hire(self, count=1):
        env = {"PYTHONPATH": str(REPOSITORY / "tests")}
        for _ in range(count):
            name, queue = f"worker-{len(self.workers)}", ("--queue", self.queue)
            worker = rig.worker(
                self.folder, name, "warehouse.py", self.address, self.model, *queue, env=env
            )
            self.workers.append(worker.start())
            self._stack.callback(worker.kill)
        return [each.wait() for each in self.workers[-count:]]

    def did(self, what):
        """Return the id of the process for each time that this was done."""
        lines = map(str.split, (self.folder / "world").read_text().splitlines())
        return [int(pid) for name, pid in lines if name == what]

    def hold(self, what):
        (file := self.folder / f"hold-{what}").touch()
        return file

    def worker_in(self, what):
        pid = rig.until(lambda: self.did(what))[-1]
        return next(each for each in self.workers if each.child.pid == pid)


@pytest.fixture
def new_site(tmp_path):
    with ExitStack() as stack:
        yield lambda address: Site(tmp_path, address, stack)


@pytest.fixture(scope="session")
def site(server, tmp_path_factory):
    """Two workers that no test may end."""
    with ExitStack() as stack:
        shared = Site(tmp_path_factory.mktemp("site"), server.address, stack)
        shared.hire(2)
        yield shared
