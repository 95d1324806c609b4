"""A typed prompt's examples file, checked against its types."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from kotto._manifest import documents
from kotto._manifest.declarations import Example, Task
from kotto._manifest.decoder import Decoder, Invalid
from kotto._manifest.link import Types
from kottoc import _files
from kottoc._diagnostics import Diagnostic, Fault, Place
from kottoc._extract.context import Context
from kottoc._source.scopes import Binding

_CODE = "invalid-example"
_SHAPE = (
    'write a list of {"input": ..., "output": ...}'
    ' or {"input": ..., "error": {"type": ..., "message": ...}}'
)
_BETWEEN = re.compile(r"[\s,]*")


def read(binding: Binding, task: Task, types: Types, context: Context) -> tuple[Example, ...]:
    """Return the checked examples. `task` is linked; the path is relative to its module."""
    assert binding.value
    module = binding.scope.module
    path = _files.absolute(module.path.parent / context.inside(binding.scope).string(binding.value))
    if not _files.is_file(path):
        message = f"there is no file `{path.name}` where this points"
        raise Fault(
            binding.place, "unreadable-file", message, "give its path from this module's folder"
        )
    decoders = {"input": Decoder(task.input, types), "output": Decoder(task.output, types)}
    examples = []
    for item, place in _items(path, context.resolver.modules.read_beside(module, path)):
        faults = list(_faults(item, task, decoders))
        context.faults.extend(Diagnostic(place, _CODE, *fault) for fault in faults)
        if not faults and "error" in item:
            error = item["error"]["type"], item["error"]["message"]
            examples.append(Example(_text(item["input"]), error=error))
        elif not faults:
            examples.append(Example(_text(item["input"]), _text(item["output"])))
    return tuple(examples)


def _items(path: Path, data: bytes) -> Iterator[tuple[Any, Place]]:
    try:
        text = data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
        items = documents.parse_json(text)
    except UnicodeDecodeError as error:
        place = Place(path, data.count(b"\n", 0, error.start) + 1)
        raise Fault(place, "bad-encoding", "the file is not in UTF-8", "save it as UTF-8") from None
    except json.JSONDecodeError as error:
        place = _place(path, text, error.pos)
        raise Fault(place, _CODE, f"this is not JSON: {error.msg}", _SHAPE) from None
    except ValueError:
        raise Fault(Place(path), _CODE, "a value is too deep or too long", "shorten it") from None
    if not isinstance(items, list):
        raise Fault(_place(path, text, 0), _CODE, "the examples are not a list", _SHAPE)
    at, scanner = text.index("[") + 1, json.JSONDecoder()
    for item in items:
        at = between.end() if (between := _BETWEEN.match(text, at)) else at
        yield item, _place(path, text, at)
        at = scanner.raw_decode(text, at)[1]


def _place(path: Path, text: str, at: int) -> Place:
    start, stop = text.rfind("\n", 0, at) + 1, text.find("\n", at)
    source = text[start:] if stop < 0 else text[start:stop]
    return Place(path, text.count("\n", 0, at) + 1, at - start + 1, source)


def _faults(item: Any, task: Task, decoders: dict[str, Decoder]) -> Iterator[tuple[str, str]]:
    """Yield the faults of an example, and correct in place the values that need coercion."""
    if not isinstance(item, dict) or item.keys() not in ({"input", "output"}, {"input", "error"}):
        has = (
            f"the keys {', '.join(map(repr, item))}"
            if isinstance(item, dict) and item
            else "no keys"
        )
        yield f"an example needs an input, and an output or an error; this has {has}", _SHAPE
        return
    for role in sorted(item.keys() & decoders):
        try:
            item[role] = _coerced(item[role], decoders[role].decode(json.dumps(item[role])))
        except Invalid as error:
            faults = "; ".join(str(error).splitlines())
            yield f"this example's {role} does not fit: {faults}", "correct the example or the type"
    match item.get("error"):
        case {"type": str(kind), "message": str(), **rest} if not rest:
            if kind not in task.kinds:
                yield f"the prompt has no error {kind!r}", f"use one of: {', '.join(task.kinds)}"
        case _ if "error" in item:
            yield "an error needs a `type` and a `message`, both as text", _SHAPE


def _coerced(written: Any, decoded: Any) -> Any:
    """Return `5` for `"5"`: it passes as a number, but should not be shown to a model as one."""
    if isinstance(written, dict) and isinstance(decoded, dict):
        return {key: _coerced(value, decoded.get(key)) for key, value in written.items()}
    if isinstance(written, list) and isinstance(decoded, list | tuple):
        return list(map(_coerced, written, decoded))
    coerced = isinstance(decoded, int) or (isinstance(decoded, float) and isinstance(written, str))
    return decoded if coerced else written


def _text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
