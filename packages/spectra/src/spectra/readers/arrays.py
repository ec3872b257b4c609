"""Arrays on disk: the Zarr store of a densnet run, and NumPy files."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ..output.destination import PathLike
from ..trajectories.runs import variable_of

_MOST_BYTES = 8e9
# Zarr runs any codec that a store names, and some of them, such as pickle, can execute code. Only
# these are accepted. sim-data has the same list, and a test keeps the two equal.
_CODECS = {
    *("blosc", "bz2", "gzip", "lz4", "lzma", "zlib", "zstd"),  # compressors
    *("astype", "bitround", "delta", "fixedscaleoffset", "quantize", "shuffle"),  # numeric filters
    *("adler32", "crc32", "crc32c", "fletcher32"),  # checksums
    "vlen-utf8",  # strings
}
_LAYOUTS = {"bytes", "sharding_indexed", "transpose"}  # Zarr's format 3 lists these as codecs too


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
    """Raise if any array in the store needs a codec that is not known to be safe."""
    import zarr

    for name, array in zarr.open_group(Path(path), mode="r", use_consolidated=False).arrays():
        if array.metadata.zarr_format == 2:
            used = {codec.codec_id for codec in (*array.filters, *array.compressors)}
        else:
            used = set(_codec_names(array.metadata.to_dict())) - _LAYOUTS
        if used - _CODECS:
            raise ValueError(f"{name} needs the codec {min(used - _CODECS)}, which is not run")


def _codec_names(settings: Mapping[str, Any]) -> Iterator[str]:
    """Every codec in the metadata of an array in format 3, including those inside its shards."""
    for codec in (*settings.get("codecs", ()), *settings.get("index_codecs", ())):
        yield codec["name"].removeprefix("numcodecs.")
        yield from _codec_names(codec.get("configuration", {}))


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
