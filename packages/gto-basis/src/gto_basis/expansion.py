"""Linear expansions in Gaussian functions, and their moments."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import gamma, isqrt, pi, sqrt

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .coulomb import FAR, boys
from .field import Field
from .gaussians import box_distances, corners, cutoff_radius, gaussians
from .harmonics import (
    constant,
    degrees,
    derivatives,
    monomials,
    powers,
    solid_harmonics,
    to_monomials,
)
from .recentring import can_recentre, recentred_sum
from .tensors import as_floats
from .voxels import Site


@dataclass(frozen=True, eq=False)
class Expansion(Field):
    """f(r) = sum over sites s, exponents k and (l, m) of c[s, k, lm] exp(-a[s, k] d^2) S_lm(d).

    Here d = r - R_s and S_lm = d^l Y_lm, in PySCF's order. All degrees at a site share its
    exponents; a zero coefficient leaves a function out. `Basis.expansion` builds this form from
    normalised or contracted shells. Everything is differentiable in all three tensors. The centres
    set the precision. Single-precision coefficients with double-precision centres give a faster,
    less accurate sum.

    Attributes:
        centres: R, [sites, 3], in bohr.
        exponents: a, [sites, k], in bohr^-2.
        coefficients: c, [sites, k, (lmax + 1)^2].
    """

    centres: Tensor
    exponents: Tensor
    coefficients: Tensor

    def __post_init__(self) -> None:
        for name in ("centres", "exponents", "coefficients"):
            if not isinstance(values := getattr(self, name), Tensor):
                like = None if name == "centres" else self.centres
                object.__setattr__(self, name, as_floats(values, like))
        shapes = [list(tensor.shape) for tensor in self._tensors]
        if [len(shape) for shape in shapes] == [2, 2, 3]:
            sites, k = shapes[1]
            if shapes[0] == [sites, 3] and shapes[2] == [sites, k, (self.lmax + 1) ** 2]:
                return
        raise ValueError(
            "centres, exponents and coefficients must be shapes [sites, 3], [sites, k] and "
            f"[sites, k, (lmax + 1)^2], got {shapes[0]}, {shapes[1]} and {shapes[2]}"
        )

    @property
    def lmax(self) -> int:
        return isqrt(self.coefficients.shape[2]) - 1

    def site_charges(self) -> Tensor:
        """The integral of each site's part of f: [sites]."""
        volumes = (pi / self.exponents) ** 1.5
        return (self.coefficients[..., 0] * volumes).sum(dim=1) / sqrt(4 * pi)

    def site_dipoles(self) -> Tensor:
        """The integral of r times each site's part of f, about the origin: [sites, 3]."""
        dipoles = self.site_charges()[:, None] * self.centres
        if self.lmax == 0:
            return dipoles
        moments = (pi / self.exponents) ** 2.5 * (sqrt(3 / (4 * pi)) / (2 * pi))
        return dipoles + (self.coefficients[..., 1:4] * moments[..., None]).sum(dim=1)

    def charge(self) -> Tensor:
        """The integral of f. Electrons count as positive."""
        return self.site_charges().sum()

    def dipole(self) -> Tensor:
        """The integral of r f: [3]. A molecule's dipole is that of its nuclei minus this."""
        return self.site_dipoles().sum(dim=0)

    def quadrupole(self, origin: Tensor | ArrayLike = (0.0, 0.0, 0.0)) -> Tensor:
        """The integral of (3 r r - r^2) f / 2, with r measured from ``origin``: [3, 3]."""
        arms, charges = self.centres - as_floats(origin, self.centres), self.site_charges()[:, None]
        mixed = arms.T @ (self.site_dipoles() - charges * (self.centres - arms / 2))
        second, unit = mixed + mixed.T, constant(np.eye(3), self.centres)
        if self.lmax > 1:
            # Each harmonic of degree 2 is a quadratic form d A d. Polarisation gives its matrix A.
            sums, gaps = (solid_harmonics(unit[:, None] + n * unit, 2)[..., 4:] for n in (1, -1))
            radial = 4 * pi / 15 * gamma(3.5) * self.exponents[..., None] ** -3.5
            weights = (radial * self.coefficients[..., 4:9]).sum(dim=(0, 1))
            second = second + (sums - gaps) / 4 @ weights.to(unit)
        return (3 * second - second.trace() * unit) / 2

    def blurred(self, exponent: float) -> "Expansion":
        """f convolved with exp(-exponent r^2), which is again an expansion."""
        sums, l = (self.exponents + exponent)[..., None], constant(degrees(self.lmax), self.centres)
        coefficients = self.coefficients * (pi / sums) ** 1.5 * (exponent / sums) ** l
        return Expansion(self.centres, self.exponents * exponent / sums[..., 0], coefficients)

    def site_values(self, points: Tensor | ArrayLike) -> Tensor:
        """Each site's part of f at its own ``points`` [sites, n, 3]: [sites, n].

        No Gaussian is skipped and the points are not tiled, which suits batches of molecules with
        few points each.
        """
        offsets = as_floats(points, self.centres).mT.contiguous() - self.centres[..., None]
        return self._sum(offsets, self.exponents, self.coefficients, gradient=False)[:, 0]

    @property
    def _tensors(self) -> tuple[Tensor, ...]:
        return self.centres, self.exponents, self.coefficients

    @cached_property
    def _radii(self) -> Tensor:
        """The radius beyond which each Gaussian is negligible: [sites, k]."""
        if not all(tensor.detach().isfinite().all() for tensor in self._tensors):
            raise ValueError("centres, exponents and coefficients must be finite")
        if not (self.exponents > 0).all():
            raise ValueError("exponents must be positive")
        l = self.centres.new_tensor(degrees(self.lmax))
        return cutoff_radius(self.exponents[..., None], self.coefficients, l).amax(dim=2)

    def _tile(self, points: Tensor, gradient: bool) -> Tensor:
        low, high = corners(points)
        reaches = box_distances(self.centres, low, high)[:, None] <= self._radii
        if can_recentre(low, high, self.lmax):
            site, k = reaches.nonzero().unbind(dim=1)
            middle = (low + high) / 2
            weights = self.coefficients[site, k].to(points) @ points.new_tensor(
                to_monomials(self.lmax)
            )
            gaussians_ = self.centres[site] - middle, self.exponents[site, k], weights
            return recentred_sum(
                points - middle[:, None], *gaussians_, self.lmax, self.coefficients.dtype, gradient
            )
        near = reaches.any(dim=1).nonzero()[:, 0]
        like, used = self.coefficients, reaches.any(dim=0)
        offsets = (points - self.centres[near, :, None]).to(like)
        parts = self._sum(
            offsets, self.exponents[near][:, used].to(like), like[near][:, used], gradient
        )
        return parts.sum(dim=0).to(points)

    def _potential(self, points: Tensor) -> Tensor:
        """The potential of exp(-a d^2) S_lm is 2 pi / a F_l(a d^2) S_lm, with the Boys function F.

        The Gaussians that are far from all the points are summed into one multipole for each site.
        """
        gap, like = box_distances(self.centres, *corners(points)), self.coefficients
        near = self.exponents.detach() * gap[:, None] ** 2 < FAR
        offsets = (points - self.centres[..., None]).to(like)
        squares = (offsets * offsets).sum(dim=1, keepdim=True)
        harmonics = constant(to_monomials(self.lmax), like) @ monomials(offsets, self.lmax)
        weights, inverse = (
            2 * pi * like / self.exponents[..., None],
            squares.clamp_min(1e-3).rsqrt(),
        )
        site, k = near.nonzero().unbind(dim=1)
        close = boys(self.exponents[site, k, None].to(like) * squares[site, 0], self.lmax)
        total = points.new_zeros(points.shape[1])
        for l, values in enumerate(close):
            own = slice(l * l, (l + 1) ** 2)
            far = gamma(l + 0.5) / 2 * self.exponents ** -(l + 0.5) * ~near
            moments = (weights[..., own] * far[..., None]).sum(dim=1, keepdim=True).to(like)
            total = total + (moments @ harmonics[:, own] * inverse ** (2 * l + 1)).sum(dim=(0, 1))
            angular = weights[site, k, None, own].to(like) @ harmonics[site, own]
            total = total + (angular[:, 0] * values).sum(dim=0)
        return total

    def _sites(self) -> Iterator[Site]:
        centres, exponents, coefficients = (t.double().numpy(force=True) for t in self._tensors)
        own = np.array(powers(self.lmax))
        tiled = np.tile(own, (exponents.shape[1], 1))
        for centre, a, weights in zip(centres, exponents, coefficients, strict=True):
            yield Site(
                centre, a.repeat(len(own)), tiled, (weights @ to_monomials(self.lmax)).ravel()
            )

    def _sum(self, offsets: Tensor, exponents: Tensor, weights: Tensor, gradient: bool) -> Tensor:
        """Each site's value and, if asked, gradient at ``offsets`` from it: [sites, 1 or 4, n]."""
        weights = (weights.to(offsets) @ constant(to_monomials(self.lmax), offsets)).mT
        radial, terms = gaussians(offsets, exponents), monomials(offsets, self.lmax)
        amplitudes = weights @ radial
        values = (amplitudes * terms).sum(dim=1, keepdim=True)
        if not gradient:
            return values
        slopes = offsets.new_tensor(derivatives(self.lmax))
        angular = torch.stack([(amplitudes * (slope @ terms)).sum(dim=1) for slope in slopes], 1)
        decay = (((weights * exponents[:, None]) @ radial) * terms).sum(dim=1, keepdim=True)
        return torch.cat([values, angular - 2 * offsets * decay], dim=1)
