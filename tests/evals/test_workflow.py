"""The eval option of the workflow that users copy. Its steps run here, with a stand-in for `gh`."""

import os
import shutil
import subprocess

import pytest
import yaml

from support.plays import plays
from support.process import REPOSITORY, write_files
from support.servers import calls

WORKFLOW = yaml.safe_load((REPOSITORY / ".github/workflows/prompts.yml").read_text("utf-8"))
JOB = WORKFLOW["jobs"]["review"]
SCRIPTS = {step.get("name"): step.get("run") for step in JOB["steps"]}


@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
def test_a_broken_case_fails_the_job_and_is_posted(kotto, project, git, server, home):
    write_files(project, {"my cases.toml": '[[case]]\nname = "idle"\ncalls = []'})
    git("add", "-A")
    git("commit", "-qm", "Start")
    file = project / "billing.py"
    file.write_text(file.read_text().replace("Handle refunds.", "Be rash."))
    git("commit", "-qam", "Reword")
    server.then = lambda asked: plays({"": [calls("close_account")] * (b"rash" in asked.data)})(
        asked
    )
    assert kotto("config", "compatible.base_url", server.url).status == 0
    write_files(home, {"gh": '#!/bin/sh\necho "$@" >> "$HOME/gh.log"\n'})
    (home / "gh").chmod(0o755)
    env = os.environ | {
        "PATH": os.pathsep.join([str(home), os.environ["PATH"]]),
        "EVAL_AGENT": "billing.py",
        "EVAL_CASES": "my cases.toml",
        "EVAL_MODEL": "compatible:test",
        "RUNNER_TEMP": str(home),
        "GITHUB_OUTPUT": str(home / "output"),
        "GITHUB_STEP_SUMMARY": str(home / "summary"),
        "ISSUES": "issues",
        "NUMBER": "1",
    }
    steps = (["bash", "-e", "-c", SCRIPTS[name]] for name in ("Eval", "Comment"))
    assert [subprocess.run(step, env=env).returncode for step in steps] == [1, 0]
    assert "| **broken** | `idle` | 1/1 | 0/1 |" in (home / "summary").read_text()
    looked, posted = (home / "gh.log").read_text().splitlines()
    assert f'startswith("{(home / "eval.md").read_text().splitlines()[0]}")' in looked
    assert posted == f"api --silent issues/1/comments -F body=@{home}/eval.md"
    assert JOB["env"]["EVAL_CASES"] == ""
