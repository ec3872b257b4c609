"""The sites of a crystal: which element each holds, and whether two of them coincide."""

import itertools
import re
from collections.abc import Collection, Sequence

import ase
import numpy as np
from ase.data import atomic_masses, atomic_numbers, chemical_symbols

SAME_SITE = 0.3  # in A; coordinates with two or three decimals put copies of a site this far apart
_CLOSEST = 0.65  # in A; X-ray structures hold bonds to hydrogen as short as 0.7
_MOST_ATOMS = 200_000
_FULL = 0.01  # how far a rounded occupancy may be from 1
_ISOTOPES = {"D": 2.0141}
_ELEMENTS = {*chemical_symbols[1:95], *_ISOTOPES}
# In capitals these are also common names for atoms of C, H, N, O and P, as CA is for C-alpha.
_ATOM_NAMES = {"CA", "CD", "CE", "CO", "CR", "CS", "HE", "HF", "HG", "HO"}
_ATOM_NAMES |= {"NA", "NB", "ND", "NE", "NP", "OS", "PA"}


def element_symbols(
    labels: Sequence[str], types: Sequence[str], stated: Collection[str] = ()
) -> list[str]:
    """Each site's element, from its type symbol (Zn2+, CU) or else from its label (Zn1, OW).

    ``stated`` holds the elements that the file lists elsewhere, which settle a label such as CA1.
    """
    names = {_letters(label) for label in labels}
    # Beside a label such as Cb, the label Ca is likely to be another carbon.
    lettered = {n[0] for n in names if len(n) == 2 and n.istitle() and n not in _ELEMENTS}
    symbols = []
    for label, kind in zip(labels, types, strict=True):
        if re.search("[/,][A-Z]", kind):
            raise ValueError(f"site {label} (type {kind}) is shared by two elements: choose one")
        if (symbol := _letters(kind).capitalize()) in _ELEMENTS:
            symbols.append(symbol)
            continue
        options = _possible_elements(_letters(kind or label), lettered, stated)
        if len(options) != 1:
            name = f"site {label} (type {kind})" if kind else f"site {label}"
            doubt = f"could be {' or '.join(options)}" if options else "names no element"
            raise ValueError(
                f"{name} {doubt}: give each site's element as its type symbol "
                "(in a CIF, the column _atom_site_type_symbol)"
            )
        symbols += options
    return symbols


def _letters(label: str) -> str:
    return re.split("[^A-Za-z]", label.lstrip("0123456789"), maxsplit=1)[0]


def _possible_elements(name: str, lettered: Collection[str], stated: Collection[str]) -> list[str]:
    if name.lower() in ("wat", "water"):
        return ["O"]
    short, long = name[:1].upper(), name[:2].capitalize()
    options = [symbol for symbol in dict.fromkeys([short, long]) if symbol in _ELEMENTS]
    if len(options) < 2:
        return options
    if listed := [symbol for symbol in options if symbol in stated]:
        options = listed
    if name[:2].istitle():
        doubtful = short in lettered or name[2:3].islower()
    else:
        doubtful = long.upper() in _ATOM_NAMES or len(name) > 2
    return options if doubtful else options[-1:]


def atoms_of(symbols: Sequence[str], positions: np.ndarray, cell: np.ndarray) -> ase.Atoms:
    """A periodic structure, in which the symbol D is hydrogen with the mass of deuterium."""
    numbers = [1 if symbol in _ISOTOPES else atomic_numbers[symbol] for symbol in symbols]
    atoms = ase.Atoms(numbers, positions, cell=cell, pbc=True)
    if not _ISOTOPES.keys().isdisjoint(symbols):
        pairs = zip(symbols, numbers, strict=True)
        atoms.set_masses([_ISOTOPES.get(symbol, atomic_masses[n]) for symbol, n in pairs])
    return atoms


def check_occupancies(labels: Sequence[str], occupancies: Sequence[float]) -> None:
    """Refuse partly occupied sites, since a gas sees one arrangement of atoms, not an average."""
    pairs = zip(labels, occupancies, strict=True)
    partial = [f"{label} ({share:g})" for label, share in pairs if abs(share - 1) > _FULL + 1e-9]
    if partial:
        raise ValueError(
            f"some sites are partly occupied: {first_few(partial)}. Choose one arrangement, with "
            "an occupancy of 1 for each site that stays and 0 for the others"
        )


def first_few(names: Sequence[str]) -> str:
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return ", ".join(names[:3]) + more


def distinct_atoms(atoms: ase.Atoms, labels: Sequence[str] | None = None) -> ase.Atoms:
    """``atoms`` without repeated copies, as on opposite faces of the cell. Overlaps are refused."""
    if not len(atoms) or not np.isfinite(atoms.positions).all():
        raise ValueError("the structure needs atoms, all with finite positions")
    if not np.isfinite(atoms.cell[:]).all() or atoms.cell.rank < 3 or atoms.cell.volume < 1e-6:
        raise ValueError(
            "the structure needs a periodic cell with three lattice vectors: "
            "save it as a CIF, or as extended XYZ with a Lattice"
        )
    cell = atoms.cell.minkowski_reduce()[0]
    if (shortest := cell.lengths().min()) < 2 * _CLOSEST:
        raise ValueError(f"the cell repeats every {shortest:.3g} A: give its lengths in angstrom")
    fractions = cell.scaled_positions(atoms.positions) % 1
    # Drop exact copies first, since their number of pairs grows quadratically.
    bins = np.c_[atoms.numbers, np.rint(fractions @ cell[:] / 0.02)]
    kept = np.sort(np.unique(bins, axis=0, return_index=True)[1])
    if len(kept) > _MOST_ATOMS:
        raise ValueError(f"the cell holds {len(kept):,} atoms, past the limit of {_MOST_ATOMS:,}")
    first, second, distances = _contacts(fractions[kept], cell[:])
    first, second = kept[first], kept[second]
    copies = (distances < SAME_SITE) & (atoms.numbers[first] == atoms.numbers[second])
    if not copies.all():
        worst = np.where(copies, np.inf, distances).argmin()
        one, other = (
            labels[n] if labels else f"{n + 1} ({atoms.symbols[n]})"
            for n in (first[worst], second[worst])
        )
        raise ValueError(
            f"atoms {one} and {other} overlap, {distances[worst]:.2f} A apart. If they are "
            "alternatives in a disordered structure, keep one; if not, check the coordinates"
        )
    return atoms[np.setdiff1d(kept, second)]


def _contacts(fractions: np.ndarray, cell: np.ndarray) -> tuple[np.ndarray, ...]:
    """The pairs i < j closer than `_CLOSEST`, also across the cell's faces, and their distances."""
    from scipy.spatial import KDTree

    margin = _CLOSEST * np.linalg.norm(np.linalg.inv(cell), axis=0)
    images = fractions + np.array(list(itertools.product((0, 1, -1), repeat=3)))[:, None]
    near = (abs(images - 0.5) < 0.5 + margin).all(axis=2)
    inside, around = KDTree(fractions @ cell), KDTree(images[near] @ cell)
    if inside.count_neighbors(around, _CLOSEST) > 50 * _MOST_ATOMS:
        raise ValueError("nearly all atoms overlap: give Cartesian positions in angstrom")
    pairs = inside.sparse_distance_matrix(around, _CLOSEST, output_type="ndarray")
    first, second = pairs["i"], np.nonzero(near)[1][pairs["j"]]
    return first[first < second], second[first < second], pairs["v"][first < second]
