"""Energy terms: beside the reference, and against the cut-off."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from oclnb import quantities
from oclnb.errors import InputError
from oclnb.nonbonded import Nonbonded, Result
from oclnb.opencl import Runtime
from oclnb.physics import Comparison, Settings, System, tail_correction
from oclnb.physics.box import longest_cutoff
from oclnb.physics.settings import normalise
from oclnb.physics.units import without_unit
from oclnb.plots import style
from oclnb.plots.style import Plot, plain_text

MAX_CUTOFFS = 200
_DEFAULT_CUTOFFS = 13
_LONGEST_DEFAULT = 1.5  # nm


def energy_terms(source: Any) -> dict[str, float]:
    """Energies under GROMACS's names, from a Result, Evaluation, Comparison or mapping."""
    if isinstance(source, Comparison):
        return {} if source.expected is None else energy_terms(source.expected)
    if isinstance(source, Mapping):
        names = {"lj": "LJ (SR)", "coulomb": "Coulomb (SR)"}
        return {names.get(k, str(k)): float(v) for k, v in source.items() if np.ndim(v) == 0}
    if hasattr(source, "terms"):
        return dict(source.terms)
    if hasattr(source, "lj") and hasattr(source, "coulomb"):
        return energy_terms({"lj": source.lj, "coulomb": source.coulomb})
    raise InputError(f"expected a result with energies, not {type(source).__name__}")


def plot_energies(result: Any, reference: Any = None, *, label: str = "reference") -> Plot:
    """A bar for each energy term, in kJ/mol.

    Args:
        result: a result with energies, or a mapping of terms.
        reference: adds a second bar to each term. It is what `oclnb.reference` or
            `physics.compare` gave, or a mapping of terms.
        label: the name of those second bars, such as "md.log".
    """
    terms = energy_terms(result)
    expected = {} if reference is None else energy_terms(reference)
    size = (7.2, 1.7 + 0.55 * len(terms))
    figure, axes = style.new_figure(size=size, title="Energy terms")
    figure.quantities = quantities.energies(terms)
    rows = dict(zip(terms, range(len(terms)), strict=True))
    paired = {name: value for name, value in expected.items() if name in terms}
    places = [row - 0.19 if name in paired else row for name, row in rows.items()]
    own = getattr(result, "kernel", "result")
    _bars(axes, places, terms.values(), color=style.BLUE, label=plain_text(own))
    if paired:
        places = [rows[name] + 0.19 for name in paired]
        _bars(axes, places, paired.values(), color=style.ORANGE, label=plain_text(label))
        style.legend(figure)
    finite = [0.0, *filter(math.isfinite, [*terms.values(), *paired.values()])]
    low, high = min(finite), max(finite)
    room = 0.27 * (high - low or 1.0)  # for the numbers beside the bars
    axes.set(xlim=(low - room if low < 0 else low, high + room), ylim=(len(terms) - 0.45, -0.55))
    axes.set_yticks(range(len(terms)), map(plain_text, terms))
    axes.axvline(0, color=style.GREY, linewidth=0.8)
    axes.grid(axis="y", visible=False)
    axes.locator_params(axis="x", nbins=6)
    axes.xaxis.set_major_formatter(lambda value, _: _number(value, ",.7g"))
    style.label(axes, x="Energy (kJ/mol)")
    return figure


