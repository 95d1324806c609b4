"""The MCP inspector, conformance suite and `everything` server. It is run only when named.

With Node 22, in a folder of your choice:

npm install @modelcontextprotocol/{conformance@0.1.16,inspector@2.12.0,server-everything}
PYTEST_NODE_PATH="FOLDER/node_modules/.bin:$PATH" pytest tests/mcp_tools/check_node_peers.py
"""

import json
import os
import subprocess

import pytest

import kotto
from kotto.testing import call
from support import conformance
from support.mcp_client import results
from support.process import SCRIPTS

SERVE = [str(SCRIPTS / "kotto"), "serve", conformance.__file__]
# The others need what kotto does not serve: prompts, logging, sampling, audio, forms,
# subscriptions, resumed streams, or resources at the suite's own addresses.
SCENARIOS = [
    *("server-initialize", "ping", "dns-rebinding-protection", "server-sse-multiple-streams"),
    *("tools-list", "tools-call-simple-text", "tools-call-image", "tools-call-error"),
    *("tools-call-embedded-resource", "tools-call-mixed-content", "resources-list"),
    *("json-schema-2020-12", "tools-call-with-progress"),
]


@pytest.fixture(autouse=True)
def node(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", os.environ["PYTEST_NODE_PATH"])
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    env = {**os.environ, "HOME": str(tmp_path_factory.mktemp("home"))}
    with subprocess.Popen([*SERVE, "--http", "0"], stderr=subprocess.PIPE, env=env) as server:
        try:
            yield server.stderr.readline().decode().split()[-1]
        finally:
            server.terminate()


def output(*words):
    done = subprocess.run(words, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_conformance(url, scenario):
    said = output("conformance", "server", "--url", url, "--scenario", scenario)
    assert "0 failed, 0 warnings" in said and "Passed: 0/" not in said, said


@pytest.mark.parametrize("era", ["legacy", "modern"])
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_the_inspector_calls_a_tool(url, transport, era):
    target = SERVE if transport == "stdio" else [url]
    asked = ["--method", "tools/call", "--tool-name", "add", "--tool-arg", "a=2", "b=3"]
    said = output("mcp-inspector", "--cli", *target, "--protocol-era", era, *asked)
    assert json.loads(said)["structuredContent"] == {"total": 5}


def test_the_everything_server(tmp_path, caplog):
    options = {"pin": tmp_path / "everything.mcp.json", "env": {"GIVEN": "yes"}}
    events = []
    with kotto.mcp.Server(["mcp-server-everything", "stdio"], **options) as server:
        pinned = json.loads(options["pin"].read_bytes())["tools"]
        assert len(kotto.tools(server)) == len(pinned) and not caplog.text
        added, picture, weather, links, resource, slow, env = told = results(
            [server, kotto.Listener(events.append)],
            call("get-sum", a=2, b=3),
            call("get-tiny-image"),
            call("get-structured-content", location="Chicago"),
            call("get-resource-links", count=2),
            call("get-resource-reference", resourceType="Blob", resourceId=1),
            call("trigger-long-running-operation", duration=1, steps=2),
            call("get-env"),
        )
    steps = [each.done for each in events if isinstance(each, kotto.events.CallProgress)]
    assert steps == [1, 2]
    assert [each.text for each in told if each.failed] == []
    assert "5" in added.text and "<image 1>" in picture.text and "completed" in slow.text
    assert json.loads(weather.text).keys() == {"temperature", "conditions", "humidity"}
    assert links.text.count('"uri"') == 2 and "<document 1" in resource.text
    assert json.loads(env.text).keys() == {"GIVEN", "HOME", "PATH"}
    # A second process must agree with the pin that the first one wrote.
    assert kotto.tools(kotto.mcp.Server(["mcp-server-everything", "stdio"], **options))


def test_the_everything_servers_resources():
    with kotto.mcp.Server(["mcp-server-everything", "stdio"], only=[], resources=True) as server:
        list_resources, read_resource = kotto.tools(server)
        listed = list_resources.call()
        assert read_resource.call({"uri": listed[0]["uri"]})["text"] and "uriTemplate" in listed[-1]
