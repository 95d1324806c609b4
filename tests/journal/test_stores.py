"""The contract of a store, in rows of text."""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from kotto import RunBusyError
from kotto._journal import chains, purging, rows
from kotto._journal.locks import Hold, run_lock
from kotto._journal.rows import Commit
from kotto._journal.stores.choice import location_of, store_at


@pytest.fixture
def store(location):
    return store_at(location_of(location))


def add(store, id, change=None, **fields):
    hold = Hold(store)
    try:
        hold.take_run(id, wait=0)
        old = rows.read_run(store, id)
        new = old._replace(**{"status": "done"} | fields)
        return rows.commit(store, [hold], old, new, change or Commit(["event"]))
    finally:
        hold.release()


def texts(store):
    return {text for (text,) in store.read("SELECT text FROM {texts}")}


def test_a_commit_is_read_back_whole(store):
    chain = chains.extended([], ["a", "b"], "ann")
    change = Commit(["é%s", '"\\u0000"'], [chain], {"k": (1, "two"), "j": (0, "one")}, (), chain)
    run = add(store, "r :id é", change, owner="ann", chat="c", updated=1.25, summary="{}")
    assert rows.read_run(store, run.id) == run
    assert rows.read_events(store, run) == [(1.25, "é%s"), (1.25, '"\\u0000"')]
    assert [row[3] for row in rows.read_questions(store, [run.id])] == ["one", "two"]
    assert rows.read_history(store, "ann", "c") == chain
    add(store, run.id, Commit(asked={"k": (0, "moved")}, closed=["j"]))
    assert rows.read_questions(store, [run.id]) == [(run.id, "k", 0, "moved")]


def test_a_lock_has_one_holder(store):
    holds = [Hold(store) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        taken = list(pool.map(lambda hold: hold.take_free(["a", "b"]), holds))
    assert sorted(name for names in taken for name in names) == ["a", "b"]
    assert store.locked(["a", "c"]) == {"a"}
    for hold in holds * 2:
        hold.release()
    assert store.locked(["a", "b"]) == set()


def test_a_former_holder_writes_nothing(store):
    run, hold = add(store, "r"), Hold(store)
    hold.take_run("r", wait=0)
    hold.release()
    chain = chains.extended([], ["a"], "")
    with pytest.raises(RunBusyError, match="no longer holds"):
        rows.commit(store, [hold], run, run, Commit(["late"], [chain], {"k": (0, "q")}))
    assert (rows.read_run(store, "r"), texts(store)) == (run, set())
    assert store.read("SELECT count(*) FROM {events}") == [(1,)]
    assert rows.read_questions(store, ["r"]) == []


def test_a_commit_that_is_sent_twice_is_stored_once(store):
    hold, old = Hold(store), rows.RunRow("r")
    hold.take_run("r", wait=0)
    for length in (1, 2):
        both = [
            rows.commit(store, [hold], old, old._replace(status="running"), Commit(["event"]))
            for _ in range(2)
        ]
        old = both[0]
        assert (old, old.length) == (both[1], length)
    hold.release()
    assert store.read("SELECT count(*) FROM {events}") == [(2,)]


def test_runs_are_filtered_and_limited(store):
    for n, status in enumerate(["done", "running", "running", "paused", "done"]):
        add(store, f"r{n}", status=status, started=n, updated=9 - n, owner="ab"[n % 2])
    (hold := Hold(store)).take_free([run_lock("r2")])

    def listed(**filters):
        return "".join(run.id[1] for run in rows.list_runs(store, **filters))

    assert (listed(), listed(limit=2), listed(limit=0), listed(since=8)) == (
        "01234",
        "34",
        "",
        "01",
    )
    assert (listed(status="interrupted", limit=1), listed(status="running")) == ("1", "2")
    assert (listed(owner="a", status="done"), listed(owner="b", limit=1)) == ("04", "3")
    hold.release()


def test_a_long_chain_is_stored_once_and_read_from_where_it_is_known(store):
    short = chains.extended([], map(str, range(300)), "")
    long = chains.extended(short, map(str, range(300, 700)), "")
    add(store, "a", Commit(chains=[short]))
    assert chains.unstored(store, long) == long[300:]
    add(store, "b", Commit(chains=[long]))
    for known in ((), short, long, chains.extended([], ["other"], "")):
        assert chains.read_chain(store, long[-1].digest, known) == long
    assert chains.read_chain(store, short[-1].digest, long) == short


def test_a_text_goes_with_the_last_run_that_needs_it(store):
    dice, needs = random.Random(1), {}
    for id in map(str, range(25)):
        start = dice.choice([[], *needs.values()])
        start = start[: dice.randint(0, len(start))]
        needs[id] = chains.extended(start, [f"{id}-{n}" for n in range(dice.randint(0, 3))], "")
        add(store, id, Commit(chains=[needs[id]]))
    for id in dice.sample(sorted(needs), len(needs)):
        purging.delete_run(store, id, wait=0)
        del needs[id]
        assert texts(store) == {link.text for chain in needs.values() for link in chain}


def test_a_link_that_goes_between_the_lookup_and_the_write_is_stored_again(store, monkeypatch):
    def racing(store, chain):
        monkeypatch.undo()
        found = chains.unstored(store, chain)
        purging.delete_run(store, "a", wait=0)
        return found

    chain = chains.extended([], ["one", "two"], "")
    add(store, "a", Commit(chains=[chain[:1]]))
    monkeypatch.setattr(chains, "unstored", racing)
    add(store, "b", Commit(chains=[chain]))
    assert chains.read_chain(store, chain[-1].digest) == chain


def test_purging_takes_a_chat_with_its_last_run(store):
    for id, owner, chat, updated in ["1ac1", "2ac5", "3bc1", "4ad1"]:
        chain = chains.extended(rows.read_history(store, owner, chat), [id], owner)
        add(store, id, Commit(history=chain), owner=owner, chat=chat, updated=int(updated))
    assert (purging.purge_before(store, 3), texts(store)) == (3, {"1", "2"})
    assert (purging.purge_owner(store, "a"), texts(store)) == (1, set())
    assert store.read("SELECT * FROM {chats}") == []
