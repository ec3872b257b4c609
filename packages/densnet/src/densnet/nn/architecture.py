"""The form and sizes of the networks."""

from dataclasses import asdict, dataclass
from typing import Any, Self

BASES = ("bonded", "flexible", "fixed")


@dataclass(frozen=True)
class Architecture:
    """The form and sizes of the density and energy networks.

    Attributes:
        cutoff: the longest distance over which atoms exchange messages, in A.
        channels: the number of features of each degree l on an atom.
        messages: the number of features of each degree that are sent along an edge.
        radial: the number of radial basis functions on an edge.
        atom_exponents, bond_exponents: the bonded basis's number of Gaussians of each degree on an
            atom and on a bond site.
        basis: "bonded" has sites on atoms and bonds. "flexible" is the paper's basis, with learned
            exponents and scales, and "fixed" is that basis with both held fixed.
        delta: whether to learn only the deformation density, rather than the whole density.
    """

    cutoff: float = 5.0
    channels: int = 32
    messages: int = 16
    radial: int = 8
    density_layers: int = 3
    energy_layers: int = 2
    atom_exponents: int = 14
    bond_exponents: int = 5
    basis: str = "bonded"
    delta: bool = True

    def __post_init__(self) -> None:
        if self.basis not in BASES:
            raise ValueError(f"basis must be one of {', '.join(BASES)}, got {self.basis!r}")
        if self.basis == "bonded" and not self.delta:
            raise ValueError("learning the whole density needs the flexible or the fixed basis")
        for name, value in asdict(self).items():
            least = 2 if name == "cutoff" or name.endswith("exponents") else 1
            most = 512 if name in ("channels", "messages") else 32
            if name not in ("basis", "delta") and not least <= value <= most:
                raise ValueError(f"{name} must be at least {least} and at most {most}: {value}")

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The paper's flexible basis, and three message-passing layers in each network."""
        return cls(**{"basis": "flexible", "energy_layers": 3, **changes})
