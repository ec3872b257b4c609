"""Each program's way of writing orbitals gives the same label."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from ase.build import molecule

import sim_data

kohn_sham = pytest.importorskip("sim_data.labels.kohn_sham")
iodata = pytest.importorskip("iodata")

METHOD = sim_data.Method("hf", "6-31g*", grid_level=0)


@pytest.fixture(scope="module")
def scf():
    atoms = molecule("H2O")
    atoms.rattle(0.05, seed=1)
    return kohn_sham.build(atoms.numbers.tolist(), atoms.positions, METHOD).RHF().run(chkfile=None)


def standard(scf, file):
    from pyscf.tools import molden

    molden.from_scf(scf, str(file))
    return file


def orca_style(scf, file):
    """ORCA multiplies each contraction coefficient by the norm of its primitive."""
    lines, l = standard(scf, file).read_text().splitlines(), None
    for n in range(lines.index("[GTO]"), lines.index("[MO]")):
        cells = lines[n].split()
        if len(cells) == 3:
            l = "spd".index(cells[0])
        elif len(cells) == 2 and cells[1] != "0":
            exponent, weight = map(float, cells)
            norm = (2 * exponent / np.pi) ** 0.75 * (4 * exponent) ** (l / 2)
            lines[n] = f"{exponent} {weight * norm}"
    file.write_text("\ufeff" + "\r\n".join(lines) + "\r\n", encoding="utf-8")
    return file


def cartesian(scf, file):
    """As Turbomole, which expands the orbitals of a spherical basis in Cartesian functions."""
    from pyscf.tools import molden

    mol, orbitals = scf.mol.copy(), scf.mol.cart2sph_coeff() @ scf.mo_coeff
    mol.cart = True
    molden.from_mo(mol, str(file), orbitals, occ=scf.mo_occ)
    return file


def fchk(scf, file):
    iodata.dump_one(iodata.load_one(str(standard(scf, file))), str(file.with_suffix(".fchk")))
    return file.with_suffix(".fchk")


def imported(file, method=METHOD):
    with ThreadPoolExecutor(1) as pool:
        return sim_data.import_calculations(file, file.parent / "out.zarr", method, executor=pool)


@pytest.mark.parametrize("write", [orca_style, cartesian, fchk])
def test_other_programs_conventions(scf, tmp_path, write):
    orbitals = imported(write(scf, tmp_path / "water.molden")).orbitals.values[0]
    np.testing.assert_allclose(2 * orbitals @ orbitals.T, scf.make_rdm1(), atol=5e-4)


def test_an_fchk_file_names_its_basis(tmp_path):
    from sim_data.labels.importing import named_basis

    for basis, name in (("CC-pVDZ", "cc-pvdz"), ("Gen", None)):
        (tmp_path / "a.fchk").write_text(f"water\n{'SP':10}{'RHF':60}{basis}\n")
        assert named_basis(tmp_path / "a.fchk") == name


def test_a_truly_cartesian_calculation_is_refused(scf, tmp_path):
    mol = scf.mol.copy()
    mol.cart = True
    with pytest.raises(ValueError, match="Cartesian basis functions"):
        imported(standard(mol.RHF().run(chkfile=None), tmp_path / "water.molden"))


def test_each_input_identifies_an_import(scf, tmp_path):
    file = standard(scf, tmp_path / "water.molden")
    assert imported(file).energy == imported(file).energy
    with pytest.raises(FileExistsError):
        imported(file, sim_data.Method("pbe", "6-31g*"))
    moved = scf.mol.set_geom_(1.01 * scf.mol.atom_coords(), "bohr", inplace=False)
    for other in (scf.mol.RKS(xc="lda"), moved.RHF()):
        with pytest.raises(FileExistsError):
            imported(standard(other.run(chkfile=None), file))
