"""Arrays on disk: the Zarr store of a densnet run, and NumPy files."""

from pathlib import Path

import numpy as np
import xarray as xr

from ..destination import PathLike
from ..series import as_array


def open_run(path: PathLike, *names: str) -> xr.Dataset:
    """These variables of a Zarr store, in memory. The first gets the run's step and temperature."""
    if not any(Path(path, marker).exists() for marker in ("zarr.json", ".zgroup")):
        raise ValueError("this is not a Zarr store, such as the run.zarr that densnet writes")
    try:
        with xr.open_zarr(path, consolidated=False, chunks=None) as run:
            if not (missing := [name for name in names if name not in run.variables]):
                part = run[list(names)].load()
                for attrs in (run.attrs, *(variable.attrs for variable in run.values())):
                    for key in {"timestep", "temperature"} & set(attrs):
                        part[names[0]].attrs.setdefault(key, attrs[key])
                return part
    except (KeyError, TypeError, RuntimeError) as error:
        raise ValueError(f"the Zarr store is damaged ({error})") from None
    raise ValueError(f"the run has no {' and no '.join(missing)}")


def read_npy(path: PathLike) -> np.ndarray:
    """A plain array of real numbers. Pickled objects are never loaded."""
    with Path(path).open("rb") as file:
        try:
            array = np.lib.format.read_array(file, allow_pickle=False)
        except (ValueError, EOFError) as error:
            raise ValueError(f"this is not a whole .npy file of numbers ({error})") from None
    if array.dtype.kind not in "fiu":
        raise ValueError(f"the array must hold real numbers, not {array.dtype}")
    return as_array(array)
