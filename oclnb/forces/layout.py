"""The structs that the host shares with the kernels. Each mirrors the one of the same name."""

from __future__ import annotations

from typing import Any

import numpy as np

from oclnb.forces.fits import MAX_DEGREE

LIST_BLOCK = 16  # pairlist/list.clh
MAX_LANES = 16  # A vector load may read this far past the last slot.
PADDING_TAG = 0xFFFFFFFF  # pairlist/grid.clh
NO_SITE = 0xFFFFFFFF  # dynamics/bodies.clh
LOCAL, NON_LOCAL, ALL_PARTS = range(3)  # common/status.clh


def _fields(kind: str | np.dtype, names: str, shape: tuple[int, ...] = ()) -> list[Any]:
    return [(name, kind, shape) for name in names.split()]


BOX = np.dtype(_fields("f4", "ax bx by cx cy cz"))
STATUS = np.dtype(
    _fields("u4", "part_start", (3,))
    + _fields("u4", "pool_used prune_step expired")
    + _fields("u4", "moved_step closed_step blown_up")
)
GRID = np.dtype(_fields("u4", "bins rows layers local_layers atoms spare_slot"))
RANGE = np.dtype(_fields("f4", "radius") + _fields("f4", "reach drift", (3,)))
LIST = np.dtype(
    _fields("u4", "centre", (3,)) + _fields("u4", "entries details special_end lj_end end")
)
TOTALS = np.dtype(
    _fields("f4", "lj coulomb", (2,)) + _fields("f4", "virial", (6,)) + _fields("f4", "potential")
)
LIMITS = np.dtype(_fields("f4", "search prune"))
SHARE = np.dtype(_fields("u4", "first_cluster end_cluster first_slot end_slot wrapped_end"))

POWER = np.dtype(_fields("f4", "shift a b"))
RATIO = np.dtype(_fields("f4", "p q", (MAX_DEGREE,)))
CONSTANTS = np.dtype(
    _fields("f4", "rcoulomb2 rvdw2 k_rf c_rf ewald_shift")
    + _fields("f4", "switch_from per_switch_width grid_shift table_points_per_r2")
    + _fields("u4", "types")
    + _fields(POWER, "repulsion dispersion")
    + _fields(RATIO, "coulomb_energy coulomb_force dispersion_energy dispersion_force")
)

BODY = np.dtype(_fields("u4", "first site") + _fields("f4", "d_oh d_hh site_a site_b"))
STEP = np.dtype(_fields("f4", "dt kept noise") + _fields("u4", "seed"))


def record(struct: np.dtype, **values: Any) -> np.void:
    """One struct, to pass to a kernel by value. Fields that are left out are zero."""
    array = np.zeros(1, struct)
    for name, value in values.items():
        array[name] = value
    return array[0]


def virial_matrix(xx: float, yy: float, zz: float, xy: float, yz: float, zx: float) -> np.ndarray:
    """(3, 3), from the six numbers in the order that every kernel has them."""
    return np.array([[xx, xy, zx], [xy, yy, yz], [zx, yz, zz]])
