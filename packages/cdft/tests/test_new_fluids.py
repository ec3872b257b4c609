import numpy as np
import pytest

import cdft
from cdft.cli import main
from cdft.functionals.on_grid import GridFunctional
from cdft.io.storage import create
from cdft.solver.external import voxel_potential
from cdft.training.balance import imbalances
from cdft.training.examples import Field
from cdft.training.prepared import Batch, Example
from sim_data import Fluid, Mie
from sim_data.fields import geometries

UNLIKE = Fluid(Mie(), Mie(sigma=1.15, epsilon=0.6))


def untrained(fluid, like):
    model = create("two-grid", 0, fluid=fluid.to_json()).to(like.bulk.device).requires_grad_(False)
    model.inherit(like)
    if fluid.species > 1:  # a pure fluid inherits no bulk term either
        model.pure_bulk.zero_()
    model.bulk.zero_()
    model.trained = like.trained
    return model


@pytest.mark.parametrize("pair", [Mie(20, 6), Mie.wca(), Mie(sigma=1.2, epsilon=0.5)])
def test_any_pair_potential_gets_its_exact_second_virial_coefficient(fluid, pair):
    r = np.linspace(0, 3.2, 9001)
    exact = np.trapezoid(-2 * np.pi * r**2 * np.expm1(-pair(r) / 1.3), r)
    pressure = cdft.pressure(untrained(Fluid(pair), fluid), 1e-5, 1.3)
    assert (pressure / 1.3e-5 - 1) / 1e-5 == pytest.approx(exact, abs=0.01)


def test_two_colours_of_one_fluid_behave_as_that_fluid(fluid):
    pure, mixed = (untrained(Fluid(*[Mie()] * n), fluid) for n in (1, 2))
    grid, slit = cdft.Grid((10, 0.25, 0.25)), geometries.slit()
    one = cdft.solve(pure, grid, slit, 1.5, chemical_potential=-2.0)
    two = cdft.solve(mixed, grid, slit, 1.5, chemical_potential=-2 + 1.5 * np.log([0.3, 0.7]))
    np.testing.assert_allclose(
        two.density, np.multiply.outer([0.3, 0.7], one.density.values), atol=2e-3
    )
    assert two.grand_potential == pytest.approx(one.grand_potential, rel=1e-3)
    uniform = cdft.uniform_mixture(mixed, [0.15, 0.35], 1.5)
    assert uniform.pressure == pytest.approx(cdft.pressure(pure, 0.5, 1.5), rel=1e-4)


def test_a_mixture_without_a_potential_is_not_separated(fluid):
    grid, mixed = cdft.Grid((2, 0.25, 0.25)), untrained(UNLIKE, fluid)
    found = cdft.selectivity(mixed, grid, [None, None], 1.5, 0.4, [0.2, 0.7])
    np.testing.assert_allclose(found.selectivity, 1, rtol=1e-3)
    np.testing.assert_allclose(found.particles.sum("species"), 0.4 * grid.volume, rtol=1e-3)
    with pytest.raises(ValueError, match="for a pure fluid"):
        cdft.pressure(mixed, 0.3, 1.5)
    with pytest.raises(ValueError, match="for each species"):
        cdft.solve(mixed, grid, None, 1.5, chemical_potential=-2)


@pytest.mark.parametrize("unlike", [False, True])
def test_the_force_in_a_mixture_is_the_slope_of_its_grand_potential(fluid, unlike):
    def walls(d):
        first, second = (geometries.slit(4, strength, 0.25) for strength in (d, d * d))
        return [first, second] if unlike else first

    request = cdft.Grid((6, 0.25, 0.25)), walls, [0.95, 1, 1.05], 1.6
    result = cdft.mean_force(untrained(UNLIKE, fluid), *request, chemical_potential=[-3, -4])
    slope = result.potential_of_mean_force.differentiate("coordinate")[1].item()
    assert result.force[1] == pytest.approx(-slope, rel=2e-3)


def test_labelled_species_may_come_in_any_order(fluid):
    request = untrained(UNLIKE, fluid), cdft.Grid((6, 0.25, 0.25))
    walls = [geometries.slit(4, strength, 0.25) for strength in (1, 2)]
    voxels = cdft.solve(*request, walls, 1.6, chemical_potential=[-3, -4]).potential
    first = cdft.solve(*request, voxels, 1.6, chemical_potential=[-3, -4])
    shuffled = voxels.isel(species=[1, 0]).transpose()
    second = cdft.solve(*request, shuffled, 1.6, chemical_potential=[-3, -4])
    np.testing.assert_allclose(second.particles, first.particles)


def test_a_solved_mixture_is_balanced_in_the_training_loss(fluid):
    grid, mixed = cdft.Grid((4, 4, 4), 0.5), untrained(UNLIKE, fluid)
    potentials = [geometries.gyroid(4), lambda x, y, z: np.cos(np.pi * (x + y + z) / 2)]
    voxels = [voxel_potential(each, grid, 1.5) for each in potentials]
    state = cdft.solve(mixed, grid, voxels, 1.5, chemical_potential=[-1, -3])
    halves = np.stack([state.density.values] * 2)
    field = Field(grid, halves, state.potential.values, 1.5, state.chemical_potential)
    example = Example.prepare(field, GridFunctional(mixed, grid, 1.5), True)
    assert len(example.chosen) < 8**3
    assert (example.weight * imbalances(mixed, [Batch.of([example])])[0]).abs().max() < 1e-3


def test_training_reads_the_papers_files(reference_data, tmp_path):
    text = (reference_data / "ljts" / "md_field_T1.5.extxyz").read_text()
    (tmp_path / "two.extxyz").write_text(text + "\n" + text.replace("mu=nan", "mu=-2.5"))
    first, second = cdft.read_fields(tmp_path / "two.extxyz")
    assert first.particles == pytest.approx(208, abs=0.01) and first.temperature == 1.5
    assert (first.chemical_potential, second.chemical_potential) == (None, -2.5)
    assert first.density[0, 0, 1] == 0.18964


def test_training_on_a_file_recovers_the_model_that_wrote_it(fluid, tmp_path):
    grid = cdft.Grid((8, 0.5, 0.5), 0.5)
    wave = voxel_potential(lambda x, y, z: 2 * np.cos(np.pi * x / 2), grid, 1.4)
    state = cdft.solve(fluid, grid, wave, 1.4, chemical_potential=-2)
    header = "Properties=species:S:1:pos:R:3:density:R:1:V_ext:R:1 T=1.4 mu=-2 grid_spacing=0.5"
    rows = zip(state.density.values.ravel(), state.potential.values.ravel(), strict=True)
    lines = [f"X {n} 0 0 {rho} {v}" for n, (rho, v) in enumerate(rows)]
    (tmp_path / "one.extxyz").write_text("\n".join(["16", header, *lines[::-1]]))
    options = ["-o", str(tmp_path / "model"), "--steps", "120", "--init", "ljts"]
    assert main(["train", str(tmp_path / "one.extxyz"), *options]) == 0
    again = cdft.solve(
        cdft.load(tmp_path / "model"), grid, state.potential, 1.4, chemical_potential=-2
    )
    np.testing.assert_allclose(again.density, state.density, atol=0.01)
