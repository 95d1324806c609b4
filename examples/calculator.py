"""A typed prompt with a tool and a preamble of its own.

kotto run examples/calculator.py --input '{"question": "What is 1234 times 17?"}'
"""

import ast
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from kotto import Feedback, Prompt, Template, use

OPERATIONS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
}


@use
def calculator(expression: str) -> float:
    """Work out arithmetic, such as "(2 + 3) * 4"."""
    return value_of(ast.parse(expression.strip(), mode="eval").body)


def value_of(node: ast.expr) -> float:
    # Floats overflow at once, where integers would grow for as long as a power asks.
    match node:
        case ast.Constant(int() | float() as number):
            return float(number)
        case ast.BinOp(left, sign, right) if type(sign) in OPERATIONS:
            return float(OPERATIONS[type(sign)](value_of(left), value_of(right)))
        case ast.UnaryOp(sign, operand) if type(sign) in OPERATIONS:
            return OPERATIONS[type(sign)](value_of(operand))
    raise Feedback("Use only numbers, brackets and + - * / **.")


@dataclass
class Sum:
    question: str


class Calculate(Prompt[Sum, float, Literal["not arithmetic"]]):
    """{{question}}"""

    tools = (calculator,)
    template = Template(
        preamble='Answer with one JSON call: {"name": "function", "arguments": {...}}\n'
        "First call `calculator` with the whole sum. Then call `result` with what it returned."
    )
