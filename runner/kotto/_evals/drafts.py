"""Cases that expect what a model once did."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, product, takewhile
from pathlib import Path
from typing import Any

from kotto._conversation.encode import encode
from kotto._conversation.messages import Message
from kotto._errors import UsageError
from kotto._evals.cases import Case
from kotto._evals.conversations import Conversation
from kotto._evals.histories import write_history
from kotto._evals.stand_ins import StandIn
from kotto._evals.subjects import compile_target
from kotto._loop.reading import object_text
from kotto._manifest import placeholders
from kotto._manifest.declarations import RESERVED_NAMES, Task
from kotto._manifest.decoder import Invalid
from kotto._render import offers
from kotto._render.prompt import task_message

_MOST_READINGS = 256


class _Unusable(Exception):
    """No case can be made of a conversation. The text says why."""


def draft_cases(
    target: str, conversations: Iterable[Conversation]
) -> tuple[list[dict[str, Any]], list[str]]:
    """Return the distinct cases that fit `FILE[:NAME]`, and a note on each that does not."""
    name, module, _ = compile_target(target)
    stand_in = StandIn(module.select(name))
    cases: dict[str, dict[str, Any]] = {}
    notes, counts = [], Counter[str]()
    for each in (each for each in conversations if _is_with(stand_in, each)):
        counts[each.name] += 1
        name = f"{each.name} {counts[each.name]}" if counts[each.name] > 1 else each.name
        try:
            case = _draft(each, stand_in)
        except _Unusable as reason:
            notes.append(f"note: {name!r} is left out, because {reason}")
        else:
            cases.setdefault(json.dumps(case), {"name": name, **case})
    if not cases:
        said = f"No case can be made for {target}. Give runs or a recording in which it finished."
        raise UsageError("\n".join([said, *notes]))
    return list(cases.values()), notes


def _is_with(stand_in: StandIn, conversation: Conversation) -> bool:
    """Return whether a conversation was with this subject, whose tools may have changed since."""
    tools = conversation.tools - set(RESERVED_NAMES)
    same_kind = ("error" in conversation.tools) == bool(stand_in.prompt_spec.goal.task)
    return same_kind and bool(tools & stand_in.tools.keys() or not (tools or stand_in.tools))


def _draft(conversation: Conversation, stand_in: StandIn) -> dict[str, Any]:
    if conversation.unusable:
        raise _Unusable(f"{conversation.unusable}.")
    task, messages = stand_in.prompt_spec.goal.task, conversation.messages
    opening = list(takewhile(lambda message: message.role != "assistant", messages))
    # State comes before a generation's inputs, but after a message of `chat.user`.
    opening.sort(key=lambda message: message.kind != "state")
    said = [each.text for each in opening if each.role == "user" and each.kind != "wording"]
    state, text = _split_state("\n".join(said), [each.key for each in stand_in.prompt_spec.state])
    calls, ending = _list_calls(messages[len(opening) :])
    own = offers.finder(stand_in.tools).name, offers.reader(stand_in.tools).name
    calls = [call for call in calls if call["name"] not in own]
    case: dict[str, Any] = {}
    case |= {"history": write_history(conversation.history)} if conversation.history else {}
    case |= (
        {"input": _find_input(text, task, stand_in)} if task else {"input": text} if text else {}
    )
    case |= {"state": state} if state else {}
    case |= {"calls": calls} if stand_in.tools else {}
    # An agent's parting words differ from run to run, so only a typed prompt's answer is expected.
    case |= ending if task else {}
    for fault in stand_in.faults(Case("", case, Path(), 1)):
        raise _Unusable(fault.partition("'': ")[2])
    return case


def _split_state(text: str, keys: Collection[str]) -> tuple[dict[str, Any], str]:
    """Return the state that the first lines show, and the rest of the text."""
    state: dict[str, Any] = {}
    while True:
        line, _, rest = text.partition("\n")
        key, equals, value = line.partition(" = ")
        if not equals or key not in keys or key in state:
            return {key: each for key, each in state.items() if each is not None}, text
        state[key], text = _load(value), rest


def _list_calls(messages: Sequence[Message]) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """Return the calls that reached a tool, and the `value` or `error` that followed them."""
    results = {each.call_id: each for each in messages if each.role == "tool"}
    calls: list[dict[str, Any]] = []
    made = [call for message in messages for call in message.calls]
    for call in made:
        result = results.get(call.id) if call.id else None
        arguments = json.loads(object_text(call.arguments) or "{}")
        failed = result and result.failed
        if call.name == "error" and (call is made[-1] or not failed):
            return calls, {"error": arguments.get("type")}
        if result and failed and (result.kind == "wording" or call.name in RESERVED_NAMES):
            continue
        if call.name in RESERVED_NAMES:
            return calls, {"value": arguments.get("value")}
        calls.append({"name": call.name} | ({"arguments": arguments} if arguments else {}))
        returned = _load(result.kept or result.text) if result and result.kind == "said" else None
        calls[-1] |= {} if returned is None else {"returns": returned}
    return calls, {}


def _load(text: str) -> Any:
    """Return JSON data, or else the text itself: an error's message, or a result that was cut."""
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    return text


def _find_input(message: str, task: Task, stand_in: StandIn) -> Any:
    """Return an input of a typed prompt that gives this message. Only the message was stored."""
    for reading in islice(_read_inputs(message, task.message), _MOST_READINGS):
        with suppress(Invalid):
            data = stand_in.values.normalise(reading, task.input)
            filled = (task_message(task.message, encode(data), spaced=s) for s in (False, True))
            if message.split() in map(str.split, filled):
                return data
    raise _Unusable("its message does not come from today's template and input type.")


def _read_inputs(message: str, template: str) -> Iterator[Any]:
    """Give each input that might have filled the template. The text `7` may be a number or not."""
    head, _, last = message.rpartition("\n")
    unnamed = _load(last)
    splits = [(head.removesuffix("\n"), unnamed)] if isinstance(unnamed, dict) else []
    for filled, rest in [*splits, (message, {})]:
        texts = _split_variables(filled, template)
        options = [
            [text] if _load(text) == text else [_load(text), text] for text in texts.values()
        ]
        for values in product(*options):
            record = dict(rest)
            for path, value in zip(texts, values, strict=True):
                _put(record, path.split("."), value)
            yield record
            if isinstance(whole := record.get("input"), dict):
                yield rest | whole
            elif "input" in record:
                yield whole


def _split_variables(filled: str, template: str) -> dict[str, str]:
    """Return the text that stands in the place of each variable."""
    first, *between = placeholders.fill(template, lambda _: "\0").split("\0")
    rest, texts = filled.removeprefix(first), dict[str, str]()
    for at, name in enumerate(placeholders.variables(template), 1):
        if at == len(between):
            text = rest.removesuffix(between[-1])
        else:
            text, _, rest = rest.partition(between[at - 1] or " ")
        texts.setdefault(name, text)
    return texts


def _put(record: dict[str, Any], path: list[str], value: Any) -> None:
    for step in path[:-1]:
        inner = record.get(step)
        record[step] = dict(inner) if isinstance(inner, dict) else {}
        record = record[step]
    record[path[-1]] = value
