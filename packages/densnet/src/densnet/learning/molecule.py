"""The molecule that `learn` is given, and the conformers that its MD starts from."""

from pathlib import Path

import ase
from ase.data import chemical_symbols

import sim_data
from sim_data.storage import PathLike

from ..md.system import is_same_molecule

ELEMENTS = (1, 6, 7, 8, 9, 16, 17)
_MOST_ATOMS = 60
_MOST_CONFORMERS = 8


def given_geometries(given: str | PathLike | ase.Atoms) -> list[ase.Atoms]:
    """Every geometry in a SMILES string, a file or atoms, with only its positions and masses."""
    if isinstance(given, ase.Atoms):
        frames = [sim_data.isolated_molecule(given)]
    elif isinstance(given, str) and not _names_a_file(given):
        frames = [sim_data.from_smiles(given)]
    else:
        frames = sim_data.read_molecules(given)
    for index, atoms in enumerate(frames):
        if not is_same_molecule(atoms, frames[0]):
            raise ValueError(
                f"frame {index} of {given} differs from frame 0 in its atoms, their order or their "
                "masses: learn takes one molecule, so give each its own file and folder"
            )
        if atoms.constraints:
            raise ValueError("the molecule has fixed atoms, but learn moves all: free them first")
    _check_supported(frames[0])
    return [ase.Atoms(a.numbers, a.positions, masses=a.arrays.get("masses")) for a in frames]


def starting_conformers(frames: list[ase.Atoms], seed: int) -> list[ase.Atoms]:
    """The last of the ``frames``, the most diverse of the others, and then RDKit's conformers."""
    last, *found = sim_data.conformers(frames[-1], _MOST_CONFORMERS, seed=seed)
    chosen = sim_data.diverse(frames[:-1], _MOST_CONFORMERS - 1, [last]) if frames[:-1] else []
    return [last, *(frames[index] for index in chosen), *found][:_MOST_CONFORMERS]


def _check_supported(atoms: ase.Atoms) -> None:
    by_hand = "label it with `sim-data label`, and run `densnet train`"
    if others := sorted(set(atoms.numbers.tolist()) - set(ELEMENTS)):
        known = ", ".join(chemical_symbols[number] for number in ELEMENTS)
        raise ValueError(
            f"the molecule holds {chemical_symbols[others[0]]}, and learn supports only {known}: "
            f"{by_hand}"
        )
    if len(atoms) < 2:
        raise ValueError("a single atom has no vibrations to learn: give a molecule")
    if len(atoms) > _MOST_ATOMS:
        raise ValueError(
            f"the molecule has {len(atoms)} atoms, and learn takes at most {_MOST_ATOMS}: {by_hand}"
        )


def _names_a_file(text: str) -> bool:
    return len(text) < 250 and (Path(text).is_file() or Path(text).suffix[1:].islower())
