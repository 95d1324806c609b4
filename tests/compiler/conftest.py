import importlib
import json
import textwrap
from dataclasses import dataclass
from functools import cached_property

import pytest
from jsonschema import Draft202012Validator

from kotto._manifest import codec
from kotto._manifest.calling import call_with
from kotto._manifest.declarations import Agent
from kotto._manifest.decoder import Decoder, Invalid
from kotto._render.brief import Goal, compose
from kotto._render.outline import outline
from kotto._render.schema import parameters_schema
from kottoc._compile import Compilation, compile_file
from support.process import write_files

IMPORTS = """\
import attr, attrs, collections, collections.abc as abc, dataclasses, enum, functools, pydantic
import re, sys, typing, typing_extensions as te, annotated_types as at
from dataclasses import KW_ONLY, InitVar, dataclass, field
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum, Flag, IntEnum, StrEnum, auto
from pathlib import Path
from typing import *
from uuid import UUID
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, RootModel
from kotto import Prompt, Template, Use, schema, use
"""


@dataclass
class Built:
    """A compiled module, and what the runner would make of it."""

    result: Compilation
    module: str

    @cached_property
    def manifest(self):
        written = codec.dumps(self.result.checked())
        assert codec.loads(written) == self.result.manifest
        return codec.loads(written)

    @property
    def codes(self):
        return [each.code for each in self.result.diagnostics]

    @property
    def sources(self):
        return [source.path for source in self.manifest.sources]

    @cached_property
    def brief(self):
        manifest = self.manifest
        agent = manifest.agents[-1] if manifest.agents else Agent("", tools=manifest.functions)
        return compose([agent], {each.key: each for each in manifest.types}, Goal.of(agent))

    @property
    def text(self):
        return outline(self.brief)

    @property
    def tool(self):
        return self.brief.tools[0]

    def resolve(self, path):
        importlib.invalidate_caches()
        package = self.module.rpartition(".")[0]
        found = importlib.import_module(path.module or self.module, package)
        for name in path.name.split("."):
            found = getattr(found, name)
        return found

    def call(self, arguments):
        """What the first tool returns, or `Invalid`."""
        brief = self.brief
        tool = brief.tools[0]
        decoder = Decoder.of_fields(tool.parameters, brief.types, self.resolve)
        try:
            values = decoder.decode(json.dumps(arguments))
        except Invalid:
            return Invalid
        return call_with(self.resolve(tool.path), tool.parameters, values)

    def schema_accepts(self, arguments):
        schema = parameters_schema(self.tool, self.brief.types)
        Draft202012Validator.check_schema(schema)
        return Draft202012Validator(schema).is_valid(arguments)


@pytest.fixture
def compiled(project):
    """Compiles a source, which gets the usual imports, with other files beside it."""

    def build(source, files=None, *, name="agent.py", imports=IMPORTS, search_path=()):
        write_files(project, {**(files or {}), name: imports + textwrap.dedent(source)})
        module = name.removesuffix(".py").removeprefix("src/").replace("/", ".")
        return Built(compile_file(project / name, search_path), module)

    return build
