"""Case files, in TOML or JSON Lines, read into checked data that knows its place."""

import difflib
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kotto._conversation.encode import encode
from kotto._conversation.structures import MAX_DEPTH
from kotto._errors import UsageError
from kotto._evals.histories import read_history
from kotto._host import bounded
from kotto._manifest import documents, exact_json

_MOST_SHOWN = 20
_CASE_KEYS: dict[str, type] = {
    "name": str,
    "history": list,
    "input": object,
    "state": dict,
    "returns": dict,
    "calls": list,
    "never": list,
    "value": object,
    "error": str,
}
_CALL_KEYS: dict[str, type] = {"name": str, "arguments": dict, "returns": object, "ends": bool}
_KINDS: dict[type, str] = {str: "text", dict: "a table", list: "an array", bool: "true or false"}
_HEADER = re.compile(r"""\s*\[\[\s*["']?case["']?\s*\]\]""")


@dataclass(frozen=True)
class Case:
    name: str
    data: Mapping[str, Any]
    """The case as it was written, as JSON data."""
    file: Path
    line: int
    source: tuple[str, ...] = ()
    """Its lines in the file, from `line` on."""

    def fault(self, message: str, *words: str) -> str:
        """Return a message with its place: the line of the last of `words`, looked for in order."""
        at = 0
        for word in words:
            whole = re.compile(rf"(?<![\w-]){re.escape(word)}(?![\w-])")
            lines = range(at, len(self.source))
            at = next((n for n in lines if whole.search(self.source[n])), at)
        return f"{self.file}:{self.line + at}: case {self.name!r}: {message}"


def read_cases(file: Path) -> list[Case]:
    """Return a file's cases, or raise `UsageError` with every fault in their form."""
    text = _read_text(file)
    is_json = file.suffix.lower() in (".jsonl", ".ndjson", ".json") or text.lstrip()[:1] == "{"
    cases: list[Case] = []
    for number, (data, line, source) in enumerate((_jsonl if is_json else _toml)(file, text), 1):
        if not isinstance(data, dict):
            raise UsageError(f'{file}:{line}: this is not a case. Write one as {{"input": "..."}}.')
        if exact_json.reaches_depth(data, MAX_DEPTH + 1):
            raise UsageError(
                f"{file}:{line}: this case is too deep. Nest {MAX_DEPTH} levels at most."
            )
        # A table that is exported to JSON has a null in each empty cell.
        nullable = () if data.get("error") else ("value",)
        data = {key: each for key, each in data.items() if each is not None or key in nullable}
        name = data["name"] if isinstance(data.get("name"), str) else ""
        cases.append(Case(name or f"case {number}", data, file, line, source))
    if not cases:
        remedy = "Write one on each line." if is_json else "Start each one with a line `[[case]]`."
        raise UsageError(f"{file} has no cases. {remedy}")
    refuse([*(fault for case in cases for fault in _form_faults(case)), *_repeated_names(cases)])
    return cases


def refuse(faults: list[str]) -> None:
    """Raise the faults as one `UsageError`, if there are any."""
    if faults:
        more = [f"and {len(faults) - _MOST_SHOWN} more"] if len(faults) > _MOST_SHOWN else []
        raise UsageError("\n".join([*faults[:_MOST_SHOWN], *more]))


def suggest(name: str, known: Iterable[str]) -> str:
    """Return the remedy for an unknown name: the nearest one, or else all that there are."""
    names = list(known)
    if close := difflib.get_close_matches(name, names, n=1):
        return f"Did you mean `{close[0]}`?"
    return f"Choose from: {', '.join(names)}." if names else "There are none, so remove it."


def _read_text(file: Path) -> str:
    try:
        data = bounded.read(file, documents.MAX_DATA_BYTES)
    except bounded.TooLarge as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}. Split it.") from None
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}. Give a case file.") from None
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{file}:{line}: this is not UTF-8. Save the file as UTF-8.") from None
    if "\0" in text:
        raise UsageError(f"{file} has NUL bytes, as UTF-16 has. Save the file as UTF-8.")
    return re.sub("\r\n?", "\n", text)


