"""Spherical harmonics and tensor products in e3nn's basis, as small matrix products."""

from collections.abc import Mapping
from math import pi, sqrt

import torch
from torch import Tensor, nn

import gto_basis


def e3nn_tables() -> dict[str, Tensor]:
    """The constant tables of a `Sphere`, computed with e3nn.

    A model stores these tables, because its weights are valid only in the conventions that it was
    trained with. Loading a model then does not need e3nn, which is slow to import.
    """
    from e3nn import o3
    from scipy.integrate import lebedev_rule

    nodes, weights = (torch.tensor(array, device="cpu") for array in lebedev_rule(7))
    with torch.device("cpu"):
        values = o3.spherical_harmonics([0, 1, 2, 3], nodes.T, True, normalization="component")
        tables = {
            "to_grid": values[:, :9].contiguous(),
            "from_grid": (values.T * weights / (12 * pi)).contiguous(),  # keeps products near 1
            "to_pyscf": torch.block_diag(*(gto_basis.e3nn_to_pyscf(l) for l in range(4))),
        }
        for l in (2, 3):
            coupling = o3.wigner_3j(l - 1, 1, l, dtype=torch.float64).flatten(0, 1)
            raised = torch.kron(values[0, (l - 1) ** 2 : l * l], values[0, 1:4]) @ coupling
            tables[f"raise_{l}"] = (
                coupling * (2 * l + 1) / (raised @ values[0, l * l :][: 2 * l + 1])
            )
    return tables


class Sphere(nn.Module):
    """Equivariant operations that have no weights."""

    to_grid: Tensor
    from_grid: Tensor
    to_pyscf: Tensor
    raise_2: Tensor
    raise_3: Tensor

    def __init__(self, tables: Mapping[str, Tensor]) -> None:
        super().__init__()
        names = ("to_grid", "from_grid", "to_pyscf", "raise_2", "raise_3")
        self.tables = {name: tables[name] for name in names}  # kept unrounded, for saving
        for name, table in self.tables.items():
            self.register_buffer(name, table.clone(), persistent=False)

    def harmonics(self, directions: Tensor) -> Tensor:
        """Y_0, Y_1 and Y_2 of unit vectors [..., 3], with components of size 1: [..., 9]."""
        first = sqrt(3) * directions
        second = (first[..., None] * first[..., None, :]).flatten(-2) @ self.raise_2
        return torch.cat([torch.ones_like(first[..., :1]), first, second], dim=-1)

    def third_harmonics(self, harmonics: Tensor) -> Tensor:
        """Y_3 [..., 7] from the result of `harmonics`."""
        return (harmonics[..., 4:, None] * harmonics[..., None, 1:4]).flatten(-2) @ self.raise_3

    def product(self, left: Tensor, right: Tensor, lmax: int = 2) -> Tensor:
        """The Gaunt tensor product of two features, channel by channel, up to degree 3.

        It is a third of the pointwise product of the two functions on the sphere. The 26-point
        Lebedev rule is exact for it, and far cheaper than summing over Clebsch-Gordan paths.
        """
        if lmax == 0:
            return (left * right).sum(dim=0, keepdim=True) / 3
        on_grid = (self.to_grid @ left.flatten(1)) * (self.to_grid @ right.flatten(1))
        return (self.from_grid[: (lmax + 1) ** 2] @ on_grid).unflatten(1, left.shape[1:])
