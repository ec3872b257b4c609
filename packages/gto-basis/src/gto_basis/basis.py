"""Atom-centred basis sets, contracted or not, with functions in PySCF's order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import gamma, sqrt
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from .expansion import Expansion
from .tensors import as_floats


@dataclass(frozen=True)
class Shell:
    """The 2l + 1 functions S_lm(r) sum_k coefficients[k] exp(-exponents[k] r^2), r in bohr."""

    l: int
    exponents: Sequence[float]
    coefficients: Sequence[float]

    def __post_init__(self) -> None:
        if self.l < 0 or not 0 < len(self.exponents) == len(self.coefficients):
            raise ValueError("a shell needs l >= 0, and one coefficient for each exponent")
        if not all(exponent > 0 for exponent in self.exponents):
            raise ValueError(f"exponents must be positive, got {self.exponents}")
        for name in ("exponents", "coefficients"):  # arrays would not compare or store as JSON
            object.__setattr__(self, name, [float(each) for each in getattr(self, name)])

    @classmethod
    def normalised(
        cls, l: int, exponents: Sequence[float], contraction: Sequence[float] = (1.0,)
    ) -> Self:
        """The shell of unit L2 norm, from a ``contraction`` of normalised primitives."""
        cls(l, exponents, contraction)
        a = np.asarray(exponents, dtype=float)
        overlap = gamma(l + 1.5) / (2 * np.add.outer(a, a) ** (l + 1.5))
        weights = np.asarray(contraction) / np.sqrt(overlap.diagonal())
        return cls(l, a.tolist(), (weights / sqrt(weights @ overlap @ weights)).tolist())


class Layout(NamedTuple):
    """An element's basis functions, as contractions of its k distinct exponents."""

    exponents: np.ndarray  # [k]
    contraction: np.ndarray  # [functions, k]
    harmonic: np.ndarray  # [functions], the index of (l, m)
    lmax: int


class Group(NamedTuple):
    """The atoms of one element in a molecule."""

    layout: Layout
    atoms: np.ndarray  # [atoms]
    functions: np.ndarray  # [atoms, functions], indices among the molecule's basis functions


class Basis:
    """The shells of each element, by atomic number.

    A molecule's basis functions are ordered by atom, then by shell, then by m.
    """

    def __init__(self, shells: Mapping[int, Sequence[Shell]]) -> None:
        self.shells = {int(number): tuple(own) for number, own in shells.items()}
        self._layouts = {number: _lay_out(own) for number, own in self.shells.items()}

    @classmethod
    def from_dict(cls, table: Mapping[Any, Sequence[Mapping[str, Any]]]) -> Self:
        """The basis from a list of `Shell` fields for each atomic number, as sim-data stores it."""
        return cls({number: [Shell(**shell) for shell in own] for number, own in table.items()})

    @classmethod
    def from_pyscf(cls, molecule: Any) -> Self:
        """The basis of a built, spherical ``pyscf.gto.Mole``."""
        if molecule.cart or molecule.has_ecp():
            raise ValueError("only spherical, all-electron bases are supported")
        shells: dict[int, list[Shell]] = {}
        for atom, number in enumerate(molecule.atom_charges()):
            own = [
                Shell.normalised(int(molecule.bas_angular(shell)), molecule.bas_exp(shell), column)
                for shell in molecule.atom_shell_ids(atom)
                for column in molecule.bas_ctr_coeff(shell).T
            ]
            if shells.setdefault(int(number), own) != own:
                raise ValueError(f"atoms of element {number} have different bases")
        return cls(shells)

    def layout(self, number: int) -> Layout:
        if number not in self._layouts:
            raise ValueError(f"the basis has no element {number}; it has {sorted(self.shells)}")
        return self._layouts[number]

    def size(self, numbers: ArrayLike) -> int:
        """The number of basis functions of a molecule with these atomic numbers."""
        return sum(group.functions.size for group in self.groups(numbers))

    def groups(self, numbers: Tensor | ArrayLike) -> Iterator[Group]:
        """A molecule's atoms and functions, element by element."""
        elements = atomic_numbers(numbers)
        sizes = np.array([len(self.layout(number).harmonic) for number in elements])
        starts = np.cumsum(sizes) - sizes
        for number in np.unique(elements):
            atoms = np.flatnonzero(elements == number)
            yield Group(
                self.layout(number), atoms, starts[atoms, None] + np.arange(sizes[atoms[0]])
            )

    def expansion(
        self, numbers: ArrayLike, positions: Tensor | ArrayLike, coefficients: Tensor | ArrayLike
    ) -> Expansion:
        """The basis functions at ``positions`` [atoms, 3], summed with ``coefficients``."""
        positions = checked_positions(numbers, positions)
        coefficients = as_floats(coefficients, positions).to(positions.dtype)
        if coefficients.shape != (self.size(numbers),):
            raise ValueError(
                f"coefficients must be shape [{self.size(numbers)}], got {list(coefficients.shape)}"
            )
        groups = list(self.groups(numbers))
        k = max(len(group.layout.exponents) for group in groups)
        harmonics = (max(group.layout.lmax for group in groups) + 1) ** 2
        exponents = positions.new_ones(len(positions), k)
        dense = positions.new_zeros(len(positions), k, harmonics)
        for layout, atoms, functions in groups:
            spread = layout.contraction[:, :, None] * np.eye(harmonics)[layout.harmonic, None]
            own = len(layout.exponents)
            exponents[atoms, :own] = positions.new_tensor(layout.exponents)
            dense[atoms, :own] = torch.tensordot(
                coefficients[functions], positions.new_tensor(spread), dims=1
            )
        return Expansion(positions, exponents, dense)


def atomic_numbers(numbers: Tensor | ArrayLike) -> np.ndarray:
    return np.asarray(numbers.cpu() if isinstance(numbers, Tensor) else numbers, dtype=int)


def checked_positions(numbers: Tensor | ArrayLike, given: Tensor | ArrayLike) -> Tensor:
    """The ``given`` positions as a tensor [atoms, 3], after checking their shape and values."""
    positions, count = as_floats(given), len(atomic_numbers(numbers))
    if count == 0 or positions.shape != (count, 3):
        raise ValueError(f"positions must be shape [{count}, 3], got {list(positions.shape)}")
    if not positions.isfinite().all():
        raise ValueError("positions must be finite, got NaN or infinity")
    return positions


def _lay_out(shells: Sequence[Shell]) -> Layout:
    exponents = np.unique(np.concatenate([shell.exponents for shell in shells]))
    rows, harmonic = [], []
    for shell in shells:
        places = np.searchsorted(exponents, shell.exponents)
        rows += [np.bincount(places, shell.coefficients, len(exponents))] * (2 * shell.l + 1)
        harmonic += list(range(shell.l**2, (shell.l + 1) ** 2))
    return Layout(exponents, np.array(rows), np.array(harmonic), max(shell.l for shell in shells))
