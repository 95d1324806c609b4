"""Following a name to its definition, through the ways that projects are laid out."""

# ruff: noqa: E501

import pytest

from kotto._manifest.decoder import Invalid
from support.process import write_files

CUP = "from dataclasses import dataclass\n@dataclass\nclass Cup:\n    ml: int\n"
WRONG = CUP.replace("ml", "oz")
ACT = "\n@use\ndef act(x: {}): return x"

# name: (the module, its source, the annotation, other files, the sources besides its own)
LAYOUTS = {
    "dotted": ("agent.py", "import a.b", "a.b.Cup", {"a/__init__.py": "", "a/b.py": CUP}, ["a/__init__.py", "a/b.py"]),
    "renamed": ("agent.py", "import a.b as m\nif TYPE_CHECKING: import unused", "m.Cup", {"a/b.py": CUP, "unused.py": "("}, ["a/b.py"]),
    "relative": ("p/q/agent.py", "from .. import m", "m.Cup", {"p/__init__.py": "from . import m", "p/q/__init__.py": "", "p/m.py": CUP}, ["../__init__.py", "../m.py"]),
    "own package": ("p/agent.py", "from p.m import Cup", "Cup", {"p/__init__.py": "", "p/m.py": CUP}, ["m.py"]),
    "namespace": ("n/s/agent.py", "from ..m import Cup", "Cup", {"n/m.py": CUP}, ["../m.py"]),
    "all": ("agent.py", "from a import *\nfrom b import *", "Cup", {"a.py": CUP, "b.py": WRONG + "x = y = 0\n__all__ = ['x']\n__all__ += ['y']"}, ["a.py", "b.py"]),
    "cycle": ("agent.py", "from a import Cup", "Cup", {"a.py": "from b import *\nfrom c import *", "b.py": CUP, "c.py": "from a import *"}, ["a.py", "b.py", "c.py"]),
    "version": ("agent.py", "NEW = sys.version_info[:2] >= (3, 8)\nif NEW:\n from a import Cup\nelse:\n from b import Cup", "Cup", {"a.py": CUP}, ["a.py"]),
    "try": ("agent.py", "try:\n from a import Cup\nexcept ImportError:\n Cup = None", "Cup", {"a.py": CUP}, ["a.py"]),
    "fallback": ("agent.py", "try:\n from gone import Cup\nexcept ImportError:\n from a import Cup", "Cup", {"a.py": CUP}, ["a.py"]),
    "checking": ("agent.py", "if TYPE_CHECKING:\n from a import Cup", "'Cup'", {"a.py": CUP}, ["a.py"]),
    "heir of its own name": ("agent.py", "from a import Cup\nclass Cup(Cup): pass", "Cup", {"a.py": CUP}, ["a.py"]),
    "marked again": ("agent.py", "from a import Cup\nCup = schema(Cup)", "Cup", {"a.py": CUP}, ["a.py"]),
    "made on demand": ("agent.py", "if TYPE_CHECKING: from a import Cup", "'Cup'", {"a/__init__.py": "", "a/__init__.pyi": "from .b import Cup", "a/b.py": CUP}, ["a/__init__.py", "a/__init__.pyi", "a/b.py"]),
    "hides the library": ("agent.py", "from mailbox import Cup", "Cup", {"mailbox.py": CUP}, ["mailbox.py"]),
}  # fmt: skip


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_type_is_found(compiled, layout):
    name, source, annotation, files, sources = LAYOUTS[layout]
    built = compiled(source + ACT.format(annotation), files, name=name)
    assert repr(built.call({"x": {"ml": 1}})) == "Cup(ml=1)"
    assert built.call({"x": {"oz": 1}}) is Invalid
    assert built.sources == ["agent.py", *sources]


def homes(built):
    sources = [(source.path, source.local) for source in built.manifest.sources[1:]]
    return [each.key for each in built.manifest.types], sources


def test_a_src_layout_is_seen_from_beside_it(compiled):
    files = {"pyproject.toml": "", "src/shop/__init__.py": CUP}
    built = compiled("from shop import Cup" + ACT.format("Cup"), files, name="checks/test_it.py")
    assert homes(built) == (["shop:Cup"], [("shop/__init__.py", False)])


