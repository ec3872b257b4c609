"""Whatever a geometry file states is honoured or refused by name."""

import gzip
import io
import json

import ase.io
import numpy as np
import pytest
from ase import units
from ase.build import molecule
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

import sim_data

Chem = pytest.importorskip("rdkit.Chem")
iodata = pytest.importorskip("iodata")

ETHANOL = molecule("CH3CH2OH")  # atom 3 is the hydrogen of the OH group
DEUTERIUM, TRITIUM, CARBON_13 = 2.0141, 3.0160, 13.0034
BOHR = 1 / units.Bohr


def rows(labels=None, scale=1.0, layout="{0} {1:.6f} {2:.6f} {3:.6f}", atoms=ETHANOL):
    names = dict(enumerate(atoms.symbols)) | (labels or {})
    return "".join(
        layout.format(names[n], *scale * place, n + 1, atoms.numbers[n]) + "\n"
        for n, place in enumerate(atoms.positions)
    )


def xyz(comment="", **options):
    return f"{len(options.get('atoms', ETHANOL))}\n{comment}\n{rows(**options)}"


def gjf(route="", state="0 1", after="", **options):
    return f"%chk=a.chk\n#p B3LYP/6-31G(d) {route}\n\n2 1\n\n{state}\n{rows(**options)}\n{after}\n"


def orca(keywords="", state="0 1", **options):
    return f"# a note\n! PBE def2-SVP {keywords}\n* xyz {state}\n{rows(**options)}*\n"


def pdb(elements=None, names=None):
    names = dict(enumerate(["CB", "CA", "OG", "HO", "HA1", "HA2", "1HB", "2HB", "3HB"])) | (
        names or {}
    )
    return "".join(
        f"HETATM{n + 1:5} {names[n]:>4} EOH A   1    {x:8.3f}{y:8.3f}{z:8.3f}  1.00  0.00"
        f"{'':10}{(elements or {}).get(n, '')}\n"
        for n, (x, y, z) in enumerate(ETHANOL.positions)
    )


def mol2(charge=0.0):
    layout = "{4} {0[0]} {1:.4f} {2:.4f} {3:.4f} {0[1]} 1 EOH " + f"{charge / 9:.4f} BACKBONE"
    kinds = [("CB", "C.3"), ("CA", "c3"), ("OG", "O.3"), ("HO", "ho"), *[("HG", "H")] * 5]
    atoms = rows(dict(enumerate(kinds)), layout=layout)
    return f"@<TRIPOS>MOLECULE\nethanol\n9 0\nSMALL\nUSER_CHARGES\n\n@<TRIPOS>ATOM\n{atoms}"


def coord(unit="", after=""):
    table = rows(scale=1 if unit else BOHR, layout="{1:.8f} {2:.8f} {3:.8f} {0}").lower()
    return f"$coord {unit}\n{table}{after}$end\n"


def molden(occupations=(2,) * 13):
    table = rows(scale=BOHR, layout="{0} {4} {5} {1:.8f} {2:.8f} {3:.8f}")
    orbitals = "".join(f"Ene= -1\nSpin= Alpha\nOccup= {each}\n1 1.0\n" for each in occupations)
    return f"[Molden Format]\n[Atoms] AU\n{table}[MO]\n{orbitals}"


def masses_with(changes):
    return [changes.get(n, mass) for n, mass in enumerate(ETHANOL.get_masses())]


def gaussian_log(charge=0, multiplicity=1, changes=None):
    rule = " " + "-" * 69 + "\n"
    table = rows(layout="{4:7}{5:11}           0    {1:12.6f}{2:12.6f}{3:12.6f}")
    masses = "".join(
        f" Atom {n + 1:5} has atomic number {number:2} and mass {mass:9.5f}\n"
        for n, (number, mass) in enumerate(
            zip(ETHANOL.numbers, masses_with(changes or {}), strict=True)
        )
    )
    return (
        f" Entering Gaussian System\n Charge = {charge:2} Multiplicity = {multiplicity}\n"
        f"     Input orientation:\n{rule} Center\n Number\n{rule}{table}{rule}"
        f" SCF Done:  E(RB3LYP) =  -155.03     A.U.\n{masses} 1\\1\\GINC\n"
        " Normal termination of Gaussian 16\n"
    )


