"""What every version of each format wrote still opens, and opening it never runs code.

The files in ``stored/`` never change. A new version of a format adds its own.
"""

import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from ase.build import molecule

import cdft
import densnet
import sim_data
import spectra
from sim_data.fields import geometries

STORED = Path(__file__).parent / "stored"


def test_labels():
    (shard,) = sim_data.open_labels(STORED / "labels.zarr")
    assert shard.load().attrs["method"]["basis"] == "6-31g"
    assert set(shard.engine.values) == {"unrecorded"}
    assert shard.energy.values[0] == pytest.approx(-2076.0975, abs=1e-4)
    errors = densnet.evaluate(
        densnet.load(STORED / "densnet"), STORED / "labels.zarr", fitting=False
    )
    assert errors["afe"] == pytest.approx(0.00869, rel=0.01)


def test_fields_and_states():
    fields = list(cdft.read_fields(STORED / "fields.zarr"))
    assert [field.particles for field in fields] == pytest.approx(
        [0.103631, 0.0033705, 0.0321696, 0.102672], rel=1e-4
    )
    (states,) = sim_data.STATES.open(STORED / "states.zarr")
    assert states.load().pressure.values == pytest.approx([4.737, 1.89988], rel=1e-4)


def test_pores():
    (shard,) = sim_data.PORES.open(STORED / "pores.zarr")
    cell = sim_data.Framework.from_json(shard.definition.values[0, 0]).cell
    assert shard.particles.values[:, 0] == pytest.approx([2.89404, 2.66101], rel=1e-4)
    found = shard.density.mean(["x", "y", "z"]).values * np.linalg.det(cell)
    assert found == pytest.approx(shard.particles.values, rel=2e-3)


@pytest.mark.parametrize("name", ["densnet", "densnet-2"])
def test_a_molecular_model(name):
    found = densnet.load(STORED / name).predict(molecule("H2O"))
    assert found.energy == pytest.approx(-2076.2059, abs=1e-4)
    assert found.forces[0, 2] == pytest.approx(0.61755, abs=1e-4)
    assert found.dipole[2] == pytest.approx(-0.506854, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "temperature", "energy"), [("cdft", 1.4, -0.00694947), ("mixture", 1.6, -0.0103814)]
)
def test_a_fluid_model(name, temperature, energy):
    fluid, grid = cdft.load(STORED / name), cdft.Grid((4, 0.25, 0.25))
    density = np.broadcast_to(0.1 + 0.05 * np.cos(np.pi * grid.axes[0]), (fluid.species, 1, 1, 16))
    found = cdft.excess_free_energy(fluid, grid, density.swapaxes(-1, -3), temperature)
    assert found == pytest.approx(energy, rel=1e-4)


def test_the_released_ljts_solves_as_it_did():
    fluid, examples = cdft.load(STORED / "ljts"), STORED.parents[1] / "examples"
    slit = cdft.solve(
        fluid, cdft.Grid((10, 0.25, 0.25)), geometries.slit(), 0.9, chemical_potential=-3.2
    )
    gyroid = cdft.solve(fluid, cdft.Grid((6, 6, 6), 0.5), geometries.gyroid(6), 1.2, particles=50)
    found = slit.particles, slit.grand_potential, gyroid.grand_potential
    assert found == pytest.approx((0.288628, -0.0721473, -55.50896), rel=1e-4)
    request = examples / "graphite-slit.cif", {"C": (3.4, 28.0)}, "argon", 200, [1, 10]
    uptake = cdft.gas_isotherm(fluid, *request).sel(branch="equilibrium")
    assert [*uptake.absolute, *uptake.heat] == pytest.approx(
        [0.8612, 5.975, 9.535, 9.833], rel=1e-3
    )


def test_a_run():
    run = xr.open_zarr(STORED / "run.zarr", chunks=None).load()
    assert run.total_energy.mean() == pytest.approx(-4213.52014, abs=1e-4)
    dipoles = spectra.read_dipoles(STORED / "run.zarr")
    assert dipoles.shape == (1, 121, 3) and dipoles.attrs["timestep"] == 0.5
    assert spectra.read_velocities(STORED / "run.zarr").shape == (1, 4, 9, 3)


def test_a_run_of_version_2():
    run = xr.open_zarr(STORED / "run-2.zarr", chunks=None).load()
    assert run.total_energy.mean() == pytest.approx(-4213.89280, abs=1e-4)
    assert run.stopped.values.tolist() == [-1, -1] and run.model == "ethanol"
    assert spectra.read_dipoles(STORED / "run-2.zarr").shape == (2, 21, 3)
    assert spectra.read_velocities(STORED / "run-2.zarr").shape == (2, 3, 9, 3)


class Trap:
    def __init__(self, mark):
        self.mark = mark

    def __reduce__(self):
        return Path.touch, (self.mark,)


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(
    ("name", "axis", "read"),
    [
        ("labels.zarr", "sample", sim_data.open_labels),
        ("fields.zarr", "sample", sim_data.FIELDS.open),
        ("run.zarr", "time", spectra.read_dipoles),
    ],
)
def test_a_store_that_names_pickle_is_not_run(name, axis, read, listed, tmp_path):
    store = shutil.copytree(STORED / name, tmp_path / name)
    everything = json.loads((store / ".zmetadata").read_bytes())
    header = everything["metadata"][f"{axis}/.zarray"]
    header["compressor"] = {"id": "pickle"}
    (store / axis / ".zarray").write_text(json.dumps(header))
    (store / axis / "0").write_bytes(pickle.dumps(Trap(tmp_path / "ran")))
    (store / ".zmetadata").write_text(json.dumps(everything))
    if not listed:
        (store / ".zmetadata").unlink()
    with pytest.raises(ValueError, match="pickle"):
        read(store)
    assert not (tmp_path / "ran").exists()


def test_an_array_of_objects_is_not_run(tmp_path):
    np.save(file := tmp_path / "in.npy", np.full((4, 4, 3), Trap(tmp_path / "ran")))
    for read in (spectra.read_dipoles, lambda path: cdft.read_potential(path, lengths=[1] * 3)):
        with pytest.raises(ValueError, match=r"in\.npy"):
            read(file)
    assert not (tmp_path / "ran").exists()


def test_the_basis_that_a_dataset_names_is_not_run(tmp_path, monkeypatch):
    pytest.importorskip("pyscf")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="not available"):
        sim_data.check_method(sim_data.Method(basis="h s\n1.0 open('ran','w').close()\n"), [1])
    assert not list(tmp_path.iterdir())
