"""The user's settings file, which `kotto config` edits."""

import os
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

import platformdirs

from kotto._errors import UsageError
from kotto._host import atomic, bounded
from kotto._manifest import documents

PROVIDER_SETTINGS = ("key", "base_url", "organization")


def folder() -> Path:
    return path().parent


def path(name: str = "config.toml") -> Path:
    """Return the path of a file in the settings folder."""
    return _find_path(name, os.environ.get("HOME"), os.environ.get("XDG_CONFIG_HOME"))


@lru_cache(maxsize=2)
def _find_path(name: str, *_: str | None) -> Path:
    """Return the path, cached since every generation asks. The further arguments are its key."""
    return platformdirs.user_config_path("kotto") / name


def read_toml(file: Path) -> dict[str, Any]:
    """Return a file's table, which is empty if there is no such file."""
    try:
        return documents.parse_toml(
            bounded.read(file, documents.MAX_SETTINGS_BYTES).decode("utf-8-sig")
        )
    except FileNotFoundError:
        return {}
    except UnicodeDecodeError:
        raise UsageError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    except (OSError, ValueError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        raise UsageError(f"Cannot read {file}: {reason}. Correct the file.") from None


def load() -> dict[str, str]:
    """Return the settings by their dotted names: `model`, `openai.key`, ..."""
    settings = {}
    for name, value in read_toml(path()).items():
        table = value.items() if isinstance(value, dict) else [("", value)]
        for part, text in table:
            dotted = f"{name}.{part}" if part else name
            if not isinstance(text, str):
                raise UsageError(f"In {path()}, `{dotted}` is not text. Put its value in quotes.")
            if not is_setting(dotted):
                raise UsageError(f"In {path()}, `{dotted}` is not a setting. {KNOWN}")
            settings[dotted] = text.strip()
    return settings


KNOWN = (
    "The settings are `model`, and " + ", ".join(f"`PROVIDER.{s}`" for s in PROVIDER_SETTINGS) + "."
)


def is_setting(name: str) -> bool:
    return name == "model" or bool(
        re.fullmatch(rf"[a-z0-9_-]+\.({'|'.join(PROVIDER_SETTINGS)})", name)
    )


def change(name: str, value: str) -> None:
    """Set one setting, or remove it if the value is empty. Other processes take turns."""
    import tomlkit
    from filelock import FileLock

    provider, _, key = name.rpartition(".")
    try:
        folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(folder() / ".config.lock", mode=0o600):
            if load().get(name, "") == value:
                return
            # tomlkit keeps the user's comments and layout.
            document = tomlkit.parse(path().read_text("utf-8-sig") if path().exists() else "")
            is_flat = not provider or name in document
            table, key = (document, name) if is_flat else (document.setdefault(provider, {}), key)
            table.update({key: value}) if value else table.pop(key)
            atomic.write(path().resolve(), document.as_string().encode(), private=True)
    except OSError as error:
        raise UsageError(f"Cannot write {path()}: {error.strerror}. Check the folder.") from None
