"""The manual's Python samples, and the example scripts, run as a reader would run them."""

import re
import runpy

import pytest

from kotto._engine import models
from support import anything
from support.process import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
SAMPLES = {
    f"{page.stem}-{number}": source
    for page in PAGES
    for number, source in enumerate(
        re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S), 1
    )
}
SCRIPTS = [
    file
    for file in sorted(REPOSITORY.glob("examples/*.py"))
    if "__main__" in file.read_text("utf-8")
]


@pytest.fixture(autouse=True)
def model(monkeypatch):
    """Whichever model a sample names, a script answers, unless it brings a script of its own."""
    stand_in = anything.model()
    monkeypatch.setattr(
        models,
        "choose",
        lambda config: stand_in if isinstance(config.model, str | None) else config.model,
    )
    return stand_in


@pytest.mark.parametrize("name", SAMPLES)
def test_sample(name, project):
    file = project / "sample.py"
    file.write_text(SAMPLES[name], "utf-8")
    assert runpy.run_path(str(file), run_name="__main__")["__file__"] == str(file)


@pytest.mark.parametrize("file", SCRIPTS, ids=lambda file: file.stem)
def test_script(file, project, model, monkeypatch, capsys):
    (project / "photo.png").write_bytes(b"pixels")
    monkeypatch.setattr("sys.argv", [file.name, "codex", "photo.png"])
    runpy.run_path(str(file), run_name="__main__")
    assert model.requests
    assert capsys.readouterr().out


def test_links_between_pages_lead_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    ]
    assert [link for page, link in links if not (page.parent / link).exists()] == []
