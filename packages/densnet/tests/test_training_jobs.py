"""Which training runs count as the same job."""

import dataclasses
from pathlib import Path

import ase.io
import pytest
import torch
from ase.calculators.singlepoint import SinglePointCalculator

import densnet
import sim_data
from densnet.training.labels import Labels
from sim_data.storage.stores import write_store

NO_STEPS = densnet.Recipe(density_steps=0, energy_steps=0)


def test_each_stored_value_changes_the_digest_of_labels(datasets, tmp_path):
    shard = sim_data.open_labels(datasets / "validation")[0].isel(sample=[0, 1])
    shard = shard.load().drop_encoding().drop_vars("xyz")

    def digest(name, scaled=None):
        write_store(
            shard.assign({scaled: shard[scaled] * 1.001} if scaled else {}), tmp_path / name
        )
        return Labels.read(tmp_path / name).digest()

    names = "positions", "energy", "forces", "dipole", "orbitals", "free_atoms"
    digests = [digest("first"), digest("copy"), *(digest(name, name) for name in names)]
    assert digests[0] == digests[1] and len(set(digests)) == 1 + len(names)


def test_each_input_of_training_makes_another_job(ethanol, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def train(energy=0.0, held_out=0.0, init="ethanol", recipe=NO_STEPS, **options):
        for name, value in {"data.xyz": energy, "validation.xyz": held_out}.items():
            atoms = ethanol()
            atoms.calc = SinglePointCalculator(atoms, energy=value, forces=atoms.positions)
            ase.io.write(name, atoms)
        options |= {"validation": "validation.xyz", "init": init, "recipe": recipe}
        return densnet.train("data.xyz", "model", **options)

    first = train()
    Path("model.checkpoint").write_text("mine")
    assert train(init=densnet.load("ethanol")).card == first.card
    assert Path("model.checkpoint").read_text() == "mine"

    nudged = densnet.load("ethanol")
    next(nudged.network.energy.parameters()).add_(1e-3)
    changes = [{"energy": 1.0}, {"held_out": 1.0}, {"clock": lambda: 0}, {"init": nudged}]
    changes.append({"init": densnet.load("ethanol", dtype=torch.float64)})
    for name, value in vars(NO_STEPS).items():
        if name not in (
            "density_steps",
            "joint_steps",
            "general",
        ):  # files of forces do not train the density
            step = 1 if isinstance(value, int) else 0.01
            changes.append({"recipe": dataclasses.replace(NO_STEPS, **{name: value + step})})
    for change in changes:
        with pytest.raises(FileExistsError, match="other data or settings"):
            train(**change)
