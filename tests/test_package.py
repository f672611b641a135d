"""The package as users get it: outside the checkout, under a path with spaces and accents."""

import ctypes.util
import json
import os
import shutil
import subprocess
import sys
import tomllib
import venv
import zipfile

import pytest
from packaging.requirements import Requirement

import oclnb
from oclnb.opencl.hardware import drivers
from tests.support.needs import need
from tests.support.processes import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
FRONT_END_FILES = ("package.json", "package-lock.json", "tsconfig.json")
MAIN_JOB = """
import json, oclnb

rt, system, settings = oclnb.Runtime(), oclnb.water(300), oclnb.Settings()
result = oclnb.Nonbonded(rt, system, settings).compute()
oclnb.plots.plot_transfers(rt).savefig("transfers.png")
panels = [oclnb.ContextPanel(rt), oclnb.HintPanel(rt), oclnb.KernelPanel(rt, "examples/saxpy.cl")]
assert not any(panel.error for panel in panels)
print(json.dumps([oclnb.__file__, result.lj, result.coulomb, rt.hints.total]))
"""


class Environment:
    """A new virtual environment. It shares only the OpenCL driver with the one that tests."""

    def __init__(self, folder):
        self.folder = folder
        venv.create(folder / "venv", symlinks=os.name == "posix")
        self.programs = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
        self.variables = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")}
        if drivers._intel_cpu_libraries():
            self.variables["OCL_ICD_FILENAMES"] = drivers._intel_cpu_libraries()[0]
        elif (vendors := drivers.vendor_folders()[0]).is_dir():
            self.variables["OCL_ICD_VENDORS"] = str(vendors)

    def install(self, requirement, *options):
        pip("--python", self.folder / "venv", "install", "--no-compile", *options, requirement)

    def run(self, program, *arguments):
        return succeed(self.programs / program, *arguments, cwd=self.folder, env=self.variables)


def succeed(*command, **options):
    child = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600, **options)
    assert child.returncode == 0, child.stdout + child.stderr
    return child.stdout


def pip(*arguments, **options):
    succeed(sys.executable, "-m", "pip", "--quiet", *arguments, **options)


def names_in(folder):
    files = [file.relative_to(folder) for file in folder.rglob("*") if file.is_file()]
    return {f for f in files if not any(part.startswith((".", "__pycache__")) for part in f.parts)}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own, so that uncommitted work is tested too."""
    need(shutil.which("git"), "git is not installed")
    folder = tmp_path_factory.mktemp("source") / "dépôt git"
    folder.mkdir()
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore", *FRONT_END_FILES):
        shutil.copy(ROOT / name, folder)
    for name in ("oclnb", "kernels", "notebooks", "scripts"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("static"))
    identity = ["-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for step in (["init"], ["add", "."], ["commit", "--message", "Snapshot"]):
        succeed("git", *identity, *step, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("clean") / "mön dössier 水")


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    wheels = tmp_path_factory.mktemp("wheels")
    pip("wheel", "--no-deps", "--wheel-dir", wheels, repository)
    return next(wheels.iterdir())


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, clean, repository, wheel):
    requirement = wheel if request.param == "wheel" else f"git+{repository.as_uri()}"
    clean.install(requirement)
    yield clean
    pip("--python", clean.folder / "venv", "uninstall", "--yes", "oclnb")


@pytest.mark.install
def test_main_job_runs(installed):
    file, lj, coulomb, hints = json.loads(installed.run("python", "-c", MAIN_JOB))
    assert file.startswith(str(installed.folder))
    expected = oclnb.reference(oclnb.water(300), oclnb.Settings())
    # The bound to which the kernels are held against GROMACS.
    assert (lj, coulomb) == pytest.approx((expected.lj, expected.coulomb), rel=1e-5)
    assert hints > 0


@pytest.mark.install
def test_kernels_and_course_are_included(installed, repository, tmp_path):
    (kernels,) = installed.folder.glob("venv/**/site-packages/oclnb/kernels")
    assert names_in(kernels) == names_in(repository / "kernels")
    installed.run("oclnb", "notebooks", tmp_path)
    assert names_in(tmp_path) == names_in(repository / "notebooks")
    assert (tmp_path / "1_start/01_first_kernel.ipynb").is_file()


@pytest.mark.install
def test_a_wheel_has_the_bundles_and_their_licences(wheel):
    with zipfile.ZipFile(wheel) as files:
        assert b"cm-editor" in files.read("oclnb/widgets/static/editor.js")
        licences = files.read("oclnb/widgets/static/LICENSES.txt").decode()
    assert "@codemirror/view" in licences and "Permission is hereby granted" in licences


@pytest.mark.install
def test_without_node_the_package_still_builds_and_keeps_the_reason(clean, repository, tmp_path):
    succeed("git", "clone", repository, tmp_path / "clone")
    command = ["--python", clean.folder / "venv", "wheel", "--no-deps", "--wheel-dir", tmp_path]
    pip(*command, tmp_path / "clone", env={**os.environ, "PATH": str(tmp_path)})
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as files:
        assert files.read("oclnb/widgets/static/fault.txt") == b"Node.js with npm was not found"
        assert "oclnb/widgets/static/sources.sha256" not in files.namelist()


def test_the_lock_file_names_no_registry():
    packages = json.loads((ROOT / "package-lock.json").read_bytes())["packages"]
    assert [name for name, locked in packages.items() if "resolved" in locked] == []


@pytest.mark.install
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux wheels bring their own loader")
def test_contexts_come_from_pyopencls_loader_beside_the_systems(installed):
    need(ctypes.util.find_library("OpenCL"), "the system has no OpenCL loader")
    code = (
        "import ctypes; ctypes.CDLL('libOpenCL.so.1')\n"
        "import oclnb; oclnb.Runtime().buffer('data', 64).read('uint8')\n"
        "print(oclnb.opencl.hardware.loader.loader_path())"
    )
    assert "/site-packages/pyopencl" in installed.run("python", "-c", code)


@pytest.mark.parametrize(
    ("name", "allowed", "excluded"),
    [
        ("ipywidgets", ["7.7.0", "8.1.0"], ["7.6.0"]),
        ("nbval", ["0.11.0"], ["0.10.0"]),
    ],
)
def test_version_ranges(name, allowed, excluded):
    declared = [*PROJECT["dependencies"], *PROJECT["optional-dependencies"]["regression"]]
    (requirement,) = [r for r in map(Requirement, declared) if r.name == name]
    assert list(requirement.specifier.filter(allowed + excluded)) == allowed


def test_the_notebook_kernel_is_left_to_the_user():
    """Requiring a version would make pip replace Colab's own."""
    assert "ipykernel" not in [Requirement(text).name for text in PROJECT["dependencies"]]


def test_version_is_the_declared_one():
    assert oclnb.__version__ == PROJECT["version"]
