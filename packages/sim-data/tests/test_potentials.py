import numpy as np
import pytest
from scipy import integrate

from sim_data import random_systems
from sim_data.fields import geometries
from sim_data.fields.potentials import Distance, Hard, Potential, Term, TwelveSix
from sim_data.fields.symmetry import find_symmetries, symmetrise
from sim_data.fields.voxels import boltzmann_average, grid_shape

POINTS = np.random.default_rng(0).uniform(0, 16, (3, 200))


def test_named_geometries_follow_their_formulas():
    (sx, sy, sz), (cx, cy, cz) = np.sin(POINTS * np.pi / 8), np.cos(POINTS * np.pi / 8)
    level = sx * cy + sy * cz + sz * cx
    np.testing.assert_allclose(geometries.gyroid()(*POINTS), 8 / (1 + np.exp(level / 0.35)))
    diamond = geometries.minimal_surface("diamond")(POINTS, (16, 16, 16), np)
    np.testing.assert_allclose(diamond, cx * cy * cz + sx * sy * sz, atol=1e-12)

    r = np.linalg.norm((POINTS.T - [[[7, 10, 10]], [[13, 10, 10]]] + 10) % 20 - 10, axis=-1)
    shells = 8 / (1 + np.exp((r - 2.6) / 0.5)) - 1.4 * np.exp(-((r - 3.4) ** 2) / 1.28)
    np.testing.assert_allclose(geometries.colloids(6)(*POINTS), shells.sum(0), atol=1e-12)

    gap = np.linspace(0.5, 7.5, 30)
    walls = sum(2 * (2 / 15 / z**9 - 1 / z**3) for z in (gap, 8 - gap))
    np.testing.assert_allclose(geometries.slit()(gap + 1, 0, 0), walls)


def test_lennard_jones_is_truncated_and_shifted():
    r = np.array([0.9, 1.0, 1.5, 2.5, 4.0])
    full = 4 * (r**-12 - r**-6)
    np.testing.assert_allclose(TwelveSix()(r, np), (full - full[3]) * (r < 2.5), atol=1e-14)


@pytest.mark.parametrize("temperature", [0.7, 2.0])
def test_a_steep_wall_is_averaged_like_adaptive_quadrature(temperature):
    slit = geometries.slit(4.3)
    factors = np.exp(-boltzmann_average(slit, (7, 0.5, 0.5), (14, 1, 1), temperature) / temperature)
    expected = [
        2 * integrate.quad(lambda x: np.exp(-slit(x, 0, 0) / temperature), left, left + 0.5)[0]
        for left in np.arange(14) / 2
    ]
    np.testing.assert_allclose(factors.ravel(), expected, rtol=6e-3, atol=1e-5)


def test_hard_walls_leave_the_right_volume():
    sphere = Potential((5, 5, 5), (Term(Distance((0.3, 2, 4.9)), Hard(), 1.3),))
    energy = boltzmann_average(sphere, sphere.lengths, (10, 10, 10), 1.0)
    assert np.isinf(energy).any()
    assert 125 - np.exp(-energy).sum() / 8 == pytest.approx(4 / 3 * np.pi * 1.3**3, rel=3e-3)
    plane = boltzmann_average(
        lambda x, y, z: np.where(z < 0.37, np.inf, 0), (1, 1, 1), (1, 1, 1), 1
    )
    assert np.exp(-plane.item()) == pytest.approx(0.63, abs=0.003)


def test_a_singular_point_on_the_grid_is_harmless_but_nan_is_not():
    def solute(x, y, z):
        square = x * x + y * y + z * z
        return 4 * (square**-6 - square**-3)

    assert np.isfinite(boltzmann_average(solute, (2, 2, 2), (4, 4, 4), 1.0)).all()
    with pytest.raises(ValueError, match="NaN"):
        boltzmann_average(lambda x, y, z: np.sqrt(x - 1), (2, 2, 2), (4, 4, 4), 1.0)


def test_rounding_error_adds_no_voxel():
    assert grid_shape((0.1 * 3, 8.01, 0.01), 0.1) == (3, 81, 1)


@pytest.mark.parametrize("symmetry", ["none", "planar", "axial", "cubic"])
def test_random_potentials_repeat_are_periodic_and_survive_json(symmetry):
    systems = random_systems(12, seed=7, symmetry=symmetry)
    assert systems[:3] == random_systems(3, seed=7, symmetry=symmetry)
    for system in systems:
        potential = system.potential
        assert Potential.from_json(potential.to_json()) == potential
        shifted = POINTS + np.c_[list(potential.lengths)] * [[1], [-2], [3]]
        np.testing.assert_allclose(potential(*shifted), potential(*POINTS), rtol=1e-7, atol=1e-9)


def test_found_symmetries_leave_the_voxel_values_alone():
    for potential, count in [(geometries.gyroid(8), 24), (geometries.colloids(3, 8), 16)]:
        operations = find_symmetries([potential], (8, 8, 8))
        values = potential(*np.indices((8, 8, 8)) + 0.5)
        assert len(operations) >= count
        np.testing.assert_allclose(symmetrise(values, operations), values, atol=1e-9)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[1, 2]",
        '{"lengths": [8, 8]}',
        '{"lengths": [8, 8, 8], "terms": [3]}',
        '{"lengths": [8, 8, 8], "terms": [{"profile": {"kind": "Cone"}}]}',
        geometries.gyroid().to_json().replace("0.35", "0"),
        geometries.gyroid().to_json().replace("0.35", "NaN"),
        geometries.gyroid().to_json().replace("0.35", '"wide"'),
    ],
)
def test_bad_json_is_refused(text):
    with pytest.raises(ValueError, match="not the JSON of a potential"):
        Potential.from_json(text)
