"""Pore-size distributions, and the kernels that they are fitted with."""

import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr

import cdft
from cdft.cli import main
from cdft.porosimetry import kernels
from cdft.porosimetry.bins import bin_means
from cdft.porosimetry.kernel_files import find_kernel
from cdft.porosimetry.newton import Newton, run_together
from cdft.porosimetry.radial import RadialGrid
from cdft.porosimetry.walls import WALLS

NITROGEN = cdft.GASES["N2"]
SIMULATED = Path(__file__).parents[1] / "benchmarks" / "pore_sizes.json"
PRESSURES = np.concatenate([np.geomspace(1e-7, 0.04, 30), np.linspace(0.05, 0.92, 40)])


def isotherm_of(kernel, branch="equilibrium", width=8.0, area=50.0):
    """0.4 cm^3/g of pores around one ``width``, and an external ``area`` in m^2/g."""
    shares = np.exp(-0.5 * (np.log(kernel.width / width) / 0.08) ** 2)
    total = (
        0.4 * (kernel.loading.sel(branch=branch, drop=True) * shares).sum("width") / shares.sum()
    )
    loadings = np.interp(PRESSURES, kernel.pressure, total + area * kernel.film)
    return xr.DataArray(loadings, {"pressure": PRESSURES}, attrs={"gas": kernel.gas})


@pytest.mark.parametrize("shape", ["slit", "cylinder"])
def test_a_wall_is_the_sum_over_its_atoms(shape):
    pore = replace(WALLS["carbon-slit"], shape=shape).pore(NITROGEN, 1.0)
    x, total = 0.8, 0.0
    for radius in pore.radius + pore.spacing * np.arange(40):
        along = radius * np.sinh(np.linspace(-6, 6, 241))[:, None]
        if shape == "slit":
            across = along.T
            squares = [along**2 + across**2 + (radius + s) ** 2 for s in (x, -x)]
        else:
            across = radius * np.linspace(0, 2 * np.pi, 241)[None]
            squares = [along**2 + radius**2 + x**2 - 2 * radius * x * np.cos(across / radius)]
        pairs = sum(4 * ((pore.sigma**2 / s) ** 6 - (pore.sigma**2 / s) ** 3) for s in squares)
        total += np.trapezoid(np.trapezoid(pairs, across[0]), along[:, 0])
    expected = total * pore.strength / pore.sigma**2
    assert pore.potential(np.array([x]))[0] == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("shape", ["slit", "cylinder"])
def test_one_dimension_gives_what_the_general_solver_does(shape):
    fluid, temperature, mu = cdft.load(dtype=torch.float64), 1.0, -3.5
    pore = replace(WALLS["silica-cylinder"], shape=shape).pore(NITROGEN, 1.2, 1.0)
    radial = RadialGrid(fluid, pore, temperature)
    solving = Newton(radial).minimise(mu, -10 * radial.constant, 100)
    (found,) = run_together(fluid, temperature, [solving])
    radii = np.linspace(0, pore.radius, 2000)
    table, is_tube = pore.potential(radii).clip(max=1e3), shape == "cylinder"

    def potential(x, y, z):
        return np.interp(np.hypot(x - 3.5, (y - 3.5) * is_tube) + 0 * z, radii, table)

    grid = cdft.Grid((7, 7 if is_tube else 0.2, 0.2), 0.2)
    general = cdft.solve(fluid, grid, potential, temperature, chemical_potential=mu)
    extent = 0.2 if is_tube else 0.04
    assert found.particles > 0.4 * pore.volume
    assert found.particles == pytest.approx(general.particles / extent, rel=5e-3)
    assert found.grand_potential == pytest.approx(general.grand_potential / extent, rel=1e-2)


def test_a_step_moves_between_two_widths_and_stays_one_step():
    scale, widths = np.linspace(-1, 2, 601), np.array([4.0, 5.0])
    loadings = np.array([0.2 + 0.6 * (scale > place) for place in np.log(widths / 3)])
    bins = 20**0.5 * np.array([1, 1.001])
    middle = bin_means(widths, scale, loadings, loadings[:, -1], bins)[0]
    exact = 0.2 + 0.6 * (scale > math.log(bins[0] / 3))
    assert abs(middle - exact)[abs(scale - math.log(bins[0] / 3)) > 0.01].max() < 0.035


