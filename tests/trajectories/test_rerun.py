"""Whole trajectories: against `mdrun -rerun`, interrupted, cut off, and shared out."""

import csv
import gc
import threading
import tracemalloc
from concurrent import futures

import numpy as np
import pytest

import oclnb
from oclnb import physics
from oclnb.workloads.errors import WorkerError
from tests.support.gromacs import FAMILIES, ROWS, Gromacs
from tests.support.trajectories import breathing, constant_pressure_run, write_trajectory

SETTINGS = oclnb.Settings(cutoff=0.8, dispcorr="ener")
BRINE = oclnb.salt_water(300)


@pytest.fixture
def trajectory(tmp_path):
    return breathing(BRINE, tmp_path / "md.trr", 7)


def rerun_of(trajectory, **keywords):
    return oclnb.Rerun(BRINE, SETTINGS, trajectory, groups=["NA", "Water"], **keywords)


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_constant_pressure_against_mdrun(rt, tmp_path, family):
    gmx = constant_pressure_run(family, tmp_path)
    gmx("trjconv -f md.xtc -s run.tpr -o broken.xtc -pbc atom -trans 1.4 1.5 1.6", "0\n")
    gmx.prepare(FAMILIES[family][-1] + ", energygrps = Backbone sidechain SOL")
    theirs = gmx.rerun("broken.xtc")
    names = [name for name in theirs if name in ROWS or ":" in name]
    # GROMACS 2022, whose gmx_d this may be, adds 1-4 energies to the wrong groups.
    theirs = {name: theirs[name] for name in names if "-14:" not in name}
    if (newer := Gromacs(tmp_path)).year >= 2026:
        theirs |= {name: row for name, row in newer.rerun("broken.xtc").items() if "-14:" in name}
    for files in (["conf.gro", "topol.top", "run.mdp"], ["run.tpr"])[: 1 + (family == "amber")]:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("OCLNB_GMX", gmx.program)
            rerun = oclnb.Rerun.from_files(*(tmp_path / name for name in ["broken.xtc", *files]))
        series = rerun.run(rt)
        assert series.time.tolist() == [0, 0.005, 0.01, 0.015, 0.02]
        assert [name for name in series.terms if "-recip:" not in name] == names
        parts = [values for name, values in series.terms.items() if "Coul-recip:" in name]
        assert not parts or sum(parts) == pytest.approx(series["Coul. recip."], rel=1e-9)
        for name in theirs:
            # A group's sum may cancel, and one pair on the cut-off may fall on either side.
            slack = 2e-3 if ":" in name else 0
            assert series[name] == pytest.approx(theirs[name], rel=2e-5, abs=slack), name
        assert np.ptp(series["LJ (SR)"]) > 1
        assert "1-4 pairs" not in series.left_out


def test_the_totals_of_all_groups_are_the_whole_energy(rt, trajectory):
    series = rerun_of(trajectory).run(rt)
    whole = sum(v for name, v in series.terms.items() if ":" not in name and "Disper" not in name)
    assert sum(series.totals.values()) == pytest.approx(whole)
    assert series["Total:Water-NA"] is series.totals["Total:NA-Water"]
    assert "NA – Water" in series._repr_html_()
    assert oclnb.plots.plot_series(series, "Total:NA-Water").axes[0].lines


def test_groups_the_map_and_csv(rt, trajectory, tmp_path):
    series = rerun_of(trajectory, residues="resname NA CL", every=3).run(rt)
    frames = list(oclnb.formats.TrajectoryFile(trajectory, BRINE.n_atoms))[::3]
    systems = [BRINE.with_positions(positions, box=box) for _, positions, box in frames]
    assert series.time.tolist() == [0, 0.3, 0.6]
    assert (series.groups, series.complete) == (("NA", "Water", "rest"), True)
    ions = np.flatnonzero(np.isin(BRINE.residue_names, ["NA", "CL"]))
    exact = [physics.group_energies(s, SETTINGS, {str(k): [k] for k in ions}) for s in systems]
    mean = np.mean([each.coulomb for each in exact], axis=0)
    assert series.residues.coulomb == pytest.approx(mean, rel=2e-5, abs=1e-3)
    assert series.residues.names[0] == f"NA {BRINE.residue_ids[ions[0]]}"
    assert len(series.residues.strongest(3)) == 3
    assert series._quantities()["mean LJ (SR)"].value == series["LJ (SR)"].mean()
    assert series.residues._quantities()["LJ: count"].value == 7 * 7
    tails = [physics.tail_correction(each, SETTINGS).energy for each in systems]
    assert series["Disper. corr."] == pytest.approx(tails)
    assert series["LJ-SR:Water-NA"] is series["LJ-SR:NA-Water"]

    header, *rows = csv.reader(series.save(tmp_path / "out.csv").open())
    assert header == ["Time (ps)", *series.terms]
    assert np.array(rows, float).tolist() == series.table.tolist()
    _, first, *_ = csv.reader(series.residues.save(tmp_path / "map.csv").open())
    assert float(first[3]) == series.residues[first[0], first[1]].coulomb


