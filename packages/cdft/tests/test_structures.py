"""Crystal structures, as databases and programs write them."""

import gzip

import ase
import ase.io
import gemmi
import numpy as np
import pytest
from ase.build import bulk
from ase.spacegroup import crystal

import cdft
from cdft.pores.cells import on_grid

BOX, CUBE, HEXAGONAL = (8, 9, 10, 90, 90, 90), (11, 11, 11, 90, 90, 90), (2.5, 2.5, 13, 90, 90, 120)
NAME, HALL = "_symmetry_space_group_name_H-M", "_symmetry_space_group_name_Hall"
NUMBER, OPERATIONS = "_symmetry_Int_Tables_number", "loop_ _symmetry_equiv_pos_as_xyz"
COLUMNS = "label type_symbol fract_x fract_y fract_z"
LABELS = "label fract_x fract_y fract_z"
GENERAL = "C1 C 0.11 0.07 0.25\nO1 O 0.21 0.19 0.14"


def cif(sites=GENERAL, items="", cell=BOX, columns=COLUMNS):
    tags = [f"length_{axis}" for axis in "abc"] + [f"angle_{a}" for a in ("alpha", "beta", "gamma")]
    lines = [f"_cell_{tag} {value}" for tag, value in zip(tags, cell, strict=True)]
    loop = [f"_atom_site_{name}" for name in columns.split()]
    return "\n".join(["data_test", *lines, items, "loop_", *loop, sites, ""])


def listed(name):
    triplets = [f"'{op.triplet()}'" for op in gemmi.SpaceGroup(name).operations()]
    return "\n".join([OPERATIONS, *triplets])


@pytest.fixture
def read(tmp_path):
    def from_text(text, name="solid.cif"):
        (tmp_path / name).write_bytes(text.encode())
        return cdft.read_structure(tmp_path / name)

    return from_text


def assert_same(found, expected, tolerance=1e-3):
    assert found.get_chemical_formula() == expected.get_chemical_formula()
    np.testing.assert_allclose(found.cell.cellpar(), expected.cell.cellpar(), atol=0.01)
    shifts = found.get_scaled_positions()[:, None] - expected.get_scaled_positions()
    distances = np.linalg.norm((shifts - shifts.round()) @ expected.cell[:], axis=2)
    assert (
        np.where(found.numbers[:, None] == expected.numbers, distances, 9).min(0).max() < tolerance
    )


@pytest.mark.parametrize("side", [2.5, 25])
@pytest.mark.parametrize("place", ["0.33 0.67", "0.333 0.667", "0.3333(2) 0.6666(2)"])
def test_a_rounded_special_position_is_one_site(read, place, side):
    cell = (side, side, *HEXAGONAL[2:])
    exact = ase.Atoms("C2", scaled_positions=[[1 / 3, 2 / 3, 0], [2 / 3, 1 / 3, 0]], cell=cell)
    assert_same(read(cif(f"C1 C {place} 0", listed("P 6"), cell)), exact, 1e-9)


@pytest.mark.parametrize(
    ("items", "x"),
    [
        (f"{NAME} 'F d -3 m :1'\n{NUMBER} 227", 0),
        (f"{NAME} 'F d -3 m :2'\n{NUMBER} 227", 0.125),
        (f"{NAME} 'F d -3 m S'", 0),
        (f"{NAME} 'F d -3 m Z'", 0.125),
        (f"{NAME} 'F 41/d -3 2/m (origin choice 2)'", 0.125),
        (f"{NAME} Fd-3m\n{HALL} '-F 4vw 2vw 3'", 0.125),
        (f"{HALL} '-F 4vw 2vw 3'", 0.125),
        (f"{NAME} Fd3m\n{listed('F d -3 m :2')}", 0.125),
        (f"{NUMBER} 227\n_space_group_IT_coordinate_system_code 2", 0.125),
        (f"{NAME} Fd-3m\n_chemical_formula_sum C\n_cell_formula_units_Z 8", 0.125),
    ],
    ids=range(10),
)
def test_either_origin_gives_diamond(read, items, x):
    diamond = bulk("C", a=11, cubic=True)
    diamond.translate([11 * x * (1 if x == 0 else -1)] * 3)
    assert_same(read(cif(f"C1 C {x} {x} {x}", items, CUBE)), diamond)


def test_multiplicities_settle_the_origin(read):
    text = cif("C1 C .125 .125 .125 8", f"{NAME} Fd-3m", CUBE, f"{COLUMNS} symmetry_multiplicity")
    assert len(read(text)) == 8


