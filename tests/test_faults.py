"""Long jobs that are killed, run out of disk or meet a twin; and requests that are too large."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import ase.io
import numpy as np
import pytest
import safetensors.numpy
from ase.build import molecule

import cdft
import densnet
import sim_data
from sim_data.storage.stores import open_store

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="needs fork and Linux's limits"),
    pytest.mark.xdist_group("faults"),
]
STORED = Path(__file__).parent / "stored"
FAULTS = "kill", "kill while writing", "full disk"
ROUNDS = int(os.environ.get("FAULT_ROUNDS", "6"))
JOBS = {
    "geometries": "sim-data geometries ../water.xyz -o out.xyz -n 8 --interval 10",
    "label": "sim-data label ../waters.xyz -o out.zarr --basis sto-3g --grid-level 0",
    "fields": "sim-data fields out.zarr --count 3 --symmetry planar --temperature 2 --steps 1000",
    "md": "densnet md ../chain.xyz --model polythiophene -o out --steps 6 --warm-up 3 "
    "--ensemble langevin --frame-every 2",
    "densnet train": f"densnet train {STORED}/labels.zarr --init {STORED}/densnet -o out "
    "--density-steps 6 --energy-steps 6 --points 32",
    "cdft train": f"cdft train {STORED}/fields.zarr -o out --steps 10",
}
EVERY_STEP = {"sim_data.jobs.checkpoints:_LATEST": 0, "densnet.md.blocks:_BLOCK": 2}


@pytest.fixture(scope="module")
def run():
    for name in ("pyscf", "numba", "tblite", "rdkit", "psutil"):
        pytest.importorskip(name)
    script = [sys.executable, Path(__file__).with_name("saboteur.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(script, **pipes, env=os.environ | {"OMP_NUM_THREADS": "1"}) as server:

        def run(command, folder, copies=1, **options):
            folder.mkdir(exist_ok=True)
            request = {"command": command, "folder": str(folder), **options}
            print(json.dumps([request] * copies), file=server.stdin, flush=True)
            endings = json.loads(server.stdout.readline())
            for ending in endings:
                assert "Traceback" not in ending["errors"], ending["errors"]
            return endings if copies > 1 else endings[0]

        yield run


def contents(folder):
    """All that a user can see there, read with care: a half-written file raises."""
    found = {}
    for path in sorted(folder.glob("[!.]*")):
        if path.suffix == ".zarr":
            found[path.name] = {name: v.values for name, v in open_store(path).variables.items()}
        elif path.is_dir():
            found[path.name] = contents(path)
        elif path.suffix in (".xyz", ".traj"):
            found[path.name] = [atoms.positions for atoms in ase.io.read(path, ":")]
        elif path.suffix == ".json":
            found[path.name] = json.loads(path.read_bytes())
        elif path.suffix == ".npz":
            with np.load(path) as arrays:
                found[path.name] = dict(arrays)
        elif path.suffix in (".checkpoint", ".safetensors") or path.name.isdecimal():
            found[path.name] = safetensors.numpy.load_file(path)
        else:
            found[path.name] = path.read_bytes()
    return found


def leftovers(folder):
    """A kill just after a write may leave that write's empty lock."""
    names = ".sim-data-draft-*", ".sim-data-old-*", "*.partial", "*.checkpoint", "*.lock"
    found = [path for name in names for path in folder.rglob(name)]
    return [path for path in found if not path.match(".sim-data-write-*.lock")]


def sabotage(run, command, folder, random, latest, **options):
    """One run with a fault. It may end before the fault comes."""
    fault, moment, room = next(random), *map(int, next(random).integers(1, (latest + 1, 400)))
    ending = run(command, folder, fault=fault, moment=moment, room=room, **options)
    assert ending["status"] in (0, 1 if fault == "full disk" else "killed"), ending["errors"]
    assert ending["status"] != 1 or "File too large" in ending["errors"].splitlines()[-1]
    contents(folder)
    return ending["status"]


def faults():
    random = np.random.default_rng(0)
    while True:
        for fault in FAULTS:
            yield from (fault, random)


