"""Reading and writing Zarr stores, with checks for damaged or untrusted ones."""

from pathlib import Path

import numpy as np
import xarray as xr
import zarr

from .atomic import PathLike

# Zarr runs any codec that a store names, and some of them, such as pickle, can execute code. Only
# these are accepted. spectra has the same list, and a test keeps the two equal.
_CODECS = {
    *("blosc", "bz2", "gzip", "lz4", "lzma", "zlib", "zstd"),  # compressors
    *("astype", "bitround", "delta", "fixedscaleoffset", "quantize", "shuffle"),  # numeric filters
    *("adler32", "crc32", "crc32c", "fletcher32"),  # checksums
    "vlen-utf8",  # strings
}


def open_store(path: PathLike) -> xr.Dataset:
    """Lazily open a store in Zarr's format 2, if it is complete and needs only safe codecs."""
    try:
        group = zarr.open_group(Path(path), mode="r", zarr_format=2)
        for name, array in group.arrays():
            used = {codec.codec_id for codec in (*array.filters, *array.compressors)}
            if used - _CODECS:
                raise ValueError(f"{name} needs the codec {min(used - _CODECS)}, which is not run")
            # Zarr reads a lost chunk, as after a broken copy, as if it held zeros.
            chunks = np.ceil(np.divide(array.shape, array.chunks)).prod()
            if array.ndim and len(list(Path(path, name).glob("[0-9]*"))) < chunks:
                raise ValueError(f"it is damaged, and part of {name} is missing")
        listed = group.metadata.consolidated_metadata is not None
        return xr.open_zarr(Path(path), chunks=None, zarr_format=2, consolidated=listed)
    except (ValueError, KeyError, TypeError, OSError, AttributeError, RuntimeError) as error:
        raise ValueError(f"{path} is not a readable Zarr dataset: {error}") from None


def write_store(data: xr.Dataset, path: Path, **options: object) -> None:
    """Write a store that `open_store` accepts: in format 2, with no chunk left out."""
    data.to_zarr(path, zarr_format=2, write_empty_chunks=True, **options)  # type: ignore[call-overload]
