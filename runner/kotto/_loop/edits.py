"""An approver's arguments. They are made from those that were shown, where a secret is a mask."""

import json
from typing import Any

from kotto._manifest import exact_json

MASK = json.dumps("*" * 10)


def unmasked(edit: str, shown: str, given: str) -> str:
    """Return edited arguments, with what the model gave for each mask that was left as shown."""
    if MASK not in edit or MASK not in shown:
        return edit
    return exact_json.dumps(_restored(*map(exact_json.DECODER.decode, (edit, shown, given))))


def _restored(edit: Any, shown: Any, given: Any) -> Any:
    if type(edit) is type(shown) is type(given) is dict:
        known = shown.keys() & given.keys()
        return {k: _restored(v, shown[k], given[k]) if k in known else v for k, v in edit.items()}
    # Nothing tells which secret is whose in a list that has changed.
    return given if edit == shown and MASK in exact_json.dumps(edit) else edit
