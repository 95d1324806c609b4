"""The project's own classes that are tools or servers by their base."""

import ast
from collections.abc import Iterator

from kottoc._evaluate.classes import lineage
from kottoc._frameworks import options, table
from kottoc._frameworks.sites import named
from kottoc._frameworks.table import Framework
from kottoc._frameworks.values import Follower, Value
from kottoc._source.scopes import Binding
from kottoc._source.syntax import keywords, last_name, start

_RUNS = ("_arun", "_run")


def bases(cls: Binding, follower: Follower) -> Iterator[tuple[Framework, str]]:
    """Yield each framework's class that a class is derived from."""
    if vars(cls.node)["bases"]:
        for framework, name in map(table.split, lineage(cls, follower.resolver).externals):
            if framework:
                yield framework, name


def may_be_tool(cls: Binding) -> bool:
    """Return whether the bases of a class are worth following, which may open other modules."""
    written = [last_name(base) for base in vars(cls.node)["bases"]]
    members = (getattr(each, "name", "") for each in vars(cls.node)["body"])
    if any("Tool" in name for name in written) or any(name in _RUNS for name in members):
        return True
    beside = (each for name in written for each in cls.scope.by_name.get(name, ()))
    return any(may_be_tool(b) for b in beside if b.is_class and start(b.node) < start(cls.node))


def declared(cls: Binding, follower: Follower) -> dict[str, Value]:
    """Return the options that a tool's class has as attributes, or hands to its base."""
    family, found = lineage(cls, follower.resolver), {}
    for name in ("name", "description", "args_schema", *_RUNS):
        member = family.attribute(name, follower.resolver)
        if member and member.value:
            found[table.OPTIONS.get(name, name)] = Value(_default(member.value), member.scope)
        elif member and member.is_function and name in _RUNS:
            found["fn"] = named(member, {})
    for init in (each for each in cls.body.by_name.get("__init__", ()) if each.is_function):
        for statement in follower.statements(init.body):
            if isinstance(statement, ast.Expr) and is_base_init(statement.value):
                found |= definition(Value(statement.value, init.body), follower)
    return found


def definition(call: Value, follower: Follower) -> dict[str, Value]:
    """Return those of the keywords of a tool's constructor that a model gets to see."""
    given = options.keywords(call, follower)
    return {name: given[name] for name in ("name", "description", "schema") if name in given}


def is_base_init(node: ast.expr) -> bool:
    match node:
        case ast.Call(ast.Attribute(ast.Call(ast.Name("super")), "__init__")):
            return True
    return False


def _default(node: ast.expr) -> ast.expr:
    """Return the `x` of `Field(x)` or `Field(default=x)`, and anything else as it is."""
    if isinstance(node, ast.Call) and last_name(node) == "Field":
        return keywords(node).get("default") or next(iter(node.args), node)
    return node
