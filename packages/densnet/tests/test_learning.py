import json
import shutil

import ase.io
import numpy as np
import pytest

import densnet
import sim_data
from densnet.cli import main
from densnet.learning import job
from densnet.learning.exploration import explore
from densnet.learning.frequencies import displaced_frames, frequency_pairs
from densnet.learning.molecule import given_geometries, starting_conformers
from densnet.md import blocks
from densnet.training.labels import Label, Labels
from sim_data.jobs.journal import open_journal

pyscf = pytest.importorskip("pyscf")


@pytest.fixture(scope="module")
def label(datasets):
    return Labels.read(datasets / "test").items[0]


def molecule(atoms, basis="aug-cc-pvdz", **options):
    atom = list(zip(atoms.symbols, atoms.positions, strict=True))
    return pyscf.M(atom=atom, basis=basis, verbose=0, **options)


def test_the_initial_guess_is_nearly_the_converged_state(label, device):
    mol = molecule(label.atoms)
    guess = densnet.initial_guess(mol, densnet.load("ethanol", device=device))
    overlap = mol.intor("int1e_ovlp")
    assert np.vdot(guess, overlap) == pytest.approx(26)
    inside = np.trace(label.orbitals.T @ overlap @ guess @ overlap @ label.orbitals)
    assert 26 - inside < 2e-4


def test_the_guess_saves_cycles_in_another_basis(label):
    scf = molecule(label.atoms, "6-31g*", cart=True).RKS(xc="pbe").density_fit()
    scf.set(chkfile=None).grids.level = 0
    cold, warm = scf.copy().run(), scf.run(densnet.initial_guess(scf))
    assert warm.e_tot == pytest.approx(cold.e_tot, abs=1e-7) and warm.cycles < cold.cycles


def test_hirshfeld_charges_are_those_of_pyscfs_density(label, device):
    from sim_data.labels.kohn_sham import free_atom

    mol = molecule(label.atoms)
    grid = pyscf.dft.Grids(mol).set(level=2).build()
    chi, shares = mol.eval_gto("GTOval", grid.coords), []
    matrices = {number: free_atom(number, sim_data.Method()) for number in (1, 6, 8)}
    for number, (*_, start, stop) in zip(label.atoms.numbers, mol.aoslice_by_atom(), strict=True):
        shares.append((chi[:, start:stop] @ matrices[number] * chi[:, start:stop]).sum(axis=1))
    density = 2 * np.square(chi @ label.orbitals).sum(axis=1)
    electrons = shares @ (grid.weights * density / (np.sum(shares, axis=0) + 1e-30))
    charges = densnet.load("ethanol", device=device).predict(label.atoms).hirshfeld_charges()
    np.testing.assert_allclose(charges, label.atoms.numbers - electrons, atol=2e-3)
    assert abs(charges.sum()) < 5e-4


def test_exploration_survives_replicas_that_blow_up():
    model = densnet.load("ethanol", extrapolate=True)
    assert len(explore(model, [model.example()], 300, 2, 0)) == 2
    assert len(explore(model, [model.example()], 100_000, 2, 0)) == 0


def test_a_stopped_replica_is_left_out_of_the_final_spectrum(datasets, tmp_path, monkeypatch):
    model, causes = densnet.load("ethanol"), iter([{1: "blew up"}])
    monkeypatch.setattr(blocks, "astray", lambda *_: next(causes, {}))
    monkeypatch.setattr(job, "_SPECTRUM", {"steps": 200, "warm_up": 0})
    monkeypatch.setattr(job, "score", lambda *_: {})
    for name in ("_label", "_frequencies"):
        monkeypatch.setattr(job._Job, name, lambda *_: None)
    with open_journal(tmp_path, {}, 1e-6) as journal:
        model.save(tmp_path / "rounds" / "0")
        shutil.copytree(datasets / "validation", tmp_path / "data" / "test")
        job._Job(journal, None, [model.example()], None, 300, 0, "cpu", [model]).close(False)
    report = json.loads(journal.report.read_bytes())
    assert (report["md_replicas"], report["md_replicas_stopped"]) == (3, 1)
    assert (tmp_path / "spectrum.csv").exists()


def test_the_check_of_frequencies_finds_an_added_spring(precise):
    """A spring on every atom, in proportion to its mass, adds 300^2 to each squared wavenumber."""
    frames = displaced_frames(precise, precise.example())
    masses, labels = frames[0].get_masses(), []
    for atoms, found in zip(frames, precise.predict(frames), strict=True):
        pull = (300 / 521.47) ** 2 * masses[:, None] * (atoms.positions - frames[0].positions)
        labels.append(Label(atoms, 0.0, found.forces - pull + 0.01))
    ours, theirs = np.transpose(frequency_pairs(precise, labels, masses))
    assert len(ours) == 8 and ours.min() > 400 and ours.max() > 3600
    np.testing.assert_allclose(theirs, np.hypot(ours, 300), atol=0.2)


def test_every_record_of_a_file_counts(ethanol, tmp_path):
    pytest.importorskip("rdkit")
    ase.io.write(file := tmp_path / "frames.xyz", frames := [ethanol(0), ethanol(1)])
    starts = starting_conformers(given_geometries(file), 0)
    for start, atoms in zip(starts[:2], frames[::-1], strict=True):
        np.testing.assert_allclose(start.positions, atoms.positions, atol=1e-7)
    frames[1].numbers[2] = 16
    ase.io.write(file, frames)
    with pytest.raises(ValueError, match=r"frame 1 .* differs from frame 0"):
        given_geometries(file)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["CBr"], "holds Br"),
        (["[NH4+]"], "charge +1"),
        (["missing.xyz"], "no geometry file"),
        (["CO", "--functional", "best"], "no functional 'best'"),
        (["CO", "--minutes", "0"], "time budget"),
    ],
)
def test_what_cannot_be_learned_is_named_at_once(arguments, message, tmp_path, capsys):
    pytest.importorskip("rdkit")
    assert main(["learn", *arguments, "-o", str(tmp_path / "out")]) == 1
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())
