"""Periodic solids in any cell: a framework of Lennard-Jones atoms, or a table of energies."""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any, Self

import numpy as np

from ...jobs.identity import fingerprint
from ...storage.atomic import PathLike
from ...storage.text import check_size

MAX_TABLE_POINTS = 2**27
_MOST_TERMS = 3e10  # pairs of an atom and a point in the sum for one table
_MOST_BYTES = 2**24
_LONGEST = 1e6  # no component of a lattice vector is larger
_IDENTITY = np.eye(3, dtype=int)[None]
# Between these distances, in an atom's sigma, its potential passes from the fine to the coarse sum.
_SWITCH = 1.0, 1.85
_WELL_DEPTH = 4.0  # in T above the lowest point
_NARROW = 3.5  # the mean second difference of V / T in a well that the points barely resolve
_MOST_REFINED = 2**22  # points; a table of more is not refined
_SHORT = 2.2  # a cutoff below this many sigmas leaves a kink too sharp for the coarse sum
_COARSEST = 0.2  # the widest spacing of the coarse sum, in an atom's sigma


def checked_cell(cell: Any) -> np.ndarray:
    """The lattice vectors as the rows of a matrix of floats."""
    matrix = _numbers("cell", cell)
    if matrix.shape != (3, 3) or not (abs(matrix) < _LONGEST).all():
        raise ValueError(
            f"a cell must be three lattice vectors, as the rows of a matrix, got {matrix.tolist()}"
        )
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
    framework's point group, or part of it, as integer matrices that act on rows of fractional
    coordinates. Densities are then averaged over those operations, which lowers their noise.
    """

    cell: np.ndarray
    fractions: np.ndarray
    sigmas: np.ndarray
    epsilons: np.ndarray
    cutoff: float = 3.0
    rotations: np.ndarray = field(default_factory=_IDENTITY.copy)

    def __post_init__(self) -> None:
        fractions = _numbers("fractions", self.fractions)
        fractions = fractions if fractions.size else np.zeros((0, 3))
        if fractions.shape[1:] != (3,) or not np.isfinite(fractions).all():
            raise ValueError(f"fractions must be finite, of shape [atoms, 3]: {fractions.shape}")
        arrays = {"cell": checked_cell(self.cell), "fractions": fractions}
        for name, most in (("sigmas", 20), ("epsilons", 1000)):
            values = _numbers(name, getattr(self, name))
            usable = ((values >= 0) & (values <= most)).all()
            if values.shape not in ((), (1,), fractions.shape[:1]) or not usable:
                raise ValueError(
                    f"{name} must be 0 to {most}, in reduced units: one number, or one for each of "
                    f"the {len(fractions)} atoms"
                )
            arrays[name] = np.broadcast_to(values, len(fractions)).copy()
        arrays["rotations"] = _checked_rotations(self.rotations)
        for name, values in arrays.items():
            object.__setattr__(self, name, values)
        if _numbers("cutoff", self.cutoff).shape or not 0 < self.cutoff <= 20:
            raise ValueError(f"the cutoff must be above 0 and at most 20, got {self.cutoff}")
        for rotation in self.rotations:
            if not self._is_symmetry(rotation):
                raise ValueError(
                    f"the rotation {rotation.tolist()} does not map the framework onto itself"
                )

    def energies(self, shape: Sequence[int]) -> np.ndarray:
        """The potential at the centres of a grid of this ``shape``, in float32.

        The contribution of distant atoms is smooth, so on a fine grid it is summed on fewer points
        and Fourier-interpolated.
        """
        from .tabulation import add_atoms, interpolate

        if len(shape) != 3 or min(shape) < 1 or math.prod(map(int, shape)) > MAX_TABLE_POINTS:
            raise ValueError(
                f"shape must be three counts, {MAX_TABLE_POINTS} in all at most: {tuple(shape)}"
            )
        active = (self.epsilons > 0) & (self.sigmas > 0)
        centres = self.fractions[active] % 1 - 0.5 / np.array(shape)
        atoms = self.cell, centres, self.sigmas[active], self.epsilons[active], float(self.cutoff)
        spacing = _COARSEST * self.sigmas[active].min(initial=1)
        few = np.minimum(np.ceil(np.linalg.norm(self.cell, axis=1) / spacing), shape).astype(int)
        if self.cutoff < _SHORT * self.sigmas[active].max(initial=0):
            few = np.array(shape)
        radii = np.minimum(_SWITCH[1] * self.sigmas[active], self.cutoff)
        reached = math.prod(shape) * (radii**3).sum() + few.prod() * len(radii) * self.cutoff**3
        if 4 / 3 * math.pi * reached / abs(np.linalg.det(self.cell)) > _MOST_TERMS:
            raise ValueError(
                "too many atoms lie within the cutoff of each point to be summed: check that the "
                "cell, the sigmas and the cutoff are all in units of the fluid's sigma"
            )
        near, far = np.zeros(tuple(shape), np.float32), np.zeros(few, np.float32)
        add_atoms(near, *atoms, *_SWITCH, True)
        add_atoms(far, *atoms, *_SWITCH, False)
        return np.add(near, interpolate(far, shape), out=near)

    def resolved_energies(self, shape: Sequence[int], temperature: float) -> np.ndarray:
        """The `energies` on this ``shape``, or on twice that if the wells are too narrow for it.

        Such wells are cavities that a particle barely fits in.
        """
        table = self.energies(shape)
        places = np.array(np.nonzero(table < table.min() + _WELL_DEPTH * temperature))
        own = table[*places]
        weights = np.exp((own.min() - own) / temperature)
        for step in np.eye(3, dtype=int)[..., None]:
            sides = (table[*(places + s) % np.c_[list(table.shape)]] for s in (step, -step))
            curvatures = np.minimum((sum(sides) - 2 * own) / temperature, 10 * _NARROW)
            if np.average(curvatures, weights=weights) > _NARROW and table.size <= _MOST_REFINED:
                return self.energies([2 * n for n in shape])
        return table

    def to_json(self) -> str:
        """The text of a file that `read` and ``sim-data pores --framework`` take."""
        return _to_json(self)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """The inverse of `to_json`, which also reads the ``definition`` in a shard."""
        return _from_json(cls, text)

    @classmethod
    def read(cls, path: PathLike) -> Self:
        """Read a JSON file whose keys are this class's arguments. No atom may be listed twice."""
        check_size(path, _MOST_BYTES)
        try:
            framework = cls.from_json(Path(path).read_bytes())
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None
        distances, nearest = framework._tree().query(framework.fractions, [1, 2])
        if (twice := nearest[distances[:, 1] < 1e-4]).size:
            first, second = np.sort(twice[0]) + 1
            raise ValueError(
                f"{path}: atoms {first} and {second} lie in the same place, or a whole cell apart: "
                "list each atom once"
            )
        return framework

    def _tree(self) -> Any:
        """A periodic search tree of the fractional coordinates."""
        from scipy.spatial import KDTree

        return KDTree(self.fractions % 1 % 1, boxsize=1)  # a tiny negative number % 1 gives 1

    def _is_symmetry(self, rotation: np.ndarray) -> bool:
        if np.array_equal(rotation, _IDENTITY[0]):
            return True
        metric = self.cell @ self.cell.T
        distances, images = self._tree().query(self.fractions @ rotation % 1)
        return bool(
            np.allclose(rotation @ metric @ rotation.T, metric, atol=1e-3 * metric.max())
            and distances.max(initial=0) < 2e-3
            and all(np.array_equal(each[images], each) for each in (self.sigmas, self.epsilons))
        )


