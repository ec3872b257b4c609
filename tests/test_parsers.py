"""Seeded properties of the parsers outside spectra, which tests its own.

However a file is laid out it gives the same numbers, and however it is damaged it gives a result
or a ValueError.
"""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import cdft
import sim_data
from cdft.pores.gases import find_gas
from cdft.pores.parameters import read_parameters
from sim_data.fields import geometries
from sim_data.fields.pair_files import read_table
from sim_data.fields.potentials import Potential

RADII = np.linspace(0.8, 2.5, 18).round(3)
ENERGIES = (4 * (RADII**-12 - RADII**-6)).round(5)
WATER = "3\nwater\nO 0 0 0.119\nH 0 0.763 -0.477\nH 0 -0.763 -0.477\n"
HEADER = "Properties=species:S:1:pos:R:3:density:R:1:V_ext:R:1 T=1.4 mu=-2 grid_spacing=0.5"
VOXELS = f"4\n{HEADER}\n" + "".join(f"X {n} 0 0 0.{n + 1} {n - 1}.5\n" for n in range(4))
CRYSTAL = (Path(__file__).parents[1] / "examples" / "graphite-slit.cif").read_text()
CRYSTAL = CRYSTAL.replace("'P 1'", "'P 3'").replace("number 1", "number 143")
FRAMEWORK = sim_data.Framework(4 * np.eye(3), [[0, 0, 0], [0.5, 0.5, 0]], 1, 0.5, 3, -np.eye(3))
FILES = {
    "solid.cif": (cdft.read_structure, CRYSTAL),
    "pair.csv": (read_table, "r,u\n" + "".join(map("{},{}\n".format, RADII, ENERGIES))),
    "atoms.csv": (
        lambda path: read_parameters([str(path)]),
        "element,sigma,eps\nC,3.4,28\nO,3.1,30\n",
    ),
    "water.xyz": (sim_data.read_molecules, 2 * WATER),
    "potential.json": (cdft.read_potential, geometries.slit().to_json()),
    "waves.json": (cdft.read_potential, geometries.gyroid().to_json()),
    "framework.json": (sim_data.Framework.read, FRAMEWORK.to_json()),
    "potential.extxyz": (cdft.read_potential, VOXELS),
    "fields.extxyz": (lambda path: list(cdft.read_fields(path)), 2 * VOXELS),
}


def saved(path, header, rows, random):
    """In one of the ways that people and spreadsheets have."""
    separator, ending = (
        random.choice([",", ";", "\t", " ", " | ", ", "]),
        random.choice(["\n", "\r\n"]),
    )
    comma, quote = separator in ";\t" and random.random() < 0.5, random.choice(["", "", '"'])
    lines = [random.choice([str.upper, str.title])(separator.join(header))] * random.integers(2)
    lines = [random.choice(["", "# a note", "My own table"]), *lines]
    for row in rows:
        cells = [str(cell).replace(".", ",") if comma else str(cell) for cell in row]
        lines += [
            separator.join(quote + cell + quote for cell in cells),
            *[""] * random.integers(2),
        ]
    path.write_bytes((random.choice(["", "\ufeff"]) + ending.join(lines)).encode())
    return path


@pytest.mark.parametrize("name", FILES)
def test_damage_gives_a_result_or_a_message(name, damaged, tmp_path):
    (read, text), path = FILES[name], tmp_path / name
    path.write_text(text)
    assert read(path)
    refused = 0
    for copy in damaged(text, 300):
        path.write_text(copy)
        try:
            read(path)
        except ValueError as error:
            refused += 1
            assert "\n" not in str(error)
    assert refused > 50


@pytest.mark.parametrize(
    ("read", "text"), [(sim_data.read_fluid, "mie:n=15,m=7,sigma=1.1"), (find_gas, "3.40:120.5")]
)
def test_a_mistyped_option_gives_a_result_or_a_message(read, text, damaged):
    results = set()
    for copy in damaged(text, 300):
        with suppress(ValueError, FileNotFoundError):
            results.add(read(copy))
    assert 1 < len(results) < 200


def test_any_layout_of_a_table_gives_the_same_numbers(tmp_path):
    random, atoms = np.random.default_rng(0), {"C": (3.4, 28.0), "Zn": (2.46, 62.4)}
    for _ in range(100):
        file = saved(tmp_path / "a.csv", ["r", "energy"], zip(RADII, ENERGIES, strict=True), random)
        assert read_table(file) == sim_data.Table(RADII, ENERGIES), file.read_text()
        rows = [(name.upper(), *values) for name, values in atoms.items()]
        file = saved(tmp_path / "b.csv", ["element", "sigma", "epsilon"], rows, random)
        assert read_parameters([str(file)]) == atoms, file.read_text()


