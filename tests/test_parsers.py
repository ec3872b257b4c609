"""Seeded properties of the parsers outside spectra, which tests its own.

However a file is laid out it gives the same numbers, and however it is damaged it gives a result
or a ValueError.
"""

from contextlib import suppress

import numpy as np
import pytest

import cdft
import sim_data
from cdft.pores.gases import find_gas
from cdft.pores.solid import read_parameters
from sim_data.fields import geometries
from sim_data.fields.pair_files import read_table
from sim_data.fields.potentials import Potential

RADII = np.linspace(0.8, 2.5, 18).round(3)
ENERGIES = (4 * (RADII**-12 - RADII**-6)).round(5)
WATER = "3\nwater\nO 0 0 0.119\nH 0 0.763 -0.477\nH 0 -0.763 -0.477\n"
HEADER = "Properties=species:S:1:pos:R:3:density:R:1:V_ext:R:1 T=1.4 mu=-2 grid_spacing=0.5"
VOXELS = f"4\n{HEADER}\n" + "".join(f"X {n} 0 0 0.{n + 1} {n - 1}.5\n" for n in range(4))
FILES = {
    "pair.csv": (read_table, "r,u\n" + "".join(map("{},{}\n".format, RADII, ENERGIES))),
    "atoms.csv": (
        lambda path: read_parameters([str(path)]),
        "element,sigma,eps\nC,3.4,28\nO,3.1,30\n",
    ),
    "water.xyz": (sim_data.read_molecules, 2 * WATER),
    "potential.json": (cdft.read_potential, geometries.slit().to_json()),
    "waves.json": (cdft.read_potential, geometries.gyroid().to_json()),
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
