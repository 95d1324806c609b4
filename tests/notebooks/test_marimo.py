"""Marks in a real marimo, as a script and in the kernel that its editor uses."""

import pytest

from support.process import REPOSITORY, command, write_files

NOTEBOOK = '''
import marimo

app = marimo.App()

with app.setup:
    from dataclasses import dataclass
    from typing import Literal

    import kotto
    from support import notebooks

    @kotto.use
    def early() -> None:
        """From the setup."""


@app.function
@kotto.use
def reusable() -> None:
    """From the top level."""


@app.cell
async def _(Hall, Seat, book, others, porter):
    import pathlib

    import marimo as mo

    _text = await notebooks.aread(Hall(), book, porter, early, reusable, *others)
    for _part in ("From the front.", "aisle", "41", "Carry it.", "kilos", "pence", "setup", "top"):
        assert _part in _text, _part
    assert "Unrelated" not in _text
    assert notebooks.called(book, "book", seat={"row": 1, "side": "aisle"}) == "true"
    assert notebooks.called(porter, "carry", bag={"kilos": 3}) == "3"
    assert notebooks.called(others[0], "_tip", bag={"pence": 4}) == "4"
    assert notebooks.generated(Seat, {"row": 1, "side": "aisle"}) == Seat(1, "aisle")
    assert "&lt;b&gt;" in mo.as_html(kotto.History().user("<b>")).text
    pathlib.Path("passed").touch()
    return


@app.cell
def _(Side):
    @kotto.schema
    @dataclass
    class Seat:
        row: int  # From the front.
        side: Side

    @kotto.use
    def book(seat: Seat) -> bool:
        return type(seat) is Seat

    class Hall:
        free: kotto.Use[int] = 41

    return Hall, Seat, book


@app.cell
def _():
    Side = Literal["aisle", "window"]
    # Unrelated.
    return (Side,)


@app.cell
def _():
    @dataclass
    class _Bag:
        kilos: int

    class _Porter:
        @kotto.use
        def carry(self, bag: _Bag) -> int:
            """Carry it."""
            return bag.kilos

    porter = _Porter()
    return (porter,)


@app.cell
def _():
    @dataclass
    class _Bag:
        pence: int

    @kotto.use
    def _tip(first: int) -> None: ...

    assert "first" in notebooks.read(_tip)

    @kotto.use
    def _tip(bag: _Bag) -> int:
        return bag.pence

    others = [_tip]
    return (others,)


if __name__ == "__main__":
    app.run()
'''


@pytest.mark.parametrize(
    "words",
    [("python", "hall.py"), ("marimo", "export", "html", "hall.py", "--no-sandbox", "-o", "out")],
    ids=["script", "kernel"],
)
def test_marks_work_in_cells(tmp_path, words):
    write_files(tmp_path, {"hall.py": NOTEBOOK})
    env = {"PYTHONPATH": str(REPOSITORY / "tests"), "MARIMO_SERVER_SKIP_UPDATE_CHECK": "1"}
    done = command(*words, cwd=tmp_path, env=env)
    assert done.returncode == 0 and (tmp_path / "passed").exists(), done.stdout + done.stderr
