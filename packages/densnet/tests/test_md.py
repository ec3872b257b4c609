from dataclasses import replace

import ase.io
import numpy as np
import pytest
import torch
import xarray as xr
from ase import units
from ase.md.verlet import VelocityVerlet
from numpy.testing import assert_allclose

import densnet
import sim_data
from densnet.md import blocks, record, system
from sim_data.jobs import checkpoints


def frame(run, replica, index):
    return ase.Atoms(run.numbers.values, run.positions.values[replica, index])


def test_nve_follows_ase_and_has_a_fresh_dipole_in_every_sample(model, ethanol):
    run = densnet.simulate(model, ethanol(), steps=30, replicas=2, warm_up=10, frame_every=1)
    assert run.dipole.dims == ("replica", "time", "xyz") and run.time[-1] == 15
    assert run.total_energy.std("time").max() < 5e-3 < run.potential_energy.std("time").min()
    fresh = model.predict([frame(run, 1, index) for index in range(31)])
    assert_allclose(run.dipole[1], [each.dipole for each in fresh], atol=1e-5)

    atoms = frame(run, 1, 0)
    atoms.set_velocities(run.velocities.values[1, 0] / units.fs)
    assert_allclose(atoms.get_momenta().sum(axis=0), 0, atol=1e-5)
    atoms.calc = densnet.Calculator(model)
    VelocityVerlet(atoms, 0.5 * units.fs).run(30)
    assert_allclose(atoms.positions, run.positions[1, -1], atol=1e-4)


def test_langevin_reaches_equipartition(model):
    run = densnet.simulate(
        model, model.example(), 300, 250, replicas=8, ensemble="langevin", friction=0.1, warm_up=0
    )
    late, thermal = run.sel(time=slice(50, None)), units.kB * 300
    assert float(late.kinetic_energy.mean()) == pytest.approx(27 / 2 * thermal, rel=0.1)


def test_the_neighbour_table_follows_moving_molecules(device, ethanol):
    model = densnet.load("ethanol", device=device, extrapolate=True)
    atoms = ethanol(0) + ethanol(1, (0, 0, 7)) + ethanol(2, (0, 0, 14))
    run = densnet.simulate(model, atoms, 600, steps=100, replicas=2, warm_up=0)
    assert abs(run.positions[:, -1] - run.positions[:, 0]).max() > 0.5
    last = model.predict([frame(run, replica, -1) for replica in range(2)])
    assert_allclose(run.potential_energy[:, -1], [each.energy for each in last], atol=1e-4)


@pytest.mark.parametrize("skin", [2.0, 0.01])
def test_a_table_kept_for_a_whole_block_changes_nothing(skin, monkeypatch):
    """That is how an accelerator runs. With the thin skin, every block has to be repeated."""
    request = densnet.load("polythiophene"), sim_data.oligothiophene(4), 600, 12
    checked = densnet.simulate(*request, replicas=1, warm_up=4, ensemble="langevin")
    monkeypatch.setattr(blocks, "_trusts", lambda _: True)
    monkeypatch.setattr(system, "_WIDE_SKIN", skin)
    trusted = densnet.simulate(*request, replicas=1, warm_up=4, ensemble="langevin")
    xr.testing.assert_allclose(trusted, checked, rtol=0, atol=1e-4 if skin > 1 else 0)