@pytest.mark.parametrize(
    "items",
    [
        f"{NAME} 'P b n m'\n{NUMBER} 62",
        f"{NAME} P b n m",
        "_space_group.name_H-M_alt PBNM",
        f"{NAME} 'P 21/b 21/n 21/m'",
        f"{HALL} '-P 2c 2ab'\n{NAME} ?",
        f"{NUMBER} 62\n_space_group_IT_coordinate_system_code cab",
        listed("Pbnm").replace("'", "").replace(",", ", ").upper(),
        f"{NAME} unknown\n{listed('Pbnm')}",
    ],
    ids=range(8),
)
def test_a_setting_is_honoured_however_it_is_named(read, items):
    # Pbnm is Pnma with the axes renamed, and ASE has its own table of that group.
    standard = crystal(
        "CO", [(0.07, 0.25, 0.11), (0.19, 0.14, 0.21)], spacegroup=62, cellpar=(9, 10, 8)
    )
    places = standard.get_scaled_positions()[:, [2, 0, 1]]
    assert_same(read(cif(items=items)), ase.Atoms("C4O8", scaled_positions=places, cell=BOX))


@pytest.mark.parametrize("items", [f"{NAME} 'R -3 m'", f"{NUMBER} 166"])
@pytest.mark.parametrize(
    ("setting", "cell"), [(1, (9, 9, 20, 90, 90, 120)), (2, (9, 9, 9, 94, 94, 94))]
)
def test_the_cell_tells_rhombohedral_axes_from_hexagonal(read, items, setting, cell):
    expected = crystal("C", [(0.1, 0.33, 0.87)], spacegroup=166, setting=setting, cellpar=cell)
    assert_same(read(cif("C1 C 0.1 0.33 0.87", items, cell)), expected)


def test_the_cell_tells_the_unique_axis(read):
    for name, cell in (
        ("P 1 21/m 1", (8, 9, 10, 90, 99, 90)),
        ("P 1 1 21/m", (8, 9, 10, 90, 90, 99)),
    ):
        for short in ("P2_1/m", "P2(1)/m"):
            assert_same(
                read(cif(GENERAL, f"{NAME} {short}", cell)), read(cif(GENERAL, listed(name), cell))
            )


def test_random_space_groups_match_ases_tables(read):
    rng = np.random.default_rng(0)
    for number in rng.choice(np.arange(1, 231), 25, replace=False).tolist():
        group = gemmi.find_spacegroup_by_number(number)
        cell = (60, 60, 60, 90, 90, 120 if 143 <= number <= 194 else 90)
        place = (0.031, 0.112, 0.203)
        text = cif(
            "C1 C {} {} {}".format(*place), f"{NAME} '{group.xhm()}'\n{NUMBER} {number}", cell
        )
        assert_same(read(text), crystal("C", [place], spacegroup=number, cellpar=cell))


def test_a_name_beside_a_full_list_of_atoms_adds_none(read):
    salt = bulk("NaCl", "rocksalt", a=11, cubic=True)
    rows = [f"{a.symbol}1 {a.symbol} {a.a} {a.b} {a.c}" for a in salt]
    for items in (f"{NAME} Fm-3m", f"{NAME} Fm-3m\n{OPERATIONS} x,y,z"):
        assert_same(read(cif("\n".join(rows), items, CUBE)), salt)


@pytest.mark.parametrize(
    ("types", "labels", "items", "symbols"),
    [
        ("CU C CA CO", "CU1 C1 CA1 CO1", "", "Cu C Ca Co"),
        ("Zn2+ O2- Si+4 o", "M1 X1 T1 A", "", "Zn O Si O"),
        ("C C Al OW", "CA Ca Si1 W1", "", "C C Al O"),
        ("C_R Zn3+2 ? Wat", "A B N2 D", "", "C Zn N O"),
        ("", "Zn1 OW HW1 Ca2", "", "Zn O H Ca"),
        ("", "CU1 SI2 ZN CL1A", "", "Cu Si Zn Cl"),
        ("", "C1A O-H1 Wat3 1HB", "", "C O O H"),
        ("", "CA CB O1 N1", "_chemical_formula_sum 'C2 N O'", "C C O N"),
        ("", "CA1 O1 O2 NA1", "loop_ _atom_type_symbol Ca2+ O2- Na+", "Ca O O Na"),
    ],
)
def test_elements_come_from_types_or_labels(read, types, labels, items, symbols):
    names = zip(labels.split(), types.split() or [""] * 4, strict=True)
    rows = [f"{label} {kind} {n / 4} 0 0" for n, (label, kind) in enumerate(names)]
    found = read(cif("\n".join(rows), items, columns=COLUMNS if types else LABELS))
    assert found.get_chemical_symbols() == symbols.split()


