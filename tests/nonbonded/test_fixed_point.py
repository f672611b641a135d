"""The GPU kernel's integer sums, with 64-bit atomics and without, and the lists that feed them."""

import numpy as np
import pytest

import oclnb
from oclnb import Nonbonded, Settings, System
from oclnb.nonbonded.engine import Programs
from oclnb.nonbonded.programs import PAIRLIST
from oclnb.opencl.programs import kernel_root
from oclnb.physics import OverlapError
from tests.support.mixtures import assert_matches, mixture

EWALD = Settings(coulombtype="ewald")
DEFINES = {"wide_sums": {"FLOAT_ATOMICS": 0}, "split_sums": {"PORTABLE": 1}}


@pytest.fixture(params=DEFINES)
def calculator(request, on_device):
    extensions = on_device.device.extensions
    if request.param == "wide_sums" and "cl_khr_int64_base_atomics" not in extensions:
        pytest.skip("the device has no 64-bit atomics")

    def make(system, **keywords):
        defines = DEFINES[request.param]
        made = Nonbonded(
            on_device, system, EWALD, kernel="gpu-clusters", defines=defines, terms=(), **keywords
        )
        assert request.param in [each.name for each in made.program.kernel().parameters]
        return made

    return make


def test_every_run_gives_the_same_bits(calculator):
    water = oclnb.water(400)
    first, *others = (calculator(water).compute() for _ in range(3))
    assert_matches(first, oclnb.reference(water, EWALD))
    for other in others:
        for name in ("forces", "atom_lj", "atom_coulomb", "virial", "lj", "coulomb"):
            assert np.array_equal(getattr(first, name), getattr(other, name)), name


def test_contacts_on_both_sides_of_what_fits_give_the_right_forces(calculator):
    system = mixture()
    with_lj = np.flatnonzero(np.diag(system.c12)[system.types])
    i, j = with_lj[[0, -1]]
    nonbonded, largest = calculator(system), []
    for apart in (0.2, 0.14, 0.11, 0.08, 0.05, 0.01):
        x = system.positions.copy()
        x[j] = x[i] + [apart, 0, 0]
        expected = oclnb.reference(system.with_positions(x), EWALD).forces
        misses = np.linalg.norm(nonbonded.compute(x).forces - expected, axis=1)
        # Each atom by its own force. A separation is good to 1e-7 nm, and r^-13 is steep.
        assert (misses < 3e-6 / apart * np.linalg.norm(expected, axis=1) + 0.02).all()
        largest.append(np.abs(expected).max())
    assert min(largest) < 1e6 and max(largest) > 1e18
    x[j] = x[i]
    with pytest.raises(OverlapError):
        nonbonded.compute(x)


@pytest.mark.parametrize("strength", [1e-4, 1, 1e4])
def test_the_steps_follow_the_strength_of_the_forces(calculator, strength):
    pair = System.from_arrays(
        [[1, 1, 1], [1.9, 1, 1]], charges=0.01 * strength, sigma=0.3, epsilon=strength**2, box=3.0
    )
    assert_matches(calculator(pair).compute(), oclnb.reference(pair, EWALD), terms=["forces"])


def test_an_edited_collect_that_knows_only_floats_still_gets_all_forces(calculator):
    text = (kernel_root() / "pairlist/slots.cl").read_text()
    floats_only = text.replace("__global long *wide_sums, __global int *split_sums,", "")
    floats_only = floats_only.replace("wide_sums", "0").replace("split_sums", "0")
    result = calculator(mixture(), overrides={"slots.cl": floats_only}).compute()
    assert_matches(result, oclnb.reference(mixture(), EWALD))


def test_teams_that_vote_in_local_memory_search_and_prune_rightly(on_device, monkeypatch):
    """These are the lists of every GPU but NVIDIA's. A CPU would not use teams by itself."""
    teams = {"CLUSTER": 8, "TEAM": 32, "LANES": 1}
    program = on_device.build(PAIRLIST, defines=teams)
    monkeypatch.setattr(Programs, "pairlist", program)
    dynamics = oclnb.Dynamics(
        on_device, oclnb.water(300), EWALD, kernel="gpu-clusters", defines={"PORTABLE": 1}
    )
    dynamics.run(30)
    oclnb.physics.compare(dynamics.forces, dynamics.state(), EWALD).check()


@pytest.mark.parametrize("portable", [0, 1])
@pytest.mark.parametrize("target", ["amd", "intel"])
def test_the_kernel_does_not_spill(dry_rt, target, portable):
    """With energies, which take the most registers."""
    nonbonded = Nonbonded(dry_rt, oclnb.water(300), EWALD, defines={"PORTABLE": portable})
    assert not oclnb.assembly(nonbonded, target=target, defines={"ENERGIES": 1}).spills
