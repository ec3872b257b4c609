"""Print the figures of docs/screening.md, for a random sample of the CIFs in a folder.

python packages/cdft/benchmarks/screening.py FOLDER [--count 100] [--gas methane] [--check 30]

It times `cdft.screen` on all cores. It then simulates the first --check structures, and compares
those loadings with the ones that the functional gave.
"""

import argparse
import random
import time
from pathlib import Path

import numpy as np

import cdft


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--check", type=int, default=30)
    parser.add_argument("--gas", default="methane")
    parser.add_argument("--pressure", type=float, nargs="+", default=[5.8, 65])
    arguments, start = parser.parse_args(), time.perf_counter()
    files = random.Random(1).sample(sorted(arguments.folder.glob("*.cif")), arguments.count)
    fluid, conditions = cdft.load(), (arguments.gas, 298, arguments.pressure)
    found = cdft.screen(fluid, files, *conditions)
    seconds, failed = time.perf_counter() - start, found.reason[found.reason != ""]
    print(f"{len(files)} files in {seconds:.0f} s: {3600 * len(files) / seconds:.0f} an hour")
    print(f"{len(failed)} lack figures:", *failed.values, sep="\n  ")
    print("points by method:", found.method.to_series().value_counts().to_dict(), flush=True)
    if arguments.check:
        exact = cdft.screen(fluid, files[: arguments.check], *conditions, method="simulation")
        gaps = abs(found.absolute / exact.absolute - 1).where(found.method == "functional")
        noise = (exact.error / exact.absolute).where(gaps.notnull())
        print(
            f"{int(gaps.count())} loadings of the functional against GCMC: mean "
            f"{np.nanmean(gaps):.2%}, worst {np.nanmax(gaps):.2%}; noise {np.nanmean(noise):.2%}"
        )


if __name__ == "__main__":
    main()
