"""Interrupts, threads and assignments never give a wrong number."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

import oclnb
from oclnb import Dynamics, Nonbonded, Settings
from oclnb.nonbonded.pairlist.lists import PairList
from oclnb.opencl import Launch, Trace
from oclnb.physics import compare
from oclnb.physics.box import minimum_image
from tests.support.mixtures import assert_matches, mixture
from tests.support.processes import output_of


def interrupted_in_turn(prepare, act):
    """Yield after `act` was stopped behind its first command, then its second, and so on."""
    left = 0

    def counting(plain):
        def call(*args, **keywords):
            nonlocal left
            done = plain(*args, **keywords)
            if (left := left - 1) == 0:
                raise KeyboardInterrupt
            return done

        return call

    for count in itertools.count(1):
        prepare()
        left = count
        with pytest.MonkeyPatch.context() as patch, suppress(KeyboardInterrupt):
            patch.setattr(Launch, "enqueue", counting(Launch.enqueue))
            patch.setattr(Trace, "record", counting(Trace.record))
            act()
            assert left > 0 and count > 5
            return
        yield


@pytest.fixture(scope="module")
def system():
    return mixture(atoms=200)


@pytest.mark.slow
@pytest.mark.parametrize(
    "keywords",
    [{}, {"kernel": "gpu-clusters"}, {"split": True}, {"transfer": "aligned"}],
    ids=str,
)
def test_an_interrupt_after_any_command_of_a_search_that_outgrows_its_list(
    rt, system, keywords, monkeypatch
):
    monkeypatch.setattr(PairList, "_expected_blocks", lambda _: 2)
    nonbonded, expected = Nonbonded(rt, system, **keywords), oclnb.reference(system)
    for _ in interrupted_in_turn(nonbonded._recover, nonbonded.compute):
        assert_matches(nonbonded.compute(), expected)


def test_an_interrupt_after_any_command_of_group_energies(rt, system):
    nonbonded, expected = Nonbonded(rt, system), oclnb.reference(system)
    groups = {"first": np.arange(100)}
    for _ in interrupted_in_turn(nonbonded.compute, lambda: nonbonded.group_energies(groups)):
        assert_matches(nonbonded.compute(), expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("act", "split"),
    [
        (lambda dynamics: dynamics.run(4, report_every=2), False),
        (lambda dynamics: dynamics.run(2), True),
        (lambda dynamics: dynamics.minimise(2, tolerance=0), False),
        (lambda dynamics: dynamics.reset(), False),
    ],
    ids=["run", "split run", "minimise", "reset"],
)
def test_an_interrupt_after_any_command_of_dynamics_leaves_the_last_report(rt, act, split):
    argon, settings = oclnb.argon(100), Settings(cutoff=0.6)
    dynamics = Dynamics(rt, argon, settings, dt=0.005, buffer=0.01, split=split)
    for _ in interrupted_in_turn(lambda: dynamics.run(1), lambda: act(dynamics)):
        state, report = dynamics.state(), dynamics.latest
        compare({"forces": dynamics.forces, "lj": report.lj}, state, settings).check()
        kinetic = 0.5 * argon.masses @ (state.velocities**2).sum(axis=1)
        assert kinetic == pytest.approx(report.kinetic, rel=1e-5)
        assert (np.diff(dynamics.history.step) >= 0).all()


def test_an_interrupt_while_a_kernel_is_created_does_not_abort_python():
    """A signal comes at pyopencl's first Python call, then at its second, and so on."""
    code = """
        import signal, sys, oclnb
        signal.signal(signal.SIGINT, signal.default_int_handler)
        kernel = oclnb.Runtime().build(source="__kernel void idle() {}").idle

        def count_down(frame, event, argument):
            global left
            if event == "call" and "pyopencl" in frame.f_code.co_filename:
                if (left := left - 1) == 0:
                    signal.raise_signal(signal.SIGINT)

        for calls in range(1, 7):
            left = calls
            try:
                sys.setprofile(count_down)
                kernel.bind(1, None)
            except KeyboardInterrupt:
                print(signal.getsignal(signal.SIGINT) is signal.default_int_handler)
            sys.setprofile(None)
    """
    assert output_of(code).split() == ["True"] * 6


@pytest.mark.slow
def test_real_interrupts_at_random_times_leave_no_wrong_result():
    code = "from tests.support.interrupts import survive; print(survive(45, seed=0))"
    assert output_of(code).strip() == "45"


def test_threads_take_turns_on_one_calculator(rt):
    water = oclnb.water(300)
    nonbonded = Nonbonded(rt, water)
    frames = water.positions + np.random.default_rng(0).uniform(0, 0.01, (30, 900, 3))

    def energies(positions):
        return nonbonded.compute(positions).lj, nonbonded.group_energies().lj.sum()

    alone = [nonbonded.compute(positions).lj for positions in frames]
    with ThreadPoolExecutor(3) as pool:
        assert np.transpose(list(pool.map(energies, frames))) == pytest.approx(
            np.array([alone, alone]), rel=1e-5
        )


def test_threads_take_turns_on_one_run(rt):
    alone, shared = (Dynamics(rt, oclnb.argon(200), thermostat=False) for _ in range(2))
    alone.run(60)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda steps: (shared.run(steps), shared.forces), [5] * 12))
    assert shared.history.step.tolist() == list(range(0, 61, 5))
    assert np.abs(minimum_image(shared.positions - alone.positions, alone.system.box)).max() < 1e-5


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (Nonbonded, "rt system settings flavour kernel defines transfer split positions"),
        (Dynamics, "rt system settings flavour conditions dt temperature thermostat reciprocal"),
    ],
)
def test_an_assignment_that_the_device_would_miss_is_refused(rt, kind, names):
    owner = kind(rt, oclnb.argon(200))
    for name in names.split():
        with pytest.raises(oclnb.InputError, match=f"{kind.__name__}.{name} cannot be assigned"):
            setattr(owner, name, None)
    assert owner.settings == Settings()


def test_an_interrupt_is_not_lost_in_a_finalizer():
    code = """
        import signal, weakref, oclnb
        from tests.support.waiting import wait_until

        signal.signal(signal.SIGINT, signal.default_int_handler)
        rt, dropped = oclnb.Runtime(), set()
        watching = weakref.ref(dropped, lambda _: signal.raise_signal(signal.SIGINT))
        try:
            del dropped
            wait_until(lambda: False)  # Only the interrupt ends this.
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert output_of(code) == "interrupted\n"
