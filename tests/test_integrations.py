"""Each integration is one folder, and the core works with that folder deleted."""

import shutil

import pytest

from support.process import REPOSITORY, command, write_files
from support.servers import Server, calls

FOLDERS = [
    "mcp",
    "temporal",
    "ui",
    "_telemetry",
    "_evals",
    "_providers/local",
    "_providers/remote/harnesses",
]
AGENT = """
    import opentelemetry.trace  # kotto looks for its telemetry only once this is imported.

    import kotto
    from kotto import Exit, use

    @use
    def locate() -> None:
        "Say where kotto is."
        raise Exit(kotto.__file__)
"""


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    folder = tmp_path_factory.mktemp("work")
    write_files(folder, {"agent.py": AGENT})
    shutil.copytree(REPOSITORY / "runner/kotto", folder / "site/kotto")
    return folder


@pytest.mark.parametrize("deleted", FOLDERS)
def test_the_command_works_without_the_folder(work, tmp_path, deleted):
    folder, env = work / "site/kotto" / deleted, {"PYTHONPATH": str(work / "site")}
    (work / "agent.kotto.json").unlink(missing_ok=True)
    folder.rename(tmp_path / "deleted")
    try:
        usage = command("kotto", "--help", cwd=work, env=env)
        with Server(calls("locate")) as server:
            flags = ("--model", "compatible:any", "--base-url", server.url)
            done = command("kotto", "run", "agent.py", *flags, cwd=work, env=env)
    finally:
        (tmp_path / "deleted").rename(folder)
    assert (usage.returncode, usage.stderr) == (0, "")
    assert "Run an agent" in usage.stdout
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.strip() == str(work / "site/kotto/__init__.py")
