"""Text that looks like a credential: finding it, and keeping it out of what is printed."""

import re
from collections.abc import Collection, Iterator
from dataclasses import fields, is_dataclass
from typing import NamedTuple

from kotto._manifest import nodes
from kotto._secrets import NAME, SHAPES


class Secret(NamedTuple):
    kind: str
    text: str


_PLACEHOLDER = re.compile(
    r"(?i)x{6}|(?-i:EXAMPLE(KEY)?$)|\*{3}|\.{3}|…|[<{\[(]|^\$|your[_-]|^(pass(word|wd)?|pwd|secret)$"
    r"|^(base64|sha\d+|utf-?8|oauth2?|ed25519|\d+)[-/][a-z-]+\.?$"
)
# Words and short numbers, as in `my-order-001`. A token is random, but a password may be like this.
_WORDS = re.compile(
    r"([a-z]{1,15}|[A-Z]{1,15}|[A-Z][a-z]{1,14})\d{0,4}([-_.]([A-Za-z][a-z]{0,14}\d{0,4}|[A-Z]{1,15}|\d{1,8}))+"
)
_SAMPLE = re.compile(r"(?i)(^|[-_.])(my|example|sample|dummy|fake|demo|test|placeholder)[-_.]")
_NO_CREDENTIAL = re.compile(
    r"(?i)(request|client|idempotency|next|page|pagination|continuation|sync)"
    r"[ _-]?token\W*(is\W*)?$"
)
_SECRET_FIELD = re.compile(rf"(?i)(?:^|_){NAME}$")
_SHORTEST = len("://:abc@")
_WORD = re.compile(r"[\w+/-]{6,}")


def in_text(text: str) -> list[Secret]:
    found: list[Secret] = []
    for kind, shape in SHAPES.items():
        for match in re.finditer(shape, text):
            value = re.sub(r"(?<!\.)\.$", "", match[1].strip())  # An ellipsis marks a placeholder.
            known = any(each.text in value or value in each.text for each in found)
            label = text[max(0, match.start() - 20) : match.start(1)]
            by_name = kind in ("a password or key", "a bearer token")
            if not (known or _PLACEHOLDER.search(value) or (by_name and _is_sample(label, value))):
                found.append(Secret(kind, value))
    return found


def _is_sample(label: str, value: str) -> bool:
    """Return whether a value that is suspect only for the name before it is harmless."""
    is_token = re.search(r"(?i)(token|bearer)\W*(is\W*)?$", label)
    if _WORDS.fullmatch(value) and (is_token or _SAMPLE.search(value)):
        return True
    return bool(_NO_CREDENTIAL.search(label))


def in_node(node: object) -> Iterator[Secret]:
    """Yield the secrets anywhere in a part of a manifest."""
    if isinstance(node, str):
        if len(node) < _SHORTEST:
            return
        # In JSON text, the `n` of a `\n` would seem to run into the key after it.
        yield from in_text(re.sub(r'\\[nrt]|\\(?=")', " ", node))
    elif isinstance(node, tuple):
        for item in node:
            yield from in_node(item)
    elif is_dataclass(node) and not isinstance(node, nodes.ImportPath):
        found = [each for field in fields(node) for each in in_node(getattr(node, field.name))]
        yield from found or (_default(node) if isinstance(node, nodes.Field) else ())


def _default(field: nodes.Field) -> Iterator[Secret]:
    """Yield the default of a field named like `password`. For a `token` it needs a digit."""
    if _SECRET_FIELD.search(field.name) and (field.default or "").startswith('"'):
        value = str(field.default)[1:-1]
        is_word = field.name.lower().endswith("token") and not re.search(r"\d", value)
        is_harmless = is_word or _PLACEHOLDER.search(value) or _is_sample(field.name, value)
        if len(value) >= 6 and not is_harmless:
            yield Secret("a password or key", value)


def masked(text: str, known: Collection[Secret] = ()) -> str:
    """Return a text with stars for each secret, and for each piece of a split one.

    The length stays the same, so columns still hold.
    """
    secrets = {each.text for each in (*known, *in_node(text))}
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, _stars(secret))
    return _WORD.sub(
        lambda word: _stars(word[0]) if any(word[0] in each for each in secrets) else word[0], text
    )


def _stars(secret: str) -> str:
    shown = 4 if len(secret) >= 20 else 0
    return secret[:shown] + re.sub(r"\S", "*", secret[shown:])
