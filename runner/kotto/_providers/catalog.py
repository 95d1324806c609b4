"""The catalog: catalog.toml, with the user's models.toml laid over it."""

import json
import math
import re
import tomllib
from dataclasses import dataclass, field, fields, replace
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Literal, NotRequired, TypeAlias, TypedDict

from kotto._conversation.exchange import ProtocolName
from kotto._errors import UsageError
from kotto._host import preferences
from kotto._render.habits import Habit

Table: TypeAlias = dict[str, Any]
Allowed: TypeAlias = bool | Literal["without-reasoning"]

# What holds for a family of models on any server, by a word in the model's name.
_FAMILIES: dict[str, Table] = {
    "gpt-oss": {"inline_refs": True},
    "claude": {"schemas": "anthropic"},
}
# What Bedrock and Vertex add around a maker's name for a model, and the date of a snapshot.
_AROUND_A_NAME = re.compile(
    r"^(arn:.*/)?([a-z-]+\.)?(anthropic|openai)\.|([-@]\d{8}|-\d{4}-\d\d-\d\d)?(-v\d+(:\d+)?)?$"
)


class Price(TypedDict):
    """US dollars for a million tokens. Those from or to a cache cost `input`, unless stated."""

    input: float
    output: float
    cached_input: NotRequired[float]
    cache_write: NotRequired[float]


@dataclass(frozen=True)
class Capabilities:
    """What a model supports. The defaults are safe for an unknown model."""

    context_window: int | None = None
    max_output: int | None = None
    max_output_verified: bool = True
    send_max_output: bool = False
    temperature: Allowed = True
    seed: bool = True
    images: bool = True
    pdfs: bool = True
    reasoning: Literal["budget", "self-sized", "level", "managed", "none"] = "managed"
    levels: list[str] = field(default_factory=list)
    reasoning_default: int | str | None = None
    reasoning_off: Literal["never", "omit", "disabled", "between_tools", "none", "template"] = (
        "never"
    )
    force_calls: Allowed = True
    protocol: ProtocolName = "native"
    grammar: bool = False
    habits: list[Habit] = field(default_factory=list)
    schemas: Literal["any", "openai", "anthropic", "gemini", "moonshot", "codex"] = "any"
    inline_refs: bool = False
    cache_control: bool = False
    deferred_tools: bool = False
    ceiling_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    reasoning_object: bool = False
    calls_need: Literal[
        "nothing", "content", "reasoning_content", "nonempty_reasoning_content", "thought_signature"
    ] = "nothing"
    pdf_part: Literal["file", "image_url"] = "file"
    price: Price | None = None


@dataclass(frozen=True)
class Access:
    """Where a provider is, and how to speak to it."""

    wire: Literal["chat", "responses", "messages", "claude-code", "codex", "embedded"] = "chat"
    base_url: str = ""
    key_variable: str = ""
    base_url_variable: str = ""
    organization_variable: str = ""
    default: str = ""
    aliases: list[str] = field(default_factory=list)

    @property
    def is_harness(self) -> bool:
        return self.wire in ("claude-code", "codex")


@dataclass(frozen=True)
class Provider:
    """A provider's entry in the catalog."""

    name: str
    access: Access
    unlisted: Capabilities
    models: dict[str, Capabilities]

    @property
    def names(self) -> list[str]:
        return [self.name, *self.access.aliases]

    def find_capabilities(self, model: str) -> Capabilities:
        """Return a model's entry, or else that of its plain name, or else the provider's."""
        listed = self.models.get(model) or self.models.get(_AROUND_A_NAME.sub("", model))
        return listed or _with_family(self.unlisted, model)


def _with_family(capabilities: Capabilities, model: str) -> Capabilities:
    for word, traits in _FAMILIES.items():
        if word in model.lower():
            return replace(capabilities, **traits)
    return capabilities


def user_path() -> Path:
    return preferences.path("models.toml")


def load() -> dict[str, Provider]:
    """Return the providers by name, in the order in which their keys are tried."""
    # Text can be a cache key, so an unchanged file is checked and merged only once.
    return _merge(json.dumps(preferences.read_toml(user_path()), default=str))


