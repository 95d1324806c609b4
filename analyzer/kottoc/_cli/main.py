"""The start of the `kottoc` command."""

import gc
import io
import sys
from importlib import import_module

from kottoc._cli import colour, options
from kottoc._cli.output import print_stderr, report
from kottoc._diagnostics import CompileError, Refusal


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Nearly all that is made, classes and syntax trees, lives until the end.
    gc.set_threshold(2_000_000)
    try:
        given = options.parse(sys.argv[1:])
        # Each command has a module, imported only now: a run waits for `build`.
        sys.exit(import_module(f"kottoc._cli.{given.command}").run(given))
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
