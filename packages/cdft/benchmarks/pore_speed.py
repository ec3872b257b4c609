"""The time of a 20-point methane isotherm at 298 K: cdft beside RASPA3 and our own Monte Carlo.

python packages/cdft/benchmarks/pore_speed.py [STRUCTURE ...] [--model NAME] [--points N] [--check]

All three see the same potentials and chemical potentials. Times are CPU times, summed over threads.

The time of grand-canonical Monte Carlo (GCMC) is an estimate of what a 1% standard error of the
loading needs at every pressure. A run of fixed length gives a block error, and its time is scaled
by (error / 1%)^2. A quarter is added for equilibration. The table of the solid's potential counts
once for the isotherm, although RASPA builds it again in every run. Compilation by numba is left
out. Block errors make the estimate uncertain by about 10% with 20 points, and 20% with 5.

cdft's times are measured. Only the first structure's first call includes loading compiled code.
"""

import argparse
import csv
import time
from dataclasses import dataclass

import numpy as np
import raspa
from raspa import METHANE
from references import OUTSIDE

import cdft
from cdft.pores.solid import Solid
from cdft.pores.uff import UFF
from sim_data.fields import MonteCarlo

FRAMEWORKS = OUTSIDE.parent / "frameworks"
STRUCTURES = {
    "MFI": ("MFI_SI.cif", {"O": (3.3, 53.0), "Si": (2.3, 22.0)}),
    "UiO-66": ("UIO-66.cif", UFF),
}
TEMPERATURE, PRESSURES = 298.0, np.geomspace(0.1, 65, 20)
REDUCED_TEMPERATURE = TEMPERATURE / METHANE.epsilon
PRECISION, BLOCKS = 0.01, 20
SETTLING = 0.25  # the length of the equilibration, relative to the measurement


@dataclass(frozen=True)
class Sample:
    """GCMC at one pressure."""

    blocks: np.ndarray  # mean loadings, in mol/kg
    seconds: float  # of the equilibration and the measurement
    overhead: float = 0.0  # further seconds, which do not grow with the run

    @property
    def loading(self):
        return self.blocks.mean()

    @property
    def error(self):
        return self.blocks.std(ddof=1) / len(self.blocks) ** 0.5

    @property
    def seconds_needed(self):
        return self.overhead + self.seconds * (self.error / self.loading / PRECISION) ** 2


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def chemical_potentials(fluid, bars):
    density = cdft.density_at_pressure(fluid, bars / METHANE.bar, REDUCED_TEMPERATURE)
    return cdft.chemical_potential(fluid, density, REDUCED_TEMPERATURE)


def with_raspa(fluid, solid, bars, cycles):
    """The program's name, the core-seconds of its table, and a `Sample` for each pressure."""
    version, table = raspa.set_up(solid, TEMPERATURE)
    activities = np.exp(chemical_potentials(fluid, bars) / REDUCED_TEMPERATURE)
    coefficients = activities * REDUCED_TEMPERATURE * METHANE.bar / bars
    schedule = {"settling": round(SETTLING * cycles), "cycles": cycles, "blocks": BLOCKS}
    states = zip(bars, coefficients, strict=True)
    runs = [raspa.sample(solid, TEMPERATURE, *state, **schedule) for state in states]
    return f"RASPA {version}", table, [Sample(blocks, seconds - table) for blocks, seconds in runs]


