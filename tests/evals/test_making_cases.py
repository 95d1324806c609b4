"""`kotto cases`: cases from a recording or from kept runs."""

import asyncio
import json
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kotto as library
from kotto._evals.case_writer import write_cases
from kotto._render.terminal import printable
from kotto.testing import Script, call, recording
from support.plays import plays
from support.process import write_files
from support.servers import calls, says

DESK = '''
    import kotto

    class Desk:
        """Staff the desk."""

        open: kotto.Use[bool] = True

        @kotto.use
        def find(self, id: int) -> dict[str, int | None]:
            if id == 0:
                raise LookupError("no such order")
            return {"cents": id * 100, "paid": None}

        @kotto.use
        def ask(self) -> None:
            kotto.gen(str, "An inner question")
'''
REQUEST = "Orders 1 and 2,\nplease: call: find"
TURNS = [calls("find", id="x"), calls("find", id=0), calls("find", id=1), calls("find", id=2)]
SCRIPTS = {"Orders": [*TURNS, calls("ask")], "inner": [says("Yes.")], "One": TURNS[2:3]}
KEEP = {"recording": ["--record", "run.jsonl"], "journal": ["--run-id", "run"]}
READ = {"recording": ["--recording", "run.jsonl"], "journal": []}


@pytest.fixture(autouse=True)
def desk(project, server):
    write_files(project, {"desk.py": DESK})
    server.then = plays(SCRIPTS)


@pytest.mark.parametrize("source", KEEP)
def test_an_agents_run_becomes_a_case_that_it_passes(kotto, score, model, source):
    assert kotto("run", "desk.py", *model, *KEEP[source], "--", REQUEST).status == 0
    made = kotto("cases", "desk.py", *READ[source], "--output-format", "jsonl")
    assert (made.status, made.err) == (0, "")
    assert json.loads(made.out) == {
        "name": "run",
        "input": REQUEST,
        "state": {"open": True},
        "calls": [
            {"name": "find", "arguments": {"id": 0}, "returns": "LookupError: no such order"},
            {"name": "find", "arguments": {"id": 1}, "returns": {"cents": 100, "paid": None}},
            {"name": "find", "arguments": {"id": 2}, "returns": {"cents": 200, "paid": None}},
            {"name": "ask"},
        ],
    }
    made = kotto("cases", "desk.py", *READ[source])
    assert "nulls are left out of 'run'" in made.err
    assert score("desk.py", made.out).data["passed"] == 1


@pytest.mark.parametrize("source", KEEP)
@pytest.mark.parametrize(
    ("text", "reply", "expected"),
    [
        ("7", calls("error", type="spam", message="No."), {"error": "spam"}),
        (
            'Ça casse:\n\n{"a": 1}',
            calls("result", value={"team": "bugs", "summary": "s"}),
            {"value": {"team": "bugs", "summary": "s"}},
        ),
    ],
)
def test_a_typed_prompts_input_is_found_again(kotto, server, model, source, text, reply, expected):
    server.steps.extend([calls("result", value="invalid"), reply])
    ticket = {"text": text, "priority": 1, "customer": "Acme"}
    kotto("run", "triage.py", *model, *KEEP[source], "--input", json.dumps(ticket))
    made = kotto("cases", "triage.py", *READ[source])
    assert tomllib.loads(made.out) == {"case": [{"name": "run", "input": ticket, **expected}]}


