"""An agent's `Use[T]` attributes: noting which ones a run changes, and setting them back.

A changed value is recorded as its plain JSON if that decodes to the very same value, or else with
its classes. One that holds a secret, or cannot be rebuilt, is only marked as lost.
"""

import hmac
import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from kotto._binding.bound import Bound
from kotto._binding.lookup import Part, find_class
from kotto._conversation.exact import CannotRebuild, Description, rebuild
from kotto._errors import ResumeError
from kotto._manifest import nodes
from kotto._manifest.decoder import Invalid

_EXACT, _LOST = "exact:", "lost:"
_PROCESS_KEY = os.urandom(16)


class Attributes:
    def __init__(self, parts: Sequence[Part], bound: Bound) -> None:
        owners = [(part.agent.name, part.owner) for part in parts for _ in part.agent.state]
        self._all = {
            f"{name}.{field.name}": _Attribute(owner, field, bound)
            for (name, owner), field in zip(owners, bound.prompt_spec.state, strict=True)
            if not isinstance(getattr(type(owner), field.name, None), property | cached_property)
        }

    def changes(self) -> dict[str, str] | None:
        """Return the attributes that have changed since this was last asked, as they are stored."""
        changed = ((key, each.change()) for key, each in self._all.items())
        return {key: text for key, text in changed if text is not None} or None

    def restore(self, values: Mapping[str, str]) -> None:
        """Set attributes to stored values. One that has its value already is left alone."""
        for key in values.keys() & self._all.keys():
            try:
                self._all[key].restore(values[key])
            except (Invalid, ValueError) as fault:
                raise ResumeError(
                    f"The run had changed `{key}` to a value that cannot be set back. Make its type"
                    f" fit the value, or start a new run.\n{fault}"
                ) from None


def lost_among(values: Mapping[str, str]) -> list[str]:
    """Return the names of the attributes whose stored form cannot give their value back."""
    return [key for key, text in values.items() if text.startswith(_LOST)]


class _Attribute:
    def __init__(self, owner: object, field: nodes.Field, bound: Bound) -> None:
        self._owner, self._field, self._bound = owner, field, bound
        self._first = self._value
        """What the agent was made with, as the one that resumes the run will be."""
        self._known = Description(self._first).data

    @property
    def _value(self) -> Any:
        return getattr(self._owner, self._field.name, None)

    def change(self) -> str | None:
        now = Description(self._value)
        if now.data == self._known:
            return None
        self._known = now.data
        if type(now.data) in (str, int, bool) and self._field.type == nodes.Scalar(
            type(now.data).__name__
        ):
            return json.dumps(now.data)
        forms: list[Callable[[], str]] = [
            lambda: self._bound.written(self._value, self._field.type)
        ]
        forms += [lambda: _EXACT + json.dumps(now.data)] * now.is_storable
        for form in forms if not hasattr(self._value, "__next__") else ():
            with suppress(Exception):  # Whatever a validator raises, the form is of no use.
                if Description(self._read(text := form(), self._first)).data == now.data:
                    return text
        return self._lost_mark()

    def restore(self, text: str) -> None:
        if text.startswith(_LOST):
            if text != self._lost_mark():
                raise CannotRebuild("It held a secret, a private field or an object with no JSON.")
        elif (
            Description(value := self._read(text, self._value)).data
            != Description(self._value).data
        ):
            try:
                setattr(self._owner, self._field.name, value)
            except (AttributeError, ValueError):
                # A frozen agent, whose list or dict the run changed in place.
                object.__setattr__(self._owner, self._field.name, value)
        self._known = Description(self._value).data

    def _lost_mark(self) -> str:
        """Return what shows, in this process alone, that this object still has this value."""
        held = ascii([id(self._owner), Description(self._value).data]).encode()
        return _LOST + hmac.digest(_PROCESS_KEY, held, "sha256").hex()[:16]

    @cached_property
    def _decode(self) -> Callable[[str], object]:
        return self._bound.decoder(self._field.type).decode

    def _read(self, text: str, like: object) -> object:
        if text.startswith(_EXACT):
            return rebuild(json.loads(text.removeprefix(_EXACT)), find_class, like)
        # A decoder refuses a lone surrogate, as in a file's name. Plain data needs no decoder.
        plain = json.loads(text)
        whole = json.dumps(plain, ensure_ascii=False).encode(errors="replace").decode()
        if (cleaned := json.loads(whole)) == plain:
            return self._decode(text)
        return plain if (value := self._decode(whole)) == cleaned else value