@dataclass(frozen=True, eq=False, repr=False)
class Tabulated:
    """Any smooth external potential, as ``values`` (x, y, z) at the voxel centres of a ``cell``.

    The values are interpolated by a cubic spline, so they should lie at most 0.1 apart where
    the potential is steep. A voxel of inf is a hard wall; a jump between finite values is refused
    when it is simulated. Along an axis with only one value the potential is constant.
    """

    cell: np.ndarray
    values: np.ndarray
    rotations = _IDENTITY

    def __post_init__(self) -> None:
        with np.errstate(over="ignore"):  # a value past float32's range is a wall
            values = _numbers("values", self.values, np.float32)
        if values.ndim != 3 or not ((values > -np.inf).all() and np.isfinite(values).any()):
            raise ValueError(
                "a table of energies must have three axes and some finite values, and no NaN or "
                f"-inf, but got one of shape {values.shape}"
            )
        object.__setattr__(self, "cell", checked_cell(self.cell))
        object.__setattr__(self, "values", values)

    def __repr__(self) -> str:
        """With a digest in place of the values, since a job is identified by this text."""
        values = f"<{self.values.shape}, {fingerprint(self.values)}>"
        return f"Tabulated(cell={self.cell.tolist()}, values={values})"

    def to_json(self) -> str:
        """The cell and all values as JSON, with a wall as ``Infinity``."""
        return _to_json(self)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """The inverse of `to_json`, which also reads the ``definition`` in a shard."""
        return _from_json(cls, text)


Solid = Framework | Tabulated


def shared_rotations(solids: Sequence[Solid]) -> np.ndarray:
    """The rotations that all ``solids`` list: only those leave a mixture's density unchanged."""
    shared = solids[0].rotations
    for solid in solids[1:]:
        shared = shared[(shared[:, None] == solid.rotations).all(axis=(2, 3)).any(axis=1)]
    return np.ascontiguousarray(shared if len(shared) else _IDENTITY, np.int64)


def _numbers(name: str, values: Any, dtype: type = float) -> np.ndarray:
    with suppress(ValueError):  # for rows of unequal length
        if (array := np.asarray(values)).dtype.kind in "fiu":
            return array.astype(dtype, order="C")
    raise ValueError(f"{name} must hold numbers only, without quotes, in rows of equal length")


def _checked_rotations(rotations: Any) -> np.ndarray:
    matrices = _numbers("rotations", rotations)
    if not matrices.size:
        return _IDENTITY.copy()
    whole = (abs(matrices) < 100).all() and np.allclose(matrices, matrices.round())
    if matrices.shape[-2:] != (3, 3) or matrices.size > 48 * 9 or not whole:
        raise ValueError("rotations must be at most 48 matrices of 3 x 3 whole numbers")
    return matrices.round().astype(int).reshape(-1, 3, 3)


def _to_json(solid: Solid) -> str:
    values = {name: np.asarray(value).tolist() for name, value in vars(solid).items()}
    return json.dumps(values, separators=(",", ":"))


def _from_json(kind: Any, text: str | bytes) -> Any:
    names = [each.name for each in fields(kind)]
    needed = [each.name for each in fields(kind) if each.default is each.default_factory is MISSING]
    try:
        given = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not valid JSON: {error}") from None
    if not isinstance(given, dict):
        raise ValueError(f"expected one JSON object, with the keys {', '.join(needed)}")
    if unknown := [name for name in given if name not in names]:
        raise ValueError(f"{kind.__name__} takes {', '.join(names)}, but not {unknown[0]!r}")
    if missing := [name for name in needed if name not in given]:
        raise ValueError(f"{kind.__name__} also needs {', '.join(missing)}")
    return kind(**given)


def _without_repeats(items: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in items:
        if (name := key.strip().lower()) in found:
            raise ValueError(f"the key {key!r} appears twice")
        found[name] = value
    return found
