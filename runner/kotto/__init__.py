"""Give a language model your Python code: agents, typed generation and typed prompts."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kotto._config import Config
    from kotto._manifest.declarations import Template
    from kotto._marks import Use, schema, use
    from kotto._signals import Exit, Feedback, Interrupt

_HOMES = {
    "_config": ["Config"],
    "_manifest.declarations": ["Template"],
    "_marks": ["Use", "schema", "use"],
    "_signals": ["Exit", "Feedback", "Interrupt"],
}

if not TYPE_CHECKING:

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                return getattr(_import_module(f"kotto.{home}"), name)
        raise AttributeError(f"module 'kotto' has no attribute {name!r}")
