"""Tables and arrays as rows with their labels, read one at a time.

Their `str` leaves rows out, and `tolist` drops labels. They are known by their classes' modules,
so no library is loaded for them.
"""

from collections.abc import Iterable, Iterator
from importlib import import_module
from typing import Any


class Row:
    """Labels with their values, to be written as an object. A label may come twice."""

    def __init__(self, pairs: Iterable[tuple[object, object]]) -> None:
        self.pairs = pairs


def convert(value: Any) -> Any:
    """Return a table, row, array or cell as something plainer, and any other value as it is."""
    cls = type(value)
    if cls is Row:
        return Row(value.pairs)
    library = {base.__module__.partition(".")[0] for base in cls.__mro__}
    if "pandas" in library and (converted := _from_pandas(value)) is not value:
        return converted
    if "numpy" in library and hasattr(cls, "tolist"):
        return _from_numpy(value)
    if "sqlite3" in library and hasattr(cls, "keys"):
        return Row(zip(value.keys(), value, strict=True))
    if hasattr(cls, "_mapping") and "sqlalchemy" in library:
        return value._mapping
    if "polars" in library and hasattr(cls, "iter_rows"):
        return value.iter_rows(named=True)
    for method in ("tolist", "to_list", "to_pylist"):
        if hasattr(cls, method):
            return getattr(value, method)()
    return value


def _from_pandas(value: Any) -> Any:
    pandas = import_module("pandas")
    if value is pandas.NaT or value is pandas.NA:
        return None
    if isinstance(value, pandas.DataFrame):
        return _frame_rows(value)
    if isinstance(value, pandas.Series):
        return Row(value.items()) if _has_labels(value.index) else iter(value)
    if isinstance(value, pandas.Timestamp) and value.nanosecond:
        return value.isoformat()
    return value


def _frame_rows(frame: Any) -> Iterator[Row]:
    labelled = _has_labels(frame.index)
    names = ["index" if name is None else name for name in frame.index.names] if labelled else []
    for label, *cells in frame.itertuples(name=None):
        labels = label if len(names) > 1 else [label] if names else []
        yield Row(zip([*names, *frame.columns], [*labels, *cells], strict=True))


def _has_labels(index: Any) -> bool:
    """Return whether an index says more than each row's position."""
    positions = import_module("pandas").RangeIndex(len(index))
    return index.name is not None or not index.equals(positions)


def _from_numpy(value: Any) -> Any:
    if value.ndim:
        # Each row of a matrix is a matrix again.
        return iter(value.A if isinstance(value, import_module("numpy").matrix) else value)
    if value.dtype.names:
        return Row((name, value[name]) for name in value.dtype.names)
    plain = value.tolist()
    # A time in nanoseconds comes out as a bare count, and a long double as itself.
    unreadable = value.dtype.kind in "mM" and isinstance(plain, int)
    return str(value) if unreadable or type(plain) is type(value) else plain
