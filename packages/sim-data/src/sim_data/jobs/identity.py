"""The identity of a job: a digest of the content of all its inputs."""

import dataclasses
import hashlib
import json
import sys
from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np

_BLOCK_VALUES = 2**22  # this many values of a stored array are read at a time
_STATE_KEYS = "charge", "spin", "multiplicity"  # in `ase.Atoms.info`


def fingerprint(job: Any) -> str:
    """A SHA-256 digest of the content of ``job``, which changes when any input changes.

    ``job`` may nest JSON values, mappings, sets, dataclasses, numpy arrays, tensors, torch modules
    (their weights and plain settings), `ase.Atoms` (with masses, momenta, cell and charges) and
    xarray data, such as an opened shard. An array's shape and precision count, but not its device.
    Anything else, such as a path or a function, raises `TypeError`: its name is not its content.
    """
    return hashlib.sha256(json.dumps(job, sort_keys=True, default=_describe).encode()).hexdigest()


def _describe(value: Any) -> Any:
    """A stand-in for a value that JSON cannot hold. Its parts are described in turn."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray):
        return {"array": [value.dtype.name, value.shape, _digest([value])]}
    if _is(value, "torch", "Tensor"):
        flat = value.detach().cpu().contiguous().reshape(-1)
        content = flat.view(sys.modules["torch"].uint8).numpy() if len(flat) else np.empty(0)
        return {"array": [_describe(value.dtype), list(value.shape), _digest([content])]}
    if _is(value, "torch", "dtype"):
        return str(value).removeprefix("torch.")
    if _is(value, "torch.nn", "Module"):
        return {"module": _describe_module(value)}
    if _is(value, "ase", "Atoms"):
        return {"atoms": _describe_atoms(value)}
    if _is(value, "xarray", "DataArray"):
        return value.to_dataset(name="data array")
    if _is(value, "xarray", "Dataset"):
        return {"dataset": [dict(value.variables), value.attrs]}
    if _is(value, "xarray", "Variable"):
        return [value.dims, value.dtype.name, value.shape, value.attrs, _digest(_blocks(value))]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {type(value).__name__: fields}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return {"set": sorted(map(fingerprint, value))}
    raise TypeError(f"a job cannot be identified by a {type(value).__name__}: pass its content")


def _is(value: Any, module: str, name: str) -> bool:
    """`isinstance` without an import: a module that is not yet imported has no instances."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _describe_module(module: Any) -> list[Any]:
    settings = {
        f"{prefix}.{name}": setting
        for prefix, part in module.named_modules()
        for name, setting in vars(part).items()
        if name not in ("training", "name")  # neither changes what the module computes
        and not name.startswith("_")
        and (isinstance(setting, int | float | str) or dataclasses.is_dataclass(setting))
    }
    weights = dict(module.named_parameters()) | dict(module.named_buffers())
    return [type(module).__name__, settings, weights]


def _describe_atoms(atoms: Any) -> list[Any]:
    return [
        atoms.numbers.tolist(),
        atoms.positions,
        atoms.get_masses(),
        atoms.get_momenta(),
        atoms.get_initial_charges(),
        atoms.get_initial_magnetic_moments(),
        atoms.cell.array,
        atoms.pbc,
        [constraint.todict() for constraint in atoms.constraints],
        {key: atoms.info[key] for key in _STATE_KEYS if key in atoms.info},
    ]


def _blocks(variable: Any) -> Iterable[np.ndarray]:
    """A variable's values in slices, so that a large store is never all in memory."""
    if not variable.ndim or not variable.size:
        return [variable.values]
    step = max(1, _BLOCK_VALUES * len(variable) // variable.size)
    return (variable[start : start + step].values for start in range(0, len(variable), step))


def _digest(arrays: Iterable[np.ndarray]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        if array.dtype.kind in "OT":  # these hold pointers to their strings
            digest.update(fingerprint(array.tolist()).encode())
        else:
            digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
