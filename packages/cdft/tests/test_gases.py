"""Nitrogen's parameters, and the gases that are refused."""

import pytest
from ase import units
from scipy.optimize import brentq

import cdft
from cdft.pores.gases import find_gas


def test_nitrogen_is_the_fit_to_its_normal_boiling_point(fluid):
    """The measured liquid has 806.08 kg/m^3 at 77.355 K and 1 atm."""
    kelvin, bar = 77.355, 1.01325
    liquid = 806.08e3 / 28.0134 * units.mol * 1e-30  # per A^3

    def misfit(t):  # p / (rho k T) holds neither parameter, so it fixes the reduced temperature
        phases = cdft.coexistence(fluid, t)
        measured = bar * units.bar / (liquid * units.kB * kelvin)
        return phases.pressure / (phases.liquid_density * t) - measured

    t = brentq(misfit, 0.6, 0.7, xtol=1e-5)
    sigma = (cdft.coexistence(fluid, t).liquid_density / liquid) ** (1 / 3)
    nitrogen = find_gas("nitrogen")
    assert nitrogen is find_gas("N2")
    assert (nitrogen.sigma, nitrogen.epsilon) == pytest.approx((sigma, kelvin / t), rel=3e-3)


@pytest.mark.parametrize(
    ("names", "reason"),
    [
        (["CO2", "carbon dioxide", "Carbon-Dioxide"], "quadrupole"),
        (["H2O", "water"], "hydrogen bonds"),
        (["h2", " Hydrogen"], "quantum"),
    ],
)
def test_gases_that_are_no_single_site_are_refused_with_the_reason(names, reason):
    for name in names:
        with pytest.raises(ValueError, match=reason):
            find_gas(name)
