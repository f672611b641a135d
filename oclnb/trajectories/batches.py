"""Frames that go to the device together, with one transfer each way and no waiting in between."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pyopencl as cl
from pyopencl import _cl

from oclnb.forces import layout
from oclnb.forces.frame import Frame
from oclnb.forces.positions import PositionFeed
from oclnb.forces.transfers import staging_array
from oclnb.formats import TrajectoryFrame
from oclnb.nonbonded.engine import Clusters
from oclnb.nonbonded.pipeline import ForcePipeline
from oclnb.opencl import Device, Launch
from oclnb.physics.arrays import Floats
from oclnb.physics.terms.groups import Cells
from oclnb.trajectories.gauges import Gauge

# For a row of md.log and a table, (F, cells) in F frames. With no table, the whole row as (F,).
RowEnergies = dict[tuple[str, Cells | None], Floats]

_copy = _cl._enqueue_copy_buffer  # Within the device. The public call takes several times as long.

_MOST_BYTES, _MOST_FRAMES = 16_000_000, 32
_CPU_ATOMS = 30_000  # More would keep a CPU, and so the progress and Ctrl-C, busy for too long.


def batch_size(device: Device, atoms: int, frame_bytes: int) -> int:
    most = _CPU_ATOMS // atoms if device.kind == "cpu" else _MOST_FRAMES
    return max(min(most, _MOST_FRAMES, _MOST_BYTES // frame_bytes), 1)


class FrameBatch:
    """Memory for some frames and their results, on the host and on the device. It can be reused.

    Attributes:
        size: how many frames it can take.
        frames: those that are under way.
        alarmed: after `results`, whether a frame so far may have set off the `ExclusionAlarm`.
    """

    def __init__(
        self,
        queue: cl.CommandQueue,
        pipeline: ForcePipeline,
        gauges: list[Gauge],
        alarm: Sequence[Launch],
    ) -> None:
        assert isinstance(pipeline.engine, Clusters)
        self.gauges, self.frames = gauges, list[TrajectoryFrame]()
        self._queue, self._pipeline, self._list = queue, pipeline, pipeline.engine.list
        space = pipeline.engine.space
        rt, atoms = space.rt, space["atoms"]
        self._results = [space["status"], *(each for gauge in gauges for each in gauge.buffers)]
        self._ends = np.cumsum([buffer.nbytes for buffer in self._results]).tolist()
        self.size = batch_size(rt.device, atoms, 12 * atoms + self._ends[-1])
        self._sent = staging_array(rt, (self.size, atoms, 3), np.uint32)
        self._received = staging_array(rt, (self.size, self._ends[-1] // 4), np.float32)
        self._inbox = rt.buffer("frames", self._sent.nbytes)
        self._outbox = rt.buffer("frame_results", self._received.nbytes)
        self._transfers: list[cl.Event] = []  # pyopencl would wait for one that is dropped.
        self._pool_blocks = 0
        # A rerun never clears the forces, so one look at them serves for the whole batch.
        self._alarm, self._forces, self.alarmed = alarm, space["term_forces"], False
        self._seen_forces = staging_array(rt, (atoms if alarm else 1, 3), np.float32)

    def start(self, frames: list[TrajectoryFrame], feed: PositionFeed) -> None:
        """Enqueue all the work of frames whose boxes the pipeline can follow."""
        queue, shift, reach = self._queue, self._pipeline.frame.shift, self._pipeline.frame.reach
        boxes = np.array([frame.box for frame in frames])
        entries, launches = self._pipeline.entries_for(boxes), self._list.search_launches
        all_single = all(frame.positions.dtype == np.float32 for frame in frames)
        if all_single and (conversion := feed.conversion(boxes, shift)):
            target, launches = conversion.source, [conversion.launch, *launches]
            entries += conversion.entries
            np.stack([f.positions for f in frames], out=self._sent[: len(frames)].view(np.float32))
        else:
            target = feed.buffer
            for frame, box, fractions in zip(frames, boxes, self._sent, strict=False):
                Frame(box, frame.positions.astype(float), reach, shift).convert(fractions)
        inbox, nbytes = self._inbox.cl, self._sent[0].nbytes
        upload = cl.enqueue_copy(queue, inbox, self._sent[: len(frames)], is_blocking=False)
        self._transfers.append(upload)
        for n in range(len(frames)):
            for space, name, values in entries:
                space[name] = values[n]
            _copy(queue, inbox, target.cl, nbytes, n * nbytes, 0, None)
            for launch in launches:
                launch.enqueue(queue)
            self._measure(n)
        self._fetch(frames)

    def start_searched(self, frame: TrajectoryFrame) -> None:
        """The same for the one frame whose list the pipeline has."""
        self._measure(0)
        self._fetch([frame])

    def results(self) -> tuple[list[bool], RowEnergies]:
        """Waits. Gives whether each frame's list found room in the pool, and the energies."""
        self._transfers[-1].wait()
        self._transfers.clear()
        self.alarmed = bool(self._alarm) and bool(np.isnan(self._seen_forces.max()))
        cuts = [end // 4 for end in self._ends[:-1]]
        status, *contents = np.split(self._received[: len(self.frames)], cuts, axis=1)
        found: RowEnergies = {}
        with np.errstate(all="ignore"):  # A frame whose energies are not finite is explained later.
            for gauge in self.gauges:
                own, contents = contents[: len(gauge.buffers)], contents[len(gauge.buffers) :]
                for row, table, energies in gauge.parts(own, self.frames):
                    found[row, table] = found.get((row, table), 0.0) + energies
        used = status.copy().view(layout.STATUS)["pool_used"].ravel()
        return (used <= self._pool_blocks).tolist(), found

    def _measure(self, place: int) -> None:
        queue, outbox, start = self._queue, self._outbox.cl, place * self._ends[-1]
        for gauge in self.gauges:
            for launch in gauge.launches:
                launch.enqueue(queue)
        for launch in self._alarm:
            launch.enqueue(queue)
        for buffer, end in zip(self._results, self._ends, strict=True):
            _copy(queue, buffer.cl, outbox, buffer.nbytes, 0, start + end - buffer.nbytes, None)

    def _fetch(self, frames: Sequence[TrajectoryFrame]) -> None:
        self.frames, self._pool_blocks = list(frames), self._list.space["pool_blocks"]
        host = self._received[: len(frames)]
        if self._alarm:
            self._transfers.append(
                cl.enqueue_copy(self._queue, self._seen_forces, self._forces.cl, is_blocking=False)
            )
        self._transfers.append(
            cl.enqueue_copy(self._queue, host, self._outbox.cl, is_blocking=False)
        )
        self._queue.flush()
