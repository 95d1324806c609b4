"""A model that gives the simplest valid answer to whatever it is asked."""

from kotto.testing import Script, call

_FORMATS = {"date": "2030-01-31", "date-time": "2030-01-31T09:30:00Z", "duration": "PT1H"}


def simplest(schema, root):
    if "$ref" in schema:
        return simplest(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "enum" in schema:
        return schema["enum"][0]
    if "anyOf" in schema:
        return simplest(schema["anyOf"][0], root)
    match schema.get("type"):
        case "object":
            return {
                key: simplest(schema["properties"][key], root) for key in schema.get("required", [])
            }
        case "array":
            return [simplest(schema.get("items", {}), root)]
        case "integer" | "number":
            return schema.get("minimum", 1)
        case "boolean":
            return True
        case "null":
            return None
    return _FORMATS.get(schema.get("format"), "text")


def answer(request):
    tools = {tool.name: tool.parameters for tool in request.tools}
    ender = next((name for name in ("result", "exit") if name in tools), None)
    if not (ender or request.must_call):
        return "text"
    name = ender or request.tools[-1].name
    return call(name, **simplest(tools[name], tools[name]))


def model():
    return Script(*[answer] * 1000)
