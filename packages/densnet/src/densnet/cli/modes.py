"""The command ``modes``."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import ase
import numpy as np
import xarray as xr

import densnet
import sim_data
import spectra

from ..modes.assignment import molecule_of
from ..modes.ensemble import Ensemble
from ..modes.files import write_animations, write_molden
from ..modes.thermochemistry import SADDLE
from ..properties.harmonic import check_size
from ..properties.spectrum_files import add_columns
from .commands import write_each_record
from .conformers import KJ, print_conformers, searched
from .inputs import is_smiles, molecule_title


def modes(arguments: Namespace) -> None:
    if not 0 < arguments.temperature < np.inf:
        raise ValueError(f"--temperature must be finite and above 0 K, got {arguments.temperature}")

    def write(model: densnet.Model, atoms: ase.Atoms, folder: Path) -> list[str]:
        check_size(atoms)
        ensemble = None if arguments.as_given else searched(model, atoms, arguments.temperature)
        if ensemble and is_smiles(arguments.molecule):  # which stands for its lowest conformer
            found = ensemble.modes[int(ensemble.energies.argmin())]
        else:
            found = densnet.vibrations(model, atoms, optimise=not arguments.as_given)
        folder.mkdir()
        _write_modes(found, atoms, folder)
        _print_modes(found, arguments.temperature)
        if ensemble:
            print()
            print_conformers(ensemble)
            sim_data.write_molecules(folder / "conformers.xyz", _with_populations(ensemble, model))
        if (found.wavenumber > 0).any():
            alone = Ensemble([found], np.zeros(1), np.ones(1), arguments.temperature)
            _write_broadened(ensemble or alone, arguments, model.name, folder)
        return sorted(path.name for path in folder.iterdir())

    write_each_record(arguments, "modes", write, lowest=arguments.as_given)


def _write_modes(found: xr.Dataset, atoms: ase.Atoms, folder: Path) -> None:
    model = found.attrs["model"]
    table = _mode_table(found).assign(model=model)
    # Programs read the first three columns by their places.
    order = [*table.columns[:2], "model", *table.columns[2:-1]]
    table[order].to_csv(folder / "modes.csv", index=False, float_format="%.3f")
    found.to_zarr(folder / "modes.zarr", zarr_format=2)
    geometry = ase.Atoms(atoms.numbers, found.positions.values, info={"model": model})
    geometry.set_array("masses", atoms.arrays.get("masses"))
    geometry.new_array("born_charges", found.born_charges.values.reshape(-1, 9))
    sim_data.write_molecules(folder / "geometry.xyz", [geometry])
    write_molden(found, folder / "modes.molden")
    write_animations(found, folder / "animations")


def _mode_table(found: xr.Dataset) -> Any:
    table = found[["wavenumber", "intensity", "fundamental", "assignment"]].to_dataframe()
    table.columns = [
        "wavenumber / cm^-1",
        "intensity / km/mol",
        "fundamental / cm^-1",
        "assignment",
    ]
    return table


def _print_modes(found: xr.Dataset, temperature: float) -> None:
    print(
        f"{'harmonic / cm^-1':>16}{'intensity / km/mol':>20}{'fundamental / cm^-1':>21}  assignment"
    )
    for harmonic, intensity, fundamental, text in _mode_table(found).itertuples(index=False):
        print(f"{harmonic:16.1f}{intensity:20.1f}{fundamental:21.0f}  {text}")
    print("A fundamental is an empirical estimate of the measured band.")
    charges = zip(
        molecule_of(found).symbols, np.einsum("aii->a", found.born_charges) / 3, strict=True
    )
    listed = ", ".join(f"{symbol} {charge:+.3f}" for symbol, charge in charges)
    print(f"\nAtomic polar tensors, a third of the trace / e: {listed}")
    if (found.wavenumber > -SADDLE).all():
        gas = densnet.thermochemistry(found, temperature)
        print(
            f"\nThis conformer as an ideal gas at {temperature:g} K and 1 bar, with harmonic modes "
            f"and the symmetry number {gas.symmetry_number}:\n"
            f"zero-point energy {gas.zero_point_energy / KJ:.2f}, H - E {gas.enthalpy / KJ:.2f}, "
            f"G - E {gas.free_energy / KJ:.2f} kJ/mol; S {1e3 * gas.entropy / KJ:.1f}, "
            f"Cp {1e3 * gas.heat_capacity / KJ:.1f} J/mol/K"
        )


def _with_populations(ensemble: Ensemble, model: densnet.Model) -> list[ase.Atoms]:
    geometries = ensemble.geometries
    for atoms, population in zip(geometries, ensemble.populations, strict=True):
        atoms.info = {"population": round(float(population), 4), "model": model.name}
    return geometries


def _write_broadened(ensemble: Ensemble, arguments: Namespace, model: str, folder: Path) -> None:
    lines = ensemble.lines()
    is_harmonic = arguments.harmonic or bool(lines.fundamental.isnull().any())
    spectrum = ensemble.spectrum("harmonic" if is_harmonic else "fundamental", arguments.width)
    label = "harmonic" if is_harmonic else "estimated fundamentals"
    lines = lines.assign(position=lines.wavenumber if is_harmonic else lines.fundamental)
    spectra.plot_spectrum(
        spectrum,
        folder / "spectrum.png",
        lines.assign(height=lines.intensity).isel(
            mode=lines.intensity > 0.03 * lines.intensity.max()
        ),
        f"{molecule_title(arguments)}, {ensemble.temperature:g} K, model {model}",
        label=label,
        transmittance=arguments.transmittance,
        sticks=(lines.position, lines.intensity),
    )
    spectra.write_spectrum(spectrum, folder / "spectrum.csv")
    add_columns(folder / "spectrum.csv", model=model, positions=label)
