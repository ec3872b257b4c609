"""Arrays on disk: the Zarr store of a densnet run, and NumPy files."""

from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..output.destination import PathLike
from ..trajectories.runs import variable_of

_MOST_BYTES = 8e9


def open_run(path: PathLike, name: str, *needed: str) -> tuple[xr.DataArray, dict[str, Any]]:
    """One variable of a Zarr store, in memory and less stopped replicas, and the run's attrs."""
    if not any(Path(path, marker).exists() for marker in ("zarr.json", ".zgroup")):
        if Path(path, "run.zarr").is_dir():
            raise ValueError(f"this folder is not a Zarr store: name {Path(path, 'run.zarr')}")
        raise ValueError("this is not a Zarr store, such as the run.zarr that densnet writes")
    try:
        _check_codecs(path)
        with xr.open_zarr(Path(path), consolidated=False, chunks=None) as run:
            if not (missing := [key for key in (name, *needed) if key not in run.variables]):
                return variable_of(run, name).load(), run.attrs
    except (KeyError, TypeError, RuntimeError) as error:
        raise ValueError(f"the Zarr store is damaged ({error})") from None
    raise ValueError(f"the run has no {' and no '.join(missing)}")


def _check_codecs(path: PathLike) -> None:
    """Zarr runs whatever codec a store names, and one of those that it knows is pickle."""
    import zarr

    for name, array in zarr.open_group(Path(path), mode="r", use_consolidated=False).arrays():
        if "pickle" in repr((array.filters, array.compressors)).lower():
            raise ValueError(f"{name} needs the codec pickle, which is not run")


def read_npy(path: PathLike) -> np.ndarray:
    """A plain array of real numbers. Pickled objects are never loaded."""
    if Path(path).stat().st_size > _MOST_BYTES:
        raise ValueError(f"the file is over the limit of {_MOST_BYTES / 1e9:.0f} GB")
    try:
        array = np.lib.format.open_memmap(path, "r")  # so that a false header allocates nothing
    except (ValueError, EOFError) as error:
        raise ValueError(f"this is not a whole .npy file of numbers ({error})") from None
    if array.dtype.kind not in "fiu":
        raise ValueError(f"the array must hold real numbers, not {array.dtype}")
    return np.array(array, float)
