"""Compares subject_to around LBFGS with SciPy's SLSQP and NLopt's AUGLAG over L-BFGS."""

import argparse
import contextlib
import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import nlopt
import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, minimize

Array = NDArray[np.float64]
Pointer = ctypes.POINTER(ctypes.c_double)
Evaluate = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
FUNCTIONS = {name: getattr(np, name) for name in ("sin", "cos", "exp", "log", "sqrt", "pi")}
ACCURACY = 1e-6
COMPLEX_STEP = 1e-80


class Problem:
    """One line of the list. Entry 0 of its values is f, and the constraints follow."""

    def __init__(self, line: str) -> None:
        self.name, least, start, bounds, f, constraints = (p.strip() for p in line.split("|"))
        self.least = float(least)
        sides = [bound.split(":") for bound in bounds.split()]
        size = len(start.split())
        self.lower = np.resize([float(low or "-inf") for low, _ in sides], size)
        self.upper = np.resize([float(high or "inf") for _, high in sides], size)
        self.start = np.clip(np.array(start.split(), dtype=float), self.lower, self.upper)
        self.most = np.array([0 if "=" in c else np.inf for c in constraints.split(";")], float)
        terms = [f, *constraints.replace("=", "-").replace(">", "-").split(";")]
        self.code = compile(",".join(terms).replace("^", "**"), self.name, "eval")
        self.points: dict[bytes, tuple[Array, Array]] = {}

    def evaluate(self, x: Array) -> tuple[Array, Array]:
        """The values and their exact gradients. Each distinct point counts once."""
        if x.tobytes() not in self.points:
            moved = x[:, None] + 1j * COMPLEX_STEP * np.eye(len(x))
            variables = {f"x{i + 1}": row for i, row in enumerate(moved)}
            with np.errstate(all="ignore"):
                values = np.array(eval(self.code, FUNCTIONS, variables))
                self.points[x.tobytes()] = values.real[:, 0].copy(), values.imag / COMPLEX_STEP
        return self.points[x.tobytes()]

    def is_solution(self, values: Array) -> bool:
        violation = np.abs(values[1:] - np.clip(values[1:], 0, self.most)).max()
        gap = (values[0] - self.least) / max(1, abs(self.least))
        return bool(violation <= ACCURACY and gap <= ACCURACY)


Solver = Callable[[Problem], tuple[Array, str]]


def descent(library: ctypes.CDLL, p: Problem) -> tuple[Array, str]:
    def evaluate(at: int, *outputs: int) -> None:
        results = p.evaluate(np.frombuffer(ctypes.string_at(at, p.start.nbytes)))
        for output, result in zip(outputs, results, strict=True):
            ctypes.memmove(output, result.tobytes(), result.nbytes)

    x = p.start.copy()
    box = [a.ctypes.data_as(Pointer) for a in (x, p.lower, p.upper)]
    most = p.most.ctypes.data_as(Pointer)
    library.minimize.restype = ctypes.c_char_p
    return x, library.minimize(Evaluate(evaluate), len(x), *box, len(p.most), most).decode()


def slsqp(p: Problem) -> tuple[Array, str]:
    """With ftol at 1e-8, since its default stops short of the accuracy asked for."""

    def part(order: int, i: int, x: Array) -> Array:
        return np.array(p.evaluate(x)[order][i])

    constraints = [
        {"type": "ineq" if most else "eq", "fun": partial(part, 0, i), "jac": partial(part, 1, i)}
        for i, most in enumerate(p.most, 1)
    ]
    result = minimize(
        partial(part, 0, 0),
        p.start,
        jac=partial(part, 1, 0),
        method="SLSQP",
        bounds=Bounds(p.lower, p.upper),
        constraints=constraints,
        options={"ftol": 1e-8, "maxiter": 1000},
    )
    return result.x, "converged" if result.success else "failed"


def auglag(p: Problem) -> tuple[Array, str]:
    """It has no default tolerances."""
    last = p.start.copy()

    def part(i: int, x: Array, gradient: Array) -> float:
        last[:] = x
        values, gradients = p.evaluate(x)
        sign = -1 if i else 1  # its constraints are at most 0
        if gradient.size:
            gradient[:] = sign * gradients[i]
        return sign * float(values[i])

    inner = nlopt.opt(nlopt.LD_LBFGS, len(last))
    inner.set_xtol_rel(1e-8)
    outer = nlopt.opt(nlopt.AUGLAG, len(last))
    outer.set_local_optimizer(inner)
    outer.set_xtol_rel(1e-8)
    outer.set_maxeval(10_000)
    outer.set_lower_bounds(p.lower)
    outer.set_upper_bounds(p.upper)
    outer.set_min_objective(partial(part, 0))
    for i, most in enumerate(p.most, 1):
        add = outer.add_inequality_constraint if most else outer.add_equality_constraint
        add(partial(part, i), 1e-8)
    with contextlib.suppress(nlopt.RoundoffLimited, nlopt.runtime_error):
        x = outer.optimize(p.start)
        return x, "limit" if outer.last_optimize_result() == nlopt.MAXEVAL_REACHED else "converged"
    return last, "failed"


@dataclass
class Run:
    solved: bool
    verdict: str
    to_stop: int
    to_solution: int


def run(solver: Solver, p: Problem) -> Run:
    p.points.clear()
    x, verdict = solver(p)
    solutions = [p.is_solution(values) for values, _ in p.points.values()]
    solved = p.is_solution(p.evaluate(x)[0])
    return Run(solved, verdict, len(solutions), [*solutions, True].index(True) + 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="built from bridge.cpp")
    parser.add_argument("--tuning", action="store_true", help="the half that chose the constants")
    arguments = parser.parse_args()
    lines = Path(__file__).with_suffix(".txt").read_text().splitlines()
    problems = [Problem(line) for line in lines if not line.startswith("#")]
    problems = problems[0 if arguments.tuning else 1 :: 2]
    ours = partial(descent, ctypes.CDLL(str(arguments.library.resolve())))
    solvers: dict[str, Solver] = {"descent": ours, "SLSQP": slsqp, "AUGLAG": auglag}
    runs = {name: [run(solver, p) for p in problems] for name, solver in solvers.items()}

    print("Evaluations and verdicts. A star marks an end away from the least f.")
    print("problem" + "".join(f"{name:>24}" for name in runs))
    for p, *row in zip(problems, *runs.values(), strict=True):
        cells = (f"{r.to_stop} {r.verdict}{' ' if r.solved else '*'}" for r in row)
        print(f"{p.name:>7}" + "".join(f"{cell:>24}" for cell in cells))
    for name, each in runs.items():
        print(f"{name} solves {sum(r.solved for r in each)} of {len(each)}.")
    for name in ("SLSQP", "AUGLAG"):
        pairs = zip(runs["descent"], runs[name], strict=True)
        both = [(a, b) for a, b in pairs if a.solved and b.solved]
        to_stop = geometric_mean(a.to_stop / b.to_stop for a, b in both)
        to_solution = geometric_mean(a.to_solution / b.to_solution for a, b in both)
        print(
            f"On the {len(both)} that both solve, descent takes {to_stop:.2f} times the "
            f"evaluations of {name} to stop ({sum(a.to_stop for a, _ in both)} against "
            f"{sum(b.to_stop for _, b in both)} in all), and {to_solution:.2f} to first get there."
        )


if __name__ == "__main__":
    main()
