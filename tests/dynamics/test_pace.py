from oclnb.dynamics.pace import Pace


def waste_and_searches(lifetime, steps=2000):
    """Steps enqueued in vain, and searches, when a list made at `step` lasts `lifetime(step)`."""
    pace, step, expiry, wasted, searches = Pace(), 0, lifetime(0), 0, 0
    while step < steps:
        end = pace.batch_end(step)
        assert end > step
        step = min(end, expiry)
        wasted += end - step
        if step == expiry:
            pace.expired(step)
        if step in (expiry, pace.renewal):
            pace.searched(step)
            expiry, searches = step + lifetime(step), searches + 1
    return wasted, searches


def test_lists_of_about_one_lifetime_waste_under_a_step_each():
    wasted, searches = waste_and_searches(lambda step: 22 + step % 5)
    assert wasted < searches < 1.25 * 2000 / 24


def test_early_searches_end_once_the_atoms_stand_still():
    assert waste_and_searches(lambda step: 20 if step < 30 else 10**9)[1] <= 9
