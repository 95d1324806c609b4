"""Reporting an exception from the user's code without a traceback."""

import sysconfig
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kotto._errors import KottoError, describe_error


@contextmanager
def reporting_user_errors(*let_through: type[Exception]) -> Iterator[None]:
    """Raise an exception as a `KottoError`, which the command prints, unless it is let through."""
    try:
        yield
    except Exception as error:
        if isinstance(error, (KottoError, *let_through)):
            raise
        raise KottoError(describe_with_place(error)) from error


def describe_with_place(error: BaseException) -> str:
    """Return the exception in a line, with the last line of the user's code that it passed."""
    text = describe_error(error)
    libraries: tuple[Path | str, ...] = (
        Path(__file__).parents[1],
        sysconfig.get_path("stdlib"),
        sysconfig.get_path("purelib"),
    )
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        file = Path(frame.filename)
        if file.is_file() and not any(map(file.is_relative_to, libraries)):
            return f"{text}\n  at {frame.filename}:{frame.lineno}: {frame.line}"
    return text
