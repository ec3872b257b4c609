"""The label dataset: its variables, and the level of theory that it records."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import xarray as xr

from ..storage.atomic import PathLike
from ..storage.schema import Schema, Variable

LABELS = Schema(
    "molecular-labels",
    version=1,
    variables={
        "numbers": Variable(("atom",), "uint8", "1", "atomic numbers; 0 pads a smaller molecule"),
        "positions": Variable(("atom", "xyz"), "float64", "A", "nuclear positions"),
        "energy": Variable((), "float64", "eV", "total energy"),
        "forces": Variable(("atom", "xyz"), "float64", "eV/A", "forces"),
        "dipole": Variable(("xyz",), "float64", "e A", "dipole moment"),
        "orbitals": Variable(
            ("ao", "orbital"), "float32", "1", "doubly occupied orbitals, in PySCF's order"
        ),
        "engine": Variable((), "str", "1", "the code that solved the SCF", default="unrecorded"),
    },
)
# Version 2 leaves out the orbitals, which are 98% of a label's size.
_COMMON = {name: each for name, each in LABELS.variables.items() if name != "orbitals"}
_DENSITY = Variable(("atom", "point"), "float32", "e/A^3", "electron density at density_points")
BRIEF_LABELS = Schema(LABELS.name, version=2, variables=_COMMON | {"density": _DENSITY})
ENGINES = ("fast", "pyscf")


@dataclass(frozen=True)
class Method:
    """The level of theory of a label: restricted, density-fitted Kohn-Sham, in PySCF's terms.

    The ``engine`` "fast" solves pure GGAs with this package's own SCF. It leaves other functionals,
    and any SCF that it cannot converge, to PySCF. With "pyscf", PySCF solves every SCF.
    """

    functional: str = "pbe"
    basis: str = "aug-cc-pvdz"
    d4: bool = False
    grid_level: int = 2
    max_cycles: int = 60
    engine: str = "fast"

    def __post_init__(self) -> None:
        if not 0 <= self.grid_level <= 9:
            raise ValueError(f"grid_level must be from 0 to 9, got {self.grid_level}")
        if self.max_cycles < 1:
            raise ValueError(f"max_cycles must be at least 1, got {self.max_cycles}")
        for name in ("functional", "basis", "engine"):
            object.__setattr__(self, name, getattr(self, name).lower())
        if self.engine not in ENGINES:
            raise ValueError(f"the engine must be {' or '.join(ENGINES)}, got {self.engine!r}")


def open_labels(paths: PathLike | Iterable[PathLike]) -> list[xr.Dataset]:
    """Lazily open shards of labels. Each path is one shard (a Zarr store) or a folder of them."""
    return replace(BRIEF_LABELS, variables=_COMMON).open(paths)
