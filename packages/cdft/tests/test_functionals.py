"""What must hold for every functional, whatever its weights."""

import json
import shutil

import numpy as np
import pytest
import torch

import cdft
from cdft.acceleration.threaded import FastGridFunctional
from cdft.functionals.hard_spheres import hard_sphere_energy
from cdft.functionals.on_grid import GridFunctional
from cdft.io.storage import create


@pytest.fixture(
    params=[("two-grid", 0.5), ("two-grid", 0.22), ("hybrid", 0.22), ("paper", 0.5)], ids=str
)
def model(request, device):
    form, spacing = request.param
    functional, rng = create(form, 0).to(device, torch.float64), np.random.default_rng(0)
    for parameter in functional.parameters():
        parameter.data += functional.tensor(0.1 * rng.normal(size=parameter.shape))
    return GridFunctional(functional, cdft.Grid((6 * spacing,) * 3, spacing), 1.1)


def random_density(model, seed=0):
    return model.functional.tensor(
        np.random.default_rng(seed).uniform(0, 1, (1, *model.grid.shape))
    )


def test_c1_and_c2_are_derivatives_of_the_energy(model):
    density, change = random_density(model), random_density(model, 1) - 0.5
    (above, c1_above), (below, c1_below) = (
        model.evaluate(density + e * change) for e in (1e-5, -1e-5)
    )
    slope = -model.grid.voxel_volume * (model.evaluate(density)[1] * change).sum()
    torch.testing.assert_close((above - below) / 2e-5, slope)
    torch.testing.assert_close((c1_above - c1_below) / 2e-5, model.c2_product(density, change))


def test_the_energy_is_invariant_and_extensive(model):
    density = random_density(model)
    energy, c1 = model.evaluate(density)
    for move in (lambda f: f.flip(1), lambda f: f.transpose(1, 3), lambda f: f.roll(2, 2)):
        torch.testing.assert_close(model.evaluate(move(density)), (energy, move(c1)))
    side = model.grid.lengths[0]
    large = GridFunctional(
        model.functional, cdft.Grid((5 * side, 2 * side, 2 * side), side / 6), 1.1
    )
    torch.testing.assert_close(
        large.evaluate(density.tile(5, 2, 2)), (20 * energy, c1.tile(5, 2, 2))
    )


def test_the_uniform_limits_agree_with_the_grid(model):
    functional, change = model.functional, random_density(model)
    uniform = torch.full_like(change, 0.6)
    bulk = functional.bulk_energy_density(functional.tensor([0.6]), functional.tensor([1.1]))
    torch.testing.assert_close(model.evaluate(uniform)[0], bulk[0] * model.grid.volume)
    expected = torch.fft.irfftn(torch.fft.rfftn(change) * model.uniform_c2(0.6))
    torch.testing.assert_close(model.c2_product(uniform, change), expected)


def test_threads_and_chunks_change_no_result(model, monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    monkeypatch.setattr(torch, "set_num_threads", lambda _: None)
    spacing = model.grid.spacing
    request = model.functional, cdft.Grid((17 * spacing,) * 3, spacing), 1.1
    plain, fast = GridFunctional(*request), FastGridFunctional(*request)
    density, change = random_density(plain), random_density(plain, 1)
    torch.testing.assert_close(fast.evaluate(density), plain.evaluate(density))
    torch.testing.assert_close(fast.c2_product(density, change), plain.c2_product(density, change))


def test_empty_space_is_an_ideal_gas(model):
    energy, c1 = model.evaluate(0 * random_density(model))
    assert energy.abs() < 1e-12
    assert c1.abs().max() < 1e-12


def test_uniform_hard_spheres_follow_percus_yevick():
    volume = torch.tensor(np.pi / 6)
    packing = torch.linspace(0.01, 0.4, 9, dtype=torch.float64)
    phi = hard_sphere_energy(packing, packing / volume, 0 * packing, volume)
    exact = -torch.log(1 - packing) + 1.5 * packing * (2 - packing) / (1 - packing) ** 2
    torch.testing.assert_close(phi * volume / packing, exact, rtol=0.01, atol=0)


def test_the_papers_form_has_1762_parameters():
    assert sum(parameter.numel() for parameter in create("paper", 0).parameters()) == 1762


def test_a_saved_model_loads_unchanged_and_is_not_overwritten(fluid, tmp_path):
    cdft.save(fluid, tmp_path / "copy")
    copy = cdft.load(tmp_path / "copy")
    assert copy.trained == fluid.trained
    torch.testing.assert_close(copy.state_dict(), fluid.state_dict(), check_device=False)
    with pytest.raises(FileExistsError):
        cdft.save(fluid, tmp_path / "copy")


def test_a_damaged_or_missing_model_is_named(tmp_path):
    cdft.save(cdft.load(), tmp_path / "good")
    weights = shutil.copytree(tmp_path / "good", tmp_path / "cut") / "weights.safetensors"
    weights.write_bytes(weights.read_bytes()[:-40])
    header = shutil.copytree(tmp_path / "good", tmp_path / "edited") / "model.json"
    header.write_text(json.dumps(json.loads(header.read_text()) | {"settings": {}}))
    for name in ("cut", "edited"):
        with pytest.raises(ValueError, match="damaged"):
            cdft.load(tmp_path / name)
    with pytest.raises(FileNotFoundError, match=r"shipped model \(ljts"):
        cdft.load("water")
    with pytest.raises(ValueError, match="device 'abacus'"):
        cdft.load(device="abacus")
