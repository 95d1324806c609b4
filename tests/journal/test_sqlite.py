"""What only a journal in a file has to bear."""

import asyncio
import runpy
import shutil
import sqlite3
import stat
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
from filelock import FileLock

import kotto
from kotto import Config, Journal, JournalError, Paused, Returned
from kotto._journal.stores import sqlite
from kotto.testing import Script
from support.bank import Bank
from support.kept import CHARGE, go, stored_bytes
from support.process import command, write_files


@pytest.fixture
def journal(tmp_path):
    return Journal(tmp_path / "my runs é" / "runs.db")


def test_the_file_is_private_and_holds_no_key(journal):
    journal.path.parent.mkdir()
    journal.path.touch(0o644)
    go(journal, Bank(), "done")
    assert stat.S_IMODE(journal.path.stat().st_mode) == 0o600
    assert b"sk-private" not in journal.path.read_bytes()


def sql(journal, script):
    with closing(sqlite3.connect(journal.path)) as connection:
        connection.executescript(script)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda j: j.path.write_text("name,age\n" * 99), "not a kotto journal"),
        (lambda j: (j.path.unlink(), sql(j, "CREATE TABLE runs (a)")), "not a kotto journal"),
        (lambda j: sql(j, "PRAGMA user_version = 3"), "Upgrade"),
    ],
)
def test_a_file_that_cannot_be_used_is_left_alone(journal, spoil, cause):
    go(journal, Bank(), CHARGE, "done")
    sql(journal, "UPDATE runs SET status = 'failed'")
    spoil(journal)
    before = journal.path.read_bytes()
    for use in (lambda: go(journal, Bank(), CHARGE), journal.runs):
        with pytest.raises(JournalError, match=cause):
            use()
    assert journal.path.read_bytes() == before


def test_a_folder_is_no_journal(tmp_path):
    with pytest.raises(JournalError, match="Check its path"):
        go(Journal(tmp_path), Bank(), "done")


def test_no_tool_starts_while_the_file_is_locked(journal, monkeypatch):
    def lock(event):
        if event.type == "reply":
            other.execute("BEGIN IMMEDIATE")

    monkeypatch.setattr(sqlite, "LOCKED_FOR", 0.01)
    go(journal, [], "ok", id="first")
    with closing(sqlite3.connect(journal.path)) as other:
        with pytest.raises(JournalError, match="locked"):
            go(journal, bank := Bank(), CHARGE, using=kotto.Listener(lock))
        assert bank.log == []
    assert (go(journal, bank, "done"), bank.log) == ("done", [("charge", 5)])


def test_a_full_disk_stops_the_run_and_loses_nothing_stored(journal, monkeypatch):
    def small(store):
        connection = connect(store)
        connection.execute("PRAGMA max_page_count = 24")
        return connection

    connect, bank = sqlite.SqliteStore._connect, Bank()
    with monkeypatch.context() as patch:
        patch.setattr(sqlite.SqliteStore, "_connect", small)
        with pytest.raises(JournalError, match="Free some space"):
            go(journal, bank, *[CHARGE] * 99)
    started = [event for event in journal.events("t-1") if event.type == "call_started"]
    assert 0 < len(bank.log) == len(started)


def test_reading_makes_no_file(journal):
    assert (journal.runs(), len(journal.chat("c").history), journal.purge(owner="a")) == ([], 0, 0)
    assert not journal.path.parent.exists()


def test_an_idle_journal_is_one_whole_file(journal, tmp_path):
    go(journal, Bank(), "done")
    assert [run.id for run in Journal(shutil.copy(journal.path, tmp_path)).runs()] == ["t-1"]


def test_the_event_loop_goes_on_while_the_file_is_locked(journal):
    async def main():
        other.execute("BEGIN IMMEDIATE")
        chat = journal.chat("c", Config(model=Script("Hi.")))
        waiting = asyncio.create_task(chat.agen(str, "Hello."))
        await asyncio.sleep(0.1)
        assert not waiting.done() and len(await journal.aruns()) == 1
        other.rollback()
        return await waiting

    go(journal, [], "ok")
    with closing(sqlite3.connect(journal.path)) as other:
        assert asyncio.run(main()) == "Hi."


def test_a_writer_waits_for_as_long_as_others_commit(journal, monkeypatch):
    def commit_count(connection):
        if len(waits) == 10:
            other.rollback()
        waits.append(count(connection))
        return len(waits)

    go(journal, [], "ok", id="first")
    count, waits = sqlite._commit_count, []
    monkeypatch.setattr(sqlite, "_commit_count", commit_count)
    monkeypatch.setattr(sqlite, "LOCKED_FOR", 0.15)
    with closing(sqlite3.connect(journal.path)) as other:
        other.execute("BEGIN IMMEDIATE")
        assert (go(journal, [], "ok"), len(waits)) == ("ok", 11)


