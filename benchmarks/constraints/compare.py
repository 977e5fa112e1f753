"""Runs SQP on one half of the constrained corpus, and compares it with Ipopt and SciPy's SLSQP."""

import argparse
import ctypes
import json
import math
import re
import time
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_double, c_size_t, c_void_p
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]
Doubles = ctypes.POINTER(c_double)
ACCURACY = 1e-6
MOST_SECONDS = 10
MOST_VARIABLES = {"SLSQP": 300, "LBFGS": 300}  # their Jacobians are dense


class Problem(ctypes.Structure):
    """The Description of corpus.cpp."""

    _fields_ = (
        ("name", c_char_p),
        *((name, c_size_t) for name in ("size", "rows")),
        *((name, Doubles) for name in ("start", "lower", "upper", "row_lower", "row_upper")),
        *((name, c_double) for name in ("f_unit", "least")),
        ("is_infeasible", c_bool),
    )

    def is_at(self, f: float, reference: float) -> bool:
        return bool(f - reference <= ACCURACY * max(self.f_unit, abs(reference)))

    def are_same(self, f: float, other: float) -> bool:
        return self.is_at(f, other) and self.is_at(other, f)


class End(ctypes.Structure):
    _fields_ = (
        *((name, c_double) for name in ("f", "violation")),
        *((name, c_size_t) for name in ("evaluations", "to_reach")),
    )


@dataclass
class Run:
    text: str
    f: float
    evaluations: int
    to_reach: int
    seconds: float
    at_minimum: bool
    confirmed: bool
    false: bool

    def __str__(self) -> str:
        mark = "FALSE" if self.false else "" if self.confirmed else "+" if self.at_minimum else "-"
        verdict = self.text.split()[0]
        return f"{verdict:>14} {mark:<5} {self.f:>13.7g} {self.to_reach:>5}/{self.evaluations:<5}"


Solver = Callable[[Problem, c_void_p], tuple[Array, str]]


def pointer(array: Array) -> c_void_p:
    return c_void_p(array.ctypes.data)


def compiled(library: ctypes.CDLL, function: str, p: Problem, at: c_void_p) -> tuple[Array, str]:
    x = np.zeros(p.size)
    solve = library[function]
    solve.restype = c_char_p
    return x, solve(at, pointer(x), c_double(MOST_SECONDS)).decode()


def slsqp(corpus: ctypes.CDLL, p: Problem, at: c_void_p) -> tuple[Array, str]:
    """With ftol at 1e-8, since its default stops short of the accuracy asked for."""
    from scipy.optimize import Bounds, minimize  # slow, and seldom needed

    def evaluate(x: Array) -> tuple[Array, Array]:
        values, jacobian, point = np.zeros(p.rows), np.zeros((p.rows, p.size)), np.array(x)
        corpus.evaluate(at, pointer(point), pointer(values), pointer(jacobian))
        return values, jacobian

    def side(kind: str, rows: NDArray[np.bool_], sign: int, limits: Array) -> dict[str, object]:
        return {
            "type": kind,
            "fun": lambda x: sign * (evaluate(x)[0] - limits)[rows],
            "jac": lambda x: sign * evaluate(x)[1][rows],
        }

    def watch_time(_: Array) -> None:
        if time.process_time() > deadline:
            raise StopIteration

    deadline = time.process_time() + MOST_SECONDS
    lower, upper = np.array(p.row_lower[: p.rows]), np.array(p.row_upper[: p.rows])
    sides = (
        ("eq", lower == upper, 1, lower),
        ("ineq", (lower < upper) & np.isfinite(lower), 1, lower),
        ("ineq", (lower < upper) & np.isfinite(upper), -1, upper),
    )
    with np.errstate(all="ignore"):
        result = minimize(
            lambda x: evaluate(x)[0][0],
            p.start[: p.size],
            jac=lambda x: evaluate(x)[1][0],
            method="SLSQP",
            bounds=Bounds(p.lower[: p.size], p.upper[: p.size]),
            constraints=[side(*each) for each in sides if each[1].any()],
            callback=watch_time,
            options={"ftol": 1e-8, "maxiter": 1000},
        )
    return np.array(result.x), "converged" if result.success else "failed"


def run(corpus: ctypes.CDLL, solver: Solver, index: int, p: Problem, others: list[Run]) -> Run:
    at = c_void_p(corpus.begin(c_size_t(index)))
    start = time.process_time()
    x, text = solver(p, at)
    seconds = time.process_time() - start
    end = End()
    corpus.measure(at, pointer(x), ctypes.byref(end))
    # The judge takes seconds on a large problem, so a value that it has accepted counts as known.
    known = [r.f for r in others if r.at_minimum and p.size > 1000 and math.isnan(p.least)]
    is_known = end.violation <= ACCURACY and any(p.are_same(end.f, f) for f in known)
    at_minimum = is_known or corpus.is_solution(at, pointer(x))
    converged, infeasible = text.startswith("converged"), text.startswith("infeasible")
    is_stuck = infeasible and corpus.is_locally_infeasible(at, pointer(x))
    confirmed = is_stuck if p.is_infeasible else converged and at_minimum
    false = (converged and not at_minimum) or (infeasible and not is_stuck)
    return Run(text, end.f, end.evaluations, end.to_reach, seconds, at_minimum, confirmed, false)


Runs = dict[str, dict[str, Run]]  # by solver and by problem


