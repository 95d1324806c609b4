"""Where one type refuses a value that another takes. Only shapes count, never the types' names.

Where it cannot be shown that every value still fits, as with two patterns, there is a gap.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kotto._manifest import nodes
from kotto._manifest.link import Types
from kotto._manifest.nodes import Field, Type
from kotto._manifest.scalars import SCALARS
from kottoc._diff import bounds

# Shared types multiply the paths to one gap.
_MAX_GAPS = 50

_WIDER = {
    "int": ("float", "Decimal"),
    "float": ("Decimal",),
    "PastDate": ("date",),
    "FutureDate": ("date",),
    "AwareDatetime": ("datetime",),
    "HttpUrl": ("AnyHttpUrl", "AnyUrl"),
    "AnyHttpUrl": ("AnyUrl",),
}
_KINDS = {str: ("str",), bool: ("bool",), int: ("int", "float"), float: ("float",)}


@dataclass(frozen=True)
class Gap:
    path: str
    lost: str
    """What happened, from the first type to the second."""
    gained: str
    """What happened, from the second type to the first."""
    detail: str = ""
    """The source's own text, which goes after either."""


@dataclass(frozen=True)
class _Option:
    """One alternative of a type. A choice holds one value."""

    base: Type
    bounds: tuple[bounds.Bound, ...] = ()
    validators: tuple[tuple[str, str], ...] = ()


class Narrowing:
    def __init__(self, before: Types, after: Types) -> None:
        self._before, self._after = before, after
        self._failed: dict[tuple[Type, Type], list[Gap]] = {}
        self._visited: set[tuple[Type, Type]] = set()

    def gaps(self, old: Sequence[Field], new: Sequence[Field]) -> list[Gap]:
        """A pair of types that is met inside itself is taken to fit, until it is known not to."""
        while True:
            known, self._visited = len(self._failed), set()
            gaps = list(dict.fromkeys(self._fields(old, new)))
            if len(self._failed) == known:
                return gaps

    def _fields(self, old: Sequence[Field], new: Sequence[Field]) -> Iterator[Gap]:
        before, after = {f.key: f for f in old}, {f.key: f for f in new}
        for key, field in before.items():
            if key in after:
                yield from _under(f".{key}", self._type(field.type, after[key].type))
            else:
                yield Gap(f".{key}", "was removed", "was added, and is optional")
        for key, field in after.items():
            if field.required and key not in before:
                yield Gap(f".{key}", "was added, and is required", "was removed")
            elif field.required and not before[key].required:
                yield Gap(f".{key}", "is now required", "is now optional")

    def _type(self, old: Type, new: Type) -> list[Gap]:
        if (pair := (old, new)) in self._failed or pair in self._visited:
            return self._failed.get(pair, [])
        gaps, targets = [], list(_options(new, self._after))
        # Only a name can lead back to itself. Other nodes are no safe keys: `Literal[1]` equals
        # `Literal[True]`.
        if named := _names_a_type(old) and _names_a_type(new):
            self._visited.add(pair)
        for option in _options(old, self._before):
            tried = [gaps for each in targets if (gaps := self._option(option, each)) is not None]
            lost = Gap("", "no longer takes", "now also takes", _spelled(option.base))
            gaps += min(tried, key=_distance, default=[lost])
        if gaps and named:
            self._failed[pair] = gaps[:_MAX_GAPS]
        return gaps

    def _option(self, old: _Option, new: _Option) -> list[Gap] | None:
        """None where the two have nothing in common."""
        if (gaps := self._shape(old.base, new.base)) is None:
            return None
        if old.base == nodes.Choice((None,)) and not new.validators:
            return gaps
        known = old.bounds
        if isinstance(old.base, nodes.Fixed):
            known += (("min_length", len(old.base.items)), ("max_length", len(old.base.items)))
        whole = old.base == nodes.Scalar("int")
        for bound in new.bounds:
            if not (bounds.implied(bound, known, whole=whole) or _meets(old.base, new.base, bound)):
                detail = f"{bound[0]}={bound[1]!r}"
                gaps = [*gaps, Gap("", "now needs", "no longer needs", detail)]
        for mode, name in set(old.validators) ^ set(new.validators):
            if (mode, name) in new.validators:
                gaps = [*gaps, Gap("", "is now validated by", "is no longer validated by", name)]
            elif mode not in ("after", "predicate"):  # It could have mended a value.
                gaps = [*gaps, Gap("", "is no longer prepared by", "is now prepared by", name)]
        return sorted(gaps, key=lambda gap: (gap.path, gap.detail))

    def _shape(self, old: Type, new: Type) -> list[Gap] | None:
        match old, new:
            case _, nodes.Scalar("Any"):
                return []
            case nodes.Choice((a,)), nodes.Choice((b,)):
                return [] if repr(a) == repr(b) else None
            case nodes.Choice((value,)), nodes.Scalar(name):
                return [] if name in _KINDS.get(type(value), ()) else None
            case nodes.Scalar(a), nodes.Scalar(b):
                is_text = b == "str" and SCALARS[a].schema.get("type") == "string"
                return [] if a == b or is_text or b in _WIDER.get(a, ()) else None
            case nodes.Many(), nodes.Many():
                return _under("[]", self._type(old.item, new.item)) + _as_set(old, new)
            case nodes.Fixed(items), nodes.Many(item):
                pairs = [(each, item) for each in items]
                return self._positions(pairs) + _as_set(nodes.Many(item), new)
            case nodes.Fixed(), nodes.Fixed() if len(old.items) == len(new.items):
                return self._positions(list(zip(old.items, new.items, strict=True)))
            case nodes.Map(), nodes.Map():
                keys = _under("[key]", self._keys(old.key, new.key))
                return keys + _under("[]", self._type(old.value, new.value))
            case nodes.Named(key), nodes.Named() | nodes.Map():
                assert isinstance(record := self._before[key], nodes.Record)
                return self._record(record, new)
        return None

    def _positions(self, pairs: list[tuple[Type, Type]]) -> list[Gap]:
        return [g for at, pair in enumerate(pairs) for g in _under(f"[{at}]", self._type(*pair))]

    def _keys(self, old: Type, new: Type) -> list[Gap]:
        """Every key is text in JSON."""
        return [] if new == nodes.STR else self._type(old, new)

    def _record(self, old: nodes.Record, new: nodes.Named | nodes.Map) -> list[Gap] | None:
        if isinstance(new, nodes.Map):
            values = [(f".{field.key}", field.type) for field in old.fields]
            values += [("[]", nodes.ANY)] * old.open
            if new.key != nodes.STR or old.form == "tuple":
                return None
            if (pair := (nodes.Named(old.key), new)) in self._visited:
                return self._failed.get(pair, [])
            self._visited.add(pair)
            gaps = [g for step, node in values for g in _under(step, self._type(node, new.value))]
        else:
            if (pair := (nodes.Named(old.key), nodes.Named(new.key))) in self._visited:
                return self._failed.get(pair, [])
            assert isinstance(record := self._after[new.key], nodes.Record)
            self._visited.add(pair)
            gaps = [*self._fields(old.fields, record.fields), *_forms(old, record)]
        return self._failed.setdefault(pair, gaps[:_MAX_GAPS]) if gaps else []
