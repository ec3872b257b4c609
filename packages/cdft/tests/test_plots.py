import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure

import cdft
from cdft import plots
from cdft.cli import main
from cdft.io.conditions import Conditions
from cdft.io.plots import density_figure, isotherm_figure
from cdft.io.tables import write_table

BRANCHES = ["adsorption", "desorption", "equilibrium"]


@pytest.fixture
def ax():
    return Figure().subplots()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()] if ax.get_legend() else []


def uptake(*loadings, **attrs):
    variables = {
        "absolute": (("branch", "pressure"), np.array(loadings, float), {"units": "mol/kg"}),
        "method": ("pressure", ["functional"] * 3),
    }
    coords = {"branch": BRANCHES, "pressure": ("pressure", [1, 2, 3], {"units": "bar"})}
    return xr.Dataset(variables, coords, {"gas": "argon", "temperature": 87} | attrs)


def test_an_isotherm_names_its_state_and_only_distinct_branches(ax):
    assert plots.plot_isotherm(uptake(*[[1, 2, 3]] * 3, solid="MFI"), ax) is ax
    assert len(ax.lines) == 1 and not legend(ax)
    assert ax.get_title() == "argon / MFI\nT = 87 K"
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("pressure (bar)", "absolute loading (mol/kg)")
    ax.clear()
    plots.plot_isotherm(uptake([1, 1, 3], [1, 3, 3], [1, 3, 3], transitions=[1.5]), ax)
    assert legend(ax) == ["adsorption", "desorption", "equilibrium transition"]


def test_a_mixture_is_drawn_beside_the_ideal_solution(tmp_path):
    pure = uptake(*[[1, 2, 3]] * 3, gas="xenon + krypton")
    shares = xr.DataArray([0.75, 0.25], {"gas": ["xenon", "krypton"]})
    mixed = pure.assign(absolute=pure.absolute * shares, selectivity=("pressure", [3, 3, 3]))
    mixed["ideal_solution"] = 1.1 * mixed.absolute.sel(branch="equilibrium", drop=True)
    mixed["method"] = "pressure", ["functional", "functional", "simulation"]
    loadings, selectivity = isotherm_figure(mixed).axes
    lines = {line.get_label(): line.get_ydata() for line in loadings.lines}
    np.testing.assert_allclose(lines["krypton"], [0.25, 0.5, 0.75])
    np.testing.assert_allclose(lines["xenon, IAST"], 1.1 * lines["xenon"])
    assert "simulated" in legend(loadings) and selectivity.get_ylabel() == "selectivity"
    write_table(tmp_path / "a.csv", mixed, Conditions.of(mixed), "ljts")
    table = pd.read_csv(tmp_path / "a.csv")
    assert {*table.gas} == {"xenon", "krypton"} and {*table.feed} == {"xenon + krypton"}


def test_the_binodal_closes_as_a_parabola_at_the_critical_point(ax):
    t = np.linspace(0.9, 0.99, 10)
    curves = {
        f"{phase}_{kind}": ("temperature", 0.3 + sign * width * np.sqrt(1 - t))
        for phase, sign in (("vapour", -1), ("liquid", 1))
        for kind, width in (("density", 0.8), ("spinodal", 0.4))
    }
    diagram = xr.Dataset(curves, {"temperature": t}, {"temperature": 1, "density": 0.3})
    density, temperature = plots.plot_phase_diagram(diagram, ax).lines[1].get_data()
    np.testing.assert_allclose(temperature, 1 - ((density - 0.3) / 0.8) ** 2)
    np.testing.assert_allclose(density[[0, -1]], [0.22, 0.38])


def test_a_planar_density_is_a_profile_and_any_other_a_map():
    grid = cdft.Grid((2, 3, 4), 0.5)
    x, _, z = np.meshgrid(*grid.axes, indexing="ij")
    (profile,) = density_figure(grid.label(z, "density", "sigma^-3")).axes
    np.testing.assert_allclose(profile.lines[0].get_data(), [grid.axes[2]] * 2)
    (image,) = density_figure(grid.label(x * z, "density", "sigma^-3")).axes[0].images
    assert list(image.get_extent()) == [0, 2, 0, 4]


def test_a_users_text_stays_text(ax, tmp_path):
    name = r'=HYPERLINK("a,b") $\frac$.cif'
    result = uptake(*[[-1, 2, 3]] * 3, solid=name, gas="@gas")
    write_table(tmp_path / "a.csv", result, Conditions.of(result), "+model")
    row = pd.read_csv(tmp_path / "a.csv").iloc[0]
    assert (row.solid, row.gas, row.model, row.absolute) == (f"./{name}", "'@gas", "./+model", -1)
    assert row.units == "pressure=bar; absolute=mol/kg; temperature=K"
    plots.plot_isotherm(result, ax)
    plots.plot_curves(xr.DataArray(np.eye(2), {"gas": [r"$\frac$", "_b"], "x": [0, 1]}), ax)
    ax.figure.savefig(tmp_path / "a.png")  # a formula parser would refuse these
    assert name in ax.get_title() and [text.strip() for text in legend(ax)] == [r"$\frac$", "_b"]


def test_a_table_keeps_its_released_columns_and_gains_its_state(tmp_path, capsys):
    command = "isotherm slit --side 0.25 --temperature 1.5 --chemical-potential -4 -3 2 -o"
    assert main([*command.split(), str(tmp_path)]) == 0
    table = pd.read_csv(tmp_path / "isotherm.csv")
    released = "branch chemical_potential particles excess grand_potential bulk_density pressure"
    assert list(table)[:7] == released.split()
    assert {*table.temperature} == {1.5} and table.gas[0].startswith("Lennard-Jones")
    assert {*table.solid} == {"slit (width 8; strength 2; side 0.25)"}
    units = dict(entry.split("=") for entry in table.units[0].split("; "))
    assert set(units) == set(table.select_dtypes("number"))
    assert units["pressure"] == "epsilon/sigma^3"
    assert f"solid: {table.solid[0]}, temperature: 1.5" in capsys.readouterr().out
