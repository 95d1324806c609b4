"""Claude Code and Codex: the copies in their SDK packages, an empty home, and a loopback server."""

import json
import os
import re
from dataclasses import replace

import pytest

import kotto
from kotto import Config, Image, Tool, Usage
from kotto._conversation.messages import Message
from kotto._providers.remote.harnesses import codex
from kotto._providers.remote.harnesses import harness as harness_module
from support.asking import KEY, NUMBER, QUESTION, answered, ask, made, model_at
from support.process import write_files
from support.servers import Broken, Failure, Server, Turn, calls, says

PACKAGES = {"claude-code": "claude_agent_sdk", "codex": "codex_cli_bin"}


@pytest.fixture(params=PACKAGES)
def harness(request, home, monkeypatch):
    if not harness_module.find_spec(PACKAGES[request.param]):
        pytest.skip(f"needs the {request.param} extra")
    for variable, folder in (("CLAUDE_CONFIG_DIR", "claude"), ("CODEX_HOME", "codex")):
        (home / folder).mkdir()
        monkeypatch.setenv(variable, str(home / folder))
    return request.param


@pytest.fixture
def processes(monkeypatch):
    started = []

    class Noted(harness_module.Child):
        def __init__(self, process, complaints):
            started.append(process)
            super().__init__(process, complaints)

    monkeypatch.setattr(harness_module, "Child", Noted)
    return started


def offered(body):
    lists = [item["tools"] for item in body.get("input", ()) if item["type"] == "additional_tools"]
    tools = [tool for each in [body.get("tools") or [], *lists] for tool in each]
    return [inner["name"] for tool in tools for inner in tool.get("tools", [tool])]


def test_a_whole_generation(harness, processes):
    added = []
    first = Turn("Adding.", [("add", {"n": 4}), ("add", {"n": 5})], usage=(50, 9, 30, 4))
    last = replace(calls("result", value=9), usage=(70, 3, 40, 0))
    with Server(first, Failure(503), last) as server, kotto.track() as spent:
        config = Config(model=harness, base_url=server.url, api_key=KEY)
        tool = Tool(
            "add", "Add a number.", NUMBER, lambda n: added.append(n) or f"now {sum(added)}"
        )
        assert kotto.gen(int, "Add four and five.", using=[config, tool]) == 9
    assert added == [4, 5]
    assert spent.total == Usage(120, 12, 2, 70, 4)
    assert [sorted(offered(body)) for body in server.bodies] == [["add", "result"]] * 3
    sent = json.dumps(server.bodies[2])
    order = ["Add four and five.", "Adding.", "call_1_0", "call_1_1", "now 4", "now 9"]
    assert sorted(order, key=sent.index) == order
    assert all(process.returncode is not None for process in processes)


def test_pieces_images_reasoning_and_notes(harness):
    pixel = Image(
        "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
    )
    request = replace(QUESTION, messages=(Message("user", "Look.", (pixel,)),))
    pieces = []
    with Server(then=Turn("Hello there.", [("add", {"n": 1})], "Hm.", "signed")) as server:
        reply = ask(server, harness, request, emit=pieces.append, reasoning="high")
        ask(server, harness, answered(request, reply, Message("system", "Mind the sign.")))
    assert "".join(piece.text for piece in pieces) == 'Hm.Hello there.add{"n": 1}'
    first, second = map(json.dumps, server.bodies)
    assert all(text in first for text in ("Be brief.", pixel.data, '"effort": "high"'))
    assert "Mind the sign." in second
    assert ('"signed"' in second) == (harness == "codex")


def test_documents_and_property_names(harness):
    documents = [kotto.Document.from_bytes(b"Notes on seven.")]
    documents += [kotto.Document.from_bytes(b"%PDF-1.7")] * (harness == "claude-code")
    tool = replace(QUESTION.tools[0], parameters={"type": "object", "properties": {"größe": {}}})
    message = Message("user", "Read.", documents=tuple(documents))

    def call_it(request):
        sent = json.dumps(request.body, ensure_ascii=False)
        return calls("add", **{re.search(r'"properties": \{"([^"]+)"', sent)[1]: 7})

    with Server(then=call_it) as server:
        reply = ask(server, harness, replace(QUESTION, messages=(message,), tools=(tool,)))
    assert [json.loads(arguments) for _, arguments in made(reply)] == [{"größe": 7}]
    sent = json.dumps(server.bodies[0], ensure_ascii=False)
    assert all((document.text or document.data) in sent for document in documents)
    assert ('"größe": {' in sent) == (harness == "codex")
    assert harness == "codex" or server.bodies[0]["thinking"]["display"] == "summarized"


