"""Logistic regression with l1 on text-like data, on one thread.

"race" times descent against scikit-learn's SGDClassifier to within 1% of liblinear's optimum.
Both are tuned on one corpus and timed on another. "dense" times a sparse loss against a dense one.
"""

import argparse
import ctypes
import itertools
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special
from sklearn.linear_model import LogisticRegression, SGDClassifier

FEATURES = 50_000
DOCUMENTS = 20_000
WORDS = 40
L1 = 3e-4
TOLERANCE = 0.01
TUNING_TOLERANCE = 0.008  # a setting that only just arrives on one corpus may never on another
EPOCHS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 30)
TUNING_SEED, REPORTED_SEED = 1, 2
ROUNDS = 15

Weights = NDArray[np.float64]


class Corpus:
    """Word counts that follow Zipf's law, and labels that depend on 500 common words."""

    def __init__(self, seed: int) -> None:
        random = np.random.default_rng(seed)
        frequency = 1 / (np.arange(FEATURES) + 10)
        columns = random.permutation(FEATURES)
        ranks = random.choice(FEATURES, DOCUMENTS * WORDS, p=frequency / frequency.sum())
        rows = np.repeat(np.arange(DOCUMENTS), WORDS)
        self.counts = sparse.csr_matrix(
            (np.ones(ranks.size), (rows, columns[ranks])), (DOCUMENTS, FEATURES)
        )
        truth = np.zeros(FEATURES)
        truth[columns[random.choice(5000, 500, replace=False)]] = random.normal(0, 1.5, 500)
        chance = special.expit(self.counts @ truth)
        self.labels = np.where(random.random(DOCUMENTS) < chance, 1.0, -1.0)
        exact = LogisticRegression(
            l1_ratio=1, C=1 / (L1 * DOCUMENTS), solver="liblinear", fit_intercept=False, tol=1e-7
        )
        self.optimum = exact.fit(self.counts, self.labels).coef_[0]

    def objective(self, weights: Weights) -> float:
        losses = np.logaddexp(0, -self.labels * (self.counts @ weights))
        return float(losses.mean() + L1 * np.abs(weights).sum())

    def excess(self, weights: Weights) -> float:
        return self.objective(weights) / self.objective(self.optimum) - 1

    def touched_share(self, batch_size: int) -> float:
        starts = range(0, DOCUMENTS - batch_size + 1, batch_size)[:100]
        touched = [np.unique(self.counts[at : at + batch_size].indices).size for at in starts]
        return statistics.mean(touched) / FEATURES


class CorpusView(ctypes.Structure):
    _fields_ = (
        ("documents", ctypes.c_int64),
        ("features", ctypes.c_int64),
        ("starts", ctypes.c_void_p),
        ("indices", ctypes.c_void_p),
        ("values", ctypes.c_void_p),
        ("labels", ctypes.c_void_p),
    )


class Settings(ctypes.Structure):
    _fields_ = (
        ("rule", ctypes.c_char_p),
        ("rate", ctypes.c_double),
        ("l1", ctypes.c_double),
        ("batch_size", ctypes.c_int64),
        ("epochs", ctypes.c_int64),
        ("anneals", ctypes.c_bool),
        ("sparse", ctypes.c_bool),
    )


@dataclass(frozen=True)
class Descent:
    library: ctypes.CDLL
    rule: str
    rate: float
    batch_size: int
    anneals: bool = False
    sparse: bool = True
    l1: float = L1

    def __str__(self) -> str:
        schedule = ", falling to 0" if self.anneals else ""
        return f"descent: {self.rule}, batch {self.batch_size}, rate {self.rate}{schedule}"

    def __call__(self, corpus: Corpus, epochs: int) -> Weights:
        arrays = (corpus.counts.indptr, corpus.counts.indices, corpus.counts.data, corpus.labels)
        view = CorpusView(DOCUMENTS, FEATURES, *(array.ctypes.data for array in arrays))
        settings = Settings(
            self.rule.encode(),
            self.rate,
            self.l1,
            self.batch_size,
            epochs,
            self.anneals,
            self.sparse,
        )
        weights = np.empty(FEATURES)
        self.library.fit_logistic(
            ctypes.byref(view), ctypes.byref(settings), ctypes.c_void_p(weights.ctypes.data)
        )
        return weights


@dataclass(frozen=True)
class ScikitLearn:
    schedule: str
    rate: float
    power: float = 0.5

    def __str__(self) -> str:
        power = f", power {self.power}" if self.schedule == "invscaling" else ""
        return f"SGDClassifier: {self.schedule}, rate {self.rate}{power}"

    def __call__(self, corpus: Corpus, epochs: int) -> Weights:
        model = SGDClassifier(
            loss="log_loss",
            penalty="l1",
            alpha=L1,
            fit_intercept=False,
            max_iter=epochs,
            tol=None,
            learning_rate=self.schedule,
            eta0=self.rate,
            power_t=self.power,
            random_state=0,
        )
        return np.asarray(model.fit(corpus.counts, corpus.labels).coef_[0])


