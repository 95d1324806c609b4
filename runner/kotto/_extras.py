"""How to install what an extra brings.

kotto is on no package index, so a command that names it could fetch a stranger's package. These
name the extra's own packages, which works however kotto was installed, even with no metadata.
"""

import sys

PACKAGES = {
    "claude-code": ["claude-agent-sdk>=0.2.205,<0.3"],
    "codex": ["openai-codex>=0.167,<0.168"],
    "local": ["huggingface_hub>=2", "mistralrs>=0.9.5,<0.10", "tqdm>=4.66"],
    "mcp": ["json-with-comments>=1.3", "jsonschema-rs>=0.60", "mcp>=2.4,<3", "python-dotenv>=1"],
    "postgres": ["psycopg[binary]>=3.3.11,<4", "psycopg-pool>=3.2,<4"],
    "temporal": ["temporalio>=1.30,<2"],
    "testing": ["pytest>=8", "syrupy>=7.0.1"],
    "tokens": ["bpe-openai>=0.1.4" if sys.version_info >= (3, 14) else "rs-bpe>=0.1"],
    "ui": ["uvicorn>=0.31"],
}
"""As in pyproject.toml."""


def needs(what: str, extra: str) -> str:
    """Say that something needs an extra, and end with the command that installs it."""
    quoted = " ".join(f'"{each}"' for each in PACKAGES[extra])  # As Windows' shell takes them too.
    return f"{what} needs kotto's extra `{extra}`: `pip install {quoted}`"
