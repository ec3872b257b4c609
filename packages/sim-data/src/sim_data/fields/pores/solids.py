"""Periodic solids in any cell: a framework of Lennard-Jones atoms, or a table of energies."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

_IDENTITY = np.eye(3, dtype=int)[None]
# Between these distances, in an atom's sigma, its potential passes from the fine to the coarse sum.
_SWITCH = 1.0, 1.85
_COARSEST = 0.2  # the widest spacing of the coarse sum, in an atom's sigma


def checked_cell(cell: Any) -> np.ndarray:
    """The lattice vectors as the rows of a matrix of floats."""
    matrix = np.array(cell, float)
    if matrix.shape != (3, 3) or not np.isfinite(matrix).all():
        raise ValueError(f"a cell must be three lattice vectors, as the rows of a matrix: {cell}")
    if not abs(np.linalg.det(matrix)) > 1e-4 * np.linalg.norm(matrix, axis=1).prod():
        raise ValueError(f"the lattice vectors {matrix.tolist()} enclose no volume: check them")
    return matrix


def cell_widths(cell: np.ndarray) -> np.ndarray:
    """The distance between each pair of a cell's opposite faces."""
    return 1 / np.linalg.norm(np.linalg.inv(cell), axis=0)


@dataclass(frozen=True, eq=False)
class Framework:
    """Rigid atoms at the fractional coordinates ``fractions``, repeated with the ``cell``.

    The rows of ``cell`` are the lattice vectors. ``sigmas`` and ``epsilons`` are the Lennard-Jones
    parameters between each atom and a particle of the fluid. The potential is truncated and shifted
    at the distance ``cutoff``, and is summed over all periodic images. ``rotations`` may list the
    framework's point group, as integer matrices that act on rows of fractional coordinates.
    Densities are then averaged over that group.
    """

    cell: np.ndarray
    fractions: np.ndarray
    sigmas: np.ndarray
    epsilons: np.ndarray
    cutoff: float = 3.0
    rotations: np.ndarray = field(default_factory=_IDENTITY.copy)

    def __post_init__(self) -> None:
        fractions = np.array(self.fractions, float)
        if fractions.shape[1:] != (3,) or not np.isfinite(fractions).all():
            raise ValueError(f"fractions must be finite, of shape [atoms, 3]: {fractions.shape}")
        arrays = {"cell": checked_cell(self.cell), "fractions": fractions}
        for name in ("sigmas", "epsilons"):
            values = np.array(getattr(self, name), float)
            usable = (np.isfinite(values) & (values >= 0)).all()
            if values.shape not in ((), fractions.shape[:1]) or not usable:
                raise ValueError(f"{name} must be 0 or more: one number, or one for each atom")
            arrays[name] = np.broadcast_to(values, len(fractions)).copy()
        arrays["rotations"] = np.array(self.rotations, int).reshape(-1, 3, 3)
        for name, values in arrays.items():
            object.__setattr__(self, name, values)
        if not 0 < self.cutoff <= 20:
            raise ValueError(f"the cutoff must be above 0 and at most 20, got {self.cutoff}")
        if not all(map(self._is_symmetry, self.rotations)):
            raise ValueError("one of the rotations does not map the framework onto itself")

    def energies(self, shape: Sequence[int]) -> np.ndarray:
        """The potential at the centres of a grid of this ``shape``, in float32.

        The contribution of distant atoms is smooth, so on a fine grid it is summed on fewer points
        and Fourier-interpolated.
        """
        from .tabulation import add_atoms, interpolate

        active = (self.epsilons > 0) & (self.sigmas > 0)
        centres = self.fractions[active] % 1 - 0.5 / np.array(shape)
        atoms = self.cell, centres, self.sigmas[active], self.epsilons[active], float(self.cutoff)
        spacing = _COARSEST * self.sigmas[active].min(initial=1)
        few = np.minimum(np.ceil(np.linalg.norm(self.cell, axis=1) / spacing).astype(int), shape)
        near, far = np.zeros(tuple(shape), np.float32), np.zeros(few, np.float32)
        add_atoms(near, *atoms, *_SWITCH, True)
        add_atoms(far, *atoms, *_SWITCH, False)
        return np.add(near, interpolate(far, shape), out=near)

    def to_json(self) -> str:
        fields = {name: np.asarray(value).tolist() for name, value in vars(self).items()}
        return json.dumps(fields, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            return cls(**json.loads(text))
        except (TypeError, ValueError, RecursionError) as error:
            raise ValueError(f"not the JSON of a framework: {error}") from None

    def _is_symmetry(self, rotation: np.ndarray) -> bool:
        if np.array_equal(rotation, _IDENTITY[0]):
            return True
        from scipy.spatial import KDTree

        metric = self.cell @ self.cell.T
        tree = KDTree(self.fractions % 1 % 1, boxsize=1)
        distances, images = tree.query(self.fractions @ rotation % 1)
        return bool(
            np.allclose(rotation @ metric @ rotation.T, metric, atol=1e-3 * metric.max())
            and distances.max(initial=0) < 2e-3
            and all(np.array_equal(each[images], each) for each in (self.sigmas, self.epsilons))
        )


@dataclass(frozen=True, eq=False)
class Tabulated:
    """Any smooth external potential, as ``values`` (x, y, z) at the voxel centres of a ``cell``.

    The values are interpolated by cubic polynomials, so they should lie at most 0.1 apart where
    the potential is steep. inf is a wall, which is placed to within half that spacing.
    """

    cell: np.ndarray
    values: np.ndarray
    rotations = _IDENTITY

    def __post_init__(self) -> None:
        values = np.array(self.values, np.float32)
        if values.ndim != 3 or not ((values > -np.inf).all() and np.isfinite(values).any()):
            raise ValueError(
                "a table of energies must have three axes and some finite values, and no NaN or "
                f"-inf, but got one of shape {values.shape}"
            )
        object.__setattr__(self, "cell", checked_cell(self.cell))
        object.__setattr__(self, "values", values)
