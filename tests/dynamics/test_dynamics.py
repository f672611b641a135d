import pickle
import tracemalloc

import numpy as np
import pytest

import oclnb
from oclnb import Dynamics, Settings, System
from oclnb.dynamics import BlowUpError, stepper, trajectory
from oclnb.physics import compare, reference_reciprocal
from oclnb.physics.box import minimum_image
from oclnb.physics.neighbours import pairs_within
from oclnb.physics.virtual_sites import Site, order_sites
from tests.support.mixtures import DODECAHEDRON

# Smooth at the cut-off, so that nothing but the integrator can change the energy.
SMOOTH = Settings(cutoff=0.9, vdw_modifier="potential-switch", rvdw_switch=0.7)


def bond_lengths(dynamics):
    waters = dynamics.positions[np.add.outer(dynamics.system.rigid_waters.oxygens, range(3))]
    return np.linalg.norm(waters - waters[:, [1, 2, 0]], axis=2)


def four_site_water():
    """SPC's atoms with the oxygen's charge moved to a site, as in TIP4P."""
    spc = oclnb.water(216)
    order = np.add.outer(3 * np.arange(216), [0, 1, 2, 1]).ravel()
    oxygens = 4 * np.arange(216)
    sites = [Site("linear", o + 3, (o, o + 1, o + 2), (0.128, 0.128)) for o in oxygens.tolist()]
    rigid = spc.rigid_waters
    return System(
        spc.positions[order],
        np.tile([0, 0.5, 0.5, -1.0], 216),
        spc.types[order],
        spc.c6,
        spc.c12,
        box=spc.box,
        masses=spc.masses[order] * np.tile([1, 1, 1, 0], 216),
        exclusions=np.add.outer(oxygens, np.transpose(np.triu_indices(4, 1))).reshape(-1, 2),
        virtual_sites=order_sites(sites),
        rigid_waters=type(rigid)(oxygens, rigid.d_oh, rigid.d_hh),
    )


def test_steps_are_those_of_velocity_verlet_in_float64(on_device, cluster_kernel):
    start = Dynamics(on_device, oclnb.argon(200), temperature=120).state()
    dynamics = Dynamics(on_device, start, SMOOTH, dt=0.01, thermostat=False, kernel=cluster_kernel)
    dynamics.run(30, report_every=7)

    x, v = start.positions, start.velocities
    kick = 0.005 * oclnb.reference(start, SMOOTH).forces / start.masses[:, None]
    for _ in range(30):
        x = x + 0.01 * (v := v + kick)
        kick = (
            0.005 * oclnb.reference(start.with_positions(x), SMOOTH).forces / start.masses[:, None]
        )
        v = v + kick
    assert np.abs(minimum_image(dynamics.positions - x, start.box)).max() < 1e-6
    assert dynamics.velocities == pytest.approx(v, abs=1e-5)
    assert dynamics.history.step.tolist() == [0, 7, 14, 21, 28, 30]


@pytest.mark.parametrize(
    ("make", "temperature", "dt"),
    [
        (lambda: oclnb.argon(500), 90, 0.005),
        (lambda: oclnb.salt_water(216, molarity=1), 300, 0.001),
        (lambda: oclnb.salt(4), 1500, 0.001),
        (four_site_water, 300, 0.001),
    ],
    ids=["argon", "salt water", "hot salt", "four-site water"],
)
def test_energy_and_momentum_are_conserved(on_device, make, temperature, dt):
    system = make()
    dynamics = Dynamics(on_device, system, SMOOTH, dt=dt, temperature=temperature, thermostat=False)
    assert dynamics.latest.temperature == pytest.approx(temperature, rel=1e-5)
    history = dynamics.run(1000, report_every=20)
    assert history.total.std() < 0.02 * history.kinetic.std()
    assert np.abs(system.masses @ dynamics.velocities).max() < 0.02


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize(("buffer", "inner"), [(0.3, 0.08), (0.05, 0.01), (0.1, 0.1)])
def test_no_pair_is_ever_missed(on_device, buffer, inner, split):
    """A hot gas with a plain cut-off: one lost pair, at any step, would change the forces."""
    rng = np.random.default_rng(0)
    box = np.diag([1, 1, 2]) @ DODECAHEDRON * 4
    points = np.indices((5, 5, 10)).reshape(3, -1).T / [5, 5, 10] @ box
    charges = rng.choice([-0.1, 0.1], 250)
    gas = System.from_arrays(points, charges=charges, sigma=0.3, epsilon=1, masses=4.0, box=box)
    settings = Settings(coulombtype="cut-off")
    dynamics = Dynamics(
        on_device, gas, settings, temperature=2000, buffer=buffer, inner_buffer=inner, split=split
    )
    for steps in rng.integers(1, 12, 40):
        dynamics.run(steps)
        compare(dynamics.forces, dynamics.state(), settings).check()
    assert 3 < dynamics.searches < dynamics.latest.step


