import gc
import pickle
import weakref

import numpy as np
import pytest

import oclnb
from oclnb import Nonbonded, Settings, System
from oclnb.nonbonded import STAGES, STRATEGIES
from oclnb.physics import OverlapError, group_energies, reference_reciprocal
from tests.support.mixtures import DODECAHEDRON, assert_matches, mixture

EWALD = Settings(coulombtype="ewald")


@pytest.fixture(scope="module")
def system():
    return mixture()


@pytest.mark.parametrize(
    ("kernel", "defines"),
    [
        ("cpu-clusters", {"PORTABLE": 1, "LANES": 4, "DIVIDE": 0}),
        ("cpu-clusters", {"LANES": 8, "CLUSTER": 4, "SKIP_LJ": False, "DIVIDE": 0}),
        ("cpu-clusters", {"LANES": 1}),
        ("cpu-clusters", {"LANES": 16, "CLUSTER": 1, "DIVIDE": 0}),
        ("gpu-clusters", {"PORTABLE": 1, "GROUP": 64}),
        ("gpu-clusters", {"GROUP": 16, "CLUSTER": 4, "VECTOR_ATOMICS": 0, "DIVIDE": 1}),
    ],
    ids=str,
)
def test_tuning_choices_do_not_change_the_answer(on_device, system, kernel, defines):
    options = oclnb.BuildOptions(language="1.2")
    nonbonded = Nonbonded(
        on_device, system, EWALD, kernel=kernel, defines=defines, options=options, terms=()
    )
    assert_matches(nonbonded.compute(), oclnb.reference(system, EWALD))


def test_the_portable_kernel_uses_nothing_beyond_opencl_1_2(rt, system):
    portable = {"PORTABLE": 1, "VENDOR_NVIDIA": 90}
    found = oclnb.opencl.programs.discover(
        oclnb.opencl.BuildRequest("nonbonded/gpu_clusters.cl", defines=portable)
    )
    live = "\n".join(
        line.split("//")[0]
        for file, text in found.files.items()
        for number, line in enumerate(text.splitlines(), 1)
        if number not in found.inactive[file]
    )
    assert "atomic_cmpxchg" in live
    for word in (
        "asm",
        "double",
        "atom_add",
        "atom_cmpxchg",
        "sub_group",
        "__builtin",
        "EXTENSION",
    ):
        assert word not in live


@pytest.mark.parametrize("transfer", STRATEGIES)
def test_every_transfer_strategy_gives_the_same(on_device, system, transfer):
    nonbonded = Nonbonded(on_device, system, kernel="all-pairs", transfer=transfer)
    for positions in (system.positions, system.positions[::-1]):
        expected = Nonbonded(on_device, system, kernel="all-pairs").compute(positions)
        assert np.array_equal(nonbonded.compute(positions).forces, expected.forces)


def test_comparing_strategies_gives_times_and_verdicts(on_device):
    runs = oclnb.compare_strategies(on_device, [500, 1000], repeats=3)
    assert [run.strategy for run in runs] == [*STRATEGIES] * 2
    assert all(len(run.samples) == 3 and run.gb_per_second > 0 for run in runs)
    assert runs[0].copies and runs[0].source == "estimate"
    assert on_device.device.unified_memory or all(run.copies for run in runs)


def test_intel_says_which_strategies_copy_and_gives_no_times(dry_rt):
    runs = oclnb.compare_strategies(dry_rt, [1024])
    verdicts = {run.strategy: run.copies for run in runs}
    assert verdicts == {"copy": True, "map": False, "aligned": False, "misaligned": True}
    assert all(run.source == "driver" and not run.samples for run in runs)


def test_the_dry_run_gives_hints_but_never_numbers(dry_rt, system):
    nonbonded = Nonbonded(dry_rt, system)
    nonbonded.enqueue()
    assert any(hint.copies and hint.subject == "forces" for hint in dry_rt.hints)
    for ask in (nonbonded.compute, nonbonded.time, nonbonded.group_energies, nonbonded.pair_list):
        with pytest.raises(oclnb.DryRunError, match="runs no kernel"):
            ask()


