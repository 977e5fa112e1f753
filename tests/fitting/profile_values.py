"""Prints the expected intervals of profile_test.cpp, from lmfit, iminuit and SciPy."""

import warnings
from collections.abc import Callable

import lmfit
import numpy as np
from iminuit import Minuit
from numpy.typing import NDArray
from scipy import optimize, stats

Array = NDArray[np.float64]

T = np.linspace(0, 4.75, 20)
DECAY = 2.5 * np.exp(-1.3 * T) + 0.5 + 0.05 * np.sin(112 * T * T)
DOSE = np.array([0.5, 1, 2, 3, 4, 6])
BENT = np.array([0.9, 1.3, 2.9, 3.1, 4.4, 4.9])
STRAIGHT = np.array([0.7, 0.9, 2.3, 2.7, 4.2, 5.4])
WEIGHTS = np.array([4, 4, 0, 16, 9, 25])
SAMPLE = np.array([0.8, 1.1, 1.9, 2.4, 5.3])
COUNTS = np.array([4, 6, 7, 5, 3])
SIGNAL = np.array([0.05, 0.2, 0.5, 0.2, 0.05])


def show(name: str, ends: list[tuple[float, float]]) -> None:
    print(name, ", ".join(f"{{{lower:.7g}, {upper:.7g}}}" for lower, upper in ends))


def decay(p: Array, y: Array = DECAY) -> Array:
    return np.array(p[0] * np.exp(-p[1] * T) + p[2] - y)


def saturation(p: Array, y: Array = BENT) -> Array:
    return np.array(p[0] * DOSE / (p[1] + DOSE) - y)


def by_lmfit(
    name: str,
    residuals: Callable[[Array], Array],
    start: list[dict[str, float]],
    level: float = 0.95,
    absolute_sigma: bool = False,
) -> None:
    parameters = lmfit.create_params(**{f"p{i}": entry for i, entry in enumerate(start)})
    fitter = lmfit.Minimizer(
        lambda p: residuals(np.array(list(p.valuesdict().values()))), parameters, ftol=1e-14
    )

    def chi_squared(
        best: lmfit.minimizer.MinimizerResult, held: lmfit.minimizer.MinimizerResult
    ) -> float:
        return float(stats.chi2.cdf(held.chisqr - best.chisqr, 1))

    test = chi_squared if absolute_sigma else None
    best = fitter.minimize()
    found = lmfit.conf_interval(fitter, best, sigmas=[level], prob_func=test)
    show(name, [(ends[0][1], ends[2][1]) for ends in found.values()])


def by_minos(
    name: str, f: Callable[[Array], float], start: list[float], limits: list[tuple[float, float]]
) -> None:
    minuit = Minuit(f, start)
    minuit.errordef, minuit.strategy, minuit.tol = Minuit.LIKELIHOOD, 2, 1e-6
    minuit.limits = limits
    minuit.migrad().minos(cl=0.95)
    pairs = zip(minuit.values, minuit.merrors.values(), strict=True)
    show(name, [(x + error.lower, x + error.upper) for x, error in pairs])


def on_a_bound() -> None:
    """lmfit's refits cannot leave a bound that they start on, so MINOS gets the F test's rise."""
    best = optimize.least_squares(decay, [1, 1, 0.4], bounds=(-9, [9, 9, 0.51]), gtol=1e-15)
    unit = 4 * best.cost / 17 * stats.f.ppf(0.95, 1, 17) / stats.chi2.ppf(0.95, 1)
    limits = [(-np.inf, np.inf), (-np.inf, np.inf), (-np.inf, 0.51)]
    by_minos("on a bound", lambda p: float(decay(p) @ decay(p) / unit), [2.5, 1.3, 0.5], limits)


def by_scipy(absolute_sigma: bool) -> None:
    """The rate of a decay with two outliers, under Huber's loss, by the manual's threshold."""
    y, scale, weight = DECAY.copy(), 1.5, 400
    y[[3, 12]] += 1

    def fit(residuals: Callable[[Array], Array], start: Array) -> optimize.OptimizeResult:
        return optimize.least_squares(
            residuals, start, loss="huber", f_scale=scale, ftol=1e-15, xtol=1e-15, gtol=1e-15
        )

    best = fit(lambda p: weight**0.5 * decay(p, y), np.array([2.5, 1.3, 0.5]))
    psi, slope = np.clip(best.fun, -scale, scale), 1.0 * (abs(best.fun) <= scale)
    k = 1 + 3 / 20 * slope.var() / slope.mean() ** 2
    rise = stats.t.ppf(0.975, 17) ** 2 * k**2 * (psi @ psi) / 17 / slope.mean()
    if absolute_sigma:
        rise = stats.chi2.ppf(0.95, 1) * slope.mean() / (psi / best.fun).mean()

    def excess(rate: float) -> float:
        held = fit(lambda p: weight**0.5 * decay(np.insert(p, 1, rate), y), best.x[::2])
        return float(2 * (held.cost - best.cost) - rise)

    lower, upper = (optimize.brentq(excess, best.x[1], far) for far in (0.5, 3))
    show(f"huber, absolute_sigma={absolute_sigma}", [(lower, upper)])


def gamma(p: Array) -> float:
    return float(-stats.gamma.logpdf(SAMPLE, p[0], scale=1 / p[1]).sum())


def counts(p: Array) -> float:
    return float(-stats.poisson.logpmf(COUNTS, p[0] * SIGNAL + p[1]).sum())


def main() -> None:
    warnings.simplefilter("ignore")  # lmfit warns of a bound, and of an open end
    one, two = {"value": 1.0}, [{"value": 9.0}, {"value": 5.0}]
    used = WEIGHTS > 0

    def weighted(p: Array) -> Array:
        return np.array((np.sqrt(WEIGHTS) * saturation(p))[used])

    by_lmfit("decay", decay, [one, one, one])
    by_lmfit("fixed", decay, [one, one, {"value": 0.5, "vary": False}])
    on_a_bound()
    by_lmfit("lopsided", saturation, two)
    by_lmfit("one sigma", saturation, two, level=0.6827)
    by_lmfit("bounded", saturation, [two[0], {"value": 5.0, "max": 8.0}])
    by_lmfit("weights", weighted, two, level=0.8)
    by_lmfit("absolute_sigma", weighted, two, absolute_sigma=True)
    by_lmfit("open", lambda p: saturation(p, STRAIGHT), [{"value": 30.0, "min": 0}] * 2)
    by_minos("gamma", gamma, [2, 1], [(1e-3, np.inf)] * 2)
    by_minos("counts", counts, [5, 4], [(0, np.inf), (1e-3, np.inf)])
    by_scipy(absolute_sigma=False)
    by_scipy(absolute_sigma=True)
    for level, degrees in [(0.95, 1), (0.5, 2), (0.999999, 7), (0.99, 1999), (0.99, 2000)]:
        print("t", level, degrees, stats.t.isf((1 - level) / 2, degrees))


if __name__ == "__main__":
    main()
