"""A type expression as a type node.

Reading never fails: what cannot be decoded becomes `Opaque`, and the reason is noted in the
context. Whether that is an error depends on what the type is for, which `roots` decides.
"""

import ast
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from kotto._manifest import nodes
from kotto._manifest.nodes import ANY, NONE, Choice, Fixed, Many, Map, OneOf, Opaque, Type
from kottoc._diagnostics import Fault
from kottoc._evaluate.annotations import QUALIFIERS
from kottoc._extract import definitions, enums, fields, generics, known, metadata
from kottoc._extract.context import Context
from kottoc._source.imports import External
from kottoc._source.scopes import Binding, unquoted
from kottoc._source.syntax import last_name, subscripted

MAX_NESTING = 32

CARRIED = "use str, int, float, bool, a list, dict, Literal, enum, dataclass or pydantic model"


def read(node: ast.expr, context: Context) -> Type:
    with context.noting(node):
        node = unquoted(node, context.scope)
        if context.depth > MAX_NESTING:
            message = f"this type is nested more than {MAX_NESTING} levels deep"
            raise context.scope.fault(node, "too-deep", message, "flatten it")
        return _read(node, replace(context, depth=context.depth + 1))
    # Only a name is shown: a call's arguments, or its function, may be private.
    return Opaque("object" if isinstance(node, ast.Call) else last_name(node) or "object")


def union(options: Iterable[Type]) -> Type:
    flat: dict[str, Type] = {}
    for option in options:
        plain = isinstance(option, OneOf) and not option.tag
        for each in nodes.children(option) if plain else [option]:
            flat.setdefault(repr(each), each)  # `Literal[1]` equals `Literal[True]`.
    return OneOf(tuple(flat.values())) if len(flat) > 1 else next(iter(flat.values()))


def _read(node: ast.expr, context: Context) -> Type:
    match node:
        case ast.Constant(None):
            return NONE
        case ast.BinOp(op=ast.BitOr()):
            return _union_of(_options(node), context)
        case ast.Call() if (name := context.known(node)) in known.CONSTRAINED:
            return _constrained(name, node, context)
        case ast.Call():
            raise made_at_run_time(node, context)
        case ast.Name() | ast.Attribute() | ast.Subscript():
            return _applied(node, context)
    raise context.scope.fault(node, "invalid-type", "this is not a type", CARRIED)


def _union_of(options: Sequence[ast.expr], context: Context) -> Type:
    shown = [each for each in options if not fields.wrapping(each, context).is_hidden]
    return union(read(option, context) for option in shown or options)


def made_at_run_time(node: ast.AST, context: Context) -> Fault:
    message = "this type is made at run time, so its shape cannot be read"
    remedy = "declare it with a `class` statement or an alias, or describe the tool with kotto.Tool"
    return context.scope.fault(node, "not-static", message, remedy)


def _options(node: ast.expr) -> list[ast.expr]:
    options = []
    while isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitOr):
        options.append(node.right)
        node = node.left
    return [node, *reversed(options)]


def _applied(node: ast.expr, context: Context) -> Type:
    head, arguments = subscripted(node)
    find = context.resolver.origin if arguments else context.resolver.resolve
    symbol = find(head, context.scope)
    if isinstance(symbol, External):
        return external(symbol.name, node, arguments, context)
    if not isinstance(symbol, Binding) or symbol.is_function:
        what = "a function" if isinstance(symbol, Binding) else "a module"
        message = f"`{last_name(node)}` is {what}, not a type"
        raise context.scope.fault(node, "invalid-type", message, "name a type")
    if generics.is_variable(symbol, context):
        return context.variables.get(symbol) or generics.fallback(symbol, context)
    return definitions.use(symbol, [read(each, context) for each in arguments], node, context)


