"""The commands and their options.

argparse reads them: typer would import pydantic, which takes as long as an unchanged build.
"""

import glob
import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from kotto._manifest.version import __version__


def _build(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--out-dir", type=Path, metavar="DIR", help="write the manifests here")
    add("--check", action="store_true", help="write nothing; exit 1 if a manifest is out of date")
    add("--watch", action="store_true", help="build again after each change")


def _show(parser: ArgumentParser) -> None:
    add = parser.add_argument
    formats = ("stubs", "openai", "anthropic", "mcp")
    meaning = "the system prompt with its stubs (the default), or tool definitions as JSON"
    add("--format", choices=formats, default="stubs", help=meaning)
    add("--tokens", action="store_true", help="print what each tool and type costs instead")
    add("--model", metavar="PROVIDER[:NAME]", help="print what this model reads instead")


def _list(parser: ArgumentParser) -> None:
    _output_format(parser, "`json` has each tool's whole definition")
    meaning = "list the agents, servers and loose prompts instead"
    parser.add_argument("--agents", action="store_true", help=meaning)


def _check(parser: ArgumentParser) -> None:
    add = parser.add_argument
    limit = "fail an agent, prompt or schema that takes more"
    add("--max-tokens", type=_positive, metavar="N", help=limit)
    refusals = "report what this provider would refuse; may be repeated"
    add("--provider", action="append", default=[], metavar="P", help=refusals)
    add("--strict", action="store_true", help="treat warnings as errors")
    add("--base", metavar="GIT_REF", help="report only the findings that this ref does not have")
    formats = "`github` annotates a pull request, and `sarif` is for code scanning"
    _output_format(parser, formats, "github", "sarif")
    add("--no-cache", action="store_true", help="neither read nor write the cache of findings")


def _diff(parser: ArgumentParser) -> None:
    base = "compare with where the work tree left this branch, tag or commit (default: HEAD)"
    parser.add_argument("--base", default="HEAD", metavar="GIT_REF", help=base)
    _output_format(parser, "`markdown` fits a pull-request comment", "markdown")


_COMMANDS: dict[str, tuple[str, Callable[[ArgumentParser], None]]] = {
    "build": ("Write a manifest for each file, and for each file with marks in a folder.", _build),
    "show": ("Print exactly what is sent to the model.", _show),
    "list": ("List the tools in some files, whichever framework they are for.", _list),
    "check": ("Find mistakes in prompts; exit 1 if there are any.", _check),
    "diff": ("Show how prompts differ from a git ref; exit 1 if a change is breaking.", _diff),
}


def parse(words: Sequence[str]) -> Namespace:
    """Return `command` and what it was given. Wrong usage exits with status 2."""
    command = _choose(words[:1])
    summary, add_options = _COMMANDS[command]
    parser = ArgumentParser(f"kottoc {command}", description=summary, allow_abbrev=False)
    add = parser.add_argument
    if command == "show":
        add("target", metavar="FILE[:NAME]", help="a module, or one agent, prompt or schema in it")
    else:
        add("paths", nargs="+", metavar="PATH", help="a file or a folder")
    add_options(parser)
    where = "also look for imported modules here; may be repeated"
    add("--search-path", action="append", type=Path, default=[], metavar="DIR", help=where)
    given = parser.parse_intermixed_args(_unambiguous(words[1:]), Namespace(command=command))
    if command != "show":
        given.paths = [Path(each) for word in given.paths for each in _expanded(word)]
    elif given.model is not None and (given.tokens or given.format != "stubs"):
        parser.error("--model chooses the format. Leave out --format and --tokens")
    return given


def _choose(first: Sequence[str]) -> str:
    listed = (f"  {name:7}{summary}" for name, (summary, _) in _COMMANDS.items())
    parser = ArgumentParser(
        "kottoc",
        description="Compile marked Python declarations into prompts, without running them.",
        epilog="\n".join(["commands:", *listed]),
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    more = "`kottoc COMMAND --help` gives its options"
    parser.add_argument("command", choices=_COMMANDS, metavar="COMMAND", help=more)
    parser.add_argument("--version", action="version", version=f"kottoc {__version__}")
    if not first:
        parser.exit(2, parser.format_help())
    return str(parser.parse_args(first).command)


def _unambiguous(words: Sequence[str]) -> list[str]:
    """Return the words without `--`, which `parse_intermixed_args` forgets between its passes."""
    end = words.index("--") if "--" in words else len(words)
    return [*words[:end], *(f"./{w}" if w.startswith("-") else w for w in words[end + 1 :])]


def _expanded(word: str) -> list[str]:
    """Return what a pattern stands for on Windows, whose shells leave that to the program."""
    if os.name != "nt":
        return [word]
    pattern = os.path.expandvars(os.path.expanduser(word))
    return glob.glob(pattern, recursive=True) or [pattern]


def _output_format(parser: ArgumentParser, meaning: str, *more: str) -> None:
    choices = ("text", "json", *more)
    parser.add_argument("--output-format", choices=choices, default="text", help=meaning)


def _positive(text: str) -> int:
    with suppress(ValueError):
        if (number := int(text)) > 0:
            return number
    raise ArgumentTypeError(f"`{text}` is not a whole number of at least 1")
