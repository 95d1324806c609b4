"""The files of text that are prompts: by the setting `prompts`, or by their name."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from kottoc._files import exclusions

_SUFFIXES = (".md", ".txt", ".j2", ".jinja", ".jinja2", ".yaml", ".yml", ".toml", ".json", ".xml")
_OWN_SUFFIXES = (".prompt", ".prompty")
_FOLDER = re.compile(r"(?i)(\w+_)?prompts|prompt(_templates)?")
_STEM = re.compile(r"(?i)(.*[_.-])?(system[_-]?)?prompt|.*[_-]prompts")
_FOR_PEOPLE = {"doc", "docs", "documentation", "readme"}


def is_prompt_file(file: Path) -> bool:
    if file.suffix in (".py", ".pyi"):
        return False
    if file.suffix in _OWN_SUFFIXES or is_listed(file):
        return True
    is_named = is_prompt_folder(file.parent) or _STEM.fullmatch(file.stem)
    near = {each.lower() for each in (file.stem, *file.parent.parts[-2:])}
    return bool(is_named) and file.suffix in _SUFFIXES and _FOR_PEOPLE.isdisjoint(near)


def is_listed(file: Path) -> bool:
    """Return whether the setting `prompts` names a file, which may be a module."""
    root, settings = exclusions.table_for(file.parent)
    if not ((patterns := settings.get("prompts")) and exclusions.is_valid(patterns)):
        return False
    return any(_matches(file.relative_to(root).as_posix(), each) for each in patterns)


def is_prompt_folder(folder: Path) -> bool:
    return bool(_FOLDER.fullmatch(folder.name))


def _matches(path: str, pattern: str) -> bool:
    """Match as `exclude` does, and let `**/` stand for no folder too."""
    pattern = pattern.removeprefix("./").rstrip("/")
    forms = {pattern, pattern.replace("**/", ""), f"{pattern}/*"}
    return any(
        fnmatchcase(name, form) for form in forms for name in (path, path.rpartition("/")[2])
    )
