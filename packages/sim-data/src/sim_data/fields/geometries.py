"""Ready-made external potentials: pores and solutes."""

import math

from .potentials import Distance, Gaussian, NineThree, Potential, Step, Term, TwelveSix, Waves


def minimal_surface(name: str) -> Waves:
    """The usual level function of the "gyroid", "primitive" or "diamond" surface."""
    if name == "gyroid":  # sin x cos y + sin y cos z + sin z cos x
        orders = (1, 1, 0), (1, -1, 0), (0, 1, 1), (0, 1, -1), (1, 0, 1), (-1, 0, 1)
        return Waves(orders, (0.5,) * 6, (-math.pi / 2,) * 6)
    if name == "primitive":
        return Waves(((1, 0, 0), (0, 1, 0), (0, 0, 1)), (1.0,) * 3, (0.0,) * 3)
    if name == "diamond":  # cos x cos y cos z + sin x sin y sin z
        phases = (math.pi / 4, *(-math.pi / 4,) * 3)
        return Waves(((1, 1, 1), (-1, 1, 1), (1, -1, 1), (1, 1, -1)), (8**-0.5,) * 4, phases)
    raise ValueError(f"no minimal surface is named {name!r}")


def slit(width: float = 8.0, strength: float = 2.0, side: float = 8.0) -> Potential:
    """Two 9-3 walls normal to x, ``width`` apart, thick enough to keep periodic images apart."""
    if not (width > 0 and strength > 0):
        raise ValueError(f"a slit needs a positive width and strength, got {width}, {strength}")
    length = math.ceil(width + 2)
    walls = Term(Distance((length / 2, 0, 0), "x"), NineThree(strength, width), width / 2, -1)
    return Potential((length, side, side), (walls,))


def gyroid(side: float = 16.0) -> Potential:
    """One channel of a gyroid, between soft walls of height 8."""
    return Potential((side,) * 3, (Term(minimal_surface("gyroid"), Step(8.0, 0.35)),))


def solute(sigma: float = 1.0, strength: float = 1.0, side: float = 10.0) -> Potential:
    """One Lennard-Jones particle in the middle of a cube."""
    if not (0 < 2 * 2.5 * sigma <= side and strength > 0):
        raise ValueError(
            f"a solute needs a positive strength, and a side of 5 sigma or more: got {strength}, "
            f"and {side} for sigma {sigma}"
        )
    return Potential((side,) * 3, (Term(Distance((side / 2,) * 3), TwelveSix(strength, sigma)),))


def colloids(separation: float = 6.0, side: float = 20.0) -> Potential:
    """Two soft spheres with attractive shells, ``separation`` apart along x."""
    terms = []
    for offset in (-separation / 2, separation / 2):
        distance = Distance((side / 2 + offset, side / 2, side / 2))
        terms += [Term(distance, Step(8.0, 0.5), 2.6), Term(distance, Gaussian(-1.4, 0.8), 3.4)]
    return Potential((side,) * 3, tuple(terms))
