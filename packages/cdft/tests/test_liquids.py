import ase.io
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from ase import units
from ase.build import molecule

import cdft
from cdft.cli import main
from cdft.pores.uff import UFF
from cdft.properties import nucleation, wetting
from cdft.properties.molecular_solvation import solvate
from sim_data.fields.potentials import NineThree, TwelveSix

ARGON = cdft.GASES["Ar"]
GAS_CONSTANT = units.kB * units.mol / units.kJ


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_one_site_like_the_solvent_costs_the_excess_chemical_potential(fluid):
    """Percus's test particle. Its Henry constant is then the solvent's own fugacity."""
    like = {"parameters": {"Ar": (ARGON.sigma, ARGON.epsilon)}, "cutoff": 2.5 * ARGON.sigma}
    found = solvate(fluid, ase.Atoms("Ar"), "argon", 200, chemical_potentials=[-3], **like)
    t = 200 / ARGON.epsilon
    fugacity = ARGON.bar * t * np.exp(-3 / t)
    assert found.henry_constant.item() == pytest.approx(fugacity, rel=0.05)


def test_a_molecule_in_a_dilute_gas_costs_its_second_virial_coefficient(capsys):
    atoms = molecule("CO")
    atoms.rotate(40, "x")
    atoms.write("co.xyz")
    command = "solvation co.xyz --solvent Ar --temperature 300 --pressure 2"
    assert main(command.split()) == 0
    points, mayer = np.mgrid[-13:13:0.4, -13:13:0.4, -13:13:0.4].reshape(3, -1).T, 1
    for atom in atoms:
        sigma, epsilon = (UFF[atom.symbol][0] + ARGON.sigma) / 2, UFF[atom.symbol][1]
        pair = TwelveSix(np.sqrt(epsilon * ARGON.epsilon), sigma, 12 / sigma)
        mayer *= np.exp(-pair(np.linalg.norm(points - atom.position, axis=1), np) / 300)
    row = pd.read_csv("co-solvation/solvation.csv").iloc[0]
    excess = row.bulk_density * units.mol * 1e-27 * 0.4**3 * (mayer - 1).sum()
    assert row.solvation_free_energy == pytest.approx(-GAS_CONSTANT * 300 * excess, rel=0.03)
    assert (row.gas, row.solute, row.temperature) == ("argon", "co.xyz", 300)
    assert "solute: co.xyz, temperature: 300 K" in capsys.readouterr().out


def test_a_range_obeys_the_gibbs_adsorption_equation_and_holds_the_single_point():
    options = "--side 0.25 --temperature 1.5 --chemical-potential"
    assert main(["solvation", *options.split(), "-2.1", "-1.9", "3", "slit", "-o", "many"]) == 0
    assert main(["solvation", "slit", *options.split(), "-2", "-o", "one"]) == 0
    many, one = (pd.read_csv(f"{name}/solvation.csv") for name in ("many", "one"))
    work = many.solvation_free_energy
    assert one.solvation_free_energy.item() == pytest.approx(work[1])
    assert (work[0] - work[2]) / 0.2 == pytest.approx(many.excess_particles[1], rel=0.01)


def test_a_droplet_obeys_the_nucleation_theorem_and_is_stationary_in_three_dimensions(fluid):
    command = "nucleus --temperature 0.7 --supersaturation 2.2 2.22 100 -o out"
    assert main(command.split()) == 0
    found = xr.open_zarr("out/nucleus.zarr", chunks=None).load()
    assert "spinodal" in found.reason.values[2] and found.kind.values[0] == "droplet"
    slope = np.diff(found.barrier[:2]) / np.diff(found.chemical_potential[:2])
    assert -slope == pytest.approx(found.excess_particles[:2].mean().item(), rel=2e-3)

    drop, grid = found.isel(supersaturation=0), cdft.Grid((12, 12, 12), 0.5)
    r = np.sqrt(sum((axis - 6) ** 2 for axis in np.ix_(*grid.axes)))
    start, mu = np.interp(r, drop.r, drop.density), drop.chemical_potential.item()
    particles = drop.excess_particles.item() + drop.bulk_density.item() * grid.volume
    state = cdft.solve(fluid, grid, None, 0.7, particles=particles, initial=start)
    work = state.free_energy - mu * particles + drop.pressure.item() * grid.volume
    assert state.chemical_potential == pytest.approx(mu, abs=0.01)
    assert work == pytest.approx(drop.barrier.item(), rel=0.01)


