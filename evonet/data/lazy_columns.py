"""A table's columns, converted or loaded only when they are read."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np
import pandas as pd

from evonet.arrays import Floats
from evonet.data.conversion import from_array
from evonet.data.frames import Frame
from evonet.data.raw_column import RawColumn


class LazyColumns[Key](Mapping[str, RawColumn]):
    """Maps each name of `keys` to `load(keys[name])`. Without `is_cached`, every access loads again."""

    def __init__(
        self, keys: Mapping[str, Key], load: Callable[[Key], RawColumn], is_cached: bool = True
    ) -> None:
        self._keys = keys
        self._load = load
        self._cache: dict[str, RawColumn] = {}
        self.is_cached = is_cached

    def __getitem__(self, name: str) -> RawColumn:
        column = self._cache.get(name)
        if column is None:
            column = self._load(self._keys[name])
            if self.is_cached:
                self._cache[name] = column
        return column

    def __contains__(self, name: object) -> bool:
        return name in self._keys

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)


class FrameColumns(LazyColumns[int]):
    """The columns of a `Frame` by their names, which map to their `indices`.

    `get_numbers` and `get_labels` skip the conversion to Arrow and back, which dominates for a single row.
    """

    def __init__(self, frame: Frame, indices: Mapping[str, int]) -> None:
        super().__init__(indices, lambda index: from_array(frame.get_column(index)))
        self._get_column = frame.get_column

    def get_numbers(self, name: str) -> Floats | None:
        """Return `to_floats(self[name])` if the frame holds column `name` as NumPy numbers."""
        values = self._get_column(self._keys[name])
        if type(values) is np.ndarray and values.dtype.kind in "fiub" and values.ndim == 1:
            return values.astype(np.float64, copy=False)
        return None

    def get_labels(self, name: str) -> list[str] | None:
        """Return each row's label as `factorize` gives it, if the frame holds column `name` as strings."""
        values = self._get_column(self._keys[name])
        if type(values) is pd.arrays.ArrowStringArray:
            values = values.__arrow_array__().to_pylist()
        if type(values) is list and all(value is None or type(value) is str for value in values):
            return [(value or "").strip() for value in values]
        return None
