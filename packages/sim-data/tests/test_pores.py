"""The Monte Carlo sampler for pores, against exact results, the dynamics and OpenMM."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate

import sim_data
from sim_data import Fluid, Framework, Mie, PoreSystem, SampleRejected, Tabulated, sample_pore
from sim_data.fields import LENNARD_JONES, MonteCarlo, Potential, cell_widths
from sim_data.fields.pores.solids import shared_rotations

pytest.importorskip("numba")

CELL = np.array([[2.9, 0.2, -0.3], [1.9, 2.8, 0.1], [-0.8, 1.0, 2.9]])
HALF = np.array([[0.1, 0.05, 0.2], [0.3, 0.1, -0.05], [0.05, 0.4, 0.1]])
INVERSION = [np.eye(3), -np.eye(3)]
OBLIQUE = Framework(CELL, [*HALF, *-HALF], [1, 0.8, 0.9] * 2, [1, 1.5, 0.7] * 2, 3.0, INVERSION)
SMALLER = Framework(CELL, HALF, 0.8, 1.2, 2.5)
MIXTURE = Fluid(Mie(), Mie(10, 6, 0.6, 0.95), Mie(14, 7, 0.8, 0.85))
RADII = np.linspace(0.8, 2.2, 40)
MORSE = Fluid(sim_data.Table(RADII, np.exp(-12 * (RADII - 1.1)) - 2 * np.exp(-6 * (RADII - 1.1))))
BULK = Tabulated(5 * np.eye(3), np.zeros((1, 1, 1)))


def centres(shape):
    return (np.indices(shape).reshape(3, -1).T + 0.5) / shape


def image_sum(solid, fractions):
    """A framework's potential, summed directly over its atoms and their periodic images."""
    reach = np.ceil(solid.cutoff / cell_widths(solid.cell) + 0.5).astype(int)
    shifts = np.array(list(itertools.product(*(range(-n, n + 1) for n in reach)))) @ solid.cell
    total = np.zeros(len(fractions))
    for atom, sigma, epsilon in zip(solid.fractions, solid.sigmas, solid.epsilons, strict=True):
        offsets = ((fractions - atom + 0.5) % 1 - 0.5) @ solid.cell
        squares = (offsets**2).sum(1)[:, None] + 2 * offsets @ shifts.T + (shifts**2).sum(1)
        sixth = (sigma**2 / squares.clip(0.1, solid.cutoff**2)) ** 3
        last = (sigma / solid.cutoff) ** 6
        total += 4 * epsilon * (sixth**2 - sixth - last**2 + last).sum(axis=1)
    return total


def settled(solids, temperature, mu, fluid=LENNARD_JONES, moves=20_000):
    chain = MonteCarlo(solids, temperature, fluid)
    chain.settle(mu, moves)
    return chain


def odds(run, counts):
    """How much more often the box holds these ``counts`` than nothing."""
    return (run.counts == counts).all(axis=1).sum() / (run.counts == 0).all(axis=1).sum()


@pytest.mark.parametrize(
    "solid",
    [
        OBLIQUE,
        replace(OBLIQUE, cutoff=1.12),
        Framework([[0.4, 0, 0], [0, 3, 0], [0.1, 1, 3]], [[0.3, -1.2, 2.5]], 1, 0.3),
        Framework([[3, 0, 0], [7, 3, 0], [-5, 4, 3]], HALF, 1, 1, 2.5),
    ],
    ids=["oblique", "repulsive", "thin", "skewed"],
)
def test_a_frameworks_table_is_the_sum_over_its_images(solid):
    shape = tuple(np.ceil(np.linalg.norm(solid.cell, axis=1) / 0.11).astype(int))
    chosen = np.random.default_rng(0).integers(np.prod(shape), size=500)
    expected, found = image_sum(solid, centres(shape)[chosen]), solid.energies(shape).flat[chosen]
    assert (expected < 20).sum() > 100
    np.testing.assert_allclose(found[expected < 20], expected[expected < 20], atol=0.02)
    assert (found[expected > 20] > 19.9).all()


