import shutil

import pytest

from support.process import command, write_files
from support.servers import Server

FILES = {
    "desk.py": '''
        import kotto

        class Desk:
            """Staff the front desk."""

            @kotto.use
            def note(self, text: str) -> int:
                print("noted", text)
                return len(text)

            @kotto.use(confirm=True)
            def shred(self, page: int) -> None:
                print("shredded", page)

            @kotto.use
            def ask(self) -> str:
                return input("name? ")

            @kotto.use
            async def ask_later(self) -> str:
                return input("name? ")
    ''',
    "rate.py": '''
        from dataclasses import dataclass
        from typing import Literal
        from kotto import Prompt

        @dataclass
        class Review:
            text: str

        class Rate(Prompt[Review, int, Literal["not a review"]]):
            """Rate: {{text}}"""
    ''',
}


@pytest.fixture(scope="session")
def compiled_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    write_files(folder, FILES)
    assert command("kottoc", "build", ".", cwd=folder).returncode == 0
    return folder


@pytest.fixture
def folder(compiled_files, tmp_path):
    return shutil.copytree(compiled_files, tmp_path / "my agents é")


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def model(server):
    return ["--model", "compatible:test", "--base-url", server.url]


@pytest.fixture
def kotto(folder, server, model):
    """`kotto("run", "desk.py", replies=[...])` against the scripted server."""

    def run(verb, target, *words, replies=(), **options):
        server.steps.extend(replies)
        return command("kotto", verb, target, *model, *words, cwd=folder, **options)

    return run
