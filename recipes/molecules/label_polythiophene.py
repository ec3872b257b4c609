"""Make the oligothiophene labels. Repeat the command to resume.

python recipes/molecules/label_polythiophene.py FOLDER [--train 1:36 2:60 3:72] [--test ...]

A size is RINGS:LABELS. The paper's are --train 1:900 2:900 3:900 4:900 6:900
--validation 1:100 2:100 3:100 4:100 6:100, with 8-, 10- and 12-mers in --test.
"""

import argparse
from pathlib import Path

import ase
import numpy as np

import densnet
import sim_data
from densnet.training.labels import Labels

METHOD = sim_data.Method(d4=True)
HOT, ROOM = 450, 300  # K
CANDIDATES = 4  # for each label


def sizes(text):
    rings, count = map(int, text.split(":"))
    return rings, count


def label(path, make_frames, pool, pilot=None):
    if not path.exists():
        frames = make_frames()
        starts = densnet.starts(pilot, frames) if pilot else None
        sim_data.label(frames, path, METHOD, starts=starts, executor=pool, progress=True)


def retwisted(frames, share, seed):
    """Thermal chains seldom cross the barrier, so a share gets one link turned to any angle."""
    random, links = np.random.default_rng(seed), (frames[0].numbers == 16).sum() - 1
    return [
        sim_data.twisted(atoms, random.integers(links), random.uniform(0, 360))
        if links and random.random() < share
        else atoms
        for atoms in frames
    ]


def from_xtb(rings, count):
    frames = sim_data.sample_geometries(
        sim_data.oligothiophene(rings), count, temperature=600, seed=rings
    )
    return retwisted(frames, 0.8, rings)


def from_model(pilot, rings, temperature, replicas, each, seed):
    """``each`` frames, 100 fs apart, of trajectories that start from disordered chains."""
    chains = [sim_data.oligothiophene(rings, syn=0.3, seed=seed + n) for n in range(replicas)]
    options = {"ensemble": "langevin", "friction": 0.01, "warm_up": 300, "sample_every": 100}
    run = densnet.simulate(
        pilot, chains, temperature, 100 * each, 1.0, replicas, seed, frame_every=100, **options
    )
    origin = f"DenSNet Langevin MD, {temperature} K, {replicas} trajectories, seed {seed}"
    return [
        ase.Atoms(run.numbers.values, positions - positions.mean(axis=0), info={"origin": origin})
        for positions in np.concatenate(
            run.positions.values[run.stopped.values < 0, 1:].astype(float)
        )
    ]


def chosen(pilot, rings, count, known):
    replicas = -(-CANDIDATES * count // 12)
    frames = retwisted(from_model(pilot, rings, HOT, replicas, 12, 10_000 * rings), 0.1, rings)
    beside = [atoms for atoms in known if len(atoms) == len(frames[0])]
    return [frames[n] for n in sim_data.diverse(frames, count, beside)]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    defaults = {"train": "1:36 2:60 3:72", "validation": "3:3 4:3", "test": "1:4 2:4 3:3 4:3 6:2"}
    for name, default in defaults.items():
        parser.add_argument(
            f"--{name}", type=sizes, nargs="*", default=[*map(sizes, default.split())]
        )
    parser.add_argument("--pilot", type=Path, help="where the pilot model goes (FOLDER/pilot)")
    parser.add_argument("--workers", type=int)
    arguments = parser.parse_args()
    folder = arguments.folder
    pilot_path = arguments.pilot or folder / "pilot"
    first = {rings: max(2, count // (2 * rings + 1)) for rings, count in arguments.train}
    shards = {rings: folder / "train" / f"xtb-{rings}.zarr" for rings in first}

    with sim_data.process_pool(arguments.workers) as pool:
        for rings, path in shards.items():
            label(path, lambda n=rings: from_xtb(n, first[n]), pool)
        if not pilot_path.exists():
            recipe = densnet.Recipe(density_steps=500, energy_steps=1200, batch=4)
            densnet.train(shards.values(), pilot_path, recipe=recipe, init="ethanethiol")
        pilot = densnet.load(pilot_path, extrapolate=True)
        known = [item.atoms for item in Labels.read(shards.values()).items]
        for rings, count in arguments.train:
            rest = rings, count - first[rings], known
            label(
                folder / "train" / f"md-{rings}.zarr", lambda r=rest: chosen(pilot, *r), pool, pilot
            )
        for offset, part in ((3000, "validation"), (6000, "test")):
            for rings, count in getattr(arguments, part):
                run = rings, ROOM, count, 1, 10_000 * rings + offset
                path = folder / part / f"md-{rings}.zarr"
                label(path, lambda run=run: from_model(pilot, *run), pool, pilot)


if __name__ == "__main__":
    main()
