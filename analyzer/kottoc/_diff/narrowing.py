"""Where one type refuses a value that another takes. Only shapes count, never the types' names.

Where it cannot be shown that every value still fits, as with two patterns, there is a gap.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from kotto._manifest import nodes
from kotto._manifest.link import Types, choices
from kotto._manifest.nodes import Field, Type
from kotto._manifest.scalars import SCALARS
from kotto._render.stubs import spelling
from kottoc._diff.bounds import Bound, implied

# Shared types multiply the paths to one gap.
_MAX_GAPS = 50

_ANY_TEXT = ("str", "bytes", "Path", "PurePath", "PurePosixPath", "SecretStr")
_NARROWER = {
    "float": ("int",),
    "Decimal": ("int", "float"),
    "date": ("PastDate", "FutureDate"),
    "datetime": ("AwareDatetime", "NaiveDatetime", "PastDatetime", "FutureDatetime"),
    "UUID": ("UUID4",),
    "IPvAnyAddress": ("IPv4Address", "IPv6Address"),
    "AnyUrl": ("AnyHttpUrl", "HttpUrl", "FileUrl"),
    "AnyHttpUrl": ("HttpUrl",),
}
_NULL = nodes.Choice((None,))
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
    bounds: tuple[Bound, ...] = ()
    validators: tuple[nodes.Validator, ...] = ()


class Narrowing:
    def __init__(self, before: Types, after: Types, *, defaults: bool = False) -> None:
        """With `defaults`, a default that differs is a gap too."""
        self._before, self._after, self._defaults = before, after, defaults
        self._failed: dict[str, list[Gap]] = {}
        self._visited: set[str] = set()

    def gaps(self, old: Sequence[Field], new: Sequence[Field]) -> list[Gap]:
        """Return where the new fields refuse what the old ones take.

        A pair of types that is met inside itself is taken to fit, until it is known not to.
        """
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
            if (earlier := before.get(key)) is None:
                if field.required:
                    yield Gap(f".{key}", "was added, and is required", "was removed")
            elif field.required and not earlier.required:
                yield Gap(f".{key}", "is now required", "is now optional")
            elif self._defaults and not earlier.required and earlier.default != field.default:
                yield Gap(f".{key}", "defaulted to", "now defaults to", earlier.default or "...")

    def _type(self, old: Type, new: Type) -> list[Gap]:
        pair = repr((old, new))  # `Literal[1]` equals `Literal[True]`.
        if pair in self._failed or pair in self._visited:
            return self._failed.get(pair, [])
        self._visited.add(pair)
        gaps: list[Gap] = []
        # An enum may have thousands of members, so a value is looked up, not tried against each.
        targets: dict[str, list[_Option]] = {"": []}
        for target in _options(new, self._after):
            key = repr(target.base) if isinstance(target.base, nodes.Choice) else ""
            targets.setdefault(key, []).append(target)
        for option in _options(old, self._before):
            tried = []
            for target in targets.get(repr(option.base), []) + targets[""]:
                if (found := self._shape(option.base, target.base)) is not None:
                    tried.append([*found, *_bounds(option, target), *_validators(option, target)])
            lost = Gap("", "no longer takes", "now also takes", _spelled(option.base))
            gaps += min(tried, key=_distance, default=[lost])
        return self._failed.setdefault(pair, gaps[:_MAX_GAPS]) if gaps else []

    def _shape(self, old: Type, new: Type) -> list[Gap] | None:
        """Return the gaps, or None where the two have nothing in common.

        A choice is only ever compared with the same choice.
        """
        match old, new:
            case (_, nodes.Scalar("Any") | nodes.Choice()) | (nodes.Opaque(), nodes.Opaque()):
                return []
            case nodes.Choice((value,)), nodes.Scalar(name):
                return [] if name in _KINDS.get(type(value), ()) else None
            case nodes.Scalar(a), nodes.Scalar(b):
                return [] if a == b or _is_within(a, b) else None
            case nodes.Many(first), nodes.Many(second):
                return _under("[]", self._type(first, second))
            case nodes.Fixed(items), nodes.Many(item):
                return self._positions(items, [item] * len(items))
            case nodes.Fixed(items), nodes.Fixed(others) if len(items) == len(others):
                return self._positions(items, others)
            case nodes.Map(key, held), nodes.Map(other_key, other_held):
                # In JSON, every key is text.
                keys = [] if other_key == nodes.STR else self._type(key, other_key)
                return _under("[key]", keys) + _under("[]", self._type(held, other_held))
            case nodes.Named(name), _ if isinstance(record := self._before[name], nodes.Record):
                return self._record(record, new)
        return None

    def _positions(self, old: Sequence[Type], new: Sequence[Type]) -> list[Gap]:
        pairs = enumerate(zip(old, new, strict=True))
        return [gap for at, pair in pairs for gap in _under(f"[{at}]", self._type(*pair))]

    def _record(self, old: nodes.Record, new: Type) -> list[Gap] | None:
        if isinstance(new, nodes.Named) and isinstance(other := self._after[new.key], nodes.Record):
            return [*self._fields(old.fields, other.fields), *_forms(old, other)]
        if isinstance(new, nodes.Map) and new.key == nodes.STR and old.form != "tuple":
            held = [(f".{f.key}", f.type) for f in old.fields] + [("[]", nodes.ANY)] * old.open
            return [gap for step, node in held for gap in _under(step, self._type(node, new.value))]
        return None


def _options(node: Type, types: Types) -> Iterator[_Option]:
    match node:
        case nodes.OneOf(options):
            for each in options:
                yield from _options(each, types)
        case nodes.Refined(base, more, validators):
            for option in _options(base, types):
                own = () if option.base == _NULL else more
                yield _Option(option.base, option.bounds + own, option.validators + validators)
        case nodes.Named(key) if isinstance(alias := types[key], nodes.Alias):
            yield from _options(alias.target, types)
        case nodes.Scalar("None"):
            yield _Option(_NULL)
        case _:
            values: list[Type] = [nodes.Choice((value,)) for value in choices(node, types)]
            yield from map(_Option, values or [node])


def _is_within(old: str, new: str) -> bool:
    is_text = SCALARS[old].schema.get("type") == "string"
    return (is_text and new in _ANY_TEXT) or old in _NARROWER.get(new, ())


def _bounds(old: _Option, new: _Option) -> Iterator[Gap]:
    if not new.bounds or _decodes(old.base, new):
        return
    known = old.bounds
    if isinstance(old.base, nodes.Fixed):
        known += (("min_length", len(old.base.items)), ("max_length", len(old.base.items)))
    if _measured(old) != _measured(new):
        known = ()
    for name, value in new.bounds:
        if not implied((name, value), known, whole=old.base == nodes.Scalar("int")):
            yield Gap("", "now needs", "no longer needs", f"{name}={value!r}")


def _measured(option: _Option) -> object:
    """Return what bounds are held against. A set drops repeats first; text may be stripped."""
    match option.base:
        case nodes.Many(container="set" | "frozenset"):
            return "set"
        case nodes.Scalar("int" | "float" | "Decimal"):
            return "number"
        case nodes.Scalar(name):
            return name, {bound for bound in option.bounds if bound[0] in nodes.TEXT_BOUNDS}
    return "items"


def _decodes(old: Type, new: _Option) -> bool:
    """Return whether `old` is a single value that passes the new bounds."""
    if not (isinstance(old, nodes.Choice) and isinstance(new.base, nodes.Scalar)):
        return False
    from kotto._manifest.decoder import Decoder, Invalid  # Most diffs have no need of pydantic.

    try:
        Decoder(nodes.Refined(new.base, new.bounds), {}).decode(json.dumps(old.values[0]))
    except (Invalid, TypeError):
        return False
    return True


def _validators(old: _Option, new: _Option) -> Iterator[Gap]:
    """Yield a gap for an added or lost validator. One in place of another cannot be judged."""
    for mode in dict.fromkeys(each.mode for each in old.validators + new.validators):
        before, after = (
            [v.function.name for v in o.validators if v.mode == mode] for o in (old, new)
        )
        if len(after) > len(before):
            name = next((each for each in after if each not in before), after[-1])
            yield Gap("", "is now validated by", "is no longer validated by", name)
        elif len(after) < len(before) and mode not in ("after", "predicate"):
            name = next((each for each in before if each not in after), before[-1])
            yield Gap("", "is no longer prepared by", "is now prepared by", name)


def _forms(old: nodes.Record, new: nodes.Record) -> Iterator[Gap]:
    if old.open and not new.open:
        yield Gap("", "now refuses unknown keys", "now lets unknown keys through")
    order = [field.key for field in old.fields]
    in_order = new.form == "tuple" and [field.key for field in new.fields][: len(order)] == order
    if old.form == "tuple" and not in_order:
        yield Gap("", "no longer takes an array of", "now takes an array of", ", ".join(order))


def _under(step: str, gaps: list[Gap]) -> list[Gap]:
    return [replace(gap, path=step + gap.path) for gap in gaps]


def _distance(gaps: list[Gap]) -> tuple[int, int]:
    """Return a key by which a union's nearest option sorts first: same tag, then fewest gaps."""
    tags = sum(gap.lost == "no longer takes" and gap.detail.startswith('"') for gap in gaps)
    return tags, len(gaps)


def _spelled(node: Type) -> str:
    if isinstance(node, nodes.Choice):
        return spelling(node).removeprefix("Literal[").removesuffix("]")
    return spelling(node)
