"""Temporal's profiles, and namespaces whose payloads go through a codec."""

import asyncio
import json
from dataclasses import replace

import pytest
from temporalio.api.common.v1 import Payload
from temporalio.client import Client
from temporalio.converter import DataConverter, PayloadCodec

import kotto
from kotto.temporal import Cluster, ClusterError, _workflow
from kotto.testing import Script, call
from support.bank import Bank
from support.cluster import plan, until, waiting_in, worker_here
from support.process import command


def test_a_profile_applies_once_a_variable_names_it(server, tmp_path, monkeypatch):
    (file := tmp_path / "temporalio/temporal.toml").parent.mkdir()
    file.write_text('[profile.default]\nnamespace = "usual"\n[profile.prod]\nnamespace = "prod"\n')
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    Cluster(server.address).runs()
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", str(file))
    with pytest.raises(ClusterError, match="usual"):
        Cluster(server.address).runs()
    monkeypatch.setenv("TEMPORAL_PROFILE", "prod")
    with pytest.raises(ClusterError, match="prod"):
        Cluster(server.address).runs()
    monkeypatch.setenv("TEMPORAL_NAMESPACE", "default")
    Cluster(server.address).runs()


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (None, "which is no file"),
        ("[profile.other]\n", "the profile 'prod'"),
        ("[profile.prod]\napi_key = made-up\n", "the profile 'prod'"),
    ],
)
def test_a_profile_that_cannot_be_read_is_refused(text, told, tmp_path, monkeypatch):
    if text:
        (tmp_path / "t.toml").write_text(text)
    monkeypatch.setenv("TEMPORAL_CONFIG_FILE", str(tmp_path / "t.toml"))
    monkeypatch.setenv("TEMPORAL_PROFILE", "prod")
    with pytest.raises(kotto.UsageError, match=told) as caught:
        Cluster("127.0.0.1:1").runs()
    assert "made-up" not in str(caught.value) and caught.value.__cause__ is None


class Backwards(PayloadCodec):
    async def encode(self, payloads):
        marked = {"encoding": b"binary/backwards"}
        return [Payload(metadata=marked, data=each.SerializeToString()[::-1]) for each in payloads]

    async def decode(self, payloads):
        return [
            Payload.FromString(p.data[::-1]) if b"backwards" in p.metadata["encoding"] else p
            for p in payloads
        ]


def test_runs_behind_a_codec_are_listed_with_it_and_without(
    server, cluster, site, tmp_path, monkeypatch
):
    monkeypatch.setattr(_workflow, "MOST_BYTES", 5000)
    converter = replace(DataConverter.default, payload_codec=Backwards())
    coded = Cluster(asyncio.run(Client.connect(server.address, data_converter=converter)))
    script = Script([call("refund", cents=n) for n in (1, 2)], call("exit"))
    waiting_in(cluster, "uncoded", site.queue, plan([("refund", {"order": "uncoded"})]))
    with worker_here(coded, Bank, kotto.Config(model=script)) as queue:
        calls = waiting_in(coded, "coded", queue)
        until(lambda: [run for run in coded.runs() if run.id == "coded" and run.calls == calls])
        for each in calls:
            coded.decide("coded", each.id, kotto.Returned("x" * 30_000))
        coded.run("coded", queue)
    until(lambda: ("coded", "done") in [(run.id, run.status) for run in cluster.runs()])
    words = "kotto", "runs", "--temporal", server.address
    done = command(*words, "--output-format", "json", cwd=tmp_path)
    runs = {each["id"]: (each["status"], each["agent"]) for each in json.loads(done.stdout)}
    assert (runs["coded"], runs["uncoded"]) == (("done", "<encoded>"), ("paused", "Warehouse"))
    assert "Cannot decode 1 of the runs" in done.stderr
    with pytest.raises(ClusterError, match=r"cannot decode the run 'coded'.*payload codec"):
        cluster.events("coded")
