"""Chains of thiophene rings, linked at the carbons next to the sulfur."""

from collections.abc import Sequence

import ase
import numpy as np
from ase.build import molecule
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

_LINK = 1.45  # A
_LINK_ANGLE = 120.5  # degrees, S-C-C
_ANTI, _SYN, _SPREAD = 160.0, 30.0, 15.0  # degrees: bithiophene's S-C-C-S minima, and their spread
# The least distances in A between atoms of rings two or more apart, and, in a disordered chain, of
# rings three or more apart.
_CLASH, _CONTACT = 2.8, 4.8
_LONGEST = 10_000


def oligothiophene(
    rings: int, torsions: float | Sequence[float] | None = None, *, syn: float = 0.2, seed: int = 0
) -> ase.Atoms:
    """An alpha-linked chain of n thiophene rings, C(4n) H(2n + 2) S(n).

    ``torsions`` are the S-C-C-S angles in degrees, one for all links or one for each; 180 gives
    the flat anti chain. Without them the chain is disordered and does not touch itself. Each link
    is then twisted in either direction, to near the anti minimum or, with probability ``syn``,
    near the syn minimum.
    """
    if not (isinstance(rings, int | np.integer) and 1 <= rings <= _LONGEST):
        raise ValueError(f"rings must be a whole number from 1 to {_LONGEST:,}, got {rings}")
    if not 0 <= syn <= 1:
        raise ValueError(f"syn is a probability, from 0 to 1, got {syn}")
    if torsions is not None:
        if np.size(torsions) not in (1, rings - 1) or not np.isfinite(torsions).all():
            raise ValueError(
                f"{rings} rings need one finite torsion for all links, or one for each of the "
                f"{rings - 1} links, got {torsions}"
            )
        chain = _chain(np.broadcast_to(np.ravel(torsions), rings - 1))
        if clash := _first_clash(chain, _CLASH):
            raise ValueError(f"with these torsions, ring {clash + 1} runs into an earlier one")
        return chain
    random = np.random.default_rng(seed)

    def drawn(count: int) -> np.ndarray:
        wells = np.where(random.random(count) < syn, _SYN, _ANTI)
        return random.choice([-1, 1], count) * random.normal(wells, _SPREAD)

    angles = drawn(rings - 1)
    for _ in range(100 + rings):
        if not (clash := _first_clash(chain := _chain(angles), _CONTACT)):
            return chain
        links = angles[max(0, clash - 10) : clash]
        links[:] = drawn(len(links))
    raise ValueError(
        f"with syn = {syn}, every chain of {rings} rings that was tried touches itself: lower syn"
    )


def twisted(chain: ase.Atoms, link: int, torsion: float) -> ase.Atoms:
    """A copy of an `oligothiophene` geometry, with one link rotated to ``torsion`` degrees."""
    sulfurs, turned = np.flatnonzero(chain.numbers == 16), chain.copy()
    first, second = sulfurs[link : link + 2]
    moved = list(range(second, len(chain)))
    turned.set_dihedral(first, first + 2, second + 1, second, torsion, indices=moved)
    return turned


def _chain(torsions: np.ndarray) -> ase.Atoms:
    """Build the chain with these torsions. Each atom's tag is the number of its ring.

    A ring's atoms begin with S and the two carbons that link to the previous and the next ring.
    """
    ring = molecule("C4H4S")  # in the yz plane: S, two alpha and two beta carbons, their hydrogens
    sulfur, back, on = ring.positions[:3]
    normal = np.array([np.sign(np.cross(sulfur - on, back - on)[0]), 0, 0])
    inwards = (sulfur - on) / np.linalg.norm(sulfur - on)
    link = Rotation.from_rotvec(-_LINK_ANGLE * normal, degrees=True).apply(inwards)
    # In a flat syn chain, the next ring is this one rotated within the plane.
    flat = Rotation.align_vectors([link, normal], [link * [1, 1, -1], normal])[0]
    turn, shift, positions = Rotation.identity(), np.zeros(3), [ring.positions]
    for torsion in torsions:
        step = Rotation.from_rotvec(torsion * link, degrees=True) * flat
        shift, turn = shift + turn.apply(on + _LINK * link - step.apply(back)), turn * step
        positions.append(turn.apply(ring.positions) + shift)
    kept = np.ones((len(positions), len(ring)), bool)
    kept[1:, 5] = kept[:-1, 6] = False
    tags, places = kept.nonzero()
    chosen = np.array(positions)[kept]
    return ase.Atoms(ring.numbers[places], chosen - chosen.mean(axis=0), tags=tags)


def _first_clash(chain: ase.Atoms, contact: float) -> int | None:
    """The number of the first ring that comes too close to an earlier ring, if any does."""
    tree, found = KDTree(chain.positions), []
    for distance, apart in ((_CLASH, 2), (contact, 3)):
        rings = chain.get_tags()[tree.query_pairs(distance, output_type="ndarray")]
        found += rings[rings[:, 1] - rings[:, 0] >= apart, 1].tolist()
    return min(found, default=None)
