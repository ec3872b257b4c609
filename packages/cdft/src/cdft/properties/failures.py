"""Curves in which some points have no result: keep the other points, and record the reasons."""

import logging
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from ..functionals.validity import OutOfRangeError
from ..solver.minimiser import ConvergenceError

Result = TypeVar("Result")
Failure = OutOfRangeError | ConvergenceError
_SYMBOLS = {"temperature": "T", "chemical_potential": "mu"}


def attempt(work: Callable[..., Result], *arguments: Any, **options: Any) -> Result | Failure:
    """The result of ``work``, or else the error that says why this one point has none."""
    try:
        return work(*arguments, **options)
    except (OutOfRangeError, ConvergenceError) as error:
        return error.with_traceback(None)  # the traceback would keep the solver's fields alive


def values_of(outcomes: Sequence[Any], read: Callable[[Any], Any], shape: Any = ()) -> np.ndarray:
    """Apply ``read``, which returns this ``shape``, to each outcome. A failure gives NaN."""
    missing = np.full(shape, np.nan)
    return np.array([missing if isinstance(each, Failure) else read(each) for each in outcomes])


def mark_failures(result: xr.Dataset, dims: Sequence[str], outcomes: Sequence[Any]) -> xr.Dataset:
    """Add the variable ``reason`` and log a warning if some ``outcomes`` are failures.

    The outcomes run over ``dims``, in C order. If all of them failed, the first is raised.
    """
    failed = [index for index, each in enumerate(outcomes) if isinstance(each, Failure)]
    if not failed:
        return result
    shape, first = [result.sizes[dim] for dim in dims], outcomes[failed[0]]
    place = zip(dims, np.unravel_index(failed[0], shape), strict=True)
    where = " and ".join(_describe(result[dim][row]) for dim, row in place if dim != "branch")
    if len(failed) == len(outcomes):
        raise type(first)(f"at {where}, {first}")
    reasons = np.array(
        [str(each) if isinstance(each, Failure) else "" for each in outcomes], object
    )
    reason = xr.DataArray(reasons.reshape(shape), dims=dims)
    points = (reason != "").any([dim for dim in dims if dim == "branch"])
    logging.getLogger("cdft").warning(
        "cdft: %d of %d points are NaN, and 'reason' says why for each. At %s, %s",
        *(int(points.sum()), points.size, where, first),
    )
    return result.assign(reason=reason)


def _describe(coordinate: xr.DataArray) -> str:
    name, unit = str(coordinate.name), " bar" * (coordinate.attrs.get("units") == "bar")
    return f"{_SYMBOLS.get(name, name)} = {coordinate.item():g}{unit}"