def external(name: str, node: ast.expr, arguments: list[ast.expr], context: Context) -> Type:
    if name in known.PLAIN:
        return known.PLAIN[name]
    if name in known.ARRAYS:
        return Many(_exactly(1, node, arguments, context)[0], known.ARRAYS[name])
    if known.MAPS.get(name) == "Counter":
        return Map(_exactly(1, node, arguments, context)[0], known.INT, "Counter")
    if name in known.MAPS:
        key, value = _exactly(2, node, arguments, context)
        return Map(key if arguments else nodes.STR, value, known.MAPS[name])
    if name in known.TUPLES:
        return _tuple(arguments, context)
    if name in QUALIFIERS:
        return _exactly(1, node, arguments, context)[0]
    if name in known.ITERATORS and context.by_pydantic:
        return Many(read(arguments[0], context) if arguments else ANY)
    if name in known.LEFT_TO_PYDANTIC:
        shown = known.LEFT_TO_PYDANTIC[name]
        if context.by_pydantic:
            return shown or _exactly(1, node, arguments, context)[0]
        if arguments or not shown:
            raise metadata.unenforceable(node, f"`{name}`", context)
        return definitions.of_library(name, shown, context)
    if name == "typing.Self" and context.self_type:
        return context.self_type
    if name == "typing.Optional" and arguments:
        return union([*_exactly(1, node, arguments, context), NONE])
    if name == "typing.Union" and arguments:
        # As in `Union[SHAPES]`, after `SHAPES = (Circle, Square)`.
        listed, inner = context.followed(arguments[0]) if len(arguments) == 1 else (None, context)
        if isinstance(listed, ast.Tuple) and listed.elts:
            return _union_of(listed.elts, inner)
        return _union_of(arguments, context)
    if name == "typing.Literal" and arguments:
        return _literal(arguments, context)
    if name == "typing.Annotated" and arguments:
        return metadata.apply(read(arguments[0], context), arguments[1:], context)
    message = f"JSON cannot carry `{name.removeprefix('builtins.')}`"
    raise context.scope.fault(node, "unsupported-type", message, CARRIED)


def _exactly(count: int, node: ast.expr, arguments: list[ast.expr], context: Context) -> list[Type]:
    if arguments and len(arguments) != count:
        raise wrong_count(count, node, context)
    return [read(each, context) for each in arguments] or [ANY] * count


def wrong_count(count: int, node: ast.AST, context: Context) -> Fault:
    message = f"`{last_name(node)}` takes {count} type argument{'s' * (count != 1)}"
    return context.scope.fault(node, "invalid-type", message, "correct what is in the brackets")


def _tuple(arguments: list[ast.expr], context: Context) -> Type:
    match arguments:
        case []:
            return Many(ANY, "tuple")
        case [ast.Tuple([])]:
            return Fixed(())
        case [item, ast.Constant(value)] if value is ...:
            return Many(read(item, context), "tuple")
    return Fixed(tuple(read(each, context) for each in arguments))


def _constrained(name: str, call: ast.Call, context: Context) -> Type:
    base = known.CONSTRAINED[name]
    items = [*call.args, *(each.value for each in call.keywords if each.arg == "item_type")]
    if base is None:
        container = known.ARRAYS[f"builtins.{name.removeprefix('pydantic.con')}"]
        base = Many(read(items[0], context) if items else ANY, container)
    return metadata.apply(base, [call], context)


def _literal(arguments: Sequence[ast.expr], context: Context) -> Type:
    """Return one choice for each run of values that are plain, or members of one enum."""
    parts: list[Type] = []
    for part in (each for node in arguments for each in _literal_parts(node, context)):
        last = parts[-1] if parts else None
        if isinstance(part, Choice) and isinstance(last, Choice) and last.enum == part.enum:
            values = {repr(value): value for value in last.values + part.values}
            parts[-1] = replace(last, values=tuple(values.values()))
        else:
            parts.append(part)
    if not parts:
        raise context.scope.fault(arguments[0], "invalid-type", "this has no values", "list some")
    return union(parts)


def _literal_parts(node: ast.expr, context: Context) -> Iterator[Type]:
    if member := enums.member_named(node, context):
        yield member
    elif isinstance(context.followed(node)[0], ast.Subscript):
        yield read(node, context)
    else:
        value = context.constant(node.value if isinstance(node, ast.Starred) else node)
        spread = isinstance(node, ast.Starred) or isinstance(value, tuple)
        for each in value if spread and isinstance(value, Iterable) else [value]:
            yield Choice((scalar(each, node, context),))


def scalar(value: object, node: ast.AST, context: Context) -> nodes.Constant:
    if isinstance(value, str | None) or (isinstance(value, int | float) and abs(value) < 1e308):
        return value
    message = f"JSON cannot carry this value, which is of type {type(value).__name__}"
    raise context.scope.fault(node, "unsupported-type", message, "use text or a number")
