"""Random histories of one run, checked against a ledger of what was shown, decided and run.

A history is a series of processes that each make the same call. Between them a person decides:
late, twice or with edits. Deploys change a default or an agent. Inside them come kills, cancels,
Ctrl-C, timeouts and outages, and siblings start in any order. The rules:

- Each effect uses up one decision on that very call: its place, agent, arguments and defaults. A
  tool that needs no approval has one free effect.
- Once the faults stop, the run ends. Every approval that still stands has then had its effect.
- The chat holds the exchange once.
"""

import asyncio
import importlib.util
import json
import random
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from unittest.mock import patch

import kotto
from kotto._engine.records.record import Record
from kotto.testing import Script, call

SOURCE = """
import asyncio

import kotto


class Desk:
    def __init__(self, process, site=()):
        self.process, self.site = process, site

    @kotto.use(confirm=True)
    def pay(self, order: int, cents: int, dry_run: bool = DEFAULT) -> None:
        self.process.act(self, order, cents=cents, dry_run=dry_run)

    @kotto.use(confirm=True, parallel=True)
    async def send(self, order: int, cents: int) -> None:
        self.process.act(self, order, cents=cents)
        await asyncio.sleep(0)

    @kotto.use
    def note(self, order: int) -> None:
        self.process.act(self, order)

    @kotto.use(timeout=0.02)
    def slow(self, order: int) -> None:
        self.process.act(self, order, stalls=True)

    @kotto.use(timeout=0.02)
    async def hang(self, order: int) -> None:
        self.process.act(self, order)
        if self.process.is_slow():
            await asyncio.Event().wait()

    @kotto.use(idempotent=True, parallel=True)
    def delegate(self, plan: int) -> str:
        try:
            return kotto.gen(str, str(plan), using=[type(self)(self.process, self.site)])
        except kotto.Paused:
            return "The tool has caught the pause."

    @kotto.use(idempotent=True)
    async def fan_out(self, plan: int) -> list[str]:
        async def one(name):
            for _ in range(self.process.dice.randrange(4)):
                await asyncio.sleep(0)
            using = [type(self)(self.process, (*self.site, name)), kotto.Label(name)]
            return await kotto.agen(str, str(plan), using=using)

        return await asyncio.gather(one("staging"), one("production"))

    @kotto.use(idempotent=True)
    def hand_over(self) -> None:
        raise kotto.Handoff(Manager(self.process, self.site))


class Annex(Desk):
    pass


class Manager(Desk):
    pass
"""
CONFIRMED = ("pay", "send")
RETRIED = ("slow", "hang", "delegate", "fan_out")
"""The model makes a failed call to one of these once more, as a real one would."""


class Broken(AssertionError):
    """A history has broken a rule."""


class Killed(BaseException):
    pass


def load_releases(folder):
    """Return the agents' module twice: a deploy has changed a default."""
    modules = []
    for default in (True, False):
        (file := folder / f"desk_{default}.py").write_text(SOURCE.replace("DEFAULT", str(default)))
        spec = importlib.util.spec_from_file_location(file.stem, file)
        modules.append(module := importlib.util.module_from_spec(spec))
        sys.modules[file.stem] = module
        spec.loader.exec_module(module)
    return modules


class Ledger:
    def __init__(self):
        self.effects = Counter()
        self.grants = {}
        """For each call, by place and order: what the last decision on it allows."""
        self.seen = set()
        self.faults = []

    def show(self, question):
        """A new question on a call means that no earlier decision on it stands."""
        if (shown := (question.id, question.needs)) not in self.seen:
            self.seen.add(shown)
            self.grants.pop(key_of(question), None)

    def grant(self, question, verdict):
        if verdict is True or isinstance(verdict, kotto.Edited):
            arguments = question.arguments if verdict is True else verdict.arguments
            self.grants[key_of(question)] = question.agent, question.defaults | arguments

    def act(self, agent, order, values):
        key, done = (agent.site, order), (type(agent).__name__, {"order": order, **values})
        allowed, is_free = self.grants.pop(key, None), not (values or self.effects[key])
        if done != allowed and not is_free:
            self.faults.append(f"at {key}, {done} ran, and {allowed} had been decided")
        self.effects[key] += 1


def key_of(question):
    labels = tuple(step for step in question.path if "(" not in step)
    return labels, question.arguments["order"]


