"""The grammar of a reply, adapted to a model's habits."""

from kotto._render.habits import Habits, explains
from kotto._render.references import rewrite
from kotto._render.schema import Json

# A model that has a number in mind, where it must write a string, fills it with brackets.
_TEXT = r"^([^,')}\]][\s\S]*|,)?$"
_ANSWER = r"^([^\s,{}\]][\s\S]*)?$"


def adapt(grammar: Json, habits: Habits, *, after_value: bool) -> Json:
    """Return the grammar of one call. `after_value` says that a tool has just returned one."""
    adapted: Json = rewrite(grammar, _guarded if "guard_strings" in habits else dict)
    for call in adapted["anyOf"]:
        parts = call["properties"]
        if "no_reasoning" in habits:
            del parts["reasoning"]
        if after_value and explains(habits):
            call["required"] = list(parts)
        value = parts["arguments"].get("properties", {}).get("value", {})
        if parts["name"]["const"] == "result" and value.get("pattern") == _TEXT:
            value["pattern"] = _ANSWER
    return adapted


def _guarded(node: Json) -> Json:
    plain = node.get("type") == "string" and node.keys() <= {"type", "default", "description"}
    return {**node, "pattern": _TEXT} if plain else node