def test_deuterium_keeps_its_mass_in_the_supercell(read, released):
    atoms = read(cif("D1 D 0 0 0", "_chemical_formula_sum D", HEXAGONAL))
    box, _ = on_grid(atoms, 2.5, released)
    assert box.get_chemical_formula() == "H2"
    np.testing.assert_allclose(box.get_masses(), 2.014, atol=1e-3)


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "Downloaded from a database\n\n" + text,
        lambda text: text.replace("data_test\n", ""),
        lambda text: text.replace("data_test", "My structure"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: f"```cif\n{text}```\n",
        lambda text: text.upper(),
        lambda text: "data_global\n_journal_year 2002\n" + text + "data_notes\n_a b\n",
        lambda text: text.replace(
            "test", "test\n_author 'M. O\u2019Keeffe, O. Yaghi',\n_title A B"
        ),
        lambda text: text.replace("test", "test\n_note\n;\ndata_not\n_cell_length_a 1\n;"),
        lambda text: text.replace("_cell_", "_cell.").replace("_site_", "_site."),
        lambda text: text.replace("0.11", "0.1100(12)").replace("_a 8", "_a 8.000(3)"),
        lambda text: text.replace("0.11", "-1.89"),
        lambda text: text + "C9 C 0.1101 0.07 0.25\nO9 O -0.21 -0.19 -0.14\n",
        lambda text: (
            text + "_cell_volume 720.0(2)\n_chemical_formula_sum CO2\n_cell_formula_units_Z 4"
        ),
        lambda text: text + "_chemical_formula_sum 'C4 O8'\n_cell_formula_units_Z 4",
    ],
)
def test_a_cif_as_people_save_it(read, change):
    clean = cif(items=f"{NAME} 'P b n m'")
    assert_same(read(change(clean)), read(clean))


def test_a_cif_is_known_by_its_content_and_may_be_compressed(read, tmp_path):
    (tmp_path / "solid.cif.gz").write_bytes(gzip.compress(cif().encode()))
    assert_same(cdft.read_structure(tmp_path / "solid.cif.gz"), read(cif(), "solid.cif.txt"))


def test_empty_and_dummy_sites_are_no_atoms(read):
    rows = "C1 C 0 0 0 1.0(0) d\nO1 O .5 0 0 . d\nN1 N 0 .5 0 0 d\nCg ? 0 0 .5 1 dum"
    assert read(cif(rows, columns=f"{COLUMNS} occupancy calc_flag")).get_chemical_formula() == "CO"


@pytest.mark.parametrize("turned", [False, True])
def test_cartesian_coordinates(read, turned):
    cell = (8, 9, 10, 80, 95, 105)
    expected = read(cif(cell=cell))
    atoms, items = expected.copy(), ""
    if turned:
        atoms.rotate(40, (1, 2, 3), rotate_cell=True)
        pairs = np.ndenumerate(atoms.cell[:].T)
        items = "\n".join(
            f"_atom_sites_Cartn_tran_matrix_{i + 1}{j + 1} {x}" for (i, j), x in pairs
        )
    rows = "\n".join(f"{a.symbol}1 {a.x} {a.y} {a.z}" for a in atoms)
    assert_same(read(cif(rows, items, cell, "label Cartn_x Cartn_y Cartn_z")), expected)


