"""Writing the adsorbed density in formats that 3D viewers open."""

from pathlib import Path

import ase
import numpy as np
import xarray as xr
from ase.units import Bohr

from sim_data.storage import PathLike, atomic_path


def write_density(state: xr.Dataset, path: PathLike) -> None:
    """Write the density at one pressure of a `gas_isotherm`.

    The format is ``.cube`` (bohr^-3, with atoms) or ``.vtk`` (A^-3).
    """
    from ase.io.cube import write_cube

    kind, values = Path(path).suffix.lower(), state.density.values
    if kind not in (".cube", ".vtk") or values.ndim != 3:
        raise ValueError("select one pressure, and give a name that ends in .cube or .vtk")
    if np.isnan(values).any():
        raise ValueError("this pressure has no density, since it was not solved: select another")
    steps = np.divide(state.attrs["cell"], values.shape)
    model = f", from the model {state.attrs['model']!a}"[:200] if "model" in state.attrs else ""
    with atomic_path(path) as draft, draft.open("w", encoding="ascii") as file:
        if kind == ".cube":
            atoms = ase.Atoms(
                state.numbers.values, state.positions.values, cell=state.attrs["cell"]
            )
            write_cube(
                file, atoms, values * Bohr**3, steps / 2, f"Adsorbed particles per bohr^3{model}"
            )
            return
        triples = {"DIMENSIONS": values.shape, "ORIGIN": steps / 2, "SPACING": steps}
        header = [
            *("# vtk DataFile Version 3.0", f"Adsorbed particles per A^3{model}", "ASCII"),
            "DATASET STRUCTURED_POINTS",
            *(f"{name} {' '.join(map(str, triple))}" for name, triple in triples.items()),
            *(f"POINT_DATA {values.size}", "SCALARS density float", "LOOKUP_TABLE default"),
        ]
        np.savetxt(file, values.ravel(order="F"), "%.5e", header="\n".join(header), comments="")
