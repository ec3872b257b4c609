from pathlib import Path

import ase
import numpy as np
import pandas as pd
import pytest

import cdft
from cdft.cli import main
from cdft.pores.feed import Feed
from cdft.pores.ideal_solution import PureIsotherm, ideal_solution
from sim_data import Fluid, Mie

SLIT = Path(__file__).parents[3] / "examples" / "graphite-slit.cif"
CARBON = {"C": (3.4, 28.0)}
NOTHING = ase.Atoms("C", cell=[2.0, 2.0, 2.0], pbc=True), {"C": (3.4, 0.0)}


@pytest.mark.parametrize("other", [Mie(), Mie(sigma=1.15, epsilon=0.6)])
def test_each_species_alone_is_at_a_corresponding_state_of_ljts(fluid, other):
    mixture = fluid.mixed(Fluid(Mie(), other))
    found = cdft.uniform_mixture(mixture, [1e-9, 0.6 / other.sigma**3], 1.4 * other.epsilon)
    exact = cdft.pressure(fluid, 0.6, 1.4) * other.epsilon / other.sigma**3
    assert found.pressure == pytest.approx(exact, rel=2e-3)


def test_two_names_for_one_gas_share_its_loading(fluid):
    methane = cdft.GASES["CH4"]
    feed = {methane: 0.3, cdft.Gas(methane.sigma, methane.epsilon, "twin"): 0.7}
    pure, mixed = (cdft.gas_isotherm(fluid, SLIT, CARBON, g, 298, [1, 30]) for g in (methane, feed))
    np.testing.assert_allclose(mixed.absolute, pure.absolute.values[..., None] * [0.3, 0.7], 4e-3)
    np.testing.assert_allclose(mixed.ideal_solution, mixed.absolute[0], rtol=0.01)
    np.testing.assert_allclose(mixed.selectivity, 1, rtol=2e-3)


def test_a_mixture_agrees_with_its_simulation_and_with_henry(fluid):
    request = fluid, SLIT, CARBON, "xenon=10, Kr=30, nitrogen=60", 298, [1e-5, 4]
    solved, simulated = (
        cdft.gas_isotherm(*request, method=method, compare=False).sel(branch="equilibrium")
        for method in ("functional", "simulation")
    )
    assert simulated.method[1] == "simulation"
    gaps = abs(solved.absolute - simulated.absolute)
    assert (gaps < 3 * np.hypot(solved.error, simulated.error))[1].all()
    henry = np.multiply(solved.henry_constant, [1e-6, 3e-6, 6e-6])
    np.testing.assert_allclose(solved.absolute[0], henry, rtol=2e-3)


def test_a_solid_that_exerts_nothing_selects_nothing(fluid):
    found = cdft.gas_isotherm(fluid, *NOTHING, "Xe=0.2,Ar=0.8", 320, [1, 150], method="functional")
    np.testing.assert_allclose(found.selectivity, 1, rtol=3e-3)
    assert abs(found.excess / found.absolute).max() < 3e-3


def test_a_feed_that_would_condense_has_no_result(fluid):
    # Xenon's vapour pressure at 200 K is 5 bar, so half of 30 bar cannot stay in the gas.
    feed = Feed.of("xenon=0.5,argon=0.5")
    mixture = feed.functional(fluid)
    _, (low, high) = feed.states(mixture, feed.reduced_temperature(mixture, 200), [4, 30])
    assert np.isfinite(low).all() and "condense" in str(high)


@pytest.mark.parametrize("seed", range(3))
def test_ideal_solution_theory_is_exact_for_langmuir_sites(seed):
    rng = np.random.default_rng(seed)
    constants, levels = np.exp(rng.uniform(-4, 4, 3)), rng.uniform(-7, 3, (5, 3))
    isotherms = [
        PureIsotherm(lambda x, k=k: 8 / (1 + np.exp(-x) / k), 8 * k, -np.log(k) - 4)
        for k in constants
    ]
    weights = constants * np.exp(levels)
    exact = 8 * weights / (1 + weights.sum(axis=1, keepdims=True))
    np.testing.assert_allclose(ideal_solution(isotherms, levels), exact, rtol=0.01)


@pytest.mark.parametrize(
    ("feed", "message"),
    [
        ("xenon=0.2,krypton=0.7", "add up to 1"),
        ("xenon=0,krypton=1", "positive"),
        ("Xe=0.5,xenon=0.5", "different names"),
        ("Xe=.25,Kr=.25,Ar=.25,N2=.25", "1 to 3 gases"),
        ("xenon=0,2 krypton=0,8", "written like"),
        ("methane=0.5,CO2=0.5", "quadrupole"),
        ({"argon": 0.5, cdft.Gas(5, 140): 0.5}, "factor of"),
    ],
)
def test_bad_feeds_are_named(feed, message):
    with pytest.raises(ValueError, match=message):
        Feed.of(feed)


def test_the_command_takes_a_feed(tmp_path, capsys):
    options = "--gas xenon=0.2,krypton=0.8 --temperature 350 --pressure 0.01 0.1 -o"
    assert main(["isotherm", str(SLIT), *options.split(), str(tmp_path / "out")]) == 0
    table = pd.read_csv(tmp_path / "out" / "isotherm.csv").query("branch == 'equilibrium'")
    xenon, krypton = (table[table.gas == gas] for gas in ("xenon", "krypton"))
    np.testing.assert_allclose(xenon.selectivity, 4 * xenon.absolute / krypton.absolute.values)
    np.testing.assert_allclose(table.ideal_solution, table.absolute, rtol=0.02)
    assert "20% xenon + 80% krypton" in capsys.readouterr().out
