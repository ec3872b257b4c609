"""Writing the adsorbed density in formats that 3D viewers open."""

from pathlib import Path

import ase
import numpy as np
import xarray as xr
from ase.units import Bohr

from sim_data.storage import PathLike, atomic_path


def write_density(state: xr.Dataset, path: PathLike) -> None:
    """Write the density at one pressure of a `gas_isotherm`, summed over a mixture's gases.

    The format is ``.cube`` (bohr^-3, with atoms) or ``.vtk`` (A^-3).
    """
    from ase.io.cube import write_cube

    total = state.density.sum("gas", skipna=False) if "gas" in state.dims else state.density
    kind, values = Path(path).suffix.lower(), total.values
    if kind not in (".cube", ".vtk") or values.ndim != 3:
        raise ValueError("select one pressure, and give a name that ends in .cube or .vtk")
    if np.isnan(values).any():
        raise ValueError("this pressure has no density, since it was not solved: select another")
    cell = ase.cell.Cell.new(state.attrs["cell"])
    steps = cell[:] / np.c_[list(values.shape)]
    first = steps.sum(axis=0) / 2  # the centre of the first voxel
    model = f", from the model {state.attrs['model']!a}"[:200] if "model" in state.attrs else ""
    with atomic_path(path) as draft, draft.open("w", encoding="ascii") as file:
        if kind == ".cube":
            atoms = ase.Atoms(state.numbers.values, state.positions.values, cell=cell)
            write_cube(
                file, atoms, values * Bohr**3, first, f"Adsorbed particles per bohr^3{model}"
            )
            return
        file.write(f"# vtk DataFile Version 3.0\nAdsorbed particles per A^3{model}\nASCII\n")
        size = "DIMENSIONS {} {} {}".format(*values.shape)
        if np.ndim(state.attrs["cell"]) == 1:
            file.write(f"DATASET STRUCTURED_POINTS\n{size}\n")
            file.write("ORIGIN {} {} {}\nSPACING {} {} {}\n".format(*first, *steps.diagonal()))
        else:  # only a list of all points describes an oblique lattice
            file.write(f"DATASET STRUCTURED_GRID\n{size}\nPOINTS {values.size} float\n")
            np.savetxt(file, first + np.indices(values.shape).T.reshape(-1, 3) @ steps, "%.4f")
        file.write(f"POINT_DATA {values.size}\nSCALARS density float\nLOOKUP_TABLE default\n")
        np.savetxt(file, values.ravel(order="F"), "%.5e")
