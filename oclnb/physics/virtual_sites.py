"""Massless sites whose positions follow from other atoms, as TIP4P's charge does.

Each construction is one small function of `d` (S, K-1, 3), the vectors from the first of K parent
atoms to the others, and of the parameters `p` (S, P, 1). It returns the vector from the first
parent to the site. Forces are passed back to the parents through its derivative.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oclnb.errors import InputError
from oclnb.physics.arrays import Floats, Ints, dot, sum_rows
from oclnb.physics.box import minimum_image

Vectors = NDArray[Any]  # real, or complex while being differentiated


def _unit(v: Vectors) -> Vectors:
    return v / np.sqrt(dot(v, v))[:, None]


def _linear(d: Vectors, p: Floats) -> Vectors:
    return (p * d).sum(axis=1)


def _along_bond(d: Vectors, p: Floats) -> Vectors:
    return p[:, 0] * _unit(d[:, 0])


def _in_plane_at_distance(d: Vectors, p: Floats) -> Vectors:
    return p[:, 1] * _unit(d[:, 0] + p[:, 0] * (d[:, 1] - d[:, 0]))


def _in_plane_at_angle(d: Vectors, p: Floats) -> Vectors:
    along, onward = _unit(d[:, 0]), d[:, 1] - d[:, 0]
    across = _unit(onward - dot(along, onward)[:, None] * along)
    angle = np.radians(p[:, 0])
    return p[:, 1] * (np.cos(angle) * along + np.sin(angle) * across)


def _out_of_plane(d: Vectors, p: Floats) -> Vectors:
    return p[:, 0] * d[:, 0] + p[:, 1] * d[:, 1] + p[:, 2] * np.cross(d[:, 0], d[:, 1])


def _along_normal(d: Vectors, p: Floats) -> Vectors:
    normal = np.cross(p[:, 0] * d[:, 1] - d[:, 0], p[:, 1] * d[:, 2] - d[:, 0])
    return p[:, 2] * _unit(normal)


# Under GROMACS's names. "linear" covers its constructions 1, 2, 3 and n.
CONSTRUCTIONS: dict[str, Callable[[Vectors, Floats], Vectors]] = {
    "linear": _linear,
    "2fd": _along_bond,
    "3fd": _in_plane_at_distance,
    "3fad": _in_plane_at_angle,
    "3out": _out_of_plane,
    "4fdn": _along_normal,
}


@dataclass(frozen=True, eq=False)
class SiteBatch:
    """Sites of one construction, none of which is a parent of another."""

    kind: str
    sites: Ints  # (S,)
    parents: Ints  # (S, K)
    parameters: Floats  # (S, P)

    def tiled(self, starts: Ints) -> SiteBatch:
        """A copy of these sites for each offset in `starts`."""
        return SiteBatch(
            self.kind,
            np.add.outer(starts, self.sites).ravel(),
            np.add.outer(starts, self.parents).reshape(-1, self.parents.shape[1]),
            np.tile(self.parameters, (len(starts), 1)),
        )

    def arms(self, positions: Floats, box: Floats | None) -> Floats:
        return minimum_image(positions[self.parents[:, 1:]] - positions[self.parents[:, :1]], box)

    def offsets(self, arms: Vectors) -> Vectors:
        with np.errstate(invalid="ignore", divide="ignore"):
            return CONSTRUCTIONS[self.kind](arms, self.parameters[:, :, None])

    def shares(self, arms: Floats, forces: Floats) -> Floats:
        """(S, K-1, 3): what each parent but the first receives of the sites' forces."""
        if self.kind == "linear":
            return self.parameters[:, :, None] * forces[:, None]
        # A step along the imaginary axis gives a derivative with no cancellation error.
        step, shares = 1e-30, np.empty_like(arms)
        for arm, axis in np.ndindex(arms.shape[1:]):
            moved = arms.astype(complex)
            moved[:, arm, axis] += 1j * step
            shares[:, arm, axis] = dot(self.offsets(moved).imag / step, forces)
        return shares


