"""A program written against a release keeps working: nothing public is removed or narrowed."""

import json

import pytest
from helpers import ROOT
from public_interface import public_interface

RELEASES = sorted(ROOT.glob("tests/stored/*/interface.json"))
LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")


@pytest.fixture(scope="module")
def today():
    return public_interface()


@pytest.fixture(params=RELEASES, ids=lambda path: path.parent.name)
def released(request):
    return json.loads(request.param.read_text())


def takes_the_same_calls(old, new):
    added = new[len(old) :]
    return new[: len(old)] == old and all("=" in each or "*" in each for each in added)


def accepts_as_much(old, new):
    """Of two JSON schemas."""
    if "anyOf" in old:
        return all(accepts_as_much(choice, new) for choice in old["anyOf"])
    if "anyOf" in new:
        return any(accepts_as_much(old, choice) for choice in new["anyOf"])
    return (
        old["type"] == new["type"]
        and ("enum" not in new or ("enum" in old and set(old["enum"]) <= set(new["enum"])))
        and all(bound in old and new[bound] <= old[bound] for bound in LOWER_BOUNDS if bound in new)
        and all(bound in old and new[bound] >= old[bound] for bound in UPPER_BOUNDS if bound in new)
    )


def test_every_flag_stays(released, today):
    assert len(released["flags"]) >= 15
    for job, flags in released["flags"].items():
        assert set(flags) <= set(today["flags"][job]), job


def test_every_function_and_method_takes_its_old_arguments(released, today):
    for name, old in released["names"].items():
        new = today["names"][name]
        assert takes_the_same_calls(old.get("arguments", []), new.get("arguments", [])), name
        assert set(old.get("bases", [])) <= set(new.get("bases", [])), name
        for member, arguments in old.get("members", {}).items():
            assert takes_the_same_calls(arguments, new["members"][member]), f"{name}.{member}"


def test_every_setting_keeps_its_default_and_takes_its_old_values(released, today):
    for name, old in released["names"].items():
        old_fields = old.get("fields", {})
        new_fields = today["names"][name].get("fields", {})
        for field, schema in old_fields.items():
            assert new_fields[field].get("default") == schema.get("default"), f"{name}.{field}"
            assert accepts_as_much(schema, new_fields[field]), f"{name}.{field}"
        for field, schema in new_fields.items():
            assert not schema["required"] or old_fields[field]["required"], f"{name}.{field}"


def test_the_comparisons_notice_a_break():
    assert not takes_the_same_calls(["self", "top=10"], ["self", "count=10"])
    assert not takes_the_same_calls(["self"], ["self", "lang"])
    assert not accepts_as_much({"type": "integer"}, {"type": "integer", "maximum": 5})
    assert not accepts_as_much({"type": "string", "enum": "ab"}, {"type": "string", "enum": "a"})
