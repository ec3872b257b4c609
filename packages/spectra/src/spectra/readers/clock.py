"""The spacing of a column of times, which a program may have rounded as it printed them."""

import numpy as np

_SLACK = 0.26  # how far a time may lie from its evenly spaced value, as a fraction of the spacing
_MOST_DIGITS = 12


def even_spacing(times: np.ndarray, unit: str = "fs", expected: float | None = None) -> float:
    """The spacing of ``times``, which may carry the rounding of a printed or float32 column."""
    if not np.isfinite(times).all():
        raise ValueError("the times hold NaN or infinity")
    steps = np.diff(times)
    spacing = (times[-1] - times[0]) / len(steps)
    if np.ptp(steps) < 1e-6 * spacing:
        return float(spacing)
    if rounded := rounded_spacing(times, expected):
        return rounded
    usual = np.median(steps)
    odd = (steps <= 0) | (np.abs(steps - usual) > _SLACK * usual)
    if odd.any():
        i = int(odd.argmax())
        if is_coarse(times):
            # Rounding makes steps of two sizes, so only a larger or a negative one is at fault.
            i = int(np.abs((steps - spacing) / rounding(times)[1:]).argmax())
            raise ValueError(
                f"the times have a gap, perhaps after {times[i]:.10g} {unit}, or too few digits to "
                "show their spacing. Use a part with no gap, or give interval"
            )
        raise ValueError(
            f"uneven or repeated times: {times[i]:.10g} is followed by {times[i + 1]:.10g} {unit} "
            f"at sample {i + 2}, where the usual spacing is {usual:.6g}. "
            "Use a part that is evenly spaced"
        )
    drift = np.abs(np.cumsum(steps - spacing))
    if drift.max() > _SLACK * spacing:
        raise ValueError(
            f"uneven times: the spacing changes near {times[drift.argmax() + 1]:.10g} {unit}. "
            "Use a part that is evenly spaced"
        )
    return float(spacing)


def is_coarse(times: np.ndarray) -> bool:
    """Whether so many times repeat that rounding must be the cause, rather than restarts."""
    return bool((np.diff(times) == 0).sum() > max(3, 0.02 * len(times)))


def rounding(times: np.ndarray) -> np.ndarray:
    """The step to which each time seems to be rounded, by its format or by float32."""
    size = np.abs(times)
    decade = 10 ** np.floor(np.log10(np.where(size > 0, size, size.max() or 1.0)))
    some = slice(None, None, 1 + len(times) // 5000)
    sample, scale = (np.append(each[some], each[-200:]) for each in (times, decade))

    def last_place(values: np.ndarray) -> float:
        places = 10.0 ** -np.arange(_MOST_DIGITS)
        whole = (np.abs(values / p - np.rint(values / p)).max() < 1e-4 for p in places)
        return next((p for p, fits in zip(places, whole, strict=True) if fits), 0.0)

    printed = np.maximum(last_place(sample), last_place(sample / scale) * decade * (size > 0))
    # Programs such as GROMACS hold the time in float32 before they print it.
    single = np.spacing(size.clip(max=1e38).astype(np.float32))
    exact = np.abs(times - times.clip(-1e38, 1e38).astype(np.float32)) <= 0.51 * printed
    return printed + single * exact.all()


def rounded_spacing(times: np.ndarray, expected: float | None = None) -> float | None:
    """The spacing of an even series that rounds to ``times``, or None if there is none.

    GROMACS prints six digits, so after 100 ps it gives samples 0.5 fs apart the same time. Of the
    spacings that fit, this returns ``expected``, or else the one with the fewest digits.
    """
    steps = np.diff(times)
    if not np.isfinite(times).all() or (steps < 0).any():
        return None
    quantum, elapsed, index = rounding(times), times - times[0], np.arange(len(times))
    mean = elapsed[-1] / len(steps)
    # A few odd steps among times rounded to about one spacing are gaps or repeated rows.
    odd = (np.abs(steps - np.median(steps)) > _SLACK * mean).sum()
    if 0 < odd < max(4, 0.02 * len(steps)) and quantum.max() < 1.3 * mean:
        return None
    early, late = elapsed - 0.50001 * quantum, elapsed + 0.50001 * quantum

    def excess(spacing: float) -> tuple[float, bool]:
        """How far a line of this slope must miss the rounded times, and whether it is too steep."""
        below, above = early - spacing * index, late - spacing * index
        i, j = below.argmax(), above.argmin()
        return below[i] - above[j], bool(j > i)

    if expected and excess(expected)[0] <= 0:
        return expected
    low, high = early[-1] - late[0], late[-1] - early[0]
    low, high = low / len(steps), high / len(steps)
    for _ in range(40):
        miss, too_steep = excess(spacing := (low + high) / 2)
        if miss <= 0:
            break
        low, high = (low, spacing) if too_steep else (spacing, high)
    else:
        return None
    if spacing <= 0 or min(excess(spacing * factor)[0] for factor in (0.97, 1.03)) <= 0:
        return None  # the printed time changes too seldom to determine the spacing
    shortened = (float(f"{spacing:.{digits}g}") for digits in range(1, _MOST_DIGITS))
    return next((value for value in shortened if excess(value)[0] <= 0), float(spacing))