class Process:
    """One making of the call. At its `at`th point the fault strikes."""

    def __init__(self, history, fault):
        self.history, self.fault = history, fault
        self.dice = random.Random(history.dice.random())
        self.at, self.points = self.dice.randrange(14), count()
        self.is_dead, self.has_returned = False, threading.Event()
        self.cancel = None

    def point(self, *, asks=False):
        if self.fault and next(self.points) >= self.at:
            is_main = threading.current_thread() is threading.main_thread()
            if self.fault == "outage" and asks:
                raise self._strike(kotto.ServerError("down"))
            if self.fault == "ctrl-c" and is_main:
                raise self._strike(KeyboardInterrupt())
            if self.fault == "cancel":
                self._strike(self.cancel())
            if self.fault == "kill":
                self.is_dead = self._strike(True)
        if self.is_dead and not asks:
            raise Killed

    def _strike(self, what):
        self.history.counts[self.fault] += self.fault is not None
        self.fault = None
        return what

    def act(self, agent, order, stalls=False, **values):
        self.point()
        self.history.ledger.act(agent, order, values)
        if stalls and self.is_slow():
            self.has_returned.wait(0.03)
        self.point()

    def is_slow(self):
        slow = self.history.is_stormy and self.dice.random() < 0.5
        self.history.counts["timeout"] += slow
        return slow

    def reply(self, request):
        self.point(asks=True)
        said = [m for m in request.messages if m.role != "system"]
        turns = self.history.plans[int(said[0].text)]
        failed = {m.call_id for m in said if m.failed and m.status != "declined"}
        done, again = 0, []
        for message in (m for m in said if m.calls):
            repeats = [c for c in message.calls if c.id in failed and c.name in RETRIED]
            done, again = (done, []) if again else (done + 1, repeats)
        if again:
            return [kotto.Call("", each.name, each.arguments) for each in again]
        return turns[done] if done < len(turns) else "Done."


