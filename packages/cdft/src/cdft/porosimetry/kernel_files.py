"""Kernels on disk, as safetensors and JSON. Reading one needs no torch."""

from pathlib import Path

import numpy as np
import xarray as xr

from sim_data.storage import PathLike, models_in, read_model, write_model

SHIPPED = Path(__file__).parent / "shipped"
BRANCHES = "adsorption", "equilibrium"
_KIND, _VERSION = "pore-kernel", 1
# The axes, unit and stored precision of each array.
ARRAYS = {
    "loading": (("branch", "width", "pressure"), "mmol/cm^3", np.float16),
    "film": (("pressure",), "mmol/m^2", np.float32),
    "filling_pressure": (("branch", "width"), "p/p0", np.float32),
    "shift": (("width",), "1", np.float32),
    "frozen": (("width",), "1", np.float32),
    "simulated": (("width",), "1", np.float32),
    "width": (("width",), "nm", np.float64),
    "pressure": (("pressure",), "p/p0", np.float64),
}


def labelled(arrays: dict[str, np.ndarray], attrs: dict) -> xr.Dataset:
    """The kernel with these `ARRAYS`."""
    variables = {
        name: (dims, arrays[name].astype(float), {"units": unit})
        for name, (dims, unit, _) in ARRAYS.items()
    }
    return xr.Dataset(variables, {"branch": list(BRANCHES)}, attrs)


def write_kernel(kernel: xr.Dataset, path: PathLike, *, overwrite: bool = False) -> None:
    arrays = {name: kernel[name].values.astype(kind) for name, (*_, kind) in ARRAYS.items()}
    write_model(path, _KIND, _VERSION, kernel.attrs, arrays, overwrite=overwrite)


def read_kernel(path: PathLike) -> xr.Dataset:
    attrs, arrays = read_model(path, _KIND, _VERSION)
    return labelled(arrays, attrs)


def find_kernel(name: PathLike, gas: str) -> xr.Dataset:
    """The shipped kernel of this ``gas`` on the wall ``name``, or the kernel at that path."""
    shipped = [each.rpartition("-") for each in models_in(SHIPPED)]
    if gases := [own for wall, _, own in shipped if wall == name]:
        if gas not in gases:
            raise ValueError(
                f"the kernels of {name} are for {' and '.join(gases)}, not {gas}: make one with "
                "`cdft pore-kernel`, and give its folder"
            )
        return read_kernel(SHIPPED / f"{name}-{gas}")
    if not Path(name).is_dir():
        walls = ", ".join(sorted({wall for wall, *_ in shipped}))
        raise FileNotFoundError(f"{name} is neither a kernel's folder nor a shipped one ({walls})")
    return read_kernel(name)
