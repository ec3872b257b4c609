"""The size-transfer analysis of docs/polythiophene.md. Repeat the command to resume its MD.

python packages/densnet/benchmarks/polythiophene.py FOLDER [--only PART ...]

FOLDER gets the runs, the spectra and the pictures. The paper's MD is --picoseconds 100.
"""

import argparse
import multiprocessing
import os
import resource
import time
from pathlib import Path

import ase.io
import numpy as np
import xarray as xr
from accuracy import DATASETS
from harmonic_reference import compare_modes
from matplotlib.figure import Figure
from speed import milliseconds, peer_milliseconds

import densnet
import sim_data
import spectra
from densnet.training.evaluation import score
from densnet.training.labels import Labels

DATA = DATASETS / "polythiophene"
LONGEST_TRAINED = 3
BANDS = {"C-H bend": (740, 830), "ring stretch": (1400, 1540)}
MONOMER_BANDS = (600, 760), (760, 920), (1150, 1310), (1310, 1580), (3000, 3300)


def errors(model, arguments):
    rows = {}
    for shard in (DATA / "test").glob("*.zarr"):
        labels = Labels.read(shard)
        rows[int((labels.items[0].atoms.numbers == 16).sum())] = score(model, labels)
    rings = np.array(sorted(rows))
    names = {"afe": "AFE", "force_mae": "force MAE / kcal/mol/A", "dipole_mae": "dipole MAE / D"}
    for n in rings:
        found = ", ".join(f"{name} {rows[n][name]:.3g}" for name in ("molecules", *names))
        print(f"{n} rings: {found}, dipole size {rows[n]['dipole_mae_free_atoms']:.2f} D")
    figure = Figure((9, 2.9), layout="constrained")
    for axes, (name, label) in zip(figure.subplots(1, 3), names.items(), strict=True):
        values = np.array([rows[n][name] for n in rings])
        axes.plot(rings, values, "o")
        axes.axvspan(0.5, LONGEST_TRAINED + 0.5, color="0.9", label="trained lengths")
        axes.set(xlabel="rings", ylabel=label, xlim=(0.5, None), ylim=(0, 1.2 * values.max()))
    a, b = np.polyfit(rings**0.5, values, 1)
    fit = np.corrcoef(rings**0.5, values)[0, 1] ** 2
    print(f"dipole MAE = {a:.3f} sqrt(n) {b:+.3f} D, R^2 = {fit:.2f}")
    smooth = np.linspace(1, rings[-1])
    axes.plot(smooth, a * smooth**0.5 + b, label=r"$a\sqrt{n}+b$")
    axes.legend(frameon=False, fontsize="small")
    figure.savefig(arguments.folder / "polythiophene-errors.png", dpi=90)


def long_chains(model, arguments):
    figure = Figure((9, 3.4), layout="constrained")
    axes = figure.subplots()
    for rings in (8, 10, 12):
        chains = [sim_data.oligothiophene(rings, seed=100 * rings + n) for n in range(4)]
        steps, output = round(1000 * arguments.picoseconds), arguments.folder / f"{rings}.zarr"
        run = densnet.simulate(model, chains, 300, steps, 1.0, 4, warm_up=400, output=output)
        ir = spectra.infrared(run.dipole, method="maxent", resolution=12)
        axes.plot(ir.wavenumber, ir, label=f"{rings} rings")
        for name, (low, high) in BANDS.items():
            top = float(ir.sel(wavenumber=slice(low, high)).idxmax())
            peak = spectra.fit_peaks(ir, [top], within=(low - 90, high + 90)).isel(peak=0)
            print(
                f"{rings} rings, {name}: {peak.position:.0f} cm^-1, width {peak.width:.0f} cm^-1, "
                f"area {peak.area:.0f} +- {peak.area_error:.0f} km/mol",
                flush=True,
            )
    axes.set(xlim=(3400, 400), ylim=(0, None), xlabel="wavenumber / cm$^{-1}$")
    axes.set_ylabel("km/mol per cm$^{-1}$")
    axes.legend(frameon=False)
    figure.savefig(arguments.folder / "polythiophene-spectra.png", dpi=90)


def harmonic(model, _):
    print("monomer:", compare_modes(model, DATA / "harmonic.zarr"))


def dipoles(model, arguments):
    """Both spectra are of the same frames, so they share all noise of the sampling."""
    if not (file := DATA / "monomer-dipoles.xyz").exists():
        run = densnet.simulate(model, sim_data.oligothiophene(1), 300, 1016, 0.5, 1, frame_every=8)
        frames = [ase.Atoms(run.numbers.values, x) for x in run.positions.values[0]]
        request = frames, arguments.folder / "monomer.zarr", sim_data.Method(d4=True)
        shard = sim_data.label(*request, starts=densnet.starts(model, frames), progress=True)
        for atoms, dipole in zip(frames, shard.dipole.values, strict=True):
            atoms.info = {"dft_dipole": dipole.round(7)}
        ase.io.write(file, frames)
    frames = ase.io.read(file, ":")
    series = (
        [atoms.info["dft_dipole"] for atoms in frames],
        [p.dipole for p in model.predict(frames)],
    )
    both = [spectra.infrared(np.array(each), 300, interval=4.0, timestep=0.5) for each in series]
    for low, high in MONOMER_BANDS:
        bands = xr.concat([each.sel(wavenumber=slice(low, high)) for each in both], "source")
        exact, found = bands.integrate("wavenumber").values
        print(f"{low} to {high}: area {found:.2f}, DFT {exact:.2f} ({found / exact - 1:+.1%})")


def speed(model, arguments):
    atoms = sim_data.oligothiophene(12)
    os.environ["DENSNET_COMPILE"] = "0"  # or the eager model would find the cached build
    eager = milliseconds(model, 1, 30, atoms)
    ours = milliseconds(densnet.load(arguments.model).compile(), 1, 100, atoms)
    (theirs,) = peer_milliseconds(atoms, [1], python=arguments.peer_python)
    print(f"12 rings: compiled {ours:.1f} ms, eager {eager:.1f} ms, mace-torch {theirs:.0f} ms")


def one_size(name, rings):
    model, atoms = densnet.load(name).compile(), sim_data.oligothiophene(rings)
    model.predict(sim_data.oligothiophene(2)).density(np.zeros((3000, 3)))
    base = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    forces = milliseconds(model, 1, 10, atoms)
    points = np.random.default_rng(0).normal(atoms.positions, 1.0, (2000, len(atoms), 3))
    start = time.perf_counter()
    model.predict(atoms).density(points.reshape(-1, 3))
    seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(
        f"{rings} rings, {len(atoms)} atoms: forces {forces:.0f} ms, density at 2,000 points an "
        f"atom {seconds:.2f} s, {(peak - base) / 1024:.0f} MB more than for a dimer",
        flush=True,
    )


def scaling(_, arguments):
    for rings in (12, 40, 120):
        process = multiprocessing.get_context("spawn").Process(
            target=one_size, args=(arguments.model, rings)
        )
        process.start()
        process.join()


def main():
    parts = {f.__name__: f for f in (errors, harmonic, dipoles, speed, scaling, long_chains)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--model", default="polythiophene")
    parser.add_argument("--picoseconds", type=float, default=1.0, help="of each trajectory")
    parser.add_argument("--peer-python", help="an interpreter that has mace-torch (uv makes one)")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name in arguments.only:
        parts[name](densnet.load(arguments.model), arguments)


if __name__ == "__main__":
    main()
