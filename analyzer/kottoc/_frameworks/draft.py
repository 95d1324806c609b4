"""One registration as the tool that its framework would publish."""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from kotto._manifest import nodes
from kotto._manifest.declarations import Function
from kotto._manifest.nodes import Field
from kottoc._diagnostics import Place
from kottoc._evaluate import containers, templates
from kottoc._evaluate.containers import UNPACKED
from kottoc._evaluate.follower import is_method
from kottoc._evaluate.values import Unknown, Value
from kottoc._extract import roots
from kottoc._frameworks import builders, descriptions
from kottoc._frameworks.options import Registration
from kottoc._frameworks.parameters import Publisher
from kottoc._frameworks.row import Framework
from kottoc._source import docstrings
from kottoc._source.scopes import Binding
from kottoc._source.syntax import FUNCTIONS, AnyFunction, parameters


class Draft:
    """One tool while it is read."""

    def __init__(
        self, registration: Registration, options: Mapping[str, Value], publisher: Publisher
    ) -> None:
        self.registration, self.options, self.publisher = registration, options, publisher
        self._build, self._tracer = publisher.build, publisher.tracer
        self._framework, self._target = registration.framework, options.get("fn")
        defined = self._target.symbol if self._target else None
        self.place = defined.place if isinstance(defined, Binding) else registration.at.place
        self.places: dict[str, Place] = {}
        self.strays: tuple[str, ...] = ()
        self.hints: dict[str, Value] = {}
        name = self.text(options.get("name") or self._attribute("__name__"), "this tool's name")
        self.name = name if "<unknown" in name else self._framework.rename(name)

    def text(self, value: Value | None, what: str = "") -> str:
        return self.publisher.text(value, what or f"`{self.name}`") if value else ""

    def tool(self) -> Function:
        if self.registration.form == "subclass" and not templates.words(self.name):
            raise Unknown(self.registration.at)  # It wraps some other tool.
        target, what = self._target, f"the description of `{self.name}`"
        function = target.function if target else None
        is_needed = function or "description" not in self.options
        doc = self.text(self._attribute("__doc__"), what) if is_needed else ""
        text, said = self._framework.describe(doc, self._settings(function))
        text = self.text(self.options.get("description"), what) or text
        tool = Function(
            self.name, text=text.strip() if self._framework.strips_description else text
        )
        if unpacked := self.options.get(UNPACKED):
            self.publisher.warn([unpacked.gap], f"`{self.name}`")
        tool = self._with_hints(tool)
        if schema := self.options.get("schema") or (target if target and target.cls else None):
            return self._with_schema(tool, schema)
        if single := self._framework.single_inputs.get(self.registration.form):
            return replace(tool, parameters=(single,))
        if not (target and function):
            if "spec" in self.options and "name" in self.options:
                return tool
            raise Unknown(self.registration.at)
        tool = replace(
            tool, parameters=tuple(filter(None, self._parameters(target, function, said)))
        )
        self.strays = self._strays(tool, function, doc)
        match tool.parameters:
            case [Field(type=nodes.Named() as model)] if self._framework.unwraps_one_model:
                return self._with_fields(tool, model) or tool
        return tool

    def _attribute(self, name: str) -> Value | None:
        return self._target and self._tracer.attribute(self._target, name, self._target)

    def _settings(self, function: Binding | None) -> descriptions.Options:
        settings = {n: self._tracer.setting(self.options.get(n)) for n in descriptions.OPTIONS}
        if self.registration.form in self._framework.parsing_forms:
            settings["parse_docstring"] = True
        if function and isinstance(node := function.node, FUNCTIONS):
            settings |= {"returns": bool(node.returns), "name": function.name}
            if self._framework.describes_signature:
                settings |= {"name": self.name, "signature": self._signature(node, function)}
        return settings

    def _signature(self, node: AnyFunction, function: Binding) -> str:
        """Return a signature as `inspect` spells it, but with each annotation as it is written."""
        parts = []
        for each, default, _ in self._declared(function):
            if not (
                each.annotation and self.publisher.injector(Value(each.annotation, function.header))
            ):
                has_default = default and not isinstance(default, ast.Call)
                sign = " = " if each.annotation else "="
                parts.append(
                    ast.unparse(each)
                    + (sign + ast.unparse(default) if default and has_default else "")
                )
        spelled = re.sub(r"(?<![\w.])Annotated\[", "typing.Annotated[", ", ".join(parts))
        return f"({spelled})" + (f" -> {ast.unparse(node.returns)}" if node.returns else "")

    def _with_hints(self, tool: Function) -> Function:
        """Return the tool with its hints and approval.

        A hint that only a run can tell counts as false, and such an approval as true.
        """
        if approval := self.options.get("approval"):
            is_off = self._tracer.setting(approval) in (False, "never_require")
            tool = replace(tool, confirm=not is_off)
        if annotations := self.options.get("annotations"):
            try:
                self.hints = self._tracer.entries(annotations, self._framework)
            except Unknown as unknown:
                self.hints = {UNPACKED: unknown.value}
        known = {name: self._tracer.setting(value) for name, value in self.hints.items()}
        unread = (v for k, v in self.hints.items() if known[k] is None and k != "title")
        self.publisher.warn((v.gap for v in unread if not v.is_nothing), f"`{self.name}`")
        read_only = bool(known.get("read_only"))
        return replace(
            tool, read_only=read_only, idempotent=read_only or bool(known.get("idempotent"))
        )

    def _with_schema(self, tool: Function, written: Value) -> Function:
        """Return the tool with the parameters of a model, a model's JSON Schema, or a dict."""
        value = self._tracer.follow(written)
        match value.node:
            case ast.Call(ast.Attribute(owner, "model_json_schema" | "schema")) if not value.symbol:
                value = self._tracer.follow(value.part(owner))
        what = f"the schema of `{self.name}`"
        if value.cls and (found := self._with_fields(tool, self.publisher.type(value, what))):
            return found
        if self._framework.shorthand == "types" and isinstance(value.node, ast.Dict):
            given = containers.entries(value, self._tracer)
            if not {"type", "properties"} <= given.keys():
                typed = (self.publisher.typed(name, each, what) for name, each in given.items())
                return replace(tool, parameters=tuple(typed))
        schema = (reading := self.publisher.reading()).read(written)
        if isinstance(schema, list) and self._framework.shorthand == "properties":
            schema = _of_listed(schema)
        if reading.computed and self._framework.shorthand == "properties":
            built = self.publisher.reading()
            if found_schema := builders.schema(written, built, self._tracer):
                schema, reading = found_schema, built
        if not isinstance(schema, dict):
            if self.name.startswith("<unknown"):
                raise Unknown(written)
            schema = {"type": "object", "description": str(schema)}
        self.publisher.warn(reading.computed[:1], what)
        inner = schema.get("json")  # As Bedrock has it.
        schema = inner if isinstance(inner, dict) else schema
        if self._framework.shorthand == "properties":
            schema = _of_properties(schema)
        return replace(tool, schema=json.dumps(schema, ensure_ascii=False))

    def _with_fields(self, tool: Function, model: nodes.Type) -> Function | None:
        known = self._build.definitions
        record = known[model.key] if isinstance(model, nodes.Named) else None
        if not isinstance(record, nodes.Record) or record.form == "tuple":
            return None
        places = self._build.places
        self.places = {
            f.name: places.get(("field", record.key, f.name), self.place) for f in record.fields
        }
        text = tool.text or record.text * self._framework.model_describes
        return replace(tool, parameters=record.fields, text=text)

    def _declared(self, function: Binding) -> list[tuple[ast.arg, ast.expr | None, bool]]:
        """Return the parameters without `self`. In a class's body, a decorator gets no `self`."""
        declared = parameters(vars(function)["node"])
        if not (declared and is_method(function) and self._target):
            return declared
        first, made = declared[0][0].arg, self.registration
        is_unbound = made.at.node in function.decorators and made.form in self._framework.methods
        if first == "self" and is_unbound:
            message = (
                f"`{self.name}` is registered inside its class, so `self` is left to the model"
            )
            remedy = "register the method of an instance, or make it a function"
            place = function.scope.module.place(declared[0][0])
            self._build.warn(place, "leaked-parameter", message, remedy)
        return declared[first in ("self", "cls") or (function.body, first) in self._target.given :]

    def _parameters(
        self, target: Value, function: Binding, said: Mapping[str, str]
    ) -> Iterator[Field | None]:
        node = function.node
        assert isinstance(node, FUNCTIONS)
        self._warn_of_decorators(function)
        hidden = [*self._framework.reserved, *self._hidden()]
        takes_context = self._framework.context_forms.get(self.registration.form)
        takes_context = True if "takes_ctx" in self.options else takes_context
        for at, (each, default, _) in enumerate(self._declared(function)):
            if each.arg in hidden or (takes_context and not at and not each.annotation):
                continue
            written = (Value(n, function.header) if n else None for n in (each.annotation, default))
            if injector := self.publisher.injector(*written):
                is_filled = not (self._framework.context_first and (at or takes_context is False))
                self._warn_of_leak(each, function, injector, is_filled)
            else:
                yield self._parameter(each, default, target, said)
        for stars, rest in (("*", node.args.vararg), ("**", node.args.kwarg)):
            if rest and self._framework.variadics == "plain":
                message = (
                    f"`{stars}{rest.arg}` is published as one required parameter of `{self.name}`"
                )
                remedy = "take a list or a dict, or drop it"
                self._build.warn(function.scope.module.place(rest), "variadic", message, remedy)
                yield self._parameter(rest, None, target, said)
            elif rest and stars == "*" and self._framework.variadics == "collected":
                item = self._parameter(rest, None, target, said)
                is_required = self._framework.strict or self._framework.unwraps_one_model
                yield item and replace(item, type=nodes.Many(item.type), required=is_required)

    def _warn_of_leak(
        self, node: ast.arg, function: Binding, injector: Framework, is_filled: bool
    ) -> None:
        """Warn of a context that the tool's own framework takes for an ordinary parameter."""
        own, made = self._framework, self.registration
        title = own.title or own.name
        if injector is own and not is_filled:
            why = f"{title} does not fill it there"
            remedy = "make it the first parameter, of a tool that is registered to take a context"
        elif injector is not own and own.packages and (made.home or made.form in own.makers):
            why = f"its type is from {injector.title or injector.name}, and the tool is for {title}"
            remedy = f"use the context type of {title}"
        else:
            return
        message = f"the context `{node.arg}` of `{self.name}` is left to the model, since {why}"
        self._build.warn(function.scope.module.place(node), "leaked-parameter", message, remedy)

    def _strays(self, tool: Function, function: Binding, doc: str) -> tuple[str, ...]:
        """Return the names that a docstring describes and that are nowhere in the signature."""
        arguments = vars(function.node)["args"]
        if arguments.kwarg:
            return ()
        names = [each.name for each in function.body.bindings if isinstance(each.node, ast.arg)]
        if not (strays := [n for n in docstrings.parse(doc, names).names if n not in names]):
            return ()
        known = self._build.definitions
        records = (known[key] for key in roots.reached((f.type for f in tool.parameters), known))
        inner = {field.name for record in records for field in getattr(record, "fields", ())}
        return tuple(name for name in strays if name.rpartition(".")[2] not in inner)

    def _parameter(
        self, node: ast.arg, default: ast.expr | None, target: Value, said: Mapping[str, str]
    ) -> Field | None:
        assert target.function
        place = self.places[node.arg] = target.function.scope.module.place(node)
        if node.annotation is None:
            told = "is published as text" if self._framework.untyped_is_text else "takes anything"
            message = f"the parameter `{node.arg}` of `{self.name}` has no type, so it {told}"
            self._build.warn(place, "untyped-parameter", message, "give it a type annotation")
        return self.publisher.parameter(node, default, target, said.get(node.arg, ""), self.name)

    def _hidden(self) -> list[object]:
        """Return the parameters that an option names as not for the model."""
        value = self._tracer.setting(self.options.get("hidden"))
        value = self._framework.context_name if value is True else value
        return list(value) if isinstance(value, list | tuple) else [value]

    def _warn_of_decorators(self, function: Binding) -> None:
        for node in function.decorators:
            head = node.func if isinstance(node, ast.Call) else node
            if (
                decorator := self._tracer.follow(Value(head, function.scope)).function
            ) and decorator.scope.module.words.mentions(["__signature__"]).touch(decorator.node):
                message = f"`{decorator.name}` may change the parameters of `{self.name}`"
                remedy = "review the decorator by hand, and silence this"
                self._build.warn(
                    function.scope.module.place(node), "unknown-value", message, remedy
                )


def _of_listed(given: list[Any]) -> dict[str, Any] | None:
    """Return the schema of a list that has a dict for each parameter, with its name in it."""
    if not all(isinstance(each, dict) and "name" in each for each in given):
        return None
    own = ("name", "required")
    properties = {str(p["name"]): {k: v for k, v in p.items() if k not in own} for p in given}
    required = [str(each["name"]) for each in given if each.get("required", True)]
    return {"type": "object", "properties": properties, "required": required}


def _of_properties(given: dict[str, Any]) -> dict[str, Any]:
    """Return the schema of a dict that has one for each parameter, and any other as it is."""
    if "properties" in given or not all(isinstance(each, dict) for each in given.values()):
        return given
    # A model is told that a parameter of any type is a text.
    properties = {
        k: v | {"type": "string"} if v.get("type") == "any" else v for k, v in given.items()
    }
    required = [name for name, each in given.items() if not each.get("nullable")]
    return {"type": "object", "properties": properties, "required": required}
