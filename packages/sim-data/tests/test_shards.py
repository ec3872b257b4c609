import numpy as np
import pytest
import xarray as xr

from sim_data import SampleRejected
from sim_data.schema import Schema, Variable
from sim_data.shards import write_shard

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
