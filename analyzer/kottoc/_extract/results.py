"""The types in a tool's result: which are only named, and which have nothing to show."""

from contextlib import suppress
from pathlib import Path

from kotto._manifest.project import INSTALLED
from kottoc._diagnostics import Fault
from kottoc._evaluate.classes import Lineage, lineage
from kottoc._extract import enums, records
from kottoc._extract.context import Context
from kottoc._source.scopes import Binding
from kottoc._source.syntax import keywords, last_name

# The runner writes an object through any of these, and otherwise as `<ClassName>`.
_HOOKS = ("__str__", "__repr__", "__next__", "tolist", "_asdict", "__pydantic_serializer__")
_PLAIN_BASES = {"builtins.object", "typing.Generic"}


def package_of(path: Path) -> str:
    """Return the top-level name of the installed package that holds a file, or ""."""
    inside = [at for at, part in enumerate(path.parts[:-1]) if part in INSTALLED]
    return path.parts[inside[-1] + 1] if inside else ""


def is_from_a_package(binding: Binding, tool: Binding) -> bool:
    """Return whether a type is from an installed package, other than kotto and the tool's own."""
    own = package_of(tool.scope.module.path)
    return package_of(binding.scope.module.path) not in ("", "kotto", own)


def warn_if_opaque(cls: Binding, context: Context) -> None:
    """Warn where a class in a result has neither fields nor a text that could be sent."""
    if not (context.result_of and cls.is_class):
        return
    family = lineage(cls, context.resolver)
    is_unknown = family.faults and not _has_declarative_base(family, context)
    if is_unknown or set(family.externals) - _PLAIN_BASES or enums.is_enum(family):
        return
    hooks = (family.attribute(name, context.resolver) for name in _HOOKS)
    if records.form_of(family, context) or any(hooks) or any(map(_gains_fields, family.classes)):
        return
    tool = context.result_of
    message = f"`{tool.name}` returns a `{cls.name}`, which is sent as only `<{cls.name}>`"
    remedy = "return a dataclass, a dict or a pydantic model with the fields that the model needs"
    context.build.advise(tool.place, "opaque-result", message, remedy)


def _has_declarative_base(family: Lineage, context: Context) -> bool:
    """Return whether the one base that cannot be read is SQLAlchemy's `declarative_base()`."""
    for cls in family.classes if len(family.faults) == 1 else ():
        for base in getattr(cls.node, "bases", ()):
            with suppress(Fault):
                if last_name(context.inside(cls.header).followed(base)[0]) == "declarative_base":
                    return True
    return False


def _gains_fields(cls: Binding) -> bool:
    """Return whether a decorator or a metaclass may turn the class into a dataclass."""
    return bool(cls.decorators) or "Dataclass" in cls.name or "dataclass" in keywords(cls.node)
