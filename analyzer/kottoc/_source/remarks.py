"""Which parts of a comment are meant for the model, and which for tools or colleagues."""

import re
from collections.abc import Iterable

_PRAGMA = re.compile(
    r"""(?x) \s* (
        (?i:noqa|nosec|nosonar|nosemgrep|noinspection|nopep8|nocov|no\s?cover)\b
      | (type|fmt|yapf|isort|pylint|pyright|mypy|ruff|flake8|pytype|ty|pyrefly|pragma|skipcq
          |autopep8|codespell|cspell|spell-checker|sourcery|vim?|gitleaks)\s?:
      | kotto:\s*ignore\b | pyre-(ignore|fixme|strict|unsafe) | sourcery\ skip | lgtm\s?\[ | SPDX-
      | -\*- | .*\bcoding[:=]\s*(utf|latin|iso|cp\d|ascii|win|euc|gb|big5|shift|koi|mac)
      | (end)?region\s*$ | %% | ///(\ script)?$ | [-=*~_#─━═]{3}
    )"""
)
_REMARK = re.compile(
    r"^\s*@?(TODO|FIXME|XXX|HACK|(?i:todo|fixme)(?=\s*[:(]))\b|[\s(\[]+(TODO|FIXME)(?=\s*[:(])"
)
_NEXT_COMMENT = re.compile(r"(?<=\s)#(?=[\s-]|noqa|nosec|[a-z]+:)")


def public_text(comments: Iterable[str]) -> str:
    """Return the text of consecutive comments, each given with its `#`."""
    lines: list[str] = []
    remark_indent: int | None = None
    for comment in comments:
        if comment.startswith(("#!", "#-")):
            continue
        body = re.sub(r"^#(#{0,2}(?!#)|:)(:(?=\s))?", "", comment)
        indent = len(body) - len(body.lstrip())
        # A remark runs on over the lines that are indented further, or go on in lower case.
        if remark_indent is not None and (indent > remark_indent or body.lstrip()[:1].islower()):
            continue
        text, in_remark = _public(body)
        remark_indent = indent if in_remark else None
        if text.strip() or not body.strip():
            lines.append(text.removeprefix(" ").rstrip())
    return "\n".join(lines).strip()


def _public(body: str) -> tuple[str, bool]:
    """Return what is left of one line, and whether it ends in a remark."""
    kept: list[str] = []
    for at, part in enumerate(_NEXT_COMMENT.split(body)):
        if at and part.startswith("-"):
            break
        if remark := _REMARK.search(part):
            return "#".join([*kept, part[: remark.start()]]).rstrip("#"), True
        if not _PRAGMA.match(part):
            kept.append(part)
    return "#".join(kept), False
