"""Counts the evaluations that LBFGS and SciPy's L-BFGS-B need to reach the same value."""

import argparse
import ctypes
from collections.abc import Callable
from pathlib import Path

import numpy as np
from problems import MGH, Array, Problem, box_quadratics, cut_off
from scipy.optimize import minimize

Pointer = ctypes.POINTER(ctypes.c_double)
Callback = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p, ctypes.c_void_p)


def scipy_run(problem: Problem, **options: float) -> tuple[Array, Array]:
    """The value at each evaluation, and the solution."""
    values = []

    def objective(x: Array) -> tuple[float, Array]:
        value, gradient = problem.objective(x)
        values.append(value)
        return value, gradient

    bounds = None if problem.bounds is None else np.column_stack(problem.bounds)
    result = minimize(
        objective, problem.start, jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    return np.array(values), result.x


def descent_run(library: ctypes.CDLL, problem: Problem) -> Array:
    """The value at each evaluation."""
    values = []
    size = problem.start.size

    def array_at(address: int) -> Array:
        return np.ctypeslib.as_array(ctypes.cast(address, Pointer), (size,))

    def objective(x: int, g: int) -> float:
        value, gradient = problem.objective(array_at(x))
        array_at(g)[:] = gradient
        values.append(value)
        return value

    arrays = [problem.start, *(problem.bounds or (None, None))]
    pointers = [None if array is None else array.ctypes.data_as(Pointer) for array in arrays]
    library.descent_minimize(size, *pointers, Callback(objective))
    return np.array(values)


def count_to(target: float, values: Array) -> int:
    return int(np.argmax(values <= target)) + 1


def compare(title: str, problems: list[Problem], descent: Callable[[Problem], Array]) -> None:
    """Prints the evaluations up to a coarse and to a fine accuracy."""
    print(f"\n{title:<28}{'to 1e-4: descent':>18}{'SciPy':>7}{'to 1e-8: descent':>18}{'SciPy':>7}")
    rows = []
    for problem in problems:
        runs = descent(problem), scipy_run(problem, ftol=0, gtol=0)[0]
        ours, theirs = (np.nanmin(values) for values in runs)
        least = min(ours, theirs)
        scale = max(min(runs[0][0] - least, 1), abs(least))
        name = f"{problem.name} ({problem.start.size})"
        if abs(ours - theirs) > 1e-8 * scale:
            print(f"{name:<28}  left out: descent ends at {ours:.6g} and SciPy at {theirs:.6g}")
            continue
        rows.append([count_to(least + gap * scale, run) for gap in (1e-4, 1e-8) for run in runs])
        print("{:<28}{:>18}{:>7}{:>18}{:>7}".format(name, *rows[-1]))
    print("{:<28}{:>18}{:>7}{:>18}{:>7}".format(f"total of {len(rows)}", *np.sum(rows, axis=0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bridge", type=Path, help="the shared library built from bridge.cpp")
    library = ctypes.CDLL(parser.parse_args().bridge.resolve())

    def descent(problem: Problem) -> Array:
        return descent_run(library, problem)

    np.seterr(all="ignore")
    compare("Moré-Garbow-Hillstrom", MGH, descent)
    bounded = [cut_off(problem, scipy_run(problem, ftol=0, gtol=0)[1]) for problem in MGH]
    compare("The same with bounds", bounded, descent)
    compare("Quadratics in a box", box_quadratics(), descent)


if __name__ == "__main__":
    main()
