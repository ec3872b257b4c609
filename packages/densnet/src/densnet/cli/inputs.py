"""The geometries and the model that a command's arguments name."""

import os
import sys
from argparse import Namespace
from functools import cache
from pathlib import Path

import ase

import sim_data

from ..model.shipped import load, model_for_all, shipped_names, special_names
from ..model.trained import Model
from ..properties.conformers import lowest_conformer
from ..properties.isotopes import substituted

MOST_RECORDS = 32  # for a command that is slow, or writes a folder, for each record


def chosen_records(
    arguments: Namespace, most: int | None = None, lowest: bool = True
) -> list[tuple[Model, ase.Atoms]]:
    """Every record (a geometry in the file), or that of ``--record``, with a model that fits.

    A SMILES string gives its ``lowest`` conformer, or else any.
    """
    name, device = arguments.molecule, arguments.device
    model = load(arguments.model, device=device) if arguments.model else None
    if is_smiles(name):
        atoms = _from_smiles(name)
        model = model or model_for_all([atoms], [name], device)
        frames = [(lowest_conformer(model, atoms) if lowest else atoms).copy()]
    elif Path(name).is_file() and Path(name).name != "model.json":
        frames = sim_data.read_molecules(name)
    else:
        own = _named_model(name, device)
        model, frames = model or own, [own.example()]
    numbers = _numbers(name, len(frames), arguments.record)
    if most and len(numbers) > most:
        raise ValueError(
            f"{name} holds {len(frames)} records, and this command takes at most {most}: "
            "pick one with --record N, where 0 is the first and -1 the last"
        )
    groups: dict[str, list[int]] = {}
    for number in numbers:
        groups.setdefault("" if model else frames[number].get_chemical_formula(), []).append(number)
    models: dict[int, Model] = {}
    for group in groups.values():
        names = [f"record {n} of {name}" if len(frames) > 1 else name for n in group]
        chosen = [frames[number] for number in group]
        if model:
            model.check(chosen, names)
        models |= dict.fromkeys(group, model or model_for_all(chosen, names, device))
    isotopes = getattr(arguments, "isotope", None)
    return [
        (models[n], substituted(frames[n], isotopes) if isotopes else frames[n]) for n in numbers
    ]


def read_candidate(name: str) -> ase.Atoms:
    """The molecule of a SMILES string, of a shipped model, or of a file that holds one."""
    if is_smiles(name):
        return _from_smiles(name)
    if not Path(name).is_file():
        return _named_model(name, "cpu").example()
    if len(frames := sim_data.read_molecules(name)) > 1:
        raise ValueError(f"{name} holds {len(frames)} records: give one file for each candidate")
    return frames[0]


def output_path(arguments: Namespace, suffix: str) -> Path:
    return arguments.output or Path(f"{molecule_name(arguments)}-{suffix}")


def molecule_name(arguments: Namespace) -> str:
    """A name for outputs. A SMILES string is no safe file name, so its formula stands for it."""
    if is_smiles(arguments.molecule):
        return str(_from_smiles(arguments.molecule).get_chemical_formula())
    path = Path(arguments.molecule)
    return path.resolve().name if path.is_dir() else path.stem


def molecule_title(arguments: Namespace) -> str:
    """A name for pictures: the SMILES string or the molecule's name, with any isotopes."""
    name = arguments.molecule if is_smiles(arguments.molecule) else molecule_name(arguments)
    return " ".join([name, *(arguments.isotope or ())])


def is_smiles(text: str) -> bool:
    return not (text.lower() in shipped_names() or os.path.exists(text))  # noqa: PTH110, any length


@cache
def _from_smiles(text: str) -> ase.Atoms:
    try:
        return sim_data.from_smiles(text)
    except ValueError as error:
        if "valid SMILES" not in str(error):
            raise
        molecules = ", ".join(special_names())
        raise FileNotFoundError(
            f"{text} is neither a file nor a shipped molecule ({molecules}) nor "
            "a valid SMILES string. Give one of those, or a model's folder"
        ) from None


def _named_model(name: str, device: str) -> Model:
    shipped = name.lower() in shipped_names()
    if shipped and any(Path(name, part, "model.json").exists() for part in ("", "model")):
        print(f"densnet: {name} is the shipped model; write ./{name} for yours", file=sys.stderr)
    model = load(name, device=device)
    if model.estimate:
        raise ValueError(
            f"{name} is a model of many molecules: give one as a SMILES string or a geometry file"
        )
    return model


def _numbers(name: str, count: int, record: int | None) -> list[int]:
    if record is None:
        return list(range(count))
    if not -count <= record < count:
        raise ValueError(f"{name} has no record {record}: give --record 0 to {count - 1}")
    return [record % count]
