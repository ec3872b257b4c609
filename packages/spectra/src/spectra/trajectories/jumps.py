"""Detecting and unwrapping jumps in a dipole series, which would add a background to a spectrum."""

import numpy as np

_OUTLIER = 10.0  # a step this many times the usual size is a jump
_GAP = 2.5  # the least ratio between the smallest jump and the largest ordinary step
_LEAST_QUANTUM = 1.0  # e A, the smallest polarisation quantum, since no cell is shorter than 1 A
_HARMFUL = 0.005  # jumps that hold this fraction of the total power change a spectrum
_SAMPLE = 100_000  # steps used to estimate the distribution of their sizes


def first_jump(steps: np.ndarray) -> tuple[int, float] | None:
    """The index of the first jump among ``steps`` (time, 3) in e A, and an ordinary step's size.

    A jump is far larger than the steps around it. Jumps can be too frequent to stand out in that
    way, as when a dipole vibrates across the edge of the cell. They are then recognised because the
    sizes of the steps fall into two separate groups.
    """
    squares = np.einsum("ti,ti->t", steps, steps)
    sample = squares[:: 1 + len(squares) // _SAMPLE]
    sizes = np.sqrt(np.sort(np.append(sample, squares[squares > sample.max()])))
    sizes = sizes[sizes > 0]
    if len(sizes) < 8:
        return None
    upper = sizes[len(sizes) // 5 :]
    gaps = np.flatnonzero((upper[1:] > _GAP * upper[:-1]) & (upper[1:] > _LEAST_QUANTUM))
    if len(gaps):
        ordinary = sizes[sizes <= upper[gaps[0]]]
        return int((squares > 2 * ordinary[-1] ** 2).argmax()), float(np.median(ordinary))
    usual = float(np.quantile(sizes, 0.7))
    large = np.flatnonzero(squares > (_OUTLIER * usual) ** 2)[:_SAMPLE]
    around = np.abs(large[:, None] + np.arange(-10, 11))  # reflected at both ends
    around = np.minimum(around, 2 * (len(squares) - 1) - around)
    large = large[squares[large] > _OUTLIER**2 * np.median(squares[around], axis=1)]
    if squares[large].sum() > _HARMFUL * squares.sum():
        return int(large[0]), usual
    return None


def checked_steps(dipole: np.ndarray, scale: float, unit: str = "e A") -> np.ndarray:
    """The steps of ``dipole`` (time, 3). A jump raises a ValueError. ``scale`` converts to e A."""
    steps = np.diff(dipole, axis=0)
    if jump := first_jump(steps if scale == 1 else steps * scale):
        index, usual = jump
        size = np.linalg.norm(steps[index])
        advice = "If separate runs were joined, split them there"
        if size * scale > _LEAST_QUANTUM:
            advice = (
                f"If it is wrapped into a periodic cell (about {size * scale:.3g} A long), give "
                "cell when reading it; if runs were joined, split them"
            )
        raise ValueError(
            f"the dipole jumps by {size:.3g} {unit} after sample {index + 1}, where "
            f"{usual / scale:.2g} is usual. {advice}"
        )
    return steps


def unwrap(dipoles: np.ndarray, quanta: np.ndarray) -> tuple[np.ndarray, int]:
    """Remove whole polarisation quanta, and count the steps that held one.

    ``dipoles`` is (replica, time, 3), and the columns of ``quanta`` ([time,] 3, 3) are the cell
    vectors times e, both in e A. A cell that does not explain the jumps is refused.
    """
    if not (np.abs(np.linalg.det(quanta)) > 1e-6).all():
        raise ValueError("the cell has no volume: give three lengths or three independent vectors")
    fractions = np.linalg.inv(quanta) @ dipoles[..., None]
    jumps = np.diff(fractions, axis=1, prepend=fractions[:, :1]).round()
    unwrapped = dipoles - (quanta @ jumps.cumsum(axis=1))[..., 0]
    had_jump = jumps.any(axis=(2, 3))[:, 1:]
    for before, after, places in zip(dipoles, unwrapped, had_jump, strict=True):
        steps = np.diff(after, axis=0)
        jump = first_jump(steps)
        if jump or _leaves_kinks(steps, places):
            index = jump[0] if jump else int(places.argmax())
            change = ", ".join(f"{part:.3g}" for part in before[index + 1] - before[index])
            raise ValueError(
                f"jumps remain after unwrapping: the step of ({change}) e A after sample "
                f"{index + 1} is not a sum of the cell's vectors. Check the cell, which is in A, "
                "and the dipole's unit"
            )
    return unwrapped, int(had_jump.sum())


def _leaves_kinks(steps: np.ndarray, had_jump: np.ndarray) -> bool:
    """Whether the unwrapped steps stand out from their neighbours, as in a slightly wrong cell."""
    kinks = ((np.diff(steps, 2, axis=0) / 2) ** 2).sum(axis=1)
    here, elsewhere = had_jump[1:-1], ~(had_jump[:-2] | had_jump[1:-1] | had_jump[2:])
    if not here.any() or elsewhere.sum() < 8:
        return False
    # The mean of few kinks scatters more, so it must be larger to count.
    chance = (3 + 25 / here.sum()) * kinks[elsewhere].mean()
    return bool(kinks[here].mean() > chance and kinks[here].sum() > _HARMFUL * (steps**2).sum())
