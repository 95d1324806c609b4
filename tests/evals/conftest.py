import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

from kotto._cli.main import main
from support.process import write_files
from support.servers import Server

FILES = {
    "billing.py": '''
        import pathlib
        from dataclasses import dataclass
        from typing import Annotated

        from not_installed import bank
        from pydantic import AfterValidator

        from kotto import Use, use

        pathlib.Path("imported").touch()

        def never_right(cents: int) -> int:
            raise ValueError("the validator ran")

        @dataclass
        class Order:
            id: int
            cents: int

        class Billing:
            """Handle refunds."""

            limit: Use[int] = 5000

            @use
            def find_order(self, id: int) -> Order:
                """Look an order up."""
                return bank.find(id)

            @use(confirm=True)
            def refund(
                self, order: int, cents: Annotated[int, AfterValidator(never_right)] = 100
            ) -> None:
                """Pay an order back."""
                bank.refund(order)

            @use
            def close_account(self) -> None:
                """Close the account."""
    ''',
    "triage.py": '''
        import enum
        from dataclasses import dataclass
        from typing import Literal

        from kotto import Prompt

        class Team(enum.Enum):
            BILLING = "billing"
            BUGS = "bugs"

        @dataclass
        class Ticket:
            text: str
            priority: int = 3
            customer: str = "unknown"

        @dataclass
        class Verdict:
            team: Team
            summary: str
            urgent: bool = False

        class Triage(Prompt[Ticket, Verdict, Literal["spam"]]):
            """Route this ticket of priority {{priority}}: {{text}}"""
    ''',
}


@pytest.fixture
def server():
    with Server() as running:
        yield running


@pytest.fixture
def kotto(project, monkeypatch, capsys):
    """Run the command in this process, in a project that has `FILES`."""
    write_files(project, FILES)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["kotto", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=ended.value.code, out=out, err=err)

    return run


@pytest.fixture
def model(server):
    return ["--model", "compatible:test", "--base-url", server.url]


@pytest.fixture
def score(kotto, project, model):
    """`kotto eval` on TOML text or a list of dicts. The JSON form comes back parsed, as `data`."""

    def run(target, cases, *words, form="json"):
        name = "cases.toml" if isinstance(cases, str) else "cases.jsonl"
        text = cases if isinstance(cases, str) else "\n".join(map(json.dumps, cases))
        write_files(project, {name: text})
        done = kotto("eval", target, name, *model, "--output-format", form, *words)
        if form == "json" and done.out:
            done.data = json.loads(done.out)
            done.reasons = {
                case["name"]: case["failures"][0]["reason"]
                for case in done.data["cases"]
                if case["failures"]
            }
        return done

    return run


@pytest.fixture
def git(project):
    def run(*words):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
        done = subprocess.run(["git", *identity, *words], cwd=project, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode()

    run("init", "-q", "-b", "main")
    return run