def test_each_species_has_its_exact_henry_constant():
    """At any activity z, one particle is z * integral(exp(-V / T)) times as likely as none."""
    temperature, shape = 0.9, (18, 18, 18)
    solids = OBLIQUE, Tabulated(CELL, SMALLER.energies((36, 40, 38)))
    factors = [np.exp(-image_sum(s, centres(shape)) / temperature) for s in (OBLIQUE, SMALLER)]
    chain = MonteCarlo(solids, temperature, MIXTURE)
    integrals = np.mean(factors, axis=1) * chain.cell_volume * chain.cells
    chain.settle(temperature * np.log([0.5, 0.3] / integrals), 20_000)
    run = chain.run(4_000_000)
    assert [odds(run, [1, 0]), odds(run, [0, 1])] == pytest.approx([0.5, 0.3], rel=0.02)


def test_a_dilute_gas_follows_boltzmann_in_every_voxel():
    factors = np.exp(-image_sum(OBLIQUE, centres((24, 24, 24))) / 2).reshape(4, 6, 4, 6, 4, 6)
    expected = factors.mean(axis=(1, 3, 5))
    density = settled([OBLIQUE], 2.0, -14.0).run(6_000_000, (4, 4, 4)).density[0]
    np.testing.assert_allclose(density * np.exp(7), expected, rtol=0.06, atol=0.15)


def test_two_particles_follow_their_second_virial_coefficient():
    fluid = Fluid(Mie(epsilon=1.6), Mie.wca(sigma=1.2), MORSE.pairs[0])
    r, activity = np.linspace(0, 2.5, 2000), 0.6 / 125
    run = settled([BULK] * 2, 0.8, [0.8 * np.log(activity)] * 2, fluid).run(6_000_000)
    for pair, counts, ways in zip(fluid.pairs, ([2, 0], [1, 1], [0, 2]), (2, 1, 2), strict=True):
        mayer = integrate.trapezoid(4 * np.pi * r**2 * np.expm1(-pair(r) / 0.8), r)
        expected = activity**2 * 125 * (125 + mayer) / ways
        assert odds(run, counts) == pytest.approx(expected, rel=0.025)


@pytest.mark.parametrize(("filling", "offset"), [(0.25, 0), (0.9, 0), (0.25, 5000)])
def test_a_hard_cavity_for_one_particle_follows_langmuir(filling, offset):
    values = np.full((50, 50, 50), np.inf)
    values[-1:, :3, 20:23] = values[:2, :3, 20:23] = offset  # across a face of the cell
    cavity = Tabulated([[5.2, 0, 0], [1, 5, 0], [0, 0, 5]], values)
    mu = offset + 1.5 * np.log(filling / (1 - filling) / (27 * 130 / values.size))
    run = settled([cavity], 1.5, mu).run(1_000_000, values.shape)
    assert run.counts.max() == 1 and run.particles[0] == pytest.approx(filling, abs=0.01)
    inside = run.density[0][values < np.inf]
    assert inside.sum() == pytest.approx(run.density.sum())
    np.testing.assert_allclose(inside, inside.mean(), rtol=0.15)


def test_tables_of_different_shapes_may_be_constant_along_an_axis():
    wave, slit = np.cos(2 * np.pi * (np.arange(30) + 0.5) / 30), np.repeat([0, np.inf], [1, 3])
    solids = [Tabulated(CELL, wave[:, None, None]), Tabulated(CELL, slit[None, None])]
    run = settled(solids, 1.0, [-7, -6], MIXTURE).run(3_000_000, (1, 1, 4))
    volume = run.cells * np.linalg.det(CELL)
    expected = np.exp([-7, -6]) * volume * [np.i0(1), 1 / 4]
    assert [odds(run, [1, 0]), odds(run, [0, 1])] == pytest.approx(expected, rel=0.03)
    assert not run.density[1, 0, 0, 1:].any()


