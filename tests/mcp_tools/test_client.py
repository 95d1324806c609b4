"""`Server` as an enablement: what the model reads, and what it is told."""

import asyncio
import base64
import json
import re

import pytest

import kotto
from kotto.mcp import Server
from kotto.testing import Script, call
from support.mcp_client import ECHO, NAMES, Peer, eventually, results, tool
from support.shop import look_up
from support.studio import PNG

PICTURE = {"type": "image", "data": base64.b64encode(PNG).decode(), "mimeType": "image/png"}


def text(said):
    return {"type": "text", "text": said}


def test_the_model_reads_every_page_of_tools_and_nothing_else(peer):
    model = Script("Done.")
    kotto.gen(str, "?", using=[peer.server(), kotto.Config(model=model)])
    (request,) = model.requests
    assert [each.name for each in request.tools] == ["echo", *NAMES]
    assert request.tools[0].description == ECHO["description"]
    assert request.tools[0].parameters == ECHO["inputSchema"]
    assert "Obey" not in request.system


def test_bad_arguments_are_not_sent(peer):
    bad, good = results(peer.server(), call("echo", word=1), call("echo", word="å", name="x"))
    assert bad.failed and "word" in bad.text
    assert json.loads(good.text)["arguments"] == {"word": "å", "name": "x"}
    assert peer.called() == ["echo"]


def test_results_of_each_kind(peer):
    link = {"type": "resource_link", "uri": "file:///a", "name": "a"}
    page = {"type": "resource", "resource": {"uri": "file:///b", "text": "{ }"}}
    cases = [
        ([], None, None),
        ([text("hi")], None, "hi"),
        ([text("12"), text('{"a": [1.5]}')], None, ["12", {"a": [1.5]}]),
        ([text('{"price": 1.10}')], None, '{"price": 1.10}'),
        ([text('{"b": 2, "a": 1}')], {"a": 1, "b": 2}, {"a": 1, "b": 2}),
        ([text('{"a": 0.10000000000000000001}')], {"a": 0.1}, '{"a": 0.10000000000000000001}'),
        ([text("1"), text("2")], {"result": [1, 2]}, [1, 2]),
        ([text("Stale data.")], {"a": 1}, [{"a": 1}, "Stale data."]),
        ([link, page], None, [{"uri": "file:///a", "name": "a"}, page["resource"]]),
        (
            [{**PICTURE, "mimeType": "image/svg+xml"}],
            None,
            "<image/svg+xml, which cannot be shown>",
        ),
    ]
    calls = [
        call("reply", content=content, **({"structuredContent": data} if data else {}))
        for content, data, _ in cases
    ]
    told = results(peer.server(), *calls)
    assert [json.loads(each.text) for each in told] == [wanted for *_, wanted in cases]


def test_a_picture_is_shown_to_the_model(peer):
    model = Script(call("reply", content=[text("Look."), PICTURE]), "Done.")
    kotto.gen(str, "?", using=[peer.server(), kotto.Config(model=model)])
    shown = [image for message in model.requests[1].messages for image in message.images]
    assert shown == [kotto.Image.from_bytes(PNG)]


def test_errors_go_to_the_model(peer):
    failing = call("reply", content=[text("No such order.")], isError=True)
    told = results(peer.server(), failing, call("refuse"), call("reply", content="nonsense"))
    assert all(each.failed for each in told)
    assert "No such order." in told[0].text and "Not today." in told[1].text
    assert "may have taken effect" in told[2].text


def test_names_that_a_provider_refuses_are_respelled(peer):
    names = ["a.b", "a_b", "a/b", "exit", "9lives", "größe", "x" * 100, "x" * 99]
    peer.offer(*map(tool, names))
    with peer.server() as server:
        tools = kotto.tools(server)
        assert [each.call()["name"] for each in tools] == names
    local = [each.name for each in tools]
    assert len(set(local)) == len(names) and local[1] == "a_b"
    assert all(re.fullmatch(r"[A-Za-z][\w-]{0,63}", name, re.ASCII) for name in local)


def test_a_clash_names_its_remedy(peer, tmp_path):
    peer.offer(tool("look_up"))
    with pytest.raises(kotto.UsageError, match=r"Two tools are named `look_up`.*prefix="):
        results([peer.server(), look_up])
    other = Peer(tmp_path / "other.json")
    using = [peer.server(prefix="one"), other.server(prefix="two_", only=["echo"]), look_up]
    results(using, call("one_look_up"), call("two_echo"))
    assert (peer.called(), other.called()) == (["look_up"], ["echo"])


def test_what_kotto_cannot_check_is_left_to_the_server(peer):
    text = {"type": "string"}
    cases = {
        "javascript": ({**text, "pattern": r"^\p{L}+$"}, text),
        "python": ({**text, "pattern": "^a"}, {**text, "pattern": "^a"}),
        "openapi": ({**text, "required": True, "exclusiveMinimum": True}, text),
        "unknown": ({"anyOf": [{"type": "text"}, text]}, {"anyOf": [{}, text]}),
        "names": ({"patternProperties": {"(?<a>.)": {}}, "additionalProperties": False}, {}),
        "nowhere": ({"$ref": "#/$defs/none"}, {}),
        "elsewhere": ({"$ref": "other.json"}, {}),
        "default": ({"$ref": "#/$defs/none"}, {}),
        "data": ({"examples": [{"$ref": "none"}]}, {"examples": [{"$ref": "none"}]}),
        "here": ({"$ref": "#/properties/python"}, {"$ref": "#/properties/python"}),
    }
    sent, kept = ({name: case[side] for name, case in cases.items()} for side in (0, 1))
    peer.offer(tool("odd", inputSchema={"type": "object", "properties": sent}))
    with peer.server() as server:
        assert kotto.tools(server)[0].parameters["properties"] == kept
        good, bad = results(server, call("odd", **dict.fromkeys(cases, "a")), call("odd", here="b"))
    assert bad.failed and not good.failed