def test_an_interrupt_keeps_what_is_done_and_the_next_run_goes_on(rt, trajectory):
    def interrupt(series):
        if len(series) == 3:
            raise KeyboardInterrupt

    whole, rerun = rerun_of(trajectory, residues="NA").run(rt), rerun_of(trajectory, residues="NA")
    with pytest.raises(KeyboardInterrupt):
        rerun.run(rt, progress=interrupt)
    assert (len(rerun.result), rerun.result.complete) == (3, False)
    assert rerun.result.share_done == pytest.approx(3 / 7, abs=0.01)
    stop = threading.Event()
    assert len(rerun.run(rt, progress=lambda _: stop.set(), stop=stop)) == 4
    assert rerun.run(rt).table == pytest.approx(whole.table, rel=1e-5, abs=1e-3)
    assert rerun.result.residues.lj == pytest.approx(whole.residues.lj, rel=1e-5, abs=1e-4)


def test_a_file_that_is_still_being_written(rt, trajectory):
    data = trajectory.read_bytes()
    trajectory.write_bytes(data[:-100])
    rerun = rerun_of(trajectory)
    assert rerun.run(rt).notes == ("The last frame of md.trr is cut off, after 6 whole frames.",)
    trajectory.write_bytes(data)
    assert (len(rerun.run(rt)), rerun.result.notes) == (7, ())
    assert list(trajectory.parent.iterdir()) == [trajectory]
    breathing(BRINE, trajectory, 3)
    with pytest.raises(oclnb.InputError, match="no longer starts with the frames that are done"):
        rerun.run(rt)


@pytest.mark.slow
def test_memory_grows_only_by_the_rows(rt, tmp_path):
    held = {}

    def look(series):
        if len(series) in (20, 100):
            gc.collect()
            held[len(series)] = tracemalloc.get_traced_memory()[0]

    rerun = rerun_of(breathing(BRINE, tmp_path / "md.trr", 100), residues="NA")
    rerun_of(tmp_path / "md.trr", every=100).run(rt)  # Building is slow while it is traced.
    tracemalloc.start()
    try:
        rerun.run(rt, progress=look)
    finally:
        tracemalloc.stop()
    assert held[100] - held[20] < 80 * 1000  # One frame's positions are 11 kB.


@pytest.mark.parametrize("kind", [futures.ThreadPoolExecutor, futures.ProcessPoolExecutor])
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.slow
def test_an_executor_gives_the_same_frames_in_order(rt, tmp_path, kind):
    trajectory = breathing(BRINE, tmp_path / "md.xtc", 45)
    here = rerun_of(trajectory, residues="NA").run(rt)
    with kind(2) as executor:
        there = rerun_of(trajectory, residues="NA").run(rt, executor=executor)
    assert there.table == pytest.approx(here.table, rel=1e-5, abs=1e-3)
    assert there.residues.lj == pytest.approx(here.residues.lj, rel=1e-5, abs=1e-4)
    with pytest.raises(WorkerError, match="the executor failed"):
        rerun_of(trajectory).run(rt, executor=executor)


@pytest.mark.parametrize("shared", [False, True])
def test_a_frame_that_is_refused_leaves_those_before_it(rt, tmp_path, shared):
    boxes = [BRINE.box, BRINE.box, BRINE.box / 2, BRINE.box]
    rerun = rerun_of(write_trajectory(tmp_path / "md.trr", [BRINE.positions] * 4, boxes))
    with futures.ThreadPoolExecutor(1) as executor, pytest.raises(oclnb.InputError) as caught:
        rerun.run(rt, executor=executor if shared else None)
    assert str(caught.value).startswith("in the frame at 0.2 ps: The cut-off of 0.8 nm is more")
    assert (len(rerun.result), rerun.result.complete) == (2, False)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"groups": ["SOL", "Water"]}, "is in both SOL and Water"),
        ({"residues": True}, "would have no residues"),
        ({"every": 0}, "every must be between 1"),
        ({"group": "SOL"}, "Did you mean groups"),
        ({"kernel": "all-pairs"}, "choose a cluster kernel"),
    ],
)
def test_bad_arguments(rt, trajectory, keywords, message):
    with pytest.raises(oclnb.InputError, match=message):
        oclnb.Rerun(BRINE, SETTINGS, trajectory, **keywords).run(rt)


@pytest.mark.parametrize("pbc", ["xyz", "no"])
def test_frames_without_a_box(rt, tmp_path, pbc):
    settings, path = oclnb.Settings(cutoff=0.8, pbc=pbc), tmp_path / "frames.gro"
    systems = [BRINE.with_positions((scale * BRINE.positions).round(3)) for scale in (1, 0.99)]
    for system in systems:
        oclnb.formats.write_gro(path, system.replace(box=None), append=True)
    series = oclnb.Rerun(BRINE, settings, path).run(rt)
    exact = [oclnb.reference(system, settings).coulomb for system in systems]
    assert series["Coulomb (SR)"] == pytest.approx(exact, rel=2e-5)
    assert ("given that of the structure" in " ".join(series.notes)) == (pbc == "xyz")


def test_names_with_hyphens_give_each_pair_a_term_of_its_own(rt, trajectory):
    groups = {
        name: np.arange(30) + 30 * n for n, name in enumerate(["A-B", "C", "A", "B-C", "rest"])
    }
    series = oclnb.Rerun(BRINE, SETTINGS, trajectory, groups=groups, every=7).run(rt)
    parts = {name: values[0] for name, values in series.terms.items() if "Coul-SR:" in name}
    assert len(parts) == 21
    assert sum(parts.values()) == pytest.approx(series["Coulomb (SR)"][0])
    assert {"Coul-SR:(A-B)-C", "Coul-SR:A-(B-C)", "Coul-SR:rest-other_rest"} <= parts.keys()
