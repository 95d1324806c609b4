"""`kottoc check --output-format sarif`, and what GitHub's code scanning needs of it."""

import json

from support.process import write_files

BAD = "from kotto import use\n@use\ndef act(): ...\n"


def run_of(kottoc, *paths):
    result = kottoc("check", *paths, "--output-format", "sarif")
    log = json.loads(result.out)
    assert log["version"] == "2.1.0" and log["$schema"].endswith("sarif-schema-2.1.0.json")
    [run] = log["runs"]
    return result.status, run


def test_a_result_has_its_rule_and_a_path_from_the_root(kottoc, project, git, monkeypatch):
    write_files(project, {"src/my café.py": BAD, "src/broken.py": b"import kotto\n\xff"})
    monkeypatch.chdir("src")
    status, run = run_of(kottoc, ".")
    rules = run["tool"]["driver"]["rules"]
    assert status == 2 and len(rules) == 2
    for result in run["results"]:
        rule = rules[result["ruleIndex"]]
        assert rule["id"] == result["ruleId"] and result["level"] == "error"
        assert all(rule[key]["text"] for key in ("shortDescription", "fullDescription", "help"))
    assert run["results"][1]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "src/my%20caf%C3%A9.py"},
        "region": {"startLine": 3, "startColumn": 1, "endLine": 3, "endColumn": 15},
    }


def test_a_fault_of_a_whole_file_is_on_its_first_line(kottoc):
    [result] = run_of(kottoc, "gone.py")[1]["results"]
    assert result["locations"][0]["physicalLocation"]["region"]["startLine"] == 1


def test_a_clean_run_has_no_results_which_closes_old_alerts(kottoc):
    status, run = run_of(kottoc, ".")
    assert (status, run["results"]) == (0, [])


def test_the_users_text_makes_no_link(kottoc, project):
    tool = "from langchain_core.tools import tool\n@tool('[a](http://b) {0}')\ndef f(): 'Do.'\n"
    write_files(project, {"a.py": tool})
    [result] = run_of(kottoc, ".")[1]["results"]
    assert r"\[a\](http://b) {{0}}" in result["message"]["text"]
