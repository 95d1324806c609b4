"""A history as a notebook shows it. All that a user, a model or a tool wrote stays text."""

from collections.abc import Iterator, Sequence
from html import escape

from kotto._conversation.messages import Message
from kotto._render.terminal import printable

_EMPTY = "An empty history."
_FOLDED_CHARS = 1_000
# No colour is set, so that it reads in a light theme and in a dark one.
_ROW = "display:flex;gap:1em;padding:.4em 0;border-top:1px solid #8884;text-align:left"
_SPEAKER = "flex:0 0 9em;font-weight:600;overflow-wrap:anywhere"
_TEXT = "margin:0;white-space:pre-wrap;overflow-wrap:anywhere;background:none"


def as_text(messages: Sequence[Message]) -> str:
    """Return each speaker on a line, with what was said indented under it."""
    lines = []
    for message in messages:
        lines.append(f"{_speaker(message)}:")
        for title, text in _parts(message):
            whole = f"{title}: {text}" if title else text
            lines += [f"  {line}" for line in printable(whole).splitlines()]
    return "\n".join(lines) or _EMPTY


def as_html(messages: Sequence[Message]) -> str:
    rows = [
        f'<div style="{_ROW}"><div style="{_SPEAKER}">{escape(_speaker(message))}</div>'
        f'<div style="min-width:0">{"".join(_block(*part) for part in _parts(message))}</div></div>'
        for message in messages
    ]
    # The classes, like `pre`, keep Jupyter from reading `$...$` as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(rows) or _EMPTY}</div>'


def _block(title: str, text: str) -> str:
    block = f'<pre style="{_TEXT}">{escape(printable(text))}</pre>'
    if not title and len(text) <= _FOLDED_CHARS:
        return block
    summary = title or f"{escape(printable(text[:80]))}… ({len(text):,} characters)"
    return f"<details><summary>{summary}</summary>{block}</details>"


def _speaker(message: Message) -> str:
    notes = [
        message.status or ("failed" if message.failed else ""),
        "" if message.kind == "said" else message.kind,
    ]
    name = message.name if message.role == "tool" else ""
    words = [message.role, *name.split(), *(f"({note})" for note in notes if note)]
    return printable(" ".join(words))


def _parts(message: Message) -> Iterator[tuple[str, str]]:
    """Yield a message's texts, each with a title if it is an aside."""
    if message.reasoning:
        yield "reasoning", message.reasoning
    if message.text:
        yield "", message.text
    for image in message.images:
        yield "", f"[{image.media_type}]"
    for document in message.documents:
        yield "", f"[{document.name or document.media_type}]"
    for call in message.calls:
        yield "", f"→ {call.name} {call.arguments}"
