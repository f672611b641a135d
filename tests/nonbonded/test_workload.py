import numpy as np
import pytest

import oclnb
from oclnb.opencl.programs import kernel_root
from oclnb.physics.box import minimum_image
from oclnb.workers import collect_hints
from oclnb.workloads import KernelCrashError, WrongResultError, as_workload

STORE = "    vstore3(force, i, forces);\n"


@pytest.fixture(scope="module")
def system():
    return oclnb.water(300)


def edited(rt, system, store):
    """The all-pairs kernel, with another line in place of the one that stores the forces."""
    source = (kernel_root() / "nonbonded/all_pairs.cl").read_text()
    assert STORE in source
    return oclnb.Nonbonded(rt, system, kernel="all-pairs", source=source.replace(STORE, store))


def test_one_call_gives_result_and_timings_and_the_trace_reaches_the_parent(rt, system):
    nb = oclnb.Nonbonded(rt, system, kernel="all-pairs")
    rt.trace.clear()
    run = oclnb.run_nonbonded(nb, repeats=3)
    assert run.result.coulomb == pytest.approx(oclnb.reference(system).coulomb, rel=1e-5)
    assert run.comparison.ok and len(run.timings.samples["kernel"]) == 3
    seen = {(op.kind, op.name.removeprefix("wide_")) for op in rt.trace}  # A card widens them.
    assert {("launch", "all_pairs"), ("read", "forces")} <= seen
    assert "LJ (SR)" in run._repr_html_()


def test_a_wrong_kernel_raises_with_its_cause_or_is_returned_without_timings(rt, system):
    nb = edited(rt, system, "vstore3(-force, i, forces);\n")
    with pytest.raises(WrongResultError, match=r"(?s)all_pairs\.cl \(defines: .*sign.*Worst atom"):
        oclnb.run_nonbonded(nb)
    run = oclnb.run_nonbonded(nb, check=False)
    assert (run.comparison.cause, run.timings) == ("flipped sign", None)


def test_a_wild_write_leaves_this_process_alive(rt, system):
    with pytest.raises(KernelCrashError, match=r"all_pairs\.cl \(defines: "):
        oclnb.run_nonbonded(edited(rt, system, "forces[(long)atoms << 35] = 1;\n"))


def test_a_variant_that_writes_forces_only_with_energies_cannot_rank(rt, system):
    nb = edited(rt, system, f"#if ENERGIES || !LAZY\n{STORE}#endif\n")
    result = oclnb.Sweep(nb, {"LAZY": [0, 1]}, samples=1).run(rt)
    assert [point.status for point in result.points] == ["ok", "wrong"]


def test_the_cluster_kernels_defines_are_swept_but_not_those_of_the_physics(rt, system):
    nb = oclnb.Nonbonded(rt, system)
    tunable = as_workload(nb).tunable()
    assert "CLUSTER" in tunable and not tunable.keys() & nb.fixed_defines.keys()
    with pytest.raises(oclnb.InputError, match="ENERGIES follows from"):
        oclnb.Sweep(nb, {"ENERGIES": [0, 1]})
    result = oclnb.Sweep(nb, {"CLUSTER": [4, 3]}, samples=1).run(rt)
    assert [point.status for point in result.points] == ["ok", "skipped"]
    assert 0 < result.best.error < 1e-5


def test_the_dry_run_gives_the_drivers_hints_on_the_transfers(dry_rt, system):
    hints = collect_hints(dry_rt, oclnb.Nonbonded(dry_rt, system, kernel="all-pairs"))
    assert {"positions", "forces"} <= {hint.subject for hint in hints if hint.source == "driver"}


@pytest.mark.slow
def test_check_memory_pins_a_write_past_the_forces(rt, system):
    nb = edited(rt, system, "vstore3(force, i + 1, forces);\n")
    (message,) = oclnb.check_memory(nb).messages
    assert message.file == str(nb.request.path)
    assert "i + 1, forces" in nb.request.source.splitlines()[message.line - 1]


@pytest.mark.slow
@pytest.mark.parametrize("kernel", ["cpu-clusters", "gpu-clusters"])
def test_check_memory_finds_no_fault_in_the_cluster_kernels_or_their_pair_list(rt, system, kernel):
    oclnb.check_memory(oclnb.Nonbonded(rt, system, kernel=kernel)).check()


def test_the_small_system_keeps_exclusions_and_periodic_pairs(rt, system):
    small = as_workload(oclnb.Nonbonded(rt, system)).small().system
    first, second = small.positions[small.exclusions.T]
    bonds = minimum_image(first - second, small.box)
    assert small.n_atoms == 64 and len(bonds) > 30
    assert np.linalg.norm(bonds, axis=1).max() < 0.17
    assert np.ptp(small.positions, axis=0).min() > 1.5


def test_a_reciprocal_sum_of_almost_nothing_is_verified(rt):
    crystal, settings = oclnb.salt(4), oclnb.Settings(coulombtype="ewald", cutoff=1.05)
    nb = oclnb.Nonbonded(rt, crystal, settings, kernel="all-pairs")
    comparison = oclnb.run_nonbonded(nb, repeats=1, reciprocal=True).comparison
    assert comparison.ok and "Coul. recip. forces" in comparison.errors


def test_the_answers_are_worked_out_once_for_a_system_and_its_settings(rt, system):
    def answers(**how):
        settings = oclnb.Settings(coulombtype="pme", **how.pop("settings", {}))
        workload = as_workload(oclnb.nonbonded.Calculation.of(rt, system, settings, **how))
        return (workload := workload.with_answer()).expected, workload.answers[0]

    short, mesh = answers()
    again = answers(defines={"CLUSTER": 4})
    assert again[0] is short and again[1] is mesh
    other_grid = answers(terms=[oclnb.PME(grid=(24, 24, 24))])
    assert other_grid[0] is short and other_grid[1] is not mesh
    assert answers(settings={"ewald_rtol": 1e-4})[0] is not short
