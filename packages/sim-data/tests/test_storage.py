import json
import tracemalloc

import numpy as np
import pytest

import sim_data
from sim_data.storage.disk_cache import DiskCache


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "result.txt"
    path.write_text("old")
    with pytest.raises(OSError, match="disk"), sim_data.atomic_path(path, overwrite=True) as draft:
        draft.write_text("half")
        raise OSError("disk full")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    with pytest.raises(FileExistsError), sim_data.atomic_path(path):
        pass


def test_two_jobs_cannot_share_an_output(tmp_path):
    with (
        sim_data.exclusive(tmp_path / "out"),
        pytest.raises(FileExistsError, match="another running job"),
        sim_data.exclusive(tmp_path / "out"),
    ):
        pass


def test_checkpoints_keep_their_structure(tmp_path):
    state = {"step": 3, "moments": {0: [np.arange(6.0).reshape(2, 3).T, None]}, "array": "text"}
    sim_data.write_checkpoint(tmp_path / "state", state)
    np.testing.assert_equal(sim_data.read_checkpoint(tmp_path / "state"), state)
    (tmp_path / "state").write_bytes(b"nonsense")
    with pytest.raises(ValueError, match="damaged"):
        sim_data.read_checkpoint(tmp_path / "state")


@pytest.fixture
def model(tmp_path):
    sim_data.write_model(tmp_path / "model", "toy", 2, {"scale": 1.5}, {"w": np.arange(64.0)})
    return tmp_path / "model"


def test_models_round_trip_and_name_their_kind(model):
    np.testing.assert_equal(
        sim_data.read_model(model, "toy", 2), ({"scale": 1.5}, {"w": np.arange(64.0)})
    )
    with pytest.raises(ValueError, match="is a toy model"):
        sim_data.read_model(model, "other", 2)
    with pytest.raises(ValueError, match="upgrade"):
        sim_data.read_model(model, "toy", 1)


@pytest.mark.parametrize("seed", range(10))
def test_any_flipped_bit_in_the_weights_is_found(model, seed):
    random = np.random.default_rng(seed)
    data = bytearray((model / "weights.safetensors").read_bytes())
    data[random.integers(len(data))] ^= 1 << random.integers(8)
    (model / "weights.safetensors").write_bytes(data)
    with pytest.raises(ValueError, match="damaged"):
        sim_data.read_model(model, "toy", 2)


@pytest.mark.parametrize("text", ["", "[]", "{}", None])
def test_damaged_settings_are_found(model, text):
    header = json.loads((model / "model.json").read_text()) | {"settings": {"scale": 1.6}}
    (model / "model.json").write_text(json.dumps(header) if text is None else text)
    with pytest.raises(ValueError, match="damaged"):
        sim_data.read_model(model, "toy", 2)


def test_a_second_writer_is_refused_and_a_dead_one_is_cleared_away(tmp_path):
    (tmp_path / ".sim-data-draft-out" / "half").mkdir(parents=True)
    with sim_data.atomic_path(tmp_path / "out") as draft:
        draft.write_text("first")
        with pytest.raises(FileExistsError, match="another running job"):
            sim_data.atomic_path(tmp_path / "out").__enter__()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["first"]


def test_a_spill_gives_back_its_rows_and_holds_none():
    spill = DiskCache()
    tracemalloc.start()
    for key in range(40):
        spill[key] = np.full((500, 500), key).T, "name", np.zeros((0, 3))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * 8 * 500**2
    np.testing.assert_equal(spill.get(7, None), [np.full((500, 500), 7), "name", np.zeros((0, 3))])
