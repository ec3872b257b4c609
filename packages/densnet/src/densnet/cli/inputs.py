"""The geometries and the model that a command's arguments name."""

import sys
from argparse import Namespace
from pathlib import Path

import ase

import sim_data

from ..model.domain import ExtrapolationError
from ..model.shipped import load, model_for, shipped_names
from ..model.trained import Model

MOST_RECORDS = 32  # for a command that is slow, or writes a folder, for each record


def chosen_records(arguments: Namespace, most: int | None = None) -> list[tuple[Model, ase.Atoms]]:
    """Every record (a geometry in the file), or that of ``--record``, with a model that fits."""
    name, device = arguments.molecule, arguments.device
    model = load(arguments.model, device=device) if arguments.model else None
    if Path(name).is_file() and Path(name).name != "model.json":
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
        own = model or _shipped_model(frames[group[0]], names[0], device)
        own.check([frames[number] for number in group], names)
        models |= dict.fromkeys(group, own)
    return [(models[number], frames[number]) for number in numbers]


def output_path(arguments: Namespace, suffix: str) -> Path:
    return arguments.output or Path(f"{molecule_name(arguments)}-{suffix}")


def molecule_name(arguments: Namespace) -> str:
    path = Path(arguments.molecule)
    return path.resolve().name if path.is_dir() else path.stem


def _named_model(name: str, device: str) -> Model:
    shipped = name.lower() in shipped_names()
    if not (shipped or Path(name).exists()):
        raise FileNotFoundError(
            f"{name} is neither a file nor a shipped molecule ({', '.join(shipped_names())}). "
            "Give a geometry file or a model's folder; `densnet learn` makes a model"
        )
    if shipped and any(Path(name, part, "model.json").exists() for part in ("", "model")):
        print(f"densnet: {name} is the shipped model; write ./{name} for yours", file=sys.stderr)
    return load(name, device=device)


def _numbers(name: str, count: int, record: int | None) -> list[int]:
    if record is None:
        return list(range(count))
    if not -count <= record < count:
        raise ValueError(f"{name} has no record {record}: give --record 0 to {count - 1}")
    return [record % count]


def _shipped_model(atoms: ase.Atoms, name: str, device: str) -> Model:
    try:
        return model_for(atoms, device=device)
    except ExtrapolationError as error:
        raise ExtrapolationError(f"{name}: {error}") from None
