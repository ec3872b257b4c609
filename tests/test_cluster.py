"""Jobs on other executors, on a real Dask cluster that loses a worker, and under torchrun."""

import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import ase.io
import numpy as np
import pytest
import torch
import xarray as xr
from ase.build import molecule

import cdft
import densnet
import sim_data
from cdft.cli import main as cdft_main
from densnet.cli import main as densnet_main
from sim_data.cli import main as data_main
from sim_data.fields import geometries

STORED = Path(__file__).parent / "stored"
ONE_CORE = {"OMP_NUM_THREADS": "1"}
JOBS = {
    "label": "label waters.xyz --basis sto-3g --grid-level 0 -o",
    "fields": "fields --count 6 --symmetry planar --temperature 2 --steps 1000",
    "sweep": "sweep slit --side 0.25 --temperature 1.2 1.5 --chemical-potential -4 -2 3 "
    "--densities -o",
}
on_dask = pytest.mark.xdist_group("dask")


@contextmanager
def node(role, file):
    script = [sys.executable, Path(__file__).with_name("loopback.py"), role, file]
    with subprocess.Popen(script, stdout=subprocess.PIPE, env=os.environ | ONE_CORE) as process:
        try:
            assert process.stdout.readline() == b"ready\n"
            yield process
        finally:
            process.kill()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    for name in ("distributed", "pyscf", "numba"):
        pytest.importorskip(name)
    file = tmp_path_factory.mktemp("dask") / "scheduler.json"
    with node("scheduler", file), node("worker", file):
        yield file


@on_dask
@pytest.mark.parametrize("job", JOBS)
def test_a_cluster_that_loses_a_worker_gives_the_serial_result(job, cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    waters = [molecule("H2O") for _ in range(6)]
    for seed, atoms in enumerate(waters):
        atoms.rattle(0.03, seed=seed)
    ase.io.write("waters.xyz", waters)
    main, inside = (cdft_main, "/sweep.zarr") if job == "sweep" else (data_main, "")
    scheduler = str(cluster) if job == "label" else json.loads(cluster.read_bytes())["address"]
    with node("doomed", cluster) as doomed:
        assert main([*JOBS[job].split(), "shared", "--scheduler", scheduler]) == 0
        assert doomed.poll() == -signal.SIGKILL
    assert main([*JOBS[job].split(), "serial", *["--workers", "1"] * (job != "sweep")]) == 0
    shared, serial = (xr.open_zarr(name + inside, chunks=None) for name in ("shared", "serial"))
    xr.testing.assert_identical(shared, serial)
    assert serial.sizes.get("sample", 6) == 6


@on_dask
def test_models_travel_to_the_workers(cluster):
    model = densnet.load("ethanol")
    at = partial(densnet.simulate, model, model.example(), steps=3, replicas=1, warm_up=0)
    with sim_data.dask_pool(str(cluster)) as pool:
        xr.testing.assert_allclose(pool.submit(at, 400).result(), at(400), atol=1e-6)


def test_a_scheduler_that_does_not_answer_is_named(tmp_path, capsys, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("sim_data.jobs.pools._SCHEDULER_TIMEOUT", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert data_main(["fields", str(tmp_path / "out"), "--scheduler", address]) == 1
    assert f"no Dask scheduler answers at {address}" in capsys.readouterr().err


def test_every_sweep_takes_an_executor():
    fluid, mixture = cdft.load(), cdft.load(STORED / "mixture")
    slit = geometries.slit(4, side=0.25)
    pore = cdft.Grid(slit.lengths), slit

    def walls(strength):
        return geometries.slit(4, strength, 0.25)

    sweeps = (
        partial(cdft.sweep, fluid, *pore, [1.3, 1.6], [-3, -2]),
        partial(cdft.isotherm, fluid, *pore, 1.0, [-5, -4]),
        partial(cdft.mean_force, fluid, pore[0], walls, [1, 2], 1.5, chemical_potential=-3),
        partial(cdft.selectivity, mixture, *pore, 1.6, 0.1, [0.3, 0.6]),
    )
    with ThreadPoolExecutor(2) as pool:
        for sweep in sweeps:
            xr.testing.assert_identical(sweep(executor=pool), sweep())
        with pytest.raises(cdft.OutOfRangeError, match=r"at T = 1\.3 and mu = 90"):
            cdft.sweep(fluid, *pore, [1.3], [90], executor=pool)
    one = cdft.solve(fluid, *pore, 1.6, chemical_potential=-3)
    assert sweeps[0]().particles.sel(temperature=1.6, chemical_potential=-3) == one.particles


def weights(module):
    return torch.nn.utils.parameters_to_vector(module.parameters())


TRAINERS = {
    "densnet": (
        densnet_main,
        f"train {STORED}/labels.zarr --init {STORED}/densnet --points 64 --batch 3 "
        "--density-steps 20 --energy-steps 20",
        lambda path: weights(densnet.load(path).network),
        f"{STORED}/densnet",
    ),
    "cdft": (
        cdft_main,
        f"train {STORED}/fields.zarr --init ljts --steps 20",
        lambda path: weights(cdft.load(path).networks),
        "ljts",
    ),
}


@pytest.mark.parametrize("package", TRAINERS)
def test_two_ranks_match_one(package, tmp_path):
    main, command, read, start = TRAINERS[package]
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    launch = (
        f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    )
    words = [sys.executable, *f"{launch} -m {package} {command} -o".split(), tmp_path / "two"]
    interface = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    done = subprocess.run(
        words, env=os.environ | ONE_CORE | interface, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.count(str(tmp_path / "two")) == 1
    assert main([*command.split(), "-o", str(tmp_path / "one")]) == 0
    one, two = read(tmp_path / "one"), read(tmp_path / "two")
    assert (two - one).norm() < 2e-3 * (one - read(start)).norm()
    assert sorted(np.array(list(tmp_path.iterdir()), str)) == [f"{tmp_path}/one", f"{tmp_path}/two"]