def test_an_interrupted_run_resumes_to_the_same_result(ethanol, tmp_path, monkeypatch):
    model = densnet.load("ethanol")
    settings = {"steps": 70, "replicas": 2, "warm_up": 5, "ensemble": "langevin", "sample_every": 2}
    whole = densnet.simulate(model, ethanol(), **settings)
    assert not np.allclose(whole.dipole[0], whole.dipole[1], atol=1e-3)

    def add_then_stop(self, step, state, add=record.Record.add):
        if step == 60:
            raise KeyboardInterrupt
        add(self, step, state)

    places = {"output": tmp_path / "run.zarr", "trajectories": tmp_path / "frames"}
    monkeypatch.setattr(checkpoints, "_LATEST", 0)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(record.Record, "add", add_then_stop)
        densnet.simulate(model, ethanol(), **settings, **places)
    assert len(ase.io.read(tmp_path / "frames" / "replica-001.traj", ":")) == 3
    with pytest.raises(FileExistsError, match="unfinished job"):
        densnet.simulate(model, ethanol(1), **settings, output=tmp_path / "run.zarr")
    densnet.simulate(model, ethanol(), **settings, **places)
    frames = ase.io.read(tmp_path / "frames" / "replica-001.traj", ":")
    assert [atoms.info["time"] for atoms in frames] == [0, 10, 20, 30]
    assert_allclose([atoms.positions for atoms in frames], whole.positions[1], atol=1e-6)
    assert frames[-1].get_kinetic_energy() == pytest.approx(
        float(whole.kinetic_energy[1, 30]), rel=1e-5
    )
    with pytest.raises(FileExistsError):
        densnet.simulate(model, ethanol(1), **settings, trajectories=tmp_path / "frames")
    xr.testing.assert_allclose(xr.open_zarr(tmp_path / "run.zarr"), whole, rtol=0, atol=1e-9)
    with pytest.raises(FileExistsError, match="other work"):
        densnet.simulate(model, ethanol(1), **settings, output=tmp_path / "run.zarr")


def test_every_input_is_part_of_a_runs_identity(ethanol, tmp_path):
    model, atoms = densnet.load("ethanol"), ethanol()
    settings = {"steps": 2, "replicas": 2, "warm_up": 0, "output": tmp_path / "run.zarr"}
    first = densnet.simulate(model, atoms, **settings)
    model.save(tmp_path / "copy")
    assert densnet.simulate(densnet.load(tmp_path / "copy"), atoms, **settings).job == first.job

    def edited(**values):
        return ase.Atoms(atoms.numbers, **{"positions": atoms.positions} | values)

    def retrained(part):
        other = densnet.load("ethanol")
        next(getattr(other.network, part).parameters()).mul_(1 + 1e-6)
        return other

    numbers = {"temperature": 301, "steps": 3, "timestep": 0.4, "replicas": 3, "seed": 1}
    numbers |= {"warm_up": 1, "friction": 0.002, "sample_every": 2, "frame_every": 1}
    changes = [{name: value} for name, value in (numbers | {"ensemble": "langevin"}).items()]
    changes += [
        {"model": retrained("density")},
        {"model": retrained("energy")},
        {"model": densnet.load("ethanol", dtype=torch.float64)},
        {"model": replace(model, offsets=model.offsets + 1)},
        {"model": replace(model, extrapolate=True)},
        {"atoms": edited(positions=atoms.positions + 1e-9)},
        {"atoms": edited(masses=atoms.get_masses() + 1)},
        {"atoms": edited(velocities=np.full((9, 3), 0.01))},
        {"atoms": [atoms, ethanol(1)]},
    ]
    for change in changes:
        with pytest.raises(FileExistsError, match="other work"):
            densnet.simulate(**{"model": model, "atoms": atoms} | settings | change)


def test_a_geometrys_velocities_start_its_first_replica(model, ethanol):
    atoms, velocities = ethanol(), np.random.default_rng(0).normal(0, 0.01, (9, 3))
    atoms.set_velocities(velocities / units.fs)
    run = densnet.simulate(model, atoms, steps=1, replicas=2, warm_up=0)
    assert_allclose(run.velocities[0, 0], velocities, atol=1e-8)
    assert abs(run.velocities[1, 0] - velocities).max() > 0.01


def sabotage(patch, moments, shift):
    """Move one atom of a replica once it has taken so many steps: {step: replica}."""

    def advance(system, protocol, record, state, steps, generator, advance=blocks.advance):
        for step in steps:
            if step in moments:
                positions = state.positions.clone()
                positions[moments[step], -1] += shift
                state = state._replace(positions=positions)
            state = advance(system, protocol, record, state, range(step, step + 1), generator)
        return state

    patch.setattr(blocks, "advance", advance)


