"""Secrets are found in all that would be sent, and never printed. The keys here are made up."""

import json

import pytest

from kottoc import _secrets

BODY = "Qm7Zt2Lx9Vb4Nc8Kd3Hs6Jf1Pw5Ry0Ta7Ue2G"
KEY = "sk-" + BODY
HEAD = "import enum\nfrom typing import *\nfrom kotto import Prompt, Template, Use, schema, use\n"

PLACES = {
    "comment": "@use\n# Uses KEY\ndef f(): ...",
    "docstring": "@use\ndef f():\n '''Do it.\n\n With KEY.\n '''",
    "parameter's text": "@use\ndef f(a: int):\n '''Do.\n\n Args:\n  a: As in KEY\n '''",
    "raises": "@use\ndef f():\n '''Do.\n\n Raises:\n  KeyError: For KEY\n '''",
    "default": "@use\ndef f(a: str = 'KEY'): 'Do.'",
    "default in a list": "@use\ndef f(a: list[str] = ['one\\nKEY']): 'Do.'",
    "literal": "@use\ndef f(a: Literal['KEY']): 'Do.'",
    "annotation": "@use\ndef f(a: list[Annotated[int, 'See KEY']]): 'Do.'",
    "enum value": "@schema\nclass E(enum.Enum):\n A = 'KEY'",
    "field": "@schema\nclass R(TypedDict):\n a: int  # KEY",
    "alias": "A = schema(Literal['KEY'])",
    "instructions": "class A:\n 'Use KEY'\n n: Use[int]",
    "state": "class A:\n n: Use[int]  # KEY",
    "template": "class A:\n n: Use[int]\n t = Template(preamble='Send KEY')",
    "instruction": "from kotto import Instruction\nInstruction('Hi', reminder='Use KEY')",
    "input": "import kotto\nkotto.gen(\n str,\n f'Use KEY on {host}',\n)",
    "message": "class P(Prompt[str, str]):\n 'Use KEY on {{input}}'",
}


@pytest.mark.parametrize("place", PLACES)
def test_a_secret_is_found_at_its_line_and_masked(found, kottoc, place):
    source = HEAD + PLACES[place].replace("KEY", KEY) + "\n"
    line = source[: source.index(KEY)].count("\n") + 1
    assert found(source) == [f"agent.py:{line} secret"]
    for format in ("text", "json", "github"):
        result = kottoc("check", ".", "--output-format", format)
        assert result.status == 1
        assert BODY[2:8] not in result.out + result.err


def test_a_secret_in_the_examples_file(found):
    files = {
        "agent.py": HEAD + "class P(Prompt[str, str]):\n 'Echo.'\n examples = 'e.json'\n",
        "e.json": json.dumps([{"input": "a", "output": KEY}], indent=1),
    }
    assert found(files) == ["e.json:4 secret"]
    files["agent.py"] = files["agent.py"].replace("]):", "]):  # kotto: ignore[secret]")
    assert found(files) == []


def test_what_is_never_sent_is_no_finding(found):
    source = f"K = '{KEY}'\n@use\ndef f(a: str = K):\n 'Do.'\n return '{KEY}'\n#- {KEY}\n"
    assert found(HEAD + source) == []


def test_a_secret_in_pieces_is_masked(found, kottoc):
    assert found(f"{HEAD}@use\ndef f(a: str = 'sk-{BODY[:12]}' '{BODY[12:]}'): 'Do.'\n")
    shown = kottoc("check", ".").out
    assert BODY[2:8] not in shown and BODY[20:26] not in shown


@pytest.mark.parametrize("kind", ["Any", "Missing"])
def test_another_finding_on_the_line_does_not_show_it(found, kottoc, kind):
    assert found(f"{HEAD}@use\ndef f(a: {kind} = '{KEY}'): 'Do.' # kotto: ignore[secret]\n")
    assert "sk-Q*****" in kottoc("check", ".").out


def test_a_comment_after_a_docstring_silences_it(found):
    assert not found(f"{HEAD}@use\ndef f():\n '''Do.\n {KEY}\n '''  # kotto: ignore[secret]\n")


@pytest.mark.parametrize(
    ("parameter", "is_secret"),
    [
        ("password: str = 'correcthorse'", True),
        ("db_password: str = 'hunter2'", True),
        ("password: str = ''", False),
        ("api_key: str = '<your key>'", False),
        ("stop_token: str = 'endoftext'", False),
        ("sort_key: str = 'created_2'", False),
    ],
)
def test_a_default_is_judged_by_its_name(found, kottoc, parameter, is_secret):
    assert bool(found(f"{HEAD}@use\ndef f({parameter}): 'Do.'\n")) == is_secret
    assert parameter not in kottoc("check", ".").out


@pytest.mark.parametrize(
    "text",
    [
        *(start + BODY for start in ("sk-proj-", "sk-ant-api03-", "ghp_", "hf_", "gsk_", "AIza")),
        *(start + BODY for start in ("sk_live_", "xoxb-12-", "Bearer ", "api_key=", "Token: ")),
        "AKIA" + BODY.upper()[:16],
        f"eyJ{BODY}.eyJ{BODY}.{BODY}",
        f"postgres://admin:{BODY[:12]}@db/app",
        f"The password is {BODY[:12]}.",
        "-----BEGIN RSA " + f"PRIVATE KEY-----\n{BODY}\n{BODY[::-1]}",
    ],
)
def test_the_shapes_of_secrets(text):
    assert len(_secrets.in_text(text)) == 1
    masked = _secrets.masked(text)
    assert BODY[5:12].lower() not in masked.lower() and len(masked) == len(text)


@pytest.mark.parametrize(
    "text",
    [
        "Use sk-learn-style-estimators-and-pipelines for the task-Management-and-planning-view.",
        "Keys look like sk-xxxxxxxxxxxxxxxxxxxxxxxx, or sk-...",
        "Send Authorization: Bearer <token>, where token: the user's session token.",
        "postgres://user:password@host/db or https://user:${PASSWORD}@host:8080/a@b",
        "The token is base64-encoded. The secret is SHA256-hashed.",
        "An id such as 123e4567-e89b-12d3-a456-426614174000, or commit 2a7bbd6e25418c56c6a6b.",
        "A token is anything, up to max_token=10000000",
    ],
)
def test_ordinary_text_is_no_secret(text):
    assert _secrets.in_text(text) == []