@pytest.mark.parametrize("gas", ["nitrogen", "argon"])
@pytest.mark.parametrize("wall", WALLS)
def test_wide_pores_obey_derjaguins_equation_and_hold_the_liquid(wall, gas):
    kernel = find_kernel(wall, gas)
    assert kernel.width[[0, -1]].values == pytest.approx([0.4, 30])
    assert (kernel.loading.diff("pressure") > -0.05).all()
    assert (kernel.loading.sel(branch="adsorption") < kernel.loading[1] + 0.5).all()
    sigma, epsilon = kernel.gas_parameters
    surface = cdft.interface(cdft.load(), kernel.temperature / epsilon)
    widest, liquid = kernel.isel(width=-1).sel(branch="equilibrium"), surface.phases.liquid_density
    assert widest.loading[-1] == pytest.approx(1660.54 * liquid / sigma**3, rel=0.02)
    # A bubble of radius r costs its surface, and the wall's attraction for the liquid it displaces.
    pore = WALLS[wall].pore(cdft.Gas(sigma, epsilon), 30.0)
    r, vapour = np.linspace(0.01, pore.inner_radius - 1, 1000), surface.phases.vapour_density
    shells = r ** (pore.dimensions - 1)
    attraction = np.cumsum(shells * pore.potential(r)) / np.cumsum(shells)
    mu = (attraction - pore.dimensions * surface.surface_tension / (liquid - vapour) / r).max()
    expected = mu * vapour / surface.phases.pressure  # ln(p / p0), since dp = rho dmu in the vapour
    assert math.log(widest.filling_pressure) == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("branch", ["equilibrium", "adsorption"])
def test_a_known_distribution_is_recovered(branch):
    kernel = find_kernel("silica-cylinder", "argon")
    found = cdft.pore_sizes(isotherm_of(kernel, branch), "silica-cylinder", branch=branch)
    assert found.peak_width.values == pytest.approx([8], rel=0.02)
    assert found.peak_volume.values == pytest.approx([0.4], rel=0.03)
    assert found.surface_area == pytest.approx(4000 * 0.4 / 8 + 50, rel=0.02)
    area = np.trapezoid(found.distribution, found.width)
    assert (area, found.cumulative_volume[-1]) == pytest.approx((found.pore_volume,) * 2, rel=0.01)
    assert found.rms_error < 0.005 < found.peak_width_error / 8 < 0.3


@pytest.mark.parametrize("case", json.loads(SIMULATED.read_text()))
def test_the_stated_uncertainty_covers_two_pore_sizes_from_monte_carlo(case):
    simulated, (wall, _, gas) = json.loads(SIMULATED.read_text())[case], case.rpartition("-")
    widths, clean = np.array(list(simulated["loading"]), float), list(simulated["loading"].values())
    noisy = np.dot([0.2, 0.3], clean) * np.random.default_rng(0).normal(1, 0.01, len(clean[0]))
    found = cdft.pore_sizes(xr.DataArray(noisy, {"pressure": simulated["pressure"]}), wall, gas=gas)
    peaks = found.sortby("peak_volume").isel(peak=[-2, -1]).sortby("peak_width")
    assert (abs(peaks.peak_width - widths) < 2.5 * peaks.peak_width_error).all()
    assert (peaks.peak_width_error < 0.1 * widths).all()
    assert abs(found.pore_volume - 0.5) / 2 < found.pore_volume_error < 0.1 * 0.5


@pytest.mark.parametrize(
    ("solid", "wall"), [("MCM-41", "silica-cylinder"), ("Takeda_5A", "carbon-slit")]
)
def test_measured_isotherms_are_fitted(reference_data, solid, wall):
    found = cdft.pore_sizes(reference_data / "isotherms" / f"{solid}_N2_77K.json", wall)
    assert np.sqrt(((found.fit / found.measured - 1) ** 2).mean()) < 0.02


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda n: n.assign_attrs(gas="C2H6"), {}, "argon and nitrogen, not C2H6"),
        (lambda n: n, {"gas": "Ar"}, "use one gas"),
        (lambda n: n.assign_attrs(temperature=87), {}, "at 87 K"),
        (lambda n: n[:5], {}, "but has 5"),
        (lambda n: n[::-1], {"branch": "adsorption"}, "but has 0"),
        (
            lambda n: n.assign_coords(pressure=("pressure", 9 * PRESSURES, {"units": "bar"})),
            {},
            "times p0",
        ),
        (lambda n: n, {"branch": "desorption"}, "adsorption or equilibrium"),
    ],
)
def test_an_isotherm_that_the_kernel_cannot_serve_is_refused(change, options, message):
    isotherm = isotherm_of(find_kernel("carbon-slit", "nitrogen"))
    with pytest.raises(ValueError, match=message):
        cdft.pore_sizes(change(isotherm), "carbon-slit", **options)