def test_a_large_bubble_is_classical(fluid):
    found = cdft.nucleus(fluid, 0.7, pressure=-0.04)
    assert found.kind == "bubble" and found.radius > 20 and found.excess_particles < 0
    assert found.laplace_pressure == pytest.approx(
        2 * found.planar_tension / found.radius, rel=0.02
    )
    assert found.barrier == pytest.approx(found.classical_barrier, rel=0.06)


def test_a_saddle_that_was_not_found_raises(fluid, monkeypatch):
    monkeypatch.setattr(nucleation, "_MOST_ITERATIONS", 1)
    with pytest.raises(cdft.ConvergenceError, match="no critical nucleus"):
        cdft.nucleus(fluid, 0.7, supersaturation=2)


def test_the_wall_tensions_obey_their_sum_rule_in_any_box(fluid, monkeypatch):
    """An added potential changes each tension by its integral over that phase's density."""

    def added(z):
        return -0.05 / (1 + z / 3) ** 3

    plain = cdft.contact_angle(fluid, 1.2, 0.7)
    monkeypatch.setattr(wetting, "_LEAST_DEPTH", 30)
    pulled = cdft.contact_angle(fluid, lambda z: NineThree(1.2)(z, np) + added(z), 0.7)
    z = np.arange(0.125, 2000, 0.25)
    for phase in ("vapour", "liquid"):
        profiles = (each.density.sel(phase=phase) for each in (plain, pulled))
        mean = sum(np.interp(z, each.z, each) for each in profiles) / 2
        change = getattr(pulled, f"wall_{phase}") - getattr(plain, f"wall_{phase}")
        assert change == pytest.approx(0.25 * mean @ added(z), rel=0.005)
    assert plain.regime == "partial wetting" and 0 < pulled.angle < plain.angle < 180


def test_a_hard_wall_is_dry_and_a_strong_one_is_wet(capsys, monkeypatch):
    monkeypatch.setattr(wetting, "_DEPTH", 5)  # the films then reach their limit sooner
    monkeypatch.setattr(wetting, "_LEAST_DEPTH", 10)
    assert main(["contact-angle", "--temperature", "0.8", "--strength", "0", "3", "-o", "out"]) == 0
    table = pd.read_csv("out/contact-angle.csv")
    assert table.angle.tolist() == [180, 0]
    assert table.regime.tolist() == ["complete drying", "complete wetting"]
    assert "complete wetting" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("solvation one.xyz --temperature 1.2", "holds a molecule, which needs a real solvent"),
        ("solvation one.xyz --solvent argon --temperature 300", "give a pressure"),
        ("solvation one.xyz --solvent argon --temperature 1.2", "outside the model's"),
        ("solvation one.xyz --solvent argon --temperature 100 --side 5", "--side does not apply"),
        ("solvation two.xyz --solvent argon --temperature 100", "--record, from 0 to 1"),
        ("solvation wide.xyz --solvent argon --temperature 100", "smaller molecule"),
        ("solvation solute --chemical-potential -3 -2", "FIRST LAST COUNT"),
        ("nucleus --temperature 1.5 --supersaturation 2", "above the critical point"),
        ("nucleus --temperature 0.7 --supersaturation 1", "radius above the limit"),
        ("contact-angle --temperature 0.8 --strength -1", "0 or more"),
    ],
)
def test_bad_input_ends_in_one_line(command, message, capsys):
    ase.io.write("one.xyz", molecule("CH4"))
    ase.io.write("two.xyz", [molecule("CH4")] * 2)
    ase.io.write("wide.xyz", ase.Atoms("Ar4", np.vstack([np.zeros(3), 200 * np.eye(3)])))
    assert main(command.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
