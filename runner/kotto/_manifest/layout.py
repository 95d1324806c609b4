"""Where modules and manifests lie. The compiler and the runner must agree on this.

Each function takes the caller's way to ask whether a file exists. A `Path` is absolute.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

IsFile: TypeAlias = Callable[[Path], bool]

SUFFIX = ".kotto.json"


def module_location(file: Path, is_file: IsFile) -> tuple[Path, str]:
    """Return the folder that a file is imported from, and its dotted name there."""
    root, parts = file.parent, [] if file.stem == "__init__" else [file.stem]
    while root != root.parent and is_file(root / "__init__.py"):
        root, parts = root.parent, [root.name, *parts]
    return root, ".".join(parts)


def import_roots(file: Path, is_file: IsFile) -> list[Path]:
    """Return where a file's imports are looked for, before the installed packages."""
    roots = [module_location(file, is_file)[0], file.parent]
    project = next((up for up in file.parents if is_file(up / "pyproject.toml")), None)
    return list(dict.fromkeys(roots + ([project / "src", project] if project else [])))


def manifest_path(file: Path, out_dir: Path | None, is_file: IsFile) -> Path:
    """Return the path beside the file, or in `out_dir` under the module's dotted name."""
    if out_dir is None:
        return file.with_name(file.stem + SUFFIX)
    return out_dir / (module_location(file, is_file)[1] + SUFFIX)


def split_target(target: str, exists: Callable[[str], bool]) -> tuple[str, str]:
    """Return the two parts of `FILE[:NAME]`. A path or a URL may hold colons of its own."""
    place, _, name = target.rpartition(":")
    is_name = all(map(str.isidentifier, name.replace("-", "_").split(".")))
    return (place, name) if place and is_name and not exists(target) else (target, "")