def plot_cutoff(
    rt: Runtime,
    system: System,
    settings: Settings | None = None,
    cutoffs: Iterable[float] | None = None,
    *,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> Plot:
    """Compute each energy term at several cut-offs, and plot it against them.

    Args:
        rt: the device.
        system: the atoms.
        settings: a twin cut-off and the start of a switch keep their proportion to the cut-off.
        cutoffs: in nm. By default they run from 0.5 to 1.5, as far as the box allows.
        progress: called with the number of cut-offs done, and the total.
    """
    settings = settings or Settings()
    if not (isinstance(rt, Runtime) and isinstance(system, System)):
        raise InputError("plot_cutoff takes a runtime, a system and settings, in that order")
    rt.require_results("energies")
    variants = [scaled_to(settings, radius) for radius in _radii(system, settings, cutoffs)]
    for variant in variants:
        variant.box_for(system)
    results: list[Result] = []
    with rt.trace.paused():
        for variant in variants:
            progress(len(results), len(variants))
            results.append(Nonbonded(rt, system, variant, terms=()).compute())

    radii = [variant.rcoulomb for variant in variants]
    title = f"Energy against cut-off: {system.name:.40}"
    figure, panes = style.new_figure(
        1, 2 if system.charges.any() else 1, title=title, squeeze=False
    )
    lj = np.array([result.lj for result in results])
    look: dict[str, Any] = {"marker": "o", "markersize": 4}
    panes[0, 0].plot(radii, lj, color=style.BLUE, label="LJ (SR)", **look)
    plain_lj = settings.vdwtype == "cut-off" and system.potential is None
    if plain_lj and settings.pbc == "xyz" and system.box is not None:
        tails = [tail_correction(system, v.replace(dispcorr="ener")).energy for v in variants]
        panes[0, 0].plot(radii, lj + tails, "s--", color=style.GREEN, markersize=4,
                         label="LJ with tail correction")  # fmt: skip
    for pane in panes[0, 1:]:
        coulomb = [result.coulomb for result in results]
        pane.plot(radii, coulomb, color=style.VERMILION, label="Coulomb (SR)", **look)
    for pane, name in zip(panes[0], ("LJ", "Coulomb"), strict=False):
        if radii[0] <= settings.rcoulomb <= radii[-1]:
            pane.axvline(settings.rcoulomb, color=style.GREY, linestyle=":")
        pane.yaxis.set_major_formatter(lambda value, _: _number(value, ",.7g"))
        style.label(pane, x="Cut-off (nm)", y=f"{name} (kJ/mol)")
    style.legend(figure)
    return figure


def _radii(system: System, settings: Settings, cutoffs: Iterable[float] | None) -> list[float]:
    if cutoffs is None:
        longest = max(_LONGEST_DEFAULT, settings.max_cutoff)
        if system.box is not None and settings.pbc == "xyz":
            longest = min(longest, longest_cutoff(system.box))
        return np.linspace(min(0.5, longest / 2), longest, _DEFAULT_CUTOFFS).tolist()
    bare = without_unit("cutoffs", cutoffs)
    listed = bare if isinstance(bare, Iterable) else [bare]
    given = list(itertools.islice(listed, MAX_CUTOFFS + 1))
    if not 1 <= len(given) <= MAX_CUTOFFS:
        raise InputError(f"give from 1 to {MAX_CUTOFFS} cut-offs")
    return sorted({normalise("cutoff", radius) for radius in given})


def scaled_to(settings: Settings, cutoff: float) -> Settings:
    """Another cut-off, with a twin cut-off and the start of a switch kept in proportion."""
    cutoff = normalise("cutoff", cutoff)
    rvdw, switch = (r * cutoff / settings.rcoulomb for r in (settings.rvdw, settings.rvdw_switch))
    rvdw = round(rvdw, 9) if settings.rvdw < settings.rcoulomb else cutoff
    return settings.replace(rcoulomb=cutoff, rvdw=rvdw, rvdw_switch=round(switch, 9))


def _bars(axes: Axes, places: list[float], values: Iterable[float], **look: Any) -> None:
    """A value that is not finite gets its name and no bar."""
    numbers = list(values)
    bars = axes.barh(places, np.nan_to_num(numbers, posinf=0, neginf=0), height=0.36, **look)
    texts = [_number(value, ",.2f" if abs(value) < 1e9 else ".3e") for value in numbers]
    axes.bar_label(bars, texts, padding=4, size=style.FONT_SIZE - 2)


def _number(value: float, form: str) -> str:
    return format(value, form).replace("-", "\N{MINUS SIGN}")
