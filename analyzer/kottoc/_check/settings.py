"""`[tool.kotto]` in pyproject.toml."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from difflib import get_close_matches
from functools import lru_cache
from pathlib import Path
from typing import Any, get_args

from kotto._manifest import documents
from kottoc import _files
from kottoc._check import providers
from kottoc._check.rules import RULES, Level, Settings
from kottoc._diagnostics import Fault, Place
from kottoc._files import exclusions, observed

_CODE = "invalid-config"
_KEYS = (
    "max-tokens",
    "provider",
    "strict",
    "rules",
    "docstrings-only",
    "exclude",
    "prompts",
    "frameworks",
)


@observed.shared
def for_folder(folder: Path) -> Settings:
    """Return the settings of the nearest pyproject.toml that has the table, or raise `Fault`."""
    for path in (each / "pyproject.toml" for each in (folder, *folder.parents)):
        if _files.is_file(path) and (found := _in_file(path, _decoded(path))):
            if "frameworks" in exclusions.table_for(path.parent)[1]:
                from kottoc._frameworks import catalog  # An unchanged check has no use for it.

                catalog.for_folder(path.parent)  # It refuses what is wrong.
            return found
    return Settings()


@lru_cache(maxsize=16)
def _in_file(path: Path, text: str) -> Settings | None:
    source = _Source(path, text)
    return None if (table := source.table()) is None else source.settings(table)


def suggest(word: str, known: Collection[str]) -> str:
    """Return the remedy for a word that is not among the known ones."""
    close = get_close_matches(word, known, n=1)
    return f"did you mean `{close[0]}`?" if close else f"use one of: {', '.join(known)}"


def _decoded(path: Path) -> str:
    try:
        return _files.read(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        place = Place(path, error.object.count(b"\n", 0, error.start) + 1)
        raise Fault(place, _CODE, "the file is not in UTF-8", "save it as UTF-8") from None


@dataclass(frozen=True)
class _Source:
    path: Path
    text: str

    def table(self) -> Any:
        try:
            tools = documents.parse_toml(self.text).get("tool")
        except documents.TooDeep as error:
            raise Fault(Place(self.path), "too-deep", str(error), "flatten it") from None
        except ValueError as error:
            at = re.search(r" \(at line (\d+), column (\d+)\)", str(error))
            place = self._place(*map(int, at.groups())) if at else Place(self.path)
            message = f"this is not TOML: {str(error)[: at.start() if at else None]}"
            odd = re.search(r"[^\S \t]", place.source)
            remedy = f"replace U+{ord(odd[0]):04X} by a space or a newline" if odd else "correct it"
            raise Fault(place, _CODE, message, remedy) from None
        return tools.get("kotto") if isinstance(tools, dict) else None

    def settings(self, table: Any) -> Settings:
        self._keys("kotto", table, _KEYS, "setting")
        self._keys("rules", rules := table.get("rules", {}), RULES, "rule")
        for code, level in rules.items():
            if level not in get_args(Level):
                raise self._wrong(code, level, 'write "error", "warning" or "off"')
        budget, strict = table.get("max-tokens"), table.get("strict", False)
        if budget is not None and (type(budget) is not int or budget < 1):
            raise self._wrong("max-tokens", budget, "write a whole number from 1 up, unquoted")
        for key in ("strict", "docstrings-only"):
            if not isinstance(table.get(key, False), bool):
                raise self._wrong(key, table[key], "write true or false, unquoted")
        for key, sample in (("exclude", "tests"), ("prompts", "texts/*.md")):
            if not exclusions.is_valid(table.get(key, [])):
                raise self._wrong(key, table[key], f'write a list, such as ["{sample}"]')
        named = table.get("provider", [])
        names = named if isinstance(named, list) else [named]
        for name in names:
            if not isinstance(name, str) or not providers.find_limits(name):
                raise self._wrong("provider", name, suggest(str(name), providers.PROVIDERS))
        return Settings(budget, tuple(names), strict, rules)

    def _keys(self, name: str, table: Any, known: Collection[str], kind: str) -> None:
        if not isinstance(table, dict):
            header = "[tool.kotto.rules]" if kind == "rule" else "[tool.kotto]"
            raise self._wrong(name, table, f"write it as a table, under {header}")
        for key in table:
            if key not in known:
                misplaced = key in (*RULES, *_KEYS)
                header = "[tool.kotto.rules]" if key in RULES else "[tool.kotto]"
                remedy = f"move it under {header}" if misplaced else suggest(key, known)
                raise Fault(self._find(key), _CODE, f"`{key}` is not a {kind}", remedy)

    def _wrong(self, key: str, value: object, remedy: str) -> Fault:
        return Fault(self._find(key), _CODE, f"`{key}` cannot be {value!r}", remedy)

    def _find(self, key: str) -> Place:
        """Return a key's place, by a search from where the table opens: tomllib keeps none."""
        table = re.search(r"(?m)^[^#\n]*?\bkotto[\"']?\s*(\]|\.\w|=\s)", self.text)
        start = table.start() if table else 0
        written = re.compile(rf"(?m)^[^#\n]*?(?<![\w-])({re.escape(key)})[\"']?\s*[=.\]]")
        found = written.search(self.text, start)
        at = found.start(1) if found else start
        return self._place(self.text.count("\n", 0, at) + 1, at - self.text.rfind("\n", 0, at))

    def _place(self, line: int, column: int) -> Place:
        return Place(self.path, line, column, self.text.split("\n")[line - 1].rstrip("\r"))