@pytest.mark.parametrize("copies", [1, 4])
def test_split_work_gives_the_same(on_device, cluster_kernel, system, copies):
    tall = system.replicate(1, 1, copies)
    nonbonded = Nonbonded(on_device, tall, kernel=cluster_kernel, split=True)
    for positions in (tall.positions, tall.positions, tall.positions + 0.37):
        assert_matches(nonbonded.compute(positions), oclnb.reference(tall))


def test_split_work_has_kernels_transfers_and_markers_on_both_queues(on_device, system):
    nonbonded = Nonbonded(on_device, system.replicate(1, 1, 4), split=True)
    nonbonded.enqueue()
    mark = on_device.trace.mark()
    nonbonded.enqueue()
    seen = {(operation.queue, operation.kind) for operation in on_device.trace.since(mark)}
    kinds = "write", "launch", "marker", "read"
    assert {(queue, kind) for queue in ("main", "non-local") for kind in kinds} <= seen


def test_the_cpu_kernel_gives_the_same_bits_every_time(on_device, system):
    first, second = (
        Nonbonded(on_device, system, kernel="cpu-clusters").compute().forces for _ in range(2)
    )
    assert np.array_equal(first, second)


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.slow
def test_lists_that_are_cut_into_pieces_give_the_same(on_device, system, monkeypatch, split):
    monkeypatch.setattr(oclnb.nonbonded.engine, "_GROUPS_PER_UNIT", 10_000)
    nonbonded = Nonbonded(on_device, system, kernel="gpu-clusters", split=split)
    assert_matches(nonbonded.compute(), oclnb.reference(system))
    assert_matches(nonbonded.compute(energies=False), oclnb.reference(system), terms=["forces"])
    assert nonbonded._evaluator._pipeline.engine.space["pieces"] > 1


def test_energies_between_groups(on_device, kernel):
    solution = oclnb.salt_water(300, molarity=2)
    nonbonded = Nonbonded(on_device, solution, EWALD, kernel=kernel)
    found = nonbonded.group_energies(["NA", "CL"])
    expected = group_energies(solution, EWALD, ["NA", "CL"])
    assert found.names == ("NA", "CL", "rest")
    assert found.lj == pytest.approx(expected.lj, rel=1e-5, abs=1e-4)
    assert found.coulomb == pytest.approx(expected.coulomb, rel=1e-5, abs=1e-3)
    assert_matches(nonbonded.compute(), oclnb.reference(solution, EWALD))


def test_group_energies_follow_the_positions(rt):
    solution = oclnb.salt_water(300, molarity=2)
    moved = solution.with_positions(solution.positions + 0.05 * (solution.charges == 1)[:, None])
    nonbonded = Nonbonded(rt, solution)
    nonbonded.compute(moved.positions)
    for given, system in ((None, moved), (solution.positions, solution)):
        found = nonbonded.group_energies(["NA"], positions=given).coulomb
        assert found == pytest.approx(group_energies(system, None, ["NA"]).coulomb, rel=1e-5)


def test_the_reciprocal_sum_is_a_term_of_its_own(on_device):
    charged = mixture(2.4 * DODECAHEDRON, atoms=203)
    nonbonded = Nonbonded(on_device, charged, EWALD.replace(epsilon_r=2), terms=())
    without, result = nonbonded.compute(), nonbonded.compute(reciprocal=True)
    expected = reference_reciprocal(charged, nonbonded.settings)
    assert result.reciprocal.energy == pytest.approx(expected.energy, rel=2e-6)
    assert_matches(result.reciprocal, expected, terms=["forces", "virial"])
    assert result.total == pytest.approx(without.total + expected.energy)
    assert (without.left_out, result.left_out) == (("reciprocal Coulomb sum",), ())


