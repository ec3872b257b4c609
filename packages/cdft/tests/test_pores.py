import itertools
from pathlib import Path

import ase
import numpy as np
import pytest
from ase import units
from ase.build import bulk
from ase.io.cube import read_cube_data

import cdft
from cdft.cli import main
from cdft.pores.cells import rectangular
from cdft.pores.parameters import read_parameters
from cdft.pores.solid import Solid

SLIT = Path(__file__).parents[3] / "examples" / "graphite-slit.cif"
CARBON = {"C": (3.4, 28.0)}


def direct_sum(solid, gas, points):
    cell, total = solid.atoms.cell.lengths(), 0.0
    images = np.array(list(itertools.product(range(-6, 7), repeat=3))) * cell
    for atom in solid.atoms:
        sigma, epsilon = solid.parameters[atom.symbol]
        r = np.linalg.norm(points[:, None] - atom.position - images, axis=2)
        sixth = ((sigma + gas.sigma) / 2 / np.append(r, [[12]] * len(r), 1).clip(max=12)) ** 6
        energy = 4 * np.sqrt(epsilon * gas.epsilon) * sixth * (sixth - 1)
        total = total + (energy - energy[:, -1:]).sum(axis=1)
    return total


@pytest.mark.parametrize("seed", range(3))
def test_the_solid_potential_is_the_sum_over_all_images(seed):
    rng, gas = np.random.default_rng(seed), cdft.GASES["Kr"]
    cell = rng.uniform([2.5, 5, 15], [4, 9, 20])
    atoms = ase.Atoms("CO2", scaled_positions=rng.random((3, 3)) * [1, 1, 0.3], cell=cell)
    solid, shape = Solid(atoms, CARBON | {"O": (3.0, 60.0)}), np.ceil(cell / 0.45).astype(int) * 2
    picks = rng.integers(shape, size=(200, 3))
    exact = direct_sum(solid, gas, (picks + 0.5) / shape * cell)
    found = gas.epsilon * solid.framework(gas).energies(shape)[*picks.T]
    np.testing.assert_allclose(found[exact < 3000], exact[exact < 3000], atol=0.5, rtol=1e-4)


@pytest.mark.parametrize("lattice", ["fcc", "bcc", "hcp"])
def test_an_oblique_cell_becomes_the_same_crystal_in_a_box(lattice):
    atoms = bulk("Cu", lattice, a=3.0)
    atoms.rotate(37, (1, 2, 3), rotate_cell=True)
    box = rectangular(atoms)
    assert box.cell.orthorhombic and len(box) <= 4
    assert box.get_volume() / len(box) == pytest.approx(atoms.get_volume() / len(atoms))
    nearest = [
        np.sort(each.repeat(5).get_distances(0, range(99), mic=True))[1] for each in (atoms, box)
    ]
    assert nearest[0] == pytest.approx(nearest[1])


def test_the_gases_have_their_measured_critical_points():
    measured = {"Ar": 150.7, "Kr": 209.5, "Xe": 289.7, "CH4": 190.6}
    densities = {"Ar": 13.41, "Kr": 10.85, "Xe": 8.40, "CH4": 10.14}  # mol/l
    for name in measured:
        gas = cdft.GASES[name]
        assert 1.086 * gas.epsilon == pytest.approx(measured[name], rel=0.01)
        assert 0.319 * 1e27 / units.mol / gas.sigma**3 == pytest.approx(densities[name], rel=0.03)


def test_a_solid_that_exerts_nothing_holds_the_bulk_gas(fluid):
    atoms = ase.Atoms("C", cell=[1.9, 5.0, 7.3], pbc=True)
    found = cdft.gas_isotherm(fluid, atoms, {"C": (3.4, 0.0)}, "CH4", 300.0, [0.01, 80])
    ideal = 1e3 * 0.01 * units.bar * atoms.get_volume() / (units.kB * 300) / 12.011
    assert found.absolute[0, 0].item() == pytest.approx(ideal, rel=1e-3)
    assert found.henry_constant == pytest.approx(ideal / 0.01, rel=1e-4)
    assert abs(found.excess / found.absolute).max() < 2e-3


def test_the_heat_obeys_clausius_and_clapeyron(fluid):
    pressures = np.geomspace(1e-4, 3, 24)
    cold, warm = (
        cdft.gas_isotherm(fluid, SLIT, CARBON, "methane", t, pressures).sel(branch="adsorption")
        for t in (245.0, 255.0)
    )
    assert cold.absolute[0].item() == pytest.approx(cold.henry_constant * 1e-4, rel=2e-3)
    assert cold.heat[0].item() == pytest.approx(cold.henry_heat, rel=5e-3)
    shift = np.interp(*np.log([cold.absolute, warm.absolute, pressures])) - np.log(pressures)
    heat = 8.314462e-3 * shift / (1 / 245 - 1 / 255)
    np.testing.assert_allclose(cold.heat[:-2], heat[:-2], rtol=0.02)


def cage(radius, side=13.0):
    """Thirty atoms on a sphere, whose cage is the only pore for a ``side`` of a few diameters."""
    heights, turns = np.linspace(-1, 1, 32)[1:-1], np.arange(30) * np.pi * (3 - 5**0.5)
    ring = np.sqrt(1 - heights**2)
    points = radius * np.transpose([ring * np.cos(turns), ring * np.sin(turns), heights])
    return ase.Atoms("O30", points, cell=[side, side, side, 70, 80, 100], pbc=True)


