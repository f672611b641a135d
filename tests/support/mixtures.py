"""Small random systems that have some of everything, and a strict check against the reference."""

import numpy as np

import oclnb
from oclnb.physics.box import minimum_image

# float32 gives about 1e-6; the table's interpolation adds a little. GROMACS is matched to 1e-5.
TOLERANCE = 1e-5
DODECAHEDRON = np.array([[1, 0, 0], [0, 1, 0], [0.5, 0.5, 0.5**0.5]])
OCTAHEDRON = np.array([[1, 0, 0], [1 / 3, 8**0.5 / 3, 0], [-1 / 3, 2**0.5 / 3, 6**0.5 / 3]])


def mixture(box=2.4, rule="lorentz-berthelot", atoms=400, seed=0):
    """Charged atoms of four types, one of them without LJ, with near and far exclusions."""
    rng = np.random.default_rng(seed)
    cell = box * np.eye(3) if np.isscalar(box) else box
    positions = np.empty((0, 3))
    while len(positions) < atoms:
        point = rng.random(3) @ cell
        if (np.linalg.norm(minimum_image(positions - point, cell), axis=1) > 0.2).all():
            positions = np.vstack([positions, point])
    kinds = rng.integers(4, size=atoms)
    distances = np.linalg.norm(minimum_image(positions[:, None] - positions, cell), axis=2)
    excluded = (distances < 0.3) & (rng.random(distances.shape) < 0.3)
    return oclnb.System.from_arrays(
        positions,
        charges=rng.uniform(-0.8, 0.8, atoms),
        sigma=np.array([0.2, 0.25, 0.3, 0])[kinds],
        epsilon=np.array([0.3, 0.6, 0.9, 0])[kinds],
        rule=rule,
        box=cell,
        exclusions=np.argwhere(excluded | (rng.random(distances.shape) < 0.002)),
        name="mixture",
    )


def assert_matches(result, expected, tolerance=TOLERANCE, terms=None):
    """Energies are held to their atoms' own sizes, since the totals may cancel to nothing."""
    result = getattr(result, "short_range", result)
    for term in terms or ("forces", "virial", "atom_lj", "atom_coulomb"):
        found, wanted = getattr(result, term), getattr(expected, term)
        assert np.linalg.norm(found - wanted) <= tolerance * np.linalg.norm(wanted), term
        if term.startswith("atom"):
            assert abs((found - wanted).sum()) <= tolerance * np.abs(wanted).sum(), term
