"""Reference calculations for a general model of organic molecules: PBE-D4/aug-cc-pVDZ.

python recipes/organics/label.py FOLDER [--shards 40] [--workers N]

Each training shard holds one frame of each of 250 new molecules or pairs. The same command
resumes, and a larger --shards adds to what is there.
"""

import argparse
import itertools
import random
from pathlib import Path

import numpy as np
from chemistry import SMALLEST, draw, held_out, molecules
from frames import thermal_frame
from rdkit import Chem

import densnet
import sim_data

METHOD = sim_data.Method(d4=True)
SHARD = 250
_TESTS = {"test/000": slice(29), "test/001": slice(29, None)}
_SMALLEST = 0.025  # a share of the frames
_PAIRS = [0.09] * 9 + [0.2]  # that share in each shard; the last value holds for all later ones
_TEMPERATURES = 100, 900  # K
_LARGEST_IN_PAIR = 7  # heavy atoms


def shards():
    """The name and the frames of the validation shard, then of each training shard."""
    choices = random.Random(0)
    fresh = molecules(choices)
    for index in itertools.count():
        size = SHARD if index else SHARD // 2
        pairs = _PAIRS[min(index, len(_PAIRS) - 1)]
        systems = [_system(next(fresh), pairs, choices) for _ in range(size)]
        yield f"train/{index - 1:03}" if index else "validation/000", _frames(systems, index)


def test_frames(part):
    """One frame of some held-out molecules at 300 K, from GFN2-xTB and not the force field."""
    for seed, smiles in list(enumerate(held_out().values()))[part]:
        start = sim_data.from_smiles(smiles)
        yield sim_data.sample_geometries(start, 1, temperature=300, seed=seed)[0]


def has_orbitals(name):
    """Testing needs the whole density. Training does with samples, which take far less space."""
    folder, index = name.split("/")
    return folder != "train" or int(index) < 2


def _system(smiles, pairs, choices):
    choice = choices.random()
    if choice < _SMALLEST:
        return draw(SMALLEST, choices)
    small = Chem.MolFromSmiles(smiles).GetNumAtoms() <= _LARGEST_IN_PAIR
    if small and choice < _SMALLEST + 2 * pairs:  # about half of the molecules are small
        return f"{smiles}.{smiles if choices.random() < 0.1 else draw(SMALLEST, choices)}"
    if choice > 1 - _SMALLEST / 2:
        return f"{draw(SMALLEST, choices)}.{draw(SMALLEST, choices)}"
    return smiles


def _frames(systems, seed):
    rng = np.random.default_rng(seed)
    for smiles in systems:
        temperature = rng.uniform(*_TEMPERATURES) / (1 + ("." in smiles))
        if atoms := thermal_frame(smiles, temperature, rng):
            atoms.info["origin"] = "MMFF94 Langevin MD, {} to {} K".format(*_TEMPERATURES)
            yield atoms


def label(frames, path, orbitals, workers):
    """The shipped model's densities start the SCF, which shortens it and changes no label."""
    starts = densnet.starts(densnet.load("organics", extrapolate=True), frames)
    return sim_data.label(frames, path, METHOD, starts=starts, orbitals=orbitals, workers=workers)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shards", type=int, default=40, help="training shards in all (40)")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    wanted = itertools.islice(shards(), 1 + arguments.shards)
    tests = [(name, test_frames(part)) for name, part in _TESTS.items()]
    for name, frames in itertools.chain(tests, wanted):
        path = arguments.folder / f"{name}.zarr"
        if not path.exists():
            shard = label(list(frames), path, has_orbitals(name), arguments.workers)
            print(f"{path}: {shard.sizes['sample']} labels", flush=True)


if __name__ == "__main__":
    main()
