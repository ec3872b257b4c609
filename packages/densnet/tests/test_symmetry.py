"""Properties that hold by construction, whatever the weights."""

import ase
import numpy as np
import pytest
import torch
from ase.units import Bohr
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import densnet
import gto_basis

POINTS = np.random.default_rng(0).normal(size=(200, 3)) * 1.5


@pytest.mark.parametrize("mirror", [1, -1])
@pytest.mark.parametrize("seed", range(3))
def test_rotation_reflection_translation_and_permutation(precise, ethanol, seed, mirror):
    random, atoms = np.random.default_rng(seed), ethanol(seed)
    turn = mirror * Rotation.random(rng=random).as_matrix()
    shift, order = 10 * random.normal(size=3), random.permutation(9)
    moved = ase.Atoms(atoms.numbers[order], atoms.positions[order] @ turn + shift)
    before, after = precise.predict(atoms), precise.predict(moved)
    assert after.energy == pytest.approx(before.energy, abs=1e-9)
    assert_allclose(after.forces, before.forces[order] @ turn, atol=1e-9)
    assert_allclose(after.dipole, before.dipole @ turn, atol=1e-9)
    assert_allclose(after.density(POINTS @ turn + shift), before.density(POINTS), atol=1e-8)


@pytest.fixture(params=[1, 3])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    assert torch.get_num_threads() == request.param
    torch.set_num_threads(before)


def test_batching_changes_nothing(precise, ethanol, threads):
    triple = ethanol(1) + ethanol(2, (20, 0, 0)) + ethanol(3, (0, 20, 0))
    molecules = [ethanol(0), triple, *(ethanol(seed) for seed in range(70))]
    together = precise.predict(molecules)
    assert len(together) == len(molecules) and precise.predict([]) == []
    for index in (0, 1, 2, 30, 60, -1):
        alone = precise.predict(molecules[index])
        assert together[index].energy == pytest.approx(alone.energy, abs=1e-9)
        assert_allclose(together[index].forces, alone.forces, atol=1e-10)
        assert_allclose(together[index].dipole, alone.dipole, atol=1e-10)


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("distance", [25, 5000])
def test_far_apart_fragments_add(model, ethanol, count, distance):
    fragments = [ethanol(n, (distance * n, 0, 0)) for n in range(count)]
    parts, whole = model.predict(fragments), model.predict(sum(fragments, ase.Atoms()))
    assert whole.energy == pytest.approx(sum(part.energy for part in parts), abs=1e-5)
    assert_allclose(whole.forces, np.vstack([part.forces for part in parts]), atol=5e-5)
    assert_allclose(whole.dipole, sum(part.dipole for part in parts), atol=1e-5)
    assert_allclose(whole.density(POINTS), parts[0].density(POINTS), atol=1e-5, rtol=1e-4)


def test_forces_are_finite_differences(precise, ethanol):
    atoms, step = ethanol(), 1e-5
    moves = step * np.eye(27).reshape(27, 9, 3)
    plus, minus = (
        np.array([p.energy for p in precise.predict([ase.Atoms(atoms.numbers, x) for x in xs])])
        for xs in (atoms.positions + moves, atoms.positions - moves)
    )
    assert_allclose(precise.predict(atoms).forces.ravel(), (minus - plus) / (2 * step), atol=1e-6)


def test_the_density_has_the_right_charge_and_the_stated_dipole(precise, ethanol):
    atoms = ethanol()
    grid = gto_basis.becke_quadrature(atoms.numbers, torch.tensor(atoms.positions / Bohr), 4)
    points, found = grid.points.numpy() * Bohr, precise.predict(atoms)
    electrons = grid.weights.numpy() * Bohr**3 * found.density(points)
    assert electrons.min() >= 0
    assert electrons.sum() == pytest.approx(26, abs=1e-3)
    assert_allclose(atoms.numbers @ atoms.positions - electrons @ points, found.dipole, atol=2e-3)
    assert found.density([[100.0, 0, 0]]) == 0


@pytest.mark.parametrize("edge", [1.55 * 0.62, 5.0])  # where a bond site fades, and the cutoff
def test_nothing_jumps_when_an_edge_appears(device, edge):
    model = densnet.load("ethanol", device=device, dtype=torch.float64, extrapolate=True)
    inside, outside = model.predict(
        [ase.Atoms("H2O", [[0, 0, 0], [edge + d, 0, 0], [-0.4, 0.9, 0]]) for d in (-1e-7, 1e-7)]
    )
    assert inside.energy == pytest.approx(outside.energy, abs=1e-5)
    assert_allclose(inside.forces, outside.forces, atol=1e-4)
    assert_allclose(inside.density(POINTS), outside.density(POINTS), atol=1e-4, rtol=1e-4)


def test_the_energy_sees_elements_only_through_the_density(ethanol):
    model = densnet.load("ethanol", dtype=torch.float64, extrapolate=True)
    model.network.density.atom_head.weight.zero_()
    atoms = ethanol()
    swapped = ase.Atoms(atoms.numbers[::-1], atoms.positions)
    assert_allclose(model.predict(swapped).forces, model.predict(atoms).forces, atol=1e-12)


def test_every_tensor_is_made_on_the_models_device(ethanol):
    with torch.device("meta"):
        model = densnet.load("ethanol")
        density = model.predict(ethanol()).density(POINTS)
        run = densnet.simulate(model, ethanol(), steps=2, replicas=2, warm_up=2)
    assert np.isfinite(density).all() and np.isfinite(run.dipole).all()
