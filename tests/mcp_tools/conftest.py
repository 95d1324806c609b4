import pytest

from support.mcp_client import Peer, eventually
from support.mcp_http import HttpPeer


@pytest.fixture
def peer(tmp_path):
    """A server on stdio. No test may leave one of its processes behind."""
    peer = Peer(tmp_path / "peer.json")
    yield peer
    eventually(lambda: not peer.running(), 5)


@pytest.fixture
def web():
    """A legacy server on HTTP."""
    peer = HttpPeer()
    yield peer
    peer.stop()
