"""How a program finds, checks and rebuilds its manifest. Each check is once a process."""

import importlib.util
import json
import os
import py_compile
import shutil
import sys
import textwrap

import pytest

import kotto
from kotto._binding import manifests
from kotto.testing import call
from support.process import command, write_files

PROGRAM = '''
    import sys
    from dataclasses import dataclass

    import kotto
    from kotto.testing import Script, call
    from units import Grams

    @dataclass
    class Parcel:
        weight: Grams

    class Post:
        """Run the post office."""

        @kotto.use
        def send(self, parcel: Parcel) -> None:
            """Send it off."""
            print(type(parcel) is Parcel, parcel)

    def main():
        model = Script(call("send", parcel={"weight": 3}), call("exit"))
        try:
            kotto.run(Post(), using=[kotto.Config(model=model, protocol="stubs")])
        except kotto.KottoError as error:
            sys.exit(f"{type(error).__name__}: {error}")
        print(model.requests[0].system)

    if __name__ == "__main__":
        main()
'''
FROZEN = {"KOTTO_FROZEN": "1"}
SENT = "True Parcel(weight=3)"


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    write_files(folder, {"post.py": PROGRAM, "units.py": "Grams = int  # Whole grams.\n"})
    assert command("kottoc", "build", "post.py", cwd=folder).returncode == 0
    return folder


@pytest.fixture
def built(template, tmp_path):
    return shutil.copytree(template, tmp_path / "a déployed copy")


def post(folder, *flags, **env):
    return command("python", *flags, "post.py", cwd=folder, env=env)


def test_a_frozen_run_needs_no_compiler_annotations_or_docstrings(built):
    blind = """
        import importlib.resources, inspect, sys, typing
        import post

        def refuse(*args, **kwargs):
            raise AssertionError("introspection")

        inspect.getsource = typing.get_type_hints = refuse
        post.Post.send.__annotations__ = post.Parcel.__annotations__ = {}
        post.Parcel.__dataclass_fields__["weight"].type = None
        post.main()
        print([name for name in ("libcst", "griffe", "kottoc", "openai") if name in sys.modules])
    """
    write_files(built, {"blind.py": blind})
    done = command("python", "-OO", "blind.py", cwd=built, env=FROZEN)
    assert done.stdout.startswith(SENT), done.stderr
    for text in ("Run the post office.", "Send it off.", "Whole grams.", "weight: Grams"):
        assert text in done.stdout
    assert done.stdout.endswith("[]\n")


def edit_manifest(folder, **changes):
    file = folder / "post.kotto.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


SPOILERS = {
    "missing": (lambda folder: (folder / "post.kotto.json").unlink(), "cannot be read"),
    "torn": (lambda folder: (folder / "post.kotto.json").write_text('{"format": 1'), "damaged"),
    "newer": (lambda folder: edit_manifest(folder, format=99), "format 99"),
    "stale": (lambda folder: (folder / "units.py").write_text("Grams = int\n"), "units.py"),
}


@pytest.mark.parametrize("how", SPOILERS)
def test_a_spoiled_manifest_is_refused_when_frozen_and_otherwise_rebuilt(built, how):
    spoil, cause = SPOILERS[how]
    spoil(built)
    refused = post(built, **FROZEN).stderr
    assert refused.startswith("ManifestError")
    assert cause in refused
    assert "kottoc build" in refused
    assert post(built).stdout.startswith(SENT)


def test_another_compilers_manifest_is_taken_when_frozen_and_otherwise_rebuilt(built):
    edit_manifest(built, compiler="0.0.0")
    assert post(built, **FROZEN).stdout.startswith(SENT)
    post(built)
    assert json.loads((built / "post.kotto.json").read_text())["compiler"] == kotto.__version__


def test_other_line_ends_are_no_change(built):
    for file in built.glob("*.py"):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert post(built, **FROZEN).stdout.startswith(SENT)


def test_with_no_source_the_manifest_is_trusted(built):
    for file in list(built.glob("*.py")):
        py_compile.compile(file, file.with_suffix(".pyc"))
        file.unlink()
    assert command("python", "post.pyc", cwd=built).stdout.startswith(SENT)


