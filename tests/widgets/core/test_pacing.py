import itertools
import threading
import time

from oclnb.widgets.core.pacing import Throttle

PATIENCE = 30


def test_throttle_spaces_its_updates_and_never_loses_the_last():
    state, updates, finished = [0], [], threading.Event()

    def update():
        updates.append(time.monotonic())
        if state[0] == "last":
            finished.set()

    throttle = Throttle(update, interval=0.02)
    while len(updates) < 4:
        throttle()
    state[0] = "last"
    throttle()
    assert finished.wait(PATIENCE)
    throttle.close()
    assert min(later - earlier for earlier, later in itertools.pairwise(updates)) >= 0.02


def test_closed_throttle_drops_what_is_pending_and_leaves_no_thread():
    updates, threads = [], set(threading.enumerate())
    throttle = Throttle(lambda: updates.append(1), interval=PATIENCE)
    throttle.flush()
    throttle()
    throttle.close()
    throttle()
    assert updates == [1]
    assert set(threading.enumerate()) <= threads
