"""The public names: each is importable, typed and documented, and costs nothing until used."""

import re

import pytest

import kotto
import kotto.mcp
import kotto.temporal
import kotto.testing
import kotto.toolbox
import kotto.ui
import kottoc
from support.process import REPOSITORY, command, write_files

MODULES = (kotto, kotto.mcp, kotto.temporal, kotto.testing, kotto.toolbox, kotto.ui, kottoc)
PUBLIC = [(m, name) for m in MODULES for name in m.__all__]


def test_every_public_name_exists_and_is_in_the_manual():
    manual = "".join(page.read_text("utf-8") for page in (REPOSITORY / "docs").glob("*.md"))
    assert all(getattr(module, name) for module, name in PUBLIC)
    assert [name for _, name in PUBLIC if not re.search(rf"`[\w.@]*\b{name}\b", manual)] == []


def test_a_misspelt_name_is_an_attribute_error():
    with pytest.raises(AttributeError):
        kotto.generate  # noqa: B018


def test_marking_loads_no_sdk_and_none_of_the_loop(tmp_path):
    program = "import sys; from kotto import Exit, use; print(*sys.modules)"
    loaded = command("python", "-c", program, cwd=tmp_path).stdout.split()
    assert "kotto._marks" in loaded
    heavy = {"anthropic", "asyncio", "httpx2", "libcst", "mistralrs", "openai", "pydantic"}
    assert heavy.isdisjoint(loaded)


TYPED = """
    from dataclasses import dataclass
    from typing import Literal, assert_type

    import kotto
    from kotto import Actor, Chat, Prompt, Thought, Use, use

    @kotto.schema
    @dataclass
    class Answer:
        text: str

    class Desk:
        open: Use[bool] = True

        @use(confirm=True)
        def add(self, n: int) -> str:
            return str(n)

    @use
    async def find(topic: str) -> Answer:
        return Answer(topic)

    class Ask(Prompt[str, Answer, Literal["no"]]): ...

    async def behave(chat: Chat, n: int) -> Answer:
        return await chat.agen(Answer, n)

    async def main() -> None:
        assert_type(kotto.gen(Answer, "?", using=[find, Desk(), Thought.opening(Answer)]), Answer)
        assert_type(await kotto.agen(list[Answer]), list[Answer])
        assert_type(kotto.gen(Answer | None), Answer | None)
        assert_type(Chat().gen(Literal["a", "b"]), Literal["a", "b"])
        assert_type(next(kotto.stream(Answer)), Answer)
        assert_type(await anext(kotto.astream(str)), str)
        assert_type(kotto.gen(kotto.JsonSchema({}, decode=Answer)), Answer)
        assert_type(Ask().run("?"), Answer)
        assert_type(await Actor(behave).ask(1), Answer)
        assert_type(await find("?"), Answer)
        assert_type(Desk().add(1), str)
        assert_type(Desk().open, bool)
        Desk().add("one")  # type: ignore[arg-type]
        kotto.generate  # type: ignore[attr-defined]
"""


def test_a_users_program_is_typed(tmp_path):
    names = f"from kotto import {', '.join(kotto.__all__)}\n"
    write_files(tmp_path, {"program.py": TYPED, "names.py": names})
    done = command("mypy", "--strict", "program.py", "names.py", cwd=tmp_path, timeout=600)
    assert done.returncode == 0, done.stdout
