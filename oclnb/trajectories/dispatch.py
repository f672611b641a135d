"""Hands batches of frames to the user's executor, and their readings back in order."""

from __future__ import annotations

import functools
import itertools
import threading
import uuid
from collections import deque
from collections.abc import Generator, Iterator
from concurrent import futures

import cloudpickle

from oclnb.errors import Error
from oclnb.formats import TrajectoryFrame
from oclnb.trajectories.meter import FrameEnergies, Meter, RerunPlan
from oclnb.workers.child import Session, Target
from oclnb.workers.worker import Call
from oclnb.workloads.errors import WorkerError

# These two bound the memory that frames on their way take.
_BATCH_BYTES, _MOST_SUBMITTED = 8_000_000, 16
_MOST_FRAMES = 20  # In a batch, so that a short trajectory is shared out too.
_POLL_S = 0.1

# The readings of a batch, up to the frame that gave the error, if there was one.
Outcome = tuple[list[FrameEnergies], Error | None]

_meters: dict[str, Meter] = {}  # In a worker: that of the latest run, by the run's token.


def readings_from(
    executor: futures.Executor,
    plan: RerunPlan,
    target: Target,
    frames: Iterator[TrajectoryFrame],
    stop: threading.Event,
) -> Generator[FrameEnergies]:
    """Frames are read here, so the executor's machines need neither the file nor MDAnalysis."""
    task = functools.partial(_in_worker_process, uuid.uuid4().hex, cloudpickle.dumps(plan), target)
    frame_bytes = 12 * plan.system.n_atoms + 16 * (plan.residues.count if plan.residues else 0)
    size = min(max(_BATCH_BYTES // frame_bytes, 1), _MOST_FRAMES)
    pending: deque[futures.Future[Outcome]] = deque()
    unreadable: Error | None = None  # It is raised after the frames that came before it.
    try:
        while not stop.is_set():
            batch: list[TrajectoryFrame] = []
            if len(pending) < _MOST_SUBMITTED and not (pending and pending[0].done()):
                try:
                    batch.extend(itertools.islice(frames, size))
                except Error as error:
                    unreadable = error
            if batch:
                pending.append(executor.submit(task, batch))
            elif not pending:
                break
            elif outcome := _wait_briefly(pending[0]):
                pending.popleft()
                yield from outcome[0]
                if outcome[1]:
                    raise outcome[1]
    except Error:
        raise
    except Exception as error:
        raise WorkerError(
            f"the executor failed with {error!r}. Earlier frames are kept."
        ) from error
    finally:
        for future in pending:
            future.cancel()
    if unreadable and not pending:
        raise unreadable


def _wait_briefly(future: futures.Future[Outcome]) -> Outcome | None:
    return future.result() if futures.wait([future], _POLL_S).done else None


def _in_worker_process(
    token: str, plan: bytes, target: Target, frames: list[TrajectoryFrame]
) -> Outcome:
    """What an executor runs. Its own process may be a fork, in which OpenCL would hang."""
    job = functools.partial(_measure, token=token, plan=plan, frames=frames)
    return Call(job, [], "the rerun", target).run()


def _measure(session: Session, token: str, plan: bytes, frames: list[TrajectoryFrame]) -> Outcome:
    if token not in _meters:
        _meters.clear()
        _meters[token] = Meter(session.rt, cloudpickle.loads(plan))
    readings = []
    try:
        session.stage("checking")
        for reading in _meters[token].measure_all(frames):
            session.stage("checking")  # Each frame gets the whole time limit.
            readings.append(reading)
    except Error as error:
        return readings, error
    return readings, None
