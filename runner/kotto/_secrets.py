"""Masking credentials in text that leaves the process or is stored."""

import os
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus, unquote

NAME = r"(?:pass(?:word|wd|phrase)|secret|token|(?:api|access|secret|private)[ _-]?key)"
_MIXED = r"(?=[^\s\"']{0,200}\d)(?=[^\s\"']{0,200}[A-Za-z])"
_EDGE = r"(?<![A-Za-z0-9_-])"
SHAPES = {
    "a private key": r"-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----\s*([\w+/=\s]{16,})",
    "an API key": _EDGE
    + r"""((?:
        sk-(?=[\w-]{0,40}?[A-Za-z0-9]{16}|[\w-]{0,40}?[A-Z])[\w-]{20,}
      | [sr]k_(?:live|test)_[A-Za-z0-9]{16,} | (?:gsk_|xai-|hf_|npm_|whsec_)[A-Za-z0-9]{30,}
      | gh[pousr]_[A-Za-z0-9]{30,} | github_pat_\w{30,} | glpat-[\w-]{20,} | pypi-Ag[\w-]{40,}
      | xox[abeprs]-\d[\w-]{9,} | AIza[\w-]{30,} | (?:AKIA|ASIA)[A-Z0-9]{16}\b
    ))""".replace(" ", "").replace("\n", ""),
    "a signed token": _EDGE + r"(eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,})",
    "a webhook's secret": r"hooks\.slack\.com/services/(T\w+/B\w+/\w{16,})",
    "a password in a URL": r"://[^\s:/@]{0,100}:([^\s/@]{3,200})@",
    "a bearer token": rf"\bBearer\s+{_MIXED}([\w.~+/=-]{{16,}})",
    "a password or key": (
        rf"(?i){NAME}[\"']?\s?(?:[:=]|is\b:?)\s{{0,4}}[\"']?{_MIXED}([^\s\"',;`]{{8,}})"
    ),
}
"""Patterns whose one group is a secret. `kottoc check` reports these, so they must seldom err."""

# An unescaped password may hold `@` or `/`. A port and a path look the same, and are left.
_URL_PASSWORD = r"://[^\s:/\[]{0,200}:(?!\d+[/?#,'])((?:(?!://)[^\s\"]){1,2000})@"
_QUERY_NAME = r"key|token|secret|pass(?:word|wd)?|pwd|sig(?:nature)?|auth|credentials?|jwt|appid"
# Masking too much costs an error little, so these are wider than `SHAPES`.
_LIKELY = (
    r"(?s)PRIVATE KEY[A-Z ]{0,10}-----(?!\s*$)((?:[\w+/=\s]|\\[nr]){16,})",
    r"://([\w.~%+-]{16,200}):?@",
    rf"(?i)(?:[?&;]|%3F|%26)(?:[\w.-]{{0,40}}(?:{_QUERY_NAME})|code(?==[^\s&]{{16}}))(?:=|%3D)"
    r"([^\s&;#\"'<>]+)",
    rf"(?i)(?:{NAME}|pwd|authorization|cookie)\\?[\"']?(?:=|(?<=[\"']): ?)b?\\?"
    r"(?:'([^'\n]{1,2000})'|\"([^\"\n]{1,2000})\")",
    rf"(?i)(?:{NAME}|pwd|(?:account|shared)key)=([^\s\"';]+)",
    r"(?i)\b(?:authorization: (?:basic|bearer|token)|cookie:) ([^\s\"']+(?:(?<=;) [^\s\"']+)*)",
    rf"(?i)(?:--[\w-]{{0,20}}{NAME}', '|'-u', '[^\s:']{{1,99}}:)([^']+)",
    r"/bot\d+:([\w-]{30,})",
    _EDGE + r"((?:eyJ[\w-]+\.|ya29\.)[\w.-]+)",
    *SHAPES.values(),
)
_SECRET_VARIABLE = re.compile(
    r"(?i)(key|token|secret|pass(word|wd|phrase)?|_pwd?|credential|auth|_pat|salt|cookie|webhook)"
    r"s?(\d*$|_(?!(.*_)?(file|path|dir|name|user|host|type|mode|header|sock|endpoint)$))"
)
_SETTING = re.compile(r"(?i).{0,5}|[\d.]{1,7}|(en|dis)abled|default|required")


class Withheld(str):
    """A credential in a value. The user's code reads it, and JSON for a model has `[key]`."""


def withhold(query: dict[str, str]) -> dict[str, str]:
    """Return a URL's parameters, with those that are named like credentials withheld."""
    named = re.compile(rf"(?i)(?:{_QUERY_NAME})$").search
    return {name: Withheld(text) if named(name) else text for name, text in query.items()}


def mask(text: str, known: Iterable[str] = (), *, guess: bool = True) -> str:
    """Return the text with `[key]` in place of each credential.

    Args:
        known: Secrets to mask besides those of the environment.
        guess: Also mask what only looks like a credential. Turn it off for text that was written
            for its reader, who may need a token in it.
    """
    forms = {
        form
        for each in filter(None, {*known, *_from_environment()})
        for form in (each, repr(each)[1:-1], *_in_urls(each))
        if form in text
    }
    for form in sorted(forms, key=len, reverse=True):
        # A short one, such as the dummy key "x", is part of many words.
        word = rf"(?<![^\W_]){re.escape(form)}(?![^\W_])"
        text = re.sub(word, "[key]", text) if len(form) < 10 else text.replace(form, "[key]")
    for shape in (_URL_PASSWORD, *_LIKELY * guess):
        text = re.sub(shape, _masked_group, text)
    return text


def _from_environment() -> Iterator[str]:
    for name, value in os.environ.copy().items():
        found = re.findall(_URL_PASSWORD, value)
        found += map(unquote, tuple(found))
        if _SECRET_VARIABLE.search(name) and not (value[:1] == "/" and os.path.exists(value)):
            is_address = "://" in value and "WEBHOOK" not in name.upper()
            found += [] if is_address else [value.strip()]
        yield from (each for each in found if not _SETTING.fullmatch(each))


def _in_urls(secret: str) -> tuple[str, ...]:
    data = secret.encode(errors="replace")
    return quote(data), quote(data, safe=""), quote_plus(data)


def _masked_group(found: re.Match[str]) -> str:
    start, end = found.span(found.lastindex or 0)
    if found.string.startswith("[key]", start):
        return found[0]
    return f"{found.string[found.start() : start]}[key]{found.string[end : found.end()]}"