@pytest.mark.slow
def test_water_stays_rigid_at_the_set_temperature_with_its_first_peak_at_028(on_device):
    system = oclnb.water(267)
    dynamics = Dynamics(on_device, system, SMOOTH, friction=10)
    dynamics.run(500)
    history = dynamics.run(2000, report_every=20)
    assert history.temperature.mean() == pytest.approx(300, abs=6)
    assert np.abs(bond_lengths(dynamics) - [0.1, system.rigid_waters.d_hh[0], 0.1]).max() < 1e-6

    edges, counts = np.linspace(0.205, 0.505, 31), 0
    for snapshot in list(dynamics.trajectory)[11:]:
        for pairs in pairs_within(snapshot.positions[::3].astype(float), system.box, 0.6):
            counts += np.histogram(pairs.distances, edges)[0]
    peak = np.argmax(counts / np.diff(edges**3))
    assert edges[peak] + 0.005 == pytest.approx(0.28)


def test_terms_on_a_queue_of_their_own_give_the_same_run(on_device, monkeypatch):
    """Long enough for lists to expire within a batch, and to be renewed early."""
    settings, ends = Settings(coulombtype="pme", cutoff=0.9), []
    for beside in (False, True):
        monkeypatch.setattr(stepper, "runs_queues_together", lambda _, answer=beside: answer)
        dynamics = Dynamics(on_device, oclnb.water(216), settings, buffer=0.25)
        dynamics.run(70, report_every=30)
        assert dynamics.searches > 3
        ends.append(dynamics.positions)
    assert np.abs(minimum_image(ends[0] - ends[1], dynamics.system.box)).max() < 1e-3


def test_the_thermostat_follows_a_change(on_device):
    dynamics = Dynamics(on_device, oclnb.argon(500), SMOOTH, dt=0.005, temperature=90, friction=20)
    dynamics.adjust(temperature=200)
    dynamics.run(200)
    assert dynamics.run(800, report_every=10).temperature.mean() == pytest.approx(200, rel=0.02)


def test_the_reciprocal_sum_can_take_part(on_device):
    settings = Settings(coulombtype="ewald", cutoff=0.9)
    dynamics = Dynamics(on_device, oclnb.water(216), settings, reciprocal=True)
    dynamics.run(40)
    state = dynamics.state()
    near, far = oclnb.reference(state, settings), reference_reciprocal(state, settings)
    assert dynamics.latest.coulomb == pytest.approx(near.coulomb + far.energy, rel=1e-5)
    assert np.abs(dynamics.forces - near.forces - far.forces).max() < 0.1
    assert dynamics.left_out == ()


def test_a_blow_up_stops_with_a_message_and_minimising_cures_it(on_device):
    argon = oclnb.argon(300)
    positions = argon.positions.copy()
    positions[1] = positions[0] + 0.05
    dynamics = Dynamics(on_device, argon.with_positions(positions), SMOOTH, temperature=90)
    before = dynamics.positions
    with pytest.raises(BlowUpError, match=r"by step \d+: atom [01] .* 2 fs .0.002 ps.. Minimise"):
        dynamics.run(100)
    assert np.array_equal(dynamics.positions, before)

    outcome = dynamics.minimise(500, tolerance=50)
    assert outcome.converged and (np.diff(outcome.energies) < 0).all()
    assert np.linalg.norm(dynamics.forces, axis=1).max() == pytest.approx(outcome.max_force, 1e-3)
    assert dynamics.run(100).temperature.max() < 150


def test_minimising_keeps_water_rigid(on_device):
    dynamics = Dynamics(on_device, oclnb.water(216), SMOOTH)
    lengths, outcome = bond_lengths(dynamics), dynamics.minimise(30)
    assert outcome.energies[-1] == pytest.approx(dynamics.latest.potential)
    assert outcome.energies[-1] < outcome.energies[0] - 500
    assert bond_lengths(dynamics) == pytest.approx(lengths, abs=1e-6)


