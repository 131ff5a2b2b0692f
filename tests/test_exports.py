"""Each package lists its lazy exports twice, once for type checkers. The two lists must agree."""

import ast
import importlib
from pathlib import Path

import pytest

import watchbill

LAZY = sorted(
    path for path in Path(watchbill.__file__).parent.glob("*/__init__.py") if "lazy_exports" in path.read_text()
)


@pytest.mark.parametrize("path", LAZY, ids=lambda path: path.parent.name)
def test_type_checkers_and_programs_see_the_same_names(path):
    package = importlib.import_module(f"watchbill.{path.parent.name}")
    guarded = next(node for node in ast.parse(path.read_text()).body if isinstance(node, ast.If))
    declared = {alias.name: node.module for node in guarded.body for alias in node.names}
    assert sorted(declared) == package.__all__
    for name, module in declared.items():
        assert getattr(importlib.import_module(module), name) is getattr(package, name)