def orca_log(charge=0, multiplicity=1, changes=None):
    pairs = enumerate(zip(ETHANOL, masses_with(changes or {}), strict=True))
    table = "".join(f"  {n} {a.symbol} {a.number:.4f} 0 {m:.3f} 0 0 0\n" for n, (a, m) in pairs)
    return (
        f"* O   R   C   A *\nCARTESIAN COORDINATES (ANGSTROEM)\n---\n{rows()}\n"
        f"  NO LB      ZA    FRAG     MASS         X           Y           Z\n{table}\n"
        f" Total Charge           Charge          ....    {charge}\n"
        f" Multiplicity           Mult            ....    {multiplicity}\n"
        "FINAL SINGLE POINT ENERGY      -154.8\n****ORCA TERMINATED NORMALLY****\n"
    )


def qcschema(**stated):
    geometry = {
        "symbols": list(ETHANOL.symbols),
        "geometry": list(BOHR * ETHANOL.positions.ravel()),
    }
    usual = {"schema_name": "qcschema_molecule", "molecular_charge": 0, "molecular_multiplicity": 1}
    return json.dumps(usual | geometry | stated)


def mol(change=lambda molecule: None, v3000=False):
    from rdkit.Chem import rdDetermineBonds

    found = Chem.MolFromXYZBlock(xyz())
    rdDetermineBonds.DetermineBonds(found)
    change(found)
    return Chem.MolToMolBlock(found, forceV3000=v3000)


def setting(atom, **values):
    return lambda m: [getattr(m.GetAtomWithIdx(atom), f"Set{k}")(v) for k, v in values.items()]


def written(kind, atoms=ETHANOL, **options):
    text = io.StringIO()
    ase.io.write(text, atoms, format=kind, **options)
    return text.getvalue()


def boxed(atoms=ETHANOL, cell=(12, 13, 14, 80, 95, 110)):
    """Its middle is at a corner of the box, so the faces cut it into pieces."""
    atoms = ase.Atoms(atoms, cell=cell, pbc=True)
    atoms.wrap()
    return atoms


def cube(atoms, voxels=1):
    """A negative count of voxels means that the unit is angstrom."""
    scale = BOHR if voxels > 0 else 1
    axes = "".join(f"{voxels} {x} {y} {z}\n" for x, y, z in scale * atoms.cell)
    table = rows(scale=scale, layout="{5} 0.0 {1} {2} {3}", atoms=atoms)
    return f"\n\n9 0 0 0\n{axes}{table}0.0\n"


def gro():
    return written("gromacs", boxed(cell=[15, 15, 15]))


@pytest.fixture
def read(tmp_path):
    def from_text(name, text):
        (tmp_path / name).write_bytes(text.encode())
        return sim_data.read_molecules(tmp_path / name)

    return from_text


PLAIN = {
    "labels.xyz": xyz(labels={0: "C1", 1: "c13", 2: "8", 3: "H_a"}),
    "fortran.xyz": xyz(layout="{0} {1:.8E} {2:.8E} {3:.8E}").replace("E", "D"),
    "orca.xyz": xyz("Coordinates from ORCA-job input E -154.8"),
    "title.xyz": xyz("energy: -11.39 gnorm: 0.0004 Eh/bohr, stress and pbc not used"),
    "state.xyz": xyz("0 1"),
    "overruled.xyz": xyz("at the geometry of the cation, charge=0"),
    "counter.xyz": xyz("1 1"),
    "bohr.xyz": xyz("units=bohr", scale=BOHR),
    "worded.xyz": xyz("Ethanol (coordinates in Bohr)", scale=BOHR),
    "hartree.xyz": xyz("E = -154.8 a.u."),
    "nm.xyz": xyz('length_unit="nm"', scale=0.1),
    "xtbopt.log": xyz(),
    "box.extxyz": written("extxyz", boxed()),
    "box.pdb": written("proteindatabank", boxed(cell=[12, 13, 14])) + "END\n",
    "box.gro": gro(),
    "POSCAR": written("vasp", boxed()),
    "box.cube": cube(boxed()),
    "v2000.mol": mol(),
    "v3000.MOL": mol(v3000=True),
    "pasted.mol": mol().lstrip("\n"),
    "names.pdb": pdb(),
    "no-cell.pdb": "CRYST1    1.000    1.000    1.000  90.00  90.00  90.00 P 1\n" + pdb(),
    "names.mol2": mol2(),
    "plain.gjf": gjf("opt=ModRedundant", after="B 1 2 F\n"),
    "commas.com": gjf(state="0,1", layout="{5},{1:.6f},{2:.6f},{3:.6f}"),
    "frozen.gjf": gjf(layout="{0}(Fragment=1) -1 {1:.6f} {2:.6f} {3:.6f} ! a note"),
    "bohr.gjf": gjf("Units=(AU)", scale=BOHR),
    "linked.gjf": gjf() + "--Link1--\n%chk=a.chk\n# freq geom=allcheck\n",
    "plain.inp": orca(),
    "bohr.inp": orca("Bohrs", scale=BOHR),
    "block.inp": f"! PBE\n%coords\n CTyp xyz\n Charge 0\n Mult 1\n coords\n{rows()} end\nend\n",
    "gaussian.log": gaussian_log(),
    "orca.out": orca_log(),
    "coord": coord(),
    "angstrom.coord": coord("angs"),
    "orbitals.molden.input": molden(),
    "modes.molden": molden(()),
    "qcschema.json": qcschema(),
}


