"""One registration as the tool that its framework would publish."""

import ast
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

from kotto._manifest import nodes
from kotto._manifest.declarations import Function
from kotto._manifest.nodes import Field
from kottoc._diagnostics import Place
from kottoc._extract import definitions, fields, roots
from kottoc._extract.context import Context
from kottoc._frameworks import literals, table
from kottoc._frameworks.literals import Unknown
from kottoc._frameworks.options import Registration
from kottoc._frameworks.parameters import Publisher
from kottoc._frameworks.values import Follower, Value, is_method
from kottoc._source import docstrings
from kottoc._source.scopes import Binding
from kottoc._source.syntax import FUNCTIONS

_ITEM = re.compile(r"(?m)^[ \t*`-]*(?::param (?:.* )?)?([a-z_][\w.]*)[`*]* ?(?:[(:,]|-+ |$)")


class Draft:
    """One tool while it is read."""

    def __init__(
        self,
        registration: Registration,
        options: Mapping[str, Value],
        publisher: Publisher,
        follower: Follower,
    ) -> None:
        self._registration, self._options = registration, options
        self._publisher, self._build, self._follower = publisher, publisher.build, follower
        self._framework, self._target = registration.framework, options.get("fn")
        defined = self._target.symbol if self._target else None
        self.place = defined.place if isinstance(defined, Binding) else registration.at.place
        self.places: dict[str, Place] = {}
        self.strays: tuple[str, ...] = ()
        self._name = self._text("name", "__name__", "this tool's name")

    def tool(self, settings: dict[str, object]) -> Function:
        target, what = self._target, f"the description of `{self._name}`"
        function = target.function if target else None
        doc = (
            self._text("", "__doc__", what)
            if function or "description" not in self._options
            else ""
        )
        returns = bool(function and vars(function.node)["returns"])
        if self._registration.form == "bind_tools":
            settings = {**settings, "parse_docstring": True}
        text, said = self._framework.describe(doc, {**settings, "returns": returns})
        if self._framework is table.STRANDS:
            text = text or (function.name if function else "")
        tool = Function(self._name, text=self._text("description", "", what) or text)
        if self._framework is table.LANGCHAIN:
            tool = replace(tool, text=tool.text.strip())
        if unpacked := self._options.get("**"):
            self._publisher.warn([literals.gap(unpacked, self._follower)], f"`{self._name}`")
        tool = self._with_hints(tool)
        if schema := self._options.get("schema") or (target if target and target.cls else None):
            return self._with_schema(tool, schema)
        if single := self._framework.single_inputs.get(self._registration.form):
            return replace(tool, parameters=(single,))
        if not (target and function):
            raise Unknown(self._registration.at)
        tool = replace(tool, parameters=tuple(self._parameters(target, function, said)))
        self.strays = self._strays(tool, function, doc)
        match tool.parameters:
            case [Field(type=nodes.Named() as model)] if self._framework.unwraps_one_model:
                return self._with_fields(tool, model) or tool
        return tool

    def _text(self, option: str, attribute: str, what: str) -> str:
        value = self._options.get(option)
        if not value and attribute and self._target:
            value = self._follower.attribute(self._target, attribute, self._target)
        return self._publisher.text(value, what) if value else ""

    def _with_hints(self, tool: Function) -> Function:
        """Return the tool with its hints and approval.

        A hint that only a run can tell counts as false, and such an approval as true.
        """
        hints: dict[str, bool] = {}
        with suppress(Unknown):
            if approval := self._options.get("approval"):
                tool = replace(tool, confirm=True)
                tool = replace(tool, confirm=bool(literals.constant(approval, self._follower)))
        if not (annotations := self._options.get("annotations")):
            return tool
        try:
            for key, value in literals.entries(annotations, self._follower).items():
                if (hint := table.OPTIONS.get(key)) in ("read_only", "idempotent"):
                    hints[hint] = bool(literals.constant(value, self._follower))
        except Unknown as unknown:
            self._publisher.warn([literals.gap(unknown.value, self._follower)], f"`{self._name}`")
        read_only = hints.get("read_only", False)
        return replace(
            tool, read_only=read_only, idempotent=read_only or hints.get("idempotent", False)
        )

    def _with_schema(self, tool: Function, written: Value) -> Function:
        """Return the tool with the parameters of a model, a model's JSON Schema, or a dict."""
        value = self._follower.follow(written)
        match value.node:
            case ast.Call(ast.Attribute(owner, "model_json_schema" | "schema")) if not value.symbol:
                value = self._follower.follow(value.part(owner))
        what = f"the schema of `{self._name}`"
        if value.cls:
            context = Context(self._build, value.scope, [], by_pydantic=True)
            model: nodes.Type = nodes.ANY
            with context.noting(value.node):
                model = definitions.use(value.cls, [], value.node, context)
            model = self._publisher.finished(model, context, value, what)
            if found := self._with_fields(tool, model):
                return found
        schema, gaps = literals.readable(written, self._follower)
        if not isinstance(schema, dict):
            if self._name.startswith("<unknown"):
                raise Unknown(written)
            schema = {"type": "object", "description": str(schema)}
        self._publisher.warn(gaps, what)
        inner = schema.get("json")  # As strands has it.
        schema = inner if isinstance(inner, dict) else schema
        return replace(tool, schema=json.dumps(schema, ensure_ascii=False, default=str))

    def _with_fields(self, tool: Function, model: nodes.Type) -> Function | None:
        known = self._build.definitions
        record = known[model.key] if isinstance(model, nodes.Named) else None
        if not isinstance(record, nodes.Record) or record.form == "tuple":
            return None
        places = self._build.places
        self.places = {
            f.name: places.get(("field", record.key, f.name), self.place) for f in record.fields
        }
        inherits = self._framework.unwraps_one_model or self._framework is table.LANGCHAIN
        return replace(tool, parameters=record.fields, text=tool.text or record.text * inherits)

    def _parameters(
        self, target: Value, function: Binding, said: Mapping[str, str]
    ) -> Iterator[Field]:
        node = function.node
        assert isinstance(node, FUNCTIONS)
        self._warn_of_decorators(function)
        declared = fields.parameters(node)[is_method(function) + self._takes_context() :]
        hidden = self._hidden()
        for each, default, _ in declared:
            if each.arg not in hidden and not self._publisher.is_injected(each, default, function):
                yield self._parameter(each, default, target, said)
        for stars, rest in (("*", node.args.vararg), ("**", node.args.kwarg)):
            if rest and self._framework.variadics == "plain":
                message = (
                    f"`{stars}{rest.arg}` is published as one required parameter of `{self._name}`"
                )
                remedy = "take a list or a dict, or drop it"
                self._build.warn(function.scope.module.place(rest), "variadic", message, remedy)
                yield self._parameter(rest, None, target, said)
            elif rest and stars == "*" and self._framework.variadics == "collected":
                item = self._parameter(rest, None, target, said)
                is_required = self._framework.strict or self._framework.unwraps_one_model
                yield replace(item, type=nodes.Many(item.type), required=is_required)

    def _strays(self, tool: Function, function: Binding, doc: str) -> tuple[str, ...]:
        """Return the names that a docstring describes and that are nowhere in the signature."""
        arguments = vars(function.node)["args"]
        if arguments.kwarg:
            return ()
        names = [each.name for each in function.body.bindings if isinstance(each.node, ast.arg)]
        # Parsing a docstring is slow, and few have so much as an item that could be a stray.
        if set(_ITEM.findall(doc)) <= set(names):
            return ()
        if not (strays := [n for n in docstrings.parse(doc, names).names if n not in names]):
            return ()
        known = self._build.definitions
        records = (known[key] for key in roots.reached((f.type for f in tool.parameters), known))
        inner = {field.name for record in records for field in getattr(record, "fields", ())}
        return tuple(name for name in strays if name.rpartition(".")[2] not in inner)

    def _parameter(
        self, node: ast.arg, default: ast.expr | None, target: Value, said: Mapping[str, str]
    ) -> Field:
        assert target.function
        place = self.places[node.arg] = target.function.scope.module.place(node)
        if node.annotation is None:
            told = "is published as text" if self._framework.untyped_is_text else "takes anything"
            message = f"the parameter `{node.arg}` of `{self._name}` has no type, so it {told}"
            self._build.warn(place, "untyped-parameter", message, "give it a type annotation")
        return self._publisher.parameter(node, default, target, said.get(node.arg, ""), self._name)

    def _takes_context(self) -> bool:
        """Return whether an untyped first parameter is the context of pydantic-ai's `tool`."""
        function = self._target and self._target.function
        assert function
        first = fields.parameters(vars(function)["node"])[is_method(function) :][:1]
        is_untyped = bool(first) and first[0][0].annotation is None
        is_asked = self._registration.form == "tool" or "takes_ctx" in self._options
        return self._framework is table.PYDANTIC_AI and is_asked and is_untyped

    def _hidden(self) -> list[object]:
        """Return the parameters that an option names as not for the model."""
        hidden: list[object] = []
        for option in ("exclude_args", "context", "context_kwarg"):
            with suppress(Unknown):
                if given := self._options.get(option):
                    value = literals.constant(given, self._follower)
                    value = "tool_context" if value is True else value
                    hidden += value if isinstance(value, list) else [value]
        return hidden

    def _warn_of_decorators(self, function: Binding) -> None:
        for node in function.decorators:
            head = node.func if isinstance(node, ast.Call) else node
            if decorator := self._follower.follow(Value(head, function.scope)).function:
                span = slice(decorator.place.line, vars(decorator.node)["end_lineno"])
                if any(".__signature__ =" in line for line in decorator.scope.module.lines[span]):
                    message = f"`{decorator.name}` may change the parameters of `{self._name}`"
                    remedy = "review the decorator by hand, and silence this"
                    self._build.warn(
                        function.scope.module.place(node), "unknown-value", message, remedy
                    )
