"""A functional that a user defines, through the public names alone."""

import numpy as np
import pytest
import torch

import cdft
from cdft.cli import main
from sim_data.fields import geometries

GRID = cdft.Grid((10, 0.25, 0.25))


class SecondVirial(cdft.Functional):
    """phi = B2 rho^2, with no weights."""

    def __init__(self, b2=2.0):
        super().__init__()
        self.settings, self.b2 = {"b2": b2}, b2
        self.trained = cdft.TrainedRange([0.5, 3.0], [1.0, 1.0], [0.25], [10.0], 0.2)

    def stencil(self, steps):
        return torch.zeros(1, 3, dtype=torch.long), torch.ones(1, 1)

    def energy_density(self, weighted, temperature, spacing):
        return self.b2 * weighted[0] ** 2


class Learned(SecondVirial):
    def __init__(self, b2=2.0):
        super().__init__(b2)
        self.b2 = torch.nn.Parameter(torch.tensor(b2))


def test_a_functional_without_weights_meets_its_exact_solution(device):
    fluid = SecondVirial().to(device)
    state = cdft.solve(fluid, GRID, lambda x, y, z: np.cos(x), 1.5, chemical_potential=-1.0)
    local_mu = 1.5 * (np.log(state.density) + 4 * state.density) + state.potential
    np.testing.assert_allclose(local_mu, -1.0, atol=1e-3)
    assert cdft.pressure(fluid, 0.3, 1.5) == pytest.approx(1.5 * (0.3 + 2 * 0.3**2))
    np.testing.assert_allclose(cdft.c2(fluid, 0.3, 1.5), -4, rtol=1e-5)


def test_a_saved_functional_needs_its_own_class(tmp_path, capsys):
    cdft.save(SecondVirial(3.0), tmp_path / "model")
    assert cdft.load(tmp_path / "model", form=SecondVirial).b2 == 3.0
    for form in (None, Learned):
        with pytest.raises(ValueError, match="form 'SecondVirial'"):
            cdft.load(tmp_path / "model", form=form)
    assert main(["phases", "--model", str(tmp_path / "model"), "-o", str(tmp_path / "out")]) == 1
    assert "open it in Python" in capsys.readouterr().err


def test_a_users_code_is_never_compiled():
    with pytest.raises(ValueError, match="only the built-in forms"):
        cdft.compile_functional(SecondVirial())


def test_training_recovers_the_weight_that_made_the_data(tmp_path):
    state = cdft.solve(SecondVirial(1.5), GRID, geometries.gyroid(10), 1.5, chemical_potential=0)
    header = "Properties=species:S:1:pos:R:3:density:R:1:V_ext:R:1 T=1.5 mu=0 grid_spacing=0.25"
    rows = zip(state.density.values.ravel(), state.potential.values.ravel(), strict=True)
    lines = [f"X {n} 0 0 {rho} {v}" for n, (rho, v) in enumerate(rows)]
    (data := tmp_path / "field.extxyz").write_text("\n".join(["40", header, *lines]))
    trained = cdft.train(data, tmp_path / "model", cdft.Recipe(Learned, 300, 0.03, 0))
    assert trained.b2.item() == pytest.approx(1.5, abs=0.01)
    further = cdft.train(data, tmp_path / "more", cdft.Recipe(Learned, 1), init=tmp_path / "model")
    assert further.b2.item() == pytest.approx(1.5, abs=0.01)
    with pytest.raises(ValueError, match="no weights to train"):
        cdft.train(data, tmp_path / "other", cdft.Recipe(SecondVirial))