@pytest.mark.parametrize("job", JOBS)
def test_a_job_survives_every_fault_with_the_same_result(job, run, tmp_path):
    waters = [molecule("H2O") for _ in range(3)]
    for seed, atoms in enumerate(waters):
        atoms.rattle(0.03, seed=seed)
    ase.io.write(tmp_path / "waters.xyz", waters)
    ase.io.write(tmp_path / "water.xyz", waters[0])
    ase.io.write(tmp_path / "chain.xyz", sim_data.oligothiophene(3))
    command, folder, random, statuses = JOBS[job], tmp_path / "cut", faults(), []
    whole = run(command, tmp_path / "whole", patches=EVERY_STEP)
    assert whole["status"] == 0, whole["errors"]

    def check():
        np.testing.assert_equal(contents(folder), contents(tmp_path / "whole"))
        assert not leftovers(folder)
        shutil.rmtree(folder)

    for _ in range(ROUNDS):
        statuses.append(
            sabotage(run, command, folder, random, whole["changes"], patches=EVERY_STEP)
        )
        if statuses[-1] == 0:
            check()
    assert {1, "killed"} <= set(statuses)
    twins = run(command, folder, copies=2, patches=EVERY_STEP)
    assert 0 in [ending["status"] for ending in twins]
    assert all(
        ending["status"] == 0 or "another running job" in ending["errors"] for ending in twins
    )
    check()


def learn(run, command, folder, patches, latest):
    random = faults()
    statuses = [
        sabotage(run, command, folder, random, latest, patches=patches) for _ in range(ROUNDS)
    ]
    assert {1, "killed"} <= set(statuses)
    assert "other input" in run(f"{command} --seed 1", folder)["errors"]
    ending = run(command, folder, patches=patches)
    assert ending["status"] == 0, ending["errors"]
    assert not leftovers(folder)
    report = folder / "out" / "report.json"
    first, before = json.loads(report.read_bytes()), contents(folder)
    assert run(command, folder, patches=patches)["status"] == 0
    np.testing.assert_equal(contents(folder), before)

    (notes := folder / "out" / "notes.txt").write_text("mine")
    ending = run(f"{command} --minutes 0.02", folder, patches=patches)
    assert ending["status"] == 0, ending["errors"]
    assert notes.read_text() == "mine" and not leftovers(folder)
    return first, json.loads(report.read_bytes())


def test_densnet_learn_survives_and_leaves_a_model_a_report_and_a_spectrum(run, tmp_path):
    short = {
        "densnet.learning.job:_SPECTRUM": {"steps": 200, "warm_up": 20},
        "densnet.learning.exploration:_INTERVAL": 15,
        "densnet.training.stages:_WARM_UP": 40,
    }
    command = "densnet learn [2H]F -o out --minutes 0.01 --basis 6-31g"
    first, report = learn(run, command, tmp_path, short, 500)
    assert first["rounds"] == 2 and first["test"]["afe"] < 0.02
    folder = tmp_path / "out"
    old, new = (densnet.load(folder / "rounds" / name).card for name in "12")
    assert report["rounds"] == 3 and new["formulas"]["HF"] > old["formulas"]["HF"]
    best = min(card["validation"]["force_mae"] for card in (old, new))
    assert densnet.load(folder).card["validation"]["force_mae"] == best
    found = densnet.evaluate(densnet.load(folder), folder / "data" / "test", fitting=False)
    assert found["force_mae"] == pytest.approx(report["test"]["force_mae"], rel=1e-3)
    assert (folder / "spectrum.png").exists()
    assert report["frequencies"]["dft"] == pytest.approx([2660], abs=100)
    for masses in (
        open_store(folder / "run.zarr").masses,
        densnet.load(folder).example().get_masses(),
    ):
        np.testing.assert_allclose(sorted(np.asarray(masses)), [2.014, 18.998], atol=1e-3)


