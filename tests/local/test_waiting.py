"""The engine's threads on a busy machine, and the line that shows it is working."""

import asyncio
import io
import os
import sys

import pytest

from kotto._providers.local import status, threads


@pytest.mark.parametrize(
    ("cores", "busy", "wanted"),
    [(1, 3, 1), (2, 0, 2), (2, 1, 1), (2, 6, 1), (16, 0, 16), (16, 2, 8), (16, 12, 4), (16, 40, 1)],
)
def test_each_thread_gets_a_core_to_itself(cores, busy, wanted):
    def fair_share(count):
        return count * min(1, cores / (count + busy))

    assert threads.count_threads(cores, fair_share) == wanted


def test_the_trial_cannot_be_given_more_cores_than_it_has_threads():
    assert 0 < threads.measure_cores(1) < 1.5


@pytest.mark.parametrize(
    ("given", "setting", "wanted"),
    [
        (4, {}, None),
        (1, {}, "1"),
        (1, {"RAYON_NUM_THREADS": "3"}, "3"),
        (1, {"CANDLE_NUM_THREADS": "3"}, None),
    ],
)
def test_only_a_busy_machine_without_a_setting_is_limited(monkeypatch, given, setting, wanted):
    monkeypatch.setattr(os, "environ", dict(setting))
    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    monkeypatch.setattr(threads, "measure_cores", lambda count: given)
    threads.limit_threads()
    assert os.environ.get("RAYON_NUM_THREADS") == wanted


class Screen(io.StringIO):
    terminal = True

    def isatty(self):
        return self.terminal


def watch(monkeypatch, screen):
    async def work():
        line = status.Status("Small")
        for activity in ("loading", "writing: token 3"):
            line.show(activity)
            await asyncio.sleep(0.01)
        line.hide()
        await asyncio.sleep(0.01)

    monkeypatch.setattr(status, "_TICK", 0.001)
    monkeypatch.setattr(sys, "stderr", screen)
    asyncio.run(work())
    return screen.getvalue()


def test_a_terminal_shows_the_work_and_is_left_clean(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "__stderr__", screen := Screen())
    shown = watch(monkeypatch, screen)
    assert "Small is loading (" in shown
    assert "Small is writing: token 3 (" in shown
    assert shown.endswith("\r\x1b[K")
    assert "\n" not in shown


@pytest.mark.parametrize("kind", ["file", "dumb", "redirected"])
def test_nothing_is_drawn_elsewhere(monkeypatch, kind):
    screen = Screen()
    screen.terminal = kind != "file"
    monkeypatch.setenv("TERM", "dumb" if kind == "dumb" else "xterm")
    monkeypatch.setattr(sys, "__stderr__", Screen() if kind == "redirected" else screen)
    assert watch(monkeypatch, screen) == ""