def test_manifests_can_live_in_a_folder_of_their_own(built):
    (built / "out").mkdir()
    (built / "post.kotto.json").rename(built / "out/post.kotto.json")
    assert post(built, KOTTO_MANIFEST_DIR="out", **FROZEN).stdout.startswith(SENT)


AGENT = (
    "from kotto import use\nclass A:\n    @use\n    def f(self, n: int) -> int:\n        return n\n"
)


def load(path, name="plugin"):
    """As plugins are loaded: the module never enters `sys.modules`."""
    spec = importlib.util.spec_from_file_location(name, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def test_a_read_only_folder_is_built_into_the_users_cache(project, home, monkeypatch):
    write_files(project, {"a.py": AGENT})
    # Permissions do not bind the superuser, so the answer is given here.
    monkeypatch.setattr(manifests.os, "access", lambda path, mode: path != project)
    assert kotto.tools(load(project / "a.py").A())[0].call({"n": 2}) == 2
    assert os.listdir(project) == ["a.py"]
    assert len(list(home.rglob("a.kotto.json"))) == 1


def test_modules_of_one_name_each_get_their_own_manifest(project):
    write_files(project, {"x/a.py": AGENT, "y/a.py": AGENT.replace("def f", "def g")})
    agents = [load(project / folder / "a.py").A() for folder in "xy"]
    assert [tool.name for tool in kotto.tools(*agents)] == ["f", "g"]


def test_a_subclass_made_at_run_time_keeps_its_bases_tools(project, script):
    write_files(project, {"a.py": AGENT})

    class Fake(load(project / "a.py").A):
        def f(self, n):
            raise kotto.Exit(-n)

    script(call("f", n=2))
    assert kotto.run(Fake()) == -2


def test_marks_that_no_build_can_see_get_a_remedy(project):
    notebook = {"__name__": "__cell__"}
    exec(AGENT, notebook)
    with pytest.raises(kotto.UsageError, match=r"Move them to a \.py file"):
        kotto.tools(notebook["A"]())
    local = f"def make():\n{textwrap.indent(AGENT, '    ')}    return A()"
    write_files(project, {"local.py": local})
    with pytest.raises(kotto.UsageError, match="top level"):
        kotto.tools(load(project / "local.py").make())


def test_a_rebuild_runs_nothing_from_the_working_folder(built):
    (built / "post.kotto.json").unlink()
    write_files(built, {"libcst.py": "open('ran', 'w')"})
    assert post(built).stdout.startswith(SENT)
    assert not (built / "ran").exists()


def test_nothing_is_built_in_an_installed_package_that_has_no_marks(project):
    write_files(project, {"site-packages/a.py": "class A: ...", "site-packages/b.py": AGENT})
    with pytest.raises(kotto.UsageError, match="not an agent"):
        kotto.tools(imported(project / "site-packages", "a").A())
    assert kotto.tools(imported(project / "site-packages", "b").A())[0].name == "f"
    assert [file.name for file in project.rglob("*.json")] == ["b.kotto.json"]


def imported(folder, name):
    module = sys.modules[name] = load(folder / f"{name}.py", name)
    return module


def test_a_script_inside_a_package_gets_the_classes_that_it_imported(project):
    script = """
        import kotto
        from kinds import Kind

        @kotto.use
        def check(kind: Kind) -> bool:
            return type(kind) is Kind

        print(kotto.tools(check)[0].call({"kind": 1}))
    """
    kinds = "import enum\nclass Kind(enum.Enum):\n    ONE = 1\n"
    write_files(project, {"app/__init__.py": "", "app/kinds.py": kinds, "app/main.py": script})
    assert command("python", "app/main.py", cwd=project).stdout == "True\n"


def test_a_reload_is_followed_and_an_older_instance_is_named_as_such(project):
    write_files(project, {"again.py": AGENT})
    module = importlib.import_module("again")
    older = module.A()
    assert kotto.tools(older)[0].name == "f"
    write_files(project, {"again.py": AGENT.replace("def f", "def g")})
    assert kotto.tools(importlib.reload(module).A())[0].name == "g"
    with pytest.raises(kotto.UsageError, match="reload"):
        kotto.tools(older)
