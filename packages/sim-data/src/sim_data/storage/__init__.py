"""Files on disk: atomic writing, Zarr stores, model folders and text tables."""
