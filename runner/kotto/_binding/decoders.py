"""Decoders of arguments, kept between generations because pydantic is slow to build one."""

from collections.abc import Sequence
from functools import lru_cache
from types import MethodType
from typing import Any

from kotto._binding.lookup import resolve
from kotto._binding.manifests import Compiled
from kotto._manifest.decoder import Decoder
from kotto._manifest.link import Types
from kotto._manifest.nodes import Field, ImportPath


class _Built:
    """A decoder, with the classes and validators that it was built from."""

    def __init__(self, fields: Sequence[Field], types: Types, modules: Sequence[Compiled]) -> None:
        self.types = types
        self._modules = modules
        self._found: dict[ImportPath, Any] = {}
        self.decoder = Decoder.of_fields(fields, types, self._resolve)

    def _resolve(self, path: ImportPath) -> Any:
        found = resolve(self._modules, path)
        self._found.setdefault(path, found)
        return found

    def is_current(self) -> bool:
        """Return whether none has been replaced since, as by a test's patch."""
        pairs = ((old, resolve(self._modules, path)) for path, old in self._found.copy().items())
        return all(old is new or (isinstance(old, MethodType) and old == new) for old, new in pairs)


def arguments_decoder(
    fields: Sequence[Field], types: Types, modules: Sequence[Compiled]
) -> Decoder:
    """Return a decoder of these parameters, from an earlier generation if it still holds."""
    # The repr, because as nodes `Literal[1]` and `Literal[True]` are equal.
    slot = _slot(repr(fields), tuple(types), tuple(modules))
    if not (slot and slot[0].types == types and slot[0].is_current()):
        slot[:] = [_Built(fields, types, modules)]
    return slot[0].decoder


@lru_cache(maxsize=512)
def _slot(*key: object) -> list[_Built]:
    return []
