"""The conformers that ``ir`` and ``modes`` search for and print."""

import logging

import ase
from ase import units

import densnet

from ..modes.ensemble import Ensemble

KJ = units.kJ / units.mol
_MOST_SEARCHED = 60  # atoms


def searched(model: densnet.Model, atoms: ase.Atoms, temperature: float) -> Ensemble | None:
    """The ensemble, unless the molecule is large or RDKit cannot vary it, as in a pair."""
    try:
        if len(atoms) <= _MOST_SEARCHED:
            return densnet.ensemble(model, atoms, temperature)
        cause = f"the molecule has over {_MOST_SEARCHED} atoms"
    except densnet.ExtrapolationError:
        raise
    except ValueError as error:
        cause = str(error)
    logging.getLogger("densnet").warning("densnet: only the given conformer is used: %s", cause)
    return None


def print_conformers(ensemble: Ensemble) -> None:
    print(f"conformer  energy / kJ/mol  population at {ensemble.temperature:g} K")
    energies = (ensemble.energies - ensemble.energies.min()) / KJ
    for number, (energy, share) in enumerate(zip(energies, ensemble.populations, strict=True)):
        print(f"{number:9}{energy:17.2f}{share:12.1%}")
    print()