@pytest.mark.parametrize(("fluid", "mu"), [(LENNARD_JONES, -2.0), (Fluid(Mie.wca()), 2.0)])
def test_a_framework_with_no_atoms_holds_the_bulk_fluid_of_the_dynamics(fluid, mu):
    box = sim_data.FluidSystem(Potential((5.5,) * 3), (1, 1, 1), 1.5, None, mu, fluid=fluid)
    system = PoreSystem(Framework(CELL / 10, [], 1, 1), (1, 1, 1), 1.5, mu, fluid)
    expected = sim_data.sample_field(box, 40_000).density.item()
    assert sample_pore(system, 2_000_000).density.item() == pytest.approx(expected, rel=0.015)


CASES = {
    "Lennard-Jones": PoreSystem(OBLIQUE, (2, 2, 2), 1.8, -5.5),
    "a table of pairs": PoreSystem(
        Tabulated(CELL, OBLIQUE.energies((40, 46, 42))), (2, 2, 2), 1.8, -5.5, MORSE
    ),
    "a mixture": PoreSystem((OBLIQUE, SMALLER), (2, 2, 2), 1.8, (-6.5, -8.0), MIXTURE),
}


@pytest.fixture
def platform():
    """OpenMM's CPU platform on one thread, so that a seed's run does not depend on the cores."""
    cpu = pytest.importorskip("openmm").Platform.getPlatformByName("CPU")
    threads = cpu.getPropertyDefaultValue("Threads")
    cpu.setPropertyDefaultValue("Threads", "1")
    yield "CPU"
    cpu.setPropertyDefaultValue("Threads", threads)


def direct_sum(chain, fluid):
    """The energy of a chain in one of the `CASES`, and the number of pairs within the cutoff."""
    position, species, _ = (each[..., : chain.count] for each in chain._particles)
    fractions = position.T / 2**32
    total = sum(
        image_sum(solid, fractions[species == n] * chain.box.repeats).sum()
        for n, solid in enumerate((OBLIQUE, SMALLER))
    )
    i, j = np.triu_indices(chain.count, 1)
    r = np.linalg.norm(((fractions[i] - fractions[j] + 0.5) % 1 - 0.5) @ chain.vectors, axis=1)
    pairs = fluid.pair_index[species[i], species[j]]
    total += sum(u(r[pairs == n]).sum() for n, u in enumerate(fluid.pairs))
    return total, (r < fluid.cutoff).sum()


@pytest.mark.parametrize("case", CASES)
def test_the_running_energy_is_that_of_a_direct_sum(case):
    system = CASES[case]
    chain = settled(system.solids, 1.8, system.chemical_potential, system.fluid, 100_000)
    assert chain.count > 20
    assert chain.energy == pytest.approx(direct_sum(chain, system.fluid)[0], rel=1e-3)


@pytest.mark.parametrize("case", CASES)
def test_openmm_has_the_energy_of_a_direct_sum(case, platform):
    from sim_data.fields.pores.openmm_chain import OpenMMChain

    system = CASES[case]
    chain = OpenMMChain(system, 0, platform)
    chain.settle(system.chemical_potential, 320)
    expected, pairs = direct_sum(chain, system.fluid)
    energy = chain.dynamics.context.getState(energy=True).getPotentialEnergy()
    shift = 4 * (2.5**-12 - 2.5**-6) * (system.fluid == LENNARD_JONES)  # which OpenMM leaves out
    found = energy / energy.unit - pairs * shift
    assert chain.count > 20 and found == pytest.approx(expected, rel=2e-3)
    assert found == pytest.approx(chain.energy, abs=0.005)


@pytest.mark.parametrize("case", CASES)
def test_openmm_gives_the_field_of_monte_carlo(case, platform):
    expected = sample_pore(CASES[case], 1_000_000)
    found = sample_pore(CASES[case], 4800, engine="openmm", platform=platform)
    np.testing.assert_allclose(found.particles, expected.particles, atol=0.15)
    error = np.linalg.norm(found.density - expected.density)
    contrast = expected.density - expected.density.mean(axis=(1, 2, 3), keepdims=True)
    assert error < 0.5 * np.linalg.norm(contrast)


