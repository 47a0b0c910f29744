"""The `re` of Python 3.11.2, which Debian 12 has, mismatches `(?:...)*+`. `(?>...)` is safe."""

import re
from importlib import import_module
from pkgutil import walk_packages

import mlptm_spark


def test_no_pattern_repeats_a_group_possessively():
    modules = walk_packages(mlptm_spark.__path__, "mlptm_spark.")
    patterns = [
        value.pattern if isinstance(value.pattern, str) else value.pattern.decode()
        for module in modules
        for value in vars(import_module(module.name)).values()
        if isinstance(value, re.Pattern)
    ]
    assert len(patterns) > 50
    assert [x for x in patterns if re.search(r"(?<!\\)\)(?:[*+?]|\{[\d,]+\})\+", x)] == []
