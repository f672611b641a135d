"""The API can be seen: by editors, by type checkers, and in the manual."""

import ast
import importlib
import inspect
from pathlib import Path

import pytest

import oclnb


@pytest.mark.parametrize("name", sorted(oclnb._SUBPACKAGES - {"errors"}))
def test_every_public_function_and_class_has_a_docstring_of_its_own(name):
    package = importlib.import_module(f"oclnb.{name}")
    exported = {each: getattr(package, each) for each in package.__all__}
    bare = [
        each
        for each, value in exported.items()
        if inspect.isclass(value) or inspect.isfunction(value)
        # A dataclass without a docstring gets its signature as one.
        if (value.__doc__ or f"{each}(").startswith(f"{each}(")
    ]
    assert bare == []


def test_editors_see_every_top_level_name():
    assert Path(oclnb.__file__).with_name("py.typed").exists()
    static = {
        alias.asname: node.module
        for node in ast.walk(ast.parse(inspect.getsource(oclnb)))
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
        if alias.asname
    }
    packages = dict.fromkeys(oclnb._SUBPACKAGES - {"errors"}, "oclnb")
    assert static == {name: f"oclnb.{home}" for name, home in oclnb._HOMES.items()} | packages