def test_the_command_writes_tables_that_state_their_conditions(tmp_path, capsys):
    loadings = isotherm_of(find_kernel("silica-cylinder", "nitrogen")).values
    rows = np.column_stack([101.325 * PRESSURES, 22.414 * loadings])
    np.savetxt(path := tmp_path / "sample.txt", rows, header="N2 at 77 K")
    words = ["pore-sizes", str(path), "--kernel", "silica-cylinder", "-o", str(tmp_path / "out")]
    assert main(words) == 1 and "--pressure-unit" in capsys.readouterr().err
    words += ["--pressure-unit", "kPa", "--loading-unit", "cm3(STP)/g"]
    assert main(words) == 0 and "1.01325 bar was taken" in capsys.readouterr().out
    table = pd.read_csv(tmp_path / "out" / "pore-sizes.csv")
    assert table.width[table.distribution.argmax()] == pytest.approx(8, rel=0.05)
    assert table[["gas", "solid", "temperature"]].iloc[0].tolist() == ["nitrogen", "sample", 77]
    assert "width=nm; distribution=cm^3/g/nm" in table.units[0]
    assert main(words) == 1 and "--overwrite" in capsys.readouterr().err


def test_an_interrupted_kernel_resumes_and_obeys_henrys_law(tmp_path, monkeypatch, capsys):
    options = "--gas methane --temperature 170 --widths 0.8 0.97 --epsilon 10 --patches 1:0"
    words = [
        "pore-kernel",
        "carbon-slit",
        *options.split(),
        "-o",
        str(folder := tmp_path / "kernel"),
    ]
    calls, columns = [], kernels.columns

    def interrupted_once(*request):
        calls.append(len(request[-1]))
        if len(calls) == 2:
            raise KeyboardInterrupt
        return columns(*request)

    monkeypatch.setattr(kernels, "columns", interrupted_once)
    monkeypatch.setattr(kernels, "_PORES_IN_A_TASK", 5)
    assert main(words) == 130 and not folder.exists()
    assert main(words) == 0 and calls == [5, 1, 1]
    assert [each.name for each in tmp_path.iterdir()] == ["kernel"]
    assert main(words) == 1 and "already exists" in capsys.readouterr().err
    kernel, gas = find_kernel(folder, "methane"), cdft.GASES["CH4"]
    assert (kernel.model, kernel.pores) == ("ljts", "modified-carbon-slit")
    dilute = kernel.isel(width=2, branch=0).sel(pressure=1e-4, method="nearest")
    pore = replace(WALLS["carbon-slit"], epsilon=10).pore(gas, dilute.width.item())
    t, r = 170 / gas.epsilon, np.linspace(0, pore.radius, 2000)
    excess = np.trapezoid(np.exp(-pore.potential(r) / t), r) / pore.inner_radius - 1
    bulk = dilute.pressure.item() * cdft.coexistence(cdft.load(), t).pressure / t
    assert dilute.loading.item() == pytest.approx(1660.54 / gas.sigma**3 * bulk * excess, rel=0.03)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--gas N2 --temperature 298", "no liquid nitrogen at 298 K"),
        ("--gas CO2 --temperature 273", "quadrupole"),
        ("--gas N2 --temperature 77 --widths 1 500", "from 0.3 to 54 nm"),
        ("--gas N2 --temperature 77 --patches 0.5:0", "add up to 1"),
    ],
)
def test_a_kernel_that_cannot_be_made_is_refused(options, message, tmp_path, capsys):
    assert main(["pore-kernel", "carbon-slit", *options.split(), "-o", str(tmp_path / "k")]) == 1
    assert message in capsys.readouterr().err and not list(tmp_path.iterdir())
