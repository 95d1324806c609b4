import asyncio
import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kotto
from kotto import Chat, History, Searchable
from kotto._search import index
from kotto.testing import call, recording
from support.sales import Address, Deals, Shipping, fillers, tool

FILLERS = fillers(150)
TO = {"street": "Mill Lane 4", "city": "Hull"}
LANGUAGES = Searchable(
    tool("getHTTPStatus", "Say whether a site is up."),
    tool("t_zh", "查询指定城市的天气预报"),
    tool("t_zh2", "取消用户的订单并退款"),
    tool("t_ja", "会議室を予約します"),
    tool("t_ja2", "メールを送信する"),
    tool("t_hi", "मौसम की जानकारी दें"),
    tool("t_fr", "Créer une facture"),
    tool("set_mode", "Change it.", {"mode": {"enum": ["turbo"], "description": "Of the fan"}}),
)


def names(tools):
    return [each.name for each in tools]


def text_of(request):
    return "\n".join([request.system, *(message.text for message in request.messages)])


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        ("http statuses?", "getHTTPStatus"),
        ("北京明天天气怎么样", "t_zh"),
        ("我要退款", "t_zh2"),
        ("明日の会議室の予約をお願い", "t_ja"),
        ("ﾒｰﾙ", "t_ja2"),
        ("आज मौसम कैसा है", "t_hi"),
        ("CREER", "t_fr"),
        ("turbo", "set_mode"),
        ("fans", "set_mode"),
        ("t_ja2", "t_ja2"),
    ],
)
def test_the_best_tool_comes_first(query, wanted):
    assert LANGUAGES.search(query)[0].name == wanted


@settings(max_examples=150)
@given(
    st.text(st.characters() | st.sampled_from('"*^():-+{} \0\ud800')) | st.just("a OR NOT NEAR(")
)
def test_any_text_is_a_query(query):
    assert len(LANGUAGES.search(query)) <= 5


def test_a_request_before_or_after_long_data_is_found():
    data = " ".join(f"x{n}" for n in range(100_000))
    assert names(LANGUAGES.search(f"{data} facture")) == names(LANGUAGES.search(f"facture {data}"))
    assert names(LANGUAGES.search(f"{data} facture")) == ["t_fr"]


def test_the_model_starts_with_instructions_the_best_tools_and_a_search(scripted):
    model, config = scripted(
        call("find_tools", query="courier"), call("book_courier", to=TO), "Booked."
    )
    shipping = Shipping()
    tools = Searchable(shipping, Deals(), FILLERS, top=2)
    assert kotto.gen(str, "Delete it for good", using=[tools, config]) == "Booked."
    first, second, _ = model.requests
    assert names(first.tools) == ["find_tools", "delete"]
    assert "Ship what was sold." in first.system
    assert [m.text for m in first.messages] == ['tenant = "acme"', "Delete it for good"]
    assert names(second.tools) == ["find_tools", "delete", "book_courier"]
    assert shipping.done == [Address(**TO)]


def test_under_stubs_a_request_only_appends_and_the_grammar_grows(scripted):
    def says(name, **arguments):
        return json.dumps({"name": name, "arguments": arguments})

    model, config = scripted(
        says("find_tools", query="parcel"),
        says("book_courier", to=TO),
        says("result", value="Booked."),
        protocol="stubs",
    )
    kotto.gen(str, "Polish w7", using=[Searchable(Shipping(), FILLERS, top=2), config])
    first, second, third = model.requests
    assert first.system == second.system == third.system
    assert "def filler_7" in first.system
    assert third.messages[: len(second.messages)] == second.messages
    assert "def book_courier(to: Address)" in second.messages[-1].text
    assert text_of(third).count("class Address:") == 1
    assert ["book_courier" in json.dumps(r.grammar) for r in (first, second)] == [False, True]


def test_a_miss_and_an_unknown_tool_say_what_to_try_and_list_little(scripted):
    model, config = scripted(call("find_tools", query="zebra"), call("filer_3"), "No.")
    kotto.gen(str, "Polish w3", using=[Searchable(FILLERS), config])
    miss, unknown = (each.messages[-1].text for each in model.requests[1:])
    assert "Nothing was found" in miss
    assert "filler_3" in unknown
    assert "`find_tools`" in unknown
    model, config = scripted(call("filer_3"), "No.")
    kotto.gen(str, "Go", using=[FILLERS, config])
    assert 0 < model.requests[1].messages[-1].text.count("filler_") <= 5


def test_a_tool_that_was_not_found_is_validated_and_run_all_the_same(scripted):
    model, config = scripted(call("book_courier", to=3), call("book_courier", to=TO), "Done.")
    kotto.gen(str, "Hello", using=[Searchable(shipping := Shipping()), config])
    assert "Invalid arguments" in model.requests[1].messages[-1].text
    assert "book_courier" in names(model.requests[1].tools)
    assert shipping.done == [Address(**TO)]


def test_kottos_tools_make_way_for_the_users(scripted):
    model, config = scripted(call("find_tools"), call("kotto_find_tools", query="w1"), "Done.")
    kotto.gen(str, "Go", using=[Searchable(tool("find_tools"), FILLERS), config])
    results = [each.messages[-1].text for each in model.requests[1:]]
    assert results == ['"find_tools ran"', "Found filler_1. Call one by its name."]


