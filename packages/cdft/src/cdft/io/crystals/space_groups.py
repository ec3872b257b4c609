"""Finding the space-group settings that agree with what a file states."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import gemmi

_DENOMINATOR = 24  # gemmi holds operations as integer multiples of 1/24
_MOST_OPERATIONS = 1536  # those of a face-centred cubic group in a cell doubled along each axis
_STRAIN = 5e-3  # how far a rounded cell may be from the shape that its symmetry demands
# The origin choice or the kind of axes after a name, as in ":2", "(origin choice 2)" or ICSD's "Z".
_SUFFIX = re.compile(r"(?:[:,({\[]|origin)\D*([12])\W*$|(?<=[\s:])(s|z|h|r|hr|rs|rh)$", re.I)
_CHOICES = {"S": "1", "Z": "2", "HR": "H", "RS": "R", "RH": "R"}


@dataclass(frozen=True)
class Setting:
    """A space group with its origin and axes. ``operations`` (n, 3, 4) act on (x, y, z, 1)."""

    name: str
    operations: np.ndarray
    tabulated: str | None  # the extended Hermann-Mauguin symbol, unless the setting is unusual

    def fits(self, cell: np.ndarray) -> bool:
        """Whether every rotation keeps the lengths and angles of the cell."""
        metric, rotations = cell @ cell.T, self.operations[:, :, :3]
        scale = np.sqrt(np.outer(metric.diagonal(), metric.diagonal()))
        return bool((abs(rotations.mT @ metric @ rotations - metric) < _STRAIN * scale).all())

    def agrees(self, other: "Setting") -> bool:
        """Whether two settings can describe the same symmetry.

        A name cannot express a shifted origin, so a setting that is not tabulated only needs to
        have the same number of rotations.
        """
        if self.tabulated and other.tabulated:
            return np.array_equal(self._sorted(), other._sorted())
        return len(np.unique(self.operations[:, :, :3], axis=0)) == len(
            np.unique(other.operations[:, :, :3], axis=0)
        )

    def _sorted(self) -> np.ndarray:
        return np.unique(self.operations, axis=0)


def possible_settings(
    cell: np.ndarray,
    name: str = "",
    number: str = "",
    hall: str = "",
    triplets: Sequence[str] = (),
    choice: str = "",
) -> list[Setting]:
    """The settings that fit the cell and agree with all the file's statements about symmetry.

    If the statements contradict each other, the settings of each are returned. ``triplets`` are
    operations such as "-x,y+1/2,z", and ``choice`` names an origin or axes.
    """
    exact = [[_listed(triplets)]] if triplets else []
    exact += _from_hall(hall, needed=not triplets and not name) if hall else []
    named = _named(name, choice) if name else []
    if name and not named and not exact:
        raise ValueError(
            f"the space group {name!r} is not known: write it like 'P 21/c' or 'F d -3 m :2', "
            "or list its symmetry operations"
        )
    if not exact:  # by convention, a short monoclinic symbol has b as its unique axis
        named = [s for s in named if re.match(". 1 .+ 1$", s.name) and s.fits(cell)] or named
    numbered = _numbered(number, choice, needed=not exact and not named) if number else []
    statements = [options for options in (*exact, named, numbered) if options]
    if not statements:
        return [_listed(["x,y,z"])]
    first, *others = statements
    agreed = [s for s in first if all(any(map(s.agrees, options)) for options in others)]
    candidates = agreed or [setting for options in statements for setting in options]
    if not (fitting := [setting for setting in candidates if setting.fits(cell)]):
        raise ValueError(
            f"the cell's lengths and angles do not have the symmetry of {candidates[0].name}: "
            "correct the cell or the space group"
        )
    return fitting


def _setting(name: str, operations: "gemmi.GroupOps") -> Setting:
    import gemmi

    found = gemmi.find_spacegroup_by_ops(operations)
    return Setting(name, _matrices(list(operations)) / _DENOMINATOR, found.xhm() if found else None)


def _matrices(operations: Sequence["gemmi.Op"]) -> np.ndarray:
    return np.array([np.c_[op.rot, np.mod(op.tran, _DENOMINATOR)] for op in operations])


def _listed(triplets: Sequence[str]) -> Setting:
    import gemmi

    unique = {}
    for triplet in triplets:
        try:
            operation = gemmi.Op(triplet).wrap()
        except (RuntimeError, ValueError):
            operation = None
        if operation is None or abs(operation.det_rot()) != _DENOMINATOR**3:
            raise ValueError(f"{triplet[:40]!r} is not a symmetry operation such as '-x,y+1/2,z'")
        unique[operation.triplet()] = operation
    operations = list(({"x,y,z": gemmi.Op()} | unique).values())  # SHELX leaves the identity out
    if len(operations) > _MOST_OPERATIONS:
        raise ValueError(
            f"it lists more than {_MOST_OPERATIONS} symmetry operations: save it as P1"
        )
    known = set(operations)
    for one in operations:
        if missing := next((p for other in operations if (p := one * other) not in known), None):
            raise ValueError(
                f"the list of symmetry operations lacks '{missing.triplet()}', which follows from "
                "the others: complete the list, or delete it so that the group's name is used"
            )
    return _setting("the listed operations", gemmi.GroupOps(operations))


def _from_hall(symbol: str, needed: bool) -> list[list[Setting]]:
    import gemmi

    try:
        operations = gemmi.symops_from_hall(symbol.replace(";", " "))
    except (RuntimeError, ValueError):
        if not needed:
            return []
        raise ValueError(
            f"{symbol!r} is not a Hall symbol: correct it, or list the symmetry operations"
        ) from None
    return [[_setting(f"the Hall symbol '{symbol}'", operations)]]


def _named(name: str, choice: str) -> list[Setting]:
    import gemmi

    if suffix := _SUFFIX.search(name := re.sub(r"(?<=\d)\((\d)\)|_", r"\1", name.strip())):
        name, choice = name[: suffix.start()].rstrip(" :"), suffix[1] or suffix[2]
    # A full symbol, such as P 42/m 21/n 2/m, is also tried in its two shortened forms.
    axis, (head, slash, tail) = r"(?:4[123]?|21?)/", name.partition("/")
    spellings = name, head + slash + re.sub(axis, "", tail), re.sub(axis, "", name)
    found = next(filter(None, map(gemmi.find_spacegroup_by_name, spellings)), None)
    if found is None:
        return []
    if found.ext in "HR" and "H" in (name[0].upper(), name[-1].upper()):
        choice = "H"
    groups = [group for group in gemmi.spacegroup_table() if group.hm == found.hm]
    if found.crystal_system_str() == "monoclinic" and not re.search(r"\s1(\s|$)", name):
        short = [token for token in found.hm.split() if token != "1"]
        groups = [
            g for g in gemmi.spacegroup_table() if [t for t in g.hm.split() if t != "1"] == short
        ]
    return _chosen(groups, choice)


def _numbered(number: str, choice: str, needed: bool) -> list[Setting]:
    import gemmi

    groups = [group for group in gemmi.spacegroup_table_itb() if str(group.number) == number]
    if needed and not groups:
        raise ValueError(f"the space group's number must be from 1 to 230, but is {number!r}")
    return _chosen(groups, choice)


def _chosen(groups: Sequence["gemmi.SpaceGroup"], choice: str) -> list[Setting]:
    """The settings with this origin choice or these axes, if the group offers such a choice."""
    choice = _CHOICES.get(choice.upper(), choice.upper())
    codes = [(g.ext.strip("\0"), g.qualifier.upper() or "ABC") for g in groups]
    picked = [g for g, code in zip(groups, codes, strict=True) if choice in (*code, "".join(code))]
    return [_setting(g.xhm(), g.operations()) for g in (picked if choice and picked else groups)]