def test_a_purge_says_so_if_a_reader_keeps_the_text_in_the_log(journal, monkeypatch):
    monkeypatch.setattr(sqlite, "LOCKED_FOR", 0.05)
    go(journal, [], "ok", id="first")
    with closing(sqlite3.connect(journal.path)) as other:
        other.execute("BEGIN").execute("SELECT * FROM runs").fetchall()
        go(journal, [], "quince-jelly", owner="ann")
        with pytest.raises(JournalError, match="their text is in its -wal file"):
            journal.purge(owner="ann")
        other.rollback()
        assert journal.purge(owner="ann") == 0
        assert b"quince-jelly" not in stored_bytes(journal)


def test_many_runs_at_once_need_few_files(tmp_path):
    program = """
        import asyncio, resource, kotto
        from kotto.testing import Script

        async def main():
            barrier, journal = asyncio.Barrier(100), kotto.Journal("runs.db")
            async def meet(turn):
                await barrier.wait()
            using = [kotto.Config(model=Script(*["ok"] * 100)), kotto.Observer(meet)]
            await asyncio.gather(*(journal.chat(str(n), using).agen(str) for n in range(100)))
            print(len(journal.runs(status="done")))

        resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))
        asyncio.run(main())
    """
    write_files(tmp_path, {"program.py": program})
    done = command("python", "program.py", cwd=tmp_path)
    assert (done.stdout, done.stderr) == ("100\n", "")


@pytest.fixture
def earlier(project):
    """The program of a journal of format 1, whose last process died inside a tool."""
    shutil.copytree(Path(__file__).with_name("format-1"), project, dirs_exist_ok=True)
    return runpy.run_path(str(project / "program.py"))


def test_format_1_is_listed_whole(earlier):
    listed = {
        run.id: (run.status, run.usage.turns, [list(each.arguments.values()) for each in run.calls])
        for run in Journal("runs.db").runs()
    }
    assert listed == {f"chat-{n}": ("done", 2, []) for n in range(3)} | {
        "two é": ("paused", 2, [[3], [4]]),
        "decided": ("paused", 1, [[6]]),
        "nested": ("paused", 2, [[7]]),
        "result": ("paused", 1, [["Which?"]]),
        "failed": ("failed", 1, []),
        "crashed": ("interrupted", 1, []),
    }
    assert all(run.started < run.updated for run in Journal("runs.db").runs())


@pytest.mark.parametrize(
    ("id", "effects"),
    [
        ("two é", [("refund", 3), ("refund", 4)]),
        ("decided", [("refund", 5), ("refund", 6)]),
        ("nested", [("refund", 7)]),
        *((id, []) for id in ("result", "failed", "crashed")),
    ],
)
def test_a_run_of_format_1_goes_on(earlier, id, effects):
    journal, shop = Journal("runs.db"), earlier["Shop"]([])
    if id == "crashed":
        with pytest.raises(Paused, match="needs its outcome"):
            earlier["go"](journal, id, shop)
    before = journal._info_of(id)
    for each in before.calls:
        journal.decide(id, each.id, True if each.needs == "approval" else Returned("Yes."))
    assert (earlier["go"](journal, id, shop, "End.", "End."), shop.log) == ("End.", effects)
    after = journal._info_of(id)
    assert (after.status, after.calls, after.started) == ("done", (), before.started)
    assert after.usage.turns == before.usage.turns + 1 + (id == "nested")
    with pytest.raises(kotto.UsageError, match="earlier release"):
        journal.requests(id)


def test_format_1_gives_its_stored_values_and_can_be_purged(earlier):
    journal, chat = Journal("runs.db"), kotto.Chat()
    said = [earlier["go"](journal, f"chat-{n}", earlier["Shop"]([]), chat=chat) for n in range(3)]
    assert (said, len(chat.history)) == (["A0.", "A1.", "A2."], 18)
    assert journal.purge(before=datetime.max.replace(tzinfo=UTC)) == 5
    assert b"Message chat" not in stored_bytes(journal)


def test_format_1_is_left_to_an_earlier_release_that_holds_a_run(earlier):
    Path("runs.db-holds").mkdir()
    with FileLock("runs.db-holds/run"), pytest.raises(JournalError, match="earlier release"):
        Journal("runs.db").runs()
    assert len(Journal("runs.db").runs()) == 9
