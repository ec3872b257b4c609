import numpy as np
import pytest
import xarray as xr
from scipy import integrate

import sim_data
from sim_data import Fluid, FluidSystem, Mie, SampleRejected, sample_field
from sim_data.cli import main
from sim_data.fields import geometries, pairs, sampler
from sim_data.fields.potentials import Distance, Gaussian, Hard, Potential, Term, TwelveSix

pytest.importorskip("numba")

EMPTY = Potential((5.5, 5.5, 5.5))
PLANE = Distance((1.0, 0, 0), "x")
WELL = Potential((5.0, 5.0, 5.0), (Term(PLANE, Gaussian(-2.0, 0.6)),))


def test_one_particle_follows_boltzmann_beside_a_hard_wall():
    potential = Potential(
        (5, 5, 5), (Term(PLANE, Hard(), 0.6), Term(PLANE, Gaussian(-2, 0.5), 1.0))
    )
    field = sample_field(FluidSystem(potential, (20, 1, 1), 1.3, particles=1), 1_500_000)
    factor = np.exp(-field.potential / 1.3)
    assert (field.density[factor == 0] == 0).all()
    np.testing.assert_allclose(125 * field.density, factor / factor.mean(), rtol=0.08)


def test_a_dilute_gas_follows_the_second_virial_coefficient():
    temperature, activity = 1.2, 0.01
    r = np.linspace(1e-3, 2.5, 2000)
    b2 = integrate.trapezoid(-2 * np.pi * r**2 * np.expm1(-TwelveSix()(r, np) / temperature), r)
    mu = temperature * np.log(activity)
    field = sample_field(
        FluidSystem(Potential((9, 9, 9)), (1, 1, 1), temperature, None, mu), 400_000
    )
    assert np.log(field.density.item() / activity) == pytest.approx(
        -2 * b2 * field.density.item(), abs=0.012
    )


@pytest.mark.parametrize(("temperature", "density"), [(1.5, 0.5), (1.0, 0.7)])
def test_the_published_equation_of_state(temperature, density, reference_data):
    table = np.genfromtxt(reference_data / "ljts/equation_of_state.csv", delimiter=",", names=True)
    (row,) = table[(table["temperature"] == temperature) & (table["density"] == density)]
    mu = row["residual_chemical_potential"] + temperature * np.log(density)
    field = sample_field(FluidSystem(EMPTY, (1, 1, 1), temperature, None, mu), 50_000)
    assert field.density.item() == pytest.approx(density, abs=0.008)


RADII = np.linspace(0.8, 2.2, 40)
MORSE = sim_data.Table(RADII, np.exp(-12 * (RADII - 1.1)) - 2 * np.exp(-6 * (RADII - 1.1)))
THREE_SPECIES = Fluid(Mie(), MORSE, Mie(9, 6, 0.7), Mie.wca(sigma=0.9), Mie(15, sigma=1.1), MORSE)


@pytest.mark.parametrize(
    ("seed", "fluid"),
    [*((seed, Fluid(Mie())) for seed in range(4)), (0, Fluid(MORSE)), (1, THREE_SPECIES)],
)
def test_compiled_forces_equal_those_of_openmm(seed, fluid):
    """One tiny step from rest, at zero temperature, shows the force as a velocity."""
    pytest.importorskip("openmm")
    from sim_data.fields.engines import moves
    from sim_data.fields.engines.openmm_particles import OpenMMParticles

    system = sim_data.random_systems(4, canonical=True, hard_walls=False)[seed]
    if fluid != system.fluid:
        wells = [(Term(PLANE, Gaussian(1.0 - 2 * n, 0.6)),) for n in range(fluid.species)]
        potentials = tuple(Potential((6, 6, 6), terms) for terms in wells)
        system = FluidSystem(potentials, (1, 1, 1), 1.5, None, (0,) * fluid.species, fluid=fluid)
    box = OpenMMParticles(system, np.random.default_rng(seed), "Reference")
    for mu, most in ((3.0, 120), (-4.0, 120), (3.0, 125)):  # slots change their species
        box.exchange([mu] * fluid.species, 5000, most)
        box.advance(10)
    assert box.counts.all()
    expected = box.dynamics.read("Forces")[: box.count]
    velocity = np.zeros_like(box.velocity)
    moves.langevin(
        box.box,
        box.position,
        velocity,
        box.species,
        box.count,
        0.0,
        1e-6,
        1,
        np.zeros((1, 1, 1, 1)),
        box.rng,
    )
    np.testing.assert_allclose(velocity[:, : box.count].T / 1e-6, expected, rtol=2e-3, atol=0.01)


