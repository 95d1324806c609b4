"""`kottoc diff` in real repositories."""

import json
import re
import sys

import markdown_it
import pytest

from kottoc._diff.formats import MARKER
from support.process import write_files

KINDS = "from typing import Literal\nSize = Literal['s', 'l']\n"
AGENT = """\
from kotto import use
from shop.kinds import Size

class Shop:
    @use
    def order(self, size: Size) -> None:
        '''Place an order.'''
"""
SHOP = {"src/shop/__init__.py": "", "src/shop/kinds.py": KINDS, "src/shop/agent.py": AGENT}
NARROWED = KINDS.replace(", 'l'", "")
BROKEN = ['Shop breaking: order.size no longer takes "l"']


@pytest.fixture
def changed(kottoc, no_tokenizer):
    def run(*words):
        result = kottoc("diff", *words, "--output-format", "json")
        assert result.err == ""
        document = json.loads(result.out)
        assert result.status == (document["verdict"] == "breaking")
        return [
            f"{each['name']} {change['class']}: {change['message']}"
            for each in document["declarations"]
            for change in each["changes"]
        ]

    return run


def contents(folder):
    return {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in folder.rglob("*") if p.is_file()}


def test_a_type_in_another_file_from_any_folder_and_nothing_is_touched(
    commit, changed, project, git, monkeypatch
):
    commit(SHOP)
    assert changed(".") == []
    write_files(project, {"src/shop/kinds.py": KINDS + "staged = 1\n"})
    git("add", "-A")
    write_files(project, {"src/shop/kinds.py": NARROWED})
    before = contents(project)
    assert changed("src/shop/agent.py") == changed(".") == changed(project / "src") == BROKEN
    monkeypatch.chdir("src/shop")
    monkeypatch.setenv("GIT_DIR", ".git")
    assert changed("agent.py") == changed("../..") == BROKEN
    assert contents(project) == before


def test_any_ref(commit, changed, git):
    commit(SHOP)
    git("tag", "-a", "v1", "-m", "First")
    commit({"src/shop/kinds.py": NARROWED})
    assert changed(".") == []
    assert changed(".", "--base", "v1") == changed(".", "--base", "main~1") == BROKEN


@pytest.mark.parametrize("how", ["installed", "option", "link"])
def test_the_base_reads_its_own_version_of_an_import(commit, changed, project, monkeypatch, how):
    if how == "link":
        (project / "app").mkdir()
        (project / "app/shop").symlink_to("../src/shop")
    elif how == "installed":
        monkeypatch.setattr(sys, "path", [*sys.path, str(project / "src")])
    commit({"src/shop/__init__.py": "", "src/shop/kinds.py": KINDS, "app/main.py": AGENT})
    write_files(project, {"src/shop/kinds.py": NARROWED})
    assert changed("app", *(["--search-path", "src"] if how == "option" else [])) == BROKEN


def test_code_that_is_never_committed_serves_both_sides(commit, changed, project):
    commit({".gitignore": "shop/", "shop/kinds.py": KINDS, "agent.py": AGENT})
    write_files(project, {"agent.py": AGENT.replace("Place", "Take")})
    assert changed(".") == ["Shop wording: order was reworded"]


def test_ignored_agents_and_those_of_a_submodule_are_not_new(commit, changed, project, git):
    write_files(project, {"lib/shop/kinds.py": KINDS, "lib/agent.py": AGENT})
    for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "First"]):
        git("-C", "lib", *words)
    commit(SHOP | {".gitignore": "scratch.py", "src/shop/scratch.py": AGENT})
    assert changed(".") == []


def test_an_examples_file(commit, changed, project):
    prompt = "from kotto import Prompt\nclass P(Prompt[str, str]):\n 'Echo.'\n examples = 'e.txt'\n"
    commit({"p.py": prompt, "e.txt": '[{"input": "a", "output": "a"}]'})
    write_files(project, {"e.txt": '[{"input": "b", "output": "b"}]'})
    assert changed("p.py") == ["P wording: (examples) was reworded"]


def test_added_and_deleted_files(commit, changed, project):
    write_files(project, SHOP)
    assert changed(".") == ["Shop compatible: was added"]
    commit({})
    (project / "src/shop/agent.py").unlink()
    assert changed(".") == changed("src/shop/agent.py") == ["Shop breaking: was removed"]


@pytest.mark.parametrize("path", [".", "src/shop/agent.py", "src/shop/moved.py"])
@pytest.mark.parametrize("name", ["Shop", "Store"])
def test_a_move_or_a_new_class_name_changes_nothing(commit, changed, project, path, name):
    commit(SHOP)
    (project / "src/shop/agent.py").unlink()
    write_files(project, {"src/shop/moved.py": AGENT.replace("Shop", name)})
    assert changed(path) == []
    write_files(project, {"src/shop/kinds.py": NARROWED})
    assert changed(path) == [BROKEN[0].replace("Shop", name)]


def test_a_renamed_schema_fits_but_a_renamed_function_breaks(commit, changed, project):
    source = (
        "from typing import TypedDict\nfrom kotto import schema, use\n"
        "@schema\nclass Old(TypedDict):\n x: int\n@use\ndef old(): ...\n"
    )
    commit({"a.py": source})
    write_files(project, {"a.py": source.replace("Old", "New").replace("old", "new")})
    assert changed(".") == [
        "old breaking: was removed",
        "new compatible: was added",
        "New wording: names, notes or order changed",
    ]


def test_another_agent_does_not_stand_in_for_one_that_is_gone(commit, changed, project):
    commit(SHOP | {"src/shop/twin.py": AGENT})
    (project / "src/shop/agent.py").unlink()
    write_files(project, {"src/shop/twin.py": AGENT + "# Edited.\n"})
    assert changed("src/shop/agent.py") == ["Shop breaking: was removed"]


