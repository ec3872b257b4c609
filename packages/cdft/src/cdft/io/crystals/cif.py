"""The crystal that a CIF describes, checked against whatever else the file states."""

import itertools
import re
from collections import Counter
from functools import partial

import ase
import numpy as np
from ase.data import atomic_numbers
from ase.geometry import cellpar_to_cell

from .cif_syntax import Block, read_blocks
from .sites import atoms_of, check_occupancies, element_symbols, first_few
from .space_groups import Setting, possible_settings
from .unit_cells import fill_cell

_ROUNDING = 0.02  # the relative error allowed in a stated volume or formula
# Matrices between Cartesian and fractional coordinates, in the spellings of CIF and of mmCIF.
_TRANSFORMS = {
    "fract": ("_atom_sites_fract_tran_{}_{}", "_atom_sites_fract_transf_{}{}"),
    "cartn": ("_atom_sites_cartn_tran_{}_{}", "_atom_sites_cartn_transf_{}{}"),
}


def read_cif(text: str) -> ase.Atoms:
    """All atoms in the unit cell of the one structure in ``text``."""
    coordinates = "_atom_site_fract_x", "_atom_site_cartn_x"
    blocks = [block for block in read_blocks(text) if block.column(*coordinates)]
    if not blocks:
        raise ValueError("it lists no atoms: it needs a loop with _atom_site_fract_x, _y and _z")
    if len(blocks) > 1:
        names = first_few([f"data_{block.name}" for block in blocks])
        raise ValueError(f"it holds {len(blocks)} structures ({names}): save each in its own file")
    (block,) = blocks
    cell = _cell(block)
    fractions = _fractions(block, cell)
    types = _site_column(block, len(fractions), "type_symbol")
    labels = _site_column(block, len(fractions), "label", "label_atom_id", "type_symbol")
    present = _present_sites(block, labels)
    labels, types = [labels[n] for n in present], [types[n] for n in present]
    formula = _formula(block.text("_chemical_formula_sum"))
    listed = [re.sub("[^A-Za-z].*", "", t).capitalize() for t in block.column("_atom_type_symbol")]
    sites = atoms_of(
        element_symbols(labels, types, formula or listed), fractions[present] @ cell, cell
    )
    settings = _settings(block, cell)
    multiplicities = _site_column(
        block, len(fractions), "site_symmetry_multiplicity", "symmetry_multiplicity"
    )

    def check(atoms: ase.Atoms) -> None:
        _check_formula(atoms, formula, block.numbers("_cell_formula_units_z", 0)[0])
        # Multiplicities are often wrong, so they are checked only if the symmetry is in doubt.
        if len(settings) > 1 or len(settings[0].operations) == 1:
            _check_multiplicities(atoms, labels, [multiplicities[n] for n in present])

    atoms = fill_cell(sites, labels, settings, check)
    atoms.set_array("site", None)
    return atoms


def _cell(block: Block) -> np.ndarray:
    lengths = [block.numbers(f"_cell_length_{axis}")[0] for axis in "abc"]
    tags = [f"_cell_angle_{name}" for name in ("alpha", "beta", "gamma")]
    angles = [block.numbers(tag)[0] if tag in block.items else 90.0 for tag in tags]
    closes = 2 * max(angles) + 1e-3 < sum(angles) < 360 - 1e-3 and min(angles) > 5
    if not (closes and 0 < min(lengths) <= max(lengths) < 1e5):
        raise ValueError(
            f"the lengths {lengths} and angles {angles} make no cell: give them in A and degrees"
        )
    cell = cellpar_to_cell(lengths + angles)
    volume, (stated, *_) = np.linalg.det(cell), block.numbers("_cell_volume", 0)
    if stated and abs(stated / volume - 1) > _ROUNDING:
        raise ValueError(
            f"_cell_volume is {stated:g} A^3, but the lengths and angles give {volume:.6g}: "
            "correct the cell, or delete that line"
        )
    return cell


def _fractions(block: Block, cell: np.ndarray) -> np.ndarray:
    kind = "fract" if block.column("_atom_site_fract_x") else "cartn"
    columns = [block.numbers(f"_atom_site_{kind}_{axis}") for axis in "xyz"]
    if len(set(map(len, columns))) > 1:
        raise ValueError(f"_atom_site_{kind}_x, _y and _z must be columns of one loop")
    coordinates = np.transpose(columns)
    if kind == "fract":
        return coordinates
    if (transform := _transform(block, "fract")) is not None:
        return coordinates @ transform[:, :3].T + transform[:, 3]
    if (transform := _transform(block, "cartn")) is not None:
        return np.linalg.solve(transform[:, :3], (coordinates - transform[:, 3]).T).T
    if block.text("_atom_sites_cartn_transform_axes"):
        raise ValueError(
            "_atom_sites_Cartn_transform_axes describes the axes in words only: "
            "add _atom_sites_Cartn_tran_matrix, or give fractional coordinates"
        )
    return coordinates @ np.linalg.inv(cell)


