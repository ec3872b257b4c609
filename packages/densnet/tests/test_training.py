import ase.io
import numpy as np
import pytest
import torch
from ase.build import molecule
from ase.calculators.singlepoint import SinglePointCalculator
from ase.units import Bohr
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import densnet
import gto_basis
import sim_data
from densnet.cli import main
from densnet.training import compiled_loss
from densnet.training.density_loss import DensityLoss
from densnet.training.energy_loss import EnergyLoss
from densnet.training.joint_loss import JointLoss
from densnet.training.labels import Labels, centred
from densnet.training.start import first_model
from sim_data.jobs import checkpoints
from sim_data.training.soap import Soap

SMALL = densnet.Architecture(channels=8, messages=4, density_layers=2, energy_layers=1)


@pytest.fixture(scope="module")
def labels(tmp_path_factory):
    """Molecules of unequal size and elements, in one shard."""
    pytest.importorskip("pyscf")
    frames = [molecule(name) for name in ["H2O", "H2", "H2O", "H2O", "H2O", "H2O"]]
    for seed, atoms in enumerate(frames):
        atoms.rattle(0.04, seed=seed)
    path = tmp_path_factory.mktemp("labels") / "small.zarr"
    sim_data.label(frames, path, sim_data.Method(basis="6-31g", grid_level=1), workers=1)
    return path


def test_both_stages_learn(labels, device, tmp_path):
    recipe = densnet.Recipe(density_steps=150, energy_steps=150, points=128, learning_rate=0.04)
    model = densnet.train(
        labels, tmp_path / "m", validation=labels, recipe=recipe, architecture=SMALL, device=device
    )
    errors = model.card["validation"]
    assert errors["afe"] < 0.2 * errors["afe_free_atoms"]
    assert errors["force_mae"] < 0.25 * 23 * abs(sim_data.open_labels(labels)[0].forces).mean()
    with pytest.raises(FileExistsError):
        densnet.train(labels, tmp_path / "m")
    with pytest.raises(ValueError, match="levels of theory differ"):
        densnet.evaluate(densnet.load("ethanol"), labels)


def test_the_joint_stage_learns_from_labels_without_orbitals_too(labels, device, tmp_path):
    frames, brief = [molecule("H2O") for _ in range(3)], tmp_path / "brief.zarr"
    for seed, atoms in enumerate(frames, 10):
        atoms.rattle(0.04, seed=seed)
    method = sim_data.Method(basis="6-31g", grid_level=1)
    shard = sim_data.label(frames, brief, method, orbitals=False, workers=1)
    assert "orbitals" not in shard and shard.schema_version == 2
    recipe = densnet.Recipe(30, 0, points=128, learning_rate=0.03, joint_steps=150)
    options = {"validation": brief, "recipe": recipe, "architecture": SMALL, "device": device}
    model = densnet.train([labels, brief], tmp_path / "m", **options)
    errors, dense = model.card["validation"], densnet.evaluate(model, labels, fitting=False)
    assert "afe" not in errors and errors["dipole_mae"] < 0.1
    assert errors["force_mae"] < 0.25 * 23 * abs(shard.forces).mean()
    assert dense["afe"] < 0.25 * dense["afe_free_atoms"]
    with pytest.raises(ValueError, match="charge_weight needs orbitals"):
        densnet.train(brief, tmp_path / "other", recipe=densnet.Recipe(charge_weight=1))


def test_a_label_without_orbitals_teaches_the_same_density(labels, tmp_path):
    whole = Labels.read(labels)
    item, method = whole.items[0], sim_data.Method(basis="6-31g", grid_level=1)
    sim_data.label(item.atoms, tmp_path / "brief.zarr", method, orbitals=False)
    brief = Labels.read(tmp_path / "brief.zarr")
    model = first_model(brief, SMALL, densnet.Recipe(), torch.device("cpu"), None)
    pool = DensityLoss(model, brief, densnet.Recipe())._pool(0)[0]
    exact = whole.density(item, centred(item, "cpu"))(pool[:, :3])
    torch.testing.assert_close(pool[:, 3] + pool[:, 5], exact, rtol=1e-3, atol=1e-7)
    assert (exact * pool[:, 4]).mean() == pytest.approx(1, abs=0.3)


