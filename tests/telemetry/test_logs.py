"""A log line that is written during a generation names its run."""

import asyncio
import logging

import pytest

import kotto
from kotto import Config, use
from kotto._host.log import LOG, LoggingFor
from support.asking import KEY
from support.servers import Failure, Server, calls


class Clerk:
    @use
    def crash(self) -> None:
        raise KeyError("gone")


def test_lines_from_every_layer_name_their_own_run(caplog):
    caplog.set_level(logging.DEBUG, "kotto")
    busy = Failure(503, headers={"retry-after": "0"})

    async def one_run():
        heard = []
        with Server(busy, calls("crash"), calls("exit")) as server:
            config = Config(model="anthropic", base_url=server.url, api_key=KEY, seed=1)
            await kotto.arun(Clerk(), using=[config, kotto.Listener(heard.append)])
        return heard[0].run_id

    async def two_runs():
        return await asyncio.gather(one_run(), one_run())

    for run_id in asyncio.run(two_runs()):
        lines = [each.getMessage() for each in caplog.records if vars(each).get("run_id") == run_id]
        assert all(line.count(run_id) == 1 for line in lines)
        for said in ("takes no seed", "Asking", "Trying again", "`crash` failed"):
            assert sum(said in line for line in lines) == (3 if said == "Asking" else 1)
    assert all(each.run_id for each in caplog.records if each.name == "kotto")


@pytest.mark.parametrize("arguments", [("At 5%",), ("At %d%%", 5)])
def test_a_runs_id_is_no_format(caplog, arguments):
    with LoggingFor("10%s"):
        LOG.warning(*arguments)
    LOG.warning("Outside")
    assert caplog.messages == ["In run 10%s: At 5%", "Outside"]
    assert caplog.records[1].run_id is None