def test_modules_of_one_package_are_named_relatively(compiled):
    files = {"p/__init__.py": CUP, "p/q/__init__.py": "", "p/q/m.py": CUP}
    source = "import p, p.q.m" + ACT.format("p.Cup | p.q.m.Cup")
    assert homes(compiled(source, files, name="p/q/agent.py"))[0] == ["..:Cup", ".m:Cup"]


@pytest.mark.parametrize(
    "files",
    [
        {"env/site-packages/shop/cups.py": CUP},
        {"env/site-packages/shop/cups.pyi": CUP},
        {"env/site-packages/shop/other.py": "", "env/site-packages/x.pth": "{root}/far", "far/shop/cups.py": CUP},
        {
            "env/site-packages/__editable__.shop.pth": "import __editable___shop_finder; __editable___shop_finder.install()",
            "env/site-packages/__editable___shop_finder.py": "MAPPING: dict[str, str] = {'shop': '{root}/far/shop'}",
            "far/shop/cups.py": CUP,
        },
    ],
    ids=["installed", "stub", "pth and namespace", "import hook"],
)  # fmt: skip
def test_installed_packages(compiled, project, files):
    files = {name: text.replace("{root}", str(project)) for name, text in files.items()}
    source = "from shop.cups import Cup" + ACT.format("Cup")
    built = compiled(
        source, files, name="app/agent.py", search_path=[project / "env/site-packages"]
    )
    keys, [(path, local)] = homes(built)
    assert keys == ["shop.cups:Cup"] and path.startswith("shop/cups.py") and not local


def test_a_type_from_the_openai_package(compiled):
    built = compiled("from openai.types import CompletionUsage" + ACT.format("CompletionUsage"))
    assert "completion_tokens: int # Number of tokens" in built.text
    assert len(built.result.files) < 10


def test_a_class_member_does_not_hide_a_type(compiled):
    built = compiled("""
        class Desk:
            MOST = 3
            Size = Literal["s"]
            date: date = None
            def list(self): ...
            @use
            def act(self, a: list[date], b: Size, c: Annotated[int, Field(le=MOST)]): ...
    """)
    for shown in ("a: list[date]", 'Size = Literal["s"]', "c: Annotated[int, le=3]"):
        assert shown in built.text


def test_what_is_unrelated_to_a_mark_neither_fails_nor_counts(compiled, project):
    write_files(project, {"helpers.py": "def wrap(f): return f\nclass Db: ...", "broken.py": "("})
    built = compiled(f"""
        import absent, broken, helpers, pytest
        from nowhere import *
        DEEP = {"[" * 90}{"]" * 90}
        A = B; B = A
        class Odd(absent.Base, make(), A, pytest.Item):
            x: "not a type"
            y: A
            z: broken.Thing = broken.make()
        @pytest.mark.parametrize("schema", absent.CASES)
        def test_it(schema, use):
            result = schema(3)
            @use
            def inner(): ...
        class Desk:
            db: helpers.Db
            @helpers.wrap
            @absent.retry(3)
            @use
            def act(self, n: int):
                return {" + ".join(["n"] * 600)}
    """)
    assert (built.codes, built.sources, built.tool.name) == ([], ["agent.py"], "act")


def test_marks_by_other_names(compiled):
    built = compiled(
        """
        import kotto, vendor
        from common import tool
        careful = kotto.use(confirm=True)
        @tool
        def a(): ...
        @careful
        def b(): ...
        c = kotto.use(vendor.find, name="d")
        def use(f): return f
        @use
        def e(): ...
        """,
        {"common.py": "from kotto import use as tool", "vendor.py": "def find(q: str): ..."},
    )
    found = [(f.name, f.path.name, f.confirm) for f in built.manifest.functions]
    assert found == [("a", "a", False), ("b", "b", True), ("d", "c", False)]
    assert built.sources == ["agent.py", "common.py", "vendor.py"]
