"""The building blocks of a page. Every string is plain text, which the template or the terminal escapes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

Width = Literal["full", "half", "third"]
Legend = Sequence[tuple[str, str]]  # label, color


@dataclass(frozen=True)
class Text:
    kind: ClassVar[str] = "text"  # selects the template's branch
    text: str
    is_warning: bool = False


class Card(NamedTuple):
    label: str
    value: str
    caption: str


@dataclass(frozen=True)
class Cards:
    """A row of headline metrics."""

    kind: ClassVar[str] = "cards"
    cards: Sequence[Card]


@dataclass(frozen=True)
class Table:
    kind: ClassVar[str] = "table"
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    caption: str = ""
    text_column_count: int = 1  # these leading columns align left, and the numeric ones right
    width: Width = "full"
    highlighted_row: int | None = None
    shades: Sequence[Sequence[float]] = ()  # for each cell, from -1 (bad) through 0 to 1 (good)
    bar_lengths: Sequence[float] = ()  # for each row, from 0 to 1


@dataclass(frozen=True)
class ColorScale:
    low_label: str
    high_label: str
    colors: Sequence[str]


@dataclass(frozen=True)
class Chart:
    """The result of `charts.render_chart`. `svg` is markup, and the only string that is not escaped."""

    kind: ClassVar[str] = "chart"
    title: str
    caption: str
    svg: str
    width: Width
    legend: Legend = ()
    color_scale: ColorScale | None = None


class GalleryImage(NamedTuple):
    label: str
    png_base64: str
    color_key: ColorScale | Legend


@dataclass(frozen=True)
class Gallery:
    """Small images that are too numerous for a chart each."""

    kind: ClassVar[str] = "gallery"
    title: str
    caption: str
    images: Sequence[GalleryImage]


Block = Text | Cards | Table | Chart | Gallery


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