@pytest.mark.parametrize("loading", [{"particles": 40}, {"chemical_potential": -3.2}])
def test_both_engines_give_the_same_field(loading, device):
    library, platform = pytest.importorskip("openmm"), {"cpu": "Reference", "cuda": "CUDA"}[device]
    if device == "cuda" and not any("MMCUDA" in name for name in library.pluginLoadedLibNames):
        pytest.skip("OpenMM lacks its cuda12 or cuda13 extra")
    system = FluidSystem(WELL, (10, 1, 1), 1.6, **loading)
    compiled = sample_field(system, 60_000)
    openmm = sample_field(system, 8000, engine="openmm", platform=platform)
    assert np.ptp(compiled.density) > 0.2
    np.testing.assert_allclose(openmm.density, compiled.density, atol=0.04)


TORCH_CASES = {
    "fixed N": FluidSystem(WELL, (10, 1, 1), 1.6, 24),
    "a hard wall": FluidSystem(
        Potential((5, 5, 5), (Term(PLANE, Hard(), 1.2),)), (10, 1, 1), 2.0, None, -4.0
    ),
    "a mixture": FluidSystem(
        (WELL, Potential((5.0, 5.0, 5.0))),
        (10, 1, 1),
        2.0,
        None,
        (-6.5, -5.5),
        False,
        Fluid(Mie(), Mie(sigma=0.9, epsilon=0.6)),
    ),
}


@pytest.mark.parametrize("case", TORCH_CASES)
def test_copies_on_a_device_give_the_field_of_one_long_run(case, device, monkeypatch):
    monkeypatch.setattr(sampler, "_EACH_COPY", 400)
    monkeypatch.setattr(sampler, "_FORGETTING", 400)
    one = sample_field(TORCH_CASES[case], 200_000)
    steps = 192_000 if case == "fixed N" else 38_400  # without exchanges, the density mixes slowly
    many = sample_field(TORCH_CASES[case], steps, engine="torch", device=device)
    np.testing.assert_allclose(many.density, one.density, rtol=0.1, atol=0.01)
    assert many.density.mean() == pytest.approx(one.density.mean(), rel=0.03)
    np.testing.assert_allclose(many.particle_variance, one.particle_variance, rtol=0.25)


def test_the_torch_engine_gives_each_of_three_species_its_own_forces(device):
    from sim_data.fields.engines.particles import Particles
    from sim_data.fields.engines.replicas import Replicas

    fluid = Fluid(*(Mie(sigma=1 - n / 40, epsilon=1 - n / 8) for n in range(6)))
    wells = [Potential((5, 5, 5), (Term(PLANE, Gaussian(-1.0 - n, 0.6)),)) for n in range(3)]
    system = FluidSystem(tuple(wells), (1, 1, 1), 2.0, None, (-5.0,) * 3, fluid=fluid)
    box = Particles(system, np.random.default_rng(0))
    box.exchange(system.chemical_potential, 2000)
    copies = Replicas(box, 1, 0, device)
    outer, inner = copies._forces(copies.position, copies.species, copies.present)
    force = (outer + inner)[:, 0, : box.count].numpy(force=True)
    start, species = copies.position[:, 0, : box.count].numpy(force=True), box.species[: box.count]

    def energy(position):
        total = sum(wells[n](*point) for n, point in zip(species, position.T, strict=True))
        for i, j in zip(*np.triu_indices(box.count, 1), strict=True):
            distance = np.linalg.norm((position[:, i] - position[:, j] + 2.5) % 5 - 2.5)
            total += fluid.pairs[fluid.pair_index[species[i], species[j]]](np.array(distance))
        return total

    assert set(species) == {0, 1, 2}
    size = float(np.linalg.norm(force))
    for step in 1e-5 * np.random.default_rng(1).normal(size=(3, *start.shape)):
        work = (energy(start - step) - energy(start + step)) / 2
        assert (force * step).sum() == pytest.approx(work, abs=2e-8 * size)


