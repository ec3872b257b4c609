"""Internal coordinates with the names that spectroscopists use.

Groups such as CH2 and CH3 get local symmetry coordinates, after P. Pulay, G. Fogarasi, F. Pang and
J. E. Boggs, J. Am. Chem. Soc. 101, 2550 (1979). The set is redundant.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from typing import NamedTuple

import ase
import numpy as np
from scipy.linalg import helmert, null_space

from .structure import Structure

_STEP = 1e-4  # in A
_STRAIGHT = -0.96  # the cosine past which an angle counts as linear
_FLAT = 0.45  # the triple product of three unit bonds below which their centre is nearly planar
# The roots of rough force constants. They decide only how redundant coordinates share a motion.
_STIFFNESS = {"stretch": 2.4, "bend": 0.8, "out-of-plane": 0.5, "torsion": 0.3}
_METHYLENE = {"wag": [1, -1, 1, -1], "twist": [1, -1, -1, 1], "rock": [1, 1, -1, -1]}


class Coordinate(NamedTuple):
    """``kind`` selects the scale factor. ``gradient`` is a row of Wilson's B matrix, weighted."""

    name: str
    kind: str
    gradient: np.ndarray


def internal_coordinates(atoms: ase.Atoms) -> list[Coordinate]:
    builder = _Builder(atoms)
    parts = builder.stretches, builder.bends, builder.out_of_plane, builder.torsions
    return [each for atom in range(len(atoms)) for part in parts for each in part(atom)]


class _Builder:
    """Each method yields the coordinates of one sort that belong to one atom."""

    def __init__(self, atoms: ase.Atoms) -> None:
        self.positions, self.structure = atoms.positions, Structure(atoms)
        self.neighbours, self.symbols = self.structure.neighbours, self.structure.symbols

    def stretches(self, centre: int) -> Iterator[Coordinate]:
        structure, groups = self.structure, dict[str, list[int]]()
        for other in self.neighbours[centre]:
            if len(self.neighbours[other]) == 1 < len(self.neighbours[centre]):
                groups.setdefault(self.symbols[other], []).append(other)
            elif other > centre and len(self.neighbours[centre]) >= min(
                len(self.neighbours[other]), 2
            ):
                groups[str(other)] = [other]
        for ends in groups.values():
            bond = structure.bond_name(centre, ends[0])
            bond = "ring" if structure.is_aromatic(centre, ends[0]) else bond
            rows = np.array([self._gradient("stretch", _length, centre, end) for end in ends])
            names = [f"{bond} stretch"]
            if len(ends) > 1:
                group = self._group(centre, ends)
                names = [f"{group} {'anti' * bool(n)}symmetric stretch" for n in range(len(ends))]
                rows = helmert(len(ends), full=True) @ rows
            yield from (
                Coordinate(n, _kind_of(bond), row) for n, row in zip(names, rows, strict=True)
            )

    def bends(self, centre: int) -> Iterator[Coordinate]:
        around = self.neighbours[centre]
        light = [atom for atom in around if self.structure.is_hydrogen[atom]]
        heavy, group = [atom for atom in around if atom not in light], self._group(centre, light)
        for first, last in combinations(heavy, 2):
            name = "ring" if self.structure.in_one_ring(first, centre, last) else "skeletal"
            name = self._named_by_ends(centre, first, last) or name
            yield from (
                Coordinate(f"{name} bend", "bend", r) for r in self._angle(first, centre, last)
            )
        inner = [row for a, b in combinations(light, 2) for row in self._angle(a, centre, b)]
        outer = [row for a in light for b in heavy for row in self._angle(a, centre, b)]
        named = [("bend", row) for row in inner + outer]
        if (len(light), len(heavy)) == (3, 1):
            inner, outer = (list(helmert(3, full=True) @ np.array(rows)) for rows in (inner, outer))
            named = [("umbrella", (inner[0] - outer[0]) / 2**0.5)]
            named += [("deformation", row) for row in inner[1:]] + [("rock", r) for r in outer[1:]]
        elif (len(light), len(heavy)) == (2, 2):
            named = [(name, np.dot(signs, outer) / 2) for name, signs in _METHYLENE.items()]
            named += [("scissor", inner[0]), ("scissor", np.sum(outer, axis=0) / 2)]
        elif (len(light), len(heavy)) == (2, 1):
            named = [("scissor", inner[0]), ("scissor", (outer[0] + outer[1]) / 2**0.5)]
            named.append(("rock", (outer[0] - outer[1]) / 2**0.5))
        yield from (Coordinate(f"{group} {name}", "X-H bend", row) for name, row in named)

    def out_of_plane(self, centre: int) -> Iterator[Coordinate]:
        around = self.neighbours[centre]
        if len(around) != 3 or abs(_volume(self.positions[[centre, *around]])) > _FLAT:
            return
        light = [atom for atom in around if self.structure.is_hydrogen[atom]]
        outermost = min(
            around, key=lambda n: (self.structure.in_one_ring(centre, n), len(self.neighbours[n]))
        )
        bond = self.structure.bond_name(centre, light[0] if light else outermost)
        name = (
            f"{self._group(centre, light)} wag" if len(light) > 1 else f"{bond} out-of-plane bend"
        )
        yield Coordinate(
            name, "out-of-plane", self._gradient("out-of-plane", _volume, centre, *around)
        )

    def torsions(self, first: int) -> Iterator[Coordinate]:
        """One for each bond, or for each straight chain of bonds as in allene."""
        for second in self.neighbours[first]:
            chain = [first, second]
            while further := [
                n for n in self.neighbours[chain[-1]] if self._is_straight(chain[-2], chain[-1], n)
            ]:
                chain += further[:1]
                if chain[-1] == first:
                    break
            last, before = chain[-1], [n for n in self.neighbours[first] if n != second]
            after = [n for n in self.neighbours[last] if n != chain[-2]]
            if last <= first or any(self._is_straight(n, first, second) for n in before):
                continue
            paths = [(a, first, last, d) for a in before for d in after if a != d]
            if paths:
                rows = [self._gradient("torsion", _dihedral, *path) for path in paths]
                name = self._rotor(first, before) or self._rotor(last, after)
                name = name or self.structure.bond_name(first, second)
                name = "ring" if self.structure.in_one_ring(first, last) else name
                yield Coordinate(f"{name} torsion", "out-of-plane", np.mean(rows, axis=0))

    def _rotor(self, centre: int, ends: list[int]) -> str:
        return self._group(centre, ends) if self.structure.is_hydrogen[ends].all() else ""

    def _group(self, centre: int, ends: Sequence[int]) -> str:
        """A name such as O-H, CH3, CHD2 or NO2."""
        if len(ends) == 1:
            return self.structure.bond_name(centre, ends[0])
        symbols = sorted((self.symbols[end] for end in ends), key=lambda symbol: symbol != "H")
        counts = {symbol: symbols.count(symbol) for symbol in symbols}
        return self.symbols[centre] + "".join(f"{s}{n}" if n > 1 else s for s, n in counts.items())

    def _named_by_ends(self, centre: int, first: int, last: int) -> str:
        """The group that an angle moves, if that holds an atom with no other bond."""
        ends = [atom for atom in (first, last) if len(self.neighbours[atom]) == 1]
        return self._group(centre, ends) if ends else ""

    def _is_straight(self, first: int, centre: int, last: int) -> bool:
        return first != last and float(_cosine(self.positions[[first, centre, last]])) < _STRAIGHT

    def _angle(self, first: int, centre: int, last: int) -> list[np.ndarray]:
        """The gradient of an angle, or two for the two ways in which a straight one bends."""
        measures: list[Callable[[np.ndarray], np.ndarray]] = [lambda at: np.arccos(_cosine(at))]
        if self._is_straight(first, centre, last):
            across = null_space([self.positions[last] - self.positions[first]]).T
            measures = [partial(_deflection, direction) for direction in across]
        return [self._gradient("bend", measure, first, centre, last) for measure in measures]

    def _gradient(
        self, sort: str, measure: Callable[[np.ndarray], np.ndarray], *atoms: int
    ) -> np.ndarray:
        own = self.positions[list(atoms)]
        steps = _STEP * np.eye(own.size).reshape(-1, *own.shape)
        change = (measure(own + steps) - measure(own - steps) + np.pi) % (2 * np.pi) - np.pi
        row = np.zeros(self.positions.shape)
        row[list(atoms)] = change.reshape(own.shape) * (_STIFFNESS[sort] / (2 * _STEP))
        return row.ravel()


