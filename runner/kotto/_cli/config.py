"""`kotto config`."""

import getpass
import sys

from kotto._errors import KottoError, UsageError
from kotto._host import preferences
from kotto._providers.choice import provider_names
from kotto._render.terminal import printable


def config(key: str | None, value: str | None) -> None:
    settings = preferences.load()
    if key is None:
        print(f"# {preferences.path()}", file=sys.stderr)
        for name, text in sorted(settings.items()):
            print(f"{name} = {_shown(name, text)}")
        return
    if not preferences.is_setting(key):
        # It is not repeated: it may be a key, typed in the wrong place.
        raise UsageError(f"There is no such setting. {preferences.KNOWN}")
    if value is None:
        if key not in settings:
            raise KottoError(f"`{key}` is not set. Set it with `kotto config {key} VALUE`.")
        print(_shown(key, settings[key]))
        return
    if value == "-":
        value = getpass.getpass(f"{key}: ") if sys.stdin.isatty() else sys.stdin.readline()
    if value := value.strip():
        _check(key, value)
    preferences.change(key, value)


def _check(key: str, value: str) -> None:
    provider = value.partition(":")[0] if key == "model" else key.partition(".")[0]
    if provider not in provider_names():
        raise UsageError(f"That names no provider. The providers: {', '.join(provider_names())}.")
    if not value.isprintable():
        raise UsageError(f"The value for `{key}` holds a control character. Type it again.")


def _shown(name: str, text: str) -> str:
    if name.endswith(".key"):
        text = "****" + (text[-4:] if len(text) >= 20 else "")
    return printable(text)
