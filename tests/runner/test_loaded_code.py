"""A manifest is used only if it describes the code that is really loaded."""

import importlib
import sys
import zipapp

import pytest

import kotto
from kottoc import _build
from support.process import command, write_files

BANK = """
    from typing import Annotated
    from pydantic import Field
    import kotto
    import limits

    @kotto.use(confirm=False)
    def pay(amount: Annotated[int, Field(le=limits.MOST)]) -> int:
        return amount
"""
LIMITS = "MOST = 100\n"


def build(project, *, check=False):
    """Build in this process, which is quicker than the runner's child."""
    [outcome] = _build.build([project / "bank.py"], _build.Options(check=check))
    return outcome.state


def most(bank):
    return kotto.tools(bank.pay)[0].parameters["properties"]["amount"]["maximum"]


@pytest.fixture
def files(project):
    write_files(project, {"bank.py": BANK, "limits.py": LIMITS})
    build(project)
    return project


EDITS = {"bank.py": BANK.replace("limits.MOST", "5"), "limits.py": "MOST = 5\n"}


@pytest.mark.parametrize("name", EDITS)
def test_after_an_edit_the_manifest_of_the_loaded_code_is_still_used(files, name):
    bank = importlib.import_module("bank")
    write_files(files, {name: EDITS[name]})
    assert most(bank) == 100


@pytest.mark.parametrize("name", EDITS)
def test_a_manifest_of_newer_code_is_refused(files, name):
    bank = importlib.import_module("bank")
    write_files(files, {name: EDITS[name]})
    build(files)
    with pytest.raises(kotto.ManifestError, match=f"{name} has changed since it was imported"):
        most(bank)


@pytest.mark.parametrize(
    ("optional", "appears"),
    [
        ("from local import *", "local.py"),
        ("from local import MOST", "local/__init__.py"),
        ("from site_.local import MOST", "site_/local.py"),
        ("from absent import *", "limits/__init__.py"),
    ],
)
def test_an_import_that_now_resolves_elsewhere_makes_it_stale(files, optional, appears):
    limits = f"{LIMITS}try:\n    {optional}\nexcept ImportError:\n    pass\n"
    write_files(files, {"limits.py": limits, "site_/__init__.py": ""})
    build(files)
    assert build(files, check=True) == "fresh"
    write_files(files, {appears: "MOST = 5\n"})
    assert build(files) == "built"
    importlib.invalidate_caches()
    assert most(importlib.import_module("bank")) == 5


def test_a_module_that_was_imported_from_elsewhere_is_refused(files, monkeypatch):
    write_files(files, {"other/limits.py": "MOST = 5\n"})
    monkeypatch.syspath_prepend(files / "other")
    with pytest.raises(kotto.ManifestError, match="`limits` was imported from"):
        most(importlib.import_module("bank"))


def test_a_constant_that_was_patched_before_the_import_is_refused(files):
    importlib.import_module("limits").MOST = 5
    with pytest.raises(kotto.ManifestError, match=r"`limits\.MOST`"):
        most(importlib.import_module("bank"))


def test_a_constant_that_is_patched_after_the_import_changes_nothing(files):
    bank = importlib.import_module("bank")
    bank.limits.MOST = 5
    assert most(bank) == 100


def test_a_tool_never_skips_the_approval_that_its_loaded_mark_asks_for(project):
    source = """
        import os, kotto
        class Bank:
            if os.getpid():
                @kotto.use(confirm=True)
                def pay(self): ...
            else:
                @kotto.use
                def pay(self): ...
    """
    write_files(project, {"bank.py": source})
    build(project)
    with pytest.raises(kotto.ManifestError, match="confirm=True"):
        kotto.tools(importlib.import_module("bank").Bank())


def test_a_zipped_program_uses_and_checks_the_manifest_inside_it(project):
    main = "import kotto, shop.bank\nprint(kotto.tools(shop.bank.pay)[0].call({'amount': 3}))"
    app = {"shop/__init__.py": "", "shop/bank.py": BANK, "limits.py": LIMITS, "__main__.py": main}
    write_files(project / "app", app)
    build(project / "app/shop")
    zipapp.create_archive(project / "app")
    assert command("python", "app.pyz", cwd=project).stdout == "3\n"
    write_files(project, {"app/limits.py": "MOST = 5\n"})
    zipapp.create_archive(project / "app")
    assert "limits.py has changed" in command("python", "app.pyz", cwd=project).stderr


def test_a_frozen_executable_is_never_started_as_the_compiler(files, monkeypatch):
    (files / "bank.kotto.json").unlink()
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    with pytest.raises(kotto.ManifestError, match="package each"):
        most(importlib.import_module("bank"))