def with_own_gcmc(fluid, solid, bars, moves):
    """As `with_raspa`. Each pressure starts from the state of the one before it."""
    mus, system = (
        chemical_potentials(fluid, bars),
        ([solid.framework(METHANE)], REDUCED_TEMPERATURE),
    )
    MonteCarlo(*system).settle(mus[0], 0)  # compiles
    chain, table = timed(MonteCarlo, *system)
    per_mass, samples = 1e3 / solid.atoms.get_masses().sum(), []
    for mu in mus:
        _, overhead = timed(chain.settle, mu, 0)  # the table of insertion sites
        start = time.process_time()
        chain.settle(mu, SETTLING * moves)
        counts = np.array([chain.run(moves // BLOCKS).particles[0] for _ in range(BLOCKS)])
        samples.append(Sample(per_mass * counts, time.process_time() - start - overhead, overhead))
    return "our GCMC", table, samples


def simulations(fluid, solid, bars, arguments):
    if not arguments.no_raspa:
        yield with_raspa(fluid, solid, bars, arguments.cycles)
    if not arguments.no_gcmc:
        yield with_own_gcmc(fluid, solid, bars, arguments.moves)


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*cells):
    print_row(*cells)
    print_row(*["---"] * len(cells))


def compare_times(fluid, solids, arguments):
    print_header("Structure", "Program", "Core-seconds", "Ratio to cdft's second call", "Note")
    chosen = np.linspace(0, len(PRESSURES) - 1, arguments.points).round().astype(int)
    for name, solid in solids.items():
        rows, second = [], None
        if not arguments.no_cdft:
            request = fluid, solid.atoms, solid.parameters, "methane", TEMPERATURE, PRESSURES
            for call in ("first", "second"):
                result, second = timed(cdft.gas_isotherm, *request)
                count = int((result["method"] == "functional").sum())
                note = f"{count} of {len(PRESSURES)} points from the functional"
                rows.append((f"cdft, {call} call", second, note))
        for program, table, samples in simulations(fluid, solid, PRESSURES[chosen], arguments):
            logs = np.log([sample.seconds_needed for sample in samples])
            sampling = np.exp(np.interp(range(len(PRESSURES)), chosen, logs)).sum()
            note = f"estimated from {len(chosen)} points; {table:.2f} s is for its table"
            rows.append((program, table + sampling, note))
        for program, seconds, note in rows:
            ratio = f"{seconds / second:.1f}" if second else "-"
            print_row(name, program, f"{seconds:.2f}", ratio, note)


def compare_loadings(fluid, solids, arguments):
    print_header("Structure", "Program", "bar", "mol/kg", "Reference", "Gap in standard errors")
    records = list(csv.DictReader((FRAMEWORKS / "loadings.csv").read_text().splitlines()))
    for name, solid in solids.items():
        wanted = STRUCTURES[name][0], "methane", TEMPERATURE
        rows = [
            [float(row[key]) for key in ("pressure_bar", "loading_mol_per_kg", "standard_error")]
            for row in records
            if (row["structure"], row["feed"], float(row["temperature_K"])) == wanted
        ]
        for program, _, samples in simulations(fluid, solid, np.array(rows)[:, 0], arguments):
            for (bar, loading, error), sample in zip(rows, samples, strict=True):
                gap = (sample.loading - loading) / np.hypot(sample.error, error)
                found = f"{sample.loading:.3f} +- {sample.error:.3f}"
                reference = f"{loading:.3f} +- {error:.3f}"
                print_row(name, program, f"{bar:g}", found, reference, f"{gap:+.1f}")


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("structures", nargs="*", default=list(STRUCTURES), help=" or ".join(STRUCTURES))
    add("--model", default="ljts", help="a model's name or folder")
    add("--points", type=int, default=20, help="simulate this many pressures, and interpolate")
    add("--cycles", type=int, default=8000, help="the length of RASPA's run at each pressure")
    add("--moves", type=int, default=1_000_000, help="the length of our GCMC's run")
    add("--check", action="store_true", help="compare the loadings of GCMC with independent ones")
    for program in ("cdft", "raspa", "gcmc"):
        add(f"--no-{program}", action="store_true")
    arguments = parser.parse_args()
    if unknown := set(arguments.structures) - set(STRUCTURES):
        parser.error(f"a structure must be {' or '.join(STRUCTURES)}, got {sorted(unknown)}")
    if not 2 <= arguments.points <= len(PRESSURES):
        parser.error(f"--points must be from 2 to {len(PRESSURES)}, got {arguments.points}")
    if arguments.cycles < 2000 or arguments.moves < 100_000:
        parser.error("block errors need at least 2000 cycles and 100000 moves")
    if not FRAMEWORKS.is_dir():
        parser.error(f"the structures are missing: put them in {FRAMEWORKS}")
    return arguments


def main():
    arguments = parse_arguments()
    if not (arguments.no_raspa or raspa.PROGRAM):
        print("Skipping RASPA: install raspa3 from conda-forge, and put it on the PATH.\n")
        arguments.no_raspa = True
    solids = {
        name: Solid(cdft.read_structure(FRAMEWORKS / file), parameters)
        for name, (file, parameters) in STRUCTURES.items()
        if name in arguments.structures
    }
    compare = compare_loadings if arguments.check else compare_times
    compare(cdft.load(arguments.model), solids, arguments)


if __name__ == "__main__":
    main()