@cache
def _built_in() -> Table:
    return tomllib.loads(Path(__file__).with_name("catalog.toml").read_text(encoding="utf-8"))


@lru_cache(maxsize=1)
def _merge(user_tables: str) -> dict[str, Provider]:
    ours, theirs = _built_in(), json.loads(user_tables)
    for name, table in theirs.items():
        _check_provider(name, table)
    return {
        name: _build_provider(name, ours.get(name, {}), theirs.get(name, {}))
        for name in ours | theirs
    }


def _build_provider(name: str, ours: Table, theirs: Table) -> Provider:
    table = ours | _with_stated_ceiling(theirs)
    unlisted = Capabilities(**_pick_fields(Capabilities, table))
    below, above = ours.get("models", {}), theirs.get("models", {})
    models: dict[str, Capabilities] = {}
    for model in below | above:
        entry = below.get(model, {}) | _with_stated_ceiling(above.get(model, {}))
        if "like" in entry and entry["like"] not in list(models):
            problem = f"`like` names no earlier model. Name one of: {', '.join(models) or '(none)'}"
            raise _catalog_error(f'{name}.models."{model}"', problem)
        base = models.get(entry.get("like")) or _with_family(unlisted, model)
        models[model] = replace(base, **_pick_fields(Capabilities, entry))
    return Provider(name, Access(**_pick_fields(Access, table)), unlisted, models)


def _with_stated_ceiling(table: Table) -> Table:
    """Return the table with `send_max_output` on, if the user wrote or confirmed a maximum."""
    stated = "max_output" in table or table.get("max_output_verified")
    return {"send_max_output": True} | table if stated else table


def _pick_fields(kind: type, table: Table) -> Table:
    return {each.name: table[each.name] for each in fields(kind) if each.name in table}


def _check_provider(name: str, table: Any) -> None:
    if not preferences.is_setting(f"{name}.key"):
        raise _catalog_error(
            name, "a provider's name takes small letters, digits, - and _. Rename it"
        )
    _check(name, table, (Access, Capabilities), {"models": dict})
    for model, entry in table.get("models", {}).items():
        _check(f'{name}.models."{model}"', entry, (Capabilities,), {"like": str})


def _check(place: str, table: Any, kinds: tuple[type, ...], more: Table) -> None:
    from pydantic import TypeAdapter, ValidationError  # Slow to import; most users have no file.

    known: Table = {each.name: each.type for kind in kinds for each in fields(kind)} | more
    if not isinstance(table, dict):
        raise _catalog_error(place, f"this is not a table. Write it as [{place}]")
    for key, value in table.items():
        if key not in known:
            hint = "Put a name that has dots in quotes" if isinstance(value, dict) else ""
            raise _catalog_error(
                place, f"`{key}` is not a key. {hint or 'The keys: ' + ', '.join(known)}"
            )
        if key == "price":
            _check_price(place, value)
            continue
        if key == "habits" and isinstance(value, list):
            # Files of earlier releases may name this one, which does nothing.
            value = [habit for habit in value if habit != "list_calls"]
        if type(value) is int and value < 1:
            raise _catalog_error(place, f"`{key}` is {value}. Give a number from 1 up")
        try:
            TypeAdapter(known[key]).validate_python(value, strict=True)
        except ValidationError as error:
            wanted = ", or ".join(fault["msg"] for fault in error.errors())
            wanted = wanted.replace("Input should be ", "")
            raise _catalog_error(place, f"`{key}` is {value!r}. Give {wanted}") from None


def _check_price(place: str, price: Any) -> None:
    rates, needed = price if isinstance(price, dict) else {}, Price.__required_keys__
    are_numbers = all(type(n) in (int, float) and 0 <= n < math.inf for n in rates.values())
    if not (are_numbers and needed <= rates.keys() <= needed | Price.__optional_keys__):
        raise _catalog_error(
            place,
            f"`price` is {price!r}. Give dollars for a million tokens, as"
            " { input = 3, output = 15 }, with `cached_input` and `cache_write` if they differ",
        )


def _catalog_error(place: str, problem: str) -> UsageError:
    return UsageError(f"In {user_path()}, under [{place}]: {problem}.")
