"""The commands for pore-size distributions. Fitting one loads no functional."""

import dataclasses
import sys
from argparse import Namespace
from pathlib import Path

import xarray as xr

import cdft
from sim_data import check_results, write_results
from sim_data.cli import chosen_pool

from ..io.conditions import Conditions
from ..io.tables import write_table
from ..porosimetry.figure import distribution_figure
from ..porosimetry.walls import WALLS, find_wall

_FILES = "pore-sizes.csv", "fit.csv", "pore-sizes.png"
_TOTALS = {"pore_volume": "cm^3/g", "surface_area": "m^2/g", "external_area": "m^2/g"}


def pore_sizes(arguments: Namespace) -> None:
    folder = arguments.output or Path(f"{arguments.isotherm.stem}-pore-sizes")
    check_results(folder, _FILES, overwrite=True, kind="cdft")
    try:
        check_results(folder, overwrite=arguments.overwrite)
    except FileExistsError as error:
        raise FileExistsError(f"{error}, or add --overwrite") from None
    given = {name: vars(arguments)[name] for name in ("gas", "pressure_unit", "loading_unit")}
    isotherm = cdft.read_isotherm(arguments.isotherm, **given)
    options = {name: vars(arguments)[name] for name in ("branch", "saturation_pressure")}
    kernels = [arguments.kernel] if arguments.kernel else WALLS
    fits = [cdft.pore_sizes(isotherm, kernel, **options) for kernel in kernels]
    result, *others = sorted(fits, key=lambda fit: fit.rms_error)
    for other in others:
        result.attrs["notes"].append(
            f"no --kernel was given, and {other.pores} fits worse, with {other.rms_error:.1%}"
        )
    conditions = Conditions.of(result)
    _report(result, conditions)
    names = {**conditions.names, "pores": result.pores, "kernel_branch": result.branch}
    stated = dataclasses.replace(conditions, names=names)
    with write_results(folder, overwrite=arguments.overwrite, kind="cdft") as draft:
        for name, others_axis in zip(_FILES, ("pressure", "width"), strict=False):
            write_table(draft / name, result.drop_dims([others_axis, "peak"]), stated, result.model)
        distribution_figure(result).savefig(draft / _FILES[-1], dpi=200)
    print("wrote", ", ".join(str(folder / name) for name in _FILES))


def _report(result: xr.Dataset, conditions: Conditions) -> None:
    print(conditions.describe())
    print(f"kernel {result.pores}, {result.branch} branch, model {result.model}")
    for name, unit in _TOTALS.items():
        digits = 3 * (name == "pore_volume")
        value, error = (f"{result.attrs[key]:.{digits}f}" for key in (name, f"{name}_error"))
        print(f"{name.replace('_', ' '):15}{value} +- {error} {unit}")
    print(f"{'fit':15}{result.rms_error:.1%} RMS over {result.sizes['pressure']} points")
    for peak in (result.isel(peak=index) for index in range(result.sizes["peak"])):
        print(
            f"{'peak':15}{peak.peak_width:.2f} +- {peak.peak_width_error:.2f} nm, "
            f"{peak.peak_volume:.3f} +- {peak.peak_volume_error:.3f} cm^3/g"
        )
    for note in result.notes:
        print("note:", note)


def pore_kernel(arguments: Namespace) -> None:
    wall, given = find_wall(arguments.wall), vars(arguments)
    names = "shape", "sigma", "epsilon", "density", "spacing"
    changes = {name: given[name] for name in names if given[name] is not None}
    if arguments.patches:
        changes["patches"] = tuple(map(_patch, arguments.patches))
    if changes.keys() - {"shape"}:
        changes["name"] = f"modified-{wall.name}"
    wall = dataclasses.replace(wall, **changes)
    folder = arguments.output or Path(f"{wall.name}-{wall.shape}-pore-kernel")
    fluid = cdft.load(arguments.model, device=arguments.device)
    options = {"widths": arguments.widths, "output": folder, "overwrite": arguments.overwrite}
    with chosen_pool(arguments, own_processes=False) as pool:
        request = fluid, wall, arguments.gas, arguments.temperature
        kernel = cdft.pore_kernel(*request, **options, executor=pool, progress=sys.stderr.isatty())
    print(Conditions.of(kernel.assign_attrs(solid=kernel.pores)).describe())
    print(f"{kernel.sizes['width']} widths from {kernel.width[0]:g} to {kernel.width[-1]:g} nm")
    for name, what in (("simulated", "simulated"), ("frozen", "denser than the model's range")):
        if len(widths := kernel.width[kernel[name] > 0]):
            print(f"partly {what}: {len(widths)} widths, {widths[0]:.2g} to {widths[-1]:.2g} nm")
    for width in kernel.attrs.get("unsolved_widths", ()):
        print(f"no equilibrium was found at {width:.3g} nm, so that pore is interpolated")
    print(f"model {kernel.model}")
    print(f"wrote {folder}, which pore-sizes takes as --kernel")


def _patch(text: str) -> tuple[float, float]:
    try:
        share, depth = map(float, text.split(":"))
    except ValueError:
        raise ValueError(f"a patch must be SHARE:DEPTH, such as 0.5:1.2, got {text!r}") from None
    return share, depth