@pytest.mark.parametrize(
    ("rings", "step", "shift", "stopped"), [(1, 7, 3.0, 6), (1, -1, 3.0, 0), (3, 7, np.nan, 6)]
)
def test_a_replica_that_goes_astray_is_stopped_and_the_rest_are_unchanged(
    rings, step, shift, stopped, device, tmp_path, monkeypatch, caplog
):
    request = densnet.load("polythiophene", device=device), sim_data.oligothiophene(rings)
    settings = {"steps": 13, "replicas": 4, "warm_up": 2, "ensemble": "langevin", "frame_every": 2}
    monkeypatch.setattr(blocks, "_BLOCK", 5)
    whole = densnet.simulate(*request, **settings)
    assert (whole.stopped == -1).all() and not caplog.text
    sabotage(monkeypatch, {step: 2}, shift)
    run = densnet.simulate(*request, **settings, trajectories=tmp_path / "frames")
    assert run.stopped.values.tolist() == [-1, -1, stopped, -1]
    assert "stopped replica 2" in caplog.text and len(run.attrs["notes"]) == 1
    known = (run.replica != 2) | (run.time < 0.5 * stopped)
    for name in ("dipole", "potential_energy", "kinetic_energy", "total_energy"):
        xr.testing.assert_allclose(run[name], whole[name].where(known), rtol=0, atol=1e-4)
    assert run.positions[2].notnull().all(["atom", "xyz"]).sum() == stopped // 2
    lengths = {path.stem[-1]: len(ase.io.read(path, ":")) for path in tmp_path.rglob("*.traj")}
    assert lengths == {"0": 7, "1": 7, "3": 7} | ({"2": 3} if stopped else {})


def test_a_stopped_replica_stays_so_after_a_resume(ethanol, tmp_path, monkeypatch):
    request = densnet.load("ethanol"), ethanol(), 300, 60, 1.0, 4

    def add_then_stop(self, step, state, add=record.Record.add):
        if step == 25:
            raise KeyboardInterrupt
        add(self, step, state)

    monkeypatch.setattr(checkpoints, "_LATEST", 0)
    monkeypatch.setattr(blocks, "_BLOCK", 10)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        sabotage(patch, {15: 1}, 3.0)
        patch.setattr(record.Record, "add", add_then_stop)
        densnet.simulate(*request, warm_up=0, output=tmp_path / "run.zarr")
    run = densnet.simulate(*request, warm_up=0, output=tmp_path / "run.zarr")
    assert run.stopped.values.tolist() == [-1, 11, -1, -1] and run.dipole[1, 11:].isnull().all()


def test_a_run_fails_past_a_quarter_and_leaves_only_its_frames(ethanol, tmp_path, monkeypatch):
    request = densnet.load("ethanol"), ethanol(), 300, 10, 0.5, 7
    options = {"warm_up": 0, "output": tmp_path / "run.zarr", "trajectories": tmp_path / "frames"}
    monkeypatch.setattr(checkpoints, "_LATEST", 0)
    monkeypatch.setattr(blocks, "_BLOCK", 5)
    with monkeypatch.context() as patch, pytest.raises(RuntimeError, match="2 of 7 replicas"):
        sabotage(patch, {2: 0, 8: 5}, 3.0)
        densnet.simulate(*request, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["frames.failed-1"]
    assert (densnet.simulate(*request, seed=1, **options).stopped == -1).all()


@pytest.mark.parametrize("ensemble", ["nve", "langevin"])
def test_a_blown_up_run_raises(model, ethanol, ensemble):
    with pytest.raises(RuntimeError, match=r"replica \d blew up by step 50"):
        densnet.simulate(model, ethanol(), 300, 500, 5.0, 2, warm_up=0, ensemble=ensemble)


@pytest.mark.parametrize(
    "setting",
    [
        {"temperature": np.nan},
        {"steps": 0},
        {"timestep": -1},
        {"replicas": 1.5},
        {"ensemble": "npt"},
    ],
)
def test_bad_settings_are_named(model, ethanol, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        densnet.simulate(model, ethanol(), **setting)


def test_a_run_too_large_to_record_is_refused(model, ethanol):
    with pytest.raises(ValueError, match="GB"):
        densnet.simulate(model, ethanol(), steps=10**9)
