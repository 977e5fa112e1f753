"""Times compiling the quick start against a file that includes only Eigen/Core, in turns."""

import argparse
import os
import resource
import statistics
import subprocess
from pathlib import Path

TARGET = 2.5


def cpu_seconds(command: list[str], source: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        [*command, "-xc++", "-c", "-", "-o", os.devnull], input=source.encode(), check=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("compiler")
    parser.add_argument("eigen", help="the folder that holds Eigen/")
    arguments = parser.parse_args()

    root = Path(__file__).resolve().parent.parent
    quick_start = (root / "examples/quick_start.cpp").read_text(encoding="utf-8")
    sources = {
        "Eigen/Core alone": "#include <Eigen/Core>\nint main() {}\n",
        "descent.hpp alone": "#include <descent/descent.hpp>\nint main() {}\n",
        "The quick start": quick_start,
        "The same with only its headers": quick_start.replace(
            "<descent/descent.hpp>", "<descent/minimize.hpp>\n#include <descent/optimizers.hpp>"
        ),
    }
    command = [arguments.compiler, "-std=c++20", "-O2", f"-I{root}/include", f"-I{arguments.eigen}"]
    rounds = [[cpu_seconds(command, source) for source in sources.values()] for _ in range(7)]
    seconds = [statistics.median(column) for column in zip(*rounds, strict=True)]

    print("\n### Compile time at -O2\n\n| File | CPU time | Ratio |\n| --- | --- | --- |")
    for name, time in zip(sources, seconds, strict=True):
        print(f"| {name} | {time:.2f} s | {time / seconds[0]:.2f}x |")
    verdict = "met" if seconds[-1] <= TARGET * seconds[0] else "MISSED"
    print(f"\nThe last one's target is at most {TARGET}x: {verdict}")


if __name__ == "__main__":
    main()
