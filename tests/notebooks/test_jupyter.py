"""The example notebook in a real kernel, and a history as HTML."""

from html.parser import HTMLParser

import nbformat
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell

import kotto
from kotto._conversation.messages import Call, Message
from support.process import REPOSITORY

SCRIPTED = """
import kotto
from kotto.testing import Script, call
model = Script(
    {"roast": "light", "bags": 2}, call("place", order={"roast": "dark", "bags": 3}), "It is R-1."
)
settings = kotto.configure(model=model)
_entered = settings.__enter__()
"""
CHECKED = """
assert roastery.orders == [Order("dark", 3)]
assert "250 g" in repr(model.requests[1].tools)
"""


def test_the_example_runs(tmp_path):
    notebook = nbformat.read(REPOSITORY / "examples/notebook.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    notebook.cells = [new_code_cell(SCRIPTED), *notebook.cells, new_code_cell(CHECKED)]
    NotebookClient(notebook, timeout=120, startup_timeout=120).execute(cwd=tmp_path)
    order, answer, history = (out.data for c in notebook.cells for out in c.get("outputs", ()))
    assert order["text/plain"] == "Order(roast='light', bags=2)"
    assert answer["text/plain"] == "'It is R-1.'"
    assert "tool place" in history["text/html"] and "R-1" in history["text/html"]
    assert not list(tmp_path.iterdir())


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_all_that_a_model_wrote_stays_text():
    markup = '</pre><img src="x"><script>&amp;'
    history = kotto.History(
        (
            Message(
                "assistant", markup * 100, calls=(Call("1", markup, markup),), reasoning=markup
            ),
            Message("tool", markup, call_id="1", name=markup, failed=True),
        )
    )
    page = Page(history._repr_html_())
    assert page.tags == {"div", "pre", "details", "summary"}
    assert markup * 100 in page.text and f"tool {markup} (failed)" in page.text
    assert "empty" in Page(kotto.History()._repr_html_()).text
