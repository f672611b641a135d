"""The unchanged notebooks fail when oclnb is broken, and for the reason that it is broken."""

import shutil

import pytest

from tests.support.notebooks import FOLDER, check
from tests.support.processes import ROOT

TRANSFERS = FOLDER / "2_opencl/03_transfers.ipynb"


def broken_copy(folder, tree, file, old, new):
    """A copy of one of the checkout's trees in `folder`, with one edit."""
    shutil.copytree(ROOT / tree, folder / tree)
    target = folder / tree / file
    text = target.read_text(encoding="utf-8")
    assert text.count(old) == 1
    target.write_text(text.replace(old, new), encoding="utf-8")
    return folder / tree


def at_startup(folder, code):
    """An IPYTHONDIR whose kernels first run `code`."""
    startup = folder / "profile_default/startup"
    startup.mkdir(parents=True)
    (startup / "sabotage.py").write_text(code)
    return folder


@pytest.mark.slow
def test_flipped_sign_in_the_kernel_fails_the_lesson_on_the_workbench(tmp_path):
    """It leaves every energy as it was, so the saved output alone would pass."""
    force = "p.inv_r * p.inv_r2 - 2.0f * k->k_rf"
    kernels = broken_copy(tmp_path, "kernels", "nonbonded/interactions.clh", force, f"-({force})")
    status, output = check(
        FOLDER / "1_start/03_workbench.ipynb", OCLNB_KERNEL_PATH=kernels, OCLNB_INTEL_DRIVER=""
    )
    assert status == 1
    assert "CheckError: Differs from the reference" in output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("code", "symptom"),
    [
        pytest.param(
            "import oclnb.hints.hint as h; h._read = lambda text: (h.UNKNOWN, {})",
            "Hint(UNKNOWN",
            id="the parser knows no hint",
        ),
        pytest.param(
            "import numpy, oclnb.opencl as o; read = o.Buffer.read\n"
            "o.Buffer.read = lambda *a, **k: numpy.roll(read(*a, **k), 1)",
            "CheckError: Element",
            id="a read is off by one element",
        ),
        pytest.param(
            "import oclnb; empty = oclnb.aligned_empty\n"
            "oclnb.aligned_empty = lambda *a, offset=0: empty(*a, offset=4)",
            "AssertionError: shared memory needs no copy",
            id="a zero-copy transfer starts to copy",
        ),
    ],
)
def test_sabotage_fails_the_lesson_on_transfers(tmp_path, rt, code, symptom):
    if "aligned_empty" in code and not rt.device.unified_memory:
        pytest.skip("this device copies whatever the alignment")
    status, output = check(TRANSFERS, IPYTHONDIR=at_startup(tmp_path, code), OCLNB_INTEL_DRIVER="")
    assert status == 1
    assert symptom in output


@pytest.mark.slow
def test_lesson_on_transfers_passes_without_intels_driver():
    """As the tests above run it, so they fail by their sabotage alone."""
    status, output = check(TRANSFERS, OCLNB_INTEL_DRIVER="")
    assert status == 0, output