def _kind_of(bond: str) -> str:
    if bond[-2:] in ("-H", "-D", "-T"):
        return "C-H stretch" if bond.startswith("C-") else "X-H stretch"
    if "#" in bond or "=" in bond:
        return "triple bond" if "#" in bond else "C=O stretch" if bond == "C=O" else "double bond"
    is_polar = bond != "ring" and not set(bond.split("-")) <= {"C", "N"}
    return "polar single bond" if is_polar else "single bond"


# Each of these takes positions (..., atoms, 3).
def _units(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def _length(at: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.norm(at[..., 1, :] - at[..., 0, :], axis=-1))


def _cosine(at: np.ndarray) -> np.ndarray:
    return np.asarray(_units(at[..., ::2, :] - at[..., 1:2, :]).prod(axis=-2).sum(axis=-1))


def _deflection(direction: np.ndarray, at: np.ndarray) -> np.ndarray:
    return np.asarray(_units(at[..., ::2, :] - at[..., 1:2, :]).sum(axis=-2) @ direction)


def _volume(at: np.ndarray) -> np.ndarray:
    return np.asarray(np.linalg.det(_units(at[..., 1:, :] - at[..., :1, :])))


def _dihedral(at: np.ndarray) -> np.ndarray:
    first, axis, last = np.moveaxis(_units(np.diff(at, axis=-2)), -2, 0)
    before, after = np.cross(first, axis), np.cross(axis, last)
    return np.asarray(np.arctan2(np.vecdot(first, after), np.vecdot(before, after)))
