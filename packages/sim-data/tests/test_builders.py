from itertools import pairwise

import numpy as np
import pytest
from scipy.spatial.distance import pdist

import sim_data


def torsions(chain):
    sulfurs = np.flatnonzero(chain.numbers == 16)
    return [chain.get_dihedral(a, a + 2, b + 1, b) for a, b in pairwise(sulfurs)]


def test_a_chain_has_the_torsions_asked_for():
    chain = sim_data.oligothiophene(4, [150, -30, 95])
    assert chain.get_chemical_formula() == "C16H10S4"
    np.testing.assert_allclose(torsions(chain), [150, 330, 95], atol=1e-6)
    np.testing.assert_allclose(torsions(sim_data.twisted(chain, 1, 200)), [150, 200, 95], atol=1e-6)
    with pytest.raises(ValueError, match="runs into"):
        sim_data.oligothiophene(14, 0)


@pytest.mark.parametrize("seed", range(3))
def test_a_disordered_chain_keeps_its_bonds_and_avoids_itself(seed):
    chain = sim_data.oligothiophene(120, syn=0.4, seed=seed)
    distances = pdist(chain.positions)
    assert (distances < 1.9).sum() == 8 * 120 + 1 and distances.min() > 1.05
    assert 0.25 < np.mean(np.cos(np.radians(torsions(chain))) > 0) < 0.55


def test_diverse_frames_spread_over_the_torsion():
    frames = [sim_data.oligothiophene(2, angle) for angle in [*[170] * 20, 90, 0]]
    assert sorted(sim_data.diverse(frames, 2, beside=frames[:1])) == [20, 21]


def test_butane_has_an_anti_and_a_gauche_conformer():
    pytest.importorskip("rdkit")
    found = sim_data.conformers(sim_data.from_smiles("CCCC"))
    angles = [abs(180 - atoms.get_dihedral(0, 1, 2, 3)) for atoms in found]
    np.testing.assert_allclose(angles, [0, 115], atol=8)


def test_isotopes_of_a_smiles_reach_all_conformers():
    pytest.importorskip("rdkit")
    found = sim_data.conformers(sim_data.from_smiles("[2H]OC[13CH3]"))
    assert len(found) > 1
    for atoms in found:
        expected = [2.014, 15.999, 12.011, 13.003, *[1.008] * 5]
        np.testing.assert_allclose(atoms.get_masses(), expected, atol=1e-3)


def test_conformers_keep_the_handedness_that_an_isotope_gives():
    pytest.importorskip("rdkit")
    found = sim_data.conformers(sim_data.from_smiles("[2H][C@H](O)CCC"))
    volumes = [np.linalg.det(atoms.positions[[0, 2, 3]] - atoms.positions[1]) for atoms in found]
    assert len(found) > 4 and len(set(np.sign(volumes))) == 1


@pytest.mark.parametrize(
    ("smiles", "message"),
    [
        ("C[O-]", "charge -1"),
        ("[CH3]", "radical"),
        ("[18O]=O", "radical"),
        ("O.O", "several"),
        ("C(C", "valid SMILES"),
    ],
)
def test_unsupported_smiles_are_named(smiles, message):
    pytest.importorskip("rdkit")
    with pytest.raises(ValueError, match=message):
        sim_data.from_smiles(smiles)
