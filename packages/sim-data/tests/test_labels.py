import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import ase.io
import numpy as np
import pytest
import xarray as xr
from ase import units
from ase.build import molecule

import sim_data
from sim_data.cli import main

kohn_sham = pytest.importorskip("sim_data.labels.kohn_sham")


def test_labels_match_an_independent_dataset(reference_data):
    stored = np.load(reference_data / "molecules" / "h2o_small_train.npz")
    atoms = ase.Atoms(stored["numbers"], stored["positions_angstrom"][0])
    found = kohn_sham.calculate(atoms, sim_data.Method(grid_level=3))
    forces = stored["forces_hartree_per_angstrom"][0] * units.Hartree
    assert found["energy"] == pytest.approx(stored["energy_hartree"][0] * units.Hartree, abs=2e-3)
    np.testing.assert_allclose(found["forces"], forces, atol=2e-3)
    np.testing.assert_allclose(found["dipole"] / units.Debye, stored["dipole_debye"][0], atol=1e-3)
    ours, theirs = found["orbitals"], stored["mo_coeff_occupied"][0]
    np.testing.assert_allclose(ours @ ours.T, theirs @ theirs.T, atol=5e-4)


@pytest.mark.parametrize("functional", ["pbe", "b3lyp"])
def test_forces_with_d4_are_the_slope_of_the_energy(functional):
    pytest.importorskip("pyscf.dispersion")
    atoms, method = molecule("H2O"), sim_data.Method(functional, "6-31g", d4=True, grid_level=1)
    step = 1e-3 * np.random.default_rng(0).normal(size=(3, 3))
    below, at, above = (
        kohn_sham.calculate(ase.Atoms(atoms.numbers, atoms.positions + sign * step), method)
        for sign in (-1, 0, 1)
    )
    work = (at["forces"] * step).sum()
    assert (below["energy"] - above["energy"]) / 2 == pytest.approx(
        work, abs=2e-5
    )  # single precision
    plain = kohn_sham.calculate(atoms, sim_data.Method(functional, "6-31g", grid_level=1))
    assert -0.03 < at["energy"] - plain["energy"] < -0.002


def test_a_killed_job_resumes(tmp_path):
    frames = [molecule(name) for name in ["H2O", "H2", "CH4", "H2O", "CH4", "CH4"]]
    ase.io.write(tmp_path / "in.xyz", frames)
    output = tmp_path / "out.zarr"
    arguments = ["label", str(tmp_path / "in.xyz"), "-o", str(output), "--basis", "sto-3g"]
    script = "import sys, sim_data.cli; sim_data.cli.main(sys.argv[1:])"
    with subprocess.Popen([sys.executable, "-c", script, *arguments, "--workers", "1"]) as job:
        while job.poll() is None and not list(tmp_path.glob("out.zarr.partial/*.npz")):
            time.sleep(0.02)
        job.kill()
    assert not output.exists()
    assert main(arguments) == 0

    shard = xr.open_zarr(output)
    assert (shard.numbers > 0).sum("atom").values.tolist() == [len(atoms) for atoms in frames]
    assert float(shard.energy[0]) == pytest.approx(float(shard.energy[3]), abs=1e-6)
    assert shard.attrs["method"]["basis"] == "sto-3g" and "pyscf" in shard.attrs["programs"]
    assert shard.forces.units == "eV/A"
    for number in (1, 6, 8):
        overlap = kohn_sham.build([number], np.zeros((1, 3)), sim_data.Method(basis="sto-3g"))
        overlap = overlap.intor("int1e_ovlp")
        matrix = shard.free_atoms.sel(element=number).values[: len(overlap), : len(overlap)]
        assert (matrix * overlap).sum() == pytest.approx(number)


def test_an_unconverged_scf_is_reported_and_not_stored(tmp_path, capsys):
    ase.io.write(tmp_path / "in.xyz", [molecule("H2O"), molecule("H2")])
    options = ["-o", str(tmp_path / "out.zarr"), "--basis", "sto-3g", "--max-cycles", "1"]
    assert main(["label", str(tmp_path / "in.xyz"), *options, "--workers", "1"]) == 1
    assert "frame 0 was left out: the SCF did not converge" in capsys.readouterr().err
    assert xr.open_zarr(tmp_path / "out.zarr")["sample"].values.tolist() == [1]


@pytest.mark.parametrize("option", ["functional", "basis"])
def test_an_unknown_method_is_named(tmp_path, option):
    with pytest.raises(ValueError, match=f"{option} 'nonsense'"):
        sim_data.label(molecule("H2"), tmp_path / "x", sim_data.Method(**{option: "nonsense"}))


def plain_pyscf(atoms, method):
    """Energy, forces and dipole from a tightly converged calculation that uses none of our code."""
    atom = list(zip(atoms.symbols, atoms.positions, strict=True))
    scf = kohn_sham.gto.M(atom=atom, basis=method.basis, verbose=0).RKS(xc="pbe").density_fit()
    scf.grids.level = method.grid_level
    scf.with_df.build()
    assert scf.run(conv_tol=1e-10, chkfile=None).converged
    gradient = scf.nuc_grad_method().set(grid_response=True).kernel()
    dipole = scf.dip_moment(unit="AU", verbose=0) * units.Bohr
    return scf.e_tot * units.Hartree, -gradient * units.Hartree / units.Bohr, dipole


