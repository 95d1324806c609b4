"""`kotto run URL`: a single file is downloaded and described, and runs only after a yes."""

import codecs
import hashlib
import re
import sys
from functools import partial
from pathlib import Path, PurePosixPath

import httpx2
import platformdirs

from kotto._engine.concurrency.tool_loop import wait_for
from kotto._errors import ApprovalError, UsageError
from kotto._host import atomic, person
from kotto._host.download import Download, DownloadError, download, without_login
from kotto._host.http import is_loopback
from kotto._render.terminal import printable

MAX_BYTES = 1_000_000
TIMEOUT = 30.0


def approved_copy(address: str, *, yes: bool) -> Path:
    found = _source(address)
    digest = hashlib.sha256(found.data).hexdigest()
    # A folder of its own, since what lies beside an agent can be imported.
    file = platformdirs.user_cache_path("kotto") / "downloads" / digest[:32] / _name(found.url)
    try:
        atomic.write(file, found.data)
    except OSError as error:
        raise UsageError(f"Cannot write {file}: {error.strerror}. Check the folder.") from None
    asked = without_login(httpx2.URL(address))
    moved = f" (redirected from {asked})" if asked != without_login(found.url) else ""
    lines = [
        f"From:    {without_login(found.url)}{moved}",
        f"Size:    {len(found.data):,} bytes",
        f"SHA-256: {digest}",
        f"Saved:   {file}",
    ]
    print(printable("\n".join(lines)), file=sys.stderr)
    if yes:
        return file
    if not person.is_present():
        raise ApprovalError(
            "Code from a URL needs approval, and there is nobody to ask. Read the saved file and"
            " run that, or pass --yes."
        )
    if not person.agrees("This code can do all that you can. Run it?"):
        raise ApprovalError("The code was not run.")
    return file


def _source(address: str) -> Download:
    objection = partial(_objection, address)
    try:
        found = wait_for(download(address, objection, max_bytes=MAX_BYTES, timeout=TIMEOUT))
    except DownloadError as error:
        raise UsageError(
            f"Cannot get the agent: {error}. Check the URL, or save the file and give its path."
        ) from None
    # No Python file starts so, whereas servers label Python files in every way.
    if found.data.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"<"):
        page = without_login(found.url)
        guess = f", such as {page.replace('/blob/', '/raw/', 1)}" if "/blob/" in page else ""
        raise UsageError(f"{page} is a web page, not Python. Give the raw file's URL{guess}.")
    return found


def _objection(address: str, url: httpx2.URL) -> str | None:
    if url.scheme == "https" or (is_loopback(url) and is_loopback(httpx2.URL(address))):
        return None
    return "code sent over http:// can be changed on its way, so https:// is needed"


def _name(url: httpx2.URL) -> str:
    """Return a file name that can be imported, whatever the server calls the file."""
    stem = re.sub(r"[^A-Za-z0-9]+", "_", PurePosixPath(url.path).stem).strip("_")
    return f"{stem[:64] or 'agent'}.py"