@pytest.mark.parametrize("cell", ["#DIV/0!", "about 3.4", "n/a", ""])
def test_a_spoilt_first_row_is_not_taken_for_a_title(cell, tmp_path):
    (tmp_path / "a.csv").write_text(f"element,sigma,eps\nC,{cell},28\nO,3.1,30\n")
    with pytest.raises(ValueError, match="line 2"):
        read_parameters([str(tmp_path / "a.csv")])


KCAL, KJ, EV = 503.2195, 120.2724, 11604.52  # in K


@pytest.mark.parametrize(
    ("header", "row", "length", "energy"),
    [
        ("element,sigma (A),epsilon (kcal/mol)", "{},{},{}", 1, KCAL),
        ("Element;\u03c3 [nm];\u03b5 [kJ mol\u207b\u00b9]", "{};{};{}", 10, KJ),
        ("atom,eps_eV,sigma_pm", "{0},{2},{1}", 0.01, EV),
        ("element sigma / \u00c5 epsilon / kB (K)", "{} {} {}", 1, 1),
        ("element sigma in nm epsilon in kJ/mol", "{} {} {}", 10, KJ),
        ("# type  epsilon(kcal/mol)  Rmin/2(A)", "{0} {2} {1}", 2 ** (5 / 6), KCAL),
        ("Atom type\tRmin (Angstrom)\tWell depth (meV)", "{}\t{}\t{}", 2 ** (-1 / 6), EV / 1e3),
        ("symbol,x_i,D_i (kcal per mol)", "{},{},{}", 2 ** (-1 / 6), KCAL),
        ("element,sigma,epsilon\n,nm,kJ/mol", "{},{},{}", 10, KJ),
        ("element sigma epsilon\n# - (nm) (kJ/mol)", "{} {} {}", 10, KJ),
        ("element,sigma (nm),epsilon (eV)\n# from a table in kcal/mol", "{},{},{}", 10, EV),
        (",sigma (nm),epsilon,source", "{},{},{},Rappe et al. 1992", 10, 1),
        (",type,element,mass,sigma_nm,epsilon_K", "0,a,{},12,{},{}", 10, 1),
        ("| element | sigma (nm) | epsilon (K) |\n|---|---|---|", "| {} | {} | {} |", 10, 1),
    ],
)
def test_a_table_of_atoms_is_read_in_its_own_units(header, row, length, energy, tmp_path):
    atoms = {"C": (3.4, 28.0), "Zn": (2.46, 62.4)}
    rows = [row.format(name, s / length, e / energy) for name, (s, e) in atoms.items()]
    (tmp_path / "a.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
    found = read_parameters([str(tmp_path / "a.csv")])
    assert found == {name: pytest.approx(values, rel=1e-5) for name, values in atoms.items()}


def test_an_entry_may_state_its_units():
    found = read_parameters(["C:0.34nm:0.25kJ/mol", "O:3:1K", "H:0:0"])
    assert found == {"C": pytest.approx((3.4, KJ / 4), rel=1e-5), "O": (3, 1), "H": (0, 0)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("element,sigma,epsilon (cm-1)\nC,3.4,28", r"'epsilon \(cm-1\)' .* not understood"),
        ("element,sigma/2,epsilon\nC,1.7,28", "'sigma/2' .* not understood"),
        ("element,radius,epsilon\nC,1.7,28", "no columns of sigma"),
        ("element A B\nC 3.4 28", "no columns of sigma"),
        ("a,b,c\nC,3.4,28", "no columns of sigma"),
        ("element,sigma,sigma,eps\nC,3.4,3.5,28", "2 columns of sigma"),
        ("atom type Rmin eps\nC 3.8 28", "has 4 cells"),
        ("# energies in meV\nelement,sigma,epsilon\nC,3.4,4.5", "line 1 .* mentions meV"),
        ("# these are values of Rmin\nC 3.8 28", "mentions Rmin"),
        ("element,sigma,epsilon\nC,3.4,0.105", "0.105, too small to be in K"),
        ("element,sigma (nm),epsilon\nC,3.4,28", "line 2 .* got sigma .nm. = 3.4"),
        ("element,sigma,epsilon,unit\nC,3.4,4.5,meV", "line 2 .* mentions meV"),
        ("C 12.01 3.4 28", "has 4 columns"),
    ],
)
def test_a_doubtful_table_of_atoms_is_refused(text, message, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read_parameters([str(tmp_path / "a.csv")])


def pair_table(folder, header, row="{0},{1}"):
    rows = map(row.format, RADII, ENERGIES, range(1, 99))
    (folder / "u.csv").write_text("\n".join([header, *rows]), encoding="utf-8")
    return read_table(folder / "u.csv")


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("r/\u03c3,U(r)/\u03b5", "{0},{1}"),
        ("r*,u*", "{0},{1}"),
        ("# argon, with sigma = 0.34 nm\nr/sigma,u/epsilon", "{0},{1}"),
        ("Potential energy (reduced),Distance (reduced)", "{1},{0}"),
        ("# r force energy", "{0} 7 {1}"),
        ("# UNITS: lj\n# i r energy force\nLJ\nN 18\n", "{2} {0} {1} 7"),
    ],
)
def test_a_pair_table_follows_its_header(header, row, tmp_path):
    assert pair_table(tmp_path, header, row) == sim_data.Table(RADII, ENERGIES)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("r (nm),U (kJ/mol)", r"reduced units, but has the column 'r \(nm\)'"),
        ("r,u/kT", "the column 'u/kT'"),
        ("r,energy_eV", "the column 'energy_eV'"),
        ("r,u\nA,K", "the column 'r A'"),
        ("# r_A u_K", "the column 'r_A'"),
        ("# all energies are in kcal/mol", "'kcal' in line 1"),
        ("# DATE: 2024-01-01 UNITS: real", "'UNITS: real' in line 1"),
        ("r,force", "no columns of energy"),
        ("r^2,u", "no columns of distance"),
        ("N 25 R 0.8 2.5", "counts 25 rows"),
    ],
)
def test_a_pair_table_in_other_units_is_refused(header, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        pair_table(tmp_path, header)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('Lattice="4 0 0 0 1 0 0 0 1" grid_size="4 1 1" grid_indexing=zero_based', None),
        ('Lattice="2 0 0 0 .5 0 0 0 .5" origin="0 0 0" units=reduced energy_unit=epsilon', None),
        ('Lattice="2 0 0 .2 .5 0 0 0 .5"', "Lattice is oblique"),
        ('Lattice="5 0 0 0 1 0 0 0 1"', "add the missing rows"),
        ('physical_lattice="4 0 0 0 1 0 0 0 1"', "physical_lattice is"),
        ('grid_size="4 2 1"', "grid_size is"),
        ("grid_indexing=one_based", "pos starts at"),
        ('origin="-1 0 0"', "states origin"),
        ('pbc="T T F"', "does not repeat"),
        ("V_ext_units=kJ/mol", "v_ext_units=kJ/mol"),
    ],
)
def test_the_header_of_a_voxel_file_must_agree_with_its_rows(entry, message, tmp_path):
    (path := tmp_path / "v.extxyz").write_text(VOXELS.replace("T=1.4", f"T=1.4 {entry}"))
    if message is None:
        assert cdft.read_potential(path)[0] == cdft.Grid((2, 0.5, 0.5), 0.5)
        return
    for read in (cdft.read_potential, lambda path: list(cdft.read_fields(path))):
        with pytest.raises(ValueError, match=message):
            read(path)


