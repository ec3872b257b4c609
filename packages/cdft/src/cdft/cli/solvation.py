"""The command for a solute: an external potential in reduced units, or a molecule."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import ase

import cdft
import sim_data
from sim_data.cli import chosen_pool

from ..io.conditions import Conditions
from ..io.liquid_plots import solvation_figure
from ..properties.solvation import solvation_curve
from .inputs import BUILT_IN, SHAPES, geometry, points, solid_name
from .liquid_arguments import MOLECULE
from .outputs import DENSITY_FILES, begin, print_table, write


def solvation(arguments: Namespace) -> None:
    if arguments.solvent is not None:
        return _molecule(arguments)
    for name in MOLECULE:
        if getattr(arguments, name) is not None:
            raise ValueError(f"--{name} is for a molecule, which also needs --solvent")
    fluid, folder = begin(arguments)
    grid, potential, temperature = _potential(arguments)
    mus = points(arguments.chemical_potential)
    with chosen_pool(arguments, own_processes=False) as pool:
        result = solvation_curve(fluid, grid, potential, temperature, mus, executor=pool)
    print_table(result.drop_dims(list("xyz"), errors="ignore"))
    state = {"temperature": temperature, "chemical_potential": mus[0] if len(mus) == 1 else None}
    conditions = Conditions.reduced(fluid, solid_name(arguments), **state)
    write(arguments, folder, "solvation", result, solvation_figure(result), conditions=conditions)


def _potential(arguments: Namespace) -> tuple[cdft.Grid, Any, float]:
    """The external potential. An XYZ file may hold voxels or a molecule, so say if it is that."""
    try:
        return geometry(arguments)
    except ValueError as error:
        if arguments.potential.lower() in BUILT_IN:
            raise
        try:
            sim_data.read_molecules(arguments.potential)
        except (ValueError, ImportError):
            raise error from None
    raise ValueError(
        f"{arguments.potential} holds a molecule, which needs a real solvent and a temperature "
        "in K, as in --solvent argon --temperature 120"
    )


def _molecule(arguments: Namespace) -> None:
    from ..pores.parameters import read_parameters
    from ..properties.molecular_solvation import solvate

    if arguments.temperature is None:
        raise ValueError("a molecule needs --temperature, in K")
    for name in (*SHAPES, "spacing"):
        if getattr(arguments, name) is not None:
            raise ValueError(f"--{name} does not apply to a molecule, whose box is chosen for it")
    molecule = _chosen_record(arguments.potential, arguments.record)
    options: dict[str, Any] = {"parameters": read_parameters(arguments.atoms or ["uff"])}
    if arguments.cutoff is not None:
        options["cutoff"] = arguments.cutoff
    if isinstance(arguments.chemical_potential, list):  # the default is a tuple
        options["chemical_potentials"] = points(arguments.chemical_potential)
    fluid, folder = begin(arguments, *DENSITY_FILES)
    state = arguments.solvent, arguments.temperature, arguments.pressure
    with chosen_pool(arguments, own_processes=False) as pool:
        result = solvate(fluid, molecule, *state, **options, executor=pool)
    result.attrs["solute"] = Path(arguments.potential).name
    print_table(result.drop_dims([*"xyz", "atom", "xyz"]))
    print("pressure and Henry constant in bar, density in mol/L, free energy in kJ/mol")
    box = " x ".join(f"{side:.1f}" for side in result.cell)
    print(f"the density files are for {result.density_at:.4g} bar, in a box of {box} A")

    def more(draft: Path) -> None:
        for name in DENSITY_FILES:
            cdft.write_density(result, draft / name)

    stated = Conditions.of(result)
    write(arguments, folder, "solvation", result, solvation_figure(result), more, conditions=stated)


def _chosen_record(path: str, record: int | None) -> ase.Atoms:
    if not Path(path).is_file():
        raise FileNotFoundError(
            f"--solvent needs a molecule's geometry file, but {path} is no file"
        )
    molecules = sim_data.read_molecules(path)
    if record is None and len(molecules) == 1:
        return molecules[0]
    if record is None or not 0 <= record < len(molecules):
        raise ValueError(
            f"choose a geometry of {path} with --record, from 0 to {len(molecules) - 1}"
        )
    return molecules[record]
