"""Stored densnet runs: replicas that were stopped, and frames too far apart."""

import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import spectra
from spectra.cli import main


def run_of(frame_every=4, **attrs):
    rng, time = np.random.default_rng(0), 0.5 * np.arange(801)
    frames = time[::frame_every]
    dipole = {"units": "e A", "timestep": 0.5, "temperature": 600.0}
    variables = {
        "dipole": (("replica", "time", "xyz"), rng.normal(0, 0.01, (4, len(time), 3)), dipole),
        "velocities": (
            ("replica", "frame", "atom", "xyz"),
            rng.normal(0, 0.01, (4, len(frames), 2, 3)),
        ),
        "masses": ("atom", [1.008, 19.0]),
    }
    settings = {"schema": "densnet-run", "timestep": 0.5, "temperature": 600.0, "steps": 800}
    return xr.Dataset(variables, {"time": time, "frame": frames}, settings | attrs)


def test_stopped_replicas_are_left_out(tmp_path, capsys):
    run = run_of().assign(stopped=("replica", [-1, 300, -1, 0]))
    run.dipole[1, 300:] = run.velocities[1, 75:] = run.dipole[3] = run.velocities[3] = np.nan
    run.to_zarr(path := tmp_path / "run.zarr", consolidated=False)
    sound = run.isel(replica=[0, 2])
    for estimate, sources in [
        (spectra.infrared, [run, run.dipole, spectra.read_dipoles(path)]),
        (spectra.autocorrelation, [run, run.dipole]),
        (spectra.density_of_states, [run, spectra.read_velocities(path)]),
    ]:
        for source in sources:
            result = estimate(source)
            assert_allclose(result, estimate(sound))
            assert result.notes == ["left out 2 of 4 replicas, which were stopped early: 1, 3"]
    for command in ("ir", "acf", "vdos"):
        assert main([command, str(path)]) == 0
        assert capsys.readouterr().err.count("left out 2 of 4") == 1


def test_a_replica_stopped_after_its_last_frame_is_left_out():
    run = run_of().assign(stopped=("replica", [-1, -1, 799, -1]))
    assert spectra.density_of_states(run).replicas == 3
    with pytest.raises(ValueError, match="every replica was stopped"):
        spectra.infrared(run.isel(replica=[2]))


def test_a_hole_in_a_replica_is_still_an_error():
    run = run_of()
    run.dipole[1, 300] = run.dipole[1, -1] = np.nan
    with pytest.raises(ValueError, match="NaN or infinity at time index 300, replica 1"):
        spectra.infrared(run.dipole)


@pytest.mark.parametrize("options", [[], ["--max-wavenumber", "1500"]])
def test_sparse_frames_name_the_command_that_stores_more(tmp_path, capsys, options):
    run_of(20, replicas=4).to_zarr(path := tmp_path / "ethanol-ir/run.zarr", consolidated=False)
    assert main(["vdos", str(path), *options]) == 1
    cause, command = capsys.readouterr().err.splitlines()
    assert "every 10 fs" in cause
    assert command == (
        "densnet md ethanol --frame-every 7 --replicas 4 -T 600.0 --steps 800 -o ethanol-vdos "
        "&& spectra vdos ethanol-vdos/run.zarr"
    )
    assert spectra.density_of_states(run_of(7)).wavenumber[-1] > 4000
