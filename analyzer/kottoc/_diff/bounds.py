"""Whether the constraints that a value met before guarantee one that it must meet now."""

from collections.abc import Sequence
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from math import ceil, floor
from typing import Any, TypeAlias

from kotto._manifest import nodes

Bound: TypeAlias = tuple[str, nodes.Constant]

_AT_MOST = ("max_length", "max_digits", "decimal_places")


def implied(bound: Bound, before: Sequence[Bound], *, whole: bool) -> bool:
    """Return whether the earlier bounds guarantee this one.

    `whole` says that the values are integers, for which `gt=0` and `ge=1` are the same.
    """
    name = bound[0]
    if bound in before or bound in (("strict", False), ("allow_inf_nan", True), ("min_length", 0)):
        return True
    if name in nodes.TEXT_BOUNDS or (whole and name == "allow_inf_nan"):
        return True
    return any(_follows(bound, other, whole) for other in before) or (
        whole and bound == ("multiple_of", 1)
    )


def _follows(new: Bound, old: Bound, whole: bool) -> bool:
    a, b = _ordered(old[1]), _ordered(new[1])
    if a is None or type(a) is not type(b):
        return False
    if {old[0], new[0]} <= {"gt", "ge"}:
        return _edge(a, old[0] == "gt", whole) >= _edge(b, new[0] == "gt", whole)
    if {old[0], new[0]} <= {"lt", "le"}:
        return _edge(-a, old[0] == "lt", whole) >= _edge(-b, new[0] == "lt", whole)
    if old[0] != new[0]:
        return False
    if new[0] == "multiple_of":
        return bool(b and a % b == 0)
    return bool(a >= b if new[0] == "min_length" else new[0] in _AT_MOST and a <= b)


def _edge(value: Any, is_open: bool, whole: bool) -> tuple[Any, bool]:
    """Return a lower bound in a form in which the tighter one is the greater."""
    if whole:
        return (floor(value) + 1 if is_open else ceil(value)), False
    return value, is_open


def _ordered(value: nodes.Constant) -> Any:
    """Return an exact number, or a moment as the time since 1970, or None for anything else."""
    try:
        return Fraction(Decimal(str(value)))
    except (InvalidOperation, ValueError, OverflowError):
        pass
    try:
        moment = datetime.fromisoformat(str(value))
    except ValueError:
        return None
    return moment - datetime(1970, 1, 1, tzinfo=moment.tzinfo and UTC)
