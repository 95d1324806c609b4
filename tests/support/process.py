"""Running the commands as a user would, in the tests' own environment."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
SCRIPTS = Path(sys.executable).parent


def write_files(folder, files):
    """Write {relative path: text or bytes}; text is dedented."""
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        path.write_bytes(content)


def command(*words, cwd, env=None, input="", timeout=120):
    """Run a program of this environment: `kotto`, `kottoc`, `python`, ..."""
    # With pytest's own variables, a pytest started here would take itself for a worker.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("PYTEST_")}
    return subprocess.run(
        [str(SCRIPTS / words[0]), *map(str, words[1:])],
        cwd=cwd,
        env={**inherited, **(env or {})},
        input=input,
        capture_output=True,
        encoding="utf-8",
        timeout=timeout,
    )
