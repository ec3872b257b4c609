"""Resumable parallel jobs that each write one shard: a Zarr store that never changes afterwards.

A finished sample goes to ``<shard>.partial/`` at once. When all are there, they are stacked into
the store, which appears in one rename.
"""

import io
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing, nullcontext
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import xarray as xr
from tqdm import tqdm

from ..storage.atomic import PathLike, atomic_path, exclusive
from ..storage.schema import Schema
from ..storage.stores import write_store
from .identity import fingerprint
from .partials import discard_pieces, partial_folder, pieces
from .pools import check_workers, finished, process_pool

Task = TypeVar("Task")
Sample = Mapping[str, Any]

_CHUNK_BYTES = 2**22
_MOST_EARLY_ERRORS = 8  # the job stops after this many errors if no sample has succeeded


class SampleRejected(RuntimeError):
    """A calculation ended without a valid result. The job records why, and goes on."""


def write_shard(
    path: PathLike,
    schema: Schema,
    work: Callable[[Task], Sample],
    tasks: Sequence[Task],
    *,
    identity: Any,
    common: Callable[[], xr.Dataset],
    workers: int | None = None,
    executor: Executor | None = None,
    progress: bool = False,
) -> xr.Dataset:
    """Store ``work(task)`` for every task, and return the opened shard.

    ``work`` returns the schema's variables; arrays of unequal size are padded with zeros.
    ``common`` makes the attributes, coordinates and arrays that belong to no one sample.
    ``identity`` holds all inputs, for `fingerprint`: the same job resumes, and another
    is refused. The coordinate ``sample`` gives each sample's place in ``tasks``, and the
    attribute ``rejected`` maps the missing places to their reasons. The tasks go to ``executor``,
    or else to processes that share ``workers`` cores.

    A task is rejected if it raises `SampleRejected`, `ValueError` or `ArithmeticError`. But if no
    task succeeds, the last two are taken for a fault in the request, and raised. Any other error,
    such as a full disk, stops the job, which can then be resumed.
    """
    if not tasks:
        raise ValueError("there is nothing to compute")
    check_workers(workers)
    path = Path(path)
    job = fingerprint([schema.name, identity])
    with exclusive(path), partial_folder(path, job) as partial:
        if not path.exists():
            _compute(partial, work, tasks, workers, executor, progress)
            _stack(partial, path, schema, common().assign_attrs(job=job))
        if not (path / ".zgroup").exists() or schema.open_shard(path).attrs.get("job") != job:
            raise FileExistsError(
                f"{path} already exists and holds other work: choose another name"
            )
    return schema.open_shard(path)


def _compute(
    partial: Path,
    work: Callable[[Task], Sample],
    tasks: Sequence[Task],
    workers: int | None,
    executor: Executor | None,
    progress: bool,
) -> None:
    done = {int(file.stem) for file in pieces(partial)}
    todo = {index: task for index, task in enumerate(tasks) if index not in done}
    if not todo:
        return
    alone = len(tasks) == 1 and workers is None  # a process would take longer to start
    errors: dict[int, Exception] = {}
    succeeded = any(file.suffix == ".npz" for file in pieces(partial))
    bar = tqdm(total=len(tasks), initial=len(done), disable=not progress, unit="sample")
    with (
        bar,
        nullcontext(executor) if executor or alone else process_pool(workers, len(todo)) as pool,
        closing(finished(pool, work, todo)) as results,
    ):
        for index, future in results:
            try:
                sample = future.result()
            except SampleRejected as reason:
                _reject(partial, index, reason)
            except (ValueError, ArithmeticError) as error:
                errors[index] = error
                if not succeeded and len(errors) >= _MOST_EARLY_ERRORS:
                    break
            else:
                succeeded = True
                # In memory first: on a full disk, NumPy 2.0 leaves its archive open.
                np.savez(archive := io.BytesIO(), allow_pickle=False, **sample)
                with atomic_path(partial / f"{index:08}.npz") as draft:
                    draft.write_bytes(archive.getvalue())
            bar.update()
    if errors and not succeeded:
        discard_pieces(partial)
        raise errors[min(errors)]
    for index, cause in errors.items():
        _reject(partial, index, cause)


def _reject(partial: Path, index: int, reason: Exception) -> None:
    with atomic_path(partial / f"{index:08}.rejected") as draft:
        draft.write_text(str(reason) or type(reason).__name__, encoding="utf-8")


def _stack(partial: Path, path: Path, schema: Schema, common: xr.Dataset) -> None:
    files = [file for file in pieces(partial) if file.suffix == ".npz"]
    rejected = {
        str(int(file.stem)): file.read_text(encoding="utf-8")
        for file in pieces(partial)
        if file.suffix == ".rejected"
    }
    if not files:
        discard_pieces(partial)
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
        sample = _read_sample(file, schema)
        for name, variable in schema.variables.items():
            for dim, size in zip(variable.dims, sample[name].shape, strict=True):
                sizes[dim] = max(sizes.get(dim, 0), size)
    step = max(1, _CHUNK_BYTES // _block(files[:1], schema, sizes).nbytes)
    with atomic_path(path) as draft:
        for start in range(0, len(files), step):
            block = _block(files[start : start + step], schema, sizes).assign_attrs(attrs)
            if start:
                write_store(block, draft, append_dim="sample")
            else:
                chunks = {name: {"chunks": block[name].shape} for name in schema.variables}
                write_store(block.merge(common), draft, encoding=chunks)


def _block(files: Sequence[Path], schema: Schema, sizes: Mapping[str, int]) -> xr.Dataset:
    block = xr.Dataset(coords={"sample": [int(file.stem) for file in files]})
    samples = [_read_sample(file, schema) for file in files]
    for name, (dims, dtype, units, description, _) in schema.variables.items():
        shape = (len(files), *(sizes[dim] for dim in dims))
        values = np.zeros(shape, object if dtype == "str" else dtype)
        for row, sample in enumerate(samples):
            place: Any = (row, *map(slice, sample[name].shape))
            values[place] = sample[name][()]
        attrs = {"units": units, "long_name": description}
        block[name] = (("sample", *dims), values, attrs)
    return block


def _read_sample(file: Path, schema: Schema) -> dict[str, np.ndarray]:
    defaults = {name: each.default for name, each in schema.variables.items() if each.default}
    with np.load(file) as sample:
        return {name: np.asarray(value) for name, value in (defaults | dict(sample)).items()}
