"""As much of a value as the source tells, with a placeholder for each part that is computed."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from kottoc._diagnostics import Fault, Place
from kottoc._evaluate import files, operations, templates
from kottoc._evaluate.evaluator import FAILURES, Evaluator
from kottoc._evaluate.values import Absent, Either, Gap, Unknown, Value, spelling
from kottoc._source.syntax import last_name

if TYPE_CHECKING:
    from kottoc._evaluate.follower import Follower

_MAX_STEPS = 20_000
# A function of such a name is taken to pass on the prose that it is given.
_PASSES_TEXT = re.compile(r"(?i)prompt|instruction|template|render|message|getenv|^get$")
# A class of such a name is taken to hold its arguments, as a dict would.
_RECORD = re.compile(
    r"^([A-Z]\w*)?(Message|Content|Part|Parameter|Param)$|^(Schema|GetPromptResult)$"
)


class Computed(str):
    """The placeholder of a value of which nothing is known."""


class Reading(Evaluator):
    """One value, read for review. `read` and `text` never raise."""

    def __init__(self, follower: Follower, word: str = "computed") -> None:
        super().__init__(follower.resolver)
        self._follower, self._word = follower, word
        self._last_step = follower.steps + _MAX_STEPS
        self._files = files.Files(follower.resolver.modules)
        self.computed: list[Gap] = []
        """Each part that could not be read."""
        self.lost: list[Gap] = []
        """Those of them that are the text of a file, or that are past a limit."""
        self.choices = 0
        """How many parts depend on a condition."""
        self._literals: list[Value] = []
        self._entered: set[ast.expr] = set()

    @property
    def sources(self) -> tuple[Place, ...]:
        """The string literals and the files that were read."""
        literals = (each.place for each in self._literals)
        return tuple(dict.fromkeys([*literals, *map(Place, self._files.opened)]))

    def read(self, at: Value) -> Any:
        """Return JSON data."""
        return self._plain(self.value(at), at)

    def text(self, at: Value) -> str:
        """Return the text of an expression, or of the function that it names."""
        value = self.read(at)
        return "" if value is None else value if isinstance(value, str) else str(value)

    def unknown(self, at: Value) -> Computed:
        """Note that an expression is computed, and return its placeholder."""
        self.computed.append(at.gap)
        return Computed(f"<{self._word}: {spelling(at.node)}>")

    def value(self, at: Value) -> Any:
        self._follower.steps += 1
        computed, literals = len(self.computed), len(self._literals)
        try:
            if self._follower.steps > self._last_step:
                raise OverflowError
            if operations.size(value := self.evaluated(at)) > operations.MAX_TEXT:
                raise OverflowError
            return value
        except (OverflowError, RecursionError, files.Unreadable):
            self.lost.append(at.gap)
        except (*FAILURES, Fault, AttributeError):
            pass
        del self.computed[computed:], self._literals[literals:]
        return self._passed_on(at) or self.unknown(at)

    def whole(self, at: Value) -> Any:
        """Return a value that has no computed part and no choice, or raise `Unknown`."""
        before = len(self.computed), self.choices
        value = self.value(at)
        if before != (len(self.computed), self.choices):
            del self.computed[before[0] :]
            raise Unknown(at)
        return value

    def iterated(self, at: Value) -> list[Any]:
        try:
            return super().iterated(at)
        except (*FAILURES, Fault):
            raise Unknown(at) from None

    def evaluated(self, at: Value) -> Any:
        if at.symbol:
            return self._symbol(at, at)
        match at.node:
            case ast.Constant(str(text)) if text.strip():
                self._literals.append(at)
            case Absent():
                return None
            case Either(options=options):
                values = [self.value(each) for each in options]
                return self._merged([None if any(values) and v == "" else v for v in values])
            case ast.IfExp(test, body, orelse):
                with suppress(Unknown):
                    return self.value(at.part(body if self._truth(at.part(test)) else orelse))
                return self._merged([self.value(at.part(each)) for each in (body, orelse)])
            case ast.BoolOp(ast.Or(), options):
                return self._first(list(map(at.part, options)))
            case ast.Lambda(body=body):
                return self.value(at.part(body))
            case ast.Attribute(owner, "parent" | "parents" | "name" | "stem" as part):
                with suppress(Unknown):
                    if isinstance(path := self.whole(at.part(owner)), PurePath):
                        return getattr(path, part)
            case ast.Call() | ast.Subscript() | ast.Await() | ast.NamedExpr():
                if (held := self._follower.follow(at)).node is not at.node:
                    return self._followed(held, at)
        return super().evaluated(at)

    def named(self, at: Value) -> Any:
        if isinstance(at.node, ast.Name) and at.node.id == "__file__":
            return self._files.own_path(at.scope.module)
        if (held := self._follower.follow(at)).node is at.node and not held.symbol:
            raise Unknown(at)
        if not isinstance(at.node, ast.Attribute):
            return self._followed(held, at)
        # In `self.text = f"More. {self.text}"`, the attribute leads back to itself.
        if at.node in self._entered:
            raise Unknown(at)
        self._entered.add(at.node)
        try:
            return self._followed(held, at)
        finally:
            self._entered.remove(at.node)

    def _followed(self, held: Value, written: Value) -> Any:
        computed = len(self.computed)
        value = self._symbol(held, written) if held.symbol else self.value(held)
        # Where nothing of it is written, a helper's or a local variable's name says more to a
        # reader than its insides do, and stays the same when they change.
        is_local = (
            isinstance(written.node, ast.Name) and held.scope.owner and self._word == "computed"
        )
        is_named = is_local or isinstance(written.node, ast.Call | ast.Await)
        is_partial = len(self.computed) > computed and isinstance(value, str | list)
        if is_named and is_partial and not templates.words(str(value)[:2_000]):
            raise Unknown(written)
        return value

    def _symbol(self, held: Value, written: Value) -> Any:
        if held.function and (result := self._follower.result(held, held.given)):
            return self.value(result)
        if held.external in operations.VALUES:
            return operations.VALUES[held.external]
        raise Unknown(written)

    def _truth(self, test: Value) -> bool:
        if (truth := self._follower.decide(test)) is not None:
            return truth
        try:
            return bool(self.resolver.constant(test.node, test.scope))
        except Fault:
            raise Unknown(test) from None

    def _first(self, options: list[Value]) -> Any:
        """Return the value of `a or b`."""
        found = []
        for option in options:
            if (value := self.value(option)) or option is options[-1]:
                found.append(value)
                if not isinstance(value, Computed):
                    break
        return self._merged(found)

    def _merged(self, values: list[Any]) -> Any:
        """Return one value that shows all of several."""
        given = [v for at, v in enumerate(values) if v is not None and v not in values[:at]]
        if len(given) < 2 and (None not in values or not given):
            return next(iter(given), None)
        self.choices += 1
        known = [each for each in given if not isinstance(each, Computed)]
        if known and all(isinstance(each, dict) for each in known):
            keys = dict.fromkeys(key for each in known for key in each)
            return {key: self._merged([each[key] for each in known if key in each]) for key in keys}
        if known and all(isinstance(each, list | tuple) for each in known):
            items = [item for each in given for item in self.unpacked(each)]
            return [item for at, item in enumerate(items) if item not in items[:at]]
        if len(given) > 1:
            text = "<either> " + " <or> ".join(map(str, given))
        else:
            text = f"<optional>{given[0]}</optional>" if known else given[0]
        return text if known else Computed(text)

    def unpacked(self, value: Any) -> Any:
        return [value] if isinstance(value, Computed) else value or ()

    def spread(self, at: Value) -> Any:
        value = self.value(at)
        return {value: True} if isinstance(value, str) else value or {}

    def formatted(self, template: str, /, *values: object, **named: object) -> str:
        if isinstance(template, Computed) or not isinstance(template, str):
            raise ValueError
        if all(isinstance(each, Computed) for each in values) and template == "{:}" and values:
            return str(values[0])
        with suppress(*FAILURES):
            return operations.formatted(template, *values, **named)
        self.choices += 1
        return templates.formatted(template, values, named, self._word)

    def applied(self, op: ast.operator, left: Value, right: Value) -> Any:
        if not isinstance(op, ast.Add | ast.Mod | ast.BitOr):
            return super().applied(op, left, right)
        sides = self.value(left), self.value(right)
        if sides[1] is None:
            return sides[0]
        if any(isinstance(each, list | tuple) for each in sides) and isinstance(op, ast.Add):
            return [item for each in sides for item in self.unpacked(each)]
        if all(isinstance(each, Computed) for each in sides) and not isinstance(op, ast.Add):
            raise ValueError
        try:
            return operations.applied(op, *sides)
        except (TypeError, ValueError, KeyError):
            if isinstance(op, ast.Mod) and not isinstance(sides[0], Computed):
                return f"{sides[0]} % {sides[1]}"
            raise

    def turns(self, loop: ast.comprehension, at: Value) -> Iterator[Value]:
        from kottoc._evaluate import containers  # It is built on this module.

        try:
            found = containers.turns(loop.target, at.part(loop.iter), self._follower)
        except Unknown:
            # One turn shows the text that each will have.
            self.unknown(at.part(loop.iter))
            names = (n for n in ast.walk(loop.target) if isinstance(n, ast.Name))
            found = [{n.id: Value(n, at.scope, symbol=at.scope.module) for n in names}]
        for turn in map(at.binding, found):
            tests = [self._follower.decide(turn.part(test)) for test in loop.ifs]
            self.choices += None in tests
            if False not in tests:
                yield turn

    def called(self, call: ast.Call, at: Value) -> Any:
        name = self._follower.follow(at.part(call.func)).external
        if function := self._files.function(name, at.scope.module):
            return self._lenient(function, call, at)
        if name in templates.KEEPING_TEXT and call.args:
            return self._text_of(templates.KEEPING_TEXT[name], at.part(call.args[0]))
        if name in ("json.dumps", "builtins.dict"):
            return self._lenient(templates.dumped if name == "json.dumps" else dict, call, at)
        if _RECORD.search(last_name(call)) and not call.args:
            return self._lenient(dict, call, at)
        if _RECORD.search(last_name(call)) and len(call.args) == 1:
            return self._known(at.part(call.args[0]))
        if name == "builtins.format" and call.args:
            return str(self.value(at.part(call.args[0])))
        if name in operations.FUNCTIONS or not isinstance(method := call.func, ast.Attribute):
            return super().called(call, at)
        owner, name = at.part(method.value), method.attr
        if name in files.METHODS:
            return self._lenient(partial(self._files.method, self.value(owner), name), call, at)
        if name == "format":
            return self._lenient(partial(self.formatted, self.value(owner)), call, at)
        if name in templates.FILLING:
            return self._lenient(partial(templates.filled, self._known(owner)), call, at)
        if name == "join" and call.args:
            return self._joined(self.whole(owner), self._known(at.part(call.args[0])))
        if name in ("strip", "lstrip", "rstrip", "replace", "copy", "get"):
            return self._lenient(partial(operations.METHODS[name], self._known(owner)), call, at)
        return super().called(call, at)

    def _known(self, at: Value) -> Any:
        """Return a value of which something is known."""
        if isinstance(value := self.value(at), Computed):
            raise Unknown(at)
        return value

    def _text_of(self, function: Callable[[Any], str], at: Value) -> str:
        return function(self._known(at))

    def _joined(self, gap: str, items: Any) -> str:
        if items and all(isinstance(each, Computed) for each in items):
            raise ValueError
        return operations.joined(gap, [each for each in items if each is not None])

    def _lenient(self, function: Callable[..., Any], call: ast.Call, at: Value) -> Any:
        """Call a function whose arguments may have computed parts."""
        named: dict[str, Any] = {}
        for each in call.keywords:
            value = at.part(each.value)
            named |= {each.arg: self.value(value)} if each.arg else self.spread(value)
        return function(*self.items(call.args, at), **named)

    def _passed_on(self, at: Value) -> str:
        """Return the placeholder of an unknown call with the prose that it is given, if any."""
        call = at.node
        if not (isinstance(call, ast.Call) and _PASSES_TEXT.search(last_name(call))):
            return ""
        if self._follower.steps > self._last_step or self._word != "computed":
            return ""
        computed, literals = len(self.computed), len(self._literals)
        arguments = [*call.args, *(each.value for each in call.keywords)]
        texts = [t for t in map(self.value, map(at.part, arguments)) if templates.is_prose(t)]
        del self.computed[computed:], self._literals[len(self._literals) if texts else literals :]
        return "\n".join([self.unknown(at), *texts]) if texts else ""

    def _plain(self, value: Any, at: Value) -> Any:
        if isinstance(value, dict):
            return {str(key): self._plain(item, at) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._plain(item, at) for item in value]
        if isinstance(value, Computed | int | float | None):
            return value
        if isinstance(value, str):
            return self._files.without_own_paths(value, f"<{self._word}: __file__>")
        return self.unknown(at)