Entrant = Descent | ScikitLearn


def seconds_in_turns(runs: Sequence[Callable[[], object]], rounds: int) -> list[float]:
    def seconds(run: Callable[[], object]) -> float:
        start = time.process_time()
        run()
        return time.process_time() - start

    table = [[seconds(run) for run in runs] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*table, strict=True)]


def epochs_needed(entrant: Entrant, corpus: Corpus, tolerance: float, most: int) -> int | None:
    tried = (n for n in EPOCHS if n <= most)
    return next((n for n in tried if corpus.excess(entrant(corpus, n)) <= tolerance), None)


def fastest(entrants: Iterator[Entrant], corpus: Corpus, tolerance: float) -> Entrant:
    """Among those that need at most one epoch more than the best so far."""
    finished: list[tuple[Entrant, int]] = []
    for entrant in entrants:
        most = min([EPOCHS[-1]] + [epochs + 1 for _, epochs in finished])
        if epochs := epochs_needed(entrant, corpus, tolerance, most):
            finished.append((entrant, epochs))
    times = seconds_in_turns([partial(run, corpus, epochs) for run, epochs in finished], 5)
    return finished[times.index(min(times))][0]


def our_entrants(library: ctypes.CDLL) -> Iterator[Entrant]:
    for batch_size, anneals in itertools.product((256, 64, 1024), (True, False)):
        for rate in (0.45, 0.3, 0.2, 0.7, 1.0):
            yield Descent(library, "AdaGrad", rate, batch_size, anneals)


def their_entrants() -> Iterator[Entrant]:
    for power in (0.25, 0.5, 0.75):
        for after_an_epoch in (0.05, 0.04, 0.03, 0.02, 0.07, 0.1):
            yield ScikitLearn("invscaling", round(after_an_epoch * DOCUMENTS**power, 2), power)
    for rate in (0.01, 0.015, 0.02, 0.025, 0.03, 0.04, 0.05):
        yield ScikitLearn("constant", rate)
    yield ScikitLearn("optimal", 1)


def race(library: ctypes.CDLL) -> None:
    tuning, corpus = Corpus(TUNING_SEED), Corpus(REPORTED_SEED)
    entrants = [
        fastest(our_entrants(library), tuning, TUNING_TOLERANCE),
        fastest(their_entrants(), tuning, TUNING_TOLERANCE),
        fastest(their_entrants(), corpus, TOLERANCE),
    ]
    epochs = [epochs_needed(each, corpus, TOLERANCE, EPOCHS[-1]) for each in entrants]
    runs = [
        partial(each, corpus, n or EPOCHS[-1]) for each, n in zip(entrants, epochs, strict=True)
    ]
    times = seconds_in_turns(runs, ROUNDS)
    count = np.count_nonzero(corpus.optimum)
    print(f"\n### To within 1% of the optimum, which has {count} weights\n")
    print("| | Epochs | Time | Above the optimum | Weights |\n| --- | --- | --- | --- | --- |")
    for k, note in enumerate(("", "", " (tuned on this corpus)")):
        weights = runs[k]()
        print(
            f"| {entrants[k]}{note} | {epochs[k] or 'never'} | {1e3 * times[k]:.1f} ms "
            f"| {corpus.excess(weights):.2%} | {np.count_nonzero(weights)} |"
        )
    verdict = "met" if all(epochs) and times[0] <= times[1] / 2 else "MISSED"
    print(f"\nOurs over theirs: {times[0] / times[1]:.2f} (target: at most 0.5, {verdict})")


def dense(library: ctypes.CDLL) -> None:
    corpus = Corpus(REPORTED_SEED)
    cases = list(itertools.product(("GradientDescent", "AdaGrad"), (0.0, L1)))
    names = [rule + (" with l1" if l1 else "") for rule, l1 in cases]
    print("\n### The time of a sparse loss, over that of the dense one\n")
    print("| Batch | Share of x | " + " | ".join(names) + " |\n" + "| --- " * 6 + "|")
    met = True
    for batch_size in (8, 32, 64, 100, 256, 1024, 4096, DOCUMENTS):
        share = corpus.touched_share(batch_size)
        ratios = []
        for rule, l1 in cases:
            both = [Descent(library, rule, 0.1, batch_size, False, s, l1) for s in (True, False)]
            ours, theirs = seconds_in_turns([partial(run, corpus, 3) for run in both], 5)
            ratios.append(ours / theirs)
        met &= max(ratios) < (1 if share < 1 / 20 else 2)
        print(f"| {batch_size} | {share:.1%} | " + " | ".join(f"{r:.2f}" for r in ratios) + " |")
    print(f"\nTarget: below 1 up to 5% of x, and always below 2: {'met' if met else 'MISSED'}")


def main() -> None:
    sections = {"race": race, "dense": dense}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the library that sparse_logistic.cpp builds")
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(sections)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"no such section: {', '.join(unknown)}")
    for name in arguments.sections or sections:
        sections[name](ctypes.CDLL(arguments.library))


if __name__ == "__main__":
    main()
