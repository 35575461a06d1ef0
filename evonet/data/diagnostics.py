"""Messages to the user about their data, and helpers that format them."""

from collections.abc import Sequence
from typing import SupportsIndex

from msgspec import Struct, field

_MAX_QUOTED_LENGTH = 60


class Diagnostic(Struct, frozen=True):
    """A message about a decision or a problem. Warnings are listed at the top of a run's summary."""

    text: str = field(name="text")
    warning: bool = field(default=False, name="warning")


def format_count(count: SupportsIndex, noun: str, plural: str = "") -> str:
    """Return `count` followed by `noun` or `plural`, which defaults to `noun` with an s."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def quote(text: str) -> str:
    """Return the user's `text` in quotes, truncated and with its control characters escaped."""
    return repr(text if len(text) <= _MAX_QUOTED_LENGTH else text[: _MAX_QUOTED_LENGTH - 3] + "...")


def format_name_list(names: Sequence[str], max_count: int = 8) -> str:
    """Return the first `max_count` of `names`, quoted, and the count of the rest."""
    suffix = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(map(quote, names[:max_count])) + suffix
