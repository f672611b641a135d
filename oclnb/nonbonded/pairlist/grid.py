"""How finely to divide a box for the sort (pairlist/grid.clh)."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from oclnb.forces import layout
from oclnb.forces.frame import WHOLE_BOX, Frame
from oclnb.physics.arrays import Floats

# A search tests whole bins, so thin ones waste few tests: about this many atoms in each.
_ATOMS_PER_BIN = 1.5
# Beyond this, float32 could not tell neighbouring divisions apart.
_MAX_DIVISIONS = 2**15


@dataclass(frozen=True)
class Grid:
    bins: int
    rows: int
    layers: int
    atoms: int
    cluster: int
    layers_above: int  # how many layers up a list can reach
    local_layers: int
    density: float  # atoms per nm³, as the average atom finds it

    @classmethod
    def for_frame(cls, frame: Frame, radius: float, cluster: int, *, split: bool = False) -> Grid:
        """Columns as wide as makes clusters cubic, with a number of bins linear in the atoms."""
        atoms, edges = len(frame.fixed), np.diag(frame.box)
        density = local_density(frame, radius)
        width = (cluster / density) ** (1 / 3)
        wanted = edges / (width * np.array([min(_ATOMS_PER_BIN / cluster, 1), 1, 1]))
        bins, rows, layers = _within(wanted, budget=4 * atoms + 2**18)
        above = layers_reached(frame.box, radius, layers)
        local = max(layers - _halo_layers(layers) - above, 0) if split else layers
        return cls(bins, rows, layers, atoms, cluster, above, local, density)

    @property
    def columns(self) -> int:
        return self.rows * self.layers

    @property
    def first_halo_column(self) -> int:
        """No list of the local part reaches this column or a later one."""
        return (self.layers - _halo_layers(self.layers)) * self.rows

    @property
    def max_clusters(self) -> int:
        """Each column that has atoms may end in a padded cluster."""
        return (self.atoms + min(self.columns, self.atoms) * (self.cluster - 1)) // self.cluster

    @property
    def spare_slot(self) -> int:
        return self.max_clusters * self.cluster

    @property
    def slots(self) -> int:
        """The length of every array over slots. Whole cache lines, which cores need not share."""
        return -(-(self.spare_slot + layout.MAX_LANES) // 16) * 16

    def record(self) -> np.void:
        fields = layout.GRID.names or ()
        return layout.record(layout.GRID, **{name: getattr(self, name) for name in fields})


def layers_reached(box: Floats, radius: float, layers: int) -> int:
    """How many of the `layers` above its own a list of `radius` nm can reach."""
    return math.ceil(radius / box[2, 2] * layers + 0.05)


def local_density(frame: Frame, radius: float) -> float:
    """Unlike atoms over volume, this is the liquid's density for a droplet in a wide box."""
    edges, atoms = np.diag(frame.box), len(frame.fixed)
    cells = np.clip(edges // radius, 1, 2**20)
    i, j, k = (frame.fixed * (cells / WHOLE_BOX)).astype(np.int64).T
    counts = np.unique((i << 40) | (j << 20) | k, return_counts=True)[1].astype(float)
    companions = (counts * (counts - 1)).sum() / atoms
    return float(max(companions * cells.prod(), atoms) / edges.prod())


def _halo_layers(layers: int) -> int:
    return max(layers // 8, 1)


def _within(wanted: Floats, budget: int) -> list[int]:
    """Whole numbers of divisions, all scaled down alike until their product fits the budget."""
    while True:
        counts = np.clip(np.rint(wanted), 1, _MAX_DIVISIONS)
        if counts.prod() <= budget:
            return [int(count) for count in counts]
        wanted = 0.9 * wanted
