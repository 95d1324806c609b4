from dataclasses import is_dataclass

import pytest

from kotto._manifest import codec, declarations, nodes
from kottoc._diff import changes


def marked(options):
    return f"MINUTE = 60\nSAFE = True\n@use({options})\ndef act(): 'Act.'"


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", (False, False, False, None)),
        ("parallel=True, timeout=None", (True, False, False, None)),
        ("idempotent=SAFE, timeout=0.5", (False, True, False, 0.5)),
        ("read_only=True, timeout=2 * MINUTE", (True, True, True, 120)),
    ],
)
def test_options_reach_the_manifest_and_not_the_snapshot(compiled, options, expected):
    built = compiled(marked(options))
    tool = built.tool
    assert (tool.parallel, tool.idempotent, tool.read_only, tool.timeout) == expected
    assert built.text == "[declarations]\n# Act.\ndef act()\n"


@pytest.mark.parametrize(
    "options",
    [
        *(f"timeout={value}" for value in ("0", "-1", "True", "'3'", "1e999", "10 ** 400")),
        "timeout=float('nan')",
        "timeout=timedelta(seconds=3)",
        "parallel=1",
        "read_only='yes'",
        "read_only=True, parallel=False",
        "readonly=True",
        "confirm=SAFE",
    ],
)
def test_a_bad_option_is_one_error(compiled, options):
    assert compiled(marked(options)).codes == ["invalid-mark"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("idempotent=True", "", ["breaking: is no longer idempotent"]),
        ("read_only=True", "idempotent=True, parallel=True", ["breaking: is no longer read-only"]),
        ("idempotent=True, parallel=True", "read_only=True", ["compatible: is now read-only"]),
        ("parallel=True", "", ["compatible: is no longer parallel"]),
        ("timeout=5", "timeout=2.5", ["compatible: now times out after 2.5 s"]),
        ("timeout=5", "", ["compatible: no longer has a timeout"]),
        ("timeout=60.0", "timeout=MINUTE", []),
    ],
)
def test_a_changed_option_is_in_the_diff(compiled, old, new, said):
    found = changes.between(compiled(marked(old)).brief, compiled(marked(new)).brief)
    assert [f"{each.kind}: {each.what} {each.detail}".strip() for each in found] == said


def test_every_manifest_class_has_a_stored_tag():
    classes = {
        each
        for module in (nodes, declarations)
        for each in vars(module).values()
        if isinstance(each, type) and is_dataclass(each)
    }
    assert classes - {nodes.Described} == set(codec._TAGS)  # That one is only made at run time.
