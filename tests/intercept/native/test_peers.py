"""GROMACS and OpenMM, as their makers ship them."""

import importlib.util
import subprocess
import sys

import pytest

import oclnb
from tests.support.gromacs import Gromacs
from tests.support.hints import READ_COPIES, WRITE_COPIES
from tests.support.native import rows
from tests.support.needs import need, need_dry_run

TOPOLOGY = """
#include "oplsaa.ff/forcefield.itp"
#include "oplsaa.ff/spce.itp"
[ system ]
water
[ molecules ]
"""
OPENMM = """
import openmm
system, force = openmm.System(), openmm.HarmonicBondForce()
system.addParticle(1), system.addParticle(1), force.addBond(0, 1, 0.1, 100), system.addForce(force)
integrator = openmm.VerletIntegrator(0.001)
context = openmm.Context(system, integrator, openmm.Platform.getPlatformByName("OpenCL"))
context.setPositions([(0, 0, 0), (0.2, 0, 0)])
integrator.step(7)
print(context.getState(getEnergy=True).getPotentialEnergy())
"""


@pytest.mark.slow
def test_mdrun_gives_real_hints_bytes_and_launch_counts_on_the_dry_run(tmp_path):
    need_dry_run()
    gmx = Gromacs(tmp_path)
    need("OpenCL" in gmx("--version").partition("GPU support:")[2][:30], "gmx lacks OpenCL")
    (tmp_path / "topol.top").write_text(TOPOLOGY)
    (tmp_path / "run.mdp").write_text("nsteps = 12\ncoulombtype = reaction-field\n")
    gmx("solvate -cs spc216.gro -box 2.5 -o conf.gro -p topol.top")
    gmx("grompp -f run.mdp -maxwarn 9")
    atoms = int((tmp_path / "conf.gro").read_text().splitlines()[1])
    command = [gmx.program, "-quiet", "mdrun", "-ntmpi", "1", "-ntomp", "1", "-nb", "gpu"]
    found = oclnb.diagnose_program(command, device="intel-dry-run", folder=tmp_path)
    assert found.outcome == "finished"
    kernels = found.to_json()["kernels"]
    assert sum(k["launches"] for k in kernels if k["name"].startswith("nbnxn_kernel_Elec")) == 13
    assert {kernel["ms"] for kernel in kernels} == {None}
    (writes, written), (reads, read) = rows(found)["write", "xq"], rows(found)["read", "f"]
    assert (writes, reads) == (13, 13) and written / 16 == read / 12
    assert 13 * atoms <= read / 12 < 2 * 13 * atoms  # Its clusters are padded.
    told = {(h.kind.name, h.subject, h.source) for h in found.hints}
    assert {(WRITE_COPIES, "xq", "driver"), (READ_COPIES, "f", "driver")} <= told
    assert any(
        "copyFromDeviceBuffer" in where or "gpu_launch" in where for where in found.by_line()
    )


@pytest.mark.slow
def test_openmm_gives_a_time_table_and_the_same_energy(capfd):
    need(importlib.util.find_spec("openmm"), "OpenMM is not installed")
    if sys.platform != "linux":
        pytest.skip("the layer is for Linux")
    command = [sys.executable, "-c", OPENMM]
    alone = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    found = oclnb.diagnose_program(command, second_opinion=False)
    assert capfd.readouterr().out == alone and "kJ/mol" in alone
    kernels = {kernel["name"]: kernel for kernel in found.to_json()["kernels"]}
    assert kernels["integrateVerletPart1"]["launches"] == 7
    assert all(kernel["ms"] > 0 for kernel in kernels.values())
    assert ("write", "posDelta") in rows(found)