REFUSED = {
    r"F d -3 m:1 \(8 atoms\), F d -3 m:2 \(16": cif("C1 C 0 0 0", f"{NAME} Fd-3m", CUBE),
    "more than one reading: P n m a": cif(items=f"{NUMBER} 62"),
    r"listed operations \(2 atoms\), P b n m": cif(items=f"{NAME} Pbnm\n{OPERATIONS} x,y,z"),
    "reading: the listed .* P n m a": cif(items=f"{NAME} Pnma\n{listed('Pbnm')}"),
    "reading: P b n m": cif(items=f"{NAME} Pbnm\n{NUMBER} 19"),
    "lacks": cif(items=listed("Pbnm").rpartition("\n")[0]),
    "'x,x,z' is not a symmetry operation": cif(items=f"{OPERATIONS} x,y,z x,x,z"),
    "'Pxyz' is not known": cif(items=f"{NAME} Pxyz"),
    "not a Hall symbol": cif(items=f"{HALL} what"),
    "from 1 to 230": cif(items=f"{NUMBER} 231"),
    "symmetry of F m -3 m": cif(items=f"{NAME} Fm-3m"),
    "symmetry of R -3 m:H": cif(items=f"{NAME} 'R -3 m :H'", cell=(9, 9, 9, 94, 94, 94)),
    "CA1 could be C or Ca": cif("CA1 0 0 0", columns=LABELS),
    "Ca could be C or Ca": cif("Ca 0 0 0\nCb .2 0 0", columns=LABELS),
    "T1 names no element": cif("T1 0 0 0", columns=LABELS),
    r"type Si/Al": cif("T1 Si/Al 0 0 0"),
    "Si1 and Al1 overlap, 0.00 A": cif("Si1 Si 0 0 0\nAl1 Al 1 0 0"),
    "C1 and C1 overlap, 0.48 A": cif("C1 C 0.03 0 0", f"{NAME} P-1"),
    r"occupied: Si1 \(0.9\), Al1": cif(
        "Si1 Si 0 0 0 .9\nAl1 Al 0 0 0 .1", columns=f"{COLUMNS} occupancy"
    ),
    "disorder groups 1 and 2": cif(
        "C1 C 0 0 0 1\nC2 C .2 0 0 2", columns=f"{COLUMNS} disorder_group"
    ),
    "O1 hydrogens that have no": cif("O1 O 0 0 0 2", columns=f"{COLUMNS} attached_hydrogens"),
    "multiplicity of 4": cif("O1 O .1 .2 .3 4", columns=f"{COLUMNS} symmetry_multiplicity"),
    r"2 structures \(data_test, data_b": cif() + cif().replace("test", "b"),
    "give CO, but the formula is C1H4O1": cif(items="_chemical_formula_sum 'C H4 O'"),
    "with Z = 2": cif(items=f"{NAME} Pbnm\n_chemical_formula_sum CO2\n_cell_formula_units_Z 2"),
    "_cell_volume is 900": cif(items="_cell_volume 900"),
    "_cell_length_a is given twice": cif(items="_cell_length_a 9"),
    "_cell_length_b is missing": cif(cell=(8, "?", 10, 90, 90, 90)),
    "make no cell": cif(cell=(8, 9, 10, 1.57, 1.57, 1.57)),
    "fract_y in row 2 is '0,19'": cif().replace("0.19", "0,19"),
    "not valid CIF .line 11": "A title\n\n" + cif()[:-6],
    "lists no atoms": cif().partition("loop_")[0],
    "no CIF item": "<html>Not found</html>",
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_doubtful_cif_is_refused_by_name(read, message):
    with pytest.raises(ValueError, match=f"solid.cif: .*{message}") as caught:
        read(REFUSED[message])
    assert len(str(caught.value).partition("solid.cif: ")[2]) < 240


def test_a_contact_of_0_7_angstrom_passes(read):
    assert len(read(cif("O1 O 0 0 0\nH1 H 0 0 0.07\nH2 H .5 .5 .97\nH3 H .5 .5 .04"))) == 4


def test_a_repeated_atom_does_not_change_the_loading(fluid, tmp_path):
    sheet = ase.Atoms(
        "C2", scaled_positions=[[0, 0, 0], [1 / 3, 2 / 3, 0]], cell=HEXAGONAL, pbc=True
    )
    repeated = sheet + ase.Atoms("C", [sheet.cell[0] + 0.001])
    repeated.write(tmp_path / "sheet.extxyz")
    clean, *others = (
        cdft.gas_isotherm(fluid, given, {"C": (3.4, 28)}, "argon", 200, [1]).absolute[0, 0].item()
        for given in (sheet, repeated, tmp_path / "sheet.extxyz")
    )
    assert others == pytest.approx([clean, clean], rel=1e-4)


@pytest.mark.parametrize(
    "name", ["a.cif", "POSCAR", "a.extxyz", "a.pdb", "a.xsf", "a.res", "a.gro"]
)
def test_files_that_ase_writes(name, tmp_path):
    atoms = crystal(
        ["Zn", "O"],
        [(1 / 3, 2 / 3, 0), (1 / 3, 2 / 3, 0.38)],
        spacegroup=186,
        cellpar=(5, 5, 8, 90, 90, 120),
    )
    atoms.info.clear()
    atoms.write(tmp_path / name)
    assert_same(cdft.read_structure(tmp_path / name), atoms, 0.02)


def test_files_that_gemmi_writes(read):
    expected = read(text := cif(items=f"{NAME} Pbnm"))
    small = gemmi.make_small_structure_from_block(gemmi.cif.read_string(text)[0])
    assert_same(read(small.make_cif_block().as_string()), expected)
    rows = [
        f"HETATM    1  {name:3} MOL A   1    {x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00{name[0]:>12}"
        for name, (x, y, z) in (("CA", (0.88, 0.63, 2.5)), ("O1", (1.68, 1.71, 1.4)))
    ]
    box = "CRYST1    8.000    9.000   10.000  90.00  90.00  90.00 P b n m"
    large = gemmi.read_pdb_string("\n".join([box, *rows]))
    assert_same(read(large.make_pdb_string(), "solid.pdb"), expected)
    assert_same(read(large.make_mmcif_document().as_string()), expected)


LATTICE = 'Lattice="8 0 0 0 9 0 0 0 10"'
COPPER = "HETATM    1  CU  MOL A   1       1.000   2.000   3.000  0.00  0.00"
SHELX = "TITL a\nCELL 1 8 9 10 90 90 90\nLATT 1\nSFAC C\nC 1 0.1 0.2 0.3 1.0\nEND\n"
LAMMPS = "\n\n1 atoms\n1 atom types\n0 8 xlo xhi\n0 8 ylo yhi\n0 8 zlo zhi\n"
LAMMPS += "\nAtoms # atomic\n\n1 1 0 0 0\n"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.xyz", "1\n\nC 0 0 0\n", "needs a periodic cell"),
        ("a.xyz", f'1\n{LATTICE} pbc="T T F"\nC 0 0 0\n', "not periodic along c"),
        ("a.xyz", f"1\n{LATTICE}\nC 0 0 0\n" * 2, "holds 2 structures"),
        ("a.pdb", f"CRYST1{'    1.000' * 3}{'  90.00' * 3} P 1\n{COPPER}", "needs a periodic cell"),
        ("a.xyz", f"1\n{LATTICE}\nX 0 0 0\n", "dummy atom"),
        ("a.xyz", f"2\n{LATTICE}\nC 0 0 0\nO 7.9 0 0\n", r"1 \(C\) and 2 \(O\) overlap, 0.10"),
        ("a.xyz", '1\nLattice=".25 0 0 0 .4 0 0 0 2"\nC 0 0 0\n', "lengths in angstrom"),
        (
            "a.xyz",
            f"1\n{LATTICE} Properties=species:S:1:pos:R:3:occupancy:R:1\nC 0 0 0 .5\n",
            "partly",
        ),
        ("a.xyz", "", "is empty"),
        ("a.res", SHELX, r"symmetry \(LATT 1\)"),
        ("a.lammps-data", LAMMPS, "types but no elements"),
    ],
    ids=range(11),
)
def test_what_other_formats_state_is_not_ignored(read, name, text, message):
    with pytest.raises(ValueError, match=message):
        read(text, name)


def test_an_atom_named_cu_is_copper_in_any_format(read):
    pdb = f"CRYST1{'    9.000' * 3}{'  90.00' * 3} P 1\n{COPPER}"
    gro = "A title\n1\n    1MOL     CU    1   0.100   0.200   0.300\n 0.9 0.9 0.9\n"
    for found in (read(pdb, "a.pdb"), read(gro, "a.gro")):
        assert_same(found, ase.Atoms("Cu", [(1, 2, 3)], cell=[9, 9, 9]))


def test_real_frameworks_have_their_known_compositions(reference_data):
    known = {
        "CHA_SI": "O24Si12",
        "Cu-BTC": "C288H96Cu48O192",
        "FAU_SI": "O384Si192",
        "IRMOF-10": "C336H192O104Zn32",
        "MFI_SI": "O192Si96",
        "MIL-140B": "C96H48O40Zr8",
        "MgMOF-74": "C72H18Mg18O54",
        "STF": "O32Si16",
        "UIO-66": "C192H96O120Zr24",
    }
    paths = {name: reference_data / "frameworks" / f"{name}.cif" for name in known}
    assert {n: cdft.read_structure(p).get_chemical_formula() for n, p in paths.items()} == known
