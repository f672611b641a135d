"""The layers of the package, and what `import oclnb` costs."""

import ast
from pathlib import Path

import pytest

import oclnb
from tests.support.processes import output_of

PACKAGE = Path(oclnb.__file__).parent
# Each may import only those before it.
LAYERS = [
    *("errors", "display", "quantities", "closeness", "storage", "child_python"),
    *("hints", "physics", "formats", "emulator", "opencl"),
    *("workloads", "workers", "forces", "nonbonded", "dynamics", "profiling", "intercept"),
    *("debugging", "tuning", "trajectories", "plots", "widgets"),
    *("testing", "magic", "exercises", "cli", "__main__"),
]
# A library -> the first layer that may use it.
LIBRARIES = {"pyopencl": "opencl", "matplotlib": "plots", "ipywidgets": "widgets"}
# Constructors such as `Settings.from_mdp` hand over to a reader, which they import when called.
# So does `Runtime.second_opinion`, to the replay.
EXCEPTIONS = {
    "physics/settings.py imports formats",
    "physics/system.py imports formats",
    "opencl/runtime.py imports intercept",
}


def layers_imported(source):
    """Also inside functions and for type checking. A library counts as its first layer."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            continue
        for name in names:
            top, inner, *_ = f"{name}.".split(".")
            layer = oclnb._HOMES.get(inner, inner) if top == "oclnb" else LIBRARIES.get(top)
            if layer in LAYERS:
                yield layer


def test_the_check_sees_every_form_of_import():
    source = "import oclnb.cli\nfrom oclnb import plots, Runtime\ndef f():\n import ipywidgets"
    assert list(layers_imported(source)) == ["cli", "plots", "opencl", "widgets"]


def test_each_layer_imports_only_earlier_ones():
    faults = set()
    for file in set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}:
        path = file.relative_to(PACKAGE)
        later = LAYERS[LAYERS.index(path.parts[0].removesuffix(".py")) + 1 :]
        used = layers_imported(file.read_text(encoding="utf-8"))
        faults |= {f"{path.as_posix()} imports {layer}" for layer in used if layer in later}
    assert faults == EXCEPTIONS


@pytest.mark.parametrize("layer", ["emulator", "opencl", "workloads", "workers", "intercept"])
def test_the_tools_for_any_kernel_know_nothing_of_atoms(layer):
    for file in (PACKAGE / layer).rglob("*.py"):
        assert {"physics", "formats"}.isdisjoint(layers_imported(file.read_text(encoding="utf-8")))


def test_import_loads_no_third_party_module():
    code = """
        import sys
        before = set(sys.modules)
        import oclnb
        print(*{name.partition(".")[0] for name in set(sys.modules) - before}
              - sys.stdlib_module_names)
    """
    assert output_of(code).split() == ["oclnb"]


def test_a_panel_without_plots_does_not_wait_for_matplotlib():
    code = "import sys, oclnb; oclnb.ContextPanel, oclnb.KernelPanel; print(*sys.modules)"
    assert "matplotlib" not in output_of(code).split()


@pytest.mark.slow
def test_every_module_imports_without_a_driver_call_or_a_posix_facility():
    """Names that Windows lacks are taken away once the libraries, which know that, are loaded."""
    code = """
        import importlib, os, pkgutil, signal, sys
        import ipywidgets, matplotlib.figure, pyopencl, oclnb

        pyopencl.get_platforms = pyopencl._cl.get_platforms = lambda: sys.exit("OpenCL call")
        sys.modules.update(dict.fromkeys(["fcntl", "grp", "pty", "pwd", "resource", "termios"]))
        for name in ["fork", "geteuid", "killpg", "sched_getaffinity", "setsid"]:
            vars(os).pop(name, None)
        vars(signal).pop("SIGKILL", None)
        for module in pkgutil.walk_packages(oclnb.__path__, "oclnb."):
            importlib.import_module(module.name)
        print("matplotlib.pyplot" in sys.modules)
    """
    assert output_of(code).strip() == "False"


def test_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="Runtme"):
        oclnb.Runtme  # noqa: B018
