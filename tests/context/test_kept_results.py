import itertools
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kotto
from kotto import Chat, History
from kotto._loop import pages
from kotto._loop.data import Paging
from kotto.testing import call
from support.sales import tool

ROWS = [{"id": n, "note": f'row "{n}", é'} for n in range(4000)]


def giving(value, **options):
    return kotto.Tool("fetch", "", {}, value if callable(value) else lambda: value, **options)


def told(model):
    return [each.messages[-1].text for each in model.requests[1:]]


def next_page(request):
    found = re.search(r'read_result\(id="(.*)", offset=(\d+)\)', request.messages[-1].text)
    return call("read_result", id=found[1], offset=int(found[2])) if found else "Done."


def without_notices(texts):
    return "\n".join(text.rpartition("\n[kept: ")[0] for text in texts)


@pytest.mark.parametrize("value", [ROWS, {"total": 1, "rows": ROWS}, lambda: iter(ROWS)], ids=type)
def test_every_row_can_be_read_and_none_is_split(scripted, value):
    model, config = scripted(call("fetch"), *[next_page] * 20, max_result_chars=30_000)
    kotto.gen(str, "Go", using=[giving(value), config])
    assert json.loads(without_notices(told(model))) == (ROWS if callable(value) else value)
    for text in told(model):
        assert re.search(r"[}\]],?\n\[kept: characters \d+ to \d+ of \d+ are shown", text)
        assert len(text) < 30_200
    offered = [[each.name for each in request.tools] for request in model.requests[:2]]
    assert offered == [["fetch"], ["fetch", "read_result"]]


@settings(max_examples=150)
@given(st.text('ab ,}\n"é', min_size=1), st.integers(1, 40))
def test_the_pages_of_any_text_add_up_to_it(text, page):
    paging = Paging(page, 10**6, "read_result")
    shown, more = pages.keep(json.dumps(text), "c", paging)
    reached = 0
    while more and reached < len(text):
        start, end = map(int, re.search(r"characters (\d+) to (\d+)", shown).groups())
        assert start <= reached < end <= start + page
        assert shown.startswith(text[start:end].removesuffix("\n") + "\n[kept")
        reached = end
        shown = pages.read(more["kept"], "c", paging, end, None) if end < len(text) else ""


def test_a_guessed_offset_starts_at_its_row_and_a_search_gives_whole_rows(scripted):
    def read(**arguments):
        return call("read_result", id="call_1", **arguments)

    model, config = scripted(
        call("fetch"),
        read(offset=60_001),
        read(containing='ROW "3999"'),
        read(containing="row"),
        read(containing="zebra"),
        read(offset=10**7),
        call("read_result", id="other"),
        "Done.",
    )
    kotto.gen(str, "Go", using=[giving(ROWS), config])
    _, guessed, one, many, none, past, unknown = told(model)
    assert guessed.startswith('{"id":')
    assert json.loads(one.partition("]\n[kept: 1 of 1 ")[0]) == ROWS[-1]
    assert re.search(r"of 4000 matching lines are shown. For the rest, add offset=\d+", many)
    assert "no line holds" in none
    assert "past the end" in past
    assert "call_1" in unknown


def test_a_search_in_one_long_line_shows_the_surroundings(scripted):
    model, config = scripted(
        call("fetch"), call("read_result", id="call_1", containing="needle"), "Done."
    )
    kotto.gen(str, "Go", using=[giving("hay " * 40_000 + "needle" + " hay" * 40_000), config])
    assert "hay needle hay" in told(model)[1]
    assert len(told(model)[1]) < 600


@pytest.mark.parametrize("value", [ROWS, itertools.count, range(10**12), "x" * 10**5], ids=type)
def test_beyond_the_limit_the_rest_is_cut_with_a_notice(scripted, value):
    _, config = scripted(call("fetch"), "Done.", max_result_chars=100, max_kept_chars=1000)
    chat = Chat(giving(value), config)
    chat.gen(str, "Go")
    (result,) = (message for message in chat.history if message.role == "tool")
    assert 900 < len(result.kept) < 1100
    for text in (result.text, result.kept):
        assert re.search(r"\n\[cut: \d+ of (over )?\d+ characters are kept]$", text)


@pytest.mark.parametrize("protocol", ["native", "stubs"])
def test_a_result_is_read_after_a_resume_and_a_decided_one_is_kept(scripted, tmp_path, protocol):
    journal = kotto.Journal(tmp_path / "runs.db")
    model, config = scripted(
        call("fetch"),
        call("ask"),
        call("read_result", id="call_1", containing='"id":3999'),
        call("read_result", id="call_2", containing="line 8999"),
        call("result", value="Done."),
        protocol=protocol,
    )
    using = [giving(ROWS), kotto.Tool("ask", "", {}, print, confirm=True), config]
    with pytest.raises(kotto.Paused):
        kotto.gen(str, "Go", using=[*using, journal.run("r")])
    journal.decide("r", "call_2", kotto.Returned("\n".join(f"line {n}" for n in range(9000))))
    kotto.gen(str, "Go", using=[*using, journal.run("r")])
    assert len(told(model)[1]) < 11_000
    assert '{"id":3999' in told(model)[2]
    assert "line 8999\n" in told(model)[3]
    assert list(journal.requests("r")) == model.requests
    assert not any(message.kept for message in model.requests[-1].messages)


def test_a_stored_chat_reads_it_later_with_no_other_tool(scripted):
    chat = Chat(giving(ROWS), scripted(call("fetch"), "There are many.")[1])
    chat.gen(str, "Go")
    model, config = scripted(call("read_result", id="call_1", containing='"id":3999'), "Done.")
    Chat(config, history=History.from_json(chat.history.to_json())).gen(str, "And the last?")
    assert '{"id":3999' in told(model)[0]


def test_a_renamed_call_is_named_by_its_new_id(scripted):
    chats = [Chat(giving(rows), scripted(call("fetch"), "Ok.")[1]) for rows in (ROWS, ROWS[::-1])]
    for at, chat in enumerate(chats):
        chat.gen(str, f"Go {at}")
    for result in (m for m in chats[0].history.merge(chats[1].history) if m.kept):
        assert f'read_result(id="{result.call_id}"' in result.text


def test_the_users_own_read_result_keeps_its_name(scripted):
    model, config = scripted(call("fetch"), call("read_result"), "Done.")
    kotto.gen(str, "Go", using=[giving(ROWS), tool("read_result"), config])
    assert " kotto_read_result(id=" in told(model)[0]
    assert told(model)[1] == '"read_result ran"'
