"""Resumable parallel jobs that each write one shard: a Zarr store that never changes afterwards.

A finished sample goes to ``<shard>.partial/`` at once. When all are there, they are stacked into
the store, which appears in one rename.
"""

import hashlib
import json
import os
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager, nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import loky
import numpy as np
import xarray as xr
from tqdm import tqdm

from .atomic import PathLike, atomic_path, exclusive
from .schema import Schema

Task = TypeVar("Task")
Sample = Mapping[str, Any]

_THREAD_VARIABLES = (
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "OPENMM_CPU_THREADS",
)
_CHUNK_BYTES = 2**22
_ZARR: dict[str, Any] = {"zarr_format": 2, "write_empty_chunks": True}


class SampleRejected(RuntimeError):
    """A calculation ended without a sound result. The job records why, and goes on."""


def write_shard(
    path: PathLike,
    schema: Schema,
    work: Callable[[Task], Sample],
    tasks: Sequence[Task],
    *,
    identity: Any,
    common: xr.Dataset,
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """Store ``work(task)`` for every task, and return the opened shard.

    ``work`` returns the schema's variables; arrays of unequal size are padded with zeros.
    ``common`` holds the attributes, coordinates and arrays that belong to no one sample.
    ``identity`` is JSON that tells this job from any other: the same job resumes, and another
    is refused. The coordinate ``sample`` gives each sample's place in ``tasks``, and the
    attribute ``rejected`` maps the missing places to their reasons. The tasks go to ``executor``,
    or else to processes that share ``workers`` cores.
    """
    if not tasks:
        raise ValueError("there is nothing to compute")
    if workers is not None and workers < 1:
        raise ValueError(f"workers must be at least 1, got {workers}")
    path = Path(path)
    partial = Path(f"{path}.partial")
    job = hashlib.sha256(json.dumps([schema.name, identity], sort_keys=True).encode()).hexdigest()
    with exclusive(path):
        if not path.exists():
            _claim(partial, job)
            _compute(partial, work, tasks, workers, executor, progress)
            _stack(partial, path, schema, common.assign_attrs(job=job))
        if not (path / ".zgroup").exists() or schema.open_shard(path).attrs.get("job") != job:
            raise FileExistsError(
                f"{path} already exists and holds other work: choose another name"
            )
        shutil.rmtree(partial, ignore_errors=True)
    return schema.open_shard(path)


def _claim(partial: Path, job: str) -> None:
    if not (partial / job).exists() and any(partial.glob("*.npz")):
        raise FileExistsError(
            f"{partial} holds an unfinished job with other input or settings: "
            "repeat that job to finish it, or choose another name"
        )
    if not (partial / job).exists():
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        (partial / job).touch()


@contextmanager
def process_pool(workers: int | None = None, tasks: int = 2**30) -> Iterator[Executor]:
    """At most ``tasks`` processes that share ``workers`` cores, and end with this one."""
    cores = workers or loky.cpu_count()
    processes = min(cores, tasks)
    threads = dict.fromkeys(_THREAD_VARIABLES, str(cores // processes))
    pool = loky.ProcessPoolExecutor(
        processes, env=threads, initializer=_end_with, initargs=[os.getpid()]
    )
    try:
        yield pool
    finally:
        pool.shutdown(kill_workers=True)


def _end_with(parent: int) -> None:
    """Make this worker stop when its parent is killed, and not compute on for nobody."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    if os.getppid() == parent:  # not so where a launcher starts Python, as on Windows
        threading.Thread(target=watch, daemon=True).start()


def _compute(
    partial: Path,
    work: Callable[[Task], Sample],
    tasks: Sequence[Task],
    workers: int | None,
    executor: Executor | None,
    progress: bool,
) -> None:
    done = {int(file.stem) for file in partial.glob("[0-9]*.*")}
    todo = [index for index in range(len(tasks)) if index not in done]
    if not todo:
        return
    bar = tqdm(total=len(tasks), initial=len(done), disable=not progress, unit="sample")
    with bar, nullcontext(executor) if executor else process_pool(workers, len(todo)) as pool:
        futures = {pool.submit(work, tasks[index]): index for index in todo}
        for future in as_completed(futures):
            index = futures.pop(future)
            try:
                sample = future.result()
            except SampleRejected as reason:
                with atomic_path(partial / f"{index:08}.rejected") as draft:
                    draft.write_text(str(reason), encoding="utf-8")
            else:
                with atomic_path(partial / f"{index:08}.npz") as draft:
                    np.savez(draft, allow_pickle=False, **sample)
            bar.update()


def _stack(partial: Path, path: Path, schema: Schema, common: xr.Dataset) -> None:
    files = sorted(partial.glob("*.npz"))
    rejected = {
        str(int(file.stem)): file.read_text(encoding="utf-8")
        for file in sorted(partial.glob("*.rejected"))
    }
    if not files:
        shutil.rmtree(partial)
        raise SampleRejected(
            f"no sample could be stored; the first: {next(iter(rejected.values()))}"
        )
    attrs = {
        **common.attrs,
        "schema": schema.name,
        "schema_version": schema.version,
        "programs": {**common.attrs.get("programs", {}), "sim-data": version("sim-data")},
        "rejected": rejected,
    }
    sizes: dict[str, int] = {}
    for file in files:
        with np.load(file) as sample:
            for name, variable in schema.variables.items():
                for dim, size in zip(variable.dims, sample[name].shape, strict=True):
                    sizes[dim] = max(sizes.get(dim, 0), size)
    step = max(1, _CHUNK_BYTES // _block(files[:1], schema, sizes).nbytes)
    with atomic_path(path) as draft:
        for start in range(0, len(files), step):
            block = _block(files[start : start + step], schema, sizes).assign_attrs(attrs)
            if start:
                block.to_zarr(draft, append_dim="sample", **_ZARR)
            else:
                chunks = {name: {"chunks": block[name].shape} for name in schema.variables}
                block.merge(common).to_zarr(draft, encoding=chunks, **_ZARR)


def _block(files: Sequence[Path], schema: Schema, sizes: Mapping[str, int]) -> xr.Dataset:
    block = xr.Dataset(coords={"sample": [int(file.stem) for file in files]})
    samples = []
    for file in files:
        with np.load(file) as sample:
            samples.append(dict(sample))
    for name, (dims, dtype, units, description) in schema.variables.items():
        shape = (len(files), *(sizes[dim] for dim in dims))
        values = np.zeros(shape, object if dtype == "str" else dtype)
        for row, sample in enumerate(samples):
            place: Any = (row, *map(slice, sample[name].shape))
            values[place] = sample[name][()]
        attrs = {"units": units, "long_name": description}
        block[name] = (("sample", *dims), values, attrs)
    return block
