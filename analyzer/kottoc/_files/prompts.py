"""The files of text that are prompts: by the setting `prompts`, their name or their keys."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

from kottoc import _files
from kottoc._files import exclusions

SETTINGS = (".yaml", ".yml", ".toml")
_PROSE = (".md", ".txt", ".j2", ".jinja", ".jinja2")
_SUFFIXES = (*_PROSE, *SETTINGS, ".json", ".xml")
_OWN_SUFFIXES = (".prompt", ".prompty")
_FOLDER = re.compile(r"(?i)(\w+_)?prompts|prompt(_templates)?")
_STEM = re.compile(
    r"(?i:(.*[_.-])?(system[_-]?)?prompts?|(.*[_-])?(persona|system[_-]message))|SKILL"
)
_FOR_PEOPLE = {"doc", "docs", "documentation", "readme"}
_OF_A_REPOSITORY = re.compile(
    r"(?i)change(log|s)|history|news|release|contribut|licen[cs]e|notice|code_of|security|requirements"
    r"|todo$|claude$"
)
_KEY = re.compile(
    rb"(?im)^[ \t-]*(\w+_)?(prompt(_template)?|instructions?|system_message|backstory|persona)"
    rb"[ \t]*[:=]"
)


def is_prompt_file(file: Path) -> bool:
    if file.suffix in (".py", ".pyi"):
        return False
    if file.suffix in _OWN_SUFFIXES or is_listed(file):
        return True
    return (
        file.suffix in _SUFFIXES
        and not _is_for_people(file)
        and (_is_named(file) or has_prompt_keys(file))
    )


def has_prompt_keys(file: Path) -> bool:
    """Return whether a file holds settings, and is a prompt only by keys such as `prompt`."""
    if file.suffix not in SETTINGS or file.name == "pyproject.toml":
        return False
    return not (_is_named(file) or is_listed(file)) and bool(
        _KEY.search(_files.read_if_there(file) or b"")
    )


def may_hold_text(file: Path) -> bool:
    """Return whether a file that is not known as a prompt might be one. `file` is relative."""
    folders = {each.lower() for each in file.parent.parts}
    is_about = _OF_A_REPOSITORY.match(file.stem) or file.name == "pyproject.toml"
    return file.suffix in (*_PROSE, *SETTINGS) and not (
        is_about or file.stem.lower().startswith("readme") or folders & _FOR_PEOPLE
    )


def _is_named(file: Path) -> bool:
    # Prompts are sorted into folders of their own, as in `prompts/billing/refund.md`.
    folders = file.parents[:2]
    is_template = ".md" in file.suffixes and any(each.name == "templates" for each in folders)
    is_in_package = is_template and any(_files.is_file(f.parent / "__init__.py") for f in folders)
    return bool(is_in_package or any(map(is_prompt_folder, folders)) or _STEM.fullmatch(file.stem))


def _is_for_people(file: Path) -> bool:
    return any(each.lower() in _FOR_PEOPLE for each in (file.stem, *file.parent.parts[-2:]))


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
