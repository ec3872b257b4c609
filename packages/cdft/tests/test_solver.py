import numpy as np
import pytest
import torch

import cdft
from sim_data.fields import geometries

BOX = cdft.Grid((6, 4, 3), 0.5)
LINE = cdft.Grid((10, 0.25, 0.25))
SLIT = geometries.slit()


def ripple(x, y, z, xp=np, height=1.5):
    return height * xp.cos(np.pi * x / 3) * xp.cos(np.pi * y / 2) + xp.sin(2 * np.pi * z / 3)


class Ripple(torch.nn.Module):
    def __init__(self, height=1.5):
        super().__init__()
        self.height = torch.nn.Parameter(torch.tensor(height, dtype=torch.float64, device="cpu"))

    def forward(self, x, y, z):
        return torch.where(x < 0.7, torch.inf, ripple(x, y, z, torch, self.height))


def test_a_dilute_gas_is_ideal_and_walls_are_empty(fluid):
    def potential(x, y, z):
        return np.where(x < 1.2, np.inf, x)

    state = cdft.solve(fluid, BOX, potential, 1.3, chemical_potential=-12)
    edges = np.maximum(np.arange(13) / 2, 1.2)
    exact = -np.diff(np.exp((-12 - edges) / 1.3)) * 1.3 / 0.5
    np.testing.assert_allclose(state.density.mean(("y", "z")), exact, rtol=0.01)
    assert state.grand_potential == pytest.approx(-1.3 * state.particles, rel=1e-3)


def test_no_potential_gives_the_bulk(fluid):
    mu = cdft.chemical_potential(fluid, 0.7, 1.0)
    state = cdft.solve(fluid, BOX, None, 1.0, chemical_potential=mu)
    np.testing.assert_allclose(state.density, 0.7, atol=1e-4)
    assert -state.grand_potential / 72 == pytest.approx(cdft.pressure(fluid, 0.7, 1.0), abs=1e-4)


def test_both_ensembles_agree_and_obey_gibbs(fluid):
    fixed = cdft.solve(fluid, BOX, ripple, 1.4, particles=36)
    below, same, above = (
        cdft.solve(fluid, BOX, ripple, 1.4, chemical_potential=fixed.chemical_potential + shift)
        for shift in (-0.05, 0, 0.05)
    )
    assert fixed.density.dims == ("x", "y", "z")
    assert fixed.density.sum() / 8 == pytest.approx(36, rel=1e-5)
    np.testing.assert_allclose(same.density, fixed.density, atol=5e-4)
    assert same.grand_potential == pytest.approx(fixed.grand_potential, abs=0.01)
    assert (below.grand_potential - above.grand_potential) / 0.1 == pytest.approx(36, rel=1e-3)


def test_the_three_kinds_of_potential_agree(fluid):
    """Voxel values lack the detail within the voxels, so they agree only on a fine grid."""

    def function(x, y, z):
        return np.where(x < 0.7, np.inf, ripple(x, y, z))

    def density(potential, grid=BOX):
        return cdft.solve(fluid, grid, potential, 1.2, particles=30).density

    np.testing.assert_allclose(density(Ripple()), density(function), atol=1e-5)
    fine = cdft.Grid(BOX.lengths)
    first = cdft.solve(fluid, fine, ripple, 1.2, particles=30)
    plain = density(first.potential.values, fine)
    np.testing.assert_allclose(plain, first.density, atol=0.01)
    np.testing.assert_allclose(density(first.potential.transpose(*"zxy"), fine), plain, atol=1e-5)


def test_a_primitive_cell_holds_its_share_of_the_cubic_one(fluid):
    """The potential has the symmetry of a body-centred cubic lattice."""

    def potential(x, y, z):
        a, b, c = (np.cos(np.pi * each / 2) for each in (x, y, z))
        return -2 * (a * b + b * c + c * a)

    cubic, primitive = (
        cdft.solve(fluid, grid, potential, 1.5, chemical_potential=-3)
        for grid in (cdft.Grid((4, 4, 4)), cdft.Grid(cell=2 * (1 - 2 * np.eye(3))))
    )
    assert 2 * primitive.particles == pytest.approx(cubic.particles, rel=1e-3)
    assert 2 * primitive.grand_potential == pytest.approx(cubic.grand_potential, rel=1e-3)
    assert primitive.density.mean() * 32 == pytest.approx(primitive.particles, rel=1e-5)


@pytest.mark.parametrize("spacing", [0.2, 0.31, 0.4, 0.5])
def test_every_spacing_gives_the_same_loading_at_a_wall(fluid, spacing):
    fine, other = (
        cdft.solve(fluid, cdft.Grid((10, 0.2, 0.2), h), SLIT, 1.0, chemical_potential=-2.8)
        for h in (0.25, spacing)
    )
    assert other.particles == pytest.approx(fine.particles, rel=3e-3)


def test_an_offset_in_the_potential_only_shifts_mu(fluid):
    plain = cdft.solve(fluid, BOX, ripple, 1.2, particles=30)
    moved = cdft.solve(fluid, BOX, lambda *r: ripple(*r) - 1e5, 1.2, particles=30)
    assert moved.chemical_potential + 1e5 == pytest.approx(plain.chemical_potential, abs=1e-4)
    assert moved.grand_potential == pytest.approx(plain.grand_potential, abs=1e-2)


