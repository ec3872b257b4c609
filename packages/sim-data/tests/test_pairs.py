import numpy as np
import pytest

import sim_data
from sim_data import Fluid, FluidSystem, Mie, Table
from sim_data.fields.potentials import Potential, TwelveSix

R = np.linspace(0.8, 2.5, 120)
TABLE = Table(tuple(R), tuple(Mie()(R)))
EMPTY = Potential((6.5, 6.5, 6.5))


def test_mie_has_the_stated_depth_and_includes_lennard_jones():
    r = np.linspace(0.7, 3, 5000)
    np.testing.assert_allclose(Mie()(r), TwelveSix()(r, np), atol=1e-9)
    np.testing.assert_allclose(TABLE(r[r > 0.8]), Mie()(r[r > 0.8]), atol=2e-3, rtol=1e-3)
    assert Mie(17, 8, 1.3, cutoff=30)(r).min() == pytest.approx(-1.3, abs=1e-5)
    assert Mie.wca()(1.0) == pytest.approx(1) and abs(Mie.wca()(r[r > 1.13])).max() < 1e-12


@pytest.mark.parametrize(
    ("head", "row"),
    [
        ("", "{1} {2}"),
        ("my fluid\nr;U\n\n", "{1};{2}"),
        ("# LAMMPS\nLJ\nN 120 R 0.8 2.5\n\n", "{0} {1} {2} 0.0"),
        ("\ufeffr,u\r\n", "{1},{2}\r"),
    ],
)
def test_a_table_as_people_save_it(head, row, tmp_path):
    rows = "\n".join(row.format(n + 1, r, Mie()(r)) for n, r in enumerate(R))
    text = head + (rows.replace(".", ",") if ";" in row else rows)
    (tmp_path / "u.txt").write_text(text, encoding="utf-8")
    (found,) = sim_data.read_fluid(str(tmp_path / "u.txt")).pairs
    np.testing.assert_allclose([found.distances, found.energies], [R, TABLE.energies], atol=1e-12)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mie:n=6,m=12", "m < n"),
        ("mie:12,6", "write a pair like"),
        ("wca:cutoff=2", "but not 'cutoff'"),
        ("lj:sigma=3.4", "units of about one diameter"),
        ("lj:sigma=0.5", "hard core"),
        ("yukawa", "neither a table"),
    ],
)
def test_a_bad_pair_is_named(text, message):
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        sim_data.read_fluid(text)


def test_a_table_of_lennard_jones_gives_its_liquid():
    pytest.importorskip("numba")
    built_in, tabulated = (
        sim_data.sample_state(FluidSystem(EMPTY, (1, 1, 1), 1.2, None, -2.0, fluid=fluid), 84_000)
        for fluid in (Fluid(Mie()), Fluid(TABLE))
    )
    for name, tolerance in {"density": 0.012, "energy_density": 0.1, "pressure": 0.05}.items():
        assert tabulated[name] == pytest.approx(built_in[name], abs=tolerance)


def test_a_dilute_mixture_follows_its_three_virial_coefficients():
    pytest.importorskip("numba")
    fluid = Fluid(Mie.wca(), Mie(epsilon=1.5), Mie(15, sigma=1.2, epsilon=0.3))
    r, activities = np.linspace(0, 3.2, 3000), np.array([0.004, 0.008])
    aa, ab, bb = (np.trapezoid(-2 * np.pi * r**2 * np.expm1(-u(r) / 1.3), r) for u in fluid.pairs)
    mus = tuple(1.3 * np.log(activities))
    system = FluidSystem(Potential((12, 12, 12)), (1, 1, 1), 1.3, None, mus, True, fluid)
    density = sim_data.sample_field(system, 400_000).density.ravel()
    expected = -2 * np.array([[aa, ab], [ab, bb]]) @ density
    np.testing.assert_allclose(np.log(density / activities), expected, atol=0.015)


def test_three_species_follow_their_matrix_of_virial_coefficients():
    pytest.importorskip("numba")
    aa, ab, ac = Mie.wca(), Mie(epsilon=1.5), Mie.wca(sigma=1.2)
    bb, bc, cc = Mie(epsilon=0.3), Mie.wca(sigma=0.9), Mie(epsilon=1.2)
    fluid, r = Fluid(aa, ab, ac, bb, bc, cc), np.linspace(0, 3.2, 3000)
    virial = [
        [np.trapezoid(-2 * np.pi * r**2 * np.expm1(-u(r) / 1.3), r) for u in row]
        for row in ([aa, ab, ac], [ab, bb, bc], [ac, bc, cc])
    ]
    activities = np.array([0.004, 0.005, 0.006])
    mus = tuple(1.3 * np.log(activities))
    system = FluidSystem(Potential((12, 12, 12)), (1, 1, 1), 1.3, None, mus, True, fluid)
    density = sim_data.sample_field(system, 400_000).density.ravel()
    expected = -2 * np.dot(virial, density)
    np.testing.assert_allclose(np.log(density / activities), expected, atol=0.015)
    assert len(sim_data.random_systems(1, symmetry="planar", fluid=fluid)[0].potentials) == 3
    with pytest.raises(ValueError, match="got 4 pairs"):
        Fluid(aa, ab, ac, bb)
