"""`kotto runs` and `kotto purge`, on both stores."""

import json
import sys

import pytest

import kotto
from kotto._cli import kept
from kotto._cli.main import main
from kotto.testing import call
from support.bank import Bank
from support.kept import CHARGE, go


@pytest.fixture
def run(location, monkeypatch, capsys):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["kotto", *words])
        with pytest.raises(SystemExit) as caught:
            main()
        out, err = capsys.readouterr()
        return out if not caught.value.code else (caught.value.code, err)

    monkeypatch.setenv("KOTTO_JOURNAL", location)
    monkeypatch.setattr("gc.freeze", lambda: None)
    return run


@pytest.fixture(autouse=True)
def some_runs(journal):
    go(journal, Bank(), CHARGE, "Charged\x1b[2J.", id="日本", owner="ann")
    with pytest.raises(kotto.Paused):
        go(journal, Bank(), [call("refund", cents=n) for n in (1, 2)], id="waits", owner="bob")


def test_the_list_is_filtered(run, monkeypatch):
    def ids(*flags):
        return [each["id"] for each in json.loads(run("runs", "--output-format", "json", *flags))]

    assert (ids(), ids("--limit", "1")) == (["日本", "waits"], ["waits"])
    assert (ids("--owner", "ann"), ids("--status", "paused")) == (["日本"], ["waits"])
    assert (len(ids("--since", "1.5h")), ids("--since", "2999-01-01")) == (2, [])
    head, first, second, third = run("runs").splitlines()
    assert head.split() == ["ID", "STATUS", "AGENT", "UPDATED", "OWNER", "WAITING"]
    assert (first.index("done") + 2, second.index("paused")) == (head.index("STATUS"),) * 2
    assert third.index("call_2 refund: approval") == head.index("WAITING")
    monkeypatch.setattr(kept, "_AT_A_TERMINAL", 1)
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "日本" not in run("runs") and "日本" in run("runs", "--limit", "2")


def test_one_run_and_its_requests_are_shown(run, journal):
    shown = json.loads(run("runs", "waits", "--output-format", "json"))
    assert (shown["calls"][1]["arguments"], shown["usage"]["turns"]) == ({"cents": 2}, 1)
    assert [each["type"] for each in shown["events"]] == [e.type for e in journal.events("waits")]
    text, request = run("runs", "日本", "--request", "2"), journal.requests("日本")[1]
    assert request.system in text and "[tool refund]" in text
    assert 'call_1: charge {"cents": 5}\n\n[result of call_1]\n"charged"' in text
    data = json.loads(run("runs", "日本", "--request", "2", "--output-format", "json"))
    assert (data["system"], len(data["messages"])) == (request.system, len(request.messages))
    status, said = run("runs", "日本", "--request", "3")
    assert (status, "from 1 to 2" in said) == (2, True)


def test_purge_says_how_many_runs_went(run, journal):
    assert run("purge", "--before", "1d").startswith("Removed 0 runs from ")
    assert run("purge", "--before", "0s").startswith("Removed 1 run from ")
    assert "quince" not in run("purge", "--owner", "bob")
    assert journal.runs() == []


def test_a_printed_command_has_no_password(location):
    assert kept.journal_flag(location) == ["--journal", "URL" if "@" in location else location]
    assert kept.journal_flag("postgresql://app@db:5432/shop")[1] != "URL"