@pytest.mark.parametrize(
    ("smiles", "basis"), [("S", "aug-cc-pvdz"), ("ClCCS(=O)NCF", "6-31g*")], ids=["3", "16"]
)
def test_the_fast_engine_matches_plain_pyscf(smiles, basis):
    pytest.importorskip("rdkit")
    atoms, method = sim_data.from_smiles(smiles), sim_data.Method(basis=basis, grid_level=1)
    atoms.rattle(0.05, seed=0)
    found, (energy, forces, dipole) = kohn_sham.calculate(atoms, method), plain_pyscf(atoms, method)
    assert found["engine"] == "fast"
    assert found["energy"] == pytest.approx(energy, abs=1e-5)
    np.testing.assert_allclose(found["forces"], forces, atol=5e-4)
    np.testing.assert_allclose(found["dipole"], dipole, atol=2e-4)


def test_pyscf_solves_on_request_and_where_the_fast_engine_fails(tmp_path, monkeypatch):
    frames, solve = [molecule("H2O"), molecule("NH3")], kohn_sham.gga_scf.solve

    def labels(name, **options):
        method = sim_data.Method(basis="sto-3g", grid_level=1, **options)
        with ThreadPoolExecutor(1) as pool:
            return sim_data.label(frames, tmp_path / name, method, executor=pool)

    def too_few_cycles_for_ammonia(scf, start):
        return solve(scf.copy().set(max_cycle=2) if scf.mol.natm == 4 else scf, start)

    fast, chosen = labels("fast"), labels("pyscf", engine="PySCF")
    monkeypatch.setattr(kohn_sham.gga_scf, "solve", too_few_cycles_for_ammonia)
    mixed = labels("mixed")
    engines = [shard.engine.values.tolist() for shard in (fast, chosen, mixed)]
    assert engines == [["fast", "fast"], ["pyscf", "pyscf"], ["fast", "pyscf"]]
    for shard in (chosen, mixed):
        np.testing.assert_allclose(shard.energy, fast.energy, atol=1e-4, rtol=0)
        np.testing.assert_allclose(shard.forces, fast.forces, atol=1e-3)
    with pytest.raises(FileExistsError):
        labels("fast", engine="pyscf")
    with pytest.raises(ValueError, match="fast or pyscf, got 'orca'"):
        sim_data.Method(engine="orca")


@pytest.mark.parametrize("basis", ["def2-svp", "cc-pvtz", "6-31g*"])
def test_electrostatics_equal_pyscfs_density_fitting(basis):
    from sim_data.labels.fast_engine.electrostatics import Electrostatics

    atoms = molecule("HOCl")
    mol = kohn_sham.build(atoms.numbers.tolist(), atoms.positions, sim_data.Method(basis=basis))
    scf = mol.RHF().density_fit()
    noise = 0.01 * np.random.default_rng(0).normal(size=(mol.nao,) * 2)
    density = scf.get_init_guess() + noise + noise.T
    scf.with_df.build()
    matrix = Electrostatics(mol, scf.with_df.auxmol)(density)[1]
    np.testing.assert_allclose(matrix, scf.get_j(dm=density) + mol.intor("int1e_nuc"), atol=1e-6)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    from pyscf.tools import molden

    folder, atoms = tmp_path_factory.mktemp("finished"), molecule("H2O")
    atoms.rattle(0.05, seed=1)
    mol = kohn_sham.build(atoms.numbers.tolist(), atoms.positions, sim_data.Method(basis="cc-pvdz"))
    scf = kohn_sham.dft.RKS(mol, xc="pbe").run(chkfile=str(folder / "water.chk"))
    molden.from_scf(scf, str(folder / "water.molden"))
    return folder, scf


def test_imported_calculations_keep_their_density_and_gain_forces(finished):
    folder, scf = finished
    files = [str(folder / f"water.{kind}") for kind in ("chk", "molden")]
    assert main(["import", *files, "-o", str(folder / "out.zarr"), "--workers", "1"]) == 0
    (shard,) = sim_data.open_labels(folder / "out.zarr")
    assert shard.attrs["method"]["basis"] == "cc-pvdz"
    forces = -scf.nuc_grad_method().kernel() * units.Hartree / units.Bohr
    for orbitals, found in zip(shard.orbitals.values, shard.forces.values, strict=True):
        np.testing.assert_allclose(2 * orbitals @ orbitals.T, scf.make_rdm1(), atol=5e-4)
        np.testing.assert_allclose(found, forces, atol=5e-3)


@pytest.mark.parametrize(
    ("method", "message"),
    [(("blyp", "cc-pvdz"), "not a converged blyp"), (("pbe", "def2-svp"), "not in the basis")],
)
def test_a_calculation_at_another_level_is_refused(finished, tmp_path, method, message):
    with ThreadPoolExecutor(1) as pool, pytest.raises(ValueError, match=message):
        request = finished[0] / "water.molden", tmp_path / "out.zarr", sim_data.Method(*method)
        sim_data.import_calculations(*request, executor=pool)


def test_a_checkpoint_is_never_run_as_code(finished, tmp_path):
    import h5py

    file = shutil.copy(finished[0] / "water.chk", tmp_path)
    with h5py.File(file, "r+") as store:
        stored = json.loads(store["mol"][()])
        del store["mol"]
        store["mol"] = json.dumps(stored | {"atom": f"open({str(tmp_path / 'ran')!r}, 'w')"})
    with ThreadPoolExecutor(1) as pool:
        method = sim_data.Method(basis="cc-pvdz")
        sim_data.import_calculations(file, tmp_path / "out.zarr", method, executor=pool)
    assert not (tmp_path / "ran").exists()