def test_cdft_learn_survives_and_leaves_a_tested_model(run, tmp_path):
    short = {
        "cdft.training.learning:_TRAINING": {"planar": (0.0, 1000, 16)},
        "cdft.training.learning:_TESTS": {"planar": (0.0, 1000, 6)},
        "cdft.training.learning:_LEAST_TRAINING": 1,
    }
    command = "cdft learn wca wca:sigma=1.1 --temperature 1.5 2 -o out --minutes 0.01"
    first, report = learn(run, command, tmp_path, short, 300)
    assert first["rmse_median"] < 0.05
    assert report["fields"] > first["fields"] or report["rmse_mean"] <= first["rmse_mean"]
    longer = cdft.load(tmp_path / "out" / "rounds" / "1")
    assert longer.provenance["fields"] > first["training"]["fields"]
    assert cdft.load(tmp_path / "out").fluid == sim_data.read_fluid(["wca", "wca:sigma=1.1"])


LIMITS = {  # each request, and the limit that its refusal must state
    "cdft solve gyroid --side 1e4": "16,777,216",
    "cdft solve slit --spacing 1e-320": "16,777,216",
    "cdft solve huge.npy --lengths 8 8 8 --temperature 1 --particles 5": "256 MB",
    "cdft solve huge.json --temperature 1 --particles 5": "16 MB",
    "cdft isotherm gyroid --side 100 --chemical-potential -5 -2 9000": "134,217,728",
    "cdft sweep gyroid --side 100 --temperature 2 --densities "
    "--chemical-potential -5 -2 9000": "4 GB",
    "cdft eos --temperature 1 --density 0.1 0.8 1e9": "10,000",
    "cdft train huge.extxyz -o out": "256 MB",
    "cdft solve slit --model huge": "256 MB",
    "densnet md ethanol --steps 10000000000": "8",
    "densnet md ethanol --replicas 100000000": "1,000,000",
    "densnet cube ethanol --spacing 0.001": "27,000,000",
    "densnet predict huge.extxyz": "(1024 MB|1 GB)",
    "densnet predict 30000.xyz --model ethanol": "20,000",
    "densnet modes ethanols.xyz --model ethanol": "1,?000",
    f"densnet train {STORED}/labels.zarr -o out --points 1000000000": "1,048,576",
    "sim-data label 3000.xyz -o out.zarr": "200",
    "sim-data geometries 3000.xyz -o out.xyz": "1,000",
    "sim-data import huge.extxyz -o out.zarr": "512 MB",
    "sim-data fields out.zarr --count 1000000000": "100,000",
    "sim-data fields out.zarr --steps 100000000000": "1,000,000,000",
    "sim-data fields out.zarr --pair huge.json": "4 MB",
    "sim-data oligothiophene 100000000 -o out.xyz": "10,000",
    "spectra ir huge.extxyz": "1 GB",
}


@pytest.mark.parametrize("command", LIMITS)
def test_too_large_a_request_is_refused_in_little_memory(command, run, tmp_path):
    (tmp_path / "huge").mkdir()
    for name in ("huge.npy", "huge.json", "huge.extxyz", "huge/model.json"):
        with (tmp_path / name).open("wb") as file:
            file.truncate(2**32)  # which takes no room
    for count in (3000, 30_000):
        if f"{count}.xyz" in command:
            grid = 1.5 * np.indices((count // 100, 10, 10)).reshape(3, -1).T
            ase.Atoms([1] * count, grid).write(tmp_path / f"{count}.xyz")
    if "ethanols.xyz" in command:  # 1,008 atoms that the model covers, so only their count is wrong
        one = densnet.load("ethanol").example()
        places = 15 * np.indices((4, 4, 7)).reshape(3, -1, 1).transpose(1, 2, 0) + one.positions
        ase.Atoms(np.tile(one.numbers, 112), places.reshape(-1, 3)).write(tmp_path / "ethanols.xyz")
    ending = run(command, tmp_path, memory=2**28)
    assert ending["status"] == 1
    assert re.search(rf" {LIMITS[command]}(?!,?\d)", ending["errors"]), ending["errors"]
    assert len(ending["errors"].strip().splitlines()) == 1
    assert "allocate" not in ending["errors"]
