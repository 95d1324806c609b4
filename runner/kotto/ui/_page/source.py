"""The agent in a file, imported anew whenever its source has changed.

That is done in this process, so that the embedded model stays loaded and runs under way go on.
"""

import importlib
import linecache
import os
import site
import sys
import sysconfig
import threading
import time
from collections.abc import Callable
from pathlib import Path

from kotto._api.prompt import Prompt
from kotto._errors import KottoError, UsageError, describe_error

_LIBRARIES = tuple(
    f"{folder}{os.sep}"
    for folder in (
        Path(__file__).parents[2],
        sysconfig.get_path("stdlib"),
        site.getusersitepackages(),
        *site.getsitepackages(),
    )
)


class Source:
    """`load` imports the file, and returns a function that makes its agent. Methods may block."""

    def __init__(self, file: Path, name: str, load: Callable[[], Callable[[], object]]) -> None:
        self.file, self.name, self._load = file, name, load
        self.version = 0
        """How many times the source has been read."""
        self.error = ""
        """Why the source as it is now cannot be used."""
        self._make: Callable[[], object] | None = None
        self._agents: dict[str, object] = {}
        """By chat, so that an agent keeps its state from one message to the next."""
        self._stamps: dict[str, tuple[int, int] | None] = {}
        self._before = set(sys.modules)
        self._lock = threading.Lock()

    def refresh(self) -> None:
        """Import the file again if it, or one of the user's modules, has changed."""
        with self._lock:
            is_changed = any(_stamp(file) != stamp for file, stamp in self._stamps.items())
            if is_changed or not self.version:
                self._reload()
            # A module that a function imports comes later than the rest.
            for file in self._own_modules().values():
                self._stamps.setdefault(file, _stamp(file))

    def agent_of(self, chat: str) -> list[object]:
        """Return a chat's agent, as the last source that could be imported makes it."""
        with self._lock:
            if self._make and chat not in self._agents:
                self._agents[chat] = self._make()
            return [self._agents[chat]] if chat in self._agents else []

    def _reload(self) -> None:
        files = {str(self.file), *self._stamps, *self._own_modules().values()}
        for name in self._own_modules():
            del sys.modules[name]
        importlib.invalidate_caches()
        linecache.checkcache()
        # Cached bytecode would be taken for current after an edit within the same second.
        sys.dont_write_bytecode, began = True, time.time_ns()
        try:
            make = self._load()
            if isinstance(agent := make(), Prompt):
                raise UsageError(
                    f"`{type(agent).__name__}` is a typed prompt, which holds no conversation. Keep"
                    " its runs with `kotto run --run-id`, and they are listed here."
                )
            self._make, self._agents, self.error = make, {}, ""
        except (Exception, SystemExit) as error:
            self.error = str(error) if isinstance(error, KottoError) else describe_error(error)
            # The fault may be in a module that has never been imported, or that is missing.
            files |= {str(self.file.parent), *map(str, self.file.parent.glob("*.py"))}
            files |= _files_in(error)
        else:
            files = {str(self.file)}
        sys.path[:] = dict.fromkeys(sys.path)
        self.version += 1
        self._stamps = {file: _stamp(file) for file in {*files, *self._own_modules().values()}}
        for file, stamp in self._stamps.items():
            if stamp and file.endswith(".py") and began <= stamp[0] <= time.time_ns():
                self._stamps[file] = None  # It was saved again while it was being read.

    def _own_modules(self) -> dict[str, str]:
        """Return the files of the modules that the agent has imported, other than libraries."""
        new = {name: each for name, each in sys.modules.copy().items() if name not in self._before}
        files = {name: getattr(each, "__dict__", {}).get("__file__") for name, each in new.items()}
        return {name: str(file) for name, file in files.items() if _is_own(file)}


def _is_own(file: object) -> bool:
    is_source = isinstance(file, str) and file.endswith(".py")
    return is_source and not str(file).startswith(_LIBRARIES) and "site-packages" not in str(file)


def _files_in(error: BaseException | None) -> set[str]:
    """Return the user's files that an exception has passed through."""
    files = set()
    while error:
        files.add(getattr(error, "filename", None))
        trace = error.__traceback__
        while trace:
            files.add(trace.tb_frame.f_code.co_filename)
            trace = trace.tb_next
        error = error.__cause__
    return {str(file) for file in files if _is_own(file)}


def _stamp(file: str) -> tuple[int, int] | None:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
