from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from watchbill.agents.providers.history import tool_name
from watchbill.agents.providers.schemas import plain_schema

KEYS = st.sampled_from(["anyOf", "oneOf", "allOf", "properties", "items", "required", "enum", "const", "type", "$ref"])
LEAVES = st.sampled_from(["#", "#/properties/items", "object", "array", "string", "null", 1, True, None, "a b"])
SCHEMAS = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4))


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.dictionaries(KEYS, SCHEMAS))
def test_whatever_a_server_lists_becomes_a_valid_schema_of_an_object(schema):
    plain = plain_schema(schema)
    Draft202012Validator.check_schema(plain)
    assert (plain["type"], plain.keys()) == ("object", {"type", "properties", "required"})


def test_a_union_keeps_each_choice_and_a_cycle_ends():
    def shape(kind, size):
        return {"properties": {"kind": {"const": kind}, size: {"type": "number"}}, "required": ["kind", size]}

    tree = {"properties": {name: {"$ref": "#"} for name in "abcdef"}}
    assert plain_schema({"oneOf": [shape("disc", "radius"), shape("square", "side")]})["properties"] == {
        "kind": {"type": "string", "enum": ["disc", "square"]},
        "radius": {"type": "number"},
        "side": {"type": "number"},
    }
    assert len(str(plain_schema(tree))) < 200_000


def test_names():
    names = ["depth", "", "3d.view", "é", "x" * 70]
    assert list(map(tool_name, names)) == ["depth", "_", "_3d_view", "_", "x" * 64]
