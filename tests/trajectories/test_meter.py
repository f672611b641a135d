"""The group sums of one frame on each device, against the float64 reference."""

import numpy as np
import pytest

import oclnb
from oclnb import physics
from oclnb.formats import TrajectoryFrame
from oclnb.nonbonded.pairlist.lists import read_status
from oclnb.physics.terms.groups import Cells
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


def reciprocal_of(system, settings, atoms, row):
    """The float64 sum with the charges, or the dispersion, of all other atoms set to zero."""
    c6 = np.pad(system.c6, (0, 1))
    types = np.where(atoms, system.types, len(c6) - 1)
    alone = system.replace(
        charges=system.charges * atoms, types=types, c6=c6, c12=np.pad(system.c12, (0, 1))
    )
    if settings.ewald_method == "ewald":
        return oclnb.all_terms(system, settings)[0].reference(alone, settings).energies[row]
    return physics.reference_pme(alone, settings, dispersion=row == "LJ recip.").energy


MESH = {"coulombtype": "pme", "cutoff": 0.8, "fourier_nx": 20, "fourier_ny": 18, "fourier_nz": 21}


@pytest.mark.parametrize(
    ("options", "row", "kind"),
    [
        ({}, "Coul. recip.", "Coul-recip"),
        pytest.param(
            {"ewald_geometry": "3dc"}, "Coul. recip.", "Coul-recip", marks=pytest.mark.slow
        ),
        pytest.param(
            {"ewald_method": "ewald"}, "Coul. recip.", "Coul-recip", marks=pytest.mark.slow
        ),
        pytest.param(
            {"vdwtype": "pme", "pme_order": 5}, "LJ recip.", "LJ-recip", marks=pytest.mark.slow
        ),
    ],
    ids=["pme", "slab", "direct", "dispersion"],
)
def test_reciprocal_sums_between_charged_groups(on_device, options, row, kind):
    system, settings = oclnb.salt_water(200), oclnb.Settings(**MESH | options)
    system = system.replace(charges=np.where(system.residue_names == "NA", 2, 1) * system.charges)
    index = np.select([system.residue_names == "NA", np.arange(system.n_atoms) < 50], [0, 2], 3)
    groups = Cells(("NA", "none", "some", "most"), index)
    partner = Cells(("some", "NA", "most"), np.array([1, 9, 0, 2])[index], first_only=True)
    meter = Meter(on_device, RerunPlan(system, settings, groups, None, {}, partner))
    sheared = np.array([[1.02, 0, 0], [0.05, 1.01, 0], [-0.04, 0.03, 0.99]])
    moved = system.with_positions(system.positions @ sheared, box=system.box @ sheared)
    frames = [TrajectoryFrame(0.0, each.positions, each.box) for each in (system, moved)]
    _, reading = meter.measure_all(frames)

    def energy(*numbers):
        return reciprocal_of(moved, settings, np.isin(index, numbers), row)

    own = [energy(a) for a in range(4)]
    expected = {
        f"{groups.names[a]}-{groups.names[b]}": own[a] if a == b else energy(a, b) - own[a] - own[b]
        for a, b in zip(*np.triu_indices(4), strict=True)
    }
    found = {pair: reading.terms[f"{kind}:{pair}"] for pair in expected}
    close = {"rel": 1e-5, "abs": 2e-6 * max(map(abs, expected.values()))}
    assert found == pytest.approx(expected, **close)
    assert [found["NA-none"], found["none-none"], found["none-most"]] == [0, 0, 0]
    assert reading.terms[row] == pytest.approx(energy(0, 1, 2, 3), rel=1e-5)
    assert sum(found.values()) == pytest.approx(reading.terms[row], rel=1e-12)
    nonbonded = oclnb.Nonbonded(on_device, system, settings)
    chosen = {name: index == n for n, name in enumerate(groups.names)}
    table = nonbonded.group_energies(chosen, positions=moved.positions, box=moved.box).mesh[kind]
    assert table[np.triu_indices(4)] == pytest.approx(list(expected.values()), **close)
    pairs = ("some-some", "NA-some", "some-most")
    assert reading.partner[kind] == pytest.approx([expected[pair] for pair in pairs], **close)
    for short in ("Coul-SR", "LJ-SR"):
        by_groups = [reading.terms[f"{short}:{pair}"] for pair in pairs]
        assert reading.partner[short] == pytest.approx(by_groups, rel=1e-5)


def test_frames_in_flight_whose_lists_outgrow_the_pool_are_done_again(on_device, monkeypatch):
    system = oclnb.salt_water(400)
    meter = Meter(on_device, RerunPlan(system, SETTINGS, scattered(system, 3), None, {}))
    scales = [1.05, 1.04, 0.96, 1.0, 0.96, 1.05]
    frames = [TrajectoryFrame(s, s * system.positions, s * system.box) for s in scales]
    expected = [meter.measure(frame).values for frame in frames]
    pair_list, searches = meter._pipeline.engine.list, []
    pair_list._size_pool(int(read_status(pair_list.space)["pool_used"]) + 1)
    search = pair_list.search
    monkeypatch.setattr(pair_list, "search", lambda *a: searches.append(search(*a)))
    found = list(meter.measure_all(frames))
    assert searches
    assert [reading.time for reading in found] == scales
    assert np.array([each.values for each in found]) == pytest.approx(
        np.array(expected), rel=1e-5, abs=1e-3
    )


def test_batches_of_frames_give_what_each_gives_alone(on_device, monkeypatch):
    """Also on a CPU, by the path of a card: it converts the positions and gets many frames."""
    system = oclnb.salt_water(200)
    plan = RerunPlan(system, SETTINGS, scattered(system, 2), scattered(system, 3), {})
    scales = 1 + 0.01 * np.sin(np.arange(11))
    scales[6] = 1.3  # This box needs another pair list.
    frames = [TrajectoryFrame(s, np.float32(s * system.positions), s * system.box) for s in scales]
    alone = list(map(Meter(on_device, plan).measure, frames))
    monkeypatch.setattr(
        "oclnb.forces.positions.converts_on", lambda device: "cl_khr_fp64" in device.extensions
    )
    monkeypatch.setattr("oclnb.trajectories.batches._MOST_FRAMES", 4)
    frames.append(TrajectoryFrame(9.0, np.full_like(system.positions, np.nan), None))
    found = []
    with pytest.raises(oclnb.InputError, match=r"at 9 ps: positions.* is nan"):
        found.extend(Meter(on_device, plan).measure_all(frames))
    for ours, expected in zip(found, alone, strict=True):
        assert ours.terms == pytest.approx(expected.terms, rel=1e-5, abs=1e-3)
        assert ours.residues == pytest.approx(expected.residues, rel=1e-5, abs=1e-3)
