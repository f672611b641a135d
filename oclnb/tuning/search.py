"""Which variant to try next: all of them in order, or the most promising first."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from oclnb.workloads.space import Axes, Value, Variant

Array = NDArray[np.float64]

_MAX_CANDIDATES = 4096
_MAX_OBSERVATIONS = 200
_LENGTH_SCALES = (0.25, 0.5, 1.0, 2.0)
_NOISE = 0.01


class GridSearch:
    """Variants are known by their index. `ask` never gives the same one twice."""

    def __init__(self, count: int) -> None:
        self._open = np.ones(count, bool)

    def ask(self) -> int | None:
        if not self._open.any():
            return None
        index = self._choose()
        self._open[index] = False
        return index

    def tell(self, index: int, milliseconds: float | None) -> None:
        """Report a variant's time, or None if it failed."""
        self._open[index] = False

    def _choose(self) -> int:
        return int(self._open.argmax())


class GuidedSearch(GridSearch):
    """Bayesian optimisation of log time: a Gaussian process and expected improvement."""

    def __init__(self, axes: Axes, variants: Sequence[Variant], *, seed: int = 0) -> None:
        super().__init__(len(variants))
        self._points = np.hstack(
            [_coordinates(values, [v[name] for v in variants]) for name, values in axes.items()]
        )
        self._random = np.random.default_rng(seed)
        self._times: dict[int, float | None] = {}
        self._opening = 2 + sum(len(values) > 1 for values in axes.values())

    def tell(self, index: int, milliseconds: float | None) -> None:
        super().tell(index, milliseconds)
        self._times[index] = milliseconds

    def _choose(self) -> int:
        candidates = self._random.permutation(np.flatnonzero(self._open))[:_MAX_CANDIDATES]
        succeeded = sum(time is not None for time in self._times.values())
        if len(self._times) < self._opening or succeeded < 2:
            return int(candidates[self._remoteness(candidates).argmax()])
        indices, scores = self._observations()
        mean, deviation = _predict(self._points[indices], scores, self._points[candidates])
        return int(candidates[_expected_improvement(mean, deviation, scores.min()).argmax()])

    def _remoteness(self, candidates: NDArray[np.intp]) -> Array:
        """Distance from what has been tried, with jitter so that not only corners are chosen."""
        tried = self._points[~self._open][:_MAX_OBSERVATIONS]
        jitter = self._random.random(len(candidates))
        if len(tried) == 0:
            return jitter
        return np.minimum(_distances(self._points[candidates], tried).min(axis=1), 0.6) + jitter / 4

    def _observations(self) -> tuple[NDArray[np.intp], Array]:
        """Standardised log times. Failures count as slowest, and running variants as typical."""
        known = {i: math.log(max(t, 1e-9)) for i, t in self._times.items() if t is not None}
        slowest, typical = max(known.values()), float(np.median(list(known.values())))
        indices = np.flatnonzero(~self._open)
        scores = np.array(
            [known.get(i, slowest if i in self._times else typical) for i in indices.tolist()]
        )
        if len(indices) > _MAX_OBSERVATIONS:
            half, order = _MAX_OBSERVATIONS // 2, scores.argsort()
            kept = np.concatenate([order[:half], self._random.permutation(order[half:])[:half]])
            indices, scores = indices[kept], scores[kept]
        return indices, (scores - scores.mean()) / (scores.std() or 1.0)


def _coordinates(axis: Sequence[Value], values: Sequence[Value]) -> Array:
    """Numbers and shapes lie along the unit interval by rank; other values are equidistant."""
    position = {value: index for index, value in enumerate(axis)}
    rows = [position[value] for value in values]
    if all(isinstance(value, int | float) for value in axis):
        columns = np.array(axis, float)[:, None]
    elif all(isinstance(value, tuple) for value in axis):
        columns = np.array([(*value, 1)[:3] for value in axis if isinstance(value, tuple)], float)
    else:
        return np.eye(len(axis))[rows] / math.sqrt(2)
    ranks = np.column_stack([np.unique(column, return_inverse=True)[1] for column in columns.T])
    return (ranks / np.maximum(ranks.max(axis=0), 1))[rows]


def _distances(a: Array, b: Array) -> Array:
    squares = (a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T
    return np.sqrt(np.maximum(squares, 0))


def _matern(distances: Array, scale: float) -> Array:
    r = math.sqrt(5) * distances / scale
    return (1 + r + r**2 / 3) * np.exp(-r)


def _predict(points: Array, scores: Array, candidates: Array) -> tuple[Array, Array]:
    """Posterior mean and standard deviation, with the length scale that fits the scores best."""
    distances, fits = _distances(points, points), []
    for scale in _LENGTH_SCALES:
        covariance = _matern(distances, scale) + _NOISE * np.eye(len(points))
        inverse = np.linalg.inv(covariance)
        variance = max(float(scores @ inverse @ scores) / len(scores), 1e-9)
        badness_of_fit = len(scores) * math.log(variance) + np.linalg.slogdet(covariance)[1]
        fits.append((badness_of_fit, scale, variance, inverse))
    _, scale, variance, inverse = min(fits, key=lambda fit: fit[0])
    cross = _matern(_distances(candidates, points), scale)
    weights = cross @ inverse
    unexplained = np.maximum(1 - (weights * cross).sum(axis=1), 1e-9)
    return weights @ scores, np.sqrt(variance * unexplained)


def _expected_improvement(mean: Array, deviation: Array, best: float) -> Array:
    z = (best - mean) / deviation
    cumulative = np.vectorize(math.erfc)(-z / math.sqrt(2)) / 2
    return deviation * (z * cumulative + np.exp(-(z**2) / 2) / math.sqrt(2 * math.pi))
