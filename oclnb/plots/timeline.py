"""Transfers, kernels and hints on each queue, over time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from oclnb.display import shorten
from oclnb.errors import InputError
from oclnb.hints import OperationRecord
from oclnb.hints.recording import recording_of
from oclnb.plots import style
from oclnb.plots.style import Plot, caption, plain_text
from oclnb.plots.transfers import origin_of

Lanes = dict[str, int]

_COLOURS = {"kernel": style.GREEN, "copy": style.BAD, "zero-copy": style.GOOD, "other": style.GREY}
_MARKERS = {"bad": ("v", style.BAD), "good": ("o", style.GOOD), "other": ("d", style.GREY)}
_CHARACTERS_ACROSS = 85


def plot_timeline(run: object, *, last: int | None = None) -> Plot:
    """Operations and their hints over time in ms, with one lane for each queue.

    Args:
        run: a `Runtime`, `Recording` or `Diagnosis`. A dry run has no times, so it shows the
            order of the calls.
        last: keeps only this many operations, from the end.
    """
    if last is not None and not (isinstance(last, int) and last > 0):
        raise InputError(f"last must be a number of operations, 1 or more, not {last!r}")
    recording = recording_of(run)
    operations = list(recording.operations[-(last or 0) :])
    origin = origin_of(run, recording)
    if len(operations) < len(recording.operations):
        origin += f"; the last {len(operations):,} operations"
    if recording.dry_run:
        operations = [
            replace(op, start_ms=number, ms=None if op.kind == "message" else 0.9)
            for number, op in enumerate(operations, 1)
        ]
    queues = sorted(dict.fromkeys(op.queue for op in operations), key=lambda name: name != "host")
    height = 2.1 + 0.6 * min(max(len(queues), 1), 12)
    figure, axes = style.new_figure(size=(7.2, height), title="Timeline")
    caption(axes, origin)
    if not operations:
        style.say(axes, "No operation has been traced.")
        return figure
    lanes = {queue: number for number, queue in enumerate(queues)}
    _draw_operations(axes, operations, lanes)
    _draw_hints(axes, operations, lanes)
    axes.set_yticks(range(len(queues)), [plain_text(shorten(queue)) for queue in queues])
    axes.set_ylim(len(queues) - 0.5, -0.7)
    axes.grid(axis="y", visible=False)
    axes.margins(x=0.02)
    if recording.dry_run:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_xlabel("Order of calls (a dry run has no times)")
    elif recording.timer_fault:
        axes.set_xlabel("Time of each call by the wall clock (ms); the device's timer is faulty")
    else:
        axes.set_xlabel("Time (ms)")
    axes.set_ylabel("Queue")
    keys = {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    if keys:
        style.legend(figure, keys.values(), keys)
    return figure


def _draw_operations(axes: Axes, operations: Sequence[OperationRecord], lanes: Lanes) -> None:
    """The outline keeps an operation visible however short it is."""
    spans = defaultdict(list)
    width = max(op.start_ms + (op.ms or 0) for op in operations) - operations[0].start_ms
    for op in operations:
        if op.kind == "message":
            continue
        sort = {True: "copy", False: "zero-copy", None: "other"}[op.copies]
        spans["kernel" if op.kind == "launch" else sort, op.queue].append((op.start_ms, op.ms or 0))
        name = shorten(op.name)
        if op.ms and op.ms / width * _CHARACTERS_ACROSS > len(name) + 1:
            look: dict[str, Any] = {"ha": "center", "va": "center", "color": style.PAPER}
            place = op.start_ms + op.ms / 2, lanes[op.queue]
            axes.annotate(plain_text(name), place, size=style.FONT_SIZE - 2, **look)
    for (sort, queue), bars in sorted(spans.items(), key=lambda s: list(_COLOURS).index(s[0][0])):
        band = lanes[queue] - 0.22, 0.44
        axes.broken_barh(bars, band, color=_COLOURS[sort], linewidth=0.8, label=sort)


def _draw_hints(axes: Axes, operations: Sequence[OperationRecord], lanes: Lanes) -> None:
    """One marker an operation, for its worst hint. Estimates are hollow."""
    points = defaultdict(list)
    for op in operations:
        if op.hints:
            levels = {"bad" if hint.level == "error" else hint.level for hint in op.hints}
            level = "bad" if "bad" in levels else "good" if levels == {"good"} else "other"
            place = op.start_ms + (op.ms or 0) / 2, lanes[op.queue] - 0.38
            points[level, op.hints[0].source].append(place)
    for (level, source), places in sorted(points.items()):
        marker, colour = _MARKERS[level]
        axes.plot(
            *zip(*places, strict=True),
            marker,
            color=colour,
            markersize=5,
            markerfacecolor=colour if source == "driver" else style.PAPER,
            label=f"{level} hint ({source})",
            zorder=4 if level == "bad" else 3,
        )
