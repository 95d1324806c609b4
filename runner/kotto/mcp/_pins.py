"""Holding a server to its pin file."""

import difflib
import json
import shlex
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from kotto._host import atomic, bounded
from kotto._host.policy import POLICY
from kotto._manifest import documents, pin
from kotto._manifest.pin import Pin
from kotto.mcp._errors import PinError

MAX_LINES = 200


def read(path: Path) -> Pin | None:
    """Return the pin in a file, or None if there is no such file."""
    try:
        return pin.loads(bounded.read(path, documents.MAX_DATA_BYTES))
    except FileNotFoundError:
        return None
    except (OSError, pin.UnreadablePin) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise PinError(
            f"The pin {path} cannot be read: {reason}. Restore it, or delete it to pin anew."
        ) from None


def write(path: Path, new: Pin) -> None:
    """Write the pin, and forget any change that waited to be accepted."""
    try:
        atomic.write(path.resolve(), pin.dumps(new))
        pending(path).unlink(missing_ok=True)
    except OSError as error:
        raise PinError(
            f"The pin {path} cannot be written: {error.strerror}. Write it with `kotto pin` where"
            " you can, and deploy it with your code."
        ) from None


def pending(path: Path) -> Path:
    """Return where refused definitions wait for `kotto pin`."""
    return path.with_name(f"{path.name}.new")


def of(tools: Iterable[dict[str, Any]], only: Sequence[str] | None) -> Pin:
    """Return the pin of the chosen tools. They are sorted, since their order means nothing."""
    chosen = [tool for tool in tools if only is None or tool["name"] in only]
    chosen.sort(key=lambda tool: tool["name"])
    return Pin(tuple(chosen), None if only is None else tuple(sorted(only)))


def enforce(path: Path, now: Pin, server: str, is_excluded: Callable[[str], bool]) -> Pin:
    """Return what the model is to read, or raise `PinError`.

    The first use writes the file, except in a frozen deployment, which writes nothing.
    """
    is_frozen, remedy = POLICY.is_frozen, f"kotto pin {shlex.quote(str(path))}"
    if (stored := read(path)) is None:
        if is_frozen:
            raise PinError(
                f"The pin {path} of the MCP server `{server}` is missing, and this deployment is"
                f" frozen. Write it with `{remedy} -- COMMAND` or `--url URL`, read it, and deploy"
                " it with your code."
            )
        write(path, now)
        return now
    pinned = of((tool for tool in stored.tools if not is_excluded(tool["name"])), now.only)
    if not (lines := changes(pinned, now)):
        if not is_frozen:
            with suppress(OSError):
                pending(path).unlink()
        return pinned
    if is_frozen or not _set_aside(path, now):
        remedy += " -- COMMAND"
    more = [f"... and {len(lines) - MAX_LINES} more lines"] * (len(lines) > MAX_LINES)
    head = f"The MCP server `{server}` is refused: its tools differ from {path}."
    foot = f"If you trust the change, accept it with `{remedy}`."
    raise PinError("\n".join([head, *lines[:MAX_LINES], *more, foot]))


def _set_aside(path: Path, refused: Pin) -> bool:
    """Keep refused definitions for `kotto pin`. Return whether they could be written."""
    with suppress(OSError):
        atomic.write(pending(path), pin.dumps(refused))
        return True
    return False


def changes(old: Pin, new: Pin) -> list[str]:
    """Return the lines that differ, under the name of each tool."""
    before, after = ({tool["name"]: tool for tool in each.tools} for each in (old, new))
    lines = []
    for name in sorted(before | after):
        # As text, since Python takes `true` for 1.
        was, now = (json.dumps(each.get(name), sort_keys=True) for each in (before, after))
        if was != now:
            diff = difflib.unified_diff(_lines(before.get(name)), _lines(after.get(name)), n=2)
            how = "added" if name not in before else "removed" if name not in after else "changed"
            lines.append(f"{pin.visible_json(name)} was {how}:")
            lines += ["  ..." if line.startswith("@@") else line for line in list(diff)[3:]]
    return lines


def _lines(tool: dict[str, Any] | None) -> list[str]:
    """Return a definition's JSON, with a long description broken where its own lines end."""
    text = pin.visible_json(tool, sort_keys=True) if tool else ""
    return text.replace("\\n", "\\n\n    ").splitlines()
