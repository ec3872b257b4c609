"""A model answers only for the molecules that it was fitted to."""

import json
from dataclasses import replace
from itertools import combinations

import ase
import numpy as np
import pytest
from ase.units import Debye
from scipy.spatial.transform import Rotation

import densnet
import sim_data
from densnet.model.domain import Domain
from densnet.model.surroundings import survey_frames

pytest.importorskip("rdkit")
RESORCINOL, PHENOL, HYDROQUINONE = "Oc1cccc(O)c1", "Oc1ccccc1", "Oc1ccc(O)cc1"


def built(smiles, seed=1):
    from rdkit import Chem
    from rdkit.Chem import AllChem

    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    AllChem.EmbedMolecule(molecule, randomSeed=seed)
    AllChem.MMFFOptimizeMolecule(molecule)
    numbers = [atom.GetAtomicNum() for atom in molecule.GetAtoms()]
    return ase.Atoms(numbers, molecule.GetConformer().GetPositions())


def beside(first, second, shift=30):
    return first + ase.Atoms(second.numbers, second.positions + np.array([shift, 0, 0]))


def covers(training, atoms):
    """Whatever the geometry's details, which so few frames cannot span."""
    domain = Domain.around([survey_frames(training)])
    fault = domain.faults(survey_frames([atoms])).get(0)
    return fault is None or fault.kind == "geometry"


@pytest.fixture(scope="module", params=[2, 1], ids=["format 2", "format 1"])
def load(request, tmp_path_factory):
    """Load a shipped model, or a copy with only what the first format stored."""

    def first_format(name):
        path = tmp_path_factory.mktemp("old") / name
        densnet.load(name).save(path)
        settings, arrays = sim_data.read_model(path, "densnet", 2)
        del settings["coverage"], settings["card"]["minimum"]
        sim_data.write_model(path, "densnet", 1, settings, arrays, overwrite=True)
        return densnet.load(path)

    return densnet.load if request.param == 2 else first_format


def test_a_model_of_one_molecule_refuses_others_made_of_its_parts(load):
    model, own = load("resorcinol"), built(RESORCINOL)
    assert model.predict(own).energy == pytest.approx(-10402.9, abs=0.2)
    others = [built(each) for each in (PHENOL, HYDROQUINONE, "c1ccccc1", "Oc1cc(O)cc(O)c1")]
    for atoms in (*others, beside(own, others[0]), beside(others[0], others[3])):
        with pytest.raises(densnet.ExtrapolationError, match="not a molecule that") as error:
            model.predict([own, atoms])
        assert model.name in str(error.value) and "frame 1" in str(error.value)
        assert len(str(error.value).replace(model.name, "resorcinol")) < 220


@pytest.mark.parametrize(
    "route",
    [
        lambda model, atoms: densnet.Calculator(model).get_forces(atoms),
        lambda model, atoms: densnet.simulate(model, atoms, steps=1, replicas=1, warm_up=0),
        lambda model, atoms: densnet.relax(model, atoms),
        lambda model, atoms: densnet.vibrations(model, atoms, optimise=False),
        lambda model, atoms: densnet.starts(model, [atoms]),
    ],
)
def test_no_route_answers_for_phenol(route):
    with pytest.raises(densnet.ExtrapolationError, match=r"C6H6O\b.*densnet learn") as error:
        route(densnet.load("resorcinol"), built(PHENOL))
    assert len(str(error.value)) < 220


def test_the_chain_model_takes_only_open_alpha_linked_chains(load):
    model = load("polythiophene")
    assert not model.faults(*model.batch([sim_data.oligothiophene(n) for n in (1, 2, 3, 4, 17)]))
    cyclic = "c1%10ccc(s1)" + "c1ccc(s1)" * 10 + "c1ccc%10s1"
    others = cyclic, "c1cscc1-c1ccsc1", "c1ccsc1-c1ccsc1", "Cc1cccs1", "c1cc2sccc2s1", "c1ccccc1"
    faults = model.faults(*model.batch([built(each) for each in others]))
    assert [fault.kind for fault in faults.values()] == ["molecule"] + ["bonding"] * 5


