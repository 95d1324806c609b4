"""What only a journal on a server has to bear."""

import os
import traceback
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import psycopg
import pytest

import kotto
from kotto import Config, Journal, JournalError, Paused, RunBusyError
from kotto._journal.stores import connections
from kotto._journal.stores import postgres as store
from kotto.testing import Script, call
from support.bank import Bank
from support.cluster import free_port, until
from support.kept import CHARGE, REFUND, go
from support.postgres import PASSWORD, sql
from support.process import command, write_files
from support.shop import Doer

EXPIRE = "UPDATE kotto_leases SET expires = now() - interval '1 second'"


@pytest.fixture
def location(postgres):
    return postgres.new_schema()


def on(kind, action):
    return kotto.Listener(lambda event: action() if event.type == kind else None)


def test_many_processes_may_make_the_tables_at_once(location):
    stores = [store.PostgresStore(location) for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda each: each.read("SELECT version FROM {format}"), stores))
    assert found == [[(2,)]] * 8


def test_rights_on_rows_are_enough_once_the_tables_are_there(postgres, location):
    [(name,)] = sql(location, "SELECT current_schema()")
    sql(
        location,
        f"CREATE ROLE {name} LOGIN PASSWORD 'sloe'; GRANT USAGE ON SCHEMA {name} TO {name}",
    )
    limited = Journal(location.replace(f"kotto:{PASSWORD}", f"{name}:sloe"))
    with pytest.raises(JournalError, match="may create tables"):
        limited.runs()
    Journal(location).runs()
    sql(location, f"GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA {name} TO {name}")
    chat = limited.chat("c", Bank(), Config(model=Script(REFUND, "Done.")), owner="ann")
    with pytest.raises(Paused) as caught:
        chat.gen(str, "Go.", using=[limited.run("m")])
    limited.decide("m", caught.value.calls[0].id, True)
    assert (chat.resume("m", str), limited.purge(owner="ann")) == ("Done.", 1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda url: url.replace(PASSWORD, "wrong-quince"), "password authentication failed"),
        (lambda url: f"{url}&password=wrong-quince", "password authentication failed"),
        (lambda url: f"{url}&port={free_port()}", "server is running"),
        (lambda url: f"{url}&dbname=absent", '"absent" does not exist'),
        (lambda url: f"{url}_absent", "Create the schema"),
        (lambda url: f"{url}%20-cdefault_transaction_read_only%3Don", "replica"),
    ],
)
def test_a_server_that_cannot_be_used_is_named_without_the_password(location, change, cause):
    journal, bank = Journal(change(location)), Bank()
    with pytest.raises(JournalError, match=cause) as caught:
        go(journal, bank, CHARGE)
    shown = "".join(traceback.format_exception(caught.value)) + repr([journal, journal.run("a")])
    assert (bank.log, "127.0.0.1" in shown, "quince" in shown) == ([], True, False)


def test_a_replica_can_be_read(journal, location):
    go(journal, Bank(), "done")
    replica = Journal(f"{location}%20-cdefault_transaction_read_only%3Don")
    assert (replica.runs(), replica.requests("t-1")) == (journal.runs(), journal.requests("t-1"))
    with pytest.raises(JournalError, match="replica"):
        go(replica, Bank(), id="t-2")


def test_a_newer_format_is_left_alone(journal, location):
    go(journal, Bank(), "done")
    sql(location, "UPDATE kotto_format SET version = 3")
    with pytest.raises(JournalError, match=r"has format 3.*Upgrade"):
        Journal(f"{location}&application_name=older").runs()


def test_a_full_disk_starts_no_tool_and_loses_nothing_stored(journal, location):
    def fill():
        sql(
            location,
            "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS"
            " 'BEGIN RAISE disk_full; END';"
            " CREATE TRIGGER refuse BEFORE INSERT ON kotto_events EXECUTE FUNCTION refuse()",
        )

    with pytest.raises(JournalError, match="Free some space"):
        go(journal, bank := Bank(), CHARGE, using=on("reply", fill))
    assert bank.log == []
    sql(location, "DROP TRIGGER refuse ON kotto_events")
    assert (go(journal, bank, "done"), bank.log) == ("done", [("charge", 5)])


def test_every_answer_of_the_server_may_be_lost_once(journal, monkeypatch):
    def losing(statement, values, db):
        rows = execute(statement, values, db)
        if db.info.transaction_status == psycopg.pq.TransactionStatus.IDLE and next(is_lost):
            raise psycopg.OperationalError("the connection is lost")
        return rows

    execute, is_lost, bank = store._execute, cycle([True, False]), Bank()
    chat = journal.chat("c", bank, Config(model=Script(CHARGE, REFUND, "Done.")), owner="ann")
    monkeypatch.setattr(store, "_execute", losing)
    monkeypatch.setattr(connections, "_PAUSE", 0)
    with pytest.raises(Paused) as caught:
        chat.gen(str, "Go.", using=[journal.run("m")])
    journal.decide("m", caught.value.calls[0].id, True)
    assert (chat.resume("m", str), bank.log) == ("Done.", [("charge", 5), ("refund", 900)])
    assert [each.text for each in chat.history].count("Go.") == 1
    assert (journal.runs()[0].usage.turns, journal.purge(owner="ann")) == (3, 1)


def test_a_run_outlasts_a_restart_of_the_server(journal, postgres):
    def crash():
        postgres.stop()
        started.append(pool.submit(postgres.start))
        return "acted"

    started = []
    with ThreadPoolExecutor(1) as pool:
        assert go(journal, Doer(crash), call("act"), "done") == "done"
    assert len(started) == 1


