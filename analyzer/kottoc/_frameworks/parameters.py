"""A function's parameters and a model's fields, as a framework publishes them.

Types are read by kotto's own extractor. Here they lose the text that only kotto would send, and
gain the defaults that only kotto keeps private.
"""

import ast
import inspect
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from kotto._manifest import nodes
from kotto._manifest.link import CircularAlias, EndlessType, Linker
from kotto._manifest.nodes import Definition, Field, Type
from kottoc._diagnostics import Diagnostic, Fault
from kottoc._evaluate.classes import lineage
from kottoc._extract import config, fields, metadata, roots, types
from kottoc._extract.context import Context, Extraction
from kottoc._frameworks import literals, table
from kottoc._frameworks.literals import Gap
from kottoc._frameworks.table import Framework, Origin
from kottoc._frameworks.values import Follower, Value
from kottoc._source.scopes import Binding, unquoted
from kottoc._source.syntax import last_name, subscripted

_WRAPPERS = ("Optional", "Union", "Annotated")


class Publisher:
    """Reads for one framework, since each may describe the same type in its own way."""

    def __init__(
        self, framework: Framework, strict: bool, build: Extraction, follower: Follower
    ) -> None:
        self.framework, self.build = framework, build
        self._strict, self._follower = strict, follower
        self._done: set[str] = set()

    def text(self, value: Value, what: str) -> str:
        """Return a text, with a placeholder and a warning for each part that is not known."""
        text, gaps = literals.readable(value, self._follower)
        self.warn(gaps, what)
        return "" if text is None else str(text)

    def warn(self, gaps: Iterable[Gap], what: str) -> None:
        for place, name in gaps:
            named = "this" if name == "..." else f"`{name.lstrip('.')}`"
            message = f"{named} is only known at run time, so the review of {what} has a gap"
            remedy = "make it a constant, or accept it with `# kotto: ignore[unknown-value]`"
            self.build.warn(place, "unknown-value", message, remedy)

    def is_injected(self, node: ast.arg, default: ast.expr | None, function: Binding) -> bool:
        """Return whether the framework fills a parameter itself."""
        written = filter(
            None, [node.annotation, default if isinstance(default, ast.Call) else None]
        )
        return node.arg in self.framework.reserved or any(
            self._injects(Value(each, function.header), 0) for each in written
        )

    def _injects(self, value: Value, depth: int) -> bool:
        try:
            node = unquoted(value.node, value.scope)
        except Fault:
            return False
        head, parts = subscripted(node.func if isinstance(node, ast.Call) else node)
        if isinstance(head, ast.BinOp):
            parts = [head.left, head.right]
        elif last_name(head) == "Annotated":
            parts = parts[:1] + [each for each in parts[1:] if not isinstance(each, ast.Constant)]
        elif last_name(head) not in _WRAPPERS:
            found = self._follower.follow(value.part(head))
            if found.cls:
                return any(map(_is_injected, lineage(found.cls, self._follower.resolver).externals))
            if found.symbol or found.node is head:
                return (
                    _is_injected(found.external)
                    if found.symbol
                    else last_name(head) in table.INJECTED
                )
            return depth < 10 and self._injects(found, depth + 1)
        return depth < 10 and any(self._injects(value.part(each), depth + 1) for each in parts)

    def parameter(
        self, node: ast.arg, default: ast.expr | None, function: Value, said: str, tool: str
    ) -> Field:
        """Return a parameter, where `said` is what the docstring has for it."""
        assert function.function
        at = Value(node.annotation or ast.Name(node.arg), function.function.header, function.given)
        context = Context(self.build, at.scope, [], by_pydantic=True)
        what, annotation = f"the parameter `{node.arg}` of `{tool}`", node.annotation
        field = Field(node.arg, nodes.Opaque(last_name(annotation) or "object"), "", not default)
        with context.noting(node):
            if self.framework.simplifies and last_name(annotation) == "Annotated" and annotation:
                annotation = next(iter(subscripted(annotation)[1]), annotation)
            field = fields.read(node.arg, annotation, default, "", context) or field
        field = replace(field, type=self.finished(field.type, context, at, what))
        if node.annotation is None and self.framework.untyped_is_text:
            field = replace(field, type=nodes.STR)
        texts: dict[Origin, str] = {"docstring": said, "annotated": self._annotated(at, what)}
        field = self._published(field, node.annotation, default, at, what, texts)
        if self.framework.lax_defaults and default:
            field = replace(field, required=False)
        if field.text and self.framework.inlines_types:
            field = replace(field, type=self._undescribed(field.type))
        if self.framework.simplifies and not field.required:
            field = replace(field, type=_without_none(field.type))
        return (
            field
            if field.text
            else replace(field, text=self.framework.placeholder.format(node.arg))
        )

    def _undescribed(self, node: Type) -> Type:
        """Return a named type without its own text, as a definition of its own."""
        known = self.build.definitions
        if not (isinstance(node, nodes.Named) and known[node.key].text):
            return node
        key = f"{node.key}!"
        known[key], self.build.faults[key] = replace(known[node.key], key=key, text=""), []
        return replace(node, key=key)

    def finished(self, node: Type, context: Context, at: Value, what: str) -> Type:
        """Return a type once all that it names is read, or an unknown one if it has no end."""
        self.build.read_waiting()
        try:
            linker = Linker(self.build.definitions)
            linker.type(node)
            linker.finish()
        except (CircularAlias, EndlessType, RecursionError):
            message = f"the type of {what} has no end, so it is shown as unknown"
            self.build.warn(at.place, "unknown-value", message, "simplify it")
            return nodes.Opaque(last_name(at.node) or "object")
        keys = roots.reached([node], self.build.definitions)
        faults = [*context.faults, *(fault for key in keys for fault in self.build.faults[key])]
        self.build.diagnostics += map(_as_unknown, faults)
        for (binding, _), key in list(self.build.keys.items()):
            if key in keys and key not in self._done:
                self._done.add(key)
                self.build.definitions[key] = self._definition(binding, self.build.definitions[key])
        return node

    def _definition(self, binding: Binding, definition: Definition) -> Definition:
        text = inspect.cleandoc(binding.docstring) if binding.is_class else ""
        context = Context(self.build, binding.header, [], by_pydantic=True)
        if isinstance(definition, nodes.Enumeration):
            members = tuple(replace(each, text="") for each in definition.members)
            return replace(definition, text=text, members=members)
        if isinstance(definition, nodes.Alias):
            is_described = "description" in fields.wrapping(binding.value, context).options
            target = (
                definition.target if is_described else fields.without_text(definition.target)[0]
            )
            return replace(definition, text=text, target=target)
        if not binding.is_class:
            return replace(definition, text="")
        return replace(definition, text=text, fields=(*self._fields(binding, definition, context),))

    def _fields(self, cls: Binding, record: nodes.Record, context: Context) -> Iterator[Field]:
        family = lineage(cls, context.resolver)
        documented = self.framework.attribute_docstrings and record.form != "model"
        with suppress(Fault):
            settings = config.of(family, context)
            documented = documented or config.value(settings, "use_attribute_docstrings", context)
        declared = {
            b.name: b for c in family.classes[::-1] for b in c.body.bindings if b.annotation
        }
        for field in record.fields:
            if not ((binding := declared.get(field.name)) and binding.annotation):
                yield replace(field, text="")
                continue
            at, what = Value(binding.annotation, binding.scope), f"`{record.name}.{field.name}`"
            if self._injects(at, 0) and self.framework is table.LANGCHAIN:
                continue
            said = inspect.cleandoc(binding.docstring) if documented else ""
            texts: dict[Origin, str] = {"docstring": said}
            yield self._published(field, binding.annotation, binding.value, at, what, texts, True)

    def _published(
        self,
        field: Field,
        annotation: ast.expr | None,
        default: ast.expr | None,
        at: Value,
        what: str,
        texts: Mapping[Origin, str],
        in_model: bool = False,
    ) -> Field:
        options = self._options(annotation, default, at)
        described = options.get("description")
        texts = {**texts, "field": self.text(described, what) if described else ""}
        origins = ("field", "docstring") if in_model else self.framework.origins
        notes = [next(filter(None, map(texts.get, origins)), "")]
        for name in (name for name in options if name in nodes.BOUNDS):
            try:
                self.build.resolver.constant(options[name].node, options[name].scope)
            except Fault:
                # Many tools may share one constant, which gets one warning where it is set.
                gap = literals.gap(options[name], self._follower)
                self.warn(literals.readable(options[name], self._follower)[1] or [gap], "a bound")
                notes.append(f"{name}=<unknown: {gap[1]}>")
        if not field.required and field.default is None and (given := options.get("default")):
            with suppress(literals.Unknown, TypeError, ValueError):
                value = literals.constant(given, self._follower)
                field = replace(
                    field, default=json.dumps(value, ensure_ascii=False, allow_nan=False)
                )
        if "default_factory" in options and not self._strict:
            field = replace(field, default=None)
        if isinstance(default, ast.Constant) and default.value is ...:
            field = replace(field, required=True)
        return replace(
            field, text="\n".join(filter(None, notes)), required=field.required or self._strict
        )

    def _options(
        self, annotation: ast.expr | None, default: ast.expr | None, at: Value
    ) -> dict[str, Value]:
        """Return the arguments of each `Field(...)`, with a plain default among them."""
        context = Context(self.build, at.scope, [], by_pydantic=True)
        written = fields.wrapping(annotation, context).options
        options = {name: Value(node, c.scope, at.given) for name, (node, c) in written.items()}
        found = context.call_of(default, ("pydantic.Field", "dataclasses.field"))
        call, inner = found or (default, context)
        if isinstance(call, ast.Call) and (found or metadata.is_field(call, inner)):
            given = metadata.arguments(call, ("default",))
            return options | {k: Value(node, inner.scope, at.given) for k, node in given.items()}
        return options | ({"default": at.part(default)} if default else {})

    def _annotated(self, annotation: Value, what: str) -> str:
        """Return the text of `Annotated[T, "text"]`."""
        if "annotated" not in self.framework.origins:
            return ""
        context = Context(self.build, annotation.scope, [])
        with suppress(Fault):
            node, context = context.followed(unquoted(annotation.node, annotation.scope))
            head, parts = subscripted(node)
            for part in parts[1:] if last_name(head) == "Annotated" else ():
                value = Value(part, context.scope, annotation.given)
                written = self._follower.follow(value).node
                is_text = isinstance(written, ast.Constant) and isinstance(written.value, str)
                if is_text or isinstance(written, ast.JoinedStr | ast.BinOp):
                    return self.text(value, what)
        return ""


def _is_injected(dotted: str) -> bool:
    framework, name = table.split(dotted)
    return name in table.INJECTED and (framework is not None or name == "Depends")


def _without_none(node: Type) -> Type:
    if isinstance(node, nodes.Refined):
        return replace(node, base=_without_none(node.base))
    if isinstance(node, nodes.OneOf) and len(node.options) == 2 and nodes.NONE in node.options:
        return types.union(each for each in node.options if each != nodes.NONE)
    return node


def _as_unknown(fault: Diagnostic) -> Diagnostic:
    """Return an error of kotto's own build as a warning about a gap in the review."""
    remedy = (
        fault.remedy if fault.code == "missing-module" else "review it by hand, and silence this"
    )
    message = f"{fault.message}, so it is shown as unknown"
    return Diagnostic(fault.place, "unknown-value", message, remedy, "warning")
