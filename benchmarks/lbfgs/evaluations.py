"""Compares the verdicts and evaluations of LBFGS and SciPy's L-BFGS-B on the test corpus."""

import argparse
import ctypes
from collections import defaultdict
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_long
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

Array = NDArray[np.float64]
Pointer = POINTER(c_double)
Recorder = ctypes.CFUNCTYPE(None, c_double)
GAPS = (1e-4, 1e-8)


class Description(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("size", c_int),
        ("start", Pointer),
        ("lower", Pointer),
        ("upper", Pointer),
        ("factor", c_double),
        ("constant", c_double),
    )


class Outcome(ctypes.Structure):
    _fields_ = (("converged", c_bool), ("minimum", c_bool), ("before_test", c_long))


@dataclass
class Run:
    values: Array
    converged: bool
    minimum: bool
    before_test: int = 0

    def evaluations_to(self, target: float) -> int:
        return int(np.argmax(self.values <= target)) + 1


def load(path: Path) -> ctypes.CDLL:
    bridge = ctypes.CDLL(path.resolve())
    bridge.describe.restype = Description
    bridge.evaluate.restype = c_double
    bridge.is_minimum.restype = c_bool
    bridge.minimize.restype = Outcome
    return bridge


def run_descent(bridge: ctypes.CDLL, index: int) -> Run:
    values: list[float] = []
    outcome = bridge.minimize(index, Recorder(values.append))
    return Run(np.array(values), outcome.converged, outcome.minimum, outcome.before_test)


def run_scipy(bridge: ctypes.CDLL, index: int, **options: float) -> Run:
    problem = bridge.describe(index)
    values = []

    def array(pointer: "ctypes._Pointer[c_double]") -> Array:
        entries = np.ctypeslib.as_array(pointer, (problem.size,))
        return np.where(np.abs(entries) < 1e308, entries, entries * np.inf)

    def objective(x: Array) -> tuple[float, Array]:
        g = np.empty_like(x)
        values.append(bridge.evaluate(index, x.ctypes, g.ctypes))
        return values[-1], g

    bounds = np.c_[array(problem.lower), array(problem.upper)] if problem.lower else None
    result = minimize(
        objective, array(problem.start), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return Run(np.array(values), result.success, bridge.is_minimum(index, result.x.ctypes))


def print_verdicts(name: str, runs: list[Run]) -> None:
    minima = [run for run in runs if run.minimum]
    false = sum(run.converged and not run.minimum for run in runs)
    confirmed = sum(run.converged for run in minima)
    print(f"{name}: {len(runs)} runs, {len(minima)} minima, {confirmed} confirmed, {false} false")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bridge", type=Path, help="the shared library built from bridge.cpp")
    parser.add_argument("--tuning", action="store_true", help="use the tuning half of the corpus")
    arguments = parser.parse_args()
    bridge = load(arguments.bridge)
    first = 0 if arguments.tuning else bridge.count(False)
    np.seterr(all="ignore")

    runs = []
    ratios = defaultdict(list)
    lengths = []
    for index in range(first, first + bridge.count(not arguments.tuning)):
        problem = bridge.describe(index)
        ours = run_descent(bridge, index)
        theirs = run_scipy(bridge, index, ftol=0, gtol=0, maxfun=3000)
        runs.append(ours)
        # A gap is relative to the whole decrease, up to 1, or to the least value if that is more.
        least = np.nanmin(ours.values)
        scale = max(min(ours.values[0] - least, problem.factor), abs(least - problem.constant))
        needed = ours.evaluations_to(least + 1e-10 * scale)
        lengths.append((max(ours.before_test / needed, 1), len(ours.values) / needed))
        if abs(np.nanmin(theirs.values) - least) > GAPS[-1] * scale:
            continue
        row = [
            theirs.evaluations_to(least + gap * scale) / ours.evaluations_to(least + gap * scale)
            for gap in GAPS
        ]
        kind = "with bounds" if problem.lower else "without bounds"
        ratios[kind].append(row)
        if problem.name.endswith((b"plain", b"boxed")):
            ratios[f"{kind}, in the problem's own units"].append(row)

    print_verdicts("descent", runs)
    print(f"\nSciPy's evaluations over descent's, to gaps of {GAPS}, where both reach the same f")
    for kind, rows in sorted(ratios.items()):
        means = "".join(f"{geometric_mean(column):6.2f}" for column in zip(*rows, strict=True))
        print(f"{kind:<45}{len(rows):4} runs{means}")
    without, whole = (geometric_mean(column) for column in zip(*lengths, strict=True))
    print(f"\nA whole run over the part that reached a gap of 1e-10: {whole:.2f}")
    print(f"The same without the last stopping test: {without:.2f}")


if __name__ == "__main__":
    main()