@pytest.mark.parametrize(("sigma", "apart"), [(0.3, 0.0), (0.3, 1e-4), (0.0, 0.0)])
def test_overlapping_atoms_are_named(on_device, kernel, sigma, apart):
    positions = [[1, 1, 1], [2, 2, 2], [1, 1, 1 + apart]]
    system = System.from_arrays(positions, charges=0.5, sigma=sigma, epsilon=1.0, box=3.0)
    with pytest.raises(OverlapError, match="atom 0 and atom 2 overlap"):
        Nonbonded(on_device, system, kernel=kernel).compute()


def test_an_edited_header_changes_the_result(rt, system):
    header = (oclnb.opencl.programs.kernel_root() / "nonbonded/interactions.clh").read_text()
    doubled = header.replace("{c6, c6 * sigma6, 0.0f}", "{2.0f * c6, 2.0f * c6 * sigma6, 0.0f}")
    edited = Nonbonded(rt, system, kernel="all-pairs", overrides={"interactions.clh": doubled})
    assert edited.compute().lj == pytest.approx(2 * oclnb.reference(system).lj, rel=1e-5)


def test_an_unknown_kernel_parameter_lists_the_known_ones(rt, system):
    source = "__kernel void all_pairs(__global float *forses) { forses[0] = 0; }"
    with pytest.raises(oclnb.InputError, match=r"`forses`.*charges.*forces"):
        Nonbonded(rt, system, kernel="all-pairs", source=source).compute()


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"kernel": "fast"}, "no kernel 'fast'"),
        ({"transfer": "dma"}, "no transfer strategy 'dma'"),
        ({"defines": {"CLUSTER": 3}}, "CLUSTER cannot be 3"),
        ({"defines": {"COULOMB": "plain_cutoff"}}, "COULOMB follows from"),
        ({"kernel": "all-pairs", "split": True}, "cannot be split"),
        ({"settings": "md.mdp"}, "expected an oclnb.Settings"),
    ],
)
def test_bad_arguments_are_named(rt, system, keywords, words):
    with pytest.raises(oclnb.InputError, match=words):
        Nonbonded(rt, system, **keywords)


@pytest.mark.parametrize(
    ("change", "words"), [(np.nan, "not a finite number"), (1e30, "too far outside the box")]
)
def test_bad_positions_are_named_and_do_no_harm(rt, system, change, words):
    nonbonded = Nonbonded(rt, system)
    with pytest.raises(oclnb.InputError, match=words):
        nonbonded.compute(system.positions + change)
    assert_matches(nonbonded.compute(), oclnb.reference(system))


def test_forces_only_has_no_energies(rt, system):
    result = Nonbonded(rt, system).compute(energies=False)
    assert repr(result) == "Result(forces only, 400 atoms)"
    with pytest.raises(oclnb.InputError, match="energies=False"):
        _ = result.lj


def test_timings_keep_their_samples_and_stay_out_of_the_trace(on_device, system):
    nonbonded = Nonbonded(on_device, system)
    mark = on_device.trace.mark()
    timings = pickle.loads(pickle.dumps(nonbonded.time(4)))
    assert not on_device.trace.since(mark)
    assert list(timings.samples) == [each for each in STAGES if each not in ("terms", "full_step")]
    assert all(len(samples) == 4 and min(samples) > 0 for samples in timings.samples.values())
    assert " ms" not in repr(timings) and " ms" in timings._repr_html_()


def test_dropping_it_frees_its_buffers(rt, system):
    nonbonded = Nonbonded(rt, system)
    nonbonded.compute()
    pool = weakref.ref(nonbonded._evaluator._pipeline.engine.space["pool"])
    del nonbonded
    gc.collect()
    assert pool() is None


def test_a_slow_step_gets_fewer_samples_unless_their_number_is_given(rt, monkeypatch):
    nonbonded = oclnb.Nonbonded(rt, oclnb.water(300))
    for allowed_ms, repeats, count in (1e9, None, 20), (0, None, 5), (0, 8, 8):
        monkeypatch.setattr("oclnb.nonbonded.timings._MS_FOR_A_STAGE", allowed_ms)
        assert {len(each) for each in nonbonded.time(repeats).samples.values()} == {count}
