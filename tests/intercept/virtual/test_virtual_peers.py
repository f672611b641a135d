"""GROMACS and OpenMM run their own GPU code on the virtual devices, and get right energies."""

import importlib.util
import re
import shutil
import sys
from pathlib import Path

import pytest

import oclnb
from tests.support.gromacs import Gromacs
from tests.support.needs import need

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="the layer is for Linux"),
]
DEVICES = ["virtual-nvidia", "virtual-amd"]
TERMS = ["LJ (SR)", "Coulomb (SR)", "Coul. recip.", "Potential", "Kinetic En."]
TOPOLOGY = """
#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
"""
# The middle step needs no energies, so the kernel for forces alone runs too.
OPTIONS = """
nsteps = 2
nstcalcenergy = 2
nstenergy = 2
continuation = yes
coulombtype = PME
rcoulomb = 0.7
rvdw = 0.7
"""
OPENMM = """
import numpy as np, openmm as mm
from openmm.unit import kilojoule_per_mole, nanometer
points = np.indices((6, 6, 6)).reshape(3, -1).T / 3 + np.random.default_rng(0).random((216, 3)) / 9
system, force = mm.System(), mm.NonbondedForce()
system.setDefaultPeriodicBoxVectors(*np.eye(3) * 2)
for n in range(216):
    system.addParticle(20), force.addParticle(0.5 - n % 2, 0.25, 0.5)
force.setNonbondedMethod(force.PME), force.setCutoffDistance(0.8), system.addForce(force)
force.setPMEParameters(3.2, 16, 16, 16)
found = []
for name in ("OpenCL", "Reference"):
    integrator = mm.VerletIntegrator(0.002)
    context = mm.Context(system, integrator, mm.Platform.getPlatformByName(name))
    context.setPositions(points)
    integrator.step(1)
    state = context.getState(getEnergy=True, getForces=True)
    forces = state.getForces(asNumpy=True) / (kilojoule_per_mole / nanometer)
    found.append((state.getPotentialEnergy() / kilojoule_per_mole, forces))
(energy, forces), (right_energy, right_forces) = found
assert abs(energy / right_energy - 1) < 1e-4, (energy, right_energy)
assert np.linalg.norm(forces - right_forces) < 1e-4 * np.linalg.norm(right_forces)
"""


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    """A folder with a small box of water, and its energies from GROMACS's CPU code."""
    gmx = Gromacs(tmp_path_factory.mktemp("water"), since=2026)
    need("OpenCL" in gmx("--version").partition("GPU support:")[2][:30], "gmx lacks OpenCL")
    (gmx.folder / "topol.top").write_text(TOPOLOGY)
    (gmx.folder / "run.mdp").write_text(OPTIONS)
    gmx("solvate -cs spc216.gro -box 1.86206 -o conf.gro -p topol.top")
    gmx("grompp -f run.mdp -maxwarn 9")
    gmx("mdrun -ntmpi 1 -ntomp 1 -nb cpu -pin off -e cpu.edr")
    return gmx.folder, gmx.series("cpu.edr")


class Water:
    def __init__(self, folder, right):
        self.gmx, self.folder, self._right = Gromacs(folder), folder, right

    def mdrun(self, pme="cpu"):
        options = f"-quiet -nobackup mdrun -ntmpi 1 -ntomp 1 -pin off -nb gpu -pme {pme}"
        return [self.gmx.program, *options.split()]

    def check_energies(self):
        found = self.gmx.series("ener.edr")
        for term in TERMS:
            assert len(found[term]) == 2
            assert found[term] == pytest.approx(self._right[term], rel=1e-4), term


@pytest.fixture
def water(prepared, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    shutil.copy(prepared[0] / "topol.tpr", tmp_path)
    return Water(tmp_path, prepared[1])


@pytest.mark.parametrize("pme", ["cpu", "gpu"])
@pytest.mark.parametrize("gpu", DEVICES)
def test_mdrun_gives_its_cpu_energies(water, gpu, pme):
    found = oclnb.diagnose_program(
        water.mdrun(pme), device=gpu, second_opinion=False, folder=water.folder
    )
    assert found.outcome == "finished", found.reason
    water.check_energies()
    kernels = {kernel["name"]: kernel for kernel in found.to_json()["kernels"]}
    assert sum(k["launches"] for name, k in kernels.items() if "nbnxn_kernel_Elec" in name) == 3
    assert any("pmeSolve" in name for name in kernels) == (pme == "gpu")
    assert found.costs[0].name.startswith("nbnxn_kernel_Elec")


def test_gromacs_kernel_is_captured_profiled_stepped_through_mended_and_put_back(water, rt):
    kernel, where = "nbnxn_kernel_ElecEw_VdwLJCombGeom_F_opencl", {"folder": water.folder}
    captured = oclnb.capture(water.mdrun(), kernel, device="virtual-nvidia", **where)
    workload = oclnb.KernelWorkload.load(captured.save(water.folder / "nb.oclnb"))
    assert (workload.local_size, workload.lock_step) == ((8, 8, 1), 32)

    before = oclnb.profile(None, workload)
    conflict = next(each for each in before.findings if each.kind == "bank-conflict")
    assert "12 turns where 4 would do" in conflict.text
    assert conflict.file.endswith("nbnxm_ocl_kernel_utils.clh")

    # Three lanes of each row add up x, y and z, which lie a multiple of 32 words apart.
    step = oclnb.debug(workload).at(conflict.line, file=conflict.file)
    assert step.active.any()
    assert set(step.values("tidxi")[step.active]) == {0, 1, 2}

    lines = before.sources[conflict.file].splitlines(keepends=True)
    lines[conflict.line - 1] = lines[conflict.line - 1].replace("+ j]", "+ (j ^ tidxi)]")
    headers = {**workload.request.overrides, Path(conflict.file): "".join(lines)}
    mended = workload.with_request(workload.request.replace(overrides=headers))
    run = oclnb.run_isolated(rt, mended)
    assert run.timing is None or rt.device.kind == "gpu"
    assert conflict.place not in [each.place for each in oclnb.profile(None, mended).findings]

    result = oclnb.replace_kernel(mended, water.mdrun(), device="virtual-nvidia", **where)
    water.check_energies()
    assert result.speedups[kernel] > 1 and not result.remarks
    assert "\n--- a/gromacs/nbnxm/opencl/nbnxm_ocl_kernel_utils.clh\n" in result.patch
    assert len(re.findall(r"^[-+] ", result.patch, re.MULTILINE)) == 2


@pytest.mark.parametrize("gpu", DEVICES)
def test_openmm_agrees_with_its_reference_platform(gpu):
    need(importlib.util.find_spec("openmm"), "OpenMM is not installed")
    command = [sys.executable, "-c", OPENMM]
    found = oclnb.diagnose_program(command, device=gpu, second_opinion=False)
    assert found.outcome == "finished", found.reason
    assert "computeNonbonded" in [row.name for row in found.costs]
