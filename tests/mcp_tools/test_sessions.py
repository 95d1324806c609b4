"""How long a server lives, and what happens when it is slow, dies or never starts."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import kotto
from kotto.mcp import ConnectError, Server
from kotto.testing import Script, call
from support.mcp_client import eventually, is_running, results


def agen(server, *calls):
    return kotto.agen(str, "?", using=[server, kotto.Config(model=Script(*calls, "Done."))])


def test_without_a_block_it_lives_for_one_generation(peer):
    server = peer.server()
    for count in (1, 2):
        results(server, call("echo"), call("echo"))
        assert (len(peer.noted("pids")), peer.running()) == (count, [])


def test_in_a_block_all_threads_and_loops_share_one_session(peer):
    with peer.server() as server, ThreadPoolExecutor() as pool:
        list(pool.map(lambda _: results(server, call("echo")), range(4)))
        for _ in range(2):
            asyncio.run(agen(server, call("echo")))
        with server:
            pass
        assert len(peer.running()) == 1
    assert (len(peer.noted("pids")), len(peer.called()), peer.running()) == (1, 6, [])


def test_async_callers(peer):
    async def main(server):
        await asyncio.gather(*(agen(server, call("echo")) for _ in range(3)))
        assert not peer.running()
        async with server:
            await agen(server, call("echo"))
            assert peer.running()

    asyncio.run(main(peer.server()))
    assert (len(peer.noted("pids")), peer.running()) == (2, [])


def test_a_cancelled_generation_cancels_its_call_and_stops_the_server(peer):
    async def main():
        task = asyncio.create_task(agen(peer.server(), call("stall")))
        await asyncio.to_thread(eventually, peer.called)
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled() and not peer.running()

    asyncio.run(main())


def test_a_stream_that_is_left_stops_the_server(peer):
    model = Script(call("echo"), [1, 2])
    pieces = kotto.stream(int, "?", using=[peer.server(), kotto.Config(model=model)])
    assert next(pieces) == 1 and peer.running()
    pieces.close()
    assert not peer.running()


def test_a_slow_call_times_out_and_is_cancelled(peer):
    slow, _ = results(peer.server(timeout=0.5), call("stall"), call("echo"))
    assert slow.failed and "may have taken effect" in slow.text
    assert "notifications/cancelled" in [each["method"] for each in peer.noted("messages")]


def test_a_call_in_which_the_server_dies_is_not_made_again(peer, caplog):
    lost, after = results(peer.server(), call("crash"), call("echo"))
    assert lost.failed and "may have taken effect" in lost.text and not after.failed
    assert peer.called() == ["crash", "echo"] and "status 3" in caplog.text


def test_a_server_that_died_while_idle_is_started_again(peer):
    with peer.server() as server:
        os.kill(pid := peer.running()[0], signal.SIGKILL)
        eventually(lambda: not is_running(pid))
        assert not results(server, call("echo"))[0].failed


def test_a_server_that_cannot_start_says_why_and_repeats_no_key():
    with pytest.raises(ConnectError, match=r"`no-such-server`.*no such program"):
        results(Server(["no-such-server"]))
    program = "import os, sys; sys.exit('\\x1b[2Jbad key ' + os.environ['KEY'])"
    with pytest.raises(ConnectError, match=r"(?s)bad key \[key\].*status 1") as raised:
        Server([sys.executable, "-c", program], env={"KEY": "dummy-key-1"}).__enter__()
    assert "\x1b" not in str(raised.value)


def test_a_server_that_never_answers_is_stopped(tmp_path):
    noted = tmp_path / "pid"
    silent = Server(["sh", "-c", 'echo $$ > "$0"; exec sleep 60', noted], start_timeout=0.5)
    with pytest.raises(ConnectError, match="start_timeout"):
        results(silent)
    assert not is_running(int(noted.read_text()))


def test_what_a_server_started_ends_with_it(peer):
    results(peer.server(), call("spawn"))
    assert len(peer.noted("pids")) == 2
    eventually(lambda: not peer.running(), 5)


PROGRAM = """
import json, os, sys, kotto
from kotto.testing import Script, call

def use(name):
    kotto.gen(str, "?", using=[server, kotto.Config(model=Script(call(name), "Done."))])

server = kotto.mcp.Server(json.loads(sys.argv[1])).__enter__()
if sys.argv[2] == "fork":
    if not os.fork():
        use("echo")
        server.__exit__()
        sys.exit()
    assert os.wait()[1] == 0
    use("echo")
else:
    use("block")
"""


def start(peer, how):
    words = [sys.executable, "-Werror::ResourceWarning", "-Wignore:This process", "-c", PROGRAM]
    return subprocess.Popen([*words, json.dumps(peer.command), how], stderr=subprocess.PIPE)


def test_a_forked_child_gets_its_own_server_and_the_exit_stops_the_rest(peer):
    with start(peer, "fork") as program:
        assert (program.communicate(timeout=60)[1], program.returncode) == (b"", 0)
    assert (len(peer.noted("pids")), peer.called(), peer.running()) == (2, ["echo"] * 2, [])


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL])
def test_a_stubborn_server_does_not_outlive_its_user(peer, sent):
    with start(peer, "block") as program:
        eventually(peer.called, 60)
        program.send_signal(sent)
        program.communicate(timeout=60)
    eventually(lambda: not peer.running(), 10)