def target(what: str, figure: float, relation: str, goal: float) -> None:
    is_met = figure >= goal if relation == "at least" else figure <= goal
    print(f"{what}: {figure:.3g} (target: {relation} {goal}, {'met' if is_met else 'MISSED'})")


def print_totals(problems: dict[str, Problem], runs: Runs) -> None:
    def is_lowest(name: str, r: Run) -> bool:
        ends = [each[name].f for each in runs.values() if name in each and each[name].at_minimum]
        known = [problems[name].least] if math.isfinite(problems[name].least) else []
        return r.at_minimum and problems[name].is_at(r.f, min(ends + known))

    print("\n| Solver | Runs | Solved and confirmed | At the lowest f known | False | CPU s |")
    print("|---|---|---|---|---|---|")
    for solver, each in runs.items():
        confirmed = sum(r.confirmed for r in each.values())
        lowest = sum(is_lowest(name, r) for name, r in each.items())
        false = sum(r.false for r in each.values())
        seconds = sum(r.seconds for r in each.values())
        print(f"| {solver} | {len(each)} | {confirmed} | {lowest} | {false} | {seconds:.1f} |")


def print_targets(problems: dict[str, Problem], runs: Runs, solver: str) -> None:
    ours = runs[solver]
    goal = max(sum(runs[peer][n].confirmed for n in ours) for peer in ("Ipopt", "Ipopt, tight"))
    print()
    target("Solved and confirmed", sum(r.confirmed for r in ours.values()), "at least", goal)
    target("False verdicts", sum(r.false for r in ours.values()), "at most", 0)
    both = [
        (a, b)
        for name, a in ours.items()
        if (b := runs["SLSQP"].get(name)) and a.at_minimum and b.at_minimum
        if problems[name].are_same(a.f, b.f)
    ]
    if not both:
        return
    print(f"Evaluations over SLSQP's, on the {len(both)} where both end at the same minimum:")
    for what, count, most in (
        ("to reach it", "to_reach", 1),
        ("with the verdict", "evaluations", 1.5),
    ):
        pairs = [(getattr(a, count), getattr(b, count)) for a, b in both]
        totals = f"{sum(a for a, _ in pairs)} against {sum(b for _, b in pairs)} in all"
        target(f"  {what} ({totals})", geometric_mean(a / b for a, b in pairs), "at most", most)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the libraries were built")
    parser.add_argument("cache", type=Path, help="keeps the peers' runs; its name marks the corpus")
    parser.add_argument("--tuning", action="store_true", help="the half that chose the constants")
    parser.add_argument("--lbfgs", action="store_true", help="LBFGS in place of SQP")
    parser.add_argument("--list", action="store_true", help="print each problem")
    parser.add_argument("--only", default=".*", help="a name or a regular expression for it")
    parser.add_argument("--most", type=int, default=10**6, help="leave out larger problems")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()

    def library(name: str) -> ctypes.CDLL:
        return ctypes.CDLL(str(arguments.folder.resolve() / f"libconstraints_{name.lower()}.so"))

    corpus = library("corpus")
    corpus.begin.restype = c_void_p
    corpus.is_solution.restype = corpus.is_locally_infeasible.restype = c_bool
    ours = "LBFGS" if arguments.lbfgs else "SQP"
    solvers: dict[str, Solver] = {
        ours: partial(compiled, library(ours), "solve"),
        "SLSQP": partial(slsqp, corpus),
        "Ipopt": partial(compiled, library("ipopt"), "solve"),
        "Ipopt, tight": partial(compiled, library("ipopt"), "solve_tightly"),
    }
    cache = json.loads(arguments.cache.read_text()) if arguments.cache.exists() else {}
    problems: dict[str, Problem] = {}
    runs: Runs = {solver: {} for solver in solvers}
    print("For each solver: the verdict, f, and evaluations to reach the end / with the verdict.")
    print("+ is at a minimum but does not say so, and - is not at one.")
    print(f"{'problem':<26}{'least f':>13}" + "".join(f"{s:>14}{'':33}" for s in solvers).rstrip())
    for index in range(corpus.load(c_bool(arguments.tuning), c_size_t(arguments.most))):
        p = Problem()
        corpus.describe(c_size_t(index), ctypes.byref(p))
        name = p.name.decode()
        if not re.fullmatch(arguments.only, name):
            continue
        problems[name] = p
        for solver, solve in reversed(solvers.items()):
            key = f"{'tuning' if arguments.tuning else 'reported'} {name} {solver}"
            if p.size <= MOST_VARIABLES.get(solver, p.size):
                others = [each[name] for each in runs.values() if name in each]
                r = Run(**cache[key]) if key in cache else run(corpus, solve, index, p, others)
                runs[solver][name] = r
                if solver != ours and key not in cache:
                    cache[key] = asdict(r)
                    arguments.cache.write_text(json.dumps(cache))
        own = runs[ours].get(name)
        if arguments.list or arguments.only != ".*" or (own and not own.confirmed):
            cells = (f"{each.get(name, '')!s:<47}" for each in runs.values())
            print(f"{name:<26}{p.least:>13.7g}" + "".join(cells).rstrip(), flush=True)
        if own and arguments.only != ".*":
            print(f"  {own.seconds:.3f} s. {own.text.partition(' ')[2]}")
    print_totals(problems, runs)
    print_targets(problems, runs, ours)


if __name__ == "__main__":
    main()
