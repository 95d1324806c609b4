"""Asking whether a call may run."""

import json

from kotto import _person
from kotto._engine.caller import Caller
from kotto._errors import ApprovalError


async def require_approval(name: str, arguments: str, caller: Caller) -> None:
    approve = caller.scope.config.approve
    if approve is None:
        if not _person.is_present():
            raise ApprovalError(
                f"`{name}` needs approval, and there is nobody to ask. Pass --yes, or set"
                " `Config.approve`."
            )
        approve = _ask_at_terminal
    if not await caller(approve, name, json.loads(arguments)):
        raise ApprovalError(f"The call to `{name}` was not approved.")


def _ask_at_terminal(name: str, arguments: dict[str, object]) -> bool:
    shown = ", ".join(f"{key}={json.dumps(v, ensure_ascii=False)}" for key, v in arguments.items())
    return _person.agrees(f"Allow {name}({shown})?")
