import tracemalloc

import numpy as np
import pytest
import torch

import cdft
from cdft.cli import main
from cdft.functionals.on_grid import GridFunctional
from cdft.io.storage import create
from cdft.training import fit
from cdft.training.balance import imbalances, response_loss
from cdft.training.examples import Field
from cdft.training.prepared import Batch, Example
from cdft.training.uniform import States
from sim_data.fields import geometries
from sim_data.jobs import checkpoints


@pytest.fixture(scope="module")
def shard(datasets):
    return datasets / "train" / "planar-1.zarr"


def test_the_balance_loss_sees_neither_a_constant_nor_empty_voxels():
    density = torch.tensor([0.5, 0.2, 1e-4, 0.9]).view(4, 1, 1)
    local_mu = torch.tensor([1.0, 2.0, -torch.inf, 6.0]).view(4, 1, 1)
    assert cdft.balance_loss(local_mu + 7, density) == pytest.approx(np.var([1, 2, 6]))


@pytest.mark.parametrize("potential", [geometries.gyroid(6), geometries.colloids(1, 6)])
def test_the_shortcut_through_symmetry_gives_the_full_c1(fluid, potential):
    grid = cdft.Grid((6, 6, 6), 0.5)
    energy = 0.3 * potential(*np.meshgrid(*grid.axes, indexing="ij"))
    density = 0.6 * np.exp(-energy / 2)
    model = GridFunctional(fluid, grid, 1.2)
    example = Example.prepare(Field(grid, np.stack([density] * 2), energy, 1.2, -2.0), model, True)
    assert len(example.chosen) < density.size / 2
    expected = example.ideal[0] - model.evaluate(fluid.tensor(density[None]))[1]
    torch.testing.assert_close(
        imbalances(fluid, [Batch.of([example])])[0][0, 1], expected, atol=1e-4, rtol=0
    )


def test_noise_does_not_bias_the_loss_of_an_exact_model(fluid):
    grid = cdft.Grid((8, 8, 8), 0.5)
    wave = np.cos(np.pi * np.meshgrid(*grid.axes, indexing="ij")[0] / 2)
    state = cdft.solve(fluid, grid, wave, 1.5, particles=200)
    halves = state.density.values * np.random.default_rng(0).normal(1, 0.02, (2, *grid.shape))

    def loss(pair):
        field = Field(grid, pair, state.potential.values, 1.5, state.chemical_potential)
        batch = Batch.of([Example.prepare(field, GridFunctional(fluid, grid, 1.5), True)])
        return response_loss(batch, imbalances(fluid, [batch])[0], coarse=True).item()

    assert abs(loss(halves)) < 0.1 * loss(halves[[0, 0]])


def test_coarsening_keeps_particles_and_boltzmann_factors(datasets):
    field = next(cdft.read_fields(datasets / "train" / "axial-3.zarr"))
    views = field.views(0.5, 0.2)
    assert len(views) == 3
    for view in views:
        assert view.grid.shape == (16, 16, 1)
        assert view.density.mean() == pytest.approx(field.density.mean(), rel=1e-5)
        factors = [np.exp(-f.potential / f.temperature).mean() for f in (view, field)]
        assert factors[0] == pytest.approx(factors[1], rel=1e-5)


@pytest.mark.parametrize(("form", "steps"), [("hybrid", 300), ("paper", 200)])
def test_training_flattens_the_chemical_potential_of_other_fields(
    form, steps, shard, datasets, tmp_path, device
):
    with torch.device("meta"):
        trained = cdft.train(shard, tmp_path / "model", cdft.Recipe(form, steps), device=device)
    untrained = create(trained.form, 0, **trained.settings).to(device)
    fields = cdft.read_fields(datasets / "test" / "planar-101.zarr")
    fields = [field if trained.band else field.coarsened() for field in fields]

    def loss(functional, field):
        model = GridFunctional(functional, field.grid, field.temperature)
        batch = Batch.of([Example.prepare(field, model, False)])
        return cdft.balance_loss(imbalances(functional, [batch])[0][0], batch.weight).item()

    before, after = (np.mean([loss(model, f) for f in fields]) for model in (untrained, trained))
    assert after < 0.5 * before


def test_least_squares_recovers_an_equation_of_state_from_its_own_values(fluid, datasets):
    table = States.read(datasets / "train").table
    table = table.isel(sample=(table.density < 0.88) & (table.temperature < 2.5))
    rho, t = table.density.values, table.temperature.values
    pressure, mu = (
        np.array([function(fluid, rho, t * scale) for scale in (1, 1.005, 1.01)])
        for function in (cdft.pressure, cdft.chemical_potential)
    )
    free = rho * mu - pressure - np.c_[[1, 1.005, 1.01]] * t * rho * (np.log(rho) - 1)
    energy = free[0] - np.gradient(free, 0.005, axis=0, edge_order=2)[0]
    exact = {"pressure": pressure[0], "chemical_potential": mu[0], "energy_density": energy}
    fresh = create("two-grid", 0).to(fluid.bulk.device)
    fresh.trained = fluid.trained
    States(table.assign({k: ("sample", v) for k, v in exact.items()})).fit_equation_of_state(fresh)
    np.testing.assert_allclose(cdft.pressure(fresh, rho, t), pressure[0], atol=0.01)


def test_too_few_uniform_states_are_refused(shard, tmp_path):
    with pytest.raises(ValueError, match="needs 20 uniform states"):
        cdft.train([shard, shard.with_name("states-13.zarr")], tmp_path / "model")


def test_an_interrupted_run_resumes_to_the_same_weights(shard, tmp_path, monkeypatch):
    recipe, step = cdft.Recipe(steps=12), fit.Objective.__call__
    whole = cdft.train(shard, tmp_path / "whole", recipe)
    taken = []

    def interrupt_once(*arguments):
        taken.append(arguments[1])
        if len(taken) == 8:
            raise KeyboardInterrupt
        return step(*arguments)

    monkeypatch.setattr(fit.Objective, "__call__", interrupt_once)
    monkeypatch.setattr(checkpoints, "_LATEST", 0)
    with pytest.raises(KeyboardInterrupt):
        cdft.train(shard, tmp_path / "cut", recipe)
    with pytest.raises(FileExistsError, match="other data or settings"):
        cdft.train(shard, tmp_path / "cut", cdft.Recipe(steps=13))
    assert main(["train", str(shard), "-o", str(tmp_path / "cut"), "--steps", "12"]) == 0
    assert taken[8] == 7
    torch.testing.assert_close(cdft.load(tmp_path / "cut").state_dict(), whole.state_dict())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cut", "whole"]


def test_ten_times_the_fields_take_no_more_memory(datasets):
    shards = sorted((datasets / "test").glob("cubic-*.zarr"))[:1]

    def peak(copies):
        tracemalloc.start()
        fit.Objective(*fit._untrained(shards * copies, cdft.Recipe(), None)[:2], None)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    size = sum(field.halves.nbytes for field in cdft.read_fields(shards))
    peak(1)  # imports and caches
    assert peak(10) - peak(1) < size
