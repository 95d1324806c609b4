"""`kotto pin`: showing how a server's tools have changed, and accepting that."""

import json
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from kotto._engine.concurrency import io_loop
from kotto._errors import UsageError
from kotto._manifest.pin import Pin
from kotto.mcp import _pins
from kotto.mcp._config_file import read_servers
from kotto.mcp._server import Server


def accept(file: Path, command: Sequence[str], url: str | None, *, check: bool) -> bool:
    """Print the changes, and write them unless this is a check. Return whether there were any."""
    if _lists_servers(file):
        if command or url:
            raise UsageError(f"{file} says how to reach its servers. Give no command or --url.")
        remotes = [(s, s._remote.pin) for s in read_servers(file).values()]
        changed = [_apply(pin, _ask(s, s._remote.only), check) for s, pin in remotes if pin]
        if not changed:
            raise UsageError(f'No server in {file} is pinned. Give one `"pin": "NAME.mcp.json"`.')
        return any(changed)
    stored = _pins.read(file)
    if command or url:
        server = Server(list(command) or None, url=url)
        return _apply(file, _ask(server, stored.only if stored else None), check)
    if refused := _pins.read(_pins.pending(file)):
        return _apply(file, refused, check)
    fault = f"No refused change of {file} is waiting" if stored else f"{file} does not exist"
    raise UsageError(f"{fault}. To ask the server now, add `-- COMMAND...` or `--url URL`.")


def _lists_servers(file: Path) -> bool:
    with suppress(OSError, ValueError, RecursionError):
        document = json.loads(file.read_bytes())
        return isinstance(document, dict) and bool({"mcpServers", "servers"} & document.keys())
    return False


def _ask(server: Server, only: Sequence[str] | None) -> Pin:
    hold = server._hold()
    try:
        return _pins.of(io_loop.submit(server._remote.session.list_tools()).result()[1], only)
    finally:
        hold.release().result()


def _apply(path: Path, new: Pin, check: bool) -> bool:
    old = _pins.read(path)
    lines = _pins.changes(old or Pin(()), new)
    changed = bool(lines) or old is None
    print(*lines, sep="\n", end="\n" * bool(lines), flush=True)
    if not check:
        _pins.write(path, new if changed or old is None else old)
    said = "is up to date" if not changed else "differs" if check else "is written. Commit it"
    print(f"{path} {said}.", file=sys.stderr)
    return changed
