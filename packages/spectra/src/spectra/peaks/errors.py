"""Standard errors of the position, height, width and area of fitted bands, as arrays (band, 4).

The "parts" of a spectrum are the spectra of its replicas, or of blocks of its one trajectory.
"""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import chdtri, ndtr, stdtrit

from ..trajectories.scatter import PRIOR_FREEDOM, blurred
from . import voigt

_FEW_PARTS = 12  # with fewer parts than this, the limits on a band's errors are relaxed


def quantities(bands: np.ndarray) -> np.ndarray:
    """The position, height, width and area of each band."""
    return np.column_stack([bands[:, 1], voigt.heights(bands), voigt.widths(bands), bands[:, 0]])


def estimate(
    x: np.ndarray,
    y: np.ndarray,
    result: voigt.Fit,
    error: np.ndarray,
    parts: np.ndarray | None,
    blur: float,
) -> np.ndarray:
    """The standard errors of the fit ``result`` to y(x).

    They come from the scatter between the ``parts``, or else from the spectrum's standard
    ``error``. They are never less than the errors that the fit's residual implies.
    """
    response = linear_response(result, parts is not None)
    misfit = from_residual(x, result, response)
    if parts is None:
        sampling = from_error_band(x, result.bands, response, error)
    else:
        response = blurred_response(x, result.bands, blur) if blur else response
        sampling = from_parts(result.bands, response, parts)
        # A profile can fit a spike on a noisy band, an error that the linear response misses. It is
        # estimated by the change that smoothing the spectrum would make to the fit.
        width = max(blur, float(np.median(voigt.widths(result.bands))))
        shift = blurred_response(x, result.bands, width) @ blurred(x, result.residual, width)
        if blur:  # the blocks are another estimate of the same spectrum, and may disagree with it
            shift = np.hypot(shift, response @ (parts.mean(axis=0) - blurred(x, y, blur)))
        # At the full resolution, the scatter of the height, width and area already includes most of
        # that shift.
        added = np.array([True, *[bool(blur)] * 3])
        sampling = np.where(added, np.hypot(sampling, shift), np.maximum(sampling, np.abs(shift)))
    return np.maximum(misfit, sampling)


def unresolved(
    bands: np.ndarray, errors: np.ndarray, at_maximum: np.ndarray, parts: int
) -> np.ndarray:
    """Which bands to drop, as they are not resolved from the noise or from their neighbours.

    A band ``at_maximum`` is already known to stand above the noise. With few ``parts`` the size of
    such a band is poorly determined, so it is allowed a larger error. Among overlapping bands only
    the worst is dropped, since the others may then be resolved.
    """
    position, height, width, area = quantities(bands).T
    alone = height > 0.75 * voigt.total(position, bands)
    limits = np.column_stack([width / 2, height / 2.5, width, np.where(alone, area, area / 2.5)])
    if parts:
        limits[at_maximum, 1] *= np.sqrt(max(1.0, 30 / parts))
        limits[at_maximum, 1:] *= max(1.0, _FEW_PARTS / parts)
    evident = (errors[:, 3] < area / 2.5) | ((height > 0.1) & (0 < parts < _FEW_PARTS))
    limits[at_maximum & alone & evident] = np.inf
    doubt = (errors / limits.clip(min=1e-100)).max(axis=1)
    near = np.abs(position[:, None] - position) <= (width[:, None] + width) / 2
    return (doubt > 1) & (doubt >= (near * doubt).max(axis=1))


def merge_split_lines(
    bands: np.ndarray, errors: np.ndarray, closest: float
) -> tuple[np.ndarray, np.ndarray]:
    """Merge bands less than ``closest`` apart, since maximum entropy can split a single line."""
    order = np.argsort(bands[:, 1])
    groups = np.split(order, 1 + np.flatnonzero(np.diff(bands[order, 1]) >= closest))
    if len(groups) >= len(bands):
        return bands, errors
    merged, spreads = np.empty((2, len(groups), 4))
    for band, spread, group in zip(merged, spreads, groups, strict=True):
        weights = bands[group, 0] / bands[group, 0].sum()
        band[:] = weights @ bands[group]
        variance = weights @ (bands[group, 1] - band[1]) ** 2
        band[0], band[2] = bands[group, 0].sum(), band[2] + variance
        spread[:] = np.hypot(errors[group].max(axis=0), np.sqrt(variance) * np.array([1, 0, 1, 0]))
        spread[3] = errors[group, 3].sum()
    return merged, spreads


def _pseudo_inverse(jacobian: np.ndarray) -> np.ndarray:
    """The pseudo-inverse of a Jacobian, computed with its columns scaled to unit length."""
    norm = np.linalg.norm(jacobian, axis=0)
    norm[norm < 1e-100] = np.inf  # a parameter that has no effect has no response
    return np.linalg.pinv(jacobian / norm, rtol=1e-10) / norm[:, None]


