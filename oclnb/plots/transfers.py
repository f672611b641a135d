"""Which transfers copied, and how fast each way of transferring was."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter

from oclnb.display import format_bytes, format_ms, shorten
from oclnb.errors import InputError
from oclnb.hints import Recording, SecondOpinion, Total
from oclnb.hints.groups import verdict_text
from oclnb.hints.recording import recording_of
from oclnb.opencl import Runtime
from oclnb.plots import style
from oclnb.plots.style import Plot, caption, plain_text
from oclnb.profiling import StrategyRun, compare_strategies

_MAX_BARS = 14


def plot_transfers(run: object) -> Plot:
    """The bytes that each transfer moved, and whether it copied them.

    Args:
        run: a `Runtime`, `Recording`, `Diagnosis` or `SecondOpinion`.
    """
    totals: Sequence[Total]
    if isinstance(run, SecondOpinion):
        totals, origin = run.steps, f"Verdicts of {run.model}; times from {run.device}"
    else:
        recording = recording_of(run)
        totals, origin = recording.totals, origin_of(run, recording)
    judged = sorted((t for t in totals if t.copies is not None), key=lambda t: -t.total_bytes)
    shown = judged[:_MAX_BARS]
    height = 1.9 + 0.3 * max(len(shown), 2)
    figure, axes = style.new_figure(size=(7.2, height), title="Transfers, by copy or zero-copy")
    caption(axes, origin + (f"; the {len(shown)} largest" if len(shown) < len(judged) else ""))
    if not shown:
        style.say(axes, "No transfer has been traced. That does not mean that nothing is copied.")
        return figure
    for position, total in enumerate(shown):
        bars = axes.barh(position, total.total_bytes, height=0.66, **_look(total))
        axes.bar_label(bars, [_summary(total)], padding=4, size=style.FONT_SIZE - 2)
    names = [plain_text(f"{total.kind} {shorten(total.name)}") for total in shown]
    axes.set_yticks(range(len(shown)), names)
    axes.set(ylim=(len(shown) - 0.4, -0.6), xlim=(0, shown[0].total_bytes * 1.6))
    axes.xaxis.set_major_formatter(EngFormatter("B"))
    axes.locator_params(axis="x", nbins=5)
    axes.grid(axis="y", visible=False)
    axes.set_xlabel("Bytes, all calls together")
    keys = {
        total.verdict: Patch(**_look(total)) for total in sorted(shown, key=lambda t: t.verdict)
    }
    style.legend(figure, keys.values(), keys)
    return figure


def plot_bandwidth(
    runs: Runtime | Iterable[StrategyRun], sizes: Iterable[int] | None = None
) -> Plot:
    """The median GB/s, with quartiles, of each transfer strategy. The legend has its verdict.

    Args:
        runs: the result of `compare_strategies`, or a `Runtime` to compare them on.
        sizes: with a `Runtime`, the numbers of atoms.
    """
    rows: Iterable[StrategyRun]
    if isinstance(runs, Runtime):
        rows = compare_strategies(runs) if sizes is None else compare_strategies(runs, sizes)
    elif isinstance(runs, Iterable) and not isinstance(runs, str) and sizes is None:
        rows = runs
    else:
        raise InputError("give a Runtime and sizes, or only the result of compare_strategies")
    strategies = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.nbytes):
        strategies[row.strategy].append(row)
    figure, axes = style.new_figure(size=(7.2, 4.2), title="Transfer bandwidth by strategy")
    labels = {name: f"{name} → {_verdicts(group)}" for name, group in strategies.items()}
    for number, (name, group) in enumerate(strategies.items()):
        _draw_strategy(axes, group, plain_text(labels[name]), number)
    if not axes.lines:
        reason = "Nothing was timed, so there is no bandwidth. A dry run gives verdicts only."
        style.say(axes, "\n".join([reason, "", *labels.values()]))
        return figure
    axes.set(xscale="log", yscale="log")
    style.plain_log_ticks(axes.xaxis, axes.yaxis)
    axes.xaxis.set_major_formatter(EngFormatter("B"))
    style.label(axes, x="Bytes in one step", y="Bandwidth (GB/s)")
    note = "Median and quartiles. Zero-copy moves nothing, so its rate is only apparent."
    if any(row.source == "estimate" for group in strategies.values() for row in group):
        note += " An estimate is what Intel's driver would do; this device's may differ."
    caption(axes, note)
    style.legend(figure, ncols=2)
    return figure


def origin_of(run: object, recording: Recording) -> str:
    return recording.label if isinstance(run, Recording) else recording.device


def _look(total: Total) -> dict[str, Any]:
    """Estimates are hatched, so that they never pass for a driver's word."""
    colour = style.BAD if total.copies else style.GOOD
    if total.source == "driver":
        return {"facecolor": colour, "edgecolor": colour}
    return {"facecolor": style.PAPER, "edgecolor": colour, "hatch": "//////"}


def _summary(total: Total) -> str:
    text = format_bytes(total.total_bytes / total.count)
    text += "" if total.mean_ms is None else f" in {format_ms(total.mean_ms)}"
    return f"{total.count:,} × {text}" if total.count > 1 else text


def _verdicts(rows: Sequence[StrategyRun]) -> str:
    verdicts = (verdict_text(row.copies, row.source) or "no verdict" for row in rows)
    return " or ".join(dict.fromkeys(verdicts))


def _draw_strategy(axes: Axes, rows: Sequence[StrategyRun], label: str, number: int) -> None:
    rates = [(r.nbytes, [r.nbytes / ms * 1e-6 for ms in r.samples if ms > 0]) for r in rows]
    if timed := [(size, np.percentile(each, [50, 25, 75])) for size, each in rates if each]:
        sizes, quartiles = zip(*timed, strict=True)
        style.draw_medians(axes, number, sizes, quartiles, label=label, **_line_look(rows))


def _line_look(rows: Sequence[StrategyRun]) -> dict[str, str]:
    """The colour gives the verdict, as in `plot_transfers`. Markers tell the strategies apart."""
    if any(row.copies for row in rows):
        return {"color": style.BAD, "linestyle": "--"}
    is_judged = any(row.copies is not None for row in rows)
    return {"color": style.GOOD if is_judged else style.GREY, "linestyle": "-"}
