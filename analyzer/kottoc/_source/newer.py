"""Source for a newer Python, rewritten for this one with every statement on its own line.

libcst parses every version. Deep input can crash it, so this runs as a script in a process of its
own, from standard input to standard output.
"""

import ast
import sys

import libcst as cst

_Strings = cst.FormattedString | cst.TemplatedString


class _Rewriter(cst.CSTTransformer):
    def on_leave(self, original: cst.CSTNode, node: cst.CSTNode) -> cst.CSTNode:  # type: ignore[override]
        match node:
            case cst.FunctionDef() | cst.ClassDef() if node.type_parameters:
                return node.with_changes(type_parameters=None)
            case cst.TypeAlias(name=name, value=value):
                return cst.Assign([cst.AssignTarget(name)], value, node.semicolon)
            case cst.ExceptHandler(type=cst.Tuple(lpar=[] | ()) as kinds):
                return node.with_changes(type=_bracketed(kinds))
        return node


class _Formats(cst.CSTTransformer):
    """Turns `f"{a["b"]}"` into `"{}".format((a["b"]))`."""

    def on_visit(self, node: cst.CSTNode) -> bool:
        return not isinstance(node, _Strings | cst.ConcatenatedString)

    def on_leave(self, original: cst.CSTNode, node: cst.CSTNode) -> cst.CSTNode:  # type: ignore[override]
        if isinstance(node, _Strings | cst.ConcatenatedString):
            try:
                ast.parse(f"({_code(node)})")
            except SyntaxError:
                spelled = cst.parse_expression(f"({self._spelled(node)})")
                return spelled.with_changes(
                    lpar=[*node.lpar, *spelled.lpar], rpar=[*spelled.rpar, *node.rpar]
                )
        return node

    def _spelled(self, node: cst.CSTNode) -> str:
        if isinstance(node, cst.ConcatenatedString):
            gap = _code(node.whitespace_between)
            return f"{self._spelled(node.left)} +{gap}{self._spelled(node.right)}"
        if not isinstance(node, _Strings):
            return _code(node)
        arguments: list[str] = []
        template = "".join(self._field(part, arguments) for part in node.parts)
        start = node.start.lstrip("fFtTrR")
        raw = "r" if "r" in node.start.lower() else ""
        return f"{raw}{start}{template}{node.end}.format({', '.join(arguments)})"

    def _field(self, part: cst.CSTNode, arguments: list[str]) -> str:
        if not isinstance(part, cst.FormattedStringExpression | cst.TemplatedStringExpression):
            return _code(part)
        inner = part.expression.visit(self)
        assert isinstance(inner, cst.CSTNode)
        around = (part.whitespace_before_expression, inner, part.whitespace_after_expression)
        arguments.append(f"({''.join(map(_code, around))})")
        spec = "".join(self._field(each, arguments) for each in part.format_spec or ())
        return f"{{{f'!{part.conversion}' if part.conversion else ''}:{spec}}}"


def _bracketed(node: cst.BaseExpression) -> cst.BaseExpression:
    return node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])


def _code(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


if __name__ == "__main__":
    module = cst.parse_module(sys.stdin.buffer.read())
    sys.stdout.buffer.write(module.visit(_Formats()).visit(_Rewriter()).bytes)
