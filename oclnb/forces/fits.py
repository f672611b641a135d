"""Ratios of polynomials that stand in for the error function and exponentials of Ewald sums.

Each function below is the smooth part that an Ewald sum moves to reciprocal space. Written with
erf or exp it is slow, and at short range it is a small difference of large terms. As a function
of r² it is so smooth that a few multiplications reproduce it to float32 precision.
"""

from __future__ import annotations

import functools
import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev, polynomial
from numpy.typing import NDArray

from oclnb.errors import UnsupportedError

Floats = NDArray[np.float64]

MAX_DEGREE = 8
# Of the function's value at r = 0: what float32 can resolve.
TOLERANCE = 1.2e-7

# Every function is an integral of t^power exp(-x t²) over t from 0 to 1, with x = (beta r)².
COULOMB_ENERGY = 0  # erf(beta r) / r, over 2 beta / sqrt(pi)
COULOMB_FORCE = 2  # its -d/dr over r, over 4 beta³ / sqrt(pi)
DISPERSION_ENERGY = 5  # (1 - g(beta r)) / r⁶, over beta⁶
DISPERSION_FORCE = 7  # its -d/dr over r, over 2 beta⁸


def smooth_part(power: int, beta: float, r2: Floats) -> Floats:
    """One of the four functions above at the squared distances `r2`, in float64."""
    nodes, weights = np.polynomial.legendre.leggauss(48)
    t = (nodes + 1) / 2
    scale = {
        COULOMB_ENERGY: 2 * beta / math.sqrt(math.pi),
        COULOMB_FORCE: 4 * beta**3 / math.sqrt(math.pi),
        DISPERSION_ENERGY: beta**6,
        DISPERSION_FORCE: 2 * beta**8,
    }[power]
    return scale * np.exp(-np.outer(beta**2 * r2, t**2)) @ (t**power * weights / 2)


@dataclass(frozen=True)
class Ratio:
    """P(r²) / Q(r²), lowest power first. Q has one more term than P, and it is 1."""

    numerator: Floats
    denominator: Floats

    @property
    def degree(self) -> int:
        return len(self.numerator)

    def __call__(self, r2: Floats) -> Floats:
        return polynomial.polyval(r2, self.numerator) / polynomial.polyval(r2, self.denominator)

    def with_degree(self, degree: int) -> Ratio:
        """The same function, with both polynomials multiplied by a power of (1 + r²)."""
        factor = polynomial.polypow([1.0, 1.0], degree - self.degree)
        return Ratio(np.convolve(self.numerator, factor), np.convolve(self.denominator, factor))


@functools.lru_cache(maxsize=256)
def fit(power: int, beta: float, cutoff: float) -> Ratio:
    """The cheapest ratio that is within `TOLERANCE` of `smooth_part` up to the cut-off."""
    u = (chebyshev.chebpts2(200) + 1) / 2
    r2 = u * cutoff**2
    exact = smooth_part(power, beta, r2)
    for degree in range(2, MAX_DEGREE + 1):
        numerator, denominator = _even_error_fit(u, exact / exact[0], degree)
        per_r2 = cutoff ** (-2.0 * np.arange(degree + 1))
        leading = denominator[-1] * per_r2[-1]
        ratio = Ratio(exact[0] * numerator * per_r2[:-1] / leading, denominator * per_r2 / leading)
        # A denominator whose terms hardly cancel has no pole, and loses no digits in float32.
        terms = polynomial.polyval(r2, np.abs(ratio.denominator))
        sound = np.all(terms < 2 * np.abs(polynomial.polyval(r2, ratio.denominator)))
        if sound and np.abs(ratio(r2) - exact).max() < TOLERANCE * exact[0]:
            return ratio
    raise UnsupportedError(
        f"the Ewald splitting is too sharp (beta times the cut-off is {beta * cutoff:.3g}); "
        "use a larger ewald_rtol or ewald_rtol_lj"
    )


def _even_error_fit(u: Floats, y: Floats, degree: int) -> tuple[Floats, Floats]:
    """Solve P - yQ = 0 by least squares, reweighted until the error is level (Lawson)."""
    powers = polynomial.polyvander(u, degree)
    matrix = np.hstack([powers[:, :-1], -y[:, None] * powers[:, 1:]])
    emphasis, q = np.ones_like(u), np.ones_like(u)
    for _ in range(25):
        weight = np.sqrt(emphasis) / np.abs(q)
        solution = np.linalg.lstsq(matrix * weight[:, None], y * weight, rcond=None)[0]
        numerator, denominator = solution[:degree], np.concatenate([[1.0], solution[degree:]])
        q = powers @ denominator
        emphasis *= np.abs(powers[:, :-1] @ numerator / q - y) + 1e-16
        emphasis /= emphasis.max()
    return numerator, denominator
