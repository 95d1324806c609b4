"""Case files as people save them, and mistakes in them, which are found before any request."""

import json
import unicodedata

import pytest

from kotto import UsageError
from kotto._evals.cases import read_cases
from kotto._evals.prompts import prepare
from support.process import REPOSITORY, write_files
from support.servers import calls

CASES = [{"name": "café", "input": "Größe\n7 €", "never": ["refund"]}, {"name": "b", "input": "c"}]
TOML = """[[case]]
name = "café"
input = '''Größe
7 €'''
never = ["refund"]
[[case]]
name = "b"
input = "c"
"""
JSONL = "".join(json.dumps(case, ensure_ascii=False) + "\n" for case in CASES)
SAVED = {
    "clean": lambda text: text,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n \n" + text.replace("}\n", "}\n\t\n") + "\n\n",
    "no last newline": str.rstrip,
}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize(("name", "text"), [("my cases é.toml", TOML), ("cases.JSONL", JSONL)])
def test_a_file_is_read_as_it_is_saved(tmp_path, name, text, how):
    (tmp_path / name).write_bytes(SAVED[how](text).encode())
    assert [case.data for case in read_cases(tmp_path / name)] == CASES


def test_the_empty_cells_of_an_exported_table_are_absent(tmp_path):
    (file := tmp_path / "c.jsonl").write_text('{"name": null, "value": null, "error": "spam"}')
    assert [(case.name, case.data) for case in read_cases(file)] == [("case 1", {"error": "spam"})]


def test_accents_match_however_they_are_composed(score, server):
    server.then = calls("exit", value="café")
    assert score("billing.py", [{"value": unicodedata.normalize("NFD", "café")}]).status == 0


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("c.toml", b"", "c.toml has no cases"),
        ("c.toml", TOML.encode("cp1252"), "c.toml:2: this is not UTF-8"),
        ("c.toml", TOML.encode("utf-16"), "Save the file as UTF-8"),
        ("c.toml", b'[[case]]\nname = "a\n', "c.toml:2: this is not TOML"),
        ("c.toml", b'\n[[cases]]\nname = "a"', "c.toml:2: `cases` is outside every case"),
        ("c.toml", b'[case]\nname = "a"', "c.toml:1: `case` is outside"),
        ("c.toml", b"[[case]]\n\ncall = []", "c.toml:3: .* no key `call`. Did you mean `calls`?"),
        ("c.toml", b'[[case]]\nnever = "a"', "c.toml:2: .*`never` must be an array"),
        ("c.toml", b'[[case]]\ncalls = ["a"]', "c.toml:2: .*write each of `calls` as"),
        ("c.toml", b'[[case]]\nvalue = 1\nerror = "a"', "c.toml:3: .*Keep one"),
        ("c.toml", b"[[case]]\nvalue = " + b"[" * 5000, "c.toml: it is too deep"),
        ("c.jsonl", b'{"name": "a"}\n\n{"name": "a"}', "c.jsonl:3: .*on line 1 has this name"),
        ("c.jsonl", b'{}\n{"name":\n"a"}', "c.jsonl:2: this is not JSON"),
        ("c.jsonl", b"{}\n[1]", "c.jsonl:2: this is not a case"),
        ("c.jsonl", b'{"value": ' + b"[" * 500 + b"]" * 500 + b"}", "c.jsonl:1: .*too deep"),
    ],
    ids=lambda each: each[:30] if isinstance(each, str) else "",
)
def test_a_malformed_file_is_refused_with_its_place(tmp_path, name, content, said):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UsageError, match=said):
        read_cases(tmp_path / name)


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("kotto._manifest.documents.MAX_DATA_BYTES", 10)
    (tmp_path / "c.jsonl").write_text(JSONL, "utf-8")
    with pytest.raises(UsageError, match="larger than 10 bytes"):
        read_cases(tmp_path / "c.jsonl")


def test_every_name_that_does_not_exist_is_an_error_with_its_line(score, server):
    cases = """
        [[case]]
        name = "fine"

        [[case]]
        name = "typos"
        returns = { find = 1 }
        never = ["exit"]
        calls = [
            { name = "refnud" },
            { name = "refund", arguments = { ordre = 7 } },
            { name = "find_order", arguments = { id = "seven" } },
        ]
        state = { limits = 1 }
        error = "spam"
    """
    done = score("billing.py", cases)
    assert (done.status, done.out, server.count) == (2, "", 0)
    lines = [line.split(": case 'typos': ") for line in done.err[len("error: ") :].splitlines()]
    assert [(place, said.split(".")[0].split(":")[0]) for place, said in lines] == [
        ("cases.toml:6", "there is no tool `find`"),
        ("cases.toml:7", "`exit` is kotto's own"),
        ("cases.toml:9", "there is no tool `refnud`"),
        ("cases.toml:10", "`refund` has no argument `ordre`"),
        ("cases.toml:11", "`id` does not fit its type"),
        ("cases.toml:13", "there is no state `limits`"),
        ("cases.toml:14", "only a typed prompt ends in an `error`"),
    ]


def test_a_typed_prompts_input_value_and_error_are_checked(score, server):
    text = {"text": "a"}
    cases = [{}, {"input": {}}, {"input": text, "error": "spma"}]
    cases += [{"input": text, "value": value} for value in ({"team": "x"}, {"tema": "bugs"})]
    done = score("triage.py", cases)
    assert (done.status, server.count) == (2, 0)
    said = ["needs an `input`", "text: Field required", "`spam`?", "'billing' or", "`team`?"]
    for number, (line, part) in enumerate(zip(done.err.splitlines(), said, strict=True), 1):
        assert f"cases.jsonl:{number}: " in line
        assert part in line


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ("missing.py", "missing.py does not exist"),
        ("billing.py:Biling", "Did you mean `Billing`?"),
        ("empty.py", "has nothing to evaluate"),
        ("two.py", "several things to evaluate: A, B"),
        ("bad.py", "bad.py:1"),
        ("clash.py", "has a tool `result`"),
    ],
)
def test_a_wrong_target_is_named(score, project, target, said):
    two = "".join(f"class {n}:\n    @use\n    def f(self) -> None: ...\n" for n in "AB")
    write_files(
        project, {"empty.py": "", "two.py": f"from kotto import use\n{two}", "bad.py": "def ("}
    )
    write_files(project, {"clash.py": "from strands import tool\n@tool\ndef result(): ..."})
    done = score(target, [{}])
    assert done.status == 2
    assert said in done.err


def test_the_examples_cases_fit_its_agent():
    agent = REPOSITORY / "examples/shipping.py"
    assert len(prepare(str(agent), agent.with_suffix(".cases.toml"), None).cases) == 7