@pytest.mark.parametrize("edge", [25.0, 500.0])
def test_a_droplet_on_the_corner_of_a_wide_box_loses_no_precision(on_device, edge):
    argon = oclnb.argon(200)
    droplet = argon.replace(positions=argon.positions - 1, box=edge)
    dynamics = Dynamics(on_device, droplet)
    assert dynamics.positions == pytest.approx(droplet.positions % edge, abs=2e-7)
    compare(dynamics.forces, droplet).check()


def test_reset_repeats_the_run(on_device):
    dynamics = Dynamics(on_device, oclnb.water(216), SMOOTH, seed=5)
    first = dynamics.run(20)[-1]
    dynamics.reset()
    assert len(dynamics.history) == len(dynamics.trajectory) == 1
    assert dynamics.run(20)[-1] == pytest.approx(first, rel=1e-4)


def test_mdanalysis_reads_the_trajectory(rt, tmp_path):
    mdanalysis = pytest.importorskip("MDAnalysis")
    (tmp_path / "run.gro").write_text("the input")
    dynamics = Dynamics(rt, oclnb.water(216), SMOOTH)
    dynamics.run(20, report_every=10)
    universe = mdanalysis.Universe(*dynamics.trajectory.save(tmp_path / "run.trr"))
    assert [frame.time for frame in universe.trajectory] == pytest.approx([0, 0.02, 0.04])
    last = universe.trajectory[-1]
    assert last.positions / 10 == pytest.approx(dynamics.positions, abs=1e-6)
    assert last.triclinic_dimensions / 10 == pytest.approx(dynamics.system.box, abs=1e-6)
    assert len(universe.select_atoms("name OW")) == 216
    assert (tmp_path / "run.gro").read_text() == "the input"


def test_only_a_trajectory_of_our_own_is_replaced(tmp_path):
    kept = trajectory.Trajectory(system := oclnb.argon(100))
    kept.add(0, 0.0, system.positions)
    kept.save(tmp_path / "run.trr")
    _, path = kept.save(tmp_path / "run.trr")
    theirs = path.read_bytes()[:80] + bytes(4) + path.read_bytes()[84:]  # GROMACS's lambda of 0.
    path.write_bytes(theirs)
    with pytest.raises(oclnb.InputError, match="not a trajectory that oclnb saved"):
        kept.save(path)
    assert path.read_bytes() == theirs


def test_a_long_trajectory_keeps_every_snapshot_on_disk(monkeypatch, tmp_path):
    system = oclnb.argon(1000)
    monkeypatch.setattr(trajectory, "_BYTES_IN_MEMORY", 50_000)
    kept = trajectory.Trajectory(system)
    tracemalloc.start()
    for step in range(500):
        kept.add(step, step / 2, system.positions + step)
    kept.save(tmp_path / "run.trr")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3_000_000 < 500 * 12_000 < (tmp_path / "run.trr").stat().st_size
    assert [snapshot.step for snapshot in kept] == list(range(500))
    for found in (kept[-2], kept[497:499][1], pickle.loads(pickle.dumps(kept))[498]):
        assert found.time == 249 and found.positions == pytest.approx(system.positions + 498)


@pytest.mark.parametrize(
    ("changes", "keywords", "words"),
    [
        ({"bonded_terms": ("bonds", "angles")}, {}, "needs bonds, angles"),
        ({"box": None}, {}, "needs a periodic box"),
        ({"box": 1e3}, {}, "at most 500 nm"),
        ({"masses": None}, {}, "needs masses"),
        ({"masses": 0.0}, {}, "has no mass"),
        ({}, {"dt": 0}, "dt must be positive"),
        ({}, {"temperature": float("nan")}, "not a finite number"),
        ({}, {"buffer": -1}, "list buffers"),
        ({}, {"kernel": "all-pairs"}, "needs a cluster kernel"),
    ],
)
def test_what_cannot_be_run_is_refused_by_name(rt, changes, keywords, words):
    with pytest.raises(oclnb.InputError, match=words):
        Dynamics(rt, oclnb.argon(200).replace(**changes), **keywords)


def test_the_dry_run_has_no_dynamics(dry_rt):
    with pytest.raises(oclnb.DryRunError):
        Dynamics(dry_rt, oclnb.argon(200))
