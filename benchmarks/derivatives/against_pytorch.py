"""Times autodiff through matrices against PyTorch, in CPU time on one core.

usage: against_pytorch.py LIBRARY

LIBRARY is matrix_models.cpp as a shared library. Each figure is a median over rounds in which the
two sides take turns.
"""

import ctypes
import os
import sys
import time
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

ROUNDS = 5
RATE = 1e-6  # so small that the network stays as it is, and no gradient becomes subnormal


def seconds(work: Callable[[], object], repeats: int) -> float:
    work()
    start = time.process_time()
    for _ in range(repeats):
        work()
    return (time.process_time() - start) / repeats


def addresses(*tensors: Tensor) -> list[ctypes.c_void_p]:
    return [ctypes.c_void_p(tensor.data_ptr()) for tensor in tensors]


def require_close(ours: Tensor, theirs: Tensor, tolerance: float) -> None:
    if not (ours - theirs).norm() <= tolerance * theirs.norm():
        sys.exit("The gradients differ.")


def verdict(what: str, figure: float, target: str, met: bool) -> None:
    print(f"\n{what}: {figure:.2f} (target: {target}, {'met' if met else 'MISSED'})")


def time_gaussian_process(library: ctypes.CDLL, size: int) -> NDArray[np.float64]:
    """For each round: our value, our gradient in reverse and forward mode, and PyTorch's gradient."""
    inputs = torch.rand(3, size, dtype=torch.float64)
    distances = (inputs[:, :, None] - inputs[:, None, :]).square()
    y = (4 * inputs).sin().sum(0)[:, None]
    p = torch.tensor([1.0, 0.5, 0.0, 0.3, -3.0], dtype=torch.float64, requires_grad=True)

    def gradient() -> Tensor:
        scales = p.exp()
        k = scales[3] * torch.tensordot(-scales[:3], distances, 1).exp()
        k.diagonal().add_(scales[4])
        lower = torch.linalg.cholesky(k)
        whitened = torch.linalg.solve_triangular(lower, y, upper=False)
        return torch.autograd.grad(whitened.square().sum() / 2 + lower.diagonal().log().sum(), p)[0]

    g = torch.empty(2, 5, dtype=torch.float64)
    ours = torch.empty(3, dtype=torch.float64)
    repeats = max(1, 10**6 // size**2)
    rounds = []
    for _ in range(ROUNDS):
        library.time_gaussian_process(size, repeats, *addresses(distances, y, p, g, ours))
        rounds.append([*ours.tolist(), seconds(gradient, repeats)])
    require_close(g, gradient(), 1e-8)
    return np.array(rounds)


def gaussian_process(library: ctypes.CDLL) -> None:
    print("\n### The gradient of a Gaussian process with 5 parameters\n")
    print("| points | VectorXd | in values | PyTorch / descent | fixed size, in values |")
    print("| --- | --- | --- | --- | --- |")
    costs, leads = [], []
    for size in [200, 500, 1000, 2000]:
        value, ours, forward, theirs = time_gaussian_process(library, size).T
        costs.append(float(np.median(ours / value)))
        leads.append(float(np.median(theirs / ours)))
        print(
            f"| {size} | {1e3 * np.median(ours):.3g} ms | {costs[-1]:.1f} | {leads[-1]:.2f}x "
            f"| {np.median(forward / value):.1f} |"
        )
    verdict("The most values", max(costs), "at most 6", max(costs) <= 6)
    verdict("The least lead", min(leads), "at least 1", min(leads) >= 1)


def flatten(tensors: list[Tensor]) -> Tensor:
    """In the order of a Layout, whose blocks are column-major."""
    return torch.cat([tensor.detach().t().reshape(-1) for tensor in tensors])


def time_network(library: ctypes.CDLL, batch: int) -> NDArray[np.float64]:
    """For each round: our gradient and step, and PyTorch's gradient, step and fused step."""
    model = torch.nn.Sequential(
        torch.nn.Linear(784, 256), torch.nn.ReLU(), torch.nn.Linear(256, 10)
    )
    weights: list[Tensor] = list(model.parameters())
    images = torch.randn(batch, 784)
    labels = torch.randint(10, (batch,))

    def gradient() -> None:
        model.zero_grad()
        torch.nn.functional.cross_entropy(model(images), labels).backward()

    def step_of(fused: bool) -> Callable[[], object]:
        adam = torch.optim.Adam(weights, lr=RATE, fused=fused)

        def step() -> None:
            gradient()
            adam.step()

        return step

    x = flatten(weights)
    g = torch.empty_like(x)
    loss = torch.nn.functional.cross_entropy(model(images), labels)
    expected = flatten(list(torch.autograd.grad(loss, weights)))
    ours = torch.empty(2, dtype=torch.float64)
    arrays = [images, labels.int(), x, g, ours]
    theirs = [gradient, step_of(fused=False), step_of(fused=True)]
    repeats = 50
    rounds = []
    for _ in range(4 * ROUNDS):
        library.time_network(batch, repeats, ctypes.c_float(RATE), *addresses(*arrays))
        rounds.append(ours.tolist() + [seconds(work, repeats) for work in theirs])
    require_close(g, expected, 1e-4)
    return np.array(rounds)


def network(library: ctypes.CDLL) -> None:
    print("\n### A float network of 784, 256 and 10 units: PyTorch's time over descent's\n")
    print("| batch | descent's step with Adam | gradient alone | default Adam | fused Adam |")
    print("| --- | --- | --- | --- | --- |")
    leads = {}
    for batch in [128, 1]:
        gradient, step, their_gradient, default, fused = time_network(library, batch).T
        leads[batch] = float(np.median(fused / step))
        print(
            f"| {batch} | {1e3 * np.median(step):.3g} ms "
            f"| {np.median(their_gradient / gradient):.2f}x "
            f"| {np.median(default / step):.2f}x | {leads[batch]:.2f}x |"
        )
    for batch, target in [(128, 1.5), (1, 2)]:
        what = f"The lead over fused Adam at batch {batch}"
        verdict(what, leads[batch], f"at least {target}", leads[batch] >= target)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    torch.manual_seed(1)
    library = ctypes.CDLL(sys.argv[1])
    gaussian_process(library)
    network(library)


if __name__ == "__main__":
    main()