def _in_quantities(bands: np.ndarray, response: np.ndarray) -> np.ndarray:
    """Convert the response of the bands' parameters to that of position, height, width and area."""
    steps = 1e-6 * np.abs(bands) + 1e-9
    slopes = [
        (quantities(bands + steps * axis) - quantities(bands)) / (steps @ axis)[:, None]
        for axis in np.eye(4)
    ]
    return np.einsum("pbq,bpx->bqx", np.array(slopes), response)


def linear_response(result: voigt.Fit, hold: bool) -> np.ndarray:
    """The linear response of each quantity to the spectrum's value at each point: (band, 4, x).

    With ``hold``, a band whose Lorentzian width is at its bound of zero stays a Gaussian.
    """
    bands, jacobian = result.bands, result.jacobian.copy()
    if hold:
        jacobian[:, 3 + 4 * np.flatnonzero(bands[:, 3] < 1e-3 * voigt.widths(bands))] = 0
    rows = _pseudo_inverse(jacobian)[: bands.size]
    return _in_quantities(bands, rows.reshape(len(bands), 4, len(result.residual)))


def blurred_response(x: np.ndarray, bands: np.ndarray, blur: float) -> np.ndarray:
    """The response to a spectrum whose lines are broader by ``blur``, where bands may merge.

    Each band is fitted alone, to its share of the change, since a joint fit is ill-conditioned.
    """
    broad = bands + np.array([0, 0, (blur / voigt.GAUSSIAN_FWHM) ** 2, 0])
    jacobians = voigt.profiles(x, broad)
    curves = broad[:, :1] * jacobians[:, 0]
    shares = curves / curves.sum(axis=0).clip(min=1e-300)
    response = np.array([_pseudo_inverse(jacobian.T) for jacobian in jacobians]) * shares[:, None]
    sharper = voigt.heights(bands) / voigt.heights(broad).clip(min=1e-300)
    response = _in_quantities(broad, response)
    response[:, 1] *= sharper[:, None]
    return response


def from_residual(x: np.ndarray, result: voigt.Fit, response: np.ndarray) -> np.ndarray:
    """Errors that treat the fit's residual as noise (a sandwich estimate).

    The noise may vary in size along the spectrum, and be correlated between neighbouring points.
    """
    r = result.residual
    correlation = np.array([r[k:] @ r[: len(r) - k] for k in range(min(len(r) // 4, 200) + 1)])
    lasting = np.cumprod(correlation > 0.1 * correlation[0], dtype=bool)
    length = max(1.0, 2 * correlation[lasting].sum() / (correlation[0] or 1.0) - 1)
    points = np.median(voigt.widths(result.bands)) / np.median(np.diff(x))
    variance = gaussian_filter1d(r**2, max(points, 10.0)) * length
    variance *= len(x) / max(1, len(x) - result.jacobian.shape[1])
    return np.sqrt(response**2 @ variance)


def from_parts(bands: np.ndarray, response: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """Errors from the spread between the spectra ``parts`` (part, x) of replicas or blocks.

    This is the jackknife, with each refit replaced by the fit's linear response. A few parts
    often agree by chance, so each band's variance is shrunk towards that of the other bands, and
    the error is widened by Student's t factor.
    """
    count, values = len(parts), quantities(bands).clip(min=1e-30)
    changes = response @ (parts - parts.mean(axis=0)).T  # (band, 4, part)
    # Leaving out a part that holds much of a band has a larger effect on its position and width.
    share = ((1 + changes[:, 3] / values[:, [3]]) / count).clip(0, max(0.7, 1 / count))
    changes[:, [0, 2]] *= ((1 - 1 / count) / (1 - share))[:, None]
    sizes = values[:, [2, 1, 2, 3]]
    variance = changes.var(axis=-1, ddof=1) / count / sizes**2
    own, prior = count - 1, min(PRIOR_FREEDOM, (count - 1) * (len(bands) - 1))
    typical = np.median(variance, axis=0) * own / chdtri(own, 0.5)  # from a median to a mean
    moderated = (own * variance + prior * typical) / (own + prior)
    # The shrunken variance must stay within the 99% confidence limit of the band's own.
    moderated = np.minimum(moderated, variance * own / chdtri(own, 0.99))
    return student_factor(own + prior) * sizes * np.sqrt(np.maximum(variance, moderated))


def student_factor(freedom: int) -> float:
    """The widening that lets two errors cover 95%, if their variance is itself an estimate."""
    return min(float(stdtrit(freedom, ndtr(2.0))) / 2, 2.0)


def from_error_band(
    x: np.ndarray, bands: np.ndarray, response: np.ndarray, error: np.ndarray
) -> np.ndarray:
    """Errors from the standard error at each point, whose correlations are unknown.

    They allow for the two worst ordinary cases: that a band rises and falls as a whole, and that
    its flanks move against each other.
    """
    shapes = voigt.profiles(x, bands)[:, 0]
    relative = shapes @ error / (shapes @ voigt.total(x, bands)).clip(min=1e-300)
    errors = quantities(bands) * relative[:, None]
    errors[:, 0] = np.abs(response[:, 0]) @ error
    return errors
