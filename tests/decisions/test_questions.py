"""A decision answers one question, about one call, on one agent."""

import runpy
import sys
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Annotated

import pytest
from pydantic import AfterValidator

import kotto
from kotto import Config, Edited, Feedback, Label, Paused, Tool
from kotto.testing import Script, call
from support.bank import Bank, wait_for_manager
from support.process import write_files

REFUND = call("refund", cents=900)


def test_a_waiting_call_names_its_agent_path_and_defaults(keeper):
    (asked,) = keeper.waits([Bank(), Label("front")], call("consult", question="May I?"), REFUND)
    assert (asked.agent, asked.defaults) == ("Bank", {"dry_run": False})
    assert asked.path == ("front", 'consult(question="May I?")')


def test_each_question_of_a_call_has_an_id_of_its_own(keeper):
    def sign():
        raise kotto.Pause

    tool, asked = Tool("sign", "", {}, sign, confirm=True), []
    for replies in ([call("sign")], [], []):
        asked += keeper.waits(tool, *replies)
        for earlier in asked[:-1]:
            with pytest.raises(kotto.UsageError, match="decided already"):
                keeper.decide(earlier, True)
        keeper.decide(asked[-1], True)
    assert [each.needs for each in asked] == ["approval", "result", "result"]


def test_a_model_cannot_give_a_call_the_id_of_a_question(keeper):
    (asked,) = keeper.waits(Bank(), kotto.Call("a~2", "refund", '{"cents": 1}'))
    assert "~" not in asked.id


def test_an_edited_call_runs_as_edited_and_the_model_is_told(keeper):
    (asked,) = keeper.waits(Bank(), REFUND)
    keeper.decide(asked, Edited({"cents": "500"}))
    keeper.go(bank := Bank(), "done")
    told = next(each.text for each in keeper.model.requests[0].messages if each.role == "tool")
    assert (bank.log, '{"cents":500}' in told.replace(" ", "")) == (
        [("refund", 500)],
        True,
    )


def test_an_invalid_edit_leaves_the_call_waiting(keeper):
    (asked,) = keeper.waits(Bank(), REFUND)
    keeper.decide(asked, Edited({"cents": "lots"}))
    with pytest.raises(kotto.ResumeError, match=r"(?s)still waits.*cents"):
        keeper.go(bank := Bank())
    keeper.decide(asked, True)
    assert (keeper.go(bank, "done"), bank.log) == ("done", [("refund", 900)])


def test_a_question_keeps_its_id_when_the_run_goes_on_after_an_invalid_edit(kept):
    (asked,) = kept.waits(Bank(), REFUND)
    kept.decide(asked, Edited({"cents": "lots"}))
    with pytest.raises(kotto.ResumeError):
        kept.go(Bank())
    assert kept.waits(Bank()) == (asked,)


def test_resuming_with_nobody_to_ask_logs_nothing_for_the_calls_that_still_wait(kept, journal):
    first, *rest = kept.waits(Bank(), [call("refund", cents=n) for n in range(5)])
    kept.decide(first, True)
    assert kept.waits(Bank()) == tuple(rest)
    (run,) = journal.runs()
    assert [each.type for each in journal.events(run.id)].count("approval_needed") == 5


@pytest.mark.parametrize("arguments", [[5], "cents=5", {1: 5}])
def test_an_edit_must_name_its_arguments(keeper, arguments):
    (asked,) = keeper.waits(Bank(), REFUND)
    with pytest.raises(kotto.UsageError, match="by name"):
        keeper.decide(asked, Edited(arguments))


@pytest.mark.parametrize(
    "approve", [lambda _, given: Edited({"cents": 3}), lambda _, given: not given.update(cents=3)]
)
def test_approve_can_edit(approve):
    config, bank = Config(model=Script(REFUND, "done"), approve=approve), Bank()
    kotto.gen(str, using=[bank, config])
    with kotto.enable(config):
        kotto.tools(bank.refund)[0].call({"cents": 900})
    assert bank.log == [("refund", 3)] * 2


def test_an_invalid_edit_by_approve_runs_nothing():
    config = Config(model=Script(REFUND), approve=lambda *_: Edited({}))
    with pytest.raises(kotto.UsageError, match="cents"):
        kotto.gen(str, using=[bank := Bank(), config])
    assert bank.log == []


def test_one_paused_object_is_one_run():
    config = Config(model=Script([REFUND, call("refund", cents=2)], "ok"), approve=wait_for_manager)
    with pytest.raises(Paused) as first:
        kotto.gen(str, using=[bank := Bank(), config])
    one, other = (each.id for each in first.value.calls)
    with pytest.raises(Paused) as second:
        kotto.gen(str, using=[bank, config, first.value.resume({one: True})])
    with pytest.raises(kotto.UsageError, match="decided already"):
        first.value.resume({one: False})
    for resumed in (
        second.value.resume({other: True}),
        first.value.resume({one: True, other: True}),
    ):
        assert kotto.gen(str, using=[bank, config, resumed]) == "ok"
    assert bank.log == [("refund", 900), ("refund", 2)]


class Branch(Bank):
    pass


def test_a_call_is_asked_about_again_on_another_agent(keeper):
    (first,) = keeper.waits(Bank(), REFUND)
    keeper.decide(first, True)
    (second,) = keeper.waits(branch := Branch())
    assert (second.agent, second.id == first.id, branch.log) == ("Branch", False, [])
    keeper.decide(second, True)
    assert (keeper.go(branch, "done"), branch.log) == ("done", [("refund", 900)])