@dataclass(frozen=True, eq=False, repr=False)
class VirtualSites:
    """All the sites of a system, in batches ordered so that parents are placed first.

    Attributes:
        batches: sites of one construction each.
        box: in nm. It joins molecules that are broken over the boundary.
    """

    batches: tuple[SiteBatch, ...] = ()
    box: Floats | None = None

    def __len__(self) -> int:
        return sum(len(batch.sites) for batch in self.batches)

    def __repr__(self) -> str:
        return f"VirtualSites({len(self)} sites)"

    @property
    def indices(self) -> Ints:
        """The index of each site among the system's atoms."""
        return np.concatenate([np.empty(0, np.int32), *(batch.sites for batch in self.batches)])

    def tiled(self, starts: Ints) -> VirtualSites:
        """A copy of these sites for each offset of the atom indices in `starts`."""
        return replace(self, batches=tuple(batch.tiled(starts) for batch in self.batches))

    def place(self, positions: Floats) -> Floats:
        """`positions` with every site rebuilt from its parents; a copy, if there are sites.

        Args:
            positions: (N, 3), in nm.
        """
        if not self.batches:
            return positions
        placed = np.array(positions, dtype=np.float64)
        for batch in self.batches:
            offsets = batch.offsets(batch.arms(placed, self.box))
            undefined = ~np.isfinite(offsets).all(axis=1)
            if undefined.any():
                raise InputError(
                    f"the virtual site at index {batch.sites[undefined][0]} cannot be placed: "
                    "its parent atoms coincide or lie on one line"
                )
            placed[batch.sites] = placed[batch.parents[:, 0]] + offsets
        return placed

    def spread(self, positions: Floats, forces: Floats) -> Floats:
        """`forces` with each site's force moved onto its parents.

        Args:
            positions: (N, 3), in nm.
            forces: (N, 3), in kJ/mol/nm.
        """
        return self.spread_with_virial(positions, forces)[0]

    def spread_with_virial(self, positions: Floats, forces: Floats) -> tuple[Floats, Floats]:
        """What `spread` gives for the same arguments, and what that adds to the virial.

        The virial is in kJ/mol. Linear sites add nothing to it.
        """
        virial = np.zeros((3, 3))
        if not self.batches:
            return forces, virial
        spread = np.array(forces, dtype=np.float64)
        for batch in reversed(self.batches):
            arms, on_sites = batch.arms(positions, self.box), spread[batch.sites]
            shares = batch.shares(arms, on_sites)
            on_first = on_sites - shares.sum(axis=1)
            on_parents = np.concatenate([on_first[:, None], shares], axis=1)
            spread += sum_rows(batch.parents.ravel(), on_parents.reshape(-1, 3), len(spread))
            spread[batch.sites] = 0
            before = batch.offsets(arms).T @ on_sites
            virial -= 0.5 * (arms.reshape(-1, 3).T @ shares.reshape(-1, 3) - before)
        return spread, virial


@dataclass(frozen=True)
class Site:
    """One site, as a topology gives it."""

    kind: str
    index: int
    parents: tuple[int, ...]
    parameters: tuple[float, ...]


def order_sites(sites: Sequence[Site]) -> VirtualSites:
    """Batch sites by construction, each after any sites that it is built from."""
    waiting = {site.index: site for site in sites}
    if len(waiting) < len(sites):
        raise InputError("a virtual site is defined twice")
    batches = []
    while waiting:
        ready: dict[tuple[str, int], list[Site]] = {}
        for site in waiting.values():
            if waiting.keys().isdisjoint(site.parents):
                ready.setdefault((site.kind, len(site.parents)), []).append(site)
        if not ready:
            raise InputError("virtual sites are built from each other in a circle")
        for (kind, _), batch in ready.items():
            indices = np.array([waiting.pop(site.index).index for site in batch])
            parents = np.array([site.parents for site in batch])
            parameters = np.array([site.parameters for site in batch], dtype=float)
            batches.append(SiteBatch(kind, indices, parents, parameters))
    return VirtualSites(tuple(batches))
