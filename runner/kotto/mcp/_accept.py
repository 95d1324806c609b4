"""`kotto pin`: showing how a server's tools have changed, and accepting that."""

import sys
from collections.abc import Sequence
from pathlib import Path

from kotto._engine.concurrency import io_loop
from kotto._errors import UsageError
from kotto._manifest.pin import Pin
from kotto.mcp import _pins
from kotto.mcp._address import OAuthOptions
from kotto.mcp._server import Server
from kotto.mcp._servers_file import is_servers_file, read_servers


def accept(file: Path, command: Sequence[str], url: str | None, *, check: bool) -> bool:
    """Print the changes, and write them unless this is a check. Return whether there were any."""
    if is_servers_file(file):
        if command or url:
            raise UsageError(f"{file} says how to reach its servers. Give no command or --url.")
        remotes = [(s, s._remote.pin) for s in read_servers(file).values()]
        changed = [_apply(pin, _ask(s), check) for s, pin in remotes if pin]
        if not changed:
            raise UsageError(f'No server in {file} is pinned. Give one `"pin": "NAME.mcp.json"`.')
        return any(changed)
    stored = _pins.read(file)
    if command or url:
        only = stored.only if stored else None
        server = Server(list(command) or None, url=url, only=only)
        if url and not (session := server._remote.session).address.has_credentials:
            session.auth = OAuthOptions()
        return _apply(file, _ask(server), check)
    if refused := _pins.read(_pins.pending(file)):
        return _apply(file, refused, check)
    fault = f"No refused change of {file} is waiting" if stored else f"{file} does not exist"
    raise UsageError(f"{fault}. To ask the server now, add `-- COMMAND...` or `--url URL`.")


def _ask(server: Server) -> Pin:
    hold = server._hold()
    try:
        return io_loop.submit(server._remote.pin_now()).result()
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
