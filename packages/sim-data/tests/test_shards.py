import os
import sys
import time
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import xarray as xr

from sim_data import SampleRejected, process_pool
from sim_data.jobs.shards import write_shard
from sim_data.storage.schema import Schema, Variable

SCHEMA = Schema("toy", 1, {"values": Variable(("k",), "float64", "1", "n copies of n")})


def write(path, tasks, log, failing=None):
    def work(n):
        if n == failing:
            raise OSError("the node went down")
        if n == 0:
            raise SampleRejected("nothing there")
        with log.open("a") as file:
            file.write(f"{n}\n")
        return {"values": np.full(n, n)}

    common = xr.Dataset({"shared": ("j", [1, 2])}, attrs={"seed": 7})
    return write_shard(path, SCHEMA, work, tasks, identity=tasks, common=lambda: common, workers=1)


def test_an_interrupted_job_resumes_without_repeating_work(tmp_path):
    path, log = tmp_path / "toy.zarr", tmp_path / "log"
    with pytest.raises(OSError, match="went down"):
        write(path, [1, 0, 2, 3], log, failing=3)
    assert not path.exists()
    with pytest.raises(FileExistsError, match="unfinished job"):
        write(path, [5], log)
    write(path, [1, 0, 2, 3], log)
    write(path, [1, 0, 2, 3], log)
    assert log.read_text().split() == ["1", "2", "3"]

    shard = xr.open_zarr(path)
    assert shard["values"].values.tolist() == [[1, 0, 0], [2, 2, 0], [3, 3, 3]]
    assert shard["sample"].values.tolist() == [0, 2, 3]
    assert shard.attrs["rejected"] == {"1": "nothing there"}
    with pytest.raises(FileExistsError, match="other work"):
        write(path, [5], log)


def test_a_failure_stops_the_tasks_that_wait(tmp_path):
    with pytest.raises(OSError, match="went down"):
        write(tmp_path / "toy.zarr", list(range(1, 2000)), tmp_path / "log", failing=2)
    assert len((tmp_path / "log").read_text().split()) < 1000


def test_a_shard_of_many_chunks_is_whole(tmp_path):
    sizes = [200_000, 150_000, 200_001, 3, 199_999]
    shard = write(tmp_path / "toy.zarr", sizes, tmp_path / "log")
    assert shard["values"].sum("k").values.tolist() == [n * n for n in sizes]
    assert shard.attrs["seed"] == 7 and shard.shared.values.tolist() == [1, 2]
    assert len(SCHEMA.open(tmp_path)) == 1
    with pytest.raises(ValueError, match="holds toy, not other"):
        Schema("other", 1, {}).open(tmp_path)

    next((tmp_path / "toy.zarr" / "values").glob("1.*")).unlink()
    with pytest.raises(ValueError, match="damaged"):
        SCHEMA.open(tmp_path)


def invert(n):
    return {"values": np.linalg.inv(np.full((1, 1), n))[0]}


def write_inverses(path, tasks):
    with ThreadPoolExecutor(1) as pool:
        options = {"identity": tasks, "common": xr.Dataset, "executor": pool}
        return write_shard(path, SCHEMA, invert, tasks, **options)


def test_a_numerical_error_costs_only_its_own_sample(tmp_path):
    shard = write_inverses(tmp_path / "toy.zarr", [0, 2, 0, 4])
    assert shard["values"].values.tolist() == [[0.5], [0.25]]
    assert shard.attrs["rejected"] == {"0": "Singular matrix", "2": "Singular matrix"}


@pytest.mark.parametrize("count", [2, 50])
def test_an_error_in_every_sample_is_raised_and_leaves_nothing(count, tmp_path):
    with pytest.raises(ValueError, match="Singular"):
        write_inverses(tmp_path / "toy.zarr", [0] * count)
    assert not list(tmp_path.iterdir())


def test_a_worker_that_loads_large_libraries_late_is_not_restarted():
    def grow():
        sys.modules[__name__ + ".ballast"] = ballast = types.ModuleType("ballast")
        ballast.values = np.ones(45_000_000)
        time.sleep(1.1)  # loky looks at the memory once a second

    with process_pool(1) as pool:
        first = pool.submit(os.getpid).result()
        pool.submit(grow).result()
        assert pool.submit(os.getpid).result() == first


def test_a_killed_worker_gives_a_short_message():
    with pytest.raises(RuntimeError, match="fewer --workers"), process_pool(1) as pool:
        pool.submit(os._exit, 1).result()
