"""The forms that a reply may take under a grammar: one call, or a list of them."""

from collections.abc import Sequence

from kotto._manifest.declarations import RESERVED_NAMES
from kotto._render.habits import Habits
from kotto._render.references import relocate, rewrite
from kotto._render.schema import Json

_CALLS = "kotto-calls"
# A model that has a number in mind, where it must write a string, fills it with brackets.
_TEXT = r"^([^,')}\]][\s\S]*|,)?$"
_ANSWER = r"^([^\s,{}\]][\s\S]*)?$"


class Forms:
    """The grammars of one prompt, adapted to a model's habits."""

    def __init__(self, grammar: Json, habits: Habits) -> None:
        # A tool that is described at run time refers to its own parts by their place.
        moved = relocate(grammar, "#/anyOf", f"#/$defs/{_CALLS}/anyOf")
        whole = rewrite(moved, _guarded if "guard_strings" in habits else dict)
        self._calls = {call["properties"]["name"]["const"]: call for call in whole["anyOf"]}
        self._shared = whole.get("$defs", {})
        if moved != grammar:
            self._shared[_CALLS] = {"anyOf": whole["anyOf"]}
        for name, call in self._calls.items():
            if "no_reasoning" in habits:
                del call["properties"]["reasoning"]
            value = call["properties"]["arguments"].get("properties", {}).get("value", {})
            if name == "result" and value.get("pattern") == _TEXT:
                value["pattern"] = _ANSWER
        self.tools = [name for name in self._calls if name not in RESERVED_NAMES]
        self.final_tools = [name for name in self._calls if name in RESERVED_NAMES]
        self.nested = [name for name in self.tools if self._takes_an_object(name)]
        """After these, a model that lists its calls miscounts its braces. So each ends a list."""

    def one(self, *, explained: bool = False) -> Json:
        """Return the grammar of one call. An `explained` call must give its `reasoning` first."""
        calls = [
            {**call, "required": list(call["properties"])} if explained else call
            for call in self._calls.values()
        ]
        return {"anyOf": calls, "$defs": self._shared}

    def lists(self, tools: Sequence[str], *, most: int) -> Json:
        """Return the grammar of a list of calls to these tools, or of one final call."""
        flat = [name for name in tools if name not in self.nested]
        groups = {"final": self.final_tools, "tool": tools, "flat": flat}
        shared = {
            f"kotto-{group}": {"anyOf": [self._calls[name] for name in names]}
            for group, names in groups.items()
            if names
        }
        final_tool, tool, leading = ({"$ref": f"#/$defs/kotto-{group}"} for group in groups)
        lists = [_exactly(final_tool)]
        if len(flat) < len(tools):
            lists += [_exactly(*[leading] * n, tool) for n in range(most if flat else 1)]
        elif tools:
            lists.append({"type": "array", "items": tool, "minItems": 1, "maxItems": most})
        return {"anyOf": lists, "$defs": self._shared | shared}

    def _takes_an_object(self, name: str) -> bool:
        parameters = self._calls[name]["properties"]["arguments"].get("properties", {})
        return any(map(self._is_object, parameters.values()))

    def _is_object(self, schema: Json | bool) -> bool:
        if isinstance(schema, bool):
            return False
        named = self._shared.get(schema.get("$ref", "").removeprefix("#/$defs/"), schema)
        return named.get("type") == "object" or any(map(self._is_object, named.get("anyOf", ())))


def _exactly(*items: Json) -> Json:
    return {"type": "array", "prefixItems": list(items), "items": False, "minItems": len(items)}


def _guarded(node: Json) -> Json:
    plain = node.get("type") == "string" and node.keys() <= {"type", "default", "description"}
    return {**node, "pattern": _TEXT} if plain else node