def test_no_tool_starts_while_the_server_is_down(journal, postgres, location, monkeypatch):
    def stop():
        monkeypatch.setattr(connections, "PATIENCE", 0.3)
        postgres.stop()

    try:
        with pytest.raises(JournalError, match="server is running"):
            go(journal, bank := Bank(), CHARGE, using=on("reply", stop))
    finally:
        monkeypatch.undo()
        postgres.start()
    assert bank.log == []
    sql(location, EXPIRE)
    assert (go(journal, bank, "done"), bank.log) == ("done", [("charge", 5)])


def test_a_queue_for_connections_is_waited_for_while_it_moves(location, monkeypatch):
    monkeypatch.setattr(connections, "PATIENCE", 2)
    monkeypatch.setattr(connections, "_POOL_SIZE", 1)
    slow = store.PostgresStore(location)
    with ThreadPoolExecutor(50) as pool:
        assert len(list(pool.map(slow.read, ["SELECT pg_sleep(0.05)"] * 50))) == 50


def test_a_locked_table_is_not_waited_for_for_ever(journal, location, monkeypatch):
    go(journal, [], "ok")
    monkeypatch.setattr(connections, "PATIENCE", 0.3)
    with psycopg.connect(location) as other:
        other.execute("LOCK kotto_runs")
        with pytest.raises(JournalError, match="did not answer in time"):
            journal.runs()


@pytest.mark.parametrize("taken", ["run", "chat"])
def test_a_holder_that_was_taken_over_starts_no_tool(journal, location, monkeypatch, taken):
    def take_over():
        sql(location, EXPIRE)
        assert [run.status for run in journal.runs()] == ["interrupted"]
        other = journal.chat("c", bank, Config(model=Script("By another.")))
        with ThreadPoolExecutor(1) as pool:
            go_on = (other.resume, "m", str) if taken == "run" else (other.gen, str, "Next.")
            pool.submit(*go_on).result()

    monkeypatch.setattr(store, "_RENEW", "SELECT 1")
    chat = journal.chat("c", bank := Bank(), Config(model=Script(CHARGE, "By the first.")))
    with pytest.raises(RunBusyError, match="no longer holds"):
        chat.gen(str, "Go.", using=[journal.run("m"), on("reply", take_over)])
    assert bank.log == [("charge", 5)] * (taken == "run")
    assert chat.history[-1].text == "By another."


def test_a_holder_that_froze_during_a_commit_asks_again(journal, location, monkeypatch):
    def freezing(statement, values, db):
        rows = execute(statement, values, db)
        if "call_started" in values.get("new_events", "") and not clock[0]:
            clock[0] = 60
            sql(location, "UPDATE kotto_leases SET holder = 'another'")
        return rows

    execute, clock = store._execute, [0]
    monkeypatch.setattr(store, "_execute", freezing)
    monkeypatch.setattr(store, "_now", lambda: clock[0])
    with pytest.raises(RunBusyError):
        go(journal, bank := Bank(), CHARGE)
    assert (clock, bank.log) == ([60], [])


def test_a_lease_is_renewed_while_a_tool_runs(journal, location, monkeypatch):
    def wait():
        first = sql(location, "SELECT expires FROM kotto_leases")
        until(lambda: sql(location, "SELECT expires FROM kotto_leases") > first)
        return "renewed"

    monkeypatch.setattr(store, "LEASE", 0.4)
    go(journal, Doer(wait), call("act"), "done")
    assert [e.result for e in journal.events("t-1") if e.type == "call_finished"] == ['"renewed"']
    assert sql(location, "SELECT * FROM kotto_leases") == []


def test_nothing_is_left_in_a_session_that_a_pooler_would_hand_on(journal, monkeypatch):
    def checked(self, work, arrived):
        def then_look(db):
            result = work(db)
            assert db.info.transaction_status == psycopg.pq.TransactionStatus.IDLE
            assert db.execute(state).fetchall() == []
            return result

        return attempt(self, then_look, arrived)

    state = (
        "SELECT name FROM pg_prepared_statements UNION SELECT name FROM pg_settings WHERE source ="
        " 'session' AND setting <> reset_val UNION SELECT mode FROM pg_locks"
        " WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
    )
    attempt = connections.Connections._attempt
    monkeypatch.setattr(connections.Connections, "_attempt", checked)
    go(journal, Bank(), *[CHARGE] * 4, "done", owner="ann")
    assert journal.purge(owner="ann") == 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_has_connections_of_its_own(journal):
    session = journal._store.read("SELECT pg_backend_pid()")
    if not (child := os.fork()):
        try:
            go(journal, [], "ok")
            os._exit(journal._store.read("SELECT pg_backend_pid()") == session)
        finally:
            os._exit(2)
    assert (os.waitpid(child, 0)[1], len(journal.runs())) == (0, 1)


def test_a_program_exits_quietly_and_may_write_until_then(location, tmp_path):
    program = f"""
        import atexit
        atexit.register(lambda: chat.user("Last."))
        import kotto
        chat = kotto.Journal({location!r}).chat("c")
        chat.user("First.")
    """
    write_files(tmp_path, {"program.py": program})
    assert command("python", "program.py", cwd=tmp_path).stderr == ""
    assert [each.text for each in Journal(location).chat("c").history] == ["First.", "Last."]
