"""Writes values.txt: where PyTorch, Optax and scikit-learn end, from inputs that the file also holds.

Run it with torch, optax and scikit-learn installed. The tests read only its output.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import jax
import numpy as np
import optax
import sklearn
import torch
from sklearn.linear_model import LogisticRegression
from torch import optim
from torch.optim import lr_scheduler

# Otherwise NAdam keeps its running product of momenta in float.
torch.set_default_dtype(torch.float64)
jax.config.update("jax_enable_x64", True)
# Otherwise Muon orthogonalizes in bfloat16.
torch.Tensor.bfloat16 = torch.Tensor.clone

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


class OwnDecay(optim.Optimizer):
    """An Optax rule that applies its own decay, and reads the rates as a schedule."""

    def __init__(
        self, params: list[torch.Tensor], lr: float, rule: Callable, **options: object
    ) -> None:
        super().__init__(params, {"lr": lr})
        self.rule = partial(rule, lambda step: RATES[min(step, STEPS - 1)], **options)
        self.moments = self.rule().init(params[0].numpy().copy())

    def step(self) -> None:
        group = self.param_groups[0]
        x = group["params"][0]
        rule = self.rule(weight_decay=group.get("weight_decay", 0))
        update, self.moments = rule.update(x.grad.numpy(), self.moments, x.numpy())
        x += torch.tensor(np.array(update))


class VectorMuon(optim.Muon):
    """Muon on a vector, as a matrix of one row."""

    def __init__(self, params: list[torch.Tensor], lr: float, **options: object) -> None:
        self.vector = params[0]
        super().__init__([self.vector.view(1, -1)], lr, **options)

    def step(self) -> None:
        self.param_groups[0]["params"][0].grad = self.vector.grad.view(1, -1)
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
    "Prodigy": partial(OwnDecay, rule=optax.contrib.prodigy),
    "ScheduleFreeAdamW": partial(OwnDecay, rule=optax.contrib.schedule_free_adamw),
    "Muon": VectorMuon,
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
    "Prodigy": ADAM
    | {"beta3": 0.9, "estim_lr0": 1e-3, "estim_lr_coef": 5000, "safeguard_warmup": True},
    "ScheduleFreeAdamW": {"b1": 0.8, "b2": 0.95, "eps": 1e-6, "weight_lr_power": 1},
    "Muon": {"momentum": 0.8, "nesterov": False, "ns_steps": 4, "adjust_lr_fn": "match_rms_adamw"},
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
        group["weight_decay"] = options["decoupled_decay"] if isinstance(optimizer, OwnDecay) else 0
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
        if not isinstance(optimizer, OwnDecay):
            x *= 1 - decay_rate * options.get("decoupled_decay", 0)
        optimizer.step()
    return x[: len(start)].tolist()


def on_quadratic(rule: optax.GradientTransformation) -> tuple[np.ndarray, optax.OptState]:
    """From START on the sum of (i + 1) (x_i - i)^2 / 2, with the noise of GRADIENTS."""
    x, i = np.array(START), np.arange(len(START))
    state = rule.init(x)
    for noise in GRADIENTS:
        update, state = rule.update((i + 1) * (x - i) + noise / 8, state, x)
        x = x + np.array(update)
    return x, state


def rate_free_rows() -> Iterator[tuple[str, Iterable[float]]]:
    cosine = optax.cosine_decay_schedule(1.0, STEPS)
    factor = lambda step: cosine(np.float64(step))  # an integer would give a float32
    yield "Prodigy/quadratic", on_quadratic(optax.contrib.prodigy(factor, weight_decay=0.1))[0]
    warmup = lambda step: 0.1 * min(int(step) / 10, 1)
    x, state = on_quadratic(optax.contrib.schedule_free_adamw(warmup, weight_decay=0.1))
    yield "ScheduleFreeAdamW/quadratic", x
    yield "ScheduleFreeAdamW/average", optax.contrib.schedule_free_eval_params(state, x)


def muon_rows() -> Iterator[tuple[str, Iterable[float]]]:
    """The first row and the last column after four steps."""
    for height, width in [(5, 9), (9, 5), (1, 6), (20, 20), (35, 131), (131, 67)]:
        i, j = np.indices((height, width))
        x = torch.ones(height, width)
        muon = optim.Muon([x], lr=0.5)
        for step in range(4):
            x.grad = torch.tensor((7 * i * i + 3 * j * j + (5 + step) * i * j + step) % 251 - 99.0)
            muon.step()
        yield f"Muon/{height}x{width}", [*x[0], *x[:, -1]]


def lasso_rows() -> Iterator[tuple[str, Iterable[float]]]:
    """The mean logistic loss plus 0.04 |w|, with a free intercept."""
    generator = np.random.default_rng(2)
    features = generator.integers(-8, 9, (60, 16)) / 4
    features[:, 8:] += features[:, :8]
    labels = features[:, :4] @ [2, -1, 1, 0.5] + generator.logistic(1, 1, 60) > 0
    model = LogisticRegression(
        l1_ratio=1, C=1 / (60 * 0.04), solver="saga", tol=1e-14, max_iter=10**6, random_state=0
    ).fit(features, labels)
    for row, label in zip(features, labels, strict=True):
        yield "logistic/samples", [*row, 2 * label - 1]
    yield "logistic/l1", [*model.coef_[0], *model.intercept_]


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
    table = [*rows(), *schedule_rows(), *rate_free_rows(), *muon_rows(), *lasso_rows()]
    sources = ", ".join(f"{m.__name__} {m.__version__}" for m in (torch, optax, sklearn))
    lines = [f"# From make_values.py, with {sources}."]
    lines += [" ".join([key, *(repr(float(v)) for v in values)]) for key, values in table]
    Path(__file__).with_name("values.txt").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
