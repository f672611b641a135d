"""A periodic cube of liquid with any number of molecules.

The cube is cut, at a random place and angle, from an endless repetition of a small equilibrated
box. That leaves a seam where its opposite faces meet. The molecules there are pushed apart and
then relaxed as rigid bodies, so the work grows with the surface and not with the volume.
"""

from __future__ import annotations

from importlib import resources

import numpy as np

from oclnb.physics.arrays import Floats, Ints, dot, sum_rows
from oclnb.physics.builders.models import Liquid
from oclnb.physics.neighbours import Pairs, pairs_within
from oclnb.physics.settings import COULOMB_CONSTANT

_PUSH_ROUNDS, _PUSHES_PER_ROUND = 3, 15
_RELAXATION_STEPS = 14
# The seam's depth and the reach of its forces, in contact distances.
_SEAM_DEPTH, _REACH = 1.5, 1.9


def fill_cube(liquid: Liquid, count: int, rng: np.random.Generator) -> Floats:
    """(count, sites, 3) positions of whole molecules in a cube of edge `liquid.edge(count)`."""
    edge = liquid.edge(count)
    centres, arms = _cut(liquid, count, rng)
    box = np.eye(3) * edge
    depth = np.minimum(centres, edge - centres).min(axis=1) / liquid.contact
    near = np.flatnonzero(depth < _SEAM_DEPTH + _REACH)
    seam = push_apart(centres[near], box, liquid.contact)
    mobile = depth[near] < _SEAM_DEPTH
    centres[near], arms[near] = _relax(liquid, seam, arms[near], box, mobile)
    return (centres % edge)[:, None] + arms


def _cut(liquid: Liquid, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The first atoms of the molecules, and the vectors from them to every atom."""
    with resources.files(__package__).joinpath(f"data/{liquid.name}.npy").open("rb") as file:
        sample = np.load(file).astype(np.float64)
    period, edge = liquid.edge(len(sample)), liquid.edge(count)
    turn = np.linalg.qr(rng.normal(size=(3, 3)))[0]
    cell = ((sample[:, 0] + rng.uniform(0, period, 3)) % period - period / 2) @ turn

    span = int(np.ceil(np.sqrt(3) * (edge / 2 + liquid.contact) / period + 0.5))
    shifts = (np.indices((2 * span + 1,) * 3).reshape(3, -1).T - span) * period @ turn
    shifts = shifts[np.abs(shifts).max(axis=1) < edge / 2 + period]
    centres = (shifts[:, None] + cell).reshape(-1, 3)
    extent = np.abs(centres).max(axis=1)
    order = np.argpartition(extent, count)
    chosen, half_edge = np.sort(order[:count]), extent[order[count]]

    # A little noise keeps the repetitions in a large cube from being exact copies.
    centres = centres[chosen] * (edge / 2 / half_edge) + rng.normal(0, 0.002, (count, 3))
    arms = _exact_shape(liquid, (sample - sample[:, :1]) @ turn)
    return (centres + edge / 2) % edge, arms[chosen % len(sample)]


def _exact_shape(liquid: Liquid, arms: Floats) -> Floats:
    """The model's geometry, turned to fit each molecule of the float32 sample."""
    shape = np.array(liquid.shape)
    left, _, right = np.linalg.svd(shape.T @ arms)
    return shape @ left @ right


def _pair_list(centres: Floats, box: Floats, reach: float) -> tuple[Ints, Ints, Floats]:
    """i, j and the lattice shift to add to centres[i] − centres[j]."""
    none = Pairs(np.empty(0, int), np.empty(0, int), np.empty((0, 3)), np.empty(0))
    batches = [none, *pairs_within(centres, box, reach)]
    i, j, vectors, _ = (np.concatenate(column) for column in zip(*batches, strict=True))
    return i, j, vectors - (centres[i] - centres[j])


def push_apart(centres: Floats, box: Floats, contact: float) -> Floats:
    """Move points, as soft spheres, until hardly any two are closer than `contact`."""
    for _ in range(_PUSH_ROUNDS):
        i, j, shifts = _pair_list(centres, box, 1.25 * contact)
        for _ in range(_PUSHES_PER_ROUND):
            vectors = centres.take(i, axis=0) - centres.take(j, axis=0) + shifts
            r = np.sqrt(dot(vectors, vectors))
            close = np.flatnonzero(r < contact)
            pushes = vectors[close] * (0.55 * (contact / r[close] - 1))[:, None]
            moves = sum_rows(i[close], pushes, len(centres))
            centres = centres + moves - sum_rows(j[close], pushes, len(centres))
    return centres


def _relax(
    liquid: Liquid, centres: Floats, arms: Floats, box: Floats, mobile: np.ndarray
) -> tuple[Floats, Floats]:
    """Slide and turn the mobile molecules downhill, in steps that shrink to nothing."""
    i, j, shifts = _pair_list(centres, box, _REACH * liquid.contact)
    matter = mobile[i] | mobile[j]
    i, j, shifts = i[matter], j[matter], shifts[matter]
    for size in np.linspace(1, 0.15, _RELAXATION_STEPS):
        vectors = centres.take(i, axis=0) - centres.take(j, axis=0) + shifts
        forces = _site_forces(liquid, arms, i, j, vectors) * mobile[:, None, None]
        centres = centres + size * _limited(forces.sum(axis=1) / 15_000, 0.02)
        arms = _turned(arms, size * _limited(np.cross(arms, forces).sum(axis=1) / 60, 0.7))
    return centres, arms


def _site_forces(liquid: Liquid, arms: Floats, i: Ints, j: Ints, vectors: Floats) -> Floats:
    """(molecules, sites, 3) Lennard-Jones and Coulomb forces between whole molecules."""
    forces = np.zeros_like(arms)
    # Pairs run along the last axis, in float32: several times faster, and exact enough.
    sites = np.ascontiguousarray(arms.transpose(1, 2, 0), np.float32)
    d = (sites.take(i, axis=2) + vectors.T.astype(np.float32))[:, None] - sites.take(j, axis=2)
    inverse2 = 1 / np.einsum("abkp,abkp->abp", d, d)
    charges, first = np.array([a.charge for a in liquid.atoms], np.float32), liquid.atoms[0]
    qq = COULOMB_CONSTANT * np.outer(charges, charges)
    strength = qq[:, :, None] * inverse2 * np.sqrt(inverse2)
    s6 = (first.sigma**2 * inverse2[0, 0]) ** 3
    strength[0, 0] += 24 * first.epsilon * s6 * (2 * s6 - 1) * inverse2[0, 0]
    d *= strength[:, :, None]
    for site, (on_i, on_j) in enumerate(zip(d.sum(axis=1), d.sum(axis=0), strict=True)):
        forces[:, site] = sum_rows(i, on_i.T, len(arms)) - sum_rows(j, on_j.T, len(arms))
    return forces


def _limited(vectors: Floats, longest: float) -> Floats:
    return vectors / np.sqrt(1 + dot(vectors, vectors) / longest**2)[:, None]


def _turned(arms: Floats, turns: Floats) -> Floats:
    """Rotate each molecule about its vector in `turns`, by about that many radians (Cayley)."""
    half = turns[:, None] / 2
    twist = np.cross(half, arms)
    return arms + 2 * (twist + np.cross(half, twist)) / (1 + dot(half, half))[..., None]
