"""Times Muon's step against Optax's and PyTorch's, in CPU time on one core."""

import argparse
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable

import jax
import numpy as np
import optax
import torch

TARGET = 2


def seconds(step: Callable[[], object]) -> float:
    step()
    times = []
    for _ in range(7):
        start = time.process_time()
        step()
        times.append(time.process_time() - start)
    return statistics.median(times)


def optax_seconds(gradient: np.ndarray) -> float:
    rule = optax.contrib.muon(1e-3, weight_decay=0.1)
    g = jax.numpy.asarray(gradient)
    state = rule.init(g)

    @jax.jit
    def step(x: jax.Array, g: jax.Array, state: optax.OptState) -> tuple:
        update, state = rule.update(g, state, x)
        return x + update, state

    return seconds(lambda: jax.block_until_ready(step(g, g, state)))


def pytorch_seconds(gradient: np.ndarray) -> float:
    x = torch.tensor(gradient)
    x.grad = x.clone()
    return seconds(torch.optim.Muon([x]).step)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of bench_rules")
    program = parser.parse_args().program
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)

    table = subprocess.run([program, "muon"], check=True, capture_output=True, text=True).stdout
    print("\n### Muon's step, and how many times as long the peers take\n")
    print("| Matrix | descent | Optax | PyTorch, which multiplies in bfloat16 |")
    print("| --- | --- | --- | --- |")
    ratios = []
    for rows, columns, text in re.findall(r"\| (\d+) \| (\d+) \| (\S+) \|", table):
        ours = float(text)
        gradient = np.random.default_rng(1).random((int(rows), int(columns)), np.float32) - 0.5
        ratios.append(optax_seconds(gradient) / ours)
        pytorch = pytorch_seconds(gradient) / ours
        print(f"| {rows} x {columns} | {1e3 * ours:.3g} ms | {ratios[-1]:.2f}x | {pytorch:.2f}x |")
    mean = statistics.geometric_mean(ratios)
    verdict = "met" if mean >= TARGET else "MISSED"
    print(f"\nOptax, geometric mean: {mean:.2f}x (target: at least {TARGET}x, {verdict})")


if __name__ == "__main__":
    main()
