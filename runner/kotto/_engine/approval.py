"""Asking whether a call may run."""

import json
import sys
import threading

from kotto._config import Config
from kotto._engine.runtimes import Runtime, is_async
from kotto._errors import ApprovalError
from kotto._render.terminal import printable

_TERMINAL = threading.Lock()


async def require_approval(name: str, arguments: str, config: Config, runtime: Runtime) -> None:
    approve = config.approve
    if approve is None:
        if not (sys.stdin and sys.stdin.isatty()):
            raise ApprovalError(
                f"`{name}` needs approval, and there is nobody to ask. Pass --yes, or set"
                " `Config.approve`."
            )
        approve = _ask_at_terminal
    inline = is_async(approve) or config.inline_tools
    if not await runtime.call(lambda: approve(name, json.loads(arguments)), inline=inline):
        raise ApprovalError(f"The call to `{name}` was not approved.")


def _ask_at_terminal(name: str, arguments: dict[str, object]) -> bool:
    shown = ", ".join(f"{key}={json.dumps(v, ensure_ascii=False)}" for key, v in arguments.items())
    with _TERMINAL:
        print(printable(f"Allow {name}({shown})? [y/N] "), end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")
