"""Text files inside one folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kotto import Feedback, use
from kotto._host import atomic
from kotto.toolbox._common import check_limits, page, real_folder


class Files:
    def __init__(self, folder: str | os.PathLike[str], *, max_bytes: int = 2_000_000) -> None:
        """Let the model reach the text files inside a folder, and no others.

        Args:
            max_bytes: The largest file.
        """
        check_limits(max_bytes=max_bytes)
        self._root, self._max_bytes = real_folder(folder), max_bytes

    @use
    def list_files(self, path: str = ".", start: int = 0) -> str:
        """List a folder, one name a line. A folder's name ends in a slash.

        Args:
            path: Relative to the top folder.
            start: How many characters to skip.
        """
        with self._reaching(path) as folder:
            places = {entry.name: self._inside(entry) for entry in folder.iterdir()}
            names = [name + "/" * os.path.isdir(real) for name, real in places.items() if real]
        return page("\n".join(sorted(names)), start)

    @use
    def read_file(self, path: str, start: int = 0) -> str:
        """Read a text file.

        Args:
            path: Relative to the top folder.
            start: How many characters to skip.
        """
        with self._reaching(path) as file:
            size = file.stat().st_size
            _check_plain(path, file)
            self._check_size(path, size)
            try:
                text = file.read_text(encoding="utf-8-sig")
            except UnicodeDecodeError:
                text = "\0"
        if "\0" in text:
            raise Feedback(f"Only UTF-8 text can be read, and {path!r} is something else.")
        return page(text, start)

    @contextmanager
    def _reaching(self, path: str) -> Iterator[Path]:
        """The real place of a path. Failures are told without saying where the folder is."""
        try:
            if "\0" in path or not (real := self._inside(self._root / path)):
                raise Feedback(
                    f"{path!r} does not lead to a place inside the top folder. Only what is inside"
                    " is allowed: give a relative path, as `list_files` shows."
                )
            yield real
        except OSError as error:
            raise Feedback(f"{path!r}: {error.strerror}. `list_files` shows what exists.") from None

    def _inside(self, path: Path) -> Path | None:
        real = Path(os.path.realpath(path))
        # At a loop of links `realpath` gives up, and leaves the links after it unresolved.
        settled = real == Path(os.path.realpath(real))
        return real if settled and real.is_relative_to(self._root) else None

    def _check_size(self, path: str, size: int) -> None:
        if size > self._max_bytes:
            raise Feedback(f"{path!r} has {size:,} bytes. At most {self._max_bytes:,} are allowed.")


class WritableFiles(Files):
    @use
    def write_file(self, path: str, text: str) -> None:
        """Create a text file, or replace all of one. Missing folders are made.

        Args:
            path: Relative to the top folder.
        """
        data = text.encode()
        self._check_size(path, len(data))
        with self._reaching(path) as file:
            if file.exists():
                _check_plain(path, file)
                # Replacing a file asks only its folder's permission.
                if not file.stat().st_mode & 0o222 or not os.access(file, os.W_OK):
                    raise Feedback(f"{path!r} is read-only. Write to another file.")
            atomic.write(file, data)


def _check_plain(path: str, file: Path) -> None:
    """A pipe or a device could block for ever."""
    if not file.is_file():
        raise Feedback(f"{path!r} is not a plain file. `list_files` shows what a folder holds.")