@pytest.mark.parametrize("loading", [{"particles": 30}, {"chemical_potential": -2.5}], ids=str)
def test_derivatives_in_the_potential_equal_finite_differences(loading, device):
    fluid = cdft.load(device=device, dtype=torch.float64)

    def results(module):
        tensors = cdft.solve(fluid, BOX, module, 1.2, tolerance=1e-8, **loading).tensors
        return torch.stack([tensors.density.square().sum(), *tensors[1:]])

    module = Ripple()
    slopes = [
        torch.autograd.grad(value, module.height, retain_graph=True)[0] for value in results(module)
    ]
    expected = (results(Ripple(1.501)) - results(Ripple(1.499))).detach().cpu() / 0.002
    np.testing.assert_allclose(slopes, expected, rtol=2e-3, atol=1e-4)


def test_the_more_stable_of_two_phases_is_returned(fluid):
    saturation = cdft.coexistence(fluid, 0.75)
    for shift, density in ((-0.02, saturation.vapour_density), (0.02, saturation.liquid_density)):
        mu = saturation.chemical_potential + shift
        state = cdft.solve(fluid, BOX, None, 0.75, chemical_potential=mu)
        np.testing.assert_allclose(state.density, density, atol=0.004)
    vapour = cdft.solve(fluid, BOX, None, 0.75, chemical_potential=mu, initial=0.01 * state.density)
    assert vapour.density.max() < 0.02
    assert vapour.grand_potential > state.grand_potential


def test_a_uniform_start_does_not_stay_on_the_saddle(fluid):
    grid = cdft.Grid((30, 0.5, 0.5), 0.5)
    state = cdft.solve(fluid, grid, None, 0.8, particles=0.35 * grid.volume)
    assert state.density.min() < 0.05
    assert state.density.max() > 0.7


def test_a_hard_wall_obeys_the_contact_theorem(fluid):
    """Widening the pore lowers Omega by p dV."""
    grid, mu = cdft.Grid((20, 0.25, 0.25)), cdft.chemical_potential(fluid, 0.6, 1.5)

    def wall(edge):
        return lambda x, y, z: np.where(abs(x - 10) > edge / 2, np.inf, 0)

    result = cdft.mean_force(
        fluid, grid, wall, np.linspace(16, 16.5, 6)[:-1], 1.5, chemical_potential=mu
    )
    assert result.force.mean() * 16 == pytest.approx(cdft.pressure(fluid, 0.6, 1.5), rel=0.06)


def test_no_tensor_is_made_on_the_default_device(device):
    def run():
        fluid, module = cdft.load(device=device), Ripple()
        state = cdft.solve(fluid, BOX, module, 0.9, particles=30)
        state.tensors.chemical_potential.backward()
        recovered = cdft.potential_from_density(fluid, BOX, state.density, 0.9)
        return module.height.grad.item(), recovered.min().item(), cdft.interface(fluid, 0.8).width

    with torch.device("meta"):
        results = run()
    assert results == pytest.approx(run(), rel=1e-3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"temperature": 0.3}, "temperature 0.3 is outside"),
        ({"temperature": np.nan}, "temperature nan is outside"),
        ({"grid": cdft.Grid((8, 8, 8), 1.0)}, "spacing"),
        ({"potential": np.full(BOX.shape, np.nan)}, "NaN"),
        ({"potential": lambda x, y, z: x * np.nan}, "NaN"),
        ({"potential": np.full(BOX.shape, -np.inf)}, "-inf"),
        ({"potential": np.zeros((3, 3, 3))}, "shape"),
        ({"potential": lambda x, y, z: np.inf}, "no accessible volume"),
        ({"potential": SLIT}, "does not tile"),
        ({"particles": None}, "exactly one"),
        ({"chemical_potential": -3}, "exactly one"),
        ({"particles": -1}, "positive"),
        ({"particles": 200}, "do not fit"),
        ({"particles": 40, "potential": lambda x, y, z: np.where(x > 2, np.inf, 0)}, "trained on"),
        ({"particles": None, "chemical_potential": np.nan}, "finite"),
        ({"particles": None, "chemical_potential": 12}, "trained on"),
        ({"particles": None, "chemical_potential": 500}, "range"),
        ({"initial": -np.ones(BOX.shape)}, "not negative"),
    ],
)
def test_impossible_requests_are_named(fluid, changes, message):
    request = {"grid": BOX, "potential": ripple, "temperature": 1.2, "particles": 30} | changes
    with pytest.raises(ValueError, match=message):
        cdft.solve(fluid, **request)


def test_running_out_of_iterations_raises(fluid):
    with pytest.raises(cdft.ConvergenceError, match="after 2 iterations"):
        cdft.solve(fluid, LINE, SLIT, 1.2, chemical_potential=-2, max_iterations=2)


@pytest.mark.parametrize(
    "arguments", [((8, 8),), ((8, 8, -1),), ((8, 8, 8), 0), ((1e4, 1e4, 1e4),)]
)
def test_bad_grids_are_refused(arguments):
    with pytest.raises(ValueError, match=r"lengths|spacing|limit"):
        cdft.Grid(*arguments)


def test_an_overfilled_pore_in_a_roomy_box_is_named_as_such(fluid):
    def tube(x, y, z):
        return np.where(np.hypot(x - 6, y - 6) < 2, 0, np.inf)

    with pytest.raises(cdft.OutOfRangeError, match="density"):
        cdft.solve(fluid, cdft.Grid((12, 12, 0.25)), tube, 1.2, particles=25)
