import dataclasses
import hashlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from ase.build import molecule
from ase.constraints import FixAtoms

from sim_data import Fluid, FluidSystem, Mie, fingerprint
from sim_data.fields.dataset import write_runs
from sim_data.fields.engines.choice import Engine
from sim_data.fields.potentials import Distance, Hard, Potential, Term
from sim_data.jobs import identity
from sim_data.storage.schema import Schema
from sim_data.storage.stores import open_store, write_store


def assert_all_differ(inputs):
    assert len({fingerprint(each) for each in inputs}) == len(inputs)


def test_plain_json_keeps_the_digest_that_stored_shards_hold():
    text = b'["labels", {"a": [1, 2.5], "b": null}]'
    assert fingerprint(["labels", {"b": None, "a": (1, 2.5)}]) == hashlib.sha256(text).hexdigest()


def test_an_array_is_known_by_its_values_shape_and_precision_but_not_its_layout():
    values = np.arange(6.0).reshape(2, 3)
    nudged = np.nextafter(values, 9)
    texts = np.array(["a", "b"], object), np.array(["a", "c"], object)
    assert_all_differ([values, nudged, values.reshape(3, 2), values.astype("float32"), *texts])
    assert fingerprint(np.asfortranarray(values)) == fingerprint(values)


def test_atoms_are_known_by_every_physical_property():
    changes = [
        lambda atoms: None,
        lambda atoms: atoms.translate([1e-9, 0, 0]),
        lambda atoms: atoms.set_atomic_numbers([16, 1, 1]),
        lambda atoms: atoms.set_masses([16, 2, 2]),
        lambda atoms: atoms.set_momenta(np.eye(3)),
        lambda atoms: atoms.set_initial_charges([1, 0, 0]),
        lambda atoms: atoms.set_initial_magnetic_moments([2, 0, 0]),
        lambda atoms: atoms.set_cell([9, 9, 9]),
        lambda atoms: atoms.set_pbc(True),
        lambda atoms: atoms.set_constraint(FixAtoms([0])),
        lambda atoms: atoms.info.update(charge=1),
    ]
    waters = [molecule("H2O") for _ in changes]
    for change, atoms in zip(changes, waters, strict=True):
        change(atoms)
    assert_all_differ(waters)
    assert fingerprint(waters[0]) == fingerprint(molecule("H2O"))


def test_a_module_is_known_by_its_weights_precision_and_settings():
    torch = pytest.importorskip("torch")

    def network(weight=1.0, slope=0.1):
        layers = torch.nn.Linear(2, 2, bias=False), torch.nn.LeakyReLU(slope)
        torch.nn.init.constant_(layers[0].weight, weight)
        return torch.nn.Sequential(*layers)

    variants = network(2.0), network(slope=0.2), network().double(), network().bfloat16()
    assert_all_differ([network(), *variants])
    assert fingerprint(network().eval().requires_grad_(False)) == fingerprint(network())
    assert fingerprint(torch.eye(3)[:, 1]) == fingerprint(np.eye(3, dtype="float32")[:, 1])


def test_stored_data_are_known_by_content_and_not_by_place(tmp_path, monkeypatch):
    monkeypatch.setattr(identity, "_BLOCK_VALUES", 4)
    data = xr.Dataset({"energy": (("sample", "k"), np.ones((5, 3)))}, {"k": [1, 2, 3]}, {"T": 1})
    last = data.copy(deep=True)
    last.energy[-1, -1] = 2
    assert_all_differ([data, last, data.assign_attrs(T=2), data.assign_coords(k=[1, 2, 4])])
    write_store(data, tmp_path / "data.zarr")
    assert fingerprint(open_store(tmp_path / "data.zarr")) == fingerprint(data)


def test_dataclasses_count_and_names_of_things_are_refused():
    Settings = dataclasses.make_dataclass("Settings", ["steps", "weights"])
    assert_all_differ([Settings(1, np.ones(2)), Settings(2, np.ones(2)), Settings(1, np.zeros(2))])
    for name in (Path("data.zarr"), print):
        with pytest.raises(TypeError, match="pass its content"):
            fingerprint([name])


def test_each_input_of_a_simulation_makes_another_job(tmp_path):
    """The sampler is left out: it only has to succeed once, for the first job."""

    def system(edge=1.0, **changes):
        term = Term(Distance((0, 0, 0)), Hard(), edge)
        settings = {"shape": (8, 1, 1), "temperature": 1.5, "chemical_potential": np.array(-3.0)}
        return FluidSystem(Potential((8, 8, 8), (term,)), **settings | changes)

    def write(systems, steps=1000, seed=0, engine="numba"):
        request = systems, steps, seed, Engine(engine)
        with ThreadPoolExecutor(1) as pool:
            write_runs(tmp_path / "out", Schema("toy", 1, {}), work, *request, executor=pool)

    def work(*_, seed):
        return {}

    pytest.importorskip("numba")
    write([system()])
    write([system()])
    others = [
        system(edge=1.1),
        system(shape=(16, 1, 1)),
        system(temperature=1.6),
        system(chemical_potential=np.array(-3 - 1e-10)),
        system(chemical_potential=None, particles=10),
        system(start_empty=True),
        system(fluid=Fluid(Mie(n=13))),
    ]
    requests = [{"systems": [other]} for other in others]
    requests += [{"systems": [system()] * 2}, {"steps": 2000}, {"seed": 1}, {"engine": "torch"}]
    for request in requests:
        with pytest.raises(FileExistsError, match="other work"):
            write(**{"systems": [system()]} | request)
