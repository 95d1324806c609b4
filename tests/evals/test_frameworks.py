"""An eval of another framework's agent sends what `kottoc show` prints, or gives no score."""

import pytest

from support.process import write_files
from support.servers import calls, says

SHELF = "from agents import function_tool\n@function_tool\ndef count(item: str): 'Count it.'\n"
DESK = """\
from agents import Agent, WebSearchTool
from shelf import count
desk = Agent("Desk", instructions="Never guess.", tools=[count, WebSearchTool()])
"""
CASE = [{"input": "How many?", "never": ["count"]}]


def test_instructions_and_imported_tools_are_sent(project, score, server):
    write_files(project, {"shelf.py": SHELF, "desk.py": DESK})
    server.then = says("No idea.")
    done = score("desk.py", CASE)
    assert done.status == 0 and "not sent: WebSearchTool()" in done.err
    sent = server.bodies[0]
    assert sent["messages"][0]["content"] == "Never guess."
    assert [tool["function"]["name"] for tool in sent["tools"]] == ["count"]


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (
            DESK.replace('"Never guess."', 'f"It is {today()}."'),
            "computes part of the instructions",
        ),
        (SHELF + "SYSTEM_PROMPT = 'Never guess.'", "several things to evaluate"),
    ],
)
def test_no_score_for_a_prompt_that_is_never_sent(source, said, project, score, server):
    write_files(project, {"shelf.py": SHELF, "desk.py": source})
    done = score("desk.py", CASE)
    assert (done.status, server.count) == (2, 0) and said in done.err
    server.then = says("No idea.")
    assert score("desk.py:count", CASE).status == 0


@pytest.mark.parametrize(("written", "status"), [("11:00:00+01:00", 0), ("10:00:00+01:00", 1)])
def test_one_instant_matches_in_any_zone(written, status, project, score, server):
    source = "import datetime as d, kotto\n@kotto.use\ndef book(at: list[d.datetime]): 'Book.'"
    write_files(project, {"diary.py": source})
    server.then = calls("book", at=[f"2030-01-02T{written}"])
    wanted = {"name": "book", "arguments": {"at": ["2030-01-02T10:00:00Z"]}, "ends": True}
    assert score("diary.py", [{"calls": [wanted]}]).status == status
