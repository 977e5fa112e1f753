"""Times an epoch of matrix factorisation against PyTorch, in turns, on one thread.

PyTorch gets sparse embeddings and SparseAdam, on the sizes of support/ratings.hpp.
"""

import argparse
import statistics
import subprocess
import time

import torch

TABLE_SIZE = 120_000
RANK = 32
BATCH_SIZE = 256
BATCHES = 800
TARGET = 5


class Model:
    def __init__(self) -> None:
        self.users = torch.nn.Embedding(TABLE_SIZE, RANK, sparse=True)
        self.items = torch.nn.Embedding(TABLE_SIZE, RANK, sparse=True)
        self.optimizer = torch.optim.SparseAdam([self.users.weight, self.items.weight])
        self.user, self.item = torch.randint(TABLE_SIZE, (2, BATCHES * BATCH_SIZE))
        self.rating = torch.randn(BATCHES * BATCH_SIZE)

    def epoch_seconds(self) -> float:
        start = time.process_time()
        for batch in torch.randperm(BATCHES * BATCH_SIZE).split(BATCH_SIZE):
            predicted = (self.users(self.user[batch]) * self.items(self.item[batch])).sum(dim=1)
            self.optimizer.zero_grad()
            torch.nn.functional.mse_loss(predicted, self.rating[batch]).backward()
            self.optimizer.step()
        return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="bench_sparse_epoch, which prints its seconds an epoch")
    program = parser.parse_args().program

    torch.set_num_threads(1)
    model = Model()
    model.epoch_seconds()  # allocates the state
    rounds = [(float(subprocess.check_output([program])), model.epoch_seconds()) for _ in range(7)]
    ours, theirs = (statistics.median(column) for column in zip(*rounds, strict=True))
    print("\n### An epoch of matrix factorisation\n\n| descent | PyTorch |\n| --- | --- |")
    print(f"| {1e3 * ours:.0f} ms | {1e3 * theirs:.0f} ms |")
    verdict = "met" if theirs >= TARGET * ours else "MISSED"
    print(f"\nSpeed-up: {theirs / ours:.1f}x (target: at least {TARGET}x, {verdict})")


if __name__ == "__main__":
    main()
