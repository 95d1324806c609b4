"""The changes between two prompt specs, each in one of three classes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Literal, TypeAlias

from kotto._manifest import nodes
from kotto._manifest.declarations import Function
from kotto._manifest.nodes import Field, Type
from kotto._render import stubs
from kotto._render.brief import PromptSpec
from kotto._render.outline import outline
from kotto._render.schema import computed, parameters_schema
from kottoc._diff import json_schemas
from kottoc._diff.narrowing import Narrowing
from kottoc._extract import gates

Class: TypeAlias = Literal["breaking", "compatible", "wording"]
CLASSES: tuple[Class, ...] = ("breaking", "compatible", "wording")


@dataclass(frozen=True)
class Change:
    """It reads as `path`, `what`, `detail`. Only `what` is never the user's text."""

    kind: Class
    path: str
    what: str
    detail: str = ""


def between(old: PromptSpec, new: PromptSpec) -> list[Change]:
    """Return the changes from one prompt spec to another, the gravest first."""
    pair = _Pair(old, new)
    found = [*pair.tools(), *pair.state(), *pair.goal()]
    before, after = _texts(old), _texts(new)
    for path, text in after.items():
        if before.get(path, text) != text:
            what = "was reworded" if text else "lost its text"
            found.append(Change("wording", path, what if before[path] else "has new text"))
    if not found and outline(old) != outline(new):
        found.append(Change("wording", "", "names, notes or order changed"))
    return sorted(dict.fromkeys(found), key=lambda change: CLASSES.index(change.kind))


@dataclass(frozen=True)
class _Pair:
    old: PromptSpec
    new: PromptSpec

    def tools(self) -> Iterator[Change]:
        before, after = ({tool.name: tool for tool in b.tools} for b in (self.old, self.new))
        yield from presence("tool", before, after)
        for name in (name for name in after if name in before):
            yield from self._tool(before[name], after[name])

    def state(self) -> Iterator[Change]:
        before, after = ({field.key: field for field in b.state} for b in (self.old, self.new))
        yield from presence("state", before, after)
        for key in (key for key in after if key in before):
            if self._differ(before[key].type, after[key].type):
                yield Change(
                    "compatible", key, "has a changed type,", stubs.spelling(after[key].type)
                )

    def goal(self) -> Iterator[Change]:
        old, new = self.old.goal, self.new.goal
        if old.task and new.task:
            yield from self._written(
                "", [Field("input", old.task.input)], [Field("input", new.task.input)]
            )
            yield from presence("error kind", old.task.kinds, new.task.kinds)
        name = "output" if new.task else "value"
        yield from self._written("", [Field(name, old.value)], [Field(name, new.value)])

    def _tool(self, old: Function, new: Function) -> Iterator[Change]:
        if old.schema is None and new.schema is None:
            yield from self._written(new.name, old.parameters, new.parameters)
        else:
            before = parameters_schema(old, self.old.types)
            after = parameters_schema(new, self.new.types)
            yield from (Change(*each) for each in json_schemas.changes(before, after, new.name))
        if old.confirm and not new.confirm:
            yield Change("breaking", new.name, "no longer needs approval")
        elif new.confirm and not old.confirm:
            yield Change("compatible", new.name, "now needs approval")
        yield from _options(old, new)
        yield from _gates(old, new)
        if self._differ(old.returns or nodes.NONE, returns := new.returns or nodes.NONE):
            yield Change("compatible", new.name, "has a changed result,", stubs.spelling(returns))

    def _written(self, owner: str, old: Sequence[Field], new: Sequence[Field]) -> Iterator[Change]:
        """Yield the changes to validated values. Refusing one that passed before is breaking."""
        lost = Narrowing(self.old.types, self.new.types).gaps(old, new)
        for gap in lost:
            yield Change("breaking", (owner + gap.path).lstrip("."), gap.lost, gap.detail)
        # Seen from the other side, the gaps are what was gained. A field that came or went is a
        # gap from both.
        told = {gap.path for gap in lost if not gap.detail}
        for gap in Narrowing(self.new.types, self.old.types, defaults=True).gaps(new, old):
            if gap.detail or gap.path not in told:
                yield Change("compatible", (owner + gap.path).lstrip("."), gap.gained, gap.detail)

    def _differ(self, old: Type, new: Type) -> bool:
        """Return whether a type that the model only reads has changed. No call fails by that."""
        return any(self._written("", [Field("", old)], [Field("", new)]))


def _options(old: Function, new: Function) -> Iterator[Change]:
    """Yield the changes to a tool's options.

    Callers rely on `read_only` and `idempotent` to repeat a call, so their loss is breaking.
    """
    flags: list[tuple[str, str, Class]] = [
        ("read_only", "read-only", "breaking"),
        ("idempotent", "idempotent", "breaking"),
        ("parallel", "parallel", "compatible"),
    ]
    for option, word, if_lost in flags:
        if getattr(old, option) and not getattr(new, option):
            yield Change(if_lost, new.name, f"is no longer {word}")
        elif getattr(new, option) and not getattr(old, option):
            yield Change("compatible", new.name, f"is now {word}")
    if new.timeout is None and old.timeout is not None:
        yield Change("compatible", new.name, "no longer has a timeout")
    elif new.timeout != old.timeout:
        yield Change("compatible", new.name, "now times out after", f"{new.timeout:g} s")


def _gates(old: Function, new: Function) -> Iterator[Change]:
    """Yield the changes to `when` and `OneOf`. A lost one lets through what it stopped."""
    if old.when and old.when != new.when:
        yield Change("breaking", new.name, "no longer depends on", computed(old.when))
    if new.when and old.when != new.when:
        yield Change("compatible", new.name, "is now offered only when", computed(new.when))
    limits = {field.key: set(gates.attributes(field.type)) for field in old.parameters}
    for field in (each for each in new.parameters if each.key in limits):
        before, after = limits[field.key], set(gates.attributes(field.type))
        path = f"{new.name}.{field.key}"
        for name in sorted(before - after):
            yield Change("breaking", path, "is no longer limited to", computed(name))
        for name in sorted(after - before):
            yield Change("breaking", path, "is now limited to", computed(name))


def presence(noun: str, before: Collection[str], after: Collection[str]) -> Iterator[Change]:
    yield from (Change("breaking", k, f"({noun}) was removed") for k in before if k not in after)
    yield from (Change("compatible", k, f"({noun}) was added") for k in after if k not in before)


def _texts(prompt_spec: PromptSpec) -> dict[str, object]:
    """Return all the prose, by where it stands."""
    texts: dict[str, object] = {"(instructions)": prompt_spec.instructions}
    texts |= {f"(template.{part})": text for part, text in asdict(prompt_spec.template).items()}
    if task := prompt_spec.goal.task:
        texts |= {"(message)": task.message, "(examples)": task.examples}
    texts |= {field.key: field.text for field in prompt_spec.state}
    for tool in prompt_spec.tools:
        texts[tool.name] = "\n".join([tool.text, *stubs.outcome_notes(tool)]).strip()
        texts |= {f"{tool.name}.{field.key}": field.text for field in tool.parameters}
    for name, definition in prompt_spec.types.items():
        texts[name] = definition.text
        texts |= {f"{name}.{field.key}": field.text for field in getattr(definition, "fields", ())}
        texts |= {f"{name}.{each.value}": each.text for each in getattr(definition, "members", ())}
    return texts