def test_the_sample_points_integrate_the_density(labels):
    every = Labels.read(labels)
    model = first_model(every, SMALL, densnet.Recipe(), torch.device("cpu"), None)
    *_, missing, weights, free = DensityLoss(model, every, densnet.Recipe())._pool(0)[0].T
    assert ((missing + free) * weights).mean() == pytest.approx(1, abs=0.01)
    assert (missing * weights).mean() == pytest.approx(0, abs=0.003)


def test_groups_and_the_compiled_form_leave_the_joint_loss_as_it_is(labels, monkeypatch):
    every, recipe = Labels.read(labels), densnet.Recipe(joint_steps=10**5, points=32)
    model = first_model(every, SMALL, recipe, torch.device("cpu"), None)
    weights = list(model.network.requires_grad_().parameters())

    def build(path, function, example, axes, one_thread):
        assert len(axes) == len(example) and all(e.isfinite().all() for e in function(*example))
        return function

    def result(compiled):
        monkeypatch.setattr(type(compiled_loss.CACHE), "automatic", compiled)
        loss = JointLoss(DensityLoss(model, every, recipe))
        assert bool(loss.compiled) == compiled
        value = loss(np.arange(5), slice(None), np.random.default_rng(0))
        return value, torch.autograd.grad(value, weights, materialize_grads=True)

    whole = result(False)
    monkeypatch.setattr(compiled_loss.CACHE, "build", build)
    monkeypatch.setattr("densnet.training.joint_loss._GROUP_ATOMS", 5)
    monkeypatch.setattr(compiled_loss._CORES, "_most", 1)  # the stand-in swaps shared weights
    for compiled in (False, True):
        torch.testing.assert_close(result(compiled), whole, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("loss", [DensityLoss, EnergyLoss, JointLoss])
def test_an_interrupted_run_ends_with_the_same_weights(labels, tmp_path, monkeypatch, loss):
    def train(name, seed=0):
        recipe = densnet.Recipe(5, 5, batch=2, points=64, seed=seed, joint_steps=5)
        return densnet.train(labels, tmp_path / name, recipe=recipe, architecture=SMALL)

    calls = iter(range(3))

    def three_steps(*arguments, call=loss.__call__):
        next(calls)
        return call(*arguments)

    monkeypatch.setattr(checkpoints, "_LATEST", 0)
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(loss, "__call__", three_steps)
        train("resumed")
    with pytest.raises(FileExistsError, match="other data or settings"):
        train("resumed", seed=1)
    torch.testing.assert_close(
        train("resumed").network.state_dict(), train("whole").network.state_dict()
    )
    assert not (tmp_path / "resumed.checkpoint").exists()


@pytest.mark.parametrize(
    ("basis", "delta"), [("flexible", True), ("fixed", True), ("flexible", False)]
)
def test_the_papers_basis_learns_and_keeps_its_laws(labels, device, tmp_path, basis, delta):
    form = densnet.Architecture(**vars(SMALL) | {"basis": basis, "delta": delta})
    recipe = densnet.Recipe.paper(density_steps=60, energy_steps=5, points=128, learning_rate=0.04)
    options = {"validation": labels, "recipe": recipe, "architecture": form, "device": device}
    errors = densnet.train(labels, tmp_path / "m", **options).card["validation"]
    assert errors["afe"] < 0.5 * errors["afe_free_atoms"]

    model, atoms = densnet.load(tmp_path / "m", device=device, dtype=torch.float64), molecule("H2O")
    graph, positions = model.batch([atoms, molecule("H2")])
    learned = model.network.correction(graph, positions, graph.species[:0]).on_atoms
    charges = graph.sum(learned.site_charges()).cpu()
    assert_allclose(charges, [0, 0] if delta else [10, 2], atol=1e-10)
    fixed = learned.exponents == model.network.density.exponents[graph.species]
    assert bool(fixed.all()) == (basis == "fixed")

    grid = gto_basis.becke_quadrature(atoms.numbers, positions[:3].cpu() / Bohr, 4)
    points, turn = grid.points.numpy() * Bohr, -Rotation.random(rng=0).as_matrix()
    found, turned = model.predict([atoms, ase.Atoms(atoms.numbers, atoms.positions @ turn + 3)])
    electrons = grid.weights.numpy() * found.field(grid.points).numpy(force=True)
    assert_allclose(atoms.numbers @ atoms.positions - electrons @ points, found.dipole, atol=1e-4)
    assert_allclose(turned.density(points @ turn + 3), found.density(points), atol=1e-7, rtol=1e-7)
    assert_allclose(turned.forces, found.forces @ turn, atol=1e-9)


def test_stored_slopes_give_the_loss_and_gradient_of_the_whole_network(datasets, device):
    model, data = densnet.load("ethanol", device=device), Labels.read(datasets / "validation")
    weights = list(model.network.energy.requires_grad_().parameters())
    losses = [EnergyLoss(model, data, densnet.Recipe(energy_steps=n)) for n in (1, 1000)]
    assert [loss.stored is None for loss in losses] == [True, False]
    values = [loss(np.array([3, 1]), slice(None), None) for loss in losses]
    torch.testing.assert_close(*values, rtol=1e-3, atol=0)
    whole, short = (torch.cat([g.ravel() for g in torch.autograd.grad(v, weights)]) for v in values)
    assert (whole - short).norm() < 0.02 * whole.norm()


def test_a_model_starts_from_one_with_other_elements(labels, datasets, ethanol, tmp_path):
    recipe = densnet.Recipe(density_steps=0, energy_steps=0)
    water = densnet.train(labels, tmp_path / "water", recipe=recipe, init="ethanol")
    assert water.elements == [1, 8]
    assert water.card["validation"]["afe"] < 0.6 * water.card["validation"]["afe_free_atoms"]
    same = densnet.train(datasets / "validation", tmp_path / "same", recipe=recipe, init="ethanol")
    same.extrapolate, before = True, densnet.load("ethanol").predict(ethanol())
    assert_allclose(same.predict(ethanol()).forces, before.forces, atol=1e-3)


def test_files_of_forces_train_the_energy_network_alone(ethanol, tmp_path, capsys):
    parent, frames = densnet.load("ethanol"), [ethanol(seed) for seed in range(10)]
    for atoms, found in zip(frames, parent.predict(frames), strict=True):
        atoms.calc = SinglePointCalculator(atoms, energy=found.energy / 2, forces=found.forces / 2)
    ase.io.write(tmp_path / "soft.xyz", frames)
    command = ["train", str(tmp_path / "soft.xyz"), "-o", str(tmp_path / "m"), "--energy-steps=60"]
    assert main(command) == 1 and "no densities" in capsys.readouterr().err
    assert main([*command, "--init", "ethanol"]) == 0
    before, after = parent.predict(frames[0]), densnet.load(tmp_path / "m").predict(frames[0])
    assert_allclose(after.dipole, before.dipole, atol=1e-5)
    assert np.linalg.norm(after.forces - before.forces / 2) < 0.25 * np.linalg.norm(before.forces)


def test_forces_alone_cannot_teach_a_molecule_whose_density_is_unfitted(tmp_path):
    pytest.importorskip("rdkit")
    frames = [sim_data.from_smiles("Oc1ccccc1") for _ in range(4)]  # all its atoms are resorcinol's
    for atoms in frames:
        atoms.calc = SinglePointCalculator(atoms, energy=0.0, forces=0 * atoms.positions)
    ase.io.write(tmp_path / "phenol.xyz", frames)
    with pytest.raises(densnet.ExtrapolationError, match="never seen the density"):
        densnet.train(tmp_path / "phenol.xyz", tmp_path / "model", init="resorcinol")


def test_soap_solves_an_ill_conditioned_problem(device):
    generator = torch.Generator().manual_seed(0)
    turn = torch.linalg.qr(torch.randn(8, 8, generator=generator)).Q.to(device)
    matrix = torch.logspace(0, -1.25, 8, device=device)[:, None] * turn
    target = torch.randn(8, 5, generator=generator).to(device)
    weights = torch.zeros_like(target, requires_grad=True)
    optimiser = Soap([weights], 0)
    for step in range(600):
        loss = (matrix @ (weights - target)).square().sum()
        optimiser.step(torch.autograd.grad(loss, weights), 0.1 * (1 - step / 600))
    torch.testing.assert_close(weights, target, atol=0.02, rtol=0)
