"""Times an epoch of the Fashion-MNIST example against PyTorch, in turns, on one thread.

PyTorch gets its fused optimizers and the images as one float tensor, with no DataLoader. The
example's time also covers converting pixels and writing a checkpoint.
"""

import argparse
import gzip
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import torch

BATCH_SIZE = 128
RATE = 1e-3
LOSS_TOLERANCE = 0.03  # the two sides draw different first weights and orders


@dataclass(frozen=True)
class Run:
    loss: float
    seconds: float  # of CPU time, an epoch


def read_idx(path: Path, header_size: int) -> torch.Tensor:
    data = bytearray(gzip.decompress(path.read_bytes()))
    return torch.frombuffer(data, dtype=torch.uint8, offset=header_size)


def make_network(model: str) -> torch.nn.Module:
    if model == "softmax":
        return torch.nn.Linear(784, 10)
    return torch.nn.Sequential(torch.nn.Linear(784, 256), torch.nn.ReLU(), torch.nn.Linear(256, 10))


def run_pytorch(model: str, epochs: int, images: torch.Tensor, labels: torch.Tensor) -> Run:
    network = make_network(model)
    rule = torch.optim.Adam if model == "softmax" else torch.optim.AdamW
    optimizer = rule(network.parameters(), lr=RATE, fused=True)
    updates = epochs * -(-len(labels) // BATCH_SIZE)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, updates)
    start = time.process_time()
    for _ in range(epochs):
        total = 0.0
        for batch in torch.randperm(len(labels)).split(BATCH_SIZE):
            optimizer.zero_grad()
            scores = network(images.index_select(0, batch))
            loss = torch.nn.functional.cross_entropy(scores, labels.index_select(0, batch))
            torch.autograd.backward(loss)
            optimizer.step()
            if model == "relu":
                cosine.step()
            total += loss.item() * len(batch)
    return Run(total / len(labels), (time.process_time() - start) / epochs)


def run_descent(model: str, epochs: int, program: Path, data: Path) -> Run:
    rule = "Adam" if model == "softmax" else "AdamW"
    with tempfile.TemporaryDirectory() as output:
        options = {
            "model": model,
            "optimizers": rule,
            "rates": RATE,
            "epochs": epochs,
            "batch-size": BATCH_SIZE,
            "data": data,
            "output": output,
        }
        command = [str(program.resolve())] + [f"--{key}={value}" for key, value in options.items()]
        table = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    *_, loss, _, seconds = next(row for row in table.splitlines() if f"{rule}," in row).split()
    return Run(float(loss), float(seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the built fashion_mnist example")
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--epochs", type=int, default=3)
    args = parser.parse_args()
    if min(args.rounds, args.epochs) < 1:
        parser.error("--rounds and --epochs must be at least 1")

    torch.set_num_threads(1)
    torch.manual_seed(1)
    images = read_idx(args.data / "train-images-idx3-ubyte.gz", 16).reshape(-1, 784) / 255
    labels = read_idx(args.data / "train-labels-idx1-ubyte.gz", 8).long()

    print(f"Fashion-MNIST, CPU seconds an epoch: medians of {args.rounds} rounds")
    print(f"{'model':8} {'descent':>8} {'PyTorch':>8} {'ratio':>6}   last training losses")
    for model in ("softmax", "relu"):
        ours, theirs = [], []
        for _ in range(args.rounds):
            ours.append(run_descent(model, args.epochs, args.program, args.data))
            theirs.append(run_pytorch(model, args.epochs, images, labels))
        our_time, their_time = (statistics.median(r.seconds for r in rs) for rs in (ours, theirs))
        losses = f"{ours[-1].loss:.3f} and {theirs[-1].loss:.3f}"
        print(
            f"{model:8} {our_time:8.3f} {their_time:8.3f} {their_time / our_time:6.2f}   {losses}"
        )
        if abs(ours[-1].loss / theirs[-1].loss - 1) > LOSS_TOLERANCE:
            raise SystemExit(f"{model}: the losses differ, so the two did not do the same work")


if __name__ == "__main__":
    main()
