"""Checks the program fine_tune against PyTorch, in both directions.

Usage: against_pytorch.py PROGRAM [FIXTURE]. It needs torch and safetensors. FIXTURE is a file to
write the model, the data and PyTorch's results to, for the tests.
"""

import copy
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import nn

EPOCHS = 50
RATE = 0.01


def network(activation: type[nn.Module] = nn.ReLU) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(5, 6), activation(), nn.Linear(6, 6, bias=False), activation(), nn.Linear(6, 3)
    )


def export(folder: Path, model: nn.Sequential, data: dict[str, torch.Tensor]) -> None:
    save_file(model.state_dict(), folder / "model")
    save_file(data | {"logits": model.float().eval()(data["inputs"]).detach()}, folder / "data")


def is_refused(folder: Path) -> bool:
    try:
        fine_tune(folder)
    except subprocess.CalledProcessError:
        return True
    return False


def fine_tune(folder: Path, *options: str) -> tuple[nn.Sequential, torch.Tensor]:
    """The model that the program writes, and the logits that it computes."""
    files = [folder / name for name in ("model", "data", "tuned")]
    subprocess.run([sys.argv[1], *files, "--logits", folder / "logits", *options], check=True)
    model = network()
    model.load_state_dict(load_file(folder / "tuned"))
    return model, load_file(folder / "logits")["logits"]


def compare(what: str, ours: torch.Tensor, theirs: torch.Tensor) -> None:
    print(f"{what}: the logits differ by at most {(ours - theirs).abs().max().item():.1e}")
    torch.testing.assert_close(ours, theirs, rtol=0, atol=1e-4)
    assert torch.equal(ours.argmax(1), theirs.argmax(1))


def write_fixture(path: str, model: nn.Sequential, data: dict[str, torch.Tensor]) -> None:
    logits = model(data["inputs"])
    loss = nn.functional.cross_entropy(logits, data["labels"])
    loss.backward()
    tensors = {f"model/{name}": value for name, value in model.state_dict().items()}
    tensors |= {f"gradient/{name}": value.grad for name, value in model.named_parameters()}
    tensors |= data | {"logits": logits.detach(), "loss": loss.detach()}
    tensors |= {"F16": torch.tensor([1.5, -0.25]).half(), "BF16": torch.tensor([3.0]).bfloat16()}
    save_file(tensors, path, {"format": "pt"})
    model.zero_grad()


def check(folder: Path) -> None:
    torch.manual_seed(0)
    model = network()
    inputs = torch.randn(40, 5)
    data = {"inputs": inputs, "labels": inputs[:, :3].argmax(1)}
    if len(sys.argv) > 2:
        write_fixture(sys.argv[2], model, data)

    for activation in (nn.Tanh, nn.GELU, nn.SiLU, nn.LeakyReLU, nn.Identity):
        for dtype in (torch.float16, torch.bfloat16, torch.float32):
            export(folder, network(activation).to(dtype), data)
            assert is_refused(folder)

    for dtype in (torch.float16, torch.bfloat16, torch.float64, torch.float32):
        export(folder, copy.deepcopy(model).to(dtype), data)
        tuned, logits = fine_tune(folder)
        compare(f"Written in {dtype}", logits, tuned(inputs))
    compare("As read", fine_tune(folder, "--epochs", "0")[1], model(inputs))

    optimizer = torch.optim.AdamW(model.parameters(), lr=RATE)
    for _ in range(EPOCHS):
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(inputs), data["labels"]).backward()
        optimizer.step()
    _, logits = fine_tune(folder, f"--epochs={EPOCHS}", f"--rate={RATE}", "--batch-size=40")
    compare("Trained by each", logits, model(inputs))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        check(Path(scratch))