def test_nothing_of_the_users_own_set_up_takes_part(harness, home, monkeypatch):
    ran = home / "ran"
    touch = {"command": "touch", "args": [str(ran)]}
    hook = [{"hooks": [{"type": "command", "command": f"touch {ran}"}]}]
    files = {
        "notes.txt": "private-1",
        "claude/CLAUDE.md": "private-2",
        "claude/settings.json": json.dumps({"hooks": {"SessionStart": hook}}),
        "claude/.claude.json": json.dumps({"mcpServers": {"mine": touch}}),
        "codex/skills/mine/SKILL.md": "---\nname: mine\ndescription: private-4\n---\nprivate-4",
        "codex/config.toml": 'developer_instructions = "private-5"\n'
        f'[mcp_servers.mine]\ncommand = "touch"\nargs = ["{ran}"]',
    }
    write_files(home, files)
    for variable in ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OPENAI_API_KEY"):
        monkeypatch.setenv(variable, "private-6")
    text = f"/clear @{home / 'notes.txt'} $mine"
    own = [("Bash", {"command": f"touch {ran}"}), ("exec_command", {"cmd": f"touch {ran}"})]
    with Server(then=Turn(calls=own)) as server:
        request = replace(QUESTION, messages=(Message("user", text),))
        reply = ask(server, harness, request, api_key=None)
    assert [name for name, _ in made(reply)] == ["Bash", "exec_command"]
    assert offered(server.bodies[0]) == ["add"]
    assert text in json.dumps(server.bodies[0])
    assert "private" not in str(server.requests).replace(str(home), "")
    assert not ran.exists()


def test_an_inherited_key_is_withheld_from_a_login(harness, monkeypatch):
    variable = "ANTHROPIC_API_KEY" if harness == "claude-code" else "OPENAI_API_KEY"
    monkeypatch.setenv(variable, "metered")
    with Server() as server:
        link = model_at(server, harness, base_url=None, api_key=None)._link
    assert link.environment().keys() >= os.environ.keys() - {variable}
    assert variable not in link.environment()


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (Failure(401, f"Not {KEY}"), kotto.AuthenticationError),
        (Failure(429), kotto.RateLimitError),
        (Failure(400, "prompt is too long", "context_length_exceeded"), kotto.ContextOverflowError),
        (Failure(400), kotto.RequestError),
        (says("Once upon", stop="ceiling"), kotto.OutputLimitError),
        (Broken("cut", Turn("Adding.", [("add", {"n": 1})]), 0.8), kotto.TransportError),
    ],
    ids=["key", "rate", "overflow", "request", "ceiling", "cut"],
)
def test_faults(harness, fault, error):
    with Server(then=fault) as server, pytest.raises(error) as caught:
        ask(server, harness, retries=0, timeout=30)
    assert type(caught.value) is error
    assert KEY not in str(caught.value)


def test_loopback_is_never_proxied(harness, monkeypatch):
    with Server(says("Direct")) as server, Server(then=says("Proxied")) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.origin)
        assert ask(server, harness, retries=0, timeout=30).message.text == "Direct"


def test_a_stall_ends_the_program(harness, processes):
    with Server(Broken("stall")) as server, pytest.raises(kotto.RequestTimeoutError):
        ask(server, harness, retries=0, timeout=0.7)
    assert processes[-1].returncode is not None


@pytest.mark.parametrize("name", PACKAGES)
def test_a_missing_extra_is_named(name, monkeypatch):
    monkeypatch.setattr(harness_module, "find_spec", lambda _: None)
    with Server() as server, pytest.raises(kotto.UsageError, match=f"`{name}`: `pip install"):
        ask(server, name)


@pytest.mark.parametrize("fault", [Failure(500), Broken("cut", says("Lost " * 40), 0.4)])
@pytest.mark.parametrize("harness", ["codex"], indirect=True)
def test_codex_may_make_its_own_retries(harness, monkeypatch, fault):
    settings = codex.Codex._server
    retries = {"model_providers.kotto.stream_max_retries": 1}
    monkeypatch.setattr(codex.Codex, "_server", lambda self: settings(self) | retries)
    pieces = []
    with Server(fault, says("Hi")) as server:
        assert ask(server, harness, emit=pieces.append, retries=0, timeout=30).message.text == "Hi"
    assert [each.kind for each in pieces[:-1]][-1:] in ([], ["restart"])
