"""The ``sim-data pores`` command, the files that it reads and the shards that it writes."""

import json

import numpy as np
import pytest

import sim_data
from sim_data import Framework, PoreSystem, Tabulated
from sim_data.cli import main

pytest.importorskip("numba")

FILE = {
    "cell": [[3, 0, 0], [-1.5, 2.6, 0], [0, 0, 2]],
    "fractions": [[0, 0, 0], [0, 0, 0.5]],
    "sigmas": 1,
    "epsilons": [0.5, 0.8],
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.json").write_text(json.dumps(FILE))
    (tmp_path / "b.json").write_text(json.dumps(FILE | {"sigmas": 0.9}))
    return tmp_path


def test_random_frameworks_make_a_shard_that_can_be_repeated(folder, capsys):
    command = "pores p.zarr --count 2 --side 12 --temperature 3 --steps 100000 --workers 1"
    assert main(command.split()) == 0
    (shard,) = sim_data.PORES.open("p.zarr")
    assert shard.density.shape == (2, 1, 12, 12, 12) and shard.method["engine"] == "numba"
    solid = Framework.from_json(shard.definition.values[1, 0])
    system = PoreSystem(solid, (12, 12, 12), 3.0, shard.chemical_potential.values[1, 0])
    again = sim_data.sample_pore(system, 100_000, seed=int(shard.seed[1]))
    np.testing.assert_allclose(shard.density[1], again.density, rtol=0.008)
    assert again.density.mean() * np.linalg.det(solid.cell) == pytest.approx(again.particles[0])

    assert main(command.split()) == 0
    assert main([*command.split(), "--seed", "1"]) == 1
    assert "holds other work" in capsys.readouterr().err


def test_openmm_simulates_a_mixture_in_given_frameworks(folder):
    pytest.importorskip("openmm")
    command = "pores p.zarr --framework a.json b.json --pair lj mie:n=15 --temperature 2 "
    command += "--chemical-potential -6 -7 --spacing 1 --steps 2000 --engine openmm "
    assert main([*command.split(), "--platform", "CPU", "--workers", "1"]) == 0
    (shard,) = sim_data.PORES.open("p.zarr")
    assert shard.density.shape == (1, 2, 3, 4, 2) and shard.steps == 2000
    assert (shard.method["engine"], shard.method["platform"]) == ("openmm", "CPU")
    assert "openmm" in shard.programs
    assert [Framework.from_json(text).sigmas[0] for text in shard.definition.values[0]] == [1, 0.9]


def test_a_shard_holds_a_table_and_knows_it_from_another(folder):
    def write(values):
        system = PoreSystem(Tabulated(FILE["cell"], values), (2, 1, 1), 2.0, -5.0)
        return sim_data.write_pores("p.zarr", [system], 50_000)

    values = np.zeros((12, 12, 12))
    values[6:] = np.inf
    shard = write(values)
    np.testing.assert_array_equal(Tabulated.from_json(shard.definition.item()).values, values)
    assert shard.density[0, 0, 1] == 0 < shard.density[0, 0, 0]
    values[5, 5, 5] = 0.01
    with pytest.raises(FileExistsError):
        write(values)


GIVEN = "--framework a.json --temperature 1 --chemical-potential -5"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--count 0", "count must be"),
        ("--side 4", "8 to 40"),
        ("--count 1 --steps 5", "at least 1000"),
        ("--temperature nan", "temperatures must be positive"),
        ("--chemical-potential -5", "need --framework"),
        ("--pair wca", "--pair needs --framework"),
        ("--count 1 --platform CPU", "only be chosen for the openmm"),
        ("--framework a.json --temperature 1", "needs --temperature and --chemical-potential"),
        (f"{GIVEN} --count 3", "for random frameworks"),
        (f"{GIVEN} --spacing 0", "spacing must be positive"),
        (f"{GIVEN} inf", "finite chemical potential"),
        (f"{GIVEN} --pair lj wca", "groups of 2"),
        (f"{GIVEN} --framework a.json b.json", "each of the 1 species"),
        (f"{GIVEN} --framework missing.json", "missing.json"),
    ],
)
def test_the_command_names_bad_input(options, message, folder, capsys):
    assert main(["pores", "p.zarr", *options.split()]) == 1
    assert message in capsys.readouterr().err
    assert not list(folder.glob("*p.zarr*"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[]", "one JSON object"),
        (json.dumps(FILE)[:-1], "not valid JSON"),
        (json.dumps(FILE)[:-1] + ', "Sigmas": 2}', "appears twice"),
        (json.dumps(FILE | {"units": "angstrom"}), "but not 'units'"),
        (json.dumps({"cell": FILE["cell"]}), "also needs fractions, sigmas, epsilons"),
        (json.dumps(FILE | {"cell": [3, 3, 2]}), "three lattice vectors"),
        (json.dumps(FILE | {"fractions": [[0, 0, 0], [0, 0]]}), "rows of equal length"),
        (json.dumps(FILE | {"fractions": [[0, 0, 0], [0, 1, 0]]}), "atoms 1 and 2"),
        (json.dumps(FILE | {"epsilons": [1, 1, 1]}), "each of the 2 atoms"),
        (json.dumps(FILE | {"cutoff": None}), "cutoff must hold numbers"),
    ],
)
def test_a_bad_framework_file_is_named(text, message, folder):
    (folder / "bad.json").write_text(text)
    with pytest.raises(ValueError, match=rf"bad\.json: .*{message}"):
        Framework.read("bad.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_framework_file_may_be_saved_by_any_editor(encoding, folder):
    text = json.dumps({key.title(): value for key, value in FILE.items()}, indent=1)
    (folder / "saved.json").write_text(text, encoding, newline="\r\n")
    assert Framework.read("saved.json").to_json() == Framework(**FILE).to_json()