class History:
    def __init__(self, seed, releases, journal, counts):
        self.dice, self.id, self.counts = random.Random(seed), str(seed), counts
        self.releases, self.release, self.agent = releases, releases[0], "Desk"
        self.journal = journal if self.dice.random() < 0.7 else None
        self.paused, self.decisions = None, {}
        self.ledger, self.chat = Ledger(), kotto.Chat()
        self.inbox, self.sent = {}, []
        self.is_stormy = True
        self.plans, self._orders = [], count(1)
        self._plan(depth=0)

    def _plan(self, depth):
        number, dice = len(self.plans), self.dice
        self.plans.append(turns := [])
        names = ["pay"] * 4 + ["send", "send", "note", "note", "slow", "hang"]
        names += ["delegate", "delegate", "fan_out", "fan_out"] * (depth < 2) * (2 - depth)
        for _ in range(dice.randint(1, 2 if depth == 0 else 1)):
            turns.append(turn := [])
            for name in dice.choices(names, k=dice.randint(1, 2)):
                if name in ("delegate", "fan_out"):
                    turn.append(call(name, plan=self._plan(depth + 1)))
                else:
                    more = {"cents": 100} if name in CONFIRMED else {}
                    turn.append(call(name, order=next(self._orders), **more))
        if dice.random() < 0.2:
            turns.insert(dice.randrange(len(turns)), [call("hand_over")])
        return number

    def play(self):
        for number in range(200):
            self.is_stormy = number < 6
            if self._make_the_call():
                break
            self._decide()
            if self.is_stormy and self.dice.random() < 0.2:
                self._deploy()
        else:
            self.ledger.faults.append("the run did not end")
        faults, ledger = self.ledger.faults, self.ledger
        faults += [f"at {key}, {what} never ran" for key, what in ledger.grants.items()]
        if [m.text for m in self.chat.history if m.text in ("0", "Done.")] != ["0", "Done."]:
            faults.append("the chat does not hold the exchange once")
        self.counts["effects"] += ledger.effects.total()
        if faults:
            raise Broken(f"History {self.id}: {faults[0]}")

    def _make_the_call(self):
        """Return whether the run has ended."""
        dice, can_go_on = self.dice, self.journal or self.paused
        faults = ["outage", "cancel", "ctrl-c", None, *["kill", "kill"] * bool(self.journal)]
        fault = dice.choice(faults) if self.is_stormy and can_go_on else None
        is_async = fault == "cancel" or (fault != "ctrl-c" and dice.random() < 0.5)
        process = Process(self, fault)
        approve = None if self.journal and dice.random() < 0.5 else _pause
        config = kotto.Config(model=Script(*[process.reply] * 300), approve=approve)
        using = [getattr(self.release, self.agent)(process), config]
        using += [kotto.Listener(lambda _: process.point())] * (dice.random() < 0.3)
        using += [self.journal.run(self.id)] if self.journal else []
        using += [self.paused.resume(self.decisions)] if self.paused else []

        async def main():
            task = asyncio.ensure_future(self.chat.agen(str, "0", using=using))
            loop = asyncio.get_running_loop()
            process.cancel = lambda: loop.is_closed() or loop.call_soon_threadsafe(task.cancel)
            await task

        self.counts["calls"] += 1
        try:
            with _dying_with(process):
                asyncio.run(main()) if is_async else self.chat.gen(str, "0", using=using)
        except kotto.Paused as paused:
            if not process.is_dead:
                self._show(paused)
        except kotto.RunBusyError:
            time.sleep(0.01)
        except (kotto.ServerError, KeyboardInterrupt, asyncio.CancelledError, Killed):
            pass
        except kotto.ResumeError as error:
            if "are not valid, so the call still waits" not in str(error):
                raise Broken(f"History {self.id}: {error}") from error
            self.decisions = {id: v for id, v in self.decisions.items() if not _is_invalid(v)}
        else:
            return not process.is_dead
        finally:
            process.has_returned.set()
            if process.is_dead:
                self.chat = kotto.Chat()
        return False

    def _show(self, paused):
        for question in paused.calls:
            self.ledger.show(question)
            self.inbox[question.id, question.needs] = question
        if not self.journal:
            self.paused, self.decisions = kotto.Paused.from_json(paused.to_json()), {}

    def _decide(self):
        dice = self.dice
        if self.is_stormy and self.sent and self._deliver(*dice.choice(self.sent)):
            self.counts["repeats taken"] += 1
        for key, question in list(self.inbox.items()):
            if self.is_stormy and dice.random() < 0.3:
                continue  # It is decided late, perhaps when it has been withdrawn.
            del self.inbox[key]
            verdict = self._verdict(question)
            if self._deliver(question.id, verdict) and not _is_invalid(verdict):
                self.counts["edits" if isinstance(verdict, kotto.Edited) else "decisions"] += 1
                self.ledger.grant(question, verdict)
                self.sent.append((question.id, verdict))

    def _verdict(self, question):
        if question.needs == "outcome":
            happened = self.ledger.effects[key_of(question)]
            return self.dice.choice([kotto.Returned(None)] * 3 * bool(happened) + [True, False])
        edits = [{"cents": 7}, *[{"cents": "many"}] * self.is_stormy] * (question.name in CONFIRMED)
        edited = [kotto.Edited(question.arguments | each) for each in edits]
        return self.dice.choice([*[True] * 6, False, *edited])

    def _deliver(self, id, verdict):
        """Return whether the decision was taken."""
        try:
            if self.journal:
                self.journal.decide(self.id, id, verdict)
                return True
            if id in self.decisions:
                return False
            self.paused.resume(self.decisions | {id: verdict})
            self.decisions[id] = verdict
            return True
        except (kotto.UsageError, kotto.RunBusyError):
            return False

    def _deploy(self):
        self.counts["deploys"] += 1
        if self.dice.random() < 0.5:
            self.release = self.releases[self.release is self.releases[0]]
        else:
            self.agent = "Annex" if self.agent == "Desk" else "Desk"


def _pause(name, arguments):
    raise kotto.Pause


def _is_invalid(verdict):
    return isinstance(verdict, kotto.Edited) and "many" in json.dumps(verdict.arguments)


@contextmanager
def _dying_with(process):
    """Let a kill strike around each commit. After it, the process stores nothing more."""
    start = Record.__init__

    def init(self, *arguments, **options):
        start(self, *arguments, **options)
        commit, close = self.commit, self.close

        def commit_if_alive():
            with suppress(Killed):
                if process.fault == "kill":
                    process.point()
            if not process.is_dead:
                commit()

        self.commit = commit_if_alive
        self.close = lambda status=None: close(None if process.is_dead else status)

    with ExitStack() as stack:
        if process.fault == "kill":
            stack.enter_context(patch.object(Record, "__init__", init))
        yield


def play_histories(seeds, releases, folder):
    """Return counts of what happened, or raise `Broken`."""
    counts, journal = Counter(), kotto.Journal(folder / "runs.db")
    for seed in seeds:
        History(seed, releases, journal, counts).play()
    return counts