@pytest.mark.parametrize("form", ["toml", "jsonl"])
def test_a_later_message_of_a_chat_has_its_history(kotto, score, server, form):
    from desk import Desk

    replies = [call("find", id=1), "It is 100.", call("find", id=2), "It is 200."]
    chat = library.Chat(Desk(), library.Config(model=Script(*replies)))
    journal = library.Journal("runs.db")
    chat.gen(str, "Order 1?", using=[journal.run("first")])
    before = [each.text for each in chat.history]
    chat.user("And the next?")
    chat.gen(str, using=[journal.run("second")])
    made = kotto("cases", "desk.py", "second", "--journal", "runs.db", "--output-format", form)
    [case] = tomllib.loads(made.out)["case"] if form == "toml" else [json.loads(made.out)]
    assert [each.get("text", "") for each in case["history"]] == before
    assert (case["input"], case["calls"][0]["arguments"]) == ("And the next?", {"id": 2})
    server.steps.extend([calls("find", id=2), calls("exit")])
    assert score("desk.py", made.out).data["passed"] == 1
    assert "It is 100." in str(server.requests[0])


@pytest.mark.parametrize(
    ("message", "said"),
    [
        ('{ role = "user", content = "Hi." }', "message 0.content"),
        ('"Hi."', 'Write each as { role = "user"'),
        ('{ role = "assistant", calls = [{ id = "1", name = "find" }] }', "do not pair up"),
    ],
)
def test_a_bad_history_is_named_with_its_line(score, message, said):
    done = score("desk.py", f'[[case]]\ninput = "One"\nhistory = [{message}]\n')
    assert (done.status, said in done.err, ":3: " in done.err) == (2, True, True), done.err


def test_interleaved_conversations_are_told_apart_and_repeats_dropped(kotto, server):
    from desk import Desk

    config = library.Config(model="compatible:test", base_url=server.url)

    async def together():
        await asyncio.gather(*(library.arun(Desk(), text) for text in ("One", "Orders", "One")))

    with recording("all.jsonl"), library.enable(config):
        asyncio.run(together())
    made = tomllib.loads(kotto("cases", "desk.py", "--recording", "all.jsonl").out)["case"]
    assert sorted((case["input"], len(case["calls"])) for case in made) == [
        ("One", 1),
        ("Orders", 4),
    ]


def test_a_recording_of_calls_written_as_text_works_too(kotto, server, model):
    written = [{"name": "find", "arguments": {"id": 1}}, {"name": "exit", "arguments": {}}]
    server.steps.extend(says(json.dumps(call)) for call in written)
    kotto("run", "desk.py", *model, "--protocol", "stubs", *KEEP["recording"], "--", "One")
    [case] = tomllib.loads(kotto("cases", "desk.py", *READ["recording"]).out)["case"]
    assert case["calls"] == [{**written[0], "returns": {"cents": 100}}]


def test_what_cannot_be_a_case_is_named(kotto, model, project):
    kotto("run", "desk.py", *model, "--run-id", "cut", "--max-steps", "1", "--", "Orders")
    kotto("run", "desk.py", *model, "--run-id", "old", "--", "Orders")
    kotto("run", "desk.py", *model, "--run-id", "good", "--", "One")
    write_files(project, {"desk.py": DESK.replace("def ask", "def query")})
    made = kotto("cases", "desk.py")
    assert [case["name"] for case in tomllib.loads(made.out)["case"]] == ["good"]
    assert "'cut' is left out, because it has not finished" in made.err
    assert "'old' is left out, because there is no tool `ask`" in made.err
    for words, said in [
        (["triage.py", "good"], "No case can be made for triage.py"),
        (["desk.py", "other"], "There is no run 'other'"),
        (["desk.py", "--recording", "desk.py"], "desk.py:1 is not a line of a UTF-8 recording"),
    ]:
        made = kotto("cases", *words)
        assert (made.status, made.out) == (2, "")
        assert said in made.err


SCALARS = st.text() | st.integers() | st.booleans() | st.floats(allow_nan=False)
DATA = st.recursive(SCALARS, lambda each: st.lists(each) | st.dictionaries(st.text(), each))


@given(DATA)
def test_written_toml_reads_back(value):
    case = {"name": "a", "calls": [{"name": "f", "returns": value}], "value": value}
    assert tomllib.loads(printable(write_cases([case], "toml")[0])) == {"case": [case]}