@pytest.mark.parametrize("protocol", ["native", "stubs"])
def test_what_was_found_survives_a_pause_and_the_journal_knows_the_requests(
    scripted, tmp_path, protocol
):
    journal, shipping = kotto.Journal(tmp_path / "runs.db"), Shipping()
    model, config = scripted(
        [call("find_tools", query="parcel"), call("find_tools", query="w9")],
        call("redirect_parcel", to=TO),
        call("result", value="Done."),
        protocol=protocol,
    )

    def ask():
        using = [Searchable(shipping, FILLERS), config, journal.run("r")]
        return kotto.gen(str, "Hello", using=using)

    with pytest.raises(kotto.Paused) as paused:
        ask()
    (waiting,) = paused.value.calls
    assert (waiting.agent, shipping.done) == ("Shipping", [])
    journal.decide("r", waiting.id, True)
    assert (ask(), shipping.done) == ("Done.", [Address(**TO)])
    assert "filler_9" in repr((model.requests[-1].tools, model.requests[-1].grammar))
    assert list(journal.requests("r")) == model.requests


def test_what_a_chat_found_survives_storing_a_summary_and_another_protocol(scripted):
    tools = Searchable(Shipping(), FILLERS)
    _, config = scripted(call("find_tools", query="courier"), "Found.")
    chat = Chat(tools, config)
    chat.gen(str, "Hello")

    def reply(request):
        return call("result", value="Noted.") if request.grammar else "The gist."

    model, config = scripted(*[reply] * 30, protocol="stubs", context_window=3000)
    chat = Chat(tools, config, history=History.from_json(chat.history.to_json()))
    for _ in range(5):
        chat.gen(str, "moss " * 500)
    assert model.requests[-1].messages[0].kind == "summary"
    assert all(text_of(r).count("def book_courier") == 1 for r in model.requests if r.grammar)


def test_each_message_of_a_chat_brings_its_tools_and_the_oldest_go(scripted):
    model, config = scripted(*["Done."] * 100)
    chat = Chat(Searchable(FILLERS, top=1), config)
    for n in range(100):
        chat.gen(str, f"w{n}")
        assert f"filler_{n}" in names(model.requests[-1].tools)
    assert max(len(each.tools) for each in model.requests) == 65
    assert "filler_0" not in names(model.requests[-1].tools)


def test_a_withheld_tool_is_neither_found_nor_run(scripted):
    deals = Deals(is_admin=False)
    assert "delete" not in names(Searchable(deals).search("delete a deal"))
    model, config = scripted(call("delete", deal=1), "No.")
    kotto.gen(str, "Delete a deal", using=[Searchable(deals), config])
    assert not deals.done
    assert all("delete" not in names(each.tools) for each in model.requests)


def test_a_handoff_can_search_and_two_catalogs_share_one_search(scripted):
    def hand_over():
        raise kotto.Handoff(Searchable(Shipping(), top=1), Searchable(FILLERS, top=1))

    model, config = scripted(call("go"), "Done.")
    kotto.gen(str, "A courier for w4", using=[kotto.Tool("go", "", {}, hand_over), config])
    assert names(model.requests[1].tools) == ["find_tools", "book_courier", "filler_4"]


def test_a_search_replays(scripted, tmp_path):
    def ask(config):
        with recording(tmp_path / "tape.jsonl"):
            return kotto.gen(str, "Hello", using=[Searchable(Shipping()), config])

    _, config = scripted(call("find_tools", query="courier"), call("book_courier", to=TO), "Done.")
    assert ask(config) == ask(scripted()[1]) == "Done."


def test_equal_tools_are_indexed_and_embedded_once():
    batches = []

    def embed(texts):
        batches.append(len(texts))
        return [[1.0, 0.0]] * len(texts)

    index.index_of.cache_clear()
    for _ in range(3):
        Searchable(Shipping(), embed=embed).search("parcel")
    assert (index.index_of.cache_info().misses, batches) == (1, [2, 1, 1, 1])


def test_an_embedder_finds_by_meaning_also_when_it_is_async(scripted):
    async def embed(texts):
        return [[2.0 * ("courier" in text or "van" in text), 1.0] for text in texts]

    model, config = scripted("Done.")
    tools = Searchable(FILLERS, Shipping(), top=1, embed=embed)
    asyncio.run(kotto.agen(str, "Get a van", using=[tools, config]))
    assert names(model.requests[0].tools) == ["find_tools", "book_courier"]
    assert names(tools.search("van")) == ["book_courier"]


def test_a_run_goes_on_by_words_while_the_embedder_is_down(scripted, caplog):
    model, config = scripted("Done.")
    tools = Searchable(Shipping(), embed=lambda texts: 1 / 0)
    kotto.gen(str, "A courier", using=[tools, config])
    assert "book_courier" in names(model.requests[0].tools)
    assert "`embed` failed" in caplog.text
    with pytest.raises(ZeroDivisionError):
        tools.search("courier")


@pytest.mark.parametrize("given", [None, [], [[1.0], [1.0, 2.0]], [[math.nan]] * 2, ["ab", "cd"]])
def test_what_is_no_list_of_vectors_is_refused(given):
    with pytest.raises(kotto.UsageError, match="`embed` was given 2 texts"):
        Searchable(Shipping(), embed=lambda texts: given).search("parcel")


def test_mistakes_are_named(scripted):
    config = scripted()[1]
    with pytest.raises(kotto.UsageError, match="`top` is 0"):
        Searchable(top=0)
    with pytest.raises(kotto.UsageError, match="Give text"):
        Searchable(Shipping()).search(None)
    with pytest.raises(kotto.UsageError, match="Two tools are named `book_courier`"):
        kotto.gen(str, "Hi", using=[Searchable(Shipping()), Shipping(), config])
    with pytest.raises(kotto.UsageError, match="among the inputs"):
        kotto.gen(str, Searchable(Shipping()), using=[config])
    assert names(kotto.tools(Searchable(Shipping()))) == ["book_courier", "redirect_parcel"]
