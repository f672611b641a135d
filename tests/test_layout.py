"""The package is free of import cycles, and a class's name means one thing."""

import ast
import graphlib
from collections import Counter
from pathlib import Path

import oclnb

PACKAGE = Path(oclnb.__file__).parent
MODULES = {
    ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts): ast.parse(file.read_bytes())
    for file in PACKAGE.rglob("*.py")
    if file.stem != "__init__"
}
# `Settings.from_mdp` and `System.from_openmm` import their reader when they are called.
# `Runtime.second_opinion` does the same with the replay, and a capture's "Open" with the workbench.
LATE_IMPORTS = {
    ("oclnb.widgets.panels.hints.opening", "oclnb.widgets.panels.workbench.panel"),
    ("oclnb.opencl.runtime", "oclnb.intercept.second_opinion"),
    ("oclnb.physics.settings", "oclnb.formats.mdp"),
    ("oclnb.physics.settings", "oclnb.formats.openmm"),
    ("oclnb.physics.system", "oclnb.formats.openmm"),
}


def imports_that_run(node):
    """Also those inside functions, but not those that only a type checker reads."""
    if isinstance(node, ast.ImportFrom):
        for alias in node.names:
            yield defining_module(node.module, alias.name)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
        for child in ast.iter_child_nodes(node):
            yield from imports_that_run(child)


def defining_module(module, name):
    """Follows a name that a package exports to the module that it comes from."""
    if f"{module}.{name}" in MODULES:
        return f"{module}.{name}"
    exports = PACKAGE.parent.joinpath(*module.split("."), "__init__.py")
    for node in ast.parse(exports.read_bytes()).body if exports.exists() else ():
        if isinstance(node, ast.ImportFrom) and name in [alias.name for alias in node.names]:
            return defining_module(node.module, name)
    return module


def test_no_module_imports_itself_by_way_of_others():
    graph = {
        name: {used for used in imports_that_run(tree) if (name, used) not in LATE_IMPORTS}
        for name, tree in MODULES.items()
    }
    assert "oclnb.physics.system" in graph["oclnb.formats.load"]
    graphlib.TopologicalSorter(graph).prepare()  # Raises, naming the modules of a cycle.


def test_no_two_classes_share_a_name():
    names = Counter(
        node.name
        for tree in MODULES.values()
        for node in tree.body
        if isinstance(node, ast.ClassDef)
    )
    assert [name for name, count in names.items() if count > 1] == []
