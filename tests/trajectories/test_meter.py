"""The group sums of one frame on each device, against the float64 reference."""

import numpy as np
import pytest

import oclnb
from oclnb import physics
from oclnb.formats import TrajectoryFrame
from oclnb.trajectories.group_sums import Cells
from oclnb.trajectories.meter import Meter, RerunPlan

SETTINGS = oclnb.Settings(coulombtype="ewald", cutoff=0.8, dispcorr="ener")


def scattered(system, count):
    """Groups whose atoms are mixed at random, so that hardly a cluster is all of one."""
    index = np.random.default_rng(count).integers(count, size=system.n_atoms)
    return Cells(tuple(f"G{n}" for n in range(count)), index)


def assert_cells(found, system, cells):
    groups = {name: cells.index == n for n, name in enumerate(cells.names)}
    expected = physics.group_energies(system, SETTINGS, groups)
    for ours, theirs in zip(found, (expected.lj, expected.coulomb), strict=True):
        # A cell may cancel to nothing, so its error is set against the largest.
        assert ours == pytest.approx(theirs, rel=2e-5, abs=2e-6 * np.abs(theirs).max())


def test_groups_and_residues_in_changing_boxes(on_device, cluster_kernel):
    system = oclnb.salt_water(400)
    slabs = Cells(("low", "high"), (system.positions[:, 2] > 1).astype(int))
    many = scattered(system, 20)
    meter = Meter(on_device, RerunPlan(system, SETTINGS, slabs, many, {"kernel": cluster_kernel}))
    terms = oclnb.all_terms(system, SETTINGS)
    nonbonded = oclnb.Nonbonded(on_device, system, SETTINGS, terms=terms)
    sheared = np.array([[0.91, 0, 0], [0.05, 0.91, 0], [-0.08, 0.03, 0.91]])
    for strain in (np.eye(3), sheared, 1.3 * np.eye(3)):
        moved = system.with_positions(system.positions @ strain, box=system.box @ strain)
        reading = meter.measure(TrajectoryFrame(0.0, moved.positions, moved.box))
        expected = nonbonded.compute(moved.positions, box=moved.box).terms
        assert {name: reading.terms[name] for name in expected} == pytest.approx(expected, rel=2e-5)
        assert_cells(many.square(reading.residues), moved, many)
        pairs = ("low-low", "low-high", "high-high")
        found = [[reading.terms[f"{kind}-SR:{pair}"] for pair in pairs] for kind in ("LJ", "Coul")]
        assert_cells(slabs.square(np.array(found)), moved, slabs)


def test_a_clash_is_summed_and_an_overlap_is_named(on_device, cluster_kernel):
    system = oclnb.salt_water(400)
    cells = scattered(system, 3)
    meter = Meter(on_device, RerunPlan(system, SETTINGS, None, cells, {"kernel": cluster_kernel}))
    positions = system.positions.copy()
    positions[3] = positions[0] + np.array([0.02, 0, 0])
    reading = meter.measure(TrajectoryFrame(0.0, positions, None))
    assert reading.terms["LJ (SR)"] > 1e14
    exact = oclnb.reference(system.with_positions(positions), SETTINGS)
    assert reading.terms["LJ (SR)"] == pytest.approx(exact.lj, rel=1e-4)
    positions[3] = positions[0]
    with pytest.raises(physics.OverlapError, match=r"at 2\.5 ps: atom 0 .* and atom 3 .* overlap"):
        meter.measure(TrajectoryFrame(2.5, positions, None))
    assert_cells(
        cells.square(meter.measure(TrajectoryFrame(3, system.positions, None)).residues),
        system,
        cells,
    )


def test_pairs_and_a_potential_of_ones_own(on_device):
    bonds = physics.OneFourPairs([[0, 5], [5, 9], [7, 2]], c6=1e-3, c12=1e-6)
    system, settings = oclnb.argon(500).replace(pairs=bonds), oclnb.Settings()
    morse = oclnb.Potential("D * ((1 - exp(-a * (r - r0)))**2 - 1)", D=1.0, a=15, r0=0.38)
    cells = Cells(("A", "B"), (np.arange(500) >= 5).astype(int))
    meter = Meter(on_device, RerunPlan(system, settings, cells, None, {"potential": morse}))
    terms = meter.measure(TrajectoryFrame(0.0, system.positions, None)).terms
    expected = oclnb.Nonbonded(on_device, system, settings, potential=morse).compute().lj
    assert terms["LJ (SR)"] == pytest.approx(expected, rel=2e-5)
    first, second, third = physics.reference_pairs(system).lj
    found = [terms[f"LJ-14:{pair}"] for pair in ("A-A", "A-B", "B-B")]
    assert found == pytest.approx([0, first + third, second], rel=2e-5)
