"""The options of a pydantic model that change what it accepts."""

import ast
from typing import Any, TypeAlias

from kotto._manifest.nodes import Field
from kottoc._evaluate.classes import Lineage
from kottoc._evaluate.evaluator import Evaluator
from kottoc._extract.context import Context
from kottoc._source.scopes import Binding, Scope
from kottoc._source.syntax import FUNCTIONS, keywords

Config: TypeAlias = dict[str, tuple[ast.expr, Scope]]

_ATTRIBUTES = ("model_config", "__pydantic_config__")
_GENERATORS = ("pydantic.to_camel", "pydantic.to_pascal", "pydantic.to_snake")
_METHODS = ("builtins.str.upper", "builtins.str.lower", "builtins.str.title")


def of(family: Lineage, context: Context) -> Config:
    config: Config = {}
    for cls in reversed(family.classes):
        for binding in context.resolver.liveness.bindings(cls.body):
            if binding.name in _ATTRIBUTES and binding.value:
                config |= _written(binding.value, context.inside(cls.body))
            elif binding.name == "Config" and binding.is_class:
                config |= {b.name: (b.value or _named(b), b.scope) for b in binding.body.bindings}
        config |= {name: (value, cls.scope) for name, value in keywords(cls.node).items()}
        outer = context.inside(cls.scope)
        for decorator in cls.decorators:
            if outer.known(decorator) == "pydantic.with_config" and isinstance(decorator, ast.Call):
                config |= _written(next(iter(decorator.args), decorator), outer)
            elif given := keywords(decorator).get("config"):
                config |= _written(given, outer)
    return config


def _named(function: Binding) -> ast.expr:
    name = ast.Name(function.name)
    name.lineno, name.col_offset = getattr(function.node, "end_lineno", 0) + 1, 0
    return name


def _written(node: ast.expr, context: Context) -> Config:
    node, context = context.followed(node)
    pairs: list[tuple[str | None, ast.expr]]
    match node:
        case ast.Call() if context.known(node) or "ConfigDict" in ast.unparse(node.func):
            pairs = [(None, each) for each in node.args] + [(k.arg, k.value) for k in node.keywords]
        case ast.Dict(keys, values):
            pairs = [
                (context.string(key) if key else None, v)
                for key, v in zip(keys, values, strict=True)
            ]
        case ast.BinOp(left, ast.BitOr(), right):
            pairs = [(None, left), (None, right)]
        case _:
            message = "this configuration is only known once the module has run"
            raise context.scope.fault(node, "not-static", message, "write a ConfigDict(...)")
    config: Config = {}
    for name, value in pairs:
        config |= {name: (value, context.scope)} if name else _written(value, context)
    return config


def value(config: Config, name: str, context: Context) -> Any:
    if name not in config:
        return None
    node, scope = config[name]
    if (known := context.resolver.known(node, scope)).startswith("pydantic.Extra."):
        return known.rpartition(".")[2]
    return context.resolver.constant(node, scope)


def generated_alias(
    field: Field, generator: tuple[ast.expr, Scope], context: Context
) -> str | None:
    """Return the alias that an `alias_generator` gives a field, without running user code."""
    node, context = context.inside(generator[1]).followed(generator[0])
    name = context.known(node)
    if isinstance(node, ast.Constant) and node.value is None:
        return None
    if isinstance(node, ast.Call) and name == "pydantic.AliasGenerator":
        given = dict(zip(("alias", "validation_alias"), node.args, strict=False)) | keywords(node)
        inner = given.get("validation_alias") or given.get("alias")
        return generated_alias(field, (inner, context.scope), context) if inner else None
    if name in _METHODS:
        return str(getattr(field.name, name.rpartition(".")[2])())
    if name in _GENERATORS:
        from pydantic import alias_generators

        return str(getattr(alias_generators, name.rpartition(".")[2])(field.name))
    function: ast.AST = node
    scope = context.scope
    if isinstance(node, ast.Name | ast.Attribute):
        symbol = context.resolver.resolve(node, scope, as_value=True)
        function, scope = (
            (symbol.node, symbol.scope) if isinstance(symbol, Binding) else (node, scope)
        )
    if isinstance(function, (ast.Lambda, *FUNCTIONS)):
        return str(Evaluator(context.resolver).returned(function, scope, [field.name]))
    message = "the names that this alias generator gives are only known at run time"
    remedy = "use one from pydantic.alias_generators, or give each field its alias"
    raise context.scope.fault(node, "not-static", message, remedy)