def test_a_loading_depends_on_no_choice_of_origin_axes_or_cell(fluid):
    def loading(atoms):
        request = atoms, {"O": (3.3, 70.0)}, "methane", 298, [2, 60]
        return cdft.gas_isotherm(fluid, *request, method="functional").absolute.values[0]

    atoms = cage(4.6, 11.0)
    moved, turned, sheared = atoms.copy(), atoms.copy(), atoms.copy()
    moved.translate([0.3, 0.55, -0.2])
    turned.rotate(37, (1, 2, 3), rotate_cell=True)
    sheared.cell[0] += sheared.cell[1]
    for other in (moved, turned, sheared, atoms.repeat((1, 1, 2))):
        np.testing.assert_allclose(loading(other), loading(atoms), rtol=3e-3)


def test_the_functional_and_the_simulation_agree_within_their_errors(fluid):
    request = fluid, cage(4.6, 11.0), {"O": (3.3, 70.0)}, "methane", 298, [2, 30]
    solved, simulated = (
        cdft.gas_isotherm(*request, method=method).sel(branch="equilibrium")
        for method in ("functional", "simulation")
    )
    assert {*solved.method.values} == {"functional"} and {*simulated.method.values} == {
        "simulation"
    }
    gaps = abs(solved.absolute - simulated.absolute)
    assert (gaps < 3 * np.hypot(solved.error, simulated.error)).all()
    np.testing.assert_allclose(solved.absolute, simulated.absolute, rtol=0.025)
    np.testing.assert_allclose(solved.heat, simulated.heat, rtol=0.04)


def test_a_frozen_cage_is_simulated_and_an_empty_one_is_not(fluid):
    request = fluid, cage(4.8, 11.0), {"O": (3.3, 90.0)}, "argon", 80
    found = cdft.gas_isotherm(*request, [1e-40, 1e-11, 0.2]).sel(branch="adsorption")
    assert found.method.values.tolist() == ["functional", "functional", "simulation"]
    assert "reason" not in found and (found.error < 0.03 * found.absolute).all()
    np.testing.assert_allclose(found.absolute[:2], found.henry_constant * found.pressure[:2], 2e-3)


def test_the_command_writes_a_density_that_holds_the_loading(tmp_path, capsys):
    options = "--gas Argon --atoms c:3.4:28 --temperature 200 --pressure 1 20 --points 3"
    command = ["isotherm", str(SLIT), *options.split(), "-o", str(tmp_path / "out")]
    assert main(command) == 0 and main([*command, "--overwrite"]) == 0
    loading = float((tmp_path / "out" / "isotherm.csv").read_text().splitlines()[-1].split(",")[2])
    density, atoms = read_cube_data(tmp_path / "out" / "density.cube")
    assert "ljts" in (tmp_path / "out" / "density.cube").read_text().splitlines()[0]
    particles = density.mean() * atoms.get_volume() / units.Bohr**3
    assert 1e3 * particles / atoms.get_masses().sum() == pytest.approx(loading, rel=1e-3)
    points, values = (tmp_path / "out" / "density.vtk").read_text().split("POINT_DATA")
    values, last = np.loadtxt(values.splitlines()[3:]), np.loadtxt(points.splitlines()[-1:])
    np.testing.assert_allclose(last, (1 - 0.5 / np.array(density.shape)) @ atoms.cell, atol=1e-3)
    np.testing.assert_allclose(values * units.Bohr**3, density.ravel("F"), rtol=1e-4, atol=1e-12)
    assert "Henry constant" in capsys.readouterr().out


@pytest.mark.parametrize(
    "text",
    [
        "C 3.4 28\nO 3 60",
        "my parameters\nelement;epsilon (K);sigma (A)\n\nc;28;3,4\nO;60;3\n",
        '\ufeff"element","sigma","epsilon"\r\nC,3.4,28\r\n,,\r\no, 3.0, 6e1 # guess',
    ],
)
def test_parameters_as_people_save_them(text, tmp_path):
    (tmp_path / "atoms.csv").write_text(text, encoding="utf-8")
    assert read_parameters([str(tmp_path / "atoms.csv")]) == CARBON | {"O": (3.0, 60.0)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"method": "guess"}, "must be one of auto"),
        ({"parameters": "dreiding"}, "uff"),
        ({"structure": ase.Atoms("C")}, "three lattice vectors"),
        ({"structure": ase.Atoms("C", cell=[900] * 3)}, "past the limit"),
        ({"structure": bulk("C")}, "no pore"),
        ({"parameters": {"O": (3, 60)}}, "holds C"),
        ({"parameters": {"C": (28, 3.4)}}, "then an epsilon"),
        ({"gas": "neon"}, "must be one of"),
        ({"temperature": 40}, "40 K is outside"),
        ({"pressures": [-1]}, "positive"),
    ],
)
def test_bad_requests_are_named(change, message):
    request = {"structure": SLIT, "parameters": CARBON, "gas": "Ar", "temperature": 200}
    with pytest.raises(ValueError, match=message):
        cdft.gas_isotherm(cdft.load(), **request | {"pressures": [1]} | change)