@pytest.mark.parametrize("name", PLAIN)
@pytest.mark.parametrize("windows", [False, True])
def test_every_format_gives_the_same_molecule(read, name, windows):
    text = PLAIN[name].replace("\n", "\r\n") if windows else PLAIN[name]
    (atoms,) = read(name, "\ufeff" * (windows and name != "POSCAR") + text)
    assert list(atoms.numbers) == list(ETHANOL.numbers)
    assert not (atoms.pbc.any() or atoms.constraints or atoms.has("masses"))
    assert_allclose(
        pdist(atoms.positions), pdist(ETHANOL.positions), atol=0.002 + 0.02 * ("gro" in name)
    )


WATER_Z = "O\nH1 O r\n{}\n\nr=0.96\na = 104.5\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.gjf", "# hf\n\nwater\n\n0 1\n" + WATER_Z.format("H2 O r H1 a")),
        ("a.gjf", "# hf\n\nwater\n\n0 1\n" + WATER_Z.format("X 1 1. 2 90.\nH 1 r 3 90. 2 -a")),
        ("a.gjf", "# hf\n\nwater\n\n0 1\nO\nH 1 r\nH 1 r 2 104.5\nVariables:\nr 0.96\n"),
        ("a.inp", "* gzmt 0 1\nO\nH 1 0.96\nH 1 0.96 2 104.5\n*\n"),
        ("a.inp", "*int 0 1\nO 0 0 0 0 0 0\nH 1 0 0 0.96 0 0\nH 1 2 0 0.96 104.5 0\n*\n"),
    ],
)
def test_z_matrices(read, name, text):
    (water,) = read(name, text)
    assert_allclose(
        [*water.get_distances(0, [1, 2]), water.get_angle(1, 0, 2)], [0.96, 0.96, 104.5]
    )


TERSE_LOG = (
    gaussian_log()
    .replace("Multiplicity = 1\n", f"Multiplicity = 1\n{rows({3: 'H(Iso=2)'})} \n")
    .replace("and mass", "")
)
ISOTOPES = "298.15 1.0\n12\n12\n16\n2\n" + "1\n" * 5


