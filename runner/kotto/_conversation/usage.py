"""What turns cost, in tokens and in dollars."""

from collections.abc import Callable
from dataclasses import InitVar, asdict, dataclass, field, fields
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TypeAlias

# A part of a cost, or a function that looks it up. None, from either, means that it is unknown.
_Part: TypeAlias = Decimal | Callable[[], Decimal | None] | None
# A sum with more parts is worked out at once, so that a long-lived one does not grow for ever.
_MOST_PARTS = 1000


@dataclass(frozen=True, init=False, repr=False)
class Usage:
    """Token counts and their cost. None means that it is not known, which is not the same as 0.

    `cached_input_tokens` and `cache_write_tokens` are parts of `input_tokens`, and
    `reasoning_tokens` is a part of `output_tokens`. `==` leaves out cache writes and the cost.
    """

    input_tokens: int | None = None
    output_tokens: int | None = None
    turns: int = 0
    cached_input_tokens: int | None = None
    reasoning_tokens: int | None = None
    cache_write_tokens: int | None = field(default=None, compare=False)
    if not TYPE_CHECKING:
        # `replace` passes it on. It is no field, so that `asdict` loads no table of prices.
        cost: InitVar[Decimal | None]

    def __init__(
        self,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        turns: int = 0,
        cached_input_tokens: int | None = None,
        reasoning_tokens: int | None = None,
        cache_write_tokens: int | None = None,
        *,
        cost: Decimal | None = None,
    ) -> None:
        self._parts: tuple[_Part, ...]
        free = cost is None and not (turns or input_tokens or output_tokens)
        vars(self).update(
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            turns=turns,
            cached_input_tokens=cached_input_tokens,
            reasoning_tokens=reasoning_tokens,
            cache_write_tokens=cache_write_tokens,
            _parts=() if free else (cost,),
        )

    @property
    def total_tokens(self) -> int:
        """The input and output tokens that were reported."""
        return (self.input_tokens or 0) + (self.output_tokens or 0)

    @property
    def cost(self) -> Decimal | None:
        """US dollars, or None where the price or the counts of any turn are unknown."""
        if not self._parts:
            return None
        total = _total(self._parts)
        vars(self)["_parts"] = (total,)
        return total

    def __add__(self, other: "Usage") -> "Usage":
        total = Usage(
            _sum(self.input_tokens, other.input_tokens),
            _sum(self.output_tokens, other.output_tokens),
            self.turns + other.turns,
            _sum(self.cached_input_tokens, other.cached_input_tokens),
            _sum(self.reasoning_tokens, other.reasoning_tokens),
            _sum(self.cache_write_tokens, other.cache_write_tokens),
        )
        parts = self._parts + other._parts
        vars(total)["_parts"] = parts if len(parts) <= _MOST_PARTS else (_total(parts),)
        return total

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_parts": self._parts and (self.cost,)}

    def __repr__(self) -> str:
        shown = asdict(self) | {"cost": self.cost}
        return f"Usage({', '.join(f'{name}={value!r}' for name, value in shown.items())})"

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: object) -> Any:
        """Let pydantic write and read the cost too, wherever a `Usage` is a field."""
        from pydantic_core import core_schema as s

        def optional(schema: Any) -> Any:
            return s.typed_dict_field(s.nullable_schema(schema), required=False)

        stored = {name: optional(s.int_schema()) for name in cls.__dataclass_fields__}
        stored["turns"] = s.typed_dict_field(s.int_schema(), required=False)
        stored["cost"] = optional(s.decimal_schema())
        read = s.no_info_after_validator_function(
            lambda given: cls(**given), s.typed_dict_schema(stored)
        )
        return s.json_or_python_schema(
            read,
            s.union_schema([s.is_instance_schema(cls), read]),
            serialization=s.plain_serializer_function_ser_schema(write_usage),
        )


_COUNTS = [each.name for each in fields(Usage)]


def write_usage(usage: Usage) -> dict[str, Any]:
    """Return plain JSON data, with the cost as text so that it keeps its digits."""
    counts, cost = {name: getattr(usage, name) for name in _COUNTS}, usage.cost
    return counts | {"cost": None if cost is None else f"{cost:f}"}


def read_usage(stored: dict[str, Any]) -> Usage:
    """Return the usage that `write_usage` wrote."""
    counts = dict(stored)
    cost = counts.pop("cost", None)
    return Usage(**counts, cost=None if cost is None else Decimal(cost))


def spell_dollars(amount: Decimal) -> str:
    """Return an amount for people to read: to the cent, or to three digits if it is small."""
    places = max(2, 2 - amount.adjusted()) if amount else 2
    whole, _, fraction = f"{amount:,.{places}f}".partition(".")
    return f"${whole}.{fraction.rstrip('0'):0<2}"


def with_cost(usage: Usage, look_up: Callable[[], Decimal | None]) -> Usage:
    """Return the usage with a cost that is looked up only when it is read.

    A cost that the usage already has, as one that a provider reported, is kept.
    """
    if None not in usage._parts:
        return usage
    priced = Usage()
    vars(priced).update(vars(usage), _parts=(look_up,))
    return priced


def _total(parts: tuple[_Part, ...]) -> Decimal | None:
    total = Decimal(0)
    for part in parts:
        if (cost := part() if callable(part) else part) is None:
            return None
        total += cost
    return total


def _sum(left: int | None, right: int | None) -> int | None:
    return right if left is None else left + (right or 0)
