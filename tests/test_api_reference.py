"""The API can be seen: by editors, by type checkers, and in the manual."""

import ast
import importlib
import inspect
from pathlib import Path

import pytest

import oclnb
from scripts import api_reference


def test_the_reference_is_current():
    saved = {f.name: f.read_text(encoding="utf-8") for f in api_reference.FOLDER.glob("*.md")}
    assert saved == api_reference.pages(), "run: python scripts/api_reference.py"


@pytest.mark.parametrize("package", api_reference.PACKAGES)
def test_every_public_function_and_class_has_a_docstring_of_its_own(package):
    names = api_reference.own_names(importlib.import_module(f"oclnb.{package}"))
    bare = [
        name
        for name, value in names.items()
        # A dataclass without a docstring gets its signature as one.
        if api_reference.is_definition(value)
        and (value.__doc__ or f"{name}(").startswith(f"{name}(")
    ]
    assert bare == []


def test_sections_of_a_docstring_become_markdown():
    docstring = """Adds.

    Args:
        a, b: lengths,
            in nm.

    Example:
        add(1, 2)
    """
    expected = "Adds.\n\nArgs:\n\n- `a, b`: lengths,\n    in nm.\n\n```py\nadd(1, 2)\n```"
    assert api_reference.markdown(docstring) == expected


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