def test_any_layout_of_xyz_gives_the_same_frames(tmp_path):
    random, file = np.random.default_rng(0), tmp_path / "water.xyz"
    file.write_text(WATER)
    (water,) = sim_data.read_molecules(file)
    for _ in range(50):
        text = WATER.replace(" ", random.choice([" ", "\t", "   "])).replace(
            "water", random.choice(["", "1 b"])
        )
        text = text.replace("O", random.choice(["O", "o", "8"])).replace(
            "\nH", random.choice(["\nH", "\n\n h"])
        )
        text = (text + "\n" * random.integers(3)) * 3
        file.write_bytes(text.replace("\n", random.choice(["\n", "\r\n"])).encode())
        assert sim_data.read_molecules(file) == [water] * 3


def test_random_potentials_survive_their_json():
    for system in sim_data.random_systems(40, seed=8):
        assert Potential.from_json(system.potential.to_json()) == system.potential


def test_a_damaged_checkpoint_is_named(tmp_path):
    random, file = np.random.default_rng(0), tmp_path / "state"
    sim_data.write_checkpoint(file, {"step": 3, "rows": [np.arange(6.0), {"a": None}]})
    whole, refused = file.read_bytes(), 0
    for _ in range(200):
        copy = bytearray(whole[: random.integers(len(whole) // 2, 2 * len(whole))])
        copy[random.integers(len(copy))] = random.integers(256)
        file.write_bytes(copy)
        try:
            sim_data.read_checkpoint(file)
        except ValueError as error:
            refused += "damaged" in str(error)
    assert refused > 150