def test_a_dense_short_ranged_fluid_has_the_pressure_of_its_hard_spheres():
    """No pair may slip past the neighbour list into the other's core."""
    pair = Mie.wca()
    state = sim_data.sample_state(
        FluidSystem(EMPTY, (1, 1, 1), 1.5, 110, fluid=Fluid(pair)), 20_000
    )
    packing = np.pi / 6 * state["density"] * (pairs.diameter(pair, 1.5) / 0.975) ** 3
    carnahan_starling = (1 + packing + packing**2 - packing**3) / (1 - packing) ** 3
    assert state["pressure"] == pytest.approx(1.5 * state["density"] * carnahan_starling, rel=0.04)


def test_a_crystal_and_an_overfull_pore_are_rejected():
    with pytest.raises(SampleRejected, match="hardly move"):
        sample_field(FluidSystem(Potential((5, 5, 5)), (1, 1, 1), 0.3, particles=108), 1000)
    cage = Potential((5, 5, 5), (Term(Distance((2, 2, 2)), Hard(), 0.7, -1),))
    with pytest.raises(SampleRejected, match="particles fit"):
        sample_field(FluidSystem(cage, (1, 1, 1), 1.0, particles=60), 1000)


def test_a_box_that_overflows_is_rejected():
    soft = Fluid(sim_data.Table(RADII, 25 * np.exp(-15 * (RADII - 0.8))))
    with pytest.raises(SampleRejected, match="reached its limit"):
        sample_field(FluidSystem(EMPTY, (1, 1, 1), 1.0, None, 1e4, fluid=soft), 1000)


def test_the_command_writes_a_shard_that_xarray_opens(tmp_path, capsys):
    (tmp_path / "well.json").write_text(WELL.to_json())
    output = tmp_path / "fields.zarr"
    command = ["fields", str(output), "--potential", str(tmp_path / "well.json"), "--workers", "1"]
    command += [
        "--temperature",
        "1.5",
        "--particles",
        "30",
        "--chemical-potential",
        "-4",
        "--steps",
        "2000",
    ]
    assert main(command) == 0
    shard = xr.open_zarr(output, chunks=None)
    assert shard.density.dims == ("sample", "half", "species", "x", "y", "z")
    assert shard.density.shape == (2, 2, 1, 20, 20, 20)
    assert all("units" in shard[name].attrs for name in shard.data_vars)
    assert {"numba", "numpy", "sim-data"} <= set(shard.attrs["programs"])
    np.testing.assert_array_equal(shard.chemical_potential, [[np.nan], [-4]])
    assert Potential.from_json(shard.definition.values[0, 0]) == WELL

    system = FluidSystem(WELL, (20, 20, 20), 1.5, particles=30)
    again = sample_field(system, 2000, seed=int(shard.seed[0]))
    np.testing.assert_allclose(shard.density[0, :, 0], again.halves, rtol=1e-3)
    assert again.density.mean() * 125 == pytest.approx(30)

    assert main(command) == 0
    assert main([*command, "--seed", "1"]) == 1
    assert "holds other work" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--temperature nan", "temperatures must be positive"),
        ("--count 0", "count must be"),
        ("--steps 5", "at least 1000"),
        ("--particles 5", "need --potential"),
        ("--platform CPU", "only be chosen for the openmm"),
        ("--potential missing.json --temperature 1 --particles 5", "missing.json"),
    ],
)
def test_the_command_names_bad_input(options, message, tmp_path, capsys):
    assert main(["fields", str(tmp_path / "out.zarr"), *options.split()]) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((EMPTY, (4, 4, 4), 1.0), "exactly one"),
        ((EMPTY, (4, 4, 4), 1.0, 5, -3.0), "exactly one"),
        ((EMPTY, (4, 4, 4), 1.0, 500), "do not fit"),
        ((EMPTY, (4, 4, 4), 1.0, None, np.nan), "finite"),
        ((geometries.gyroid(4), (4, 4, 4), 1.0, 5), "twice the cutoff"),
        ((geometries.gyroid(400), (4, 4, 4), 1.0, 5), "past the limit"),
    ],
)
def test_impossible_systems_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        FluidSystem(*arguments)
