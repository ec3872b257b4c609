"""Rows that a restarted run wrote twice, told apart from times that repeat through rounding."""

from dataclasses import replace

import numpy as np

from .clock import is_coarse, rounded_spacing
from .recording import Recording


def without_restarts(found: Recording, expected: float | None) -> Recording:
    """Drop the rows that a restart repeated. Where the time steps back, the later rows are kept.

    ``expected`` is the spacing that the user gave, in the clock's unit.
    """
    clock = found.clock
    if clock is None or ((ticks := np.diff(clock)) > 0).all():
        return found
    if (anew := np.flatnonzero((ticks < 0) & (clock[1:] <= clock[0]))).size:
        raise ValueError(
            f"repeated times: the clock is back at {clock[anew[0] + 1]:g} in row {anew[0] + 2}. "
            "Times must rise; put separate runs in separate files"
        )
    dipoles = found.dipoles.reshape(-1, len(clock), 3)[0]
    moves = np.linalg.norm(np.diff(dipoles, axis=0), axis=1)
    tied = ticks == 0
    usual = np.median(moves if tied.all() else moves[~tied])
    # If times repeat through rounding, the dipole still changes. A restart repeats the dipole too.
    moving = tied.any() and np.median(moves[tied]) >= 0.1 * usual
    if moving and rounded_spacing(clock, expected):
        return found
    if moving and is_coarse(clock):
        keep = np.ones(len(clock), bool)
        seen = np.ones(len(clock), bool)
        seen[np.unique(np.column_stack([clock, dipoles]), axis=0, return_index=True)[1]] = False
        again = (seen[1:] & ~seen[:-1]) | (tied & (moves < 1e-3 * usual))
        for row in 1 + np.flatnonzero((ticks < 0) | again):
            # Several earlier rows show the restart's time, so cut at the one with the closest
            # dipole.
            rows = np.flatnonzero(keep[:row] & (clock[:row] >= clock[row]))
            same = rows[clock[rows] == clock[rows[0]]]
            keep[same[np.linalg.norm(dipoles[same] - dipoles[row], axis=1).argmin()] : row] = False
    else:
        keep = np.append(clock[:-1] < np.minimum.accumulate(clock[::-1])[::-1][1:], True)
    if keep.all():
        return found
    note = f"dropped {(~keep).sum()} rows with repeated times (a restart), keeping the later ones"
    return replace(
        found, dipoles=found.dipoles[..., keep, :], clock=clock[keep], notes=[*found.notes, note]
    )
