"""Comparing the tools that `kottoc list` gives with those that a library makes."""

# These say nothing of which values pass, or are what kotto's renderer adds to every object.
UNCOMPARED = ("title", "$defs", "additionalProperties")


def plain(schema, root):
    """One spelling for schemas that say the same."""
    if isinstance(schema, list):
        return [plain(each, root) for each in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        rest = {key: value for key, value in schema.items() if key != "$ref"}
        target = root["$defs"][schema["$ref"].rpartition("/")[2]]
        texts = [each["description"] for each in (rest, target) if "description" in each]
        return plain(target | rest | {"description": "\n".join(texts) or None}, root)
    result = {}
    for key, value in schema.items():
        if key == "properties":
            result[key] = {name: plain(each, root) for name, each in value.items()}
        elif key == "required":
            result |= {key: sorted(value)} if value else {}
        elif key == "description" and schema is root:
            pass  # That of a model whose fields are the parameters. We have no place for it.
        elif key not in UNCOMPARED and value not in (None, []):
            result[key] = plain(value, root)
    return result


def differences(ours, real, path):
    if isinstance(ours, dict) and isinstance(real, dict):
        for key in ours.keys() | real.keys():
            yield from differences(ours.get(key), real.get(key), f"{path}.{key}")
    elif isinstance(ours, list) and isinstance(real, list) and len(ours) == len(real):
        for at, pair in enumerate(zip(ours, real, strict=True)):
            yield from differences(*pair, f"{path}[{at}]")
    elif ours != real:
        yield f"{path}: {ours!r}, and really {real!r}"


def between(listed, real):
    """`listed` is the JSON of `kottoc list`; `real` has a name, a text and a schema for each."""
    ours = {
        each["name"]: {
            "description": each["description"],
            "parameters": plain(*[each["parameters"]] * 2),
        }
        for each in listed
    }
    theirs = {
        name: {"description": description or "", "parameters": plain(schema, schema)}
        for name, description, schema in real
    }
    return sorted(differences(ours, theirs, ""))
