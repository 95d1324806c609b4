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
from kottoc._evaluate import annotations
from kottoc._evaluate.classes import lineage
from kottoc._evaluate.review import Reading
from kottoc._evaluate.values import Gap, Unknown, Value
from kottoc._extract import config, definitions, fields, metadata, roots, types
from kottoc._extract.context import Context, Extraction
from kottoc._frameworks import gaps
from kottoc._frameworks.row import Framework, Origin
from kottoc._frameworks.tracer import Tracer
from kottoc._source.scopes import Binding
from kottoc._source.syntax import last_name, subscripted


class Publisher:
    """Reads for one framework, since each may describe the same type in its own way."""

    def __init__(
        self, framework: Framework, strict: bool, build: Extraction, tracer: Tracer
    ) -> None:
        self.framework, self.is_strict, self.build, self.tracer = framework, strict, build, tracer
        self._done: set[str] = set()

    def reading(self) -> Reading:
        return Reading(self.tracer, "unknown")

    def text(self, value: Value, what: str) -> str:
        """Return a text, with a placeholder for each part that is not known, and one warning."""
        text = (reading := self.reading()).text(value)
        self.warn(reading.computed[:1], what)
        return text

    def warn(self, found: Iterable[Gap], what: str) -> None:
        self.build.diagnostics += (gaps.unknown_value(gap, what) for gap in found)

    def injector(self, annotation: Value | None, default: Value | None = None) -> Framework | None:
        """Return the framework that fills a parameter with this annotation or this default."""
        parts = [default] if default and isinstance(default.node, ast.Call) else []
        if annotation:
            written = annotations.read(annotation, self.tracer.resolver)
            parts += (*written.types, *written.metadata, *written.member_metadata)
        return next(filter(None, map(self._injector, parts)), None)

    def _injector(self, part: Value) -> Framework | None:
        catalog = self.tracer.catalog
        head = part.node.func if isinstance(part.node, ast.Call) else part.node
        if not isinstance(head, ast.Name | ast.Attribute):
            return None
        found = self.tracer.follow(part.part(head))
        if isinstance(found.node, ast.Call) and not found.symbol:
            found = self.tracer.follow(found.part(found.node.func))
        if not found.symbol:
            return self.framework if last_name(head) in self.framework.injected else None
        names = (
            lineage(found.cls, self.tracer.resolver).externals if found.cls else [found.external]
        )
        for framework, name in map(catalog.split, names):
            if (framework or name == "Depends") and name in self.framework.injected:
                return framework or self.framework
            if framework and name in framework.injected:
                return framework
        return None

    def type(self, value: Value, what: str) -> Type:
        """Return the type that an expression names, which is opaque if it names none."""
        held = self.tracer.follow(value)
        if isinstance(held.symbol, Binding) and not held.cls:
            return nodes.Opaque(held.symbol.name)
        is_generic = isinstance(value.node, ast.Subscript)
        at = value if is_generic or not held.cls else held
        context = Context(self.build, at.scope, [], by_pydantic=True)
        node: Type = nodes.Opaque("object")
        with context.noting(at.node):
            if held.cls and not is_generic:
                node = definitions.use(held.cls, [], held.node, context)
            elif not isinstance(held.node, ast.Dict | ast.Call):
                node = types.read(at.node, context)
        return self.finished(node, context, at, what)

    def typed(self, name: str, annotation: Value, what: str) -> Field:
        """Return a required parameter that has only a type."""
        node = fields.without_text(self.type(annotation, what))[0]
        return Field(name, node, self._annotated(annotation, what))

    def parameter(
        self, node: ast.arg, default: ast.expr | None, function: Value, said: str, tool: str
    ) -> Field | None:
        """Return a parameter, or None if it is hidden. `said` is what the docstring has for it."""
        assert function.function
        at = Value(node.annotation or ast.Name(node.arg), function.function.header, function.given)
        context = Context(self.build, at.scope, [], by_pydantic=True)
        what, annotation = f"the parameter `{node.arg}` of `{tool}`", node.annotation
        field = Field(node.arg, nodes.Opaque(last_name(annotation) or "object"), "", not default)
        if fields.wrapping(annotation, context).is_hidden or self._is_withheld(at):
            return None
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
        if self.framework.hides_defaults:
            field = replace(field, default=None)
        if field.text and self.framework.inlines_types:
            field = replace(field, type=self._undescribed(field.type))
        is_dropped = self.framework.drops_optional and last_name(annotation) == "Optional"
        if is_dropped or (self.framework.simplifies and not field.required):
            field = replace(field, type=_without_none(field.type))
        return (
            field
            if field.text
            else replace(field, text=self.framework.placeholder.format(node.arg))
        )

    def _is_withheld(self, annotation: Value) -> bool:
        if not (key := self.framework.showing_key):
            return False
        given = map(
            self.tracer.setting, annotations.read(annotation, self.tracer.resolver).metadata
        )
        return any(isinstance(each, dict) and each.get(key) is False for each in given)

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
            if self.framework.injects_fields and self.injector(at):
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
                gap, reading = options[name].gap, self.reading()
                reading.read(options[name])
                self.warn(reading.computed or [gap], "a bound")
                notes.append(f"{name}=<unknown: {gap[1]}>")
        if not field.required and field.default is None and (given := options.get("default")):
            with suppress(Unknown, TypeError, ValueError):
                value = self.reading().whole(given)
                field = replace(
                    field, default=json.dumps(value, ensure_ascii=False, allow_nan=False)
                )
        if "default_factory" in options and not self.is_strict:
            field = replace(field, default=None)
        if isinstance(default, ast.Constant) and default.value is ...:
            field = replace(field, required=True)
        return replace(
            field, text="\n".join(filter(None, notes)), required=field.required or self.is_strict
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
        for each in annotations.read(annotation, self.tracer.resolver).metadata:
            written = self.tracer.follow(each).node
            is_text = isinstance(written, ast.Constant) and isinstance(written.value, str)
            if is_text or isinstance(written, ast.JoinedStr | ast.BinOp):
                return self.text(each, what)
        return ""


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
