"""One parameter or field: its type, its default and the name that the model knows it by."""

import ast
import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace

from kotto._manifest.nodes import (
    ANY,
    NONE,
    Field,
    Fixed,
    Many,
    Map,
    OneOf,
    Refined,
    Scalar,
    Type,
    children,
)
from kottoc._diagnostics import Fault
from kottoc._evaluate import annotations
from kottoc._evaluate.values import Value
from kottoc._extract import enums, metadata, types
from kottoc._extract.context import Context, join_texts, repeats

_SPECIFIERS = {
    "pydantic.Field": ("default",),
    "dataclasses.field": (),
    "attrs.field": (),
    "attrs.ib": ("default",),
}
_NEVER_NONE = (Scalar, Many, Fixed, Map)
_EMPTY = {"builtins.list": "[]", "builtins.dict": "{}"}


@dataclass
class Wrapping:
    """The qualifiers and `Field(...)` options around the type in an annotation."""

    qualifiers: set[str] = field(default_factory=set)
    options: dict[str, tuple[ast.expr, Context]] = field(default_factory=dict)
    """The arguments of each `Field(...)` in it."""

    @property
    def is_hidden(self) -> bool:
        """Whether it is marked to be left out of a schema."""
        return "pydantic.SkipJsonSchema" in self.qualifiers


def wrapping(node: ast.expr | None, context: Context) -> Wrapping:
    """Return an annotation's wrapping. It never raises, and opens no installed package."""
    if node is None:
        return Wrapping()
    written = annotations.read(Value(node, context.scope), context.resolver)
    found = Wrapping(written.qualifiers)
    for each in written.metadata:
        with suppress(Fault, RecursionError), context.resolver.probing(context.scope):
            item, inner = context.inside(each.scope).followed(each.node)
            found.qualifiers |= {inner.known(item)} & {"pydantic.SkipJsonSchema"}
            found.options |= _options(item, inner) if metadata.is_field(item, inner) else {}
    return found


def read(
    name: str,
    annotation: ast.expr | None,
    value: ast.expr | None,
    text: str,
    context: Context,
    *,
    positional: bool = False,
) -> Field | None:
    """Return a field, or None if the constructor does not take it or the model is not to see it."""
    around = wrapping(annotation, context)
    options = around.options
    assigned, inner = context.call_of(value, _SPECIFIERS) or (None, context)
    if context.by_pydantic and isinstance(value, ast.Call) and metadata.is_field(value, context):
        assigned = value
    given = _options(assigned, inner) if assigned else {}
    if "init" in given and not inner.constant(given["init"][0]):
        return None
    if around.is_hidden and not positional and _has_default(value, assigned, given, inner):
        return None
    annotation = annotation or (given["type"][0] if "type" in given else None)
    node = types.read(annotation, context) if annotation else ANY
    if assigned and metadata.is_field(assigned, inner):
        node = metadata.apply(node, [assigned], inner)
    elif value and not assigned:
        given = {"default": (value, context)}
    node, own_text = without_text(node)
    text = join_texts(text, own_text, _described(given))
    result = Field(name, node := _without_repeats(node, text), text)
    result = _defaulted(result, given) or _defaulted(result, options, supplied=True) or result
    if result.default == "null" and not context.by_pydantic and isinstance(node, _NEVER_NONE):
        # `limit: int = None` is the old spelling of an optional.
        result = replace(result, type=node if node == ANY else types.union([node, NONE]))
    elif Scalar("SecretStr") in (node, *children(node)) and "default" in given:
        result = replace(result, default=None)
    return replace(result, alias=_alias({**options, **given}))


def _has_default(
    value: ast.expr | None, specifier: ast.Call | None, given: Collection[str], context: Context
) -> bool:
    """Return whether a field gets its default without kotto's help, so that it can be left out."""
    if specifier is None:
        return value is not None
    if metadata.is_field(specifier, context) and not context.by_pydantic:
        return False
    return any(name in given for name in ("default", "default_factory", "factory"))


def _options(call: ast.expr, context: Context) -> dict[str, tuple[ast.expr, Context]]:
    assert isinstance(call, ast.Call)
    given = metadata.arguments(call, _SPECIFIERS.get(context.known(call), ("default",)))
    if isinstance(default := given.get("default"), ast.Constant) and default.value is ...:
        del given["default"]
    return {name: (value, context) for name, value in given.items()}


def _described(options: dict[str, tuple[ast.expr, Context]]) -> str:
    """Return the text of `field(doc=...)` or `field(metadata={"description": ...})`."""
    with suppress(Fault):
        match options.get("doc") or options.get("metadata"):
            case ast.Dict(keys, values), context:
                for key, value in zip(keys, values, strict=True):
                    if isinstance(key, ast.Constant) and key.value == "description":
                        return context.string(value)
            case ast.Constant(str(text)), _:
                return text
    return ""


def without_text(node: Type) -> tuple[Type, str]:
    """Return a type without its outermost description, and that description."""
    if not isinstance(node, Refined):
        return node, ""
    bare = replace(node, text="")
    return (node.base if bare == Refined(node.base) else bare), node.text


def _without_repeats(node: Type, text: str) -> Type:
    """Take the text from a member of a union, as of an optional, where the field says it too."""
    if not isinstance(node, OneOf):
        return node
    parts = [(option, *without_text(option)) for option in node.options]
    options = (bare if own and repeats(own, text) else option for option, bare, own in parts)
    return replace(node, options=tuple(options))


def _defaulted(
    result: Field, options: dict[str, tuple[ast.expr, Context]], *, supplied: bool = False
) -> Field | None:
    """Return the field with its default, if any. If `supplied`, kotto has to pass it in."""
    if given := options.get("default"):
        default = literal(*given)
    elif given := options.get("default_factory") or options.get("factory"):
        default = _EMPTY.get(given[1].known(given[0])) if isinstance(given[0], ast.Name) else None
    else:
        return None
    node, context = given
    if (
        supplied
        and not context.by_pydantic
        and (default is None or isinstance(node, ast.Attribute))
    ):
        message = "a default inside `Annotated` must be a literal"
        raise context.scope.fault(node, "not-static", message, "write it after `=` instead")
    return replace(result, required=False, default=default)


def literal(node: ast.expr, context: Context) -> str | None:
    """Return a default as JSON text if it is a literal or an enum member, and otherwise None."""
    with suppress(Fault), context.resolver.probing(context.scope):
        if (member := enums.member_named(node, context)) and member.enum:
            return json.dumps(member.values[0], ensure_ascii=False)
    try:
        return json.dumps(ast.literal_eval(node), ensure_ascii=False, allow_nan=False)
    except (ValueError, TypeError, OverflowError):
        return None


def _alias(options: dict[str, tuple[ast.expr, Context]]) -> str | None:
    if not (given := options.get("validation_alias") or options.get("alias")):
        return None
    node, context = given[1].followed(given[0])
    if isinstance(node, ast.Call) and context.known(node) == "pydantic.AliasChoices":
        node = next((each for each in node.args if not isinstance(each, ast.Call)), node)
    if isinstance(node, ast.Call) and context.known(node).startswith("pydantic.Alias"):
        if len(node.args) != 1:
            message = "a field that is read from a path cannot be shown"
            remedy = "add a plain name with AliasChoices"
            raise context.scope.fault(node, "unsupported-type", message, remedy)
        node = node.args[0]
    return context.string(node)