def test_spaces_accents_and_line_ends(commit, changed, project):
    files = {f"my café/{name}": text for name, text in SHOP.items()}
    commit(files)
    write_files(
        project, {k: b"\xef\xbb\xbf" + v.replace("\n", "\r\n").encode() for k, v in files.items()}
    )
    assert changed("my café") == []
    write_files(project, {"my café/src/shop/kinds.py": NARROWED})
    assert changed("my café") == BROKEN


def test_a_base_that_does_not_compile_is_named_and_blocks_nothing(commit, kottoc, project):
    commit(SHOP | {"src/shop/agent.py": AGENT + "def ("})
    assert kottoc("diff", ".").status == 2
    write_files(project, SHOP)
    result = kottoc("diff", ".")
    assert result.status == 0
    assert result.out.startswith("Not compared: src/shop/agent.py does not compile at the base")
    assert result.out.endswith("No other prompt changes against HEAD.\n")


@pytest.mark.parametrize(
    "ref", ["nowhere", "", "--output=stolen", "-h", "HEAD^{tree}", "HEAD..HEAD", "^HEAD"]
)
def test_a_bad_ref(commit, kottoc, project, ref):
    commit(SHOP)
    result = kottoc("diff", ".", f"--base={ref}")
    assert result.status == 2 and f"git knows no commit `{ref}`" in result.err
    assert not list(project.rglob("stolen*"))


def test_bad_paths(commit, kottoc, home):
    commit(SHOP)
    for paths, said in ((["typo.py"], "there is no typo.py"), ([".", home], "outside the repo")):
        result = kottoc("diff", *paths)
        assert result.status == 2 and said in result.err


def test_no_repository_and_no_git(kottoc, monkeypatch):
    result = kottoc("diff", ".")
    assert result.status == 2 and "cannot find a git repository" in result.err
    monkeypatch.setenv("PATH", "")
    result = kottoc("diff", ".")
    assert result.status == 2 and "cannot run git" in result.err


def test_the_text_and_its_token_change(commit, kottoc, project):
    def totals():
        return [int(n) for n in kottoc("show", agent, "--tokens").out.split("total")[1].split()[:2]]

    commit(SHOP)
    agent = "src/shop/agent.py"
    before = totals()
    write_files(project, {agent: AGENT.replace("Size)", "Size, cups: int)")})
    change = ", ".join(
        f"{protocol} {old} -> {new} (+{new - old})"
        for protocol, old, new in zip(("stubs", "native"), before, totals(), strict=True)
    )
    assert kottoc("diff", ".").out == (
        "src/shop/agent.py: agent Shop\n"
        "  breaking    order.cups was added, and is required\n"
        f"  tokens      {change}\n\n"
        "     # Place an order.\n"
        "    -def order(size: Size)\n"
        "    +def order(size: Size, cups: int)\n\n"
        "Read 1 file that the change can reach (1 agent), with no gaps.\n"
        f"Against HEAD: 1 breaking. Tokens (o200k_base): {change}.\n"
    )


def test_without_a_tokenizer_it_says_so(commit, kottoc, project, no_tokenizer):
    commit(SHOP)
    write_files(project, {"src/shop/kinds.py": NARROWED})
    result = kottoc("diff", ".")
    assert result.status == 1 and "extra `tokens`: `pip install" in result.out


@pytest.mark.parametrize("format", ["text", "json", "markdown"])
def test_no_secret_and_no_control_character_is_printed(commit, kottoc, project, format):
    commit(SHOP)
    key = "sk-" + "Qm7Zt2Lx9Vb4Nc8Kd3Hs6Jf1"
    files = {
        "src/shop/kinds.py": KINDS.replace("'l'", repr(key)),
        "src/shop/agent.py": AGENT.replace("Size)", "Size, password: str = 'hunter2')").replace(
            "Place", "\\x1b[2J"
        ),
    }
    write_files(project, files)
    shown = kottoc("diff", ".", "--output-format", format).out
    assert "sk-Q***" in shown
    assert not any(text in shown for text in (key[5:], "hunter2", "\x1b"))


def test_markdown_keeps_the_users_text_inside_code(commit, kottoc, project):
    text = "` @team `` </details><img src=x> #12\n````\n@team [a](http://b) |"
    commit(SHOP)
    files = {
        "src/shop/kinds.py": KINDS.replace("'l'", repr(text)),
        "src/shop/agent.py": AGENT.replace("'''Place an order.'''", repr(text)),
        "src/`@team` x.py": f"from kotto import Use\nclass A:\n {text!r}\n n: Use[int]\n",
    }
    write_files(project, files)
    shown = kottoc("diff", ".", "--output-format", "markdown").out
    html = markdown_it.MarkdownIt().render(shown)
    prose = re.sub(r"(?s)<code.*?</code>", "", html)
    assert shown.startswith(MARKER) and "@team" in html
    assert not any(each in prose for each in ("@", "<img", "<a ", "#12"))
    assert prose.count("<details>") == prose.count("</details>") == 2


def test_markdown_fits_a_comment_and_leads_with_what_breaks(commit, kottoc, project, no_tokenizer):
    commit(SHOP)
    agents = "".join(f"class A{n}:\n '{'é' * 900}'\n n{n}: Use[int]\n" for n in range(1_100))
    files = {"a.py": f"from kotto import Use\n{agents[:1_000_000].rpartition('class')[0]}"}
    write_files(project, files | {"src/shop/kinds.py": NARROWED})
    shown = kottoc("diff", ".", "--output-format", "markdown").out
    assert 50_000 < len(shown.encode()) <= 60_000
    assert "**breaking**" in shown[:600] and "left out to fit" in shown
    assert shown.count("```") % 2 == 0
