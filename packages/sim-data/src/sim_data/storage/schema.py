"""What a kind of dataset holds, and how its shards are found and opened."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import xarray as xr

from .atomic import PathLike, path_list
from .stores import open_store


class Variable(NamedTuple):
    """One stored array. ``dims`` leaves out the leading ``sample`` axis.

    A variable with a ``default`` may be absent from a shard that an earlier release wrote.
    """

    dims: tuple[str, ...]
    dtype: str
    units: str
    description: str
    default: str | None = None


@dataclass(frozen=True)
class Schema:
    """The per-sample variables of a kind of dataset.

    ``beside`` names other schemas whose shards may be in the same folder. `open` skips those.
    """

    name: str
    version: int
    variables: Mapping[str, Variable]
    beside: tuple[str, ...] = ()

    def open(self, paths: PathLike | Iterable[PathLike]) -> list[xr.Dataset]:
        """Lazily open every shard in ``paths``, each a Zarr store or a folder of them."""
        shards = [shard for path in path_list(paths) for shard in _find_shards(path)]
        return [self.open_shard(path) for path in shards if _name_of(path) not in self.beside]

    def open_shard(self, path: PathLike) -> xr.Dataset:
        """Lazily open one Zarr store, and check that it follows this schema."""
        shard = open_store(path)
        if shard.attrs.get("schema") != self.name:
            raise ValueError(
                f"{path} holds {shard.attrs.get('schema', 'other data')}, not {self.name}"
            )
        if shard.attrs.get("schema_version") not in range(1, self.version + 1):
            raise ValueError(f"{path} has a newer schema: upgrade sim-data to read it")
        for name, variable in self.variables.items():
            if name not in shard and variable.default is not None and "sample" in shard.sizes:
                shard[name] = "sample", [variable.default] * shard.sizes["sample"]
        if missing := sorted(set(self.variables) - set(map(str, shard.variables))):
            raise ValueError(f"{path} is damaged: it lacks {', '.join(missing)}")
        return shard


def _name_of(shard: Path) -> str | None:
    with suppress(OSError, ValueError, AttributeError):  # opening it will say what is wrong
        return json.loads((shard / ".zattrs").read_bytes()).get("schema")
    return None


def _find_shards(path: Path) -> list[Path]:
    if not path.exists():
        raise FileNotFoundError(f"no dataset at {path}")
    if (path / ".zgroup").exists():
        return [path]
    if shards := sorted(marker.parent for marker in path.glob("[!.]*/.zgroup")):
        return shards
    raise ValueError(f"{path} is neither a Zarr store nor a folder of them")