def test_openmm_takes_flat_tables_and_hidden_walls_but_no_hard_ones():
    pytest.importorskip("openmm")
    x = np.linspace(-1, 1, 60)[:, None, None]
    values = np.where(abs(x) < 0.9, 200 * x**4, np.inf)
    system = PoreSystem(Tabulated(5 * np.eye(3), values), (1, 1, 1), 2.0, -4.0)
    found = sample_pore(system, 4000, engine="openmm", platform="Reference")
    assert found.particles == pytest.approx(sample_pore(system, 400_000).particles, rel=0.1)
    slit = replace(system, solid=Tabulated(5 * np.eye(3), np.where(values < 1, 0, np.inf)))
    with pytest.raises(ValueError, match="hard walls"):
        sample_pore(slit, engine="openmm")


def test_the_platform_that_misses_pairs_in_an_oblique_box_is_refused():
    pytest.importorskip("openmm")
    with pytest.raises(ValueError, match="choose the CPU platform"):
        sample_pore(CASES["Lennard-Jones"], engine="openmm", platform="Reference")


def test_only_rotations_that_every_species_has_are_used():
    mirrors = np.diag([-1, 1, 1]), np.diag([1, -1, 1])
    solids = [
        Framework(5 * np.eye(3), [atom], 1.5, 1, rotations=[mirror])  # neither list is a group
        for atom, mirror in zip(([0, 0.25, 0], [0.25, 0, 0]), mirrors, strict=True)
    ]
    np.testing.assert_array_equal(shared_rotations(solids), [np.eye(3)])
    density = settled(solids, 1.0, [-4, -4], MIXTURE).run(200_000, (10, 10, 10)).density
    assert density[0, 0, 2, 0] == density[1, 2, 0, 0] == 0 < density[1, 7, 0, 0]


def test_a_box_that_overflows_is_rejected():
    soft = Fluid(sim_data.Table(RADII, 25 * np.exp(-15 * (RADII - 0.8))))
    with pytest.raises(SampleRejected, match="reached its limit"):
        settled([BULK], 1.0, 1e4, soft)


STEP = np.repeat([0, 1000], 10)[:, None, None]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MonteCarlo([BULK], 1.0, MIXTURE), "each of the 2 species"),
        (lambda: MonteCarlo([BULK, OBLIQUE], 1.0, MIXTURE), "in one cell"),
        (lambda: MonteCarlo([BULK], 0.0), "temperature"),
        (lambda: MonteCarlo([BULK], 1.0).run(1000), "before `run`"),
        (lambda: settled([BULK], 1.0, np.nan), "finite chemical potential"),
        (lambda: settled([BULK], 1.0, -5).run(1000, (0, 1, 1)), "three counts"),
        (lambda: MonteCarlo([Tabulated(CELL, STEP)], 1.0), "jumps too abruptly along x"),
        (lambda: MonteCarlo([Framework(CELL / 1e7, [], 1, 1)], 1.0), "at least 0.01 wide"),
        (lambda: MonteCarlo([Framework(CELL * 20, [], 1, 1)], 1.0), "past the limit"),
        (lambda: MonteCarlo([Framework(np.diag([900, 5, 9]) + 4, [], 1, 1)], 1.0), "the limit"),
        (lambda: Framework(CELL / 2000, HALF, 1, 1, 20).energies((2, 2, 2)), "too many atoms"),
        (lambda: OBLIQUE.energies((1000, 1000, 1000)), "three counts"),
        (lambda: Framework(CELL[[0, 1, 1]], HALF, 1, 1), "no volume"),
        (lambda: replace(SMALLER, rotations=INVERSION), "onto itself"),
        (lambda: replace(OBLIQUE, rotations=[1.4 * np.eye(3)]), "whole numbers"),
        (lambda: Tabulated(CELL, np.full((2, 2, 2), np.inf)), "some finite values"),
        (lambda: sample_pore(CASES["a mixture"], engine="torch"), "numba or openmm"),
    ],
)
def test_what_cannot_be_simulated_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
