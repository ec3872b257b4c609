"""A cache in an anonymous temporary file, for arrays that would fill the memory."""

import tempfile
import weakref
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from .arrays import to_numpy


class _Place(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype


class DiskCache:
    """Maps each key to a row of values. Arrays go to disk, and are read back through ``convert``.

    Other values stay in memory. The operating system caches the file in whatever memory is free,
    and removes it however the job ends.
    """

    def __init__(self, convert: Callable[[np.ndarray], Any] = np.asarray) -> None:
        self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._convert, self._end = convert, 0
        self._rows: dict[Hashable, list[Any]] = {}
        weakref.finalize(self, self._file.close)

    def __setitem__(self, key: Hashable, row: Iterable[Any]) -> None:
        self._rows[key] = [self._write(each) if getattr(each, "ndim", 0) else each for each in row]

    def __getitem__(self, key: Hashable) -> list[Any]:
        return [self._read(each) if isinstance(each, _Place) else each for each in self._rows[key]]

    def get(self, key: Hashable, make: Callable[[], Iterable[Any]]) -> list[Any]:
        """The row of ``key``. If there is none yet, ``make`` is called to compute it."""
        if key not in self._rows:
            self[key] = make()
        return self[key]

    def _write(self, value: Any) -> _Place:
        array = to_numpy(value)
        place, rest = _Place(self._file.seek(self._end), array.shape, array.dtype), _bytes(array)
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
        except OSError as error:
            error.filename = tempfile.gettempdir()
            raise
        self._end += array.nbytes
        return place

    def _read(self, place: _Place) -> Any:
        array = np.empty(place.shape, place.dtype)
        self._file.seek(place.offset)
        rest = _bytes(array)
        while rest:
            rest = rest[self._file.readinto(rest) :]
        return self._convert(array)


def _bytes(array: np.ndarray) -> memoryview:
    return array.reshape(-1).view(np.uint8).data
