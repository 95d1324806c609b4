"""`Instruction(...)` and `Tool(...)` calls in diff, check and snapshots."""

import json

import pytest

import kottoc as compiler
from support.process import write_files

KEY = "sk-Q7r2Lm9Xv4Tb8Nc3Wd6Yh1Zk5"
POLICY = 'RULE = "Quote no dates."\n'
DESK = """\
import kotto
from kotto import Instruction as Say
from policy import RULE

def answer(question):
    return kotto.gen(str, question, using=[Say(RULE, reminder="Be brief.")])
"""
SCHEMA = {
    "properties": {"city": {"type": "string", "description": "Where."}, "days": {"maximum": 7}},
    "required": ["city"],
}
TOOL = f"""\
from kotto import Tool
SCHEMA = {SCHEMA}
weather = Tool("weather", "Tell it.", SCHEMA, print, confirm=True)
"""


def changed(kottoc):
    report = json.loads(kottoc("diff", ".", "--output-format", "json").out)
    changes = [change for each in report["declarations"] for change in each["changes"]]
    return [f"{each['class']}: {each['message']}" for each in changes]


@pytest.mark.parametrize(
    ("files", "shown"),
    [
        ({"policy.py": POLICY.replace("no dates", "any date")}, "+Quote any date."),
        ({"desk.py": DESK.replace("brief", "kind")}, "+(reminder) Be kind."),
        ({"desk.py": ""}, "-Quote no dates."),
        ({"desk.py": DESK.replace("(RULE", "(question.rule")}, "+<computed: question.rule>"),
    ],
)
def test_a_changed_instruction_is_wording(commit, project, kottoc, files, shown):
    commit({"desk.py": DESK, "policy.py": POLICY})
    write_files(project, files)
    result = kottoc("diff", ".")
    assert result.status == 0
    assert "desk.py: instruction answer" in result.out and shown in result.out


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("Tell it", "Say it", "wording: weather was reworded"),
        ("Where", "Which", "wording: weather.city was reworded"),
        ("7", "3", "breaking: weather.days now has maximum 3"),
        ("7", "9", "compatible: weather.days now has maximum 9"),
        (
            "'string'",
            "['string', 'null']",
            'compatible: weather.city now has type ["string", "null"]',
        ),
        ("['city']", "['city', 'days']", "breaking: weather.days is now required"),
        (", 'days': {'maximum': 7}", "", "breaking: weather.days was removed"),
        (", confirm=True", "", "breaking: weather no longer needs approval"),
    ],
)
def test_a_changed_tool_is_classed(commit, project, kottoc, old, new, said):
    commit({"a.py": TOOL})
    write_files(project, {"a.py": TOOL.replace(old, new)})
    assert changed(kottoc) == [said]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ('f"Serve {user.name} well."', "Serve <computed: user.name> well."),
        ('"Hi {who}.".format(who=user)', "Hi <computed: user>."),
        ('lambda: "It is " + now("private")', "It is <computed: now()>"),
        ('"Yes." if user else "No."', "<either> Yes. <or> No."),
        ("greeting", "Hello."),
        ("self.RULE", "Obey."),
        ('"\\n".join(["One.", user])', "One.\n<computed: user>"),
    ],
)
def test_a_computed_part_is_named_and_the_rest_is_shown(found, text, shown):
    source = (
        "import kotto\ndef greeting(): return 'Hello.'\nclass A:\n RULE = 'Obey.'\n"
        f" def f(self, user): return kotto.Instruction({text})\n"
    )
    assert found(source) == ["agent.py:5 computed-text"] * ("<computed" in shown)
    assert compiler.render("agent.py") == f"[instructions]\n{shown}\n"


def test_check_reads_the_constants_that_they_name(found, kottoc):
    tool = TOOL.replace("Where.", KEY).replace("Tell it.", "")
    files = {"desk.py": DESK, "policy.py": POLICY.replace("dates", KEY), "a.py": tool}
    assert found(files) == ["a.py:2 secret", "a.py:3 undescribed-tool", "policy.py:1 secret"]
    assert KEY not in kottoc("check", ".").out


def test_beside_marks_they_have_a_snapshot_of_their_own(project):
    marked = "@kotto.use\ndef close(): 'Close.'\n"
    write_files(project, {"desk.py": DESK + TOOL + marked, "policy.py": POLICY})
    assert compiler.render("desk.py") == "[declarations]\n# Close.\ndef close()\n"
    inline = compiler.render("desk.py:inline")
    assert "Quote no dates." in inline and "def weather(" in inline and "close" not in inline
    assert compiler.render("desk.py:answer").endswith("(reminder) Be brief.\n")


def test_another_librarys_tool_is_left_alone(found):
    assert found("from other import Tool\nimport kotto\nTool(name, '', {})\n") == []
