"""Times descent's gradients against JAX's, and a bounded solve against SciPy with JAX.

usage: against_jax.py LIBRARY

LIBRARY is ours.cpp as a shared library. The problems are those of problems.hpp. Times are the
process's CPU time on one core, and leave out JAX's compilation.
"""

import ctypes
import os
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray
from scipy.optimize import minimize

Vector = NDArray[np.float64]
Function = Callable[[Array], Array]
State = tuple[Array, Array]
ROUNDS = 5


def scattered(count: int, scale: float = 1) -> Vector:
    return scale * np.sin(np.arange(count) ** 2 % 10007 + 1.0)


def trajectory(size: int) -> Function:
    dt = 10 / size

    def step(state: State, torque: Array) -> tuple[State, None]:
        angle, speed = state
        speed += dt * (torque - jnp.sin(angle) - 0.1 * speed)
        return (angle + dt * speed, speed), None

    def cost(torques: Array) -> Array:
        (angle, speed), _ = jax.lax.scan(step, (0.0, 0.0), torques)
        return dt * jnp.sum(torques**2) + 100 * ((angle - 3) ** 2 + speed**2)

    return cost


def likelihood(size: int) -> Function:
    count = 200 + size
    data = scattered(5 * count).reshape(count, 5)
    columns = (np.arange(5 * count) * 7919 % size).reshape(count, 5)

    def cost(weights: Array) -> Array:
        scores = jnp.sum(data * weights[columns], axis=1)
        return jnp.sum(jnp.log(1 + jnp.exp(scores)) - np.arange(count) % 2 * scores)

    return cost


def network(size: int) -> Function:
    units = size // 10
    data = scattered(9 * 32).reshape(32, 9)

    def cost(weights: Array) -> Array:
        hidden = jnp.tanh(data @ weights[: 9 * units].reshape(units, 9).T)
        return jnp.sum((hidden @ weights[9 * units :] - scattered(32)) ** 2)

    return cost


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    start = time.process_time()
    for _ in range(repeats):
        jax.block_until_ready(work())
    return (time.process_time() - start) / repeats


def gradients(library: ctypes.CDLL) -> None:
    array = np.ctypeslib.ndpointer(np.float64)
    library.time_gradient.argtypes = [ctypes.c_int, ctypes.c_size_t, ctypes.c_int, array, array]
    library.time_gradient.restype = ctypes.c_double
    print("\n| problem | variables | JAX / descent |\n| --- | --- | --- |")
    for kind, problem in enumerate([trajectory, likelihood, network]):
        for size in [10, 1000, 100_000]:
            x = scattered(size, 0.5)
            g = np.empty(size)
            theirs = partial(jax.jit(jax.value_and_grad(problem(size))), jnp.asarray(x))
            expected = np.asarray(theirs()[1])
            repeats = max(3, 100_000 // (size + 100))
            ratios = [
                seconds(theirs, repeats) / library.time_gradient(kind, size, repeats, x, g)
                for _ in range(ROUNDS)
            ]
            if np.linalg.norm(g - expected) > 1e-9 * np.linalg.norm(expected):
                sys.exit(f"The gradients of {problem.__name__} differ.")
            print(f"| {problem.__name__} | {size} | {statistics.median(ratios):.2f}x |")


def solves(library: ctypes.CDLL, size: int = 2000) -> None:
    """SciPy's default stops sooner than descent's, so descent is also timed to SciPy's cost."""
    library.solve_trajectory.argtypes = [ctypes.c_size_t, ctypes.c_double, ctypes.c_double]
    library.solve_trajectory.restype = ctypes.c_double
    compiled = jax.jit(jax.value_and_grad(trajectory(size)))

    def objective(x: Vector) -> tuple[float, Vector]:
        value, gradient = compiled(x)
        return float(value), np.asarray(gradient)

    def theirs(limit: float) -> float:
        bounds = [(-limit, limit)] * size
        return float(minimize(objective, np.zeros(size), jac=True, bounds=bounds).fun)

    print(f"\nA trajectory of {size} bounded torques. The target is a lead of 2x.\n")
    print("| limit | SciPy with JAX | its excess cost | lead at that cost | lead to `converged` |")
    print("| --- | --- | --- | --- | --- |")
    for limit in [0.3, 0.4, 0.5, 0.6]:
        ours = partial(library.solve_trajectory, size, limit)
        cost = theirs(limit)
        work = [partial(theirs, limit), partial(ours, cost), partial(ours, 0)]
        if ours(cost) > cost * (1 + 1e-12):
            sys.exit("descent did not reach SciPy's cost.")
        t = np.median([[seconds(each) for each in work] for _ in range(ROUNDS)], axis=0)
        print(
            f"| {limit} | {1000 * t[0]:.0f} ms | {cost / ours(0) - 1:.0e} "
            f"| {t[0] / t[1]:.1f}x | {t[0] / t[2]:.1f}x |"
        )


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    jax.config.update("jax_enable_x64", True)
    library = ctypes.CDLL(sys.argv[1])
    gradients(library)
    solves(library)


if __name__ == "__main__":
    main()
