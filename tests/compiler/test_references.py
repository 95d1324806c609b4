from kotto._render.references import relocate


def test_only_references_are_moved():
    def schema(root):
        return {
            "properties": {
                "default": {"$ref": f"{root}/$defs/A"},
                "$ref": {"anyOf": [{"$ref": root}, {"$ref": "#anchor"}]},
                "data": {"const": {"$ref": "#/kept"}, "default": [{"$ref": "#"}]},
            },
            "$defs": {"A": {"items": {"$ref": f"{root}/properties/data"}}},
        }

    assert relocate(schema("#"), "#", "#/anyOf/0") == schema("#/anyOf/0")