@pytest.mark.parametrize(
    ("name", "text", "changes"),
    [
        ("a.xyz", xyz(labels={3: "D", 4: "t", 0: "13C"}), {3: DEUTERIUM, 4: TRITIUM, 0: CARBON_13}),
        ("a.mol", mol(setting(3, Isotope=2)), {3: DEUTERIUM}),
        ("a.sdf", mol(setting(0, Isotope=13), v3000=True), {0: CARBON_13}),
        ("a.mol", mol().replace(" H ", " D ", 1), {3: DEUTERIUM}),
        ("a.pdb", pdb({3: " D"}), {3: DEUTERIUM}),
        ("a.pdb", pdb(names={3: "DO"}), {3: DEUTERIUM}),
        ("a.gjf", gjf(labels={3: "H(Iso=2)", 0: "C(iso=13.5)"}), {3: DEUTERIUM, 0: 13.5}),
        (
            "a.gjf",
            gjf("freq=ReadIsotopes", after=ISOTOPES),
            {3: DEUTERIUM, 0: 12, 1: 12, 2: 15.995},
        ),
        ("a.inp", orca().replace("\n*\n", " M = 2.0141\n*\n"), {8: DEUTERIUM}),
        ("a.log", gaussian_log(changes={3: DEUTERIUM}), {3: DEUTERIUM}),
        ("a.log", TERSE_LOG, {3: DEUTERIUM}),
        ("a.out", orca_log(changes={3: DEUTERIUM}), {3: DEUTERIUM}),
        ("coord", coord(after="$isosub\n4 2.0141\n"), {3: DEUTERIUM}),
        ("a.json", qcschema(masses=masses_with({3: DEUTERIUM})), {3: DEUTERIUM}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 9 else "",
)
def test_isotopes_are_read_and_written(read, tmp_path, name, text, changes):
    sim_data.write_molecules(tmp_path / "copy.xyz", read(name, text))
    (atoms,) = sim_data.read_molecules(tmp_path / "copy.xyz")
    assert list(atoms.numbers) == list(ETHANOL.numbers)
    assert_allclose(atoms.get_masses(), masses_with(changes), atol=3e-4)


def drawing(smiles, hydrogens=True):
    from rdkit.Chem import rdDepictor

    found = Chem.AddHs(Chem.MolFromSmiles(smiles)) if hydrogens else Chem.MolFromSmiles(smiles)
    rdDepictor.Compute2DCoords(found)
    return found


MOMENTS = ase.Atoms(ETHANOL, magmoms=[2] + [0] * 8)
REFUSED = [
    ("a.xyz", xyz("charge: +2"), r"charge \+2"),
    ("a.xyz", xyz("ethanol, Charge 2-"), "charge -2"),
    ("a.xyz", xyz('total_charge="2"'), r"charge \+2"),
    ("a.xyz", xyz("1 2"), r"charge \+1"),
    ("a.xyz", xyz("Ethanol dication"), "marked as 'dication'"),
    ("a.xyz", xyz("lowest triplet"), "spin triplet"),
    ("a.xyz", xyz("0 3"), "multiplicity 3"),
    ("a.xyz", xyz("charge=0, mult=3, relaxed"), "mult 3"),
    ("a.xyz", xyz("total_charge=0 total_spin=3"), "total_spin 3"),
    ("a.xyz", xyz("uhf=2"), "uhf 2"),
    ("a.xyz", xyz("spin=triplet"), "spin triplet"),
    ("a.xyz", xyz("magmom=2.0"), "magmom 2"),
    ("a.xyz", written("extxyz", MOMENTS), "magmom 2"),
    (
        "a.xyz",
        xyz("Properties=species:S:1:pos:R:3:charge:R:1", layout="{0} {1} {2} {3} 0.22"),
        r"charge \+2",
    ),
    ("a.xyz", xyz("units=furlong"), "'furlong' is not known"),
    ("a.xyz", xyz("units=bohr energy=-154.8", scale=BOHR), "energy_unit="),
    ("a.xyz", xyz(labels={3: "9H"}), "H-9 is not a known isotope"),
    ("a.xyz", xyz(labels={3: "Qq"}), "line 6, 'Qq' is not an element"),
    ("a.xyz", xyz(scale=BOHR), "in bohr"),
    ("a.xyz", xyz(scale=BOHR, atoms=molecule("H2O")), "in bohr"),
    ("a.xyz", xyz(scale=BOHR, atoms=molecule("C4H4S")[:], layout="{0} {2} {3} 0"), "in bohr"),
    ("a.xyz", xyz(scale=0.1), "in nm"),
    ("a.xyz", xyz(scale=100), "in pm"),
    ("a.xyz", xyz(atoms=ETHANOL[:3]), "lacks the hydrogen"),
    ("a.xyz", xyz(atoms=ETHANOL[:4]), "lacks the hydrogen"),
    ("a.xyz", xyz(atoms=molecule("C6H6")[:6]), "lacks the hydrogen"),
    ("a.xyz", Chem.MolToXYZBlock(drawing("Oc1cccc(O)c1")), "2D drawing"),
    ("a.mol", Chem.MolToMolBlock(drawing("CCO")), "2D drawing"),
    ("a.mol", Chem.MolToMolBlock(drawing("c1ccccc1", hydrogens=False)), "2D drawing"),
    ("a.mol", Chem.MolToMolBlock(Chem.MolFromMolBlock(mol())), "lacks 6 of the hydrogen"),
    ("a.mol", mol(setting(2, FormalCharge=1)), r"charge \+1"),
    ("a.mol", mol(setting(2, NumRadicalElectrons=2), v3000=True), "multiplicity 3"),
    ("a.sdf", mol() + "> <MULTIPLICITY>\n3\n\n$$$$\n", "multiplicity 3"),
    ("a.sdf", mol() + "$$$$\n" + mol()[:300], "record 1 is not"),
    ("a.pdb", pdb({2: " O2+"}), r"charge \+2"),
    ("a.pdb", "CRYST1   20.000   20.000   20.000  90.00  90.00  90.00 P 21/c\n" + pdb(), "P 21/c"),
    ("a.pdb", pdb().replace("HO EOH", "HOAEOH").replace("OG EOH", "OGBEOH"), "alternate locations"),
    ("a.mol2", mol2(charge=-2), "charge -2"),
    ("a.gjf", gjf(state="1 2"), r"charge \+1"),
    ("a.gjf", gjf(state="0,3 0,2 0,2"), "multiplicity 3"),
    ("a.gjf", gjf(labels={3: "H-Bq"}), "ghost"),
    ("a.gjf", gjf() + "--Link1--\n# geom=check\n\nion\n\n-1 2\n", "record 1 .* charge -1"),
    ("a.gjf", "# freq geom=allcheck\n", "in a checkpoint"),
    ("a.inp", orca(state="2 1"), r"charge \+2"),
    ("a.inp", orca(state="0 3"), "multiplicity 3"),
    ("a.inp", orca(labels={3: "H :"}), "ghost"),
    ("a.inp", "* xyzfile 0 1 start.xyz\n", "start.xyz, which is not beside it"),
    ("a.log", gaussian_log(charge=-2), "charge -2"),
    ("a.out", orca_log(multiplicity=3), "multiplicity 3"),
    ("coord", coord(after="$eht charge=0 unpaired=2\n"), "unpaired 2"),
    ("a.nwi", "charge 2\n" + f"geometry units angstrom\n{rows()}end\n\n", r"charge \+2"),
    ("a.molden", molden((2,) * 12), r"charge \+2"),
    ("a.molden", molden((2,) * 12 + (1, 1)), "multiplicity 3"),
    ("a.json", qcschema(molecular_charge=2), r"charge \+2"),
    ("a.docx", "some words", "format is not known"),
    ("a.xyz", written("extxyz", boxed(cell=[5, 5, 5])), "crystal or a liquid"),
    ("a.xyz", written("extxyz", boxed().repeat((2, 1, 1))), "several separate molecules"),
]


@pytest.mark.parametrize(
    ("name", "text", "cause"), REFUSED, ids=[f"{n}-{c}" for n, _, c in REFUSED]
)
def test_a_refusal_names_its_cause_briefly(read, tmp_path, name, text, cause):
    with pytest.raises(ValueError, match=cause) as refusal:
        read(name, text)
    message = str(refusal.value).replace(str(tmp_path), "")
    assert len(message) < 200 and "\n" not in message


@pytest.mark.parametrize(
    ("name", "record", "between"),
    [
        ("a.sdf", mol(), "$$$$\n"),
        ("a.mol2", mol2(), ""),
        ("a.pdb", pdb(), "ENDMDL\nMODEL 2\n"),
        ("a.pdb", pdb(), "END\n"),
        ("a.gro", gro(), ""),
        ("a.gjf", gjf(), "--Link1--\n"),
        ("a.inp", orca(), "$new_job\n"),
        ("a.log", gaussian_log(), ""),
        ("a.out", orca_log(), "$$$$$$$$  JOB NUMBER  2 $$$$$$$$\n"),
        ("a.allxyz", xyz(), ">\n"),
    ],
    ids=lambda value: value if value.startswith("a.") else "",
)
def test_all_records_are_read(read, name, record, between):
    assert [len(atoms) for atoms in read(name, between.join([record] * 3))] == [9] * 3


def test_an_input_may_name_its_geometry_and_a_file_may_be_compressed(read, tmp_path):
    (tmp_path / "a.xyz.gz").write_bytes(gzip.compress(xyz(labels={3: "D"}).encode()))
    (expected,) = read("start.xyz", xyz(labels={3: "D"}))
    for (atoms,) in (
        read("a.inp", "* xyzfile 0 1 start.xyz\n"),
        sim_data.read_molecules(tmp_path / "a.xyz.gz"),
    ):
        assert atoms == expected and atoms.get_masses()[3] == pytest.approx(DEUTERIUM, abs=1e-4)


def test_stated_units_apply_to_energies_and_forces(read):
    comment = (
        "Properties=species:S:1:pos:R:3:forces:R:3 energy=-2 units=bohr energy_unit=Hartree "
        "force_unit=kcal/mol/A"
    )
    (atoms,) = read("a.xyz", xyz(comment, scale=BOHR, layout="{0} {1} {2} {3} 1 1 1"))
    assert atoms.get_potential_energy() == pytest.approx(-54.4228, abs=1e-3)
    assert_allclose(atoms.get_forces(), 0.043364, atol=1e-6)


def test_a_planar_molecule_marked_2d_is_no_drawing(read):
    from rdkit.Chem import rdDetermineBonds

    benzene = Chem.MolFromXYZBlock(xyz(atoms=molecule("C6H6")))
    rdDetermineBonds.DetermineBonds(benzene)
    assert len(read("a.mol", Chem.MolToMolBlock(benzene).replace("3D", "2D"))[0]) == 12


@pytest.mark.parametrize("unit", [1, -1], ids=["bohr", "angstrom"])
def test_the_box_of_a_cube_file_is_no_cell(read, unit):
    atoms = ETHANOL.copy()
    atoms.center(vacuum=1)
    assert_allclose(read("a.cube", cube(atoms, unit))[0].positions, atoms.positions)


@pytest.mark.parametrize("suffix", ["fchk", "wfn", "wfx", "mkl", "molden"])
@pytest.mark.parametrize(
    ("occupations", "cause"), [((2, 0), None), ((1, 0), r"charge \+1"), ((1, 1), "multiplicity 3")]
)
def test_files_of_orbitals(tmp_path, suffix, occupations, cause):
    from iodata.basis import MolecularBasis, Shell
    from iodata.convert import HORTON2_CONVENTIONS
    from iodata.orbitals import MolecularOrbitals
    from iodata.overlap import compute_overlap

    places, file = np.array([[0, 0, 0], [0, 0, 1.4]]), tmp_path / f"hydrogen.{suffix}"
    shells = [Shell(atom, [0], ["c"], [0.5], [[1.0]]) for atom in (0, 1)]
    basis = MolecularBasis(shells, HORTON2_CONVENTIONS, "L2")
    values, vectors = np.linalg.eigh(compute_overlap(basis, places))
    spins = [np.greater(occupations, least).astype(float) for least in (0, 1)]
    coefficients = np.tile(vectors / values**0.5, 2)
    orbitals = MolecularOrbitals(
        "unrestricted", 2, 2, np.ravel(spins), coefficients, np.array([-1.0, 1, -1, 1])
    )
    masses = np.array([1.00783, DEUTERIUM]) * iodata.utils.amu
    data = iodata.IOData(atnums=[1, 1], atcoords=places, atmasses=masses, obasis=basis, mo=orbitals)
    iodata.dump_one(data, str(file))
    if cause:
        with pytest.raises(ValueError, match=cause):
            sim_data.read_molecules(file)
        return
    (atoms,) = sim_data.read_molecules(file)
    assert atoms.get_distance(0, 1) == pytest.approx(1.4 * units.Bohr, abs=1e-5)
    assert atoms.get_masses()[1] == pytest.approx(DEUTERIUM if suffix == "fchk" else 1.008)


@pytest.mark.parametrize("name", ["v2000.mol", "names.mol2", "box.pdb", "plain.gjf", "plain.inp"])
def test_damage_gives_a_result_or_a_message(read, damaged, name):
    refused = 0
    for copy in damaged(PLAIN[name], 60):
        try:
            read(name, copy)
        except ValueError as error:
            refused += 1
            assert "\n" not in str(error)
    assert refused > 10