def _jsonl(file: Path, text: str) -> Iterator[tuple[Any, int, tuple[str, ...]]]:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            yield documents.parse_json(line), number, ()
        except documents.TooDeep as error:
            raise UsageError(f"{file}:{number}: {error}. Flatten this case.") from None
        except ValueError as error:
            reason = getattr(error, "msg", "a number is too long")
            raise UsageError(
                f"{file}:{number}: this is not JSON ({reason}). Write one whole case on each line."
            ) from None


def _toml(file: Path, text: str) -> Iterator[tuple[Any, int, tuple[str, ...]]]:
    try:
        document = documents.parse_toml(text)
    except documents.TooDeep as error:
        raise UsageError(f"Cannot read {file}: {error}. Flatten the case.") from None
    except ValueError as error:
        line = re.search(r"at line (\d+)", str(error))
        place = f"{file}:{line[1] if line else text.rstrip().count(chr(10)) + 1}"
        raise UsageError(f"{place}: this is not TOML: {error}.") from None
    lines, cases = text.split("\n"), document.get("case", [])
    for key in (key for key in document if key != "case" or not isinstance(cases, list)):
        at = next((n for n, each in enumerate(lines, 1) if key in each.partition("#")[0]), 1)
        raise UsageError(
            f"{file}:{at}: `{key}` is outside every case. Start each one with a line `[[case]]`."
        )
    # tomllib keeps no places. Cases that have no header of their own get the whole file.
    starts = [at for at, each in enumerate(lines) if _HEADER.match(each)]
    spans = list(zip(starts, [*starts[1:], len(lines)], strict=False))
    for number, case in enumerate(cases):
        start, end = spans[number] if len(spans) == len(cases) else (0, len(lines))
        yield json.loads(encode(case)), start + 1, tuple(lines[start:end])


def _form_faults(case: Case) -> Iterator[str]:
    if faults := list(_key_faults(case, case.data, _CASE_KEYS, "a case")):
        yield from faults
        return
    try:
        read_history(case.data.get("history", ()))
    except ValueError as error:
        yield case.fault(f"`history` cannot be used: {error}", "history")
    for call in case.data.get("calls", ()):
        if isinstance(call, dict) and "name" in call:
            yield from _key_faults(case, call, _CALL_KEYS, "a call", "calls")
        else:
            yield case.fault('write each of `calls` as { name = "tool" }.', "calls")
    calls = case.data.get("calls", ())
    ends = [isinstance(call, dict) and call.get("ends") is True for call in calls]
    if any(ends[:-1]) or (any(ends) and case.data.keys() & {"value", "error"}):
        yield case.fault("no call, `value` or `error` can follow a call that `ends`.", "ends")
    if not all(isinstance(name, str) for name in case.data.get("never", ())):
        yield case.fault('write `never` as names: ["tool"].', "never")
    if "value" in case.data and "error" in case.data:
        yield case.fault("a run cannot end in both a `value` and an `error`. Keep one.", "error")


def _key_faults(
    case: Case, table: Mapping[str, Any], keys: dict[str, type], what: str, *under: str
) -> Iterator[str]:
    for key, value in table.items():
        if key not in keys:
            yield case.fault(f"{what} has no key `{key}`. {suggest(key, keys)}", *under, key)
        elif not isinstance(value, keys[key]):
            yield case.fault(f"`{key}` must be {_KINDS[keys[key]]}.", *under, key)


def _repeated_names(cases: list[Case]) -> Iterator[str]:
    first: dict[str, Case] = {}
    for case in cases:
        if (other := first.setdefault(case.name, case)) is not case:
            yield case.fault(f"the case on line {other.line} has this name. Rename one.", "name")
