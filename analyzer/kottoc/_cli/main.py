"""The start of the `kottoc` command."""

import gc
import io
import sys

from kottoc._cli import colour
from kottoc._cli.output import print_stderr, report
from kottoc._diagnostics import CompileError, Refusal


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Nearly all that is made, classes and syntax trees, lives until the end.
    gc.set_threshold(2_000_000)
    try:
        # A run waits for `build`, and typer takes longer to start than an unchanged build.
        if sys.argv[1:2] == ["build"]:
            from kottoc._cli import build

            sys.exit(build.main(sys.argv[2:]))
        from kottoc._cli.app import app

        app(prog_name="kottoc")
    except CompileError as error:
        report(error.diagnostics)
        sys.exit(2)
    except Refusal as refusal:
        print_stderr(f"error: {refusal}", colour.DIAGNOSTICS)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        gc.freeze()
