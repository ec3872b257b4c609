"""An infrared spectrum with less noise, from the equipartition theorem.

A short run leaves too much energy in some modes and too little in others, and a band's area errs
alike. But mass-weighted velocities p have the exact covariance kT, in any axes that follow the
molecule. With their covariance C in the run, (C / kT)^(-1/2) p has it too. The change that this
makes to the dipole's rate is a control variate: it cancels noise, and vanishes in a long run.
"""

from typing import NamedTuple

import numpy as np
import xarray as xr
from ase import units
from scipy.spatial.distance import cdist

import spectra

_PARTS = 8  # of the jackknife
_TIME_PER_ATOM = 300.0  # fs; less in all replicas together does not tell the modes apart
_LONGEST_INTERVAL = 3.5  # fs between frames, which then reach past 4000 cm^-1
_SHORT_RUN = 4000.0  # fs; a Gaussian window would use only the middle of a shorter one
_MOST_POSITIONS = 10**7  # a run with more has little noise left
_LEAST_SINE = 0.3  # of the angle between the two directions that set an atom's axes


class _Replica(NamedTuple):
    """One replica at each frame but the first and the last."""

    rate: np.ndarray  # (frame, 3): d mu / dt
    axes: np.ndarray  # (frame, atom, 3, 3): each atom's own axes, as rows
    motion: np.ndarray  # (frame, 3 atoms): p / sqrt(kT) in those axes
    vibration: np.ndarray  # the same without translation and rotation
    covariance: np.ndarray  # of the vibration, plus the projector on the rigid motions


def thermal_spectrum(run: xr.Dataset) -> xr.DataArray:
    """As `spectra.infrared`, but with less noise, for a ``run`` that began from `thermal_starts`.

    The errors come from a jackknife over the replicas. The attribute ``equipartition`` is 1, or 0
    where the plain spectrum is given instead: for a diatomic molecule; for a run with under 0.3 ps
    an atom, under three independent replicas, or over ten million stored positions; and where
    frames are over 3.5 fs apart, or dipoles were not sampled at every step.
    """
    run = run.isel(replica=run.stopped.values < 0)
    groups = np.unique(run.get("group", run.replica), return_inverse=True)[1] % _PARTS
    least = _TIME_PER_ATOM * run.sizes["atom"] / float(run.time[-1])  # replicas
    interval = run.frame_every * run.timestep
    window = "tukey" if run.time[-1] < _SHORT_RUN else "gaussian"
    if (
        len(groups) < least
        or groups.max() < 2
        or run.sizes["atom"] < 3
        or run.positions.size > 3 * _MOST_POSITIONS
        or interval > _LONGEST_INTERVAL
        or run.sample_every > 1
    ):
        return spectra.infrared(run.dipole).assign_attrs(equipartition=0)
    partners = _partners(run.positions.values[0, 0], run.numbers.values)
    replicas = [_followed(run.isel(replica=n), partners) for n in range(len(groups))]
    tensors = _polar_tensors(replicas)
    # Each conformer has its own modes. Those with too few replicas form a pool of their own, or
    # join the largest if even together they have too few.
    conformers = np.unique(run.positions.values[:, 0], axis=0, return_inverse=True)[1]
    counts = np.bincount(conformers)
    pools = np.where(counts[conformers] < least, -1, conformers)
    pools[pools < 0] = counts.argmax() if (pools < 0).sum() < least else -1

    settings = {"interval": interval, "timestep": run.timestep, "window": window}

    def spectrum_of(kept: np.ndarray) -> xr.DataArray:
        rates = []
        for pool in np.unique(pools[kept]):
            rates += _corrected([replicas[n] for n in kept[pools[kept] == pool]], tensors)
        dipole = interval * np.cumsum(rates, axis=1)
        return spectra.infrared(dipole, run.temperature, correct_difference=False, **settings)

    whole = spectrum_of(np.arange(len(groups))).assign_attrs(equipartition=1)
    return spectra.with_jackknife(
        whole, [spectrum_of(np.flatnonzero(groups != n)) for n in np.unique(groups)]
    )


def _partners(positions: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """For each atom, two near ones that set its axes. Hydrogens are avoided, since they turn."""
    distances, is_light = cdist(positions, positions), numbers == 1
    np.fill_diagonal(distances, np.inf)
    first = (distances + is_light).argmin(axis=1)
    directions = (positions - positions[:, None]) / distances[..., None]
    sines = np.cross(directions[np.arange(len(first)), first][:, None], directions)
    is_in_line = np.linalg.norm(sines, axis=-1) < _LEAST_SINE
    costs = distances + distances[first] + 3 * is_light + 100 * is_in_line
    return np.stack([first, costs.argmin(axis=1)])


def _followed(replica: xr.Dataset, partners: np.ndarray) -> _Replica:
    positions, velocities = (
        replica[name].values[1:-1].astype(float) for name in ("positions", "velocities")
    )
    # Verlet's velocities are such central differences.
    rate = np.gradient(replica.dipole.values, replica.timestep, axis=0)[:: replica.frame_every]
    along, beside = (positions[:, each] - positions for each in partners)
    normal = np.cross(along, beside + np.array([1e-9, 2e-9, 3e-9]))  # even in a straight molecule
    axes = np.stack([along, normal, np.cross(along, normal)], axis=-2)
    axes /= np.linalg.norm(axes, axis=-1, keepdims=True)
    weighted = axes * np.sqrt(replica.masses.values)[:, None, None]
    thermal = units.kB * replica.temperature * units.fs**2
    motion = (weighted @ velocities[..., None]).reshape(len(axes), -1) / thermal**0.5
    turns = np.cross((positions - positions.mean(axis=1, keepdims=True))[:, :, None], weighted)
    rigid = np.linalg.qr(np.concatenate([weighted, turns], axis=-1).reshape(len(axes), -1, 6)).Q
    vibration = motion - (rigid @ (motion[:, None] @ rigid).swapaxes(1, 2))[..., 0]
    covariance = vibration.T @ vibration + np.tensordot(rigid, rigid, ((0, 2), (0, 2)))
    return _Replica(rate[1:-1], axes, motion, vibration, covariance / len(axes))


def _polar_tensors(replicas: list[_Replica]) -> np.ndarray:
    """Each atom's d mu / dp in its own axes, by least squares. Its error leaves noise, not bias."""
    matrix, vector = 0.0, 0.0
    for each in replicas:
        motion = each.motion.reshape(len(each.axes), -1, 3)
        design = np.einsum("taix,taj->txaij", each.axes, motion).reshape(each.rate.size, -1)
        matrix, vector = matrix + design.T @ design, vector + design.T @ each.rate.ravel()
    return np.linalg.lstsq(matrix, vector, rcond=1e-8)[0].reshape(-1, 3, 3)


def _corrected(pool: list[_Replica], tensors: np.ndarray) -> list[np.ndarray]:
    """The dipole's rate in each replica, once the ``pool`` as a whole obeys equipartition."""
    values, vectors = np.linalg.eigh(np.mean([each.covariance for each in pool], axis=0))
    change = (vectors * (values.clip(1e-3) ** -0.5 - 1) @ vectors.T).reshape(len(values), -1, 3)
    response = np.einsum("aij,paj->pai", tensors, change)
    local = (np.tensordot(each.vibration, response, 1) for each in pool)
    return [
        each.rate + np.einsum("taix,tai->tx", each.axes, own)
        for each, own in zip(pool, local, strict=True)
    ]
