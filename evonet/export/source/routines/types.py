"""The array types of routines. A table is a constant, which a microcontroller keeps in flash memory."""

from collections.abc import Sequence

type Buffer = list[float]  # the only kind of array that is written to
type Reals = Sequence[float]
type Strings = Sequence[str]
type RealTable = Sequence[float]
type IntTable = Sequence[int]
type StringTable = Sequence[str]
type WeightTable = Sequence[float]  # a RealTable, unless the routine is specialized for an Int8Table
type Flags = list[int]  # a zero-initialized local array of 0 and 1
