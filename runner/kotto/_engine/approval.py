"""Asking whether a call may run."""

import json

from kotto._engine.caller import Caller
from kotto._errors import ApprovalError
from kotto._host import person
from kotto._render.terminal import spelled_call


async def require_approval(name: str, arguments: str, caller: Caller) -> None:
    approve = caller.scope.config.approve
    if approve is None:
        if not person.is_present():
            raise ApprovalError(
                f"`{name}` needs approval, and there is nobody to ask. Pass --yes, or set"
                " `Config.approve`."
            )
        approve = _ask_at_terminal
    if not await caller(approve, name, json.loads(arguments)):
        raise ApprovalError(f"The call to `{name}` was not approved.")


def _ask_at_terminal(name: str, arguments: dict[str, object]) -> bool:
    return person.agrees(f"Allow {spelled_call(name, arguments)}?")
