"""The manual's Python samples, and the example scripts, run as a reader would run them.

A sample that starts with `# NAME.py` is saved under that name, for the page's later samples.
"""

import re
import runpy
from contextlib import nullcontext

import pytest

from kotto._engine.agents import models
from support import anything
from support.process import REPOSITORY
from support.samples import Sample, curious_model

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
SCRIPTS = [
    file
    for file in sorted(REPOSITORY.glob("examples/*.py"))
    if "__main__" in file.read_text("utf-8")
]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


SAMPLES = {
    f"{page.stem}-{number}": sources[:number]
    for page in PAGES
    for sources in [blocks(page, "python")]
    for number in range(1, len(sources) + 1)
}


@pytest.fixture
def answer_with(monkeypatch):
    """Whichever model a sample names, this one answers, unless it brings a script of its own."""

    def answer_with(model):
        monkeypatch.setattr(
            models,
            "choose",
            lambda config: model if isinstance(config.model, str | None) else config.model,
        )
        return model

    return answer_with


@pytest.fixture
def check(project, answer_with, monkeypatch, caplog):
    """Run the last of a page's samples so far."""

    def check(*sources):
        for source in sources:
            named = re.match(r"# (\w+\.py)\n", source)
            (file := project / (named[1] if named else "sample.py")).write_text(source, "utf-8")
        answer_with(curious_model())
        Sample(file).check(monkeypatch)
        assert [each.getMessage() for each in caplog.records if each.exc_info] == []

    return check


@pytest.mark.parametrize("name", SAMPLES)
def test_sample(name, check):
    check(*SAMPLES[name])


LAMP = """
class Lamp:
    @kotto.use
    def dim(self, percent: int) -> int:
        return VALUE
"""
SHAPES = {
    "only a class": LAMP,
    "a run that goes on after the error": LAMP + "kotto.gen(str, using=[Lamp()])",
    "a factory": LAMP.replace("@", "def __init__(self, room): ...\n    @")
    + "def agent(options): return Lamp(options.argv[0])",
    "state": LAMP.replace("VALUE", "1")
    + "    @property\n    @kotto.use\n    def level(self) -> int: return VALUE",
    "made at run time": "tool = kotto.Tool('dim', 'Dim it.', {}, lambda: VALUE)",
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("value", ["1", "1 // 0"])
def test_a_sample_fails_just_when_its_tool_is_broken(shape, value, check):
    with nullcontext() if value == "1" else pytest.raises(ZeroDivisionError):
        check(f"import kotto\n{SHAPES[shape].replace('VALUE', value)}")


def test_a_sample_fails_when_its_tool_cannot_be_reached(check):
    with pytest.raises(AssertionError, match="dim, line"):
        check("import kotto" + LAMP.replace("return VALUE", "raise kotto.Feedback('No.')"))


def test_the_tutorial_quotes_the_help_desk_as_it_is():
    def unindented(text):
        return re.sub(r"^ +", "", text, flags=re.M)

    files = REPOSITORY.glob("examples/helpdesk/src/helpdesk/*.py")
    source = unindented("".join(file.read_text("utf-8") for file in files))
    quotes = blocks(REPOSITORY / "docs/tutorial.md", "py")
    assert quotes and [each for each in quotes if unindented(each) not in source] == []


@pytest.mark.parametrize("file", SCRIPTS, ids=lambda file: file.stem)
def test_script(file, project, answer_with, monkeypatch, capsys):
    model = answer_with(anything.model())
    (project / "photo.png").write_bytes(b"pixels")
    monkeypatch.setattr("sys.argv", [file.name, "codex", "photo.png"])
    runpy.run_path(str(file), run_name="__main__")
    assert model.requests
    assert capsys.readouterr().out


def anchors(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))
    headings = re.findall(r"(?m)^#+ (.*)", prose)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


def test_links_between_pages_lead_somewhere():
    def is_broken(page, path, anchor):
        target = page.parent / path if path else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    links = [
        (page, *link)
        for page in [*PAGES, REPOSITORY / "examples/helpdesk/README.md"]
        for link in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    ]
    assert [link for link in links if is_broken(*link)] == []


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    index = readme.read_text("utf-8").partition("## Manual")[2]
    assert [page.name for page in others if f"(docs/{page.name})" not in index] == []
