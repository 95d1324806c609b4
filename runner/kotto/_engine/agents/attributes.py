"""An agent's `Use[T]` attributes: noting which ones a run changes, and setting them back."""

import json
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from functools import cached_property

from kotto._binding.bound import Bound
from kotto._binding.lookup import Part
from kotto._conversation.encode import encode
from kotto._errors import ResumeError
from kotto._host.log import LOG
from kotto._manifest import nodes
from kotto._manifest.decoder import Invalid
from kotto._manifest.link import Types, uses


class Attributes:
    def __init__(self, parts: Sequence[Part], bound: Bound) -> None:
        owners = [(part.agent.name, part.owner) for part in parts for _ in part.agent.state]
        self._bound = bound
        self._fields = {
            f"{name}.{field.name}": (owner, field)
            for (name, owner), field in zip(owners, bound.prompt_spec.state, strict=True)
            if not isinstance(getattr(type(owner), field.name, None), property | cached_property)
        }
        self._known = {key: self._read(key) for key in self._fields}

    def changes(self) -> dict[str, str] | None:
        """Return the attributes that have changed since this was last asked, as JSON text."""
        changed = {}
        for key, (owner, field) in self._fields.items():
            if (now := self._read(key)) == self._known[key]:
                continue
            self._known[key] = now
            if now is None or _has_opaque(field.type, self._bound.prompt_spec.types):
                LOG.warning("`%s` has no JSON form, so resuming cannot set it back.", key)
            else:
                changed[key] = self._bound.written(getattr(owner, field.name, None), field.type)
        return changed or None

    def restore(self, values: Mapping[str, str]) -> None:
        """Set attributes to stored values. One that has its value already is left alone."""
        for key in values.keys() & self._fields.keys():
            owner, field = self._fields[key]
            if self._bound.written(getattr(owner, field.name, None), field.type) != values[key]:
                try:
                    value = self._decode(values[key], field.type)
                except Invalid as faults:
                    raise ResumeError(
                        f"The run had changed `{key}` to a value that its type does not accept."
                        f" Make the type fit the value, or start a new run.\n{faults}"
                    ) from None
                try:
                    setattr(owner, field.name, value)
                except (AttributeError, ValueError):
                    # A frozen agent, whose list or dict the run changed in place.
                    object.__setattr__(owner, field.name, value)
            self._known[key] = self._read(key)

    def _decode(self, text: str, node: nodes.Type) -> object:
        decode = self._bound.decoder(node).decode
        # A decoder refuses a lone surrogate, as in a file's name. Plain data needs no decoder.
        plain = json.loads(text)
        whole = json.dumps(plain, ensure_ascii=False).encode(errors="replace").decode()
        if (cleaned := json.loads(whole)) == plain:
            return decode(text)
        return plain if (value := decode(whole)) == cleaned else value

    def _read(self, key: str) -> str | None:
        owner, field = self._fields[key]
        value = getattr(owner, field.name, None)
        return None if isinstance(value, Iterator | AsyncIterator) else encode(value)


def _has_opaque(node: nodes.Type, types: Types) -> bool:
    reached = [node, *(types[key] for key in uses([node], types))]
    return any(isinstance(part, nodes.Opaque) for each in reached for part in nodes.walk(each))
