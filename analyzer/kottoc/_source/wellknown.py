"""The libraries that are known by name. Their files are never opened or listed as sources."""

import sys

MARKS = ("use", "schema", "Use", "Prompt", "Template")
# What `kottoc check` looks for in calls.
CALLS = ("gen", "agen", "stream", "astream", "run", "arun", "enable")
_CLASSES = ("Actor", "Chat", "Instruction", "Mode", "OneOf", "Searchable", "Thought", "Tool")
FROM_KOTTO = (*MARKS, *CALLS, *_CLASSES)

LIBRARIES = {"annotated_types", "attr", "attrs", "pydantic", "pydantic_core", "typing_extensions"}
# Python has imported these before any user's code runs, so a file of that name cannot hide them.
ALWAYS_LOADED = {"abc", "collections", "dataclasses", "enum", "os", "re", "types", "typing"}
ALWAYS_LOADED |= set(sys.builtin_module_names)

_SAME = {"typing_extensions": "typing", "collections.abc": "typing", "attr": "attrs"}
_SAME |= {
    f"pydantic.{inner}": "pydantic"
    for inner in (
        *("alias_generators", "aliases", "config", "fields", "functional_serializers"),
        *("functional_validators", "generics", "json_schema", "main", "networks"),
        *("root_model", "types"),
    )
}
# `attr.s` and `attr.ib` are the old interface, which has other defaults.
_SAME_NAME = {"attrs.attrs": "attrs.s", "attrs.attributes": "attrs.s", "attrs.attrib": "attrs.ib"}


def canonical(name: str) -> str:
    """Return the one name of a thing that can be imported from several places."""
    module, _, last = name.rpartition(".")
    name = f"{_SAME[module]}.{last}" if module in _SAME else name
    return _SAME_NAME.get(name, name)


def exports(module: str, name: str) -> bool:
    """Return whether `from module import *` binds a name, for the modules that hold types."""
    if module in ("attr", "attrs"):
        return name in ("define", "frozen", "mutable", "field", "Factory", "attrib", "attrs")
    asked = (
        ALWAYS_LOADED | LIBRARIES | {"datetime", "decimal", "ipaddress", "math", "pathlib", "uuid"}
    )
    if module not in asked and module != "collections.abc":
        return False
    # These are the compiler's own dependencies, never the user's code.
    loaded = __import__(module, fromlist=["_"])
    return name in getattr(loaded, "__all__", [n for n in vars(loaded) if not n.startswith("_")])