def _transform(block: Block, target: str) -> np.ndarray | None:
    """The file's matrix (3, 4) that converts to ``target`` coordinates, if it states one."""
    for tag, index in zip(_TRANSFORMS[target], ("{}", "[{}]"), strict=True):
        matrix, vector = partial(tag.format, "matrix"), partial(tag.format, "vector")
        rows = [index.format(n) for n in "123"]
        if block.column(matrix(2 * rows[0])):
            linear = [block.numbers(matrix(i + j))[0] for i, j in itertools.product(rows, rows)]
            return np.c_[np.reshape(linear, (3, 3)), [block.numbers(vector(i), 0)[0] for i in rows]]
    return None


def _site_column(block: Block, count: int, *names: str) -> list[str]:
    column = block.column(*(f"_atom_site_{name}" for name in names)) or [""] * count
    if len(column) != count:
        raise ValueError(f"_atom_site_{names[0]} must be in the same loop as the coordinates")
    return column


def _present_sites(block: Block, labels: list[str]) -> list[int]:
    """The rows that hold real atoms, leaving out dummy and empty sites. Disorder is refused."""
    column = partial(_site_column, block, len(labels))
    stated = any(column("occupancy"))
    shares = block.numbers("_atom_site_occupancy", 1) if stated else [1.0] * len(labels)
    flags, hydrogens = column("calc_flag"), column("attached_hydrogens")
    present = [n for n, flag in enumerate(flags) if shares[n] and flag.lower() != "dum"]
    if not present:
        raise ValueError("every site is a dummy or has an occupancy of 0: set the occupancies to 1")
    check_occupancies([labels[n] for n in present], [shares[n] for n in present])
    assemblies, groups = column("disorder_assembly"), column("disorder_group", "label_alt_id")
    seen: dict[str, int] = {}
    for n in (n for n in present if groups[n] not in ("", "0")):
        if groups[other := seen.setdefault(assemblies[n], n)] != groups[n]:
            raise ValueError(
                f"sites {labels[other]} and {labels[n]} are alternatives, in the disorder groups "
                f"{groups[other]} and {groups[n]}: keep one group, or delete that column"
            )
    bare = [labels[n] for n in present if hydrogens[n].strip("0.")]
    if bare and not any(re.match("[HD](?![a-z])", label) for label in labels):
        raise ValueError(
            f"_atom_site_attached_hydrogens gives {first_few(bare)} hydrogens that have no "
            "positions: add them as sites, or set that column to 0"
        )
    return present


def _settings(block: Block, cell: np.ndarray) -> list[Setting]:
    return possible_settings(
        cell,
        name=block.text(
            "_space_group_name_h-m_alt",
            "_symmetry_space_group_name_h-m",
            "_space_group_name_h-m_full",
            "_space_group_name_h-m_ref",
        ),
        number=block.text("_space_group_it_number", "_symmetry_int_tables_number"),
        hall=block.text("_space_group_name_hall", "_symmetry_space_group_name_hall"),
        triplets=block.column("_space_group_symop_operation_xyz", "_symmetry_equiv_pos_as_xyz"),
        choice=block.text(
            "_space_group_it_coordinate_system_code", "_symmetry_space_group_setting"
        ),
    )


def _formula(text: str) -> dict[str, float]:
    """The amounts in a sum formula such as "C24 H12 O13 Zn4", or nothing if it is free text."""
    amounts: dict[str, float] = {}
    for word in (words := text.split()):
        if len(words) > 1 and word.rstrip("0123456789.").capitalize() in atomic_numbers:
            word = word.capitalize()  # CU3 among other words is copper; CO2 alone is not cobalt
        parts = re.findall(r"([A-Z][a-z]?)(\d*\.?\d+|)", word)
        if "".join(map("".join, parts)) != word:
            return {}
        for symbol, amount in parts:
            symbol = "H" if symbol == "D" else symbol
            amounts[symbol] = amounts.get(symbol, 0) + float(amount or 1)
    return amounts if amounts.keys() <= atomic_numbers.keys() and any(amounts.values()) else {}


def _check_formula(atoms: ase.Atoms, formula: dict[str, float], units: float) -> None:
    if not formula:
        return
    counts = Counter(atoms.get_chemical_symbols())
    found, stated = np.transpose([(counts[s], formula.get(s, 0)) for s in {*counts, *formula}])
    # pymatgen writes the whole cell's formula, beside the Z of the reduced one.
    factors = (units, 1) if units else (len(atoms) / stated.sum(),)
    if not any(np.allclose(found, factor * stated, _ROUNDING, 0.01 * factor) for factor in factors):
        written = "".join(f"{symbol}{amount:g}" for symbol, amount in formula.items())
        raise ValueError(
            f"the sites give {atoms.get_chemical_formula()}, but the formula is {written}"
            f"{f' with Z = {units:g}' if units else ''}. Check the space group and the sites; "
            "if atoms are left out on purpose, delete _chemical_formula_sum"
        )


def _check_multiplicities(atoms: ase.Atoms, labels: list[str], stated: list[str]) -> None:
    counts = np.bincount(atoms.arrays["site"], minlength=len(labels))
    if set(stated) <= {"1", "1.0", ""}:  # a placeholder
        return
    for label, count, text in zip(labels, counts, stated, strict=True):
        if text.isdecimal() and count not in (0, int(text)):
            raise ValueError(
                f"site {label} has a multiplicity of {text}, but the space group gives {count}: "
                "list the symmetry operations, or delete the column of multiplicities"
            )
