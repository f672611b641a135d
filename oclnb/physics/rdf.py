"""The radial distribution function g(r): the density at a distance from an atom, over the mean."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from oclnb import display
from oclnb.errors import InputError, UnsupportedError
from oclnb.physics.arrays import Flags, Floats, floats
from oclnb.physics.box import longest_cutoff
from oclnb.physics.neighbours import pairs_within
from oclnb.physics.system import System, as_groups
from oclnb.physics.terms.short_range import Exclusions

Selection = str | ArrayLike | None

_REACH = 1.0  # nm
_MAX_BINS = 100_000
# How far above an ideal gas a count must be to start a peak, in standard deviations.
_SIGNIFICANCE = 5


@runtime_checkable
class Frames(Protocol):
    """A `Trajectory`: snapshots, each with a `time` in ps and the `positions` of `system`."""

    system: System

    def __iter__(self) -> Iterator[Any]: ...


@dataclass(frozen=True, eq=False, repr=False)
class RadialDistribution:
    """A histogram of distances. Add two with `+` to average over the frames of both.

    Attributes:
        label: the two kinds of atom, such as "O–O".
        edges: of the bins, in nm.
        counts: the pairs found in each bin, in all frames.
        ideal: those that an ideal gas of the same density would have.
        frames: how many were counted.
        per_centre: turns one frame's pairs into neighbours of one atom.
    """

    label: str
    edges: Floats
    counts: Floats
    ideal: Floats
    frames: int
    per_centre: float

    @property
    def r(self) -> Floats:
        """The middle of each bin, in nm."""
        return (self.edges[:-1] + self.edges[1:]) / 2

    @property
    def g(self) -> Floats:
        """The density in each bin, over that of an ideal gas."""
        return self.counts / self.ideal

    @property
    def first_peak(self) -> float | None:
        """Where the first shell of neighbours is densest, in nm. None if noise could explain it."""
        counts, ideal = (np.convolve(each, [1, 1, 1], "same") for each in (self.counts, self.ideal))
        # The square root of a count has a deviation of one half, even where the count is small.
        clear = np.flatnonzero(2 * (np.sqrt(counts) - np.sqrt(ideal + 1)) > _SIGNIFICANCE)
        if not clear.size:
            return None
        shell = np.logical_and.accumulate(counts[clear[0] :] > ideal[clear[0] :])
        top = clear[0] + int(np.argmax(shell * (counts / ideal)[clear[0] :]))
        around = slice(max(top - 1, 0), top + 2)
        return float(np.average(self.r[around], weights=self.g[around]))

    def neighbours(self, distance: float) -> float:
        """The mean number of second atoms within `distance` nm of a first: the coordination."""
        distance = float(floats("distance", distance, ()))
        if not 0 <= distance <= self.edges[-1] * (1 + 1e-9):
            raise InputError(f"distance must be from 0 to {self.edges[-1]:g} nm, not {distance}")
        within = np.interp(distance, self.edges, np.append([0], np.cumsum(self.counts)))
        return float(within * self.per_centre / self.frames)

    def __add__(self, other: RadialDistribution) -> RadialDistribution:
        if not isinstance(other, RadialDistribution):
            return NotImplemented
        same = (self.label, self.per_centre) == (other.label, other.per_centre)
        if not (same and np.array_equal(self.edges, other.edges)):
            raise InputError("only g(r) of the same atoms, reach and bin width can be added")
        counts, ideal = self.counts + other.counts, self.ideal + other.ideal
        return replace(self, counts=counts, ideal=ideal, frames=self.frames + other.frames)

    def __repr__(self) -> str:
        frames = display.format_count(self.frames, "frame")
        return f"<g(r) of {self.label}: {frames}, to {self.edges[-1]:.3g} nm>"

    def _repr_html_(self) -> str:
        peak = self.first_peak
        found = "No peak stands out." if peak is None else f"The first peak is at {peak:.3f} nm."
        return display.note(f"{repr(self)[1:-1]}. {found}")


def radial_distribution(
    source: System | Frames,
    first: Selection = None,
    second: Selection = None,
    *,
    reach: float | None = None,
    bin_width: float = 0.005,
    since: float = 0.0,
) -> RadialDistribution:
    """g(r), leaving out excluded pairs such as those within a water.

    Args:
        source: a `System`, or a `Trajectory` to average over.
        first: an element, atom name, group, mask or list of indices. By default, all but
            hydrogens and virtual sites.
        second: the same for the other atom of each pair. By default it is `first`.
        reach: the longest distance, in nm. By default it is 1, if the box allows that.
        bin_width: in nm.
        since: frames before this time, in ps, are left out.

    Example:
        radial_distribution(oclnb.water(1000), "O").first_peak
    """
    system, frames = _frames(source, float(floats("since", since, ())))
    if system.box is None or system.volume is None:
        raise UnsupportedError(f"g(r) needs a box for its density, and {system.name} has none")
    edges = _edges(longest_cutoff(system.box), reach, bin_width)
    (a, name_a), (b, name_b) = (
        _select(system, each) for each in (first, first if second is None else second)
    )
    label, ordered = f"{name_a}–{name_b}", int(a.sum()) * int(b.sum()) - int((a & b).sum())
    if not ordered:
        raise InputError(f"{system.name} has no {label} pair: only one atom is chosen")
    counts = np.sum([_histogram(system, positions, a, b, edges) for positions in frames], axis=0)
    ideal = len(frames) * ordered / system.volume * 4 / 3 * np.pi * np.diff(edges**3)
    twice = 2 if np.array_equal(a, b) else 1  # Counts must be independent, to judge their noise.
    return RadialDistribution(
        label, edges, counts / twice, ideal / twice, len(frames), twice / int(a.sum())
    )


def heavy_atoms(system: System) -> Flags:
    """All but hydrogens and virtual sites, or all if that leaves none."""
    heavy = system.elements != "H"
    heavy[system.virtual_sites.indices] = False
    return heavy if heavy.any() else ~heavy


def _frames(source: System | Frames, since: float) -> tuple[System, list[Floats]]:
    if isinstance(source, System):
        return source, [source.positions]
    if not isinstance(source, Frames):
        raise InputError(f"g(r) needs a System or a Trajectory, not {type(source).__name__}")
    frames = [snapshot.positions for snapshot in source if snapshot.time >= since - 1e-9]
    if not frames:
        raise InputError(f"the trajectory has no snapshot at or after {since:g} ps")
    return source.system, frames


def _edges(longest: float, reach: float | None, bin_width: float) -> Floats:
    end = min(_REACH, longest) if reach is None else float(floats("reach", reach, ()))
    if not 0 < end <= longest * (1 + 1e-9):
        raise InputError(f"reach must be above 0 and at most half the box, {longest:.4g} nm")
    width = float(floats("bin_width", bin_width, ()))
    if not end / _MAX_BINS <= width <= end / 3:
        raise InputError(f"bin_width must give from 3 to {_MAX_BINS:,} bins up to {end:g} nm")
    return width * np.arange(int(end / width + 1e-9) + 1, dtype=np.float64)


def _select(system: System, selection: Selection) -> tuple[Flags, str]:
    """A mask, and a name for it."""
    chosen = np.zeros(system.n_atoms, bool)
    if isinstance(selection, str):
        chosen[system.groups.get(selection, [])] = True
        for each in (system.elements == selection, system.atom_names == selection, chosen):
            if selection and each.any():
                return each, selection
        known = dict.fromkeys([*system.elements, *system.groups, *system.atom_names])
        raise InputError(
            f"{system.name} has no element, atom name or group {selection!r}; "
            f"it has {', '.join([name for name in known if name][:20])}"
        )
    members = heavy_atoms(system) if selection is None else selection
    chosen[as_groups({"of chosen atoms": members}, system.n_atoms)["of chosen atoms"]] = True
    if not chosen.any():
        raise InputError("no atom is chosen for g(r)")
    elements = np.unique(system.elements[chosen])
    return chosen, "/".join(elements) if len(elements) < 4 and elements[0] else "atom"


def _histogram(system: System, positions: Floats, a: Flags, b: Flags, edges: Floats) -> Floats:
    """Of ordered pairs, so one whose atoms are both in both selections counts twice."""
    either, counts = a | b, np.zeros(len(edges) - 1)
    atoms, exclusions = np.flatnonzero(either), Exclusions(system)
    for pairs in pairs_within(positions[atoms].astype(np.float64), system.box, edges[-1]):
        i, j = atoms[pairs.i], atoms[pairs.j]
        weights = (a[i] & b[j]).astype(float) + (a[j] & b[i])
        weights[exclusions.holds(i, j)] = 0
        bins = np.minimum((pairs.distances / edges[1]).astype(int), len(counts) - 1)
        counts += np.bincount(bins, weights, len(counts))
    return counts
