"""What an editor shows of the public API: a docstring for each name, and a name for each type."""

import re
from dataclasses import fields

import griffe
import pytest

import kotto
from support.process import REPOSITORY

MODULES = ["kotto", "kottoc"] + [
    f"kotto.{path.stem}"
    for path in sorted((REPOSITORY / "runner/kotto").iterdir())
    if path.stem[0] != "_" and (path.suffix == ".py" or (path / "__init__.py").exists())
]


@pytest.fixture(scope="module")
def public():
    """Each public object, by its public name."""
    loader = griffe.GriffeLoader(search_paths=[REPOSITORY / "runner", REPOSITORY / "analyzer"])
    loader.load("kotto")
    loader.load("kottoc")
    return {
        f"{module}.{name}": getattr(member, "final_target", member)
        for module in MODULES
        for name in __import__(module, fromlist=["__all__"]).__all__
        for member in [loader.modules_collection[module].members[name]]
    }


def methods(public):
    for name, each in public.items():
        for key, member in each.all_members.items() if each.is_class else ():
            member = getattr(member, "final_target", member)
            shown = key[0] != "_" or (key == "__init__" and not is_error(each))
            if shown and (member.is_function or "property" in member.labels):
                yield f"{name}.{key}", member


def is_error(kind):
    """Users catch these, and only kotto makes them."""
    return any(base.name in ("KottoError", "CompileError") for base in [kind, *kind.mro()])


def test_every_public_name_has_a_docstring(public):
    def has_one(each):
        made = each.is_class and each.all_members.get("__init__")
        return each.docstring or (made and made.docstring)

    found = [*public.items(), *(pair for pair in methods(public) if "__init__" not in pair[0])]
    # A docstring on the type of a tool's result would be sent to models, and change recordings.
    assert [name for name, each in found if not has_one(each)] == ["kotto.toolbox.Finished"]


def classes_in(annotation, collection):
    for part in annotation.iterate(flat=True) if isinstance(annotation, griffe.Expr) else ():
        if isinstance(part, griffe.ExprName) and part.canonical_path.startswith("kotto"):
            found = collection[part.canonical_path]
            found = getattr(found, "final_target", found)
            if found.is_class:
                yield found.path
            elif found.is_attribute and "TypeAlias" in str(found.annotation):
                yield from classes_in(found.value, collection)


def test_every_class_in_a_public_signature_is_exported(public):
    exported = {each.path for each in public.values()}
    hidden = set()
    for name, each in [*public.items(), *methods(public)]:
        for function in [each, *(each.overloads or [])] if each.is_function else ():
            shown = [p for p in function.parameters if not is_private(p)]
            for annotation in [function.returns, *(p.annotation for p in shown)]:
                mentioned = set(classes_in(annotation, each.modules_collection))
                hidden |= {f"{name}: {path}" for path in mentioned - exported}
    assert not hidden, "\n".join(sorted(hidden))


def is_private(parameter):
    return parameter.name[0] == "_" or str(parameter.default).startswith("_private(")


def test_every_public_name_is_in_the_manual(public):
    manual = "".join(page.read_text("utf-8") for page in (REPOSITORY / "docs").glob("*.md"))
    names = [name.rpartition(".")[2] for name in public]
    assert [name for name in names if not re.search(rf"`[\w.@]*\b{name}\b", manual)] == []


def test_configure_is_typed_with_every_setting():
    assert set(kotto.Settings.__annotations__) == {each.name for each in fields(kotto.Config)}
