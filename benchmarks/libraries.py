"""What `kottoc` reads of the heavy frameworks, against what each real library publishes.

    python benchmarks/libraries.py [NAME...] [--venvs DIR]

Each library gets a virtual environment of its own, which is kept for the next run. No model is
called. The lighter frameworks are compared in tests/frameworks.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from library_sources import LIBRARIES

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from frameworks import compare


def python_with(requirements: tuple[str, ...], folder: Path) -> Path:
    python = folder / "bin" / "python"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        (folder / "ready").touch()
    return python


def output(command: list[str | Path], folder: Path) -> str:
    quiet = {"OTEL_SDK_DISABLED": "true", "CREWAI_DISABLE_TELEMETRY": "true"}
    env = {"PATH": os.defpath, "HOME": str(folder), **quiet}
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout


def differences(name: str, venvs: Path) -> tuple[int, list[str]]:
    """Return how many tools the library makes, and where kottoc reads anything else."""
    requirements, source = LIBRARIES[name]
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch)).joinpath("desk.py").write_text(source)
        ran = output([python_with(requirements, venvs / name), "desk.py"], folder)
        real = json.loads(ran.splitlines()[-1])
        command: list[str | Path] = [sys.executable, "-m", "kottoc", "list", "desk.py"]
        tools = json.loads(output([*command, "--output-format", "json"], folder))
        agents = json.loads(output([*command, "--agents", "--output-format", "json"], folder))
    found = compare.between(tools, real["tools"])
    desk = next(each for each in agents if each["name"] == "desk")
    if (offered := {each for each in desk["tools"] if each[0] != "<"}) != set(real["offered"]):
        found.append(f"desk offers {sorted(offered)}, and really {sorted(real['offered'])}")
    found += (f"desk lacks {text!r}" for text in real["texts"] if text not in desk["instructions"])
    return len(real["tools"]), found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(LIBRARIES))
    parser.add_argument(
        "--venvs", type=Path, default=Path(tempfile.gettempdir(), "kotto-frameworks")
    )
    given = parser.parse_args()
    failed = False
    for name in given.names or LIBRARIES:
        count, found = differences(name, given.venvs)
        print(
            f"{LIBRARIES[name][0][0]}: {count} tools, {len(found)} differences", *found, sep="\n  "
        )
        failed |= bool(found)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
