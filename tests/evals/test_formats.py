"""Reports, in which what users and models wrote stays text."""

import json

from markdown_it import MarkdownIt
from rich.cells import cell_len

from kotto import Feedback
from kotto.testing import evaluate
from support.servers import calls

HOSTILE = "a|b \\| `` </details> @team [x](http://x.test) <img src=x>\n# h \x1b[2J \u202e \ud800 `"


def hostile_report():
    return evaluate(str, [HOSTILE], lambda case, value: Feedback(value))


def test_markdown_holds_others_words_only_as_code():
    report = hostile_report()
    text = report.against(evaluate(str, [HOSTILE], lambda *_: True), HOSTILE).to_markdown()
    blocks = MarkdownIt().enable("table").parse(text)
    parts = [part for block in blocks for part in block.children or [block]]
    assert sum("@team" in part.content for part in parts if part.type == "code_inline") == 4
    assert not any("@team" in part.content for part in parts if part.type != "code_inline")
    assert sum(block.type == "td_open" for block in blocks) == 6


def test_no_form_carries_what_a_terminal_acts_on():
    report = hostile_report()
    for text in (str(report), report.to_markdown(), report.to_json()):
        assert not {"\x1b", "\u202e", "\ud800"} & set(text)
    assert json.loads(report.to_json())["cases"][0]["name"] == HOSTILE


def test_markdown_fits_a_comment_and_keeps_the_broken_case():
    names = [f"{number} {'long ' * 100}" for number in range(1000)]
    base = evaluate(str, names, lambda case, _: case == names[-1])
    text = evaluate(str, names, lambda *_: False).against(base).to_markdown()
    assert len(text) < 65_536
    assert "| **broken** | `999 long" in text


def test_the_cost_is_given_where_the_price_is_known_and_never_as_a_false_zero(score, server, home):
    server.then = calls("exit")
    assert "27 tokens, cost unknown" in score("billing.py", [{}], form="text").out
    prices = "[compatible.models.test]\nprice = { input = 1000, output = 1000 }"
    (home / ".config/kotto").mkdir(parents=True)
    (home / ".config/kotto/models.toml").write_text(prices)
    assert "27 tokens, $0.027" in score("billing.py", [{}], form="text").out


def test_columns_line_up_whatever_the_script():
    lines = str(evaluate(str, ["plain", "Ko\u0308ln", "東京"], lambda *_: True)).splitlines()
    assert len({cell_len(line.partition("1/1")[0]) for line in lines[1:4]}) == 1
