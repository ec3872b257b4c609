"""Moments whose kernels are learned radial functions times spherical harmonics."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from .correlation import correlate
from .lattice import unambiguous_modes, wavevectors
from .radial import RadialBasis

_DEFAULT_BASIS = RadialBasis()


def solid_harmonics(degree: int, x: Tensor, y: Tensor, z: Tensor) -> list[Tensor]:
    """The 2 l + 1 real solid harmonics, scaled so that their squares sum to r^(2 l)."""
    if degree < 2:
        return [x, y, z] if degree else [torch.ones_like(x)]
    xx, yy, zz, root = x * x, y * y, z * z, 3**0.5
    if degree == 2:
        return [root / 2 * (xx - yy), zz - (xx + yy) / 2, root * x * y, root * y * z, root * z * x]
    tilted, twisted = (3 / 8) ** 0.5 * (4 * zz - xx - yy), (5 / 8) ** 0.5
    return [
        *(z * (zz - 1.5 * (xx + yy)), x * tilted, y * tilted),
        *(15**0.5 / 2 * z * (xx - yy), 15**0.5 * x * y * z),
        *(twisted * x * (xx - 3 * yy), twisted * y * (3 * xx - yy)),
    ]


class SphericalMoments(nn.Module):
    """The moments ``A[l, c, m](r) = integral field(r + q) R[l, c](|q|) Y[l, m](q) dq``.

    ``channels[l]`` counts the radial functions R of degree l. Each is a fixed start, plus a learned
    sum of the shells of the ``basis``, which begins at zero. By default the starts are shells
    spread over the basis's radii; ``starts`` may give their tables instead, one array (channels,
    knots) for each degree. The ``weights`` of the shells are multiplied by ``gain``, so that
    they can share a learning rate with a network. Learning leaves the integral of a scalar kernel
    unchanged.
    """

    starts: Tensor
    shells: Tensor
    phases: Tensor

    def __init__(
        self,
        channels: Sequence[int] = (4, 2, 1),
        basis: RadialBasis = _DEFAULT_BASIS,
        starts: Sequence[np.ndarray] | None = None,
        *,
        gain: float = 0.2,
        device: torch.device | str | None = None,
    ) -> None:
        super().__init__()
        if not channels or min(channels) < 1:
            raise ValueError(f"each degree needs 1 or more radial channels, got {channels}")
        self.channels, self.basis = list(channels), basis
        if starts is None:
            radii = (np.linspace(0, max(basis.radii), n + 2)[1:-1] for n in channels)
            starts = [basis.shells(degree, each) for degree, each in enumerate(radii)]
        if [each.shape for each in starts] != [(n, len(basis.wavenumbers)) for n in channels]:
            raise ValueError(f"the starts must be a table for each of the channels {channels}")
        shells = gain * np.array([basis.shells(degree) for degree in range(len(channels))])
        shells[0] -= shells[0].mean(axis=0)
        # The tables stay in double precision until the module is cast, so casting loses nothing.
        degrees = [d for d, n in enumerate(channels) for _ in range(n * (2 * d + 1))]
        phases = np.array([[1.0, 0, -1, 0], [0, 1, 0, -1]])[:, degrees, None]  # of i^l
        buffers = {"starts": np.concatenate(starts), "shells": shells, "phases": phases}
        for name, tables in buffers.items():
            self.register_buffer(name, torch.tensor(tables, device=device), persistent=False)
        self.weights = nn.Parameter(torch.zeros(sum(channels), len(basis.radii), device=device))

    @property
    def count(self) -> int:
        """The number of moments. They are ordered by degree, then channel, then component."""
        return self.phases.shape[1]

    def spectra(self, waves: Tensor) -> Tensor:
        """The kernels' Fourier transforms (moments, ...) at the wavevectors ``waves`` (3, ...)."""
        shells, last = self.shells.to(waves.dtype), self.starts.shape[1] - 1
        learned = map(torch.mm, self.weights.to(waves.dtype).split(self.channels), shells)
        tables = self.starts.to(waves.dtype) + torch.cat(list(learned))
        flat = waves.flatten(1)
        place = (flat.square().sum(0) * (last / self.basis.band**2)).clamp(max=last)
        left = place.long().clamp(max=last - 1)
        radial = tables.index_select(1, left).lerp(tables.index_select(1, left + 1), place - left)
        rows = [
            (own[:, None] * torch.stack(solid_harmonics(degree, *flat))).flatten(0, 1)
            for degree, own in enumerate(radial.split(self.channels))
        ]
        values, (real, imaginary) = torch.cat(rows), self.phases.to(waves.dtype)
        return torch.complex(values * real, values * imaginary).unflatten(1, waves.shape[1:])

    def spectra_on(self, cell: Tensor, shape: Sequence[int]) -> Tensor:
        """The spectra for `correlate` on a grid. The rows of ``cell`` are the lattice vectors."""
        beyond_band = 2 * self.basis.band * (1 - unambiguous_modes(shape, cell))
        waves = wavevectors(cell, shape)
        return self.spectra(torch.where(beyond_band > 0, beyond_band, waves))

    def forward(self, field: Tensor, cell: Tensor) -> Tensor:
        """The moments (..., moments, x, y, z) of a periodic ``field`` (..., x, y, z)."""
        if field.ndim < 3 or not field.is_floating_point():
            raise ValueError(
                "the field must be floats of shape [..., x, y, z], "
                f"got {field.dtype} of shape {list(field.shape)}"
            )
        return correlate(field, self.spectra_on(cell.to(field), field.shape[-3:]))
