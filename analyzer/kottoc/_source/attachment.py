"""Matching the comments in libcst's tree with the nodes of `ast`."""

import ast
from collections.abc import Iterator, Sequence
from typing import Any

import libcst as cst

from kottoc._source.dead_code import is_declaration, without_code
from kottoc._source.remarks import public_text
from kottoc._source.scopes import Module
from kottoc._source.syntax import BLOCKS, DECLARATIONS, declarations_in


def attach(
    text: str, statements: Sequence[ast.stmt], module: Module
) -> dict[ast.AST, list[list[str]]]:
    """Return the blocks of comments for each declaration in some statements, given their text."""
    try:
        tree = cst.parse_module(text)
    except (cst.ParserSyntaxError, cst.CSTValidationError, RecursionError) as error:
        message = f"cannot read the comments here: {str(error).splitlines()[0]}"
        remedy = "simplify the statement, or upgrade libcst if its syntax is new"
        raise module.scope.fault(statements[0], "syntax-error", message, remedy) from None
    attacher = _Attacher()
    attacher.attach(statements, tree)
    return attacher.found


class _Attacher:
    def __init__(self) -> None:
        self.found: dict[ast.AST, list[list[str]]] = {}

    def attach(self, statements: Sequence[ast.stmt], tree: cst.Module) -> None:
        previous: list[str] = []
        for node, (written, line) in zip(
            declarations_in(statements), _in_cst(tree.body, None), strict=True
        ):
            above = [
                *(tree.header if line is tree.body[0] else ()),
                *getattr(line, "leading_lines", ()),
            ]
            previous += _run_on(above) if previous else []
            blocks = self.found[node] = [_above(above)]
            if isinstance(written, cst.ClassDef | cst.FunctionDef):
                blocks += self._definition(node, written)
                previous = []
            else:
                previous = _beside(line.trailing_whitespace) if written is line.body[-1] else []
                blocks += [*_inside(written), previous]

    def _definition(self, node: Any, written: cst.ClassDef | cst.FunctionDef) -> list[list[str]]:
        blocks = []
        for decorator in written.decorators:
            blocks += [_above(decorator.leading_lines), _beside(decorator.trailing_whitespace)]
        blocks.append(_above(written.lines_after_decorators))
        if isinstance(written.body, cst.IndentedBlock):
            last = _beside(written.body.header)
        else:
            # After a body on the same line, a comment is about that body, if there is one.
            empty = isinstance(getattr(node.body[0], "value", None), ast.Constant | None)
            last = _beside(getattr(written.body, "trailing_whitespace", None)) if empty else []
        if isinstance(written, cst.ClassDef):
            return [*blocks, _beside(getattr(written.lpar, "whitespace_after", None)), last]
        blocks.append(_beside(written.whitespace_before_params))
        self._parameters(node.args, written)
        # On a line of its own, a return type has a comment of its own.
        lines = [node.lineno, *(n.lineno for n in ast.walk(node.args) if isinstance(n, ast.arg))]
        if (
            node.returns
            and node.returns.lineno > max(lines)
            and ast.unparse(node.returns) != "None"
        ):
            self.found[node.returns] = [last]
            return blocks
        return [*blocks, last]

    def _parameters(self, arguments: ast.arguments, written: cst.FunctionDef) -> None:
        nodes = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
        by_position = iter(nodes)
        group = written.params
        parts = [*group.posonly_params, group.posonly_ind, *group.params, group.star_arg]
        gap: object = written.whitespace_before_params
        for part in (*parts, *group.kwonly_params):
            if not isinstance(part, cst.Param | cst.ParamSlash | cst.ParamStar):
                continue
            before, gap = gap, _gap_after(part)
            if isinstance(part, cst.Param) and not part.star:
                above = _above(getattr(before, "empty_lines", ()), aligned=_indent(before))
                run_on = _run_on(getattr(gap, "empty_lines", ()), aligned=_indent(before))
                beside = _beside(gap) and _beside(gap) + run_on
                opening = _opening(getattr(part.annotation, "annotation", None), part.default)
                self.found[next(by_position)] = [above, *opening, beside]


def _in_cst(block: Any, line: Any) -> Iterator[tuple[cst.CSTNode, Any]]:
    """Yield the same declarations in the same order, each with the node that holds its comments."""
    for node in [block] if isinstance(block, cst.CSTNode) else block or ():
        if type(node).__name__ in DECLARATIONS:
            yield node, line if isinstance(node, cst.BaseSmallStatement) else node
        if not isinstance(node, cst.FunctionDef | cst.BaseSmallStatement):
            for inner in BLOCKS:
                yield from _in_cst(getattr(node, inner, None), node)


def _gap_after(part: Any) -> object:
    if isinstance(part.comma, cst.Comma) and isinstance(
        part.comma.whitespace_after, cst.ParenthesizedWhitespace
    ):
        return part.comma.whitespace_after
    return getattr(part, "whitespace_after_param", None)


def _indent(gap: object) -> str:
    return getattr(getattr(gap, "last_line", None), "value", "")


def _beside(gap: object) -> list[str]:
    comment = getattr(getattr(gap, "first_line", gap), "comment", None)
    return [comment.value] if comment and not is_declaration(comment.value) else []


def _above(lines: Sequence[cst.EmptyLine], aligned: str = "") -> list[str]:
    """Return the comments directly above a declaration, without any that are indented further."""
    block: list[str] = []
    for line in reversed(lines):
        if not line.comment or (line.indent and len(line.whitespace.value) > len(aligned)):
            break
        block.insert(0, line.comment.value)
    return without_code(block)


def _run_on(lines: Sequence[cst.EmptyLine], aligned: str = "") -> list[str]:
    """Return the lines that go on with the comment at the end of the line before."""
    block = []
    for line in lines:
        if not line.comment or len(line.whitespace.value) <= len(aligned):
            break
        block.append(line.comment.value)
    return block


def _opening(*expressions: cst.BaseExpression | None) -> list[list[str]]:
    """Return the comments that a formatter left inside the brackets of a declaration."""
    gaps: list[object] = []
    for node in filter(None, expressions):
        gaps += [paren.whitespace_after for paren in node.lpar]
        gaps += [paren.whitespace_before for paren in node.rpar]
        if isinstance(node, cst.Call):
            gaps.append(node.whitespace_before_args)
        elif isinstance(node, cst.Subscript):
            gaps.append(node.lbracket.whitespace_after)
    return [*map(_beside, gaps), *(note for node in expressions for note in _choices(node))]


def _inside(statement: Any) -> list[list[str]]:
    annotation = getattr(statement, "annotation", None)
    return _opening(annotation and annotation.annotation, statement.value)


def _choices(node: cst.BaseExpression | None) -> Iterator[list[str]]:
    """Yield the comment on each value of a `Literal`, with that value in front."""
    if not isinstance(node, cst.Subscript):
        return
    if getattr(getattr(node.value, "attr", node.value), "value", "") != "Literal":
        return
    gap: object = node.lbracket.whitespace_after
    for element in node.slice:
        above = _above(getattr(gap, "empty_lines", ()), _indent(gap))
        gap = node.rbracket.whitespace_before if element is node.slice[-1] else _gap_after(element)
        if text := public_text(above + _beside(gap)):
            value = cst.Module([]).code_for_node(element.slice).strip("\"'")
            yield [f"# {value}: {' '.join(text.split())}"]
