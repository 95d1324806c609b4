"""An edit runs as it was meant, or the call goes on waiting."""

from dataclasses import dataclass
from typing import Annotated

import pytest
from pydantic import SecretStr

import kotto
from kotto import Config, Edited, Feedback
from kotto.testing import Script, call

REFUSED = {"frozen": Feedback("It is frozen."), "gone": KeyError("gone")}
MASK = "**********"


@dataclass
class Login:
    user: str
    password: SecretStr

    def __post_init__(self):
        if self.user in REFUSED:
            raise REFUSED[self.user]


class Admin:
    def __init__(self):
        self.log, self.roles = [], ["reader"]

    @kotto.use(confirm=True)
    def add(self, login: Login, role: Annotated[str, kotto.OneOf("roles")]) -> None:
        self.log.append((login.user, login.password.get_secret_value()))

    @kotto.use(confirm=True)
    def add_all(self, logins: list[Login]) -> None:
        self.log += logins


def arguments(user="ann", password="hunter2", role="reader"):
    return {"login": {"user": user, "password": password}, "role": role}


ADD = call("add", **arguments())
INVALID = [(arguments("frozen"), "frozen"), (arguments("gone"), "gone"), (arguments(role="x"), "x")]


@pytest.mark.parametrize(("edit", "fault"), INVALID)
def test_whatever_refuses_an_edit_the_call_still_waits(keeper, edit, fault):
    (asked,) = keeper.waits(admin := Admin(), ADD)
    keeper.decide(asked, Edited(edit))
    with pytest.raises(kotto.ResumeError, match=f"still waits.*\n.*{fault}"):
        keeper.go(admin)
    keeper.decide(asked, True)
    assert (keeper.go(admin, "done"), admin.log) == ("done", [("ann", "hunter2")])


@pytest.mark.parametrize(("edit", "fault"), INVALID)
def test_such_an_edit_by_approve_is_a_usage_error(edit, fault):
    config = Config(model=Script(ADD), approve=lambda *_: Edited(edit))
    with pytest.raises(kotto.UsageError, match=f"not valid.*\n.*{fault}"):
        kotto.gen(str, using=[Admin(), config])


def test_an_approved_call_that_a_validator_now_refuses_can_be_denied(keeper, monkeypatch):
    (asked,) = keeper.waits(admin := Admin(), ADD)
    keeper.decide(asked, True)
    monkeypatch.setitem(REFUSED, "ann", LookupError("She has left."))
    with pytest.raises(kotto.ResumeError, match="She has left"):
        keeper.go(admin)
    keeper.decide(asked, False)
    assert (keeper.go(admin, "done"), admin.log) == ("done", [])


@pytest.mark.parametrize(("given", "wanted"), [(MASK, "hunter2"), ("new", "new")])
def test_a_secret_that_is_left_as_its_mask_keeps_its_value(keeper, given, wanted):
    (asked,) = keeper.waits(admin := Admin(), ADD)
    assert asked.arguments == arguments(password=MASK)
    keeper.decide(asked, Edited(arguments("bob", given)))
    assert (keeper.go(admin, "done"), admin.log) == ("done", [("bob", wanted)])


def test_so_it_does_where_approve_changes_the_arguments():
    def rename(name, shown):
        shown["login"]["user"] = "bob"
        return True

    with kotto.configure(model=Script(ADD, "done"), approve=rename):
        kotto.gen(str, using=[admin := Admin()])
        kotto.tools(admin)[0].call(arguments())
    assert admin.log == [("bob", "hunter2")] * 2


def test_no_mask_is_taken_for_a_secret(keeper):
    logins = [{"user": user, "password": user} for user in ("ann", "bob")]
    (asked,) = keeper.waits(admin := Admin(), call("add_all", logins=logins))
    with pytest.raises(kotto.UsageError, match="plain text"):
        keeper.decide(asked, Edited({"logins": [Login("ann", SecretStr("new"))]}))
    keeper.decide(asked, Edited({"logins": asked.arguments["logins"][1:]}))
    with pytest.raises(kotto.ResumeError, match="its mask"):
        keeper.go(admin)
    assert admin.log == []
