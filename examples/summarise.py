"""Summarise a README: kotto run examples/summarise.py -- README.md

In place of a file, give a repository on GitHub as OWNER/NAME.
"""

import re
import sys
from pathlib import Path
from urllib.request import urlopen

from kotto import AgentOptions, Exit, Use, use

GITHUB = "https://raw.githubusercontent.com"
LONGEST = 3_000  # The start says what a project is, and a small model reads slowly.


class Summarise:
    """Read the README, and tell a newcomer in your own words what the project is for."""

    readme: Use[str]

    def __init__(self, readme: str) -> None:
        self.readme = readme[:LONGEST]

    @use
    def summarise(
        self,
        project: str,  # Its name.
        summary: str,  # One or two sentences.
    ) -> None:
        """Give the summary."""
        raise Exit(f"{project}: {summary}")


def read(source: str) -> bytes:
    if Path(source).exists() or not re.fullmatch(r"[\w-]+/[\w.-]+", source):
        return Path(source).read_bytes()
    with urlopen(f"{GITHUB}/{source}/HEAD/README.md", timeout=30) as response:
        return bytes(response.read())


def agent(options: AgentOptions) -> Summarise:
    source = options.argv[0] if options.argv else "README.md"
    try:
        return Summarise(read(source).decode("utf-8-sig", errors="replace"))
    except OSError as error:
        sys.exit(f"Cannot read {source}: {error}. Give a file, or OWNER/NAME on GitHub.")
