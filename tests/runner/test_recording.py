import asyncio
from contextlib import closing

import pytest

import kotto
from kotto import Config, Instruction
from kotto._render import wording
from kotto.testing import Script, call, recording
from support.servers import Server, calls, says
from support.shop import Answer, Doer, Till

NO_MODEL = Config(model="openai")


@pytest.fixture
def tape(tmp_path):
    file = tmp_path / "new folder" / "till.jsonl"
    with Server(calls("add", n=2), calls("nothing"), calls("exit", value="é")) as server:
        config = Config(model="compatible:test", base_url=server.url, api_key="sk-private-key")
        with recording(file):
            kotto.run(Till(), "Add two.", using=[config, Instruction("Be exact.")])
    return file


def replay(file, till=None, rule="Be exact."):
    with recording(file):
        return kotto.run(till or Till(), "Add two.", using=[NO_MODEL, Instruction(rule)])


def test_a_replay_runs_the_real_tools_with_no_model(tape):
    with kotto.track() as spent:
        assert replay(tape, till := Till()) == "é"
    assert (till.log, spent.total.turns) == ([2], 3)


def test_a_recording_is_readable_and_holds_no_key_or_address(tape):
    text = tape.read_text(encoding="utf-8")
    assert text.count("Keep the till.") == text.count("user: Add two.") == 1
    assert "sk-private" not in text
    assert "127.0.0.1" not in text


def test_a_changed_prompt_shows_its_lines(tape):
    with pytest.raises(kotto.ReplayError, match=r"Request 1 differs[\s\S]*-Be exact.\n\+Be quick."):
        replay(tape, rule="Be quick.")


def test_a_changed_result_shows_its_lines(tape):
    till = Till()
    till.log = [1]
    with pytest.raises(kotto.ReplayError, match=r"-add returned: 2\n\+add returned: 3"):
        replay(tape, till)


def test_kottos_own_wording_may_change(tape, monkeypatch):
    monkeypatch.setattr(wording, "EXIT", "Stop.")
    monkeypatch.setattr(wording, "preamble", lambda *args, **kwargs: "Other words.")
    monkeypatch.setattr(wording, "unknown_tool", lambda *args: "No such thing.")
    assert replay(tape) == "é"


def test_it_opens_as_an_editor_saved_it(tape):
    tape.write_bytes(b"\xef\xbb\xbf" + tape.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert replay(tape) == "é"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda lines: [], "till.jsonl:1 "),
        (lambda lines: [*lines[:2], lines[2][:30]], "till.jsonl:3 "),
        (lambda lines: ['{"format": 3}', *lines[1:]], "Upgrade"),
        (lambda lines: ['{"format": "1"}', *lines[1:]], "till.jsonl:1 "),
        (lambda lines: [line.replace('"turns": 1', '"turns": null') for line in lines], ":2 "),
        (lambda lines: lines[:-1], "past the end"),
        (lambda lines: [*lines, lines[1]], "1 of the replies .* unused"),
    ],
)
def test_a_spoiled_recording_names_the_cause(tape, spoil, cause):
    tape.write_text("\n".join(spoil(tape.read_text().splitlines())))
    with pytest.raises(kotto.ReplayError, match=cause):
        replay(tape)


def test_a_failed_block_records_nothing(tmp_path):
    with pytest.raises(kotto.ScriptError), recording(tmp_path / "t.jsonl"):
        kotto.run(Till(), using=[Config(model=Script(call("add", n=1)))])
    assert list(tmp_path.iterdir()) == []


def test_replay_mode_never_records(tmp_path):
    with (
        pytest.raises(kotto.ReplayError, match="Record it first"),
        recording(tmp_path / "t", mode="replay"),
    ):
        pass


def test_concurrent_nested_and_streamed_generations_replay_in_any_order(tmp_path):
    async def main(names):
        return await asyncio.gather(*(kotto.agen(str, name) for name in names))

    def play(names):
        with recording(tmp_path / "t.jsonl"):
            nested = kotto.gen(str, using=[Doer(lambda: kotto.gen(str, "inner"))])
            return nested, list(kotto.stream(Answer)), asyncio.run(main(names))

    def upper(request):
        return request.messages[-1].text.upper()

    answers = [Answer("a", 1)]
    with kotto.configure(model=Script(call("act"), upper, upper, answers, upper, upper)):
        assert play("ab") == ('"INNER"', answers, ["A", "B"])
    with kotto.enable(NO_MODEL):
        assert play("ba") == ('"INNER"', answers, ["B", "A"])


def test_a_stream_that_is_dropped_early_replays(tmp_path):
    def first():
        with recording(tmp_path / "t.jsonl"), closing(kotto.stream(str, "Talk.")) as pieces:
            return next(pieces)

    with (
        Server(says("word " * 2000)) as server,
        kotto.configure(model="compatible:test", base_url=server.url),
    ):
        recorded = first()
    with kotto.enable(NO_MODEL):
        assert first() == recorded


def test_accents_match_however_they_are_composed(tmp_path):
    with kotto.configure(model=Script("Yes.")):
        for name in ("caf\u00e9", "cafe\u0301"):
            with recording(tmp_path / "t.jsonl"):
                assert kotto.gen(str, name) == "Yes."
