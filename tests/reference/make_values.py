"""Writes values.txt: where PyTorch and Optax end, from inputs that the file also holds.

Run it with torch and optax installed. The tests read only its output.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import jax
import numpy as np
import optax
import torch
from torch import optim
from torch.optim import lr_scheduler

# Otherwise NAdam keeps its running product of momenta in float.
torch.set_default_dtype(torch.float64)
jax.config.update("jax_enable_x64", True)

STEPS = 120
# The seven entries repeat this often, which takes each through many SIMD lanes and the tail.
REPEATS = 11
# The small scales are near the rules' epsilons and their roots.
SCALES = [1, 0.2, 30, 1e-3, 1e-6, 1e-8, 1e-10]
START = [1.5, -2, 3, -1.25, 2.5, -3.5, 4]

random = np.random.default_rng(1)
GRADIENTS = np.array(
    [
        [float(f"{k * scale / 16:.6g}") for k, scale in zip(row, SCALES, strict=True)]
        for row in random.integers(-14, 20, (STEPS, len(SCALES)))
    ]
)
RATES = random.integers(5, 16, STEPS) / 2000


class Lion(optim.Optimizer):
    """Optax's Lion behind PyTorch's interface."""

    def __init__(self, params: list[torch.Tensor], lr: float, **betas: float) -> None:
        super().__init__(params, {"lr": lr})
        self.rule = partial(optax.lion, weight_decay=0, **betas)
        self.moment = self.rule(lr).init(params[0].numpy())

    def step(self) -> None:
        group = self.param_groups[0]
        x = group["params"][0]
        update, self.moment = self.rule(group["lr"]).update(x.grad.numpy(), self.moment, x.numpy())
        x += torch.tensor(np.array(update))


class DecayedSGD(optim.SGD):
    """SGD at the rate lr / (1 + decay i)."""

    def __init__(self, params: list[torch.Tensor], lr: float, decay: float) -> None:
        super().__init__(params, lr)
        self.decay = decay
        self.taken = 0

    def step(self) -> None:
        self.param_groups[0]["lr"] /= 1 + self.decay * self.taken
        self.taken += 1
        super().step()


Rule = Callable[..., optim.Optimizer]

DEFAULTS: dict[str, Rule] = {
    "GradientDescent": optim.SGD,
    "DecayedGradientDescent": partial(DecayedSGD, decay=0.01),
    "Momentum": partial(optim.SGD, momentum=0.9),
    "Nesterov": partial(optim.SGD, momentum=0.9, nesterov=True),
    "AdaGrad": optim.Adagrad,
    "RMSProp": optim.RMSprop,
    "Adam": optim.Adam,
    "AdamW": optim.AdamW,
    "AMSGrad": partial(optim.Adam, amsgrad=True),
    "Adadelta": optim.Adadelta,
    "Nadam": optim.NAdam,
    "Adamax": optim.Adamax,
    "RAdam": optim.RAdam,
    "Rprop": optim.Rprop,
    "Lion": Lion,
}

ADAM = {"betas": (0.8, 0.95), "eps": 1e-6}
TUNED: dict[str, dict] = {
    "GradientDescent": {},
    "DecayedGradientDescent": {"decay": 0.3},
    "Momentum": {"momentum": 0.6},
    "Nesterov": {"momentum": 0.6},
    "AdaGrad": {"eps": 1e-6, "initial_accumulator_value": 1e-11},
    "RMSProp": {"alpha": 0.8, "eps": 1e-6},
    "Adam": ADAM,
    "AdamW": ADAM,
    "AMSGrad": ADAM,
    "Adadelta": {"rho": 0.7, "eps": 1e-8},
    "Nadam": ADAM | {"momentum_decay": 0.02},
    "Adamax": ADAM,
    "RAdam": ADAM,
    "Rprop": {"etas": (0.7, 1.4), "step_sizes": (2e-3, 0.03)},
    "Lion": {"b1": 0.7, "b2": 0.85},
}

STEP_OPTIONS: dict[str, dict[str, float]] = {
    "decoupled_decay": {"decoupled_decay": 0.1},
    "l2": {"l2": 0.05},
    "clip_norm": {"clip_norm": 40},
    "clip_value": {"clip_value": 0.5},
    "all": {"decoupled_decay": 0.1, "l2": 0.05, "clip_norm": 40, "clip_value": 0.5},
}

TORCH_SCHEDULES = {
    "cosine": partial(lr_scheduler.CosineAnnealingLR, T_max=19, eta_min=0.01),
    "cosine_restarts": partial(lr_scheduler.CosineAnnealingWarmRestarts, T_0=6),
    "cosine_restarts_growing": partial(
        lr_scheduler.CosineAnnealingWarmRestarts, T_0=2, T_mult=3, eta_min=0.01
    ),
    "one_cycle": partial(lr_scheduler.OneCycleLR, max_lr=0.2, total_steps=20),
    "piecewise": partial(lr_scheduler.MultiStepLR, milestones=[3, 11], gamma=0.1),
}
OPTAX_SCHEDULES = {
    "linear": optax.linear_schedule(0.2, 0.05, 12),
    "exponential": optax.exponential_decay(0.2, 4, 0.5),
    "warmup_cosine": optax.warmup_cosine_decay_schedule(0, 0.2, 5, 15),
    "warmup_stable_decay": optax.join_schedules(
        [optax.linear_schedule(0, 0.2, 4), optax.linear_schedule(0.2, 0.01, 8)], [9]
    ),
}


def end_point(rule: Rule, start: list[float], **options: float) -> Iterable[float]:
    x = torch.tensor(np.tile(start, REPEATS))
    optimizer = rule([x], lr=float(RATES[0]))
    group = optimizer.param_groups[0]
    if "decoupled_decay" in options:
        group["weight_decay"] = 0
    for gradient, rate in zip(GRADIENTS, RATES, strict=True):
        group["lr"] = float(rate)
        x.grad = torch.tensor(np.tile(gradient, REPEATS))
        if "clip_norm" in options:
            # Not clip_grad_norm_, which adds 1e-6 to the norm.
            x.grad.copy_(torch.clamp(options["clip_norm"] / x.grad.norm(), max=1) * x.grad)
        if "clip_value" in options:
            torch.nn.utils.clip_grad_value_(x, options["clip_value"])
        x.grad += options.get("l2", 0) * x
        decay_rate = rate
        if isinstance(optimizer, DecayedSGD):
            decay_rate /= 1 + optimizer.decay * optimizer.taken
        x *= 1 - decay_rate * options.get("decoupled_decay", 0)
        optimizer.step()
    return x[: len(start)].tolist()


def rates(make: Callable[[optim.Optimizer], lr_scheduler.LRScheduler]) -> Iterator[float]:
    optimizer = optim.SGD([torch.zeros(1)], lr=0.2)
    scheduler = make(optimizer)
    for _ in range(20):
        yield scheduler.get_last_lr()[0]
        optimizer.step()
        scheduler.step()


def schedule_rows() -> Iterator[tuple[str, Iterable[float]]]:
    for name, scheduler in TORCH_SCHEDULES.items():
        yield f"schedule/{name}", rates(scheduler)
    for name, schedule in OPTAX_SCHEDULES.items():
        yield f"schedule/{name}", schedule(np.arange(20.0))


def rows() -> Iterator[tuple[str, Iterable[float]]]:
    yield "start", START
    for gradient, rate in zip(GRADIENTS, RATES, strict=True):
        yield "steps", [rate, *gradient]
    # From 0, so that even the shortest path is compared to ten digits.
    origin = [0.0] * len(START)
    for name, rule in DEFAULTS.items():
        yield f"{name}/defaults", end_point(rule, origin)
        yield f"{name}/tuned", end_point(partial(rule, **TUNED[name]), origin)
        for label, options in STEP_OPTIONS.items():
            yield f"{name}/{label}", end_point(rule, START, **options)


def main() -> None:
    table = [*rows(), *schedule_rows()]
    lines = [f"# From make_values.py, torch {torch.__version__} and optax {optax.__version__}."]
    lines += [" ".join([key, *(repr(float(v)) for v in values)]) for key, values in table]
    Path(__file__).with_name("values.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
