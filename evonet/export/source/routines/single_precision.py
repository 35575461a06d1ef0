"""Routines that replace those of the same name in single precision."""

from evonet.export.options import MAX_SQUARE
from evonet.export.source.routines.types import Buffer


def apply_square(x: Buffer, n: int) -> None:
    for i in range(n):
        square: float = x[i] * x[i]
        x[i] = square if square < MAX_SQUARE else MAX_SQUARE
