"""Marks in the cells of a real IPython. Each session is a process, and its cells assert."""

import json
import textwrap

import pytest

from support.process import REPOSITORY, command, write_files

SHELL = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

shell = InteractiveShell.instance(config=Config(HistoryManager={"hist_file": ":memory:"}))
sys.path.insert(0, "")
for cell in json.load(sys.stdin):
    if shell.run_cell(cell, store_history=True).success == ("1 / 0" in cell):
        sys.exit(cell)
"""
HEAD = """
import asyncio, enum, kotto, pydantic
from dataclasses import dataclass
from typing import Annotated, Literal
from kotto import Use, schema, use
from support.notebooks import *
"""


@pytest.fixture
def session(tmp_path):
    """Run cells that `---` parts. One with `1 / 0` has to fail, and every other to succeed."""

    def run(text, head=HEAD):
        cells = [head, *(each.strip() for each in textwrap.dedent(text).split("\n---\n"))]
        env = {"PYTHONPATH": str(REPOSITORY / "tests"), "PYTHONDONTWRITEBYTECODE": "1"}
        done = command("python", "-c", SHELL, cwd=tmp_path, env=env, input=json.dumps(cells))
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr
        return done.stdout

    return run


def test_every_mark_works_with_what_earlier_cells_define(session, tmp_path, home):
    write_files(tmp_path, {"sizes.py": "from typing import Literal\nSize = Literal['s', 'xl']\n"})
    session('''
        from sizes import Size
        !echo hello
        %pwd
        MOST = 7
        KEY = "hunter2"  # Unrelated beside.
        # Unrelated below.
        ---
        @dataclass
        class Line:
            size: Size  # How large.
            count: Annotated[int, pydantic.Field(le=MOST)]
        class Base:
            @use
            def greet(self) -> str:
                """Say hello."""
        # Unrelated at the end.
        ---
        class Shop(Base):
            """Sells hats."""
            stock: Use[int] = 41
            @use
            def buy(self, line: "Line") -> bool:
                return type(line) is Line
        # Counts the hats.
        @use
        def count() -> int: ...
        @schema
        class Verdict(pydantic.BaseModel):
            line: Line
        Lines = schema(list[Line])
        class Judge(kotto.Prompt[Line, Verdict]):
            """Judge {{size}}."""
            tools = [count]
        ---
        text = read(Shop(), count)
        for part in "How large.", "xl", "Say hello.", "Sells hats.", "41", "Counts the hats.":
            assert part in text, part
        assert "Unrelated" not in text and "hunter2" not in text
        assert called(Shop(), "buy", line={"size": "s", "count": 7}) == "true"
        assert "7" in called(Shop(), "buy", line={"size": "s", "count": 8})
        line = {"size": "s", "count": 1}
        assert generated(Verdict, {"line": line}).line == Line("s", 1)
        assert generated(Lines, [line]) == [Line("s", 1)]
        model = kotto.Config(model=Script({"line": line}))
        assert type(Judge().run(Line("s", 1), using=[model])) is Verdict
        ---
        import subprocess
        subprocess.run = None
        assert read(Shop(), count) == text
    ''')
    files = [each for folder in (tmp_path, home) for each in folder.rglob("*") if each.is_file()]
    assert not [each for each in files if b"hats" in each.read_bytes()]


def test_the_newest_definition_wins(session):
    session('''
        class Colour(enum.Enum):
            RED = "red"
        LIMIT = 3
        ---
        @use
        def paint(colour: Colour, coats: int = LIMIT) -> bool:
            """Paint once."""
            return colour is Colour.RED
        class Base:
            @use
            def work(self) -> None: ...
        class Crew(Base):
            def work(self) -> None: ...
        @schema
        class Job(pydantic.BaseModel):
            colour: Colour
        old, crew = paint, Crew()
        assert "blue" not in read(paint, crew)
        ---
        class Colour(enum.Enum):
            RED = "red"
            BLUE = "blue"
        LIMIT = 99
        ---
        assert "blue" in read(paint) and "99" not in read(paint)
        assert called(paint, "paint", colour="red") == "true"
        said = refusal(generated, Job, {"colour": "red"})
        assert "`Job` still uses this `Colour`" in said and "again in Cell In[4]" in said, said
        ---
        @use
        def paint() -> None:
            """Paint twice."""
        assert "twice" in read(paint)
        @use
        def paint() -> None:
            """Paint thrice."""
        class Crew(Base): ...
        ---
        assert "thrice" in read(paint)
        assert "defined again" in refusal(read, old)
        assert "Make a new instance" in refusal(read, crew)
        assert "among the inputs" in refusal(kotto.gen, str, crew)
        @use
        def gone() -> None: ...
        kept = gone
        del gone
        assert "no cell that has run defines it" in refusal(read, kept)
    ''')


def test_assignments_that_change_no_identity_are_noticed(session):
    session("""
        Size = Literal["s"]  # Old text.
        class Shop:
            @use
            def buy(self, size: Size) -> None: ...
        class Plain(pydantic.BaseModel): ...
        assert "Old text." in read(Shop())
        assert "run its cell again" in refusal(generated, Plain, {})
        ---
        Size = Literal["s"]  # New text.
        assert "New text." in read(Shop())
        ---
        Shop.buy = lambda self, other: None
        assert "Cell In[4]:1: error[invalid-mark]" in refusal(read, Shop())
    """)


def test_only_what_has_run_counts(session):
    session("""
        @dataclass
        class Order:
            first: int
        ---
        @use
        def place(order: Order) -> None: ...
        1 / 0
        @dataclass
        class Order:
            never: int
        ---
        assert "first" in read(place) and "never" not in read(place)
        ---
        @use
        def place(order: Order) -> None: ...
        ---
        if len(In) < 0:
            @use
            def place() -> None: ...
        ---
        assert "not the one that its newest cell defines" in refusal(read, place)
        MOST = 1
        ---
        globals()["MOST"] = 2
        @use
        def take(n: Annotated[int, pydantic.Field(le=MOST)]) -> None: ...
        assert "uses `MOST`" in refusal(read, take)
        ---
        @use
        def fine() -> None: ...

        @use
        def broken(thing: "Missing") -> None: ...
        ---
        assert "fine" in read(fine)
        said = refusal(read, broken)
        assert "Cell In[9]:5:19: error[unresolved-name]" in said and "def broken" in said, said
    """)


def test_cells_from_before_the_import_and_state_alone(session):
    session(
        """
        from __future__ import annotations
        from dataclasses import dataclass
        @dataclass
        class Seat:
            row: int
        1 / 0
        @dataclass
        class Seat:
            never: int
        ---
        import kotto
        class Hall:
            seat: kotto.Use[Seat] = Seat(12)  # Where you sit.
        ---
        # kotto: docstrings-only
        from support.notebooks import read
        text = read(Hall())
        assert "row" in text and "12" in text and "never" not in text and "you sit" not in text
        """,
        head="pass",
    )


def test_magics_and_await(session, tmp_path):
    script = "import kotto\n@kotto.use\ndef ran() -> None:\n    'Ran {}.'\n"
    script += "from support.notebooks import read\nassert 'Ran {}.' in read(ran)\n"
    write_files(tmp_path, {"one.py": script.format(1, 1), "two.txt": script.format(2, 2)})
    session("""
        %%time
        @dataclass
        class Timed:
            seconds: int
        @use
        def timed(it: Timed) -> None: ...
        assert "seconds" in read(timed)
        1 / 0
        class Timed: ...
        ---
        %%capture
        @use
        def quiet() -> None: ...
        ---
        class Meter:
            level: Use[int] = 1
        ---
        await asyncio.sleep(0)
        @use
        async def waits(it: Timed) -> None: ...
        assert "seconds" in await aread(waits, timed, quiet) and "waits" in read(waits)
        ---
        class Meter:
            depth: Use[int] = 1
        assert "depth" in (await asyncio.gather(aread(Meter())))[0]
        ---
        %run one.py
        assert "Ran 1." in read(ran)
        !cp two.txt one.py
        ---
        %run one.py
        ---
        assert "Ran 2." in read(ran)
        ---
        %run -i one.py
        ---
        assert "Ran 2." in read(ran)
    """)


SCALES = '''
import kotto
from dataclasses import dataclass
@dataclass
class Load:
    mass: int  # In pounds.
@kotto.use
def weigh() -> None:
    """Weigh in pounds."""
class Scale:
    @kotto.use
    def tare(self) -> None:
        """Tare in pounds."""
'''
EDIT = """
        import os, pathlib
        def edit(old, new, file=pathlib.Path("scales.py")):
            then = file.stat().st_mtime
            file.write_text(file.read_text().replace(old, new))
            os.utime(file, (then + 5, then + 5))
        from scales import Load, Scale, weigh
        scale = Scale()
        @use
        def lift(load: Load) -> None: ...
