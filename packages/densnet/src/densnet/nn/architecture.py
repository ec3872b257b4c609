"""The sizes of the networks."""

from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Architecture:
    """Sizes of the density and energy networks.

    Attributes:
        cutoff: how far a message travels, in A.
        channels: features of each degree on an atom.
        messages: features of each degree sent along an edge.
        radial: radial functions on an edge.
        atom_exponents, bond_exponents: Gaussians of each degree on an atom and a bond site.
    """

    cutoff: float = 5.0
    channels: int = 32
    messages: int = 16
    radial: int = 8
    density_layers: int = 3
    energy_layers: int = 2
    atom_exponents: int = 14
    bond_exponents: int = 5

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            least = 2 if name == "cutoff" or name.endswith("exponents") else 1
            if not value >= least:
                raise ValueError(f"{name} must be at least {least}, got {value}")