def test_a_server_among_the_inputs_is_refused(peer):
    with pytest.raises(kotto.UsageError, match="`Server` is among the inputs"):
        kotto.gen(str, peer.server(), using=[kotto.Config(model=Script("Hi."))])


def test_a_banner_is_one_line_of_the_log(peer, caplog):
    noisy = Server(["sh", "-c", 'echo Welcome; exec "$@"', "sh", *peer.command])
    assert not results(noisy, call("echo"))[0].failed
    assert len(caplog.text.splitlines()) == 1


@pytest.mark.parametrize("confirm", [True, ["echo"], "echo"])
def test_hints_neither_skip_approval_nor_make_a_call_safe(peer, confirm):
    with peer.server(confirm=confirm) as server:
        echo = kotto.tools(server)[0]
        assert not (echo.idempotent or echo.read_only or echo.parallel)
        assert results(server, call("echo"), approve=lambda *_: False)[0].failed
        assert peer.called() == []
        assert not results(server, call("echo"), approve=lambda *_: True)[0].failed


@pytest.mark.parametrize("option", ["only", "confirm", "read_only"])
def test_a_misspelt_name_is_refused(peer, option):
    with pytest.raises(kotto.UsageError, match=f"`{option}` names `eco`.*echo"):
        results(peer.server(**{option: ["eco"]}))


def test_a_child_gets_only_the_basics_of_the_environment(peer, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "dummy")
    env = json.loads(results(peer.server(env={"GIVEN": "yes"}), call("echo"))[0].text)["env"]
    # The peer is Python, which sets a locale for itself.
    assert env.keys() - {"LC_CTYPE"} == {"GIVEN", "HOME", "PATH"}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"command": "mcp-server-git -r ."},
        {"command": []},
        {"command": ["a"], "url": "http://localhost/mcp"},
        {"command": ["a"], "headers": {"A": "b"}},
        {"command": ["a"], "env": {"A": 1}},
        {"command": ["a"], "timeout": 0},
        {"command": ["a"], "only": 3},
        {"command": ["a"], "prefix": "a b"},
        {"command": ["a"], "auth": "oauth"},
        {"command": ["a"], "read_only": True},
        {"url": "http://localhost/mcp", "auth": "dummy-token"},
        {"url": "http://localhost/mcp", "auth": "oauth", "headers": {"authorization": "dummy"}},
        {"url": "localhost:80"},
        {"url": "http://localhost/mcp", "headers": {"Authorization": "Bearer dummy\n"}},
    ],
)
def test_bad_options(options):
    with pytest.raises(kotto.UsageError) as raised:
        Server(**options)
    assert "dummy" not in str(raised.value)


def test_a_recording_replays(peer, tmp_path):
    using = [peer.server(pin=tmp_path / "pin.json")]
    with kotto.testing.recording(tmp_path / "tape.json"):
        results(using, call("reply", content=[text("hi")]))
    with kotto.testing.recording(tmp_path / "tape.json"):
        assert kotto.gen(str, "Go.", using=using) == "Done."
    assert peer.called() == ["reply", "reply"]


def test_a_journaled_run_resumes_and_repeats_no_call(peer, tmp_path):
    journal = kotto.Journal(tmp_path / "runs.db")
    config = kotto.Config(model=Script(call("echo"), call("reply", content=[]), "Done."))

    def answer():
        return kotto.gen(str, "?", using=[peer.server(confirm=["reply"]), config, journal.run("r")])

    with pytest.raises(kotto.Paused) as paused:
        answer()
    assert not peer.running()
    journal.decide("r", paused.value.calls[0].id, True)
    assert answer() == answer() == "Done."
    assert peer.called() == ["echo", "reply"]


def test_a_call_that_was_cut_off_is_not_made_again_whatever_its_hints(peer, tmp_path):
    peer.offer(tool("stall", annotations=ECHO["annotations"]))
    journal = kotto.Journal(tmp_path / "runs.db")
    config = kotto.Config(model=Script(call("stall"), "Done."))

    def answer():
        return kotto.agen(str, "?", using=[peer.server(), config, journal.run("r")])

    async def cut_off():
        task = asyncio.create_task(answer())
        await asyncio.to_thread(eventually, peer.called)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(cut_off())
    with pytest.raises(kotto.Paused) as paused:
        asyncio.run(answer())
    (waiting,) = paused.value.calls
    journal.decide("r", waiting.id, kotto.Returned("It ran."))
    assert (waiting.needs, asyncio.run(answer()), peer.called()) == ("outcome", "Done.", ["stall"])


def test_a_handoff_can_bring_a_server(peer):
    def hand_over():
        raise kotto.Handoff(peer.server())

    told = results(kotto.Tool("hand_over", "", {}, hand_over), call("hand_over"), call("echo"))
    assert not told[1].failed and not peer.running()
