"""Counts the calls of least_squares by differences on coarse models, against SciPy's."""

import argparse
import ctypes
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

Array = NDArray[Any]
Model = Callable[[Array, Array], Array]
Pointer = ctypes.POINTER(ctypes.c_double)
Evaluate = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
POINTS = 100
SEEDS = 5


def view(address: int, size: int) -> Array:
    return np.ctypeslib.as_array(ctypes.cast(address, Pointer), [size])


def bell(t: Array, height: Array, centre: Array, width: Array) -> Array:
    return np.asarray(height * np.exp(-(((t - centre) / width) ** 2)))


# The model, its true parameters, and the range of t. Every other one is for tuning.
MODELS: dict[str, tuple[Model, list[float], float]] = {
    "decay": (lambda p, t: p[0] * np.exp(-p[1] * t) + p[2], [5, 0.4, 1], 10),
    "Michaelis-Menten": (lambda p, t: p[0] * t / (p[1] + t), [210, 0.06], 1),
    "peak": (lambda p, t: bell(t, *p[:3]) + p[3], [4, 5, 1.5, 0.5], 10),
    "logistic": (lambda p, t: p[0] / (1 + np.exp(p[1] - p[2] * t)), [70, 2.6, 0.07], 80),
    "two decays": (
        lambda p, t: p[0] * np.exp(-p[1] * t) + p[2] * np.exp(-p[3] * t),
        [3, 2, 1, 0.2],
        10,
    ),
    "damped wave": (
        lambda p, t: p[0] * np.exp(-p[1] * t) * np.cos(p[2] * t + p[3]) + p[4],
        [2, 0.3, 2, 0.5, 1],
        10,
    ),
    "rational": (
        lambda p, t: (p[0] + p[1] * t + p[2] * t**2) / (1 + p[3] * t + p[4] * t**2),
        [2, -1, 0.5, -0.3, 0.1],
        10,
    ),
    "two peaks on a decay": (
        lambda p, t: p[0] * np.exp(-p[1] * t) + bell(t, *p[2:5]) + bell(t, *p[5:]),
        [100, 0.01, 100, 68, 23, 72, 179, 18],
        250,
    ),
}
PRECISIONS = {"float": 2.0**-23, "8 digits": 1e-8, "10 digits": 1e-10}


class Fit:
    """Data with 1% of noise, and a start that is up to 20% off."""

    def __init__(self, name: str, precision: str, seed: int) -> None:
        self.model, truth, end = MODELS[name]
        self.precision = precision
        random = np.random.default_rng(seed)
        self.t = np.linspace(0, end, POINTS)
        clean = self.model(np.array(truth), self.t)
        self.y = clean + 0.01 * np.abs(clean).max() * random.standard_normal(POINTS)
        self.start = np.array(truth) * random.uniform(0.8, 1.2, len(truth))
        self.calls = 0
        exact = least_squares(
            lambda p: self.model(p, self.t) - self.y, truth, "cs", xtol=1e-14, ftol=1e-14
        )
        self.answer = exact.x
        variance = 2 * exact.cost / (POINTS - len(truth))
        self.errors = np.sqrt(variance * np.diag(np.linalg.inv(exact.jac.T @ exact.jac)))

    def residuals(self, p: Array) -> Array:
        self.calls += 1
        if self.precision == "float":
            values = self.model(p.astype(np.float32), self.t.astype(np.float32))
        else:
            digits = self.precision.split()[0]
            values = np.array([float(f"{v:.{digits}g}") for v in self.model(p, self.t)])
        return np.asarray(values - self.y)

    def by_scipy(self) -> int:
        self.calls = 0
        least_squares(self.residuals, self.start, diff_step=PRECISIONS[self.precision] ** 0.5)
        return self.calls

    def by_descent(self, library: ctypes.CDLL) -> tuple[int, bool, float, float]:
        """The calls, whether it converged, and the misses of x and of its standard errors."""
        self.calls = 0
        x, errors = self.start.copy(), self.start.copy()

        def evaluate(at: int, r: int) -> None:
            view(r, POINTS)[:] = self.residuals(view(at, len(x)))

        library.fit.restype = ctypes.c_char_p
        outputs = (v.ctypes.data_as(Pointer) for v in (x, errors))
        verdict = library.fit(Evaluate(evaluate), len(x), POINTS, *outputs)
        distance = np.abs((x - self.answer) / self.errors).max()
        return self.calls, verdict == b"converged", distance, np.abs(errors / self.errors - 1).max()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="built from fit_bridge.cpp")
    parser.add_argument("--tuning", action="store_true", help="the half that chose the constants")
    arguments = parser.parse_args()
    library = ctypes.CDLL(str(arguments.library.resolve()))
    print(f"Mean calls of {SEEDS} fits, and the worst misses, relative to the standard errors.")
    print(f"{'':32}descent   SciPy  converged  estimates  errors")
    ratios = []
    for name in list(MODELS)[0 if arguments.tuning else 1 :: 2]:
        for precision in PRECISIONS:
            fits = [Fit(name, precision, seed) for seed in range(SEEDS)]
            calls, converged, distances, errors = np.array([f.by_descent(library) for f in fits]).T
            peer = np.array([f.by_scipy() for f in fits])
            ratios += list(calls / peer)
            print(
                f"{name:22}{precision:10}{calls.mean():7.0f}{peer.mean():8.0f}"
                f"{converged.sum():11.0f}{distances.max():11.0e}{errors.max():8.0e}"
            )
    print(f"descent takes {geometric_mean(ratios):.2f} times the calls, at most {max(ratios):.2f}.")


if __name__ == "__main__":
    main()
