"""The pre-commit hooks, which install the compiler without the runner's dependencies."""

import importlib.metadata
import os

import pytest
import yaml

from support.process import REPOSITORY, command, write_files

HOOKS = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text("utf-8"))
FILES = {
    "own.py": """
        from typing import Annotated
        from pydantic import Field
        from kotto import Prompt, use

        class Echo(Prompt[str, str]):
            "Echo."
            examples = "echo.json"

        @use
        def weigh(grams: Annotated[int, Field(gt=0)] = 1) -> None:  # In grams.
            pass
    """,
    "prompts/kind.yaml": "text: Be kind.",
    "crew.py": """
        import yaml
        from crewai import Agent
        agent = Agent(role="a", goal=yaml.safe_load(open("prompts/kind.yaml"))["text"])
    """,
    "echo.json": '[{"input": "a", "output": "a"}]',
    "foreign.py": """
        from agents import Agent, function_tool
        from elsewhere import Thing

        @function_tool
        def count(item: str, thing: Thing) -> int:
            '''Count.

            Args:
                item: What to count.
            '''

        agent = Agent("a", instructions="Count.", tools=[count])
    """,
    **{f"filler_{n}.py": "" for n in range(10)},
}


@pytest.mark.parametrize("hook", HOOKS, ids=lambda hook: hook["id"])
def test_a_hook_installs_all_that_a_check_imports(hook, project, tmp_path_factory):
    flag, *pins = hook["additional_dependencies"]
    constraints = (REPOSITORY / "constraints.txt").read_text("utf-8").split()
    assert flag == "--no-deps" and set(pins) <= set(constraints)
    (site := tmp_path_factory.mktemp("hook") / "site-packages").mkdir()
    for pin in pins:
        distribution = importlib.metadata.distribution(pin.partition("==")[0])
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            (site / top).symlink_to(distribution.locate_file(top))
    write_files(project, FILES)
    path = os.pathsep.join(map(str, [site, REPOSITORY / "analyzer", REPOSITORY / "runner"]))
    words = ["-m", "kottoc", "check", ".", "--provider", "openai", "--max-tokens", "5"]
    whole = command("python", *words, "--no-cache", cwd=project)
    slim = command("python", "-S", *words, cwd=project, env={"PYTHONPATH": path, "PRE_COMMIT": "1"})
    if hook["id"] == "kottoc-check":
        assert slim.returncode == 2 and "the hook `kottoc-check-tokens`" in slim.stderr
    else:
        assert (slim.stdout, slim.stderr) == (whole.stdout, "") and "over-budget" in slim.stdout
