"""Times compiling typical programs against a file that includes only Eigen/Core, in turns."""

import argparse
import os
import resource
import statistics
import subprocess
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

EIGEN_ALONE = "#include <Eigen/Core>\nint main() {}\n"

ADAM_STEP = """#include <descent/optimizers.hpp>
int main(int count, char**) {
  descent::Adam<Eigen::VectorXd> adam({.learning_rate = 0.1});
  Eigen::VectorXd x = Eigen::VectorXd::Ones(count);
  const Eigen::VectorXd g = x;
  adam.step(x, g);
  return x[0] > 1;
}
"""

ROSENBROCK = """[](const auto& x) {
  const auto n = x.size() - 1;
  return (100 * (x.tail(n).array() - x.head(n).array().square()).square()
          + (1 - x.head(n).array()).square()).sum();
}"""

QUARTIC = "[](const auto& x) { return (x.array() - 1).square().square().sum(); }"


def lbfgs_program(*objectives: str) -> str:
    runs = "".join(
        f"  x = descent::minimize(lbfgs, descent::autodiff({f}), x).x;\n" for f in objectives
    )
    return f"""#include <descent/descent.hpp>
int main() {{
  descent::LBFGS<Eigen::VectorXd> lbfgs;
  Eigen::VectorXd x = Eigen::VectorXd::Zero(10);
{runs}  return x[0] > 1;
}}
"""


@dataclass(frozen=True)
class Program:
    name: str
    source: str
    targets: tuple[float, float] | None = None  # header-only, and with descent::compiled


def programs() -> list[Program]:
    quick_start = (ROOT / "examples/quick_start.cpp").read_text(encoding="utf-8")
    fitting = (ROOT / "docs/fitting.md").read_text(encoding="utf-8")
    return [
        Program("descent.hpp alone", "#include <descent/descent.hpp>\nint main() {}\n"),
        Program("Adam::step with optimizers.hpp", ADAM_STEP, (3, 2.5)),
        Program("The quick start", quick_start, (4.5, 4)),
        Program("The first fit", fitting.split("```cpp\n")[1].split("```")[0], (7, 4)),
        Program("LBFGS with autodiff", lbfgs_program(ROSENBROCK), (10, 4)),
        Program("LBFGS with a second objective", lbfgs_program(ROSENBROCK, QUARTIC)),
    ]


def cpu_seconds(command: list[str], source: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [*command, "-xc++", "-c", "-", "-o", os.devnull], input=source.encode(), check=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def print_table(command: list[str], chosen: list[Program], rounds: int, compiled: bool) -> None:
    if compiled:
        command = [*command, "-DDESCENT_COMPILED"]
    sources = [EIGEN_ALONE, *(program.source for program in chosen)]
    times = [[cpu_seconds(command, source) for source in sources] for _ in range(rounds)]
    eigen, *seconds = (statistics.median(column) for column in zip(*times, strict=True))

    print(f"\n### Compile time at -O2, {'with descent::compiled' if compiled else 'header-only'}\n")
    print("| File | CPU time | Ratio | Target |\n| --- | --- | --- | --- |")
    print(f"| Eigen/Core alone | {eigen:.2f} s | 1.00x | |")
    for program, time in zip(chosen, seconds, strict=True):
        verdict = ""
        if program.targets:
            target = program.targets[compiled]
            verdict = f"{target}x: {'met' if time <= target * eigen else 'MISSED'} "
        print(f"| {program.name} | {time:.2f} s | {time / eigen:.2f}x | {verdict}|")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compiler")
    parser.add_argument("eigen", help="the folder that holds Eigen/")
    parser.add_argument("--rounds", type=int, default=5, help="the median of so many is shown")
    parser.add_argument("--only", default="", help="only the files whose name holds this text")
    parser.add_argument("--mode", choices=["header-only", "compiled"], help="both by default")
    arguments = parser.parse_args()

    chosen = [program for program in programs() if arguments.only in program.name]
    command = [arguments.compiler, "-std=c++20", "-O2", f"-I{ROOT}/include", f"-I{arguments.eigen}"]
    for mode in [arguments.mode] if arguments.mode else ["header-only", "compiled"]:
        print_table(command, chosen, arguments.rounds, mode == "compiled")


if __name__ == "__main__":
    main()
