"""Which files a command replaces, and which training runs count as the same job."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import cdft
import sim_data
from cdft.cli import main
from cdft.training import fit, learning
from cdft.training.uniform import States
from sim_data.jobs.journal import open_journal
from sim_data.storage.stores import write_store

EOS = ["eos", "--temperature", "1.2", "--density", "0.1", "0.5", "3"]


def test_overwrite_keeps_files_that_only_look_like_results(tmp_path, capsys):
    mine = [tmp_path / name for name in ("labels.zarr/.zgroup", "figure1.png", "density.cube")]
    mine[0].parent.mkdir()
    for file in mine:
        file.write_text("mine")
    folder = ["-o", str(tmp_path), "--overwrite"]
    assert main([*EOS, *folder]) == 0
    assert main(["structure", "--temperature", "1.5", "--density", "0.3", *folder]) == 0
    assert "eos" not in capsys.readouterr().out.splitlines()[-1]
    assert not list(tmp_path.glob("eos.*")) and (tmp_path / "structure.png").exists()

    mine.append(tmp_path / "eos.csv")
    mine[-1].write_text("mine")
    assert main([*EOS, *folder]) == 1
    printed = capsys.readouterr()
    assert "eos.csv is not a result" in printed.err and not printed.out
    assert [file.read_text() for file in mine] == ["mine"] * 4


def test_each_input_of_training_makes_another_job(datasets, tmp_path, monkeypatch):
    for name in ("Objective", "Solutes", "_fit"):  # the steps have no part in the identity
        monkeypatch.setattr(fit, name, lambda *_: SimpleNamespace())
    shards = {
        "fields": sim_data.FIELDS.open_shard(datasets / "train" / "planar-1.zarr"),
        "states": sim_data.STATES.open_shard(datasets / "train" / "states-13.zarr"),
    }
    shards = {
        name: each.isel(sample=[0, 1]).load().drop_encoding() for name, each in shards.items()
    }

    def write(name, scaled=None):
        copy = shards[name].copy(deep=True)
        if scaled:
            copy[scaled].values *= 1.001
        for text in set(copy.variables) & {"species", "axis", "definition"}:
            copy[text] = copy[text].astype(object)
        write_store(copy, path := tmp_path / f"{name}-{scaled}.zarr")
        return path

    plain = {name: write(name) for name in shards}

    def train(scaled=None, init=None, recipe=None, **options):
        data = plain | ({scaled[0]: write(*scaled)} if scaled else {})
        request = data.values(), tmp_path / "model", cdft.Recipe(**recipe or {})
        return cdft.train(*request, init="ljts" if init is None else init, **options)

    assert np.isfinite(shards["fields"].chemical_potential).all()
    assert train().provenance == train(init=cdft.load()).provenance
    nudged = cdft.load()
    next(nudged.networks.parameters()).add_(1e-3)
    changes = [{"init": nudged}, {"init": cdft.load(dtype=torch.float64)}, {"clock": lambda: 0}]
    for name in ("density", "potential", "lengths", "temperature", "chemical_potential"):
        changes.append({"scaled": ("fields", name)})
    for name in ("pressure", "structure_factor"):
        changes.append({"scaled": ("states", name)})
    settings = {"steps": 5, "seed": 1}
    changes += [{"recipe": {name: value}} for name, value in settings.items()]
    for change in changes:
        with pytest.raises(FileExistsError, match="other data or settings"):
            train(**change)


def test_learn_simulates_more_states_until_enough_are_dense(datasets, tmp_path, monkeypatch):
    every = States.read(datasets / "train").table
    dense, names = every.isel(sample=every.density > 0.1), []

    def read(*_):  # each batch of states brings eight dense ones
        count = 8 * sum("states" in name for name in names)
        return States(dense.isel(sample=slice(count)).assign(temperature=("sample", [1.5] * count)))

    monkeypatch.setattr(States, "read", read)
    monkeypatch.setattr(learning._Job, "_write", lambda self, pool, name, *_: names.append(name))
    with open_journal(tmp_path, {}, 1) as journal, ThreadPoolExecutor(1) as pool:
        fluid = sim_data.read_fluid("lj")
        learning._Job(journal, fluid, [1.4, 1.6], 0, None, pool, "cpu")._simulate(0, 60)
    assert sum("states" in name for name in names) == 3
