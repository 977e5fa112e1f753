"""Test problems for counting evaluations.

The sums of squares are from Moré, Garbow and Hillstrom, "Testing Unconstrained Optimization
Software", ACM TOMS 7 (1981), with their standard starts. Each residual function takes one point
a column, so that a single complex-step call gives the whole Jacobian, exact to rounding.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Objective = Callable[[Array], tuple[float, Array]]
Rows = Array | Sequence[Array]
Residuals = Callable[[Array], Rows]


@dataclass(frozen=True)
class Problem:
    name: str
    objective: Objective
    start: Array
    bounds: tuple[Array, Array] | None = None


MGH: list[Problem] = []


def sum_of_squares(start: ArrayLike) -> Callable[[Residuals], None]:
    """Adds the decorated residual function to MGH."""

    def add(residuals: Residuals) -> None:
        def objective(x: Array) -> tuple[float, Array]:
            step = 1e-100
            r = np.vstack(list(residuals(x[:, None] + 1j * step * np.eye(x.size))))
            value = r[:, 0].real
            return float(value @ value), 2 * value @ (r.imag / step)

        MGH.append(Problem(residuals.__name__, objective, np.array(start, dtype=float)))

    return add


def count(n: int) -> Array:
    """The column 1, 2, ..., n."""
    return np.arange(1.0, n + 1)[:, None]


def neighbours(x: Array) -> tuple[Array, Array]:
    padded = np.pad(x, ((1, 1), (0, 0)))
    return padded[:-2], padded[2:]


def rosenbrock(x: Array) -> Rows:
    return 10 * (x[1::2] - x[::2] ** 2), 1 - x[::2]


def powell_singular(x: Array) -> Rows:
    a, b, c, d = x[::4], x[1::4], x[2::4], x[3::4]
    return a + 10 * b, 5**0.5 * (c - d), (b - 2 * c) ** 2, 10**0.5 * (a - d) ** 2


sum_of_squares([-1.2, 1])(rosenbrock)
sum_of_squares([-1.2, 1] * 50)(rosenbrock)
sum_of_squares([3, -1, 0, 1])(powell_singular)
sum_of_squares([3, -1, 0, 1] * 25)(powell_singular)


@sum_of_squares([0.5, -2])
def freudenstein_roth(x: Array) -> Rows:
    a, b = x
    return a - 13 + ((5 - b) * b - 2) * b, a - 29 + ((b + 1) * b - 14) * b


@sum_of_squares([0, 1])
def powell_badly_scaled(x: Array) -> Rows:
    return 1e4 * x[0] * x[1] - 1, np.exp(-x[0]) + np.exp(-x[1]) - 1.0001


@sum_of_squares([1, 1])
def brown_badly_scaled(x: Array) -> Rows:
    return x[0] - 1e6, x[1] - 2e-6, x[0] * x[1] - 2


@sum_of_squares([1, 1])
def beale(x: Array) -> Rows:
    return [y - x[0] * (1 - x[1] ** i) for i, y in enumerate([1.5, 2.25, 2.625], 1)]


@sum_of_squares([0.3, 0.4])
def jennrich_sampson(x: Array) -> Rows:
    i = count(10)
    return 2 + 2 * i - np.exp(i * x[0]) - np.exp(i * x[1])


@sum_of_squares([-1, 0, 0])
def helical_valley(x: Array) -> Rows:
    turns = np.arctan(x[1] / x[0]) / (2 * np.pi) + 0.5 * (x[0].real < 0)
    return 10 * (x[2] - 10 * turns), 10 * (np.sqrt(x[0] ** 2 + x[1] ** 2) - 1), x[2]


@sum_of_squares([0, 10, 20])
def box(x: Array) -> Rows:
    t = count(10) / 10
    return np.exp(-t * x[0]) - np.exp(-t * x[1]) - x[2] * (np.exp(-t) - np.exp(-10 * t))


@sum_of_squares([5, 2.5, 0.15])
def gulf(x: Array) -> Rows:
    t = count(99) / 100
    gap = 25 + (-50 * np.log(t)) ** (2 / 3) - x[1]
    return np.exp(-((gap * np.sign(gap.real)) ** x[2]) / x[0]) - t


@sum_of_squares([-3, -1, -3, -1])
def wood(x: Array) -> Rows:
    a, b, c, d = x
    valleys = [10 * (b - a**2), 1 - a, 90**0.5 * (d - c**2), 1 - c]
    return [*valleys, 10**0.5 * (b + d - 2), (b - d) / 10**0.5]


@sum_of_squares([25, 5, -5, -1])
def brown_dennis(x: Array) -> Rows:
    t = count(20) / 5
    return (x[0] + t * x[1] - np.exp(t)) ** 2 + (x[2] + x[3] * np.sin(t) - np.cos(t)) ** 2


@sum_of_squares([1, 2, 1, 1, 1, 1])
def biggs_exp6(x: Array) -> Rows:
    t = count(13) / 10
    y = np.exp(-t) - 5 * np.exp(-10 * t) + 3 * np.exp(-4 * t)
    return x[2] * np.exp(-t * x[0]) - x[3] * np.exp(-t * x[1]) + x[5] * np.exp(-t * x[4]) - y


@sum_of_squares(np.zeros(6))
def watson(x: Array) -> Rows:
    powers = (count(29) / 29) ** np.arange(len(x))
    slope = powers[:, :-1] @ (count(len(x) - 1) * x[1:])
    return slope - (powers @ x) ** 2 - 1, x[0], x[1] - x[0] ** 2 - 1


@sum_of_squares(np.arange(1, 51))
def penalty_1(x: Array) -> Rows:
    return 1e-5**0.5 * (x - 1), (x**2).sum(0) - 0.25


@sum_of_squares(np.full(30, 0.5))
def penalty_2(x: Array) -> Rows:
    i, e = count(len(x)), np.exp(x / 10)
    pairs = e[1:] + e[:-1] - np.exp(i[1:] / 10) - np.exp(i[:-1] / 10)
    small = 1e-5**0.5 * np.vstack([pairs, e[1:] - np.exp(-0.1)])
    return x[0] - 0.2, small, (i[::-1] * x**2).sum(0) - 1


@sum_of_squares(1 - np.arange(1, 51) / 50)
def variably_dimensioned(x: Array) -> Rows:
    total = (count(len(x)) * (x - 1)).sum(0)
    return x - 1, total, total**2


@sum_of_squares(np.full(50, 1 / 50))
def trigonometric(x: Array) -> Rows:
    return len(x) - np.cos(x).sum(0) + count(len(x)) * (1 - np.cos(x)) - np.sin(x)


@sum_of_squares(np.full(30, 0.5))
def brown_almost_linear(x: Array) -> Rows:
    return x[:-1] + x.sum(0) - (len(x) + 1), x.prod(0) - 1


GRID = count(30) / 31


@sum_of_squares((GRID * (GRID - 1)).ravel())
def boundary_value(x: Array) -> Rows:
    before, after = neighbours(x)
    return 2 * x - before - after + GRID[0] ** 2 * (x + GRID + 1) ** 3 / 2


@sum_of_squares((GRID * (GRID - 1)).ravel())
def integral_equation(x: Array) -> Rows:
    kernel = np.minimum(GRID, GRID.T) * (1 - np.maximum(GRID, GRID.T))
    return x + GRID[0] / 2 * kernel @ (x + GRID + 1) ** 3


@sum_of_squares(np.full(100, -1))
def broyden_tridiagonal(x: Array) -> Rows:
    before, after = neighbours(x)
    return (3 - 2 * x) * x - before - 2 * after + 1


@sum_of_squares(np.full(50, -1))
def broyden_banded(x: Array) -> Rows:
    band = np.tri(len(x), k=1) - np.tri(len(x), k=-6) - np.eye(len(x))
    return x * (2 + 5 * x**2) + 1 - band @ (x * (1 + x))


@sum_of_squares(np.arange(1, 9) / 9)
def chebyquad(x: Array) -> Rows:
    means = np.polynomial.chebyshev.chebvander(2 * x - 1, len(x)).mean(0).T
    return [means[i] + (1 / (i * i - 1) if i % 2 == 0 else 0) for i in range(1, len(x) + 1)]


def quadratic(
    name: str, hessian: Array, linear: Array, lower: Array | float, upper: Array | float
) -> Problem:
    def objective(x: Array) -> tuple[float, Array]:
        product = hessian @ x
        return float(x @ (product / 2 - linear)), product - linear

    zero = np.zeros(linear.size)
    return Problem(name, objective, np.clip(zero, lower, upper), (zero + lower, zero + upper))


def box_quadratics() -> list[Problem]:
    """Problems whose difficulty is to find which of many bounds hold at the solution."""
    side = 24
    line = 2 * np.eye(side) - np.eye(side, k=1) - np.eye(side, k=-1)
    laplacian = np.kron(line, np.eye(side)) + np.kron(np.eye(side), line)
    u, v = (axis.ravel() / (side + 1) for axis in np.mgrid[1 : side + 1, 1 : side + 1])
    to_edge = np.minimum.reduce([u, v, 1 - u, 1 - v])
    load = np.full(side**2, 1 / (side + 1) ** 2)
    obstacle = np.sin(3.2 * u) * np.sin(3.3 * v)
    problems = [
        quadratic("torsion", laplacian, 5 * load, -to_edge, to_edge),
        quadratic("obstacle", laplacian, load, obstacle, np.inf),
    ]
    random = np.random.default_rng(1)
    for n in (10, 40, 200):
        design = random.random((2 * n, n))
        data = design @ np.maximum(random.normal(size=n), 0) + random.normal(size=2 * n) / 2
        problems.append(quadratic("nonnegative_fit", design.T @ design, design.T @ data, 0, np.inf))

        points = random.normal(size=(n, 4))
        labels = np.sign(points[:, 0] + random.normal(size=n) / 2)
        kernel = np.exp(-((points[:, None] - points) ** 2).sum(2) / 8)
        problems.append(quadratic("svm_dual", np.outer(labels, labels) * kernel, np.ones(n), 0, 10))

        rotation = np.linalg.qr(random.normal(size=(n, n)))[0]
        hessian = rotation * np.logspace(0, 4, n) @ rotation.T
        problems.append(quadratic("rotated", hessian, hessian @ random.normal(size=n), -1, 1))
    return problems


def cut_off(problem: Problem, solution: Array) -> Problem:
    """Stops every other variable four fifths of the way from its start to the solution."""
    wall = problem.start + 0.8 * (solution - problem.start)
    chosen = np.arange(wall.size) % 2 == 0
    lower = np.where(chosen & (wall < problem.start), wall, -np.inf)
    upper = np.where(chosen & (wall >= problem.start), wall, np.inf)
    return Problem(problem.name, problem.objective, problem.start, (lower, upper))
