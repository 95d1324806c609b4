"""Running the compiler, which the runner never imports, in a child process."""

import subprocess
import sys

from kotto._errors import ManifestError


def run_compiler(
    module: str, *arguments: str, if_silent: str, given: str = ""
) -> subprocess.CompletedProcess[str]:
    """Run a module of kottoc on `given` as its input. If it fails, raise what it said."""
    # With -P, nothing in the working folder can stand in for a module that the compiler imports.
    command = [sys.executable, "-P", "-X", "utf8", "-m", module, *arguments]
    done = subprocess.run(
        command, input=given, capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode:
        raise ManifestError(done.stderr.strip() or if_silent)
    return done
