"""What can be told of a binding from its own statement and the branch that it is in."""

import ast

from kottoc._source.scopes import Binding, Scope
from kottoc._source.syntax import last_name

_STAND_INS = ("Any", "object", "dict", "Dict")


def is_member(binding: Binding) -> bool:
    """Return whether it is a field or a method. In `date: date`, it must not hide the type."""
    is_field = binding.annotation is not None and last_name(binding.annotation) != "TypeAlias"
    return is_field or binding.is_function


def defines_class(scope: Scope, name: str) -> bool:
    return any(binding.is_class for binding in scope.by_name.get(name, []))


def in_handler(binding: Binding) -> bool:
    return any(isinstance(test, ast.stmt) and not taken for test, taken in binding.guards)


def is_placeholder(binding: Binding) -> bool:
    """Return whether it is the `Thing = None` that stands in for a failed import."""
    return isinstance(binding.value, ast.Constant)


def is_tried(binding: Binding) -> bool:
    """Return whether a binding is in a `try` statement."""
    return any(isinstance(test, ast.Try) for test, _ in binding.guards)


def is_for_checkers(test: ast.AST, taken: bool) -> bool | None:
    """Return whether only type checkers take this branch; None if the test is of something else."""
    if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        return is_for_checkers(test.operand, not taken)
    return taken if last_name(test) == "TYPE_CHECKING" else None


def has_run_time_version(binding: Binding) -> bool:
    """Return whether a name is given a real type in a branch that type checkers do not take.

    That type is then the one to read. A mere stand-in, such as `Order = Any`, does not count.
    """
    same = binding.scope.by_name[binding.name]
    has_class = any(b.is_class and _is_on_side(b, for_checkers=True) for b in same)
    for each in (b for b in same if _is_on_side(b, for_checkers=False)):
        match each.node, each.value:
            case ast.ClassDef(), _:
                found = has_class and bool(each.decorators or getattr(each.node, "bases", ()))
            case _, ast.Call() as call:
                found = last_name(call).startswith("con") or last_name(call) == "NewType"
            case _, ast.Name() | ast.Attribute() | ast.Subscript() | ast.BinOp():
                found = last_name(each.value) not in _STAND_INS
            case _:
                found = bool(each.imported and each.imported.attribute not in (*_STAND_INS, "*"))
        if found:
            return True
    return False


def _is_on_side(binding: Binding, *, for_checkers: bool) -> bool:
    return any(is_for_checkers(*guard) is for_checkers for guard in binding.guards)


def exists_at_run_time(binding: Binding) -> bool:
    """Return False for what only type checkers see."""
    owner = binding.scope.owner
    for_checkers = any(is_for_checkers(*guard) for guard in binding.guards)
    if for_checkers and len(binding.scope.by_name[binding.name]) == 1:
        return False
    return owner is None or exists_at_run_time(owner)


def replacement(binding: Binding) -> Binding | None:
    """Return a later definition or import that takes over a binding's name in every run."""
    same = binding.scope.by_name[binding.name]
    later = (each for each in same[same.index(binding) + 1 :] if not each.guards)
    return next((b for b in later if b.is_class or b.is_function or b.imported), None)
