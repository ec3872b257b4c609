"""A functional for densities that depend only on the distance r from a centre.

A kernel of degree l turns the Fourier transform of such a density into the weighted density
n(r) = i^l / (2 pi^2) integral k^2 w(k) rho(k) j_l(k r) dk, with the spherical Bessel function j_l.
The free energy is invariant under rotations, so n is needed only along the z axis.
"""

import math

import numpy as np
import torch
from numpy.polynomial import legendre
from scipy.special import spherical_jn
from torch import Tensor

from ..functionals.base import Functional

_DEGREES = 4  # kernels have spherical harmonics of degree 0 to 3
_STEP = 0.8  # as a fraction of the widest spacing that holds the kernels


class SphericalFunctional:
    """F_exc / T of a density on shells at ``radii``, which becomes ``bulk`` beyond ``reach``.

    ``volumes`` are the shells' volumes. The ``fluid`` must be pure and of the two-grid form.
    """

    def __init__(self, fluid: Functional, temperature: float, bulk: float, reach: float) -> None:
        if fluid.band is None:
            raise ValueError(
                f"the model {fluid.name} is defined on cubic voxels, and cannot describe a sphere: "
                "use ljts or a model from `cdft learn`"
            )
        self.fluid, self.bulk, self.step = fluid, bulk, _STEP * math.pi / fluid.band
        self.radii = self.step * (np.arange(math.ceil(reach / self.step)) + 0.5)
        self.volumes = 4 * math.pi * self.radii**2 * self.step
        self._state = fluid.tensor([temperature]), fluid.spacing(self.step)
        self._uniform = bulk * self._spectra(np.zeros((3, 1))).real
        self._active, self._kernels = self._matrices()
        self._phi, self._slopes = self._local(self._uniform)

    def evaluate(self, density: np.ndarray) -> tuple[float, np.ndarray]:
        """F_exc / T minus its tangent at the bulk fluid, and c1 minus its value in that fluid."""
        weighted = self._weighted(density)
        phi, slopes = self._local(weighted)
        tangent = self._phi + (self._slopes * (weighted - self._uniform)).sum(0)
        pull = self.volumes * (slopes - self._slopes)[self._active]
        direct = -np.einsum("mr,mrs->s", pull, self._kernels) / self.volumes
        return float(self.volumes @ (phi - tangent)), direct

    def hessian(self, density: np.ndarray) -> np.ndarray:
        """The second derivatives of F_exc / T in the densities of the shells."""
        count, rows = len(self._active), len(self._uniform)
        weighted = np.tile(self._weighted(density), count)
        directions = np.eye(rows)[:, self._active].repeat(len(density), axis=1)
        tensors = self.fluid.tensor(weighted), self.fluid.tensor(directions)
        local = self.fluid.local_curvature(*tensors, *self._state).numpy(force=True)
        local = local[self._active].reshape(count, count, -1) * self.volumes
        applied = local.transpose(2, 0, 1) @ self._kernels.swapaxes(0, 1)
        return np.tensordot(self._kernels, applied, ((1, 0), (0, 1)))

    def _weighted(self, density: np.ndarray) -> np.ndarray:
        weighted = self._uniform.repeat(len(density), axis=1)
        weighted[self._active] += self._kernels @ (density - self.bulk)
        return weighted

    def _local(self, weighted: np.ndarray) -> list[np.ndarray]:
        results = self.fluid.local_slopes(self.fluid.tensor(weighted), *self._state)
        return [each.numpy(force=True) for each in results]

    def _spectra(self, waves: np.ndarray) -> np.ndarray:
        with torch.no_grad():
            spectra: Tensor = self.fluid.spectra_at(self.fluid.tensor(waves), self.step)
        return spectra[0].numpy(force=True)

    def _matrices(self) -> tuple[np.ndarray, np.ndarray]:
        """The weighted densities that symmetry allows, and each one's matrix (r, r') on rho."""
        count = len(self.radii)
        spacing = math.pi / (count * self.step)
        k = spacing * (np.arange(count) + 0.5)
        # The mean of each kernel around the z axis, as a series of Legendre polynomials.
        cosines, weights = legendre.leggauss(_DEGREES)
        ring = np.sqrt(1 - cosines[:, None] ** 2) * np.exp(2j * math.pi * np.arange(4) / 4)
        directions = np.stack(np.broadcast_arrays(ring.real, ring.imag, cosines[:, None]))
        spectra = self._spectra((directions[..., None] * k).reshape(3, -1))
        means = spectra.reshape(-1, *ring.shape, count).mean(2)
        degrees = np.arange(_DEGREES)
        projection = legendre.legvander(cosines, _DEGREES - 1) * weights[:, None] * (degrees + 0.5)
        series = np.einsum("mck,cl->mlk", means, projection * 1j**degrees).real
        active = np.flatnonzero(abs(series).max((1, 2)) > 1e-9)
        bessel = spherical_jn(degrees[:, None, None], np.outer(self.radii, k))
        inverse = np.einsum("mlk,lrk->mrk", series[active], bessel) * k**2 * spacing
        return active, inverse @ (bessel[0].T * self.volumes) / (2 * math.pi**2)