def test_two_molecules_are_refused_wherever_the_network_would_couple_them(load):
    model = load("ethanol")
    one = model.example()
    width = np.ptp(one.positions[:, 0])
    pairs = [beside(one, one, width + gap) for gap in np.arange(2.5, 5.2, 0.1)]
    faults = model.faults(*model.batch(pairs))
    assert {fault.kind for fault in faults.values()} == {"contact"}
    answered = [pair for index, pair in enumerate(pairs) if index not in faults]
    energies = [each.energy for each in model.predict(answered)]
    assert answered and np.allclose(energies, 2 * model.predict(one).energy, rtol=0, atol=1e-5)


ISOMERS = [
    ["CCCCC(O)CCCCCC", "CCCC(O)CCCCCCC"],  # alike up to two bonds from any atom
    ["C1CCC2CCCCC2C1", "C1CCC(C1)C1CCCC1"],  # alike up to any number of bonds
    ["F/C=C/F", r"F/C=C\F"],
    ["C/C=C/C=C/C", r"C/C=C\C=C/C", r"C/C=C\C=C\C"],
    ["c1ccccc1/N=N/c1ccccc1", r"c1ccccc1/N=N\c1ccccc1"],
    ["C[C@H](O)[C@H](O)C", "C[C@H](O)[C@@H](O)C"],
    ["O[C@H]1CC[C@@H](O)CC1", "O[C@H]1CC[C@H](O)CC1"],
]


@pytest.mark.parametrize("isomers", ISOMERS, ids=lambda isomers: isomers[0])
def test_isomers_are_told_apart_but_conformers_and_mirror_images_are_not(isomers):
    random = np.random.default_rng(0)
    for first, second in combinations(isomers, 2):
        assert not covers([built(first)], built(second))
        assert covers([built(first), built(second)], built(second, 2))
    for smiles in isomers[: 1 if "C1CCC2" in isomers[0] else None]:
        atoms = built(smiles)
        for mirror in (1, -1):
            moved = atoms[random.permutation(len(atoms))]
            moved.positions = mirror * Rotation.random(rng=random).apply(moved.positions)
            assert covers([atoms], moved)


@pytest.mark.parametrize("smiles", ["C=CC=C", "CC(C)CO", "CNC=O", "OC(=O)C=C", "CCC(O)C"])
def test_turning_a_single_bond_makes_no_other_molecule(smiles):
    assert all(covers([built(smiles)], built(smiles, seed)) for seed in range(2, 8))


def test_a_model_of_several_molecules_covers_what_their_energies_determine():
    alkanes = [built("C" * n) for n in (5, 6)]
    assert covers(alkanes, built("C" * 9)) and covers(alkanes, beside(*alkanes))
    assert not covers(alkanes[1:], built("C" * 9)) and not covers(alkanes, built("C1CCCCCC1"))
    mixed = [built(each) for each in (RESORCINOL, "CCO", "O", "C")]  # enough to fix each element
    assert covers(mixed, built("CCO", 2)) and not covers(mixed, built(PHENOL))
    complex_ = beside(built("CCO"), built("O"))
    assert covers([complex_], complex_) and not covers([complex_], built("O"))


def test_the_example_is_a_minimum(load):
    for name in (
        set(densnet.shipped_names()) - {"organics"} if load is densnet.load else ["ethanol"]
    ):
        model = load(name)
        found = model.predict(model.example())
        assert abs(found.forces).max() < 2e-3
        if name == "ethanol":
            assert np.linalg.norm(found.dipole) / Debye == pytest.approx(1.65, abs=0.01)


def test_a_saved_model_holds_its_minimum_or_says_that_it_has_none(tmp_path, caplog):
    model = densnet.load("ethanol")
    minimum = model.card.pop("minimum")
    model.save(tmp_path / "new")
    stored = json.loads((tmp_path / "new" / "model.json").read_bytes())["settings"]["card"]
    np.testing.assert_allclose(stored["minimum"], minimum, atol=5e-3)

    del model.card["minimum"]
    model.domain = replace(model.domain, limits=(np.array(model.domain.limits) - 1).tolist())
    assert model.example().positions.tolist() == model.card["example"]["positions"]
    assert "has no minimum" in caplog.text
