"""The general model, on molecules that it never saw."""

from dataclasses import replace

import ase.io
import numpy as np
import pytest
from ase.build import molecule

import densnet
import sim_data
from densnet.cli import main
from densnet.model.estimate import KCAL, ErrorEstimate
from densnet.model.radicals import open_shells
from densnet.model.surroundings import survey_frames
from densnet.training.evaluation import score
from densnet.training.labels import Labels


@pytest.fixture(scope="module")
def organics(device):
    return densnet.load("organics", device=device)


def test_drug_like_molecules(organics, all_datasets):
    labels = Labels.read(all_datasets / "organics" / "test")
    errors = score(organics, replace(labels, items=labels.items[:4]))
    assert errors["afe"] < 3e-3 and errors["force_mae"] < 1.5 and errors["dipole_mae"] < 0.35
    assert errors["force_mae_expected"] == pytest.approx(errors["force_mae"], rel=0.5)


def test_a_molecule_gets_its_own_model_where_that_fits_and_else_the_general_one():
    molecules = densnet.load("ethanol").example(), molecule("CH3OCH3"), molecule("C5H5N")
    assert [densnet.model_for(each).name for each in molecules] == ["ethanol", *["organics"] * 2]
    assert np.isnan(densnet.load("ethanol").predict(molecules[0]).force_errors).all()


def pulled_apart():
    atoms = molecule("C2H6")
    atoms.positions[[0, 2, 3, 4], 2] += 1.2
    return atoms


@pytest.mark.parametrize(
    ("atoms", "cause"),
    [
        (molecule("CH2_s1A1d"), r"atom 0 \(C\) lacks a bond"),
        (molecule("trans-butane")[[0, 1, 2, 3, *range(6, 14)]], "lacks a bond"),
        (ase.Atoms("N2", [(0, 0, 0), (0, 0, 0.85)]), "expects a force error"),
        (pulled_apart(), "CH3 has an odd number of electrons"),
        (ase.Atoms("Cl2", [(0, 0, 0), (0, 0, 4)]), "Cl has an odd number of electrons"),
    ],
    ids=["a carbene", "a biradical", "a crushed bond", "a broken bond", "two free atoms"],
)
def test_what_is_unlike_all_training_is_refused(organics, atoms, cause):
    atoms.set_initial_magnetic_moments(None)
    with pytest.raises(densnet.ExtrapolationError, match=f"{cause}.*densnet learn"):
        organics.predict(atoms)


@pytest.mark.parametrize("smiles", ["C[N+](=O)[O-]", "C[N+](C)(C)[O-]", "CS(C)=O", "C=C=C"])
def test_oxides_and_multiple_bonds_are_no_radicals(smiles):
    assert not open_shells(survey_frames([sim_data.from_smiles(smiles)]))


def test_the_estimate_is_the_same_however_the_molecule_is_turned_or_numbered(organics):
    atoms = molecule("CH3CONH2")
    order = np.random.default_rng(0).permutation(len(atoms))
    (other := atoms[order]).rotate(71, (1, 2, 3))
    first, second = (each.force_errors for each in organics.predict([atoms, other]))
    np.testing.assert_allclose(second, first[order], rtol=1e-3)
    assert 0.1 < first.mean() / KCAL < 3


def test_the_estimate_recovers_a_power_law():
    rng = np.random.default_rng(0)
    species, scales = rng.integers(2, size=(2, 4000)), np.exp(rng.normal(0, 0.5, (4000, 1)))
    trained, held_out = rng.normal(size=(2, 4000, 6)) * [1, 2, 3, 4, 5, 6]
    exact = (1 + species[1]) * np.linalg.norm(scales * held_out / [1, 2, 3, 4, 5, 6], axis=1) ** 1.5
    request = scales * held_out, species[1]
    estimate = ErrorEstimate.fit((trained, species[0]), request, exact * rng.exponential(size=4000))
    assert np.median(abs(estimate(*request) / exact - 1)) < 0.08


def test_the_commands_take_any_smiles_string_and_state_their_error(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["modes", "CC(C)=O"]) == 0
    assert "Model: organics\nExpected force error" in capsys.readouterr().out
    wavenumbers = np.loadtxt("C3H6O-modes/modes.csv", delimiter=",", skiprows=1, usecols=0)
    assert abs(wavenumbers - 1731).min() < 60  # the C=O stretch, as measured
    ase.io.write("isomers.xyz", [sim_data.from_smiles(each) for each in ("CCO", "COC")])
    assert main(["predict", "isomers.xyz", "-o", "out.xyz"]) == 0
    alcohol, ether = ase.io.read("out.xyz", ":")
    assert alcohol.info["model"] == ether.info["model"] == "organics"
    gap = (ether.get_potential_energy() - alcohol.get_potential_energy()) / KCAL
    assert gap == pytest.approx(12, abs=4) and (ether.arrays["force_errors"] > 0).all()
