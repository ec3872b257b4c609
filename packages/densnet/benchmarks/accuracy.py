"""Print the tables of docs/molecule-accuracy.md, and draw its spectra.

python packages/densnet/benchmarks/accuracy.py [--only PART ...] [--figure FILE.png]
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from ase.calculators.calculator import CalculationFailed
from harmonic_reference import compare_modes
from matplotlib.figure import Figure

import densnet
import spectra
from densnet.training.labels import Labels

ROOT = Path(__file__).parents[3]
DATASETS = ROOT / "packages" / "sim-data" / "datasets"
OUTSIDE = ROOT.parent / "shared" / "data"  # other people's results; may be absent
# Gas-phase maxima from the NIST Chemistry WebBook, and windows that each hold a group of bands.
MEASURED = {
    "ethanol": (902, 1066, 1250, 1394, 2978, 3674),
    "ethanethiol": (670, 982, 1266, 1458, 2962, 2990),
    "resorcinol": (758, 954, 1142, 1186, 1310, 1494, 1614, 3650),
}
WINDOWS = {
    "ethanol": (820, 950, 1150, 1290, 1550, None, 2700, 3200, None, 3500, 3850),
    "ethanethiol": (580, 720, None, 900, 1150, 1330, 1550, None, 2750, 3200),
    "resorcinol": (700, 900, 1020, 1230, 1410, 1545, 1700, None, 3550, 3850),
}


def errors(name, _):
    found = densnet.evaluate(densnet.load(name), DATASETS / name / "test")
    yield ", ".join(f"{key} {value:.3g}" for key, value in found.items())


def harmonic(name, _):
    yield compare_modes(densnet.load(name), DATASETS / name / "harmonic.zarr")


def distortions(name, _):
    """Test frames with one atom moved by up to 1.2 A, or all by up to 0.3 A.

    GFN2-xTB is the judge: a frame is badly distorted if that costs it over 0.25 eV an atom.
    """
    from tblite.ase import TBLite

    def energy(atoms):
        try:
            return TBLite(verbosity=0).get_potential_energy(atoms)
        except CalculationFailed:
            return np.inf

    model, rng, caught = densnet.load(name), np.random.default_rng(1), {"one": [], "all": []}
    frames = [item.atoms for item in Labels.read(DATASETS / name / "test").items]
    bad = min(map(energy, frames)) + 0.25 * len(frames[0])
    for trial in range(240):
        atoms, kind = frames[trial % len(frames)].copy(), ("one", "all")[trial % 2]
        moves = rng.normal(size=atoms.positions.shape)
        if kind == "one":
            moved = rng.integers(len(atoms))
            atoms.positions[moved] += rng.uniform(0.3, 1.2) * moves[0] / np.linalg.norm(moves[0])
        else:
            atoms.positions += rng.uniform(0.1, 0.3) * moves
        if energy(atoms) > bad:
            caught[kind].append(model.fault(*model.batch([atoms])) is not None)
    yield "refused: " + ", ".join(f"{sum(v)} of {len(v)} ({k} moved)" for k, v in caught.items())


def centroid(spectrum, low, high):
    part = spectrum.sel(wavenumber=slice(low, high))
    return float((part * part.wavenumber).integrate("wavenumber") / part.integrate("wavenumber"))


def spectrum(name, axes):
    model = densnet.load(name)
    ir = spectra.infrared(densnet.simulate(model, model.example(), replicas=8).dipole)
    axes.plot(ir.wavenumber, ir, label="MD on the model, 300 K")
    axes.vlines(
        MEASURED[name],
        0,
        1,
        "k",
        ":",
        label="measured maxima",
        transform=axes.get_xaxis_transform(),
    )
    axes.set(xlim=(4000, 400), ylim=(0, None), title=name, ylabel="km/mol per cm$^{-1}$")
    if OUTSIDE.is_dir():
        measured = spectra.to_absorbance(spectra.read_spectrum(OUTSIDE / "ir" / f"{name}.jdx"))
        measured = (measured - measured.quantile(0.2)).clip(0)
        for window in zip(WINDOWS[name], WINDOWS[name][1:], strict=False):
            if None not in window:
                ours, theirs = (centroid(each, *window) for each in (ir, measured))
                yield f"{window}: centroid {ours:.0f}, measured {theirs:.0f} cm^-1"


def bases():
    """Each density network gets the steps that it takes in about 40 s on one core."""
    forms = {
        "bonded, delta": (densnet.Architecture(), 600),
        "flexible, delta": (densnet.Architecture.paper(), 300),
        "fixed, delta": (densnet.Architecture.paper(basis="fixed"), 300),
        "flexible, direct": (densnet.Architecture.paper(delta=False), 300),
    }
    data, test = (
        DATASETS / "ethanol" / "train" / "xtb-600K-1.zarr",
        DATASETS / "ethanol" / "validation",
    )
    for label, (form, steps) in forms.items():
        recipe = densnet.Recipe(density_steps=steps, energy_steps=0)
        with tempfile.TemporaryDirectory() as folder:
            start = time.process_time()
            options = {"validation": test, "recipe": recipe, "architecture": form}
            found = densnet.train(data, f"{folder}/model", **options).card["validation"]
        print(
            f"{label}: {steps} steps, {time.process_time() - start:.0f} s in all: "
            f"AFE {found['afe']:.2e}, dipole MAE {found['dipole_mae']:.3f} D",
            flush=True,
        )


def rmd17():
    """The energy network alone, on ethanol's frozen density network."""
    train, test = (
        OUTSIDE / "molecules" / f"rmd17_ethanol_{part}.xyz" for part in ("train", "test")
    )
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        recipe = densnet.Recipe(energy_steps=10_000, weight_decay=0.03)
        model = densnet.train(train, f"{folder}/model", init="ethanol", recipe=recipe)
        minutes, model.extrapolate = (time.perf_counter() - start) / 60, True
    found = densnet.evaluate(model, test)
    print(
        f"rMD17 ethanol, {minutes:.0f} minutes: force MAE {43.364 * found['force_mae']:.2f} meV/A, "
        f"energy MAE {43.364 * found['energy_mae']:.2f} meV"
    )


def main():
    each_molecule = {part.__name__: part for part in (errors, harmonic, distortions, spectrum)}
    once = {"bases": bases} | ({"rmd17": rmd17} if OUTSIDE.is_dir() else {})
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*each_molecule, *once])
    parser.add_argument("--molecules", nargs="+", choices=MEASURED, default=list(MEASURED))
    parser.add_argument("--figure")
    arguments = parser.parse_args()
    figure = Figure((9, 7.5), layout="constrained")
    panels = dict(zip(MEASURED, figure.subplots(3, sharex=True), strict=True))
    for part in arguments.only or [*each_molecule, *once]:
        if part in once:
            once[part]()
        for name in arguments.molecules if part in each_molecule else ():
            for line in each_molecule[part](name, panels[name]):
                print(f"{name}: {line}", flush=True)
    if arguments.figure:
        panels["ethanol"].legend()
        panels["resorcinol"].set_xlabel("wavenumber / cm$^{-1}$")
        figure.savefig(arguments.figure, dpi=90)


if __name__ == "__main__":
    main()
