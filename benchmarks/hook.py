"""How much the pre-commit hooks install.

Usage: python benchmarks/hook.py [--pre-commit PROGRAM] [--rev COMMIT]

Each hook of this repository's commit is installed and run by pre-commit itself, which needs a
package index. The size is that of all files in its environment, pip and bytecode included.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

REPOSITORY = Path(__file__).resolve().parents[1]
UNDESCRIBED = "from kotto import use\n\n@use\ndef ping() -> None: ...\n"


def git(*words: str, cwd: Path = REPOSITORY) -> str:
    return subprocess.check_output(["git", *words], cwd=cwd, text=True).strip()


def installed(program: str, commit: str, hook: str, scratch: Path) -> float:
    """Return the megabytes of the hook's environment, after seeing it find a mistake."""
    project, store = scratch / "project", scratch / "store"
    project.mkdir()
    config = {"repos": [{"repo": REPOSITORY.as_uri(), "rev": commit, "hooks": [{"id": hook}]}]}
    (project / ".pre-commit-config.yaml").write_text(json.dumps(config))
    (project / "tools.py").write_text(UNDESCRIBED)
    git("init", "-q", cwd=project)
    git("add", ".", cwd=project)
    env = os.environ | {"PRE_COMMIT_HOME": str(store)}
    done = subprocess.run([program, "run"], cwd=project, env=env, capture_output=True, text=True)
    if "undescribed-tool" not in done.stdout:
        sys.exit(f"{hook} did not work:\n{done.stdout}{done.stderr}")
    [environment] = store.glob("repo*/py_env-*")
    files = (Path(folder, name) for folder, _, names in os.walk(environment) for name in names)
    return sum(file.lstat().st_size for file in files) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pre-commit", default="pre-commit", metavar="PROGRAM")
    parser.add_argument("--rev", default="HEAD", metavar="COMMIT")
    options = parser.parse_args()
    commit = git("rev-parse", options.rev)
    for hook in yaml.safe_load(git("show", f"{commit}:.pre-commit-hooks.yaml")):
        with tempfile.TemporaryDirectory() as scratch:
            size = installed(options.pre_commit, commit, hook["id"], Path(scratch))
        print(f"{hook['id']:>20} {size:4.0f} MB", flush=True)


if __name__ == "__main__":
    main()