"""


def test_autoreload_gives_the_new_text(session, tmp_path):
    write_files(tmp_path, {"scales.py": SCALES})
    session(f"""
        %load_ext autoreload
        %autoreload 2
        ---{EDIT}
        ---
        assert read(weigh, scale, lift).count("pounds") >= 3
        edit("pounds", "kilograms")
        ---
        assert "pounds" not in read(weigh, scale, lift)
        edit("kilograms", "stones")
        edit("class Scale:", "class Scale(object):")
        ---
        text = read(weigh, scale, lift)
        assert "kilograms" not in text and text.count("stones") >= 3, text
    """)


def test_other_patches_and_edits_are_refused(session, tmp_path):
    write_files(tmp_path, {"scales.py": SCALES})
    session(f"""{EDIT}
        ---
        edit("pounds", "kilograms")
        assert "scales.py has changed since it was imported" in refusal(read, lift)
        edit("kilograms", "pounds")
        read(weigh, scale, lift)
        for function in weigh, Scale.tare, lift:
            function.__code__ = (lambda *_: None).__code__
        for thing in weigh, scale, lift:
            assert "patched in place" in refusal(read, thing)
    """)


def test_a_kept_run_is_approved_in_a_later_cell(session):
    session("""
        @dataclass
        class Refund:
            cents: int
        @schema
        @dataclass
        class Receipt:
            cents: int
        paid = []
        @use(confirm=True)
        def pay(refund: Refund) -> None:
            paid.append(refund)
        journal = kotto.Journal("runs.db")
        model = Script(call("pay", refund={"cents": 5}), {"cents": 5})
        def go():
            using = [pay, kotto.Config(model=model), journal.run("r")]
            return kotto.gen(Receipt, "Pay.", using=using)
        try:
            go()
        except kotto.Paused as paused:
            waiting = paused.calls[0]
            assert not paid
        ---
        journal.decide("r", waiting.id, True)
        assert go() == Receipt(5) == go() and paid == [Refund(5)]
    """)


def test_a_history_is_shown_as_a_transcript(session):
    assert "user:\n  Hi.\nassistant:\n  a\n  \\u001b[2J" in session(r"""
        kotto.History().user("Hi.").assistant("a\n\x1b[2J")
    """)
