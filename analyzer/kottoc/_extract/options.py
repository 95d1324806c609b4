"""The options of `@use(...)`."""

import ast
import re
import sys
from typing import Any

from kotto._manifest.declarations import RESERVED_NAMES, TOOL_NAME, Function
from kottoc._diagnostics import Diagnostic
from kottoc._extract.context import Context
from kottoc._extract.marks import Mark
from kottoc._source.syntax import keywords

_OPTIONS = ("name", "confirm", "parallel", "idempotent", "read_only", "timeout", "when")


def read(mark: Mark, context: Context) -> Function:
    """Return a tool that has only its name and options. A bad option is reported and left out."""
    call = mark.binding.value if mark.node is getattr(mark.binding.value, "func", None) else None
    given = {**keywords(call), **keywords(mark.node)}
    given |= dict(zip("*", getattr(mark.node, "args", ()), strict=False))
    options: dict[str, Any] = {}
    for option, node in given.items():
        with context.noting(node):
            options[option] = _value(option, node, context)
    if options.get("read_only"):
        options["says_parallel"] = bool(options.get("parallel"))
        for implied in ("parallel", "idempotent"):
            if options.get(implied) is False:
                message = f"a `read_only` tool is always `{implied}`"
                fault = context.scope.fault(given[implied], "invalid-mark", message, "drop one")
                context.faults.append(fault.diagnostic)
            options[implied] = True
    if options.get("name") is None:
        options["name"] = mark.binding.name
    _check_name(options["name"], given.get("name", mark.binding.node), context)
    return Function(**options)


def _value(option: str, node: ast.expr, context: Context) -> object:
    if option not in _OPTIONS:
        message = f"`use` takes only the keywords {', '.join(f'`{each}`' for each in _OPTIONS)}"
        remedy = 'write it as in @use(name="look_up", confirm=True)'
        raise context.scope.fault(node, "invalid-mark", message, remedy)
    if option in ("name", "confirm") and not isinstance(node, ast.Constant):
        message = f"`{option}` must be a literal"
        raise context.scope.fault(node, "invalid-mark", message, "write its value here")
    value = context.constant(node)
    if option == "timeout":
        if value is None:
            return None
        if type(value) in (int, float) and 0 < value <= sys.float_info.max:
            return float(value)
        wanted, example = "a number of seconds above zero", "30"
    elif option == "when":
        if value is None or (isinstance(value, str) and is_attribute_name(value)):
            return value or ""
        wanted, example = "the name of an attribute", '"is_admin"'
    elif option == "name":
        if isinstance(value, str | None):
            return value
        wanted, example = "text", '"look_up"'
    elif isinstance(value, bool):
        return value
    else:
        wanted, example = "True or False", "True"
    remedy = f"write it as in @use({option}={example})"
    raise context.scope.fault(node, "invalid-mark", f"`{option}` must be {wanted}", remedy)


def is_attribute_name(name: str) -> bool:
    """Python would mangle a `__private` name, so that it could not be read by it."""
    return name.isidentifier() and not name.startswith("__")


def _check_name(name: str, node: ast.AST, context: Context) -> None:
    place = context.scope.module.place(node)
    remedy = 'rename it, or give the model another name with @use(name="...")'
    if name in RESERVED_NAMES:
        message = f"`{name}` is the name of one of kotto's own tools"
        context.faults.append(Diagnostic(place, "reserved-name", message, remedy))
    elif not re.fullmatch(TOOL_NAME, name):
        message = (
            f"`{name}` is not 1 to 64 ASCII letters, digits, `_` or `-`, led by a letter or `_`"
        )
        context.faults.append(Diagnostic(place, "invalid-name", message, remedy))
