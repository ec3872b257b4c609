"""Print the accuracy figures of docs/pores.md, and draw its figure.

python packages/cdft/benchmarks/pores.py [MODEL] [--only CHECK ...] [--figure docs/images/pores.png]
"""

import argparse
import csv
import itertools
from operator import itemgetter

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from references import DATASETS, OUTSIDE
from scipy.spatial.transform import Rotation
from scipy.stats import spearmanr

import cdft
from cdft.pores.points import TRUSTED, Adsorbent
from cdft.pores.simulation import Point

FRAMEWORKS = OUTSIDE.parent / "frameworks"


def held_out(fluid, axes):
    """The expected and the actual error of the loading, in random frameworks not trained on."""
    rows, refused = [], 0
    for field in cdft.read_fields(DATASETS / "validation"):
        adsorbent = Adsorbent(fluid, field.external, field.grid, field.temperature)
        point = adsorbent.isotherm([np.array([field.chemical_potential])], None, None)[0][-1]
        if isinstance(point, Point):
            count = point.particles.item()
            rows.append((point.error.item() / count, abs(count / field.particles - 1)))
        refused += not isinstance(point, Point)
    expected, actual = np.transpose(rows)
    rank = spearmanr(expected, actual).statistic
    yield f"{len(rows)} held-out states, and {refused} refused; rank correlation {rank:.2f}"
    for low, high in itertools.pairwise(
        [0, TRUSTED / 4, TRUSTED / 2, TRUSTED, 2 * TRUSTED, np.inf]
    ):
        if (inside := (low <= expected) & (expected < high)).any():
            yield (
                f"expected {low:.2%} to {high:.2%}: {inside.sum()} states, mean expected "
                f"{expected[inside].mean():.2%}, actual {actual[inside].mean():.2%}, "
                f"worst {actual[inside].max():.1%}"
            )
    axes.loglog(100 * expected, 100 * actual, ".", markersize=3)
    axes.axline((1, 1), (2, 2), color="k", linewidth=0.5)
    axes.axvline(100 * TRUSTED, color="k", linestyle=":")
    axes.set(xlabel="expected error / %", ylabel="actual error / %", ylim=(0.02, 100))
    axes.set_title("Loadings in held-out random frameworks")


def loadings(fluid, axes):
    """Against an independent program's GCMC. The errors are those beyond twice its noise."""
    with (FRAMEWORKS / "loadings.csv").open(encoding="utf-8") as file:
        pure = [row for row in csv.DictReader(file) if row["feed"] == row["gas"]]
    results, case = [], itemgetter("structure", "parameters", "gas", "temperature_K")
    for (name, parameters, gas, temperature), group in itertools.groupby(pure, case):
        numbers = map(itemgetter("pressure_bar", "loading_mol_per_kg", "standard_error"), group)
        pressures, theirs, noise = np.array(list(numbers), float).T
        request = FRAMEWORKS / name, parameters, gas, float(temperature), pressures
        found = cdft.gas_isotherm(fluid, *request).sel(branch="adsorption")
        ours, simulated = found.absolute.values, found.method.values != "functional"
        beyond = np.maximum(abs(ours - theirs) - 2 * noise, 0) / theirs
        hot = np.full(len(ours), float(temperature) > 200)
        results.append([beyond, abs(ours / theirs - 1), simulated, hot, theirs, ours])
        cells = zip(ours / theirs - 1, found.error.values / ours, simulated, strict=True)
        yield f"{gas} in {name}: " + ", ".join(
            f"{error:+.1%} ({'simulated' if marked else f'expected {own:.1%}'})"
            for error, own, marked in cells
        )
    beyond, plain, simulated, hot, theirs, ours = np.hstack(results)
    yield (
        f"{len(ours)} points, {np.isnan(ours).sum()} refused: mean {beyond.mean():.2%}, worst "
        f"{beyond.max():.2%} (with the noise: {plain.mean():.2%}, {plain.max():.2%}); the "
        f"functional gave {(hot > simulated).sum()} of the {hot.sum():.0f} above 200 K"
    )
    for marked, label in enumerate(("functional", "simulation")):
        chosen = simulated == marked
        axes.semilogx(theirs[chosen], 100 * (ours / theirs - 1)[chosen], ".", label=label)
    axes.axhline(0, color="k", linewidth=0.5)
    axes.set(xlabel="reference loading / (mol/kg)", ylabel="error / %")
    axes.set_title("Argon, xenon and methane in zeolites and MOFs")
    axes.legend(frameon=False)


def mixtures(fluid, _):
    """As `loadings`, for the mixtures, beside ideal adsorbed solution theory (IAST)."""
    table = pd.read_csv(FRAMEWORKS / "loadings.csv").query("feed != gas")
    results = []
    for (name, *case), rows in table.groupby(["structure", "parameters", "feed", "temperature_K"]):
        found = cdft.gas_isotherm(fluid, FRAMEWORKS / name, *case, rows.pressure_bar)
        places = {"pressure": rows.pressure_bar.to_xarray(), "gas": rows.gas.to_xarray()}
        found = found.sel(branch="equilibrium").sel(places)
        theirs, noise = rows.loading_mol_per_kg.values, rows.standard_error.values
        gaps = abs(np.array([found.absolute, found.ideal_solution]) - theirs)
        results.append(np.maximum(gaps - 2 * noise, 0) / theirs)
        yield f"{case[1]} in {name}: {', '.join(found.method.values[::2])}"
    for label, errors in zip(("cdft", "IAST"), np.hstack(results), strict=True):
        yield f"{label}, {len(errors)} loadings: mean {errors.mean():.2%}, worst {errors.max():.2%}"


def invariance(fluid, _):
    """The range of the loadings over moved and turned copies of a structure."""
    rng = np.random.default_rng(0)
    for name, parameters in (("MFI_SI", "zeolite"), ("CHA_SI", "zeolite"), ("MIL-140B", "uff")):
        atoms, found = cdft.read_structure(FRAMEWORKS / f"{name}.cif"), []
        for _ in range(4):
            request = atoms, parameters, "methane", 298, [1, 65]
            found.append(cdft.gas_isotherm(fluid, *request, method="functional").absolute[0])
            atoms.translate(rng.uniform(0, 3, 3))
            atoms.set_cell(Rotation.random(rng=rng).apply(atoms.cell[:]), scale_atoms=True)
        yield f"{name}: range {(np.ptp(found, axis=0) / np.mean(found, axis=0)).max():.3%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="ljts")
    parser.add_argument("--only", nargs="+", help="the names of some of the functions")
    parser.add_argument("--figure")
    arguments = parser.parse_args()
    fluid, figure = cdft.load(arguments.model), Figure((10, 4), layout="constrained")
    checks = [held_out, loadings, mixtures, invariance] if FRAMEWORKS.is_dir() else [held_out]
    for check, axes in zip(checks, [*figure.subplots(1, 2), None, None], strict=False):
        if check.__name__ in (arguments.only or [check.__name__]):
            for line in check(fluid, axes):
                print(line, flush=True)
    if arguments.figure:
        figure.savefig(arguments.figure, dpi=90)


if __name__ == "__main__":
    main()
