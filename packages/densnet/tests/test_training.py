import pytest
import torch
from ase.build import molecule

import densnet
import sim_data
from densnet.training import losses, stages
from densnet.training.soap import Soap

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


@pytest.mark.parametrize("loss", [losses.DensityLoss, losses.EnergyLoss])
def test_an_interrupted_run_ends_with_the_same_weights(labels, tmp_path, monkeypatch, loss):
    def train(name, seed=0):
        recipe = densnet.Recipe(density_steps=5, energy_steps=5, batch=2, points=64, seed=seed)
        return densnet.train(labels, tmp_path / name, recipe=recipe, architecture=SMALL)

    calls = iter(range(3))

    def three_steps(*arguments, call=loss.__call__):
        next(calls)
        return call(*arguments)

    monkeypatch.setattr(stages, "_CHECKPOINT_SECONDS", 0)
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(loss, "__call__", three_steps)
        train("resumed")
    with pytest.raises(FileExistsError, match="other data or settings"):
        train("resumed", seed=1)
    torch.testing.assert_close(
        train("resumed").network.state_dict(), train("whole").network.state_dict()
    )
    assert not (tmp_path / "resumed.checkpoint").exists()


def test_soap_solves_an_ill_conditioned_problem(device):
    generator = torch.Generator().manual_seed(0)
    turn = torch.linalg.qr(torch.randn(8, 8, generator=generator)).Q.to(device)
    matrix = torch.logspace(0, -1.25, 8, device=device)[:, None] * turn
    target = torch.randn(8, 5, generator=generator).to(device)
    weights = torch.zeros_like(target, requires_grad=True)
    optimiser = Soap([weights], weight_decay=0)
    for step in range(600):
        loss = (matrix @ (weights - target)).square().sum()
        optimiser.step(torch.autograd.grad(loss, weights), 0.1 * (1 - step / 600), step + 1)
    torch.testing.assert_close(weights, target, atol=0.02, rtol=0)