@pytest.mark.parametrize("interruptions", [1, 2])
def test_a_question_keeps_its_meaning_though_a_new_approver_was_interrupted(kept, interruptions):
    def interrupt(event):
        if isinstance(event, kotto.events.RunStarted):
            raise KeyboardInterrupt

    (shown,) = kept.waits([Bank(), Config(approve=None)], REFUND)
    for _ in range(interruptions):
        with pytest.raises(KeyboardInterrupt):
            kept.go([Bank(), kotto.Listener(interrupt)])
    (asked,) = kept.waits(Branch())
    assert (asked.agent, asked.id == shown.id) == ("Branch", False)
    with pytest.raises(kotto.UsageError):
        kept.decide(shown, True)


PURGE = '''
import kotto
from pydantic import Field
from limits import DAYS

ran = []

@kotto.use(confirm=True)
def purge(
    table: str, days: int = DAYS * 2, keep: int = Field(DAYS, description="Rows."), dry: bool = True
):
    """Remove old rows."""
    ran.append(table)
'''


@pytest.mark.parametrize(
    ("old", "new", "asks_again"),
    [
        ("dry: bool = True", "dry: bool = False", True),
        (", dry: bool = True", "", True),
        ("DAYS * 2", "DAYS * 3", True),
        ("DAYS = 30", "DAYS = 1", True),
        ("Rows.", "The rows to keep.", False),
        ("Remove old rows.", "Delete rows.", False),
    ],
)
def test_a_deploy_that_changes_a_default_voids_the_approval(
    kept, project, monkeypatch, old, new, asks_again
):
    def deploy(name, change):
        files = {"app.py": PURGE, "limits.py": "DAYS = 30"}
        write_files(project / name, {file: change(text) for file, text in files.items()})
        with monkeypatch.context() as patch:
            patch.syspath_prepend(project / name)
            patch.delitem(sys.modules, "limits", raising=False)
            app = runpy.run_path(str(project / name / "app.py"), run_name=name)
            return kotto.tools(app["purge"])[0], app["ran"]

    (asked,) = kept.waits(deploy("before", str)[0], call("purge", table="a"))
    assert asked.defaults == {"days": "<computed>", "keep": "<computed>", "dry": True}
    kept.decide(asked, True)
    purge, ran = deploy("after", lambda text: text.replace(old, new))
    kept.waits(purge) if asks_again else kept.go(purge, "done")
    assert ran == ([] if asks_again else ["a"])


TICKS = count()


def resolve(when):
    return f"at {next(TICKS)}" if when == "now" else when


class Clock:
    @kotto.use(confirm=True)
    def ring(self, when: Annotated[str, AfterValidator(resolve)]) -> None:
        self.rang = when


def test_a_validator_that_reads_the_clock_gives_what_was_shown(keeper):
    (asked,) = keeper.waits(Clock(), call("ring", when="now"))
    keeper.decide(asked, True)
    keeper.go(clock := Clock(), "done")
    assert clock.rang == asked.arguments["when"]


@dataclass
class Job:
    service: str


class Misspelt(kotto.Prompt[Job, str]):
    """Plese repair {{service}}."""


class Reworded(kotto.Prompt[Job, str]):
    """Kindly see to {{service}}."""


def test_rewording_a_typed_prompt_strands_no_run(kept):
    with pytest.raises(Paused) as caught:
        Misspelt().run(Job("api"), using=[bank := Bank(), kept.using(REFUND)])
    kept.decide(caught.value.calls[0], True)
    with pytest.raises(kotto.ResumeError, match="other inputs"):
        Reworded().run(Job("web"), using=[bank, kept.using()])
    Reworded().run(Job("api"), using=[bank, kept.using(call("result", value="ok"))])
    assert bank.log == [("refund", 900)]


@pytest.mark.parametrize("verdict", [False, Feedback("Not today."), Edited({"cents": 1})])
def test_an_answer_beside_a_call_that_went_otherwise_is_not_taken(verdict):
    model = Script([REFUND, call("result", value="Paid.")], "Not so.")
    assert (
        kotto.gen(str, using=[Bank(), Config(model=model, approve=lambda *_: verdict)]) == "Not so."
    )
    assert "try another" not in " ".join(each.text for each in model.requests[-1].messages)


def test_a_call_that_waits_is_told_as_waiting(journal):
    chat = kotto.Chat(
        Bank(), Config(model=(model := Script(call("charge", cents=1), REFUND, "Hi")))
    )
    with pytest.raises(Paused):
        chat.gen(str, "Refund me.", using=[journal.run("t")])
    chat.gen(str, "Well?")
    told = next(each.text for each in model.requests[-1].messages if each.name == "refund")
    assert (told.startswith("refund is waiting"), "try another" in told) == (True, False)


def test_a_call_behind_a_waiting_one_is_told_as_waiting_too(journal):
    chat = journal.chat("c", Bank(), Config(model=Script([REFUND, call("charge", cents=1)])))
    with pytest.raises(Paused):
        chat.gen(str, "Go.")
    assert [each.status for each in chat.history if each.role == "tool"] == ["waiting"] * 2


def test_one_pause_lists_the_calls_of_searchable_tools_that_were_not_found(keeper):
    ran = []
    tools = [Tool(name, "", {}, partial(ran.append, name), confirm=name != "y") for name in "xyz"]
    first, last = keeper.waits(kotto.Searchable(tools), [call(name) for name in "xywz"])
    keeper.decide(first, True)
    keeper.decide(last, True)
    assert (keeper.go(kotto.Searchable(tools), "done"), ran) == ("done", ["x", "y", "z"])
