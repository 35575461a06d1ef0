"""Errors whose message is written for the user."""

import difflib
from collections.abc import Iterable

_MAX_LISTED_CANDIDATES = 12


class EvonetError(Exception):
    """A failure with a known cause. The command prints the message and exits with status 1."""


class InputError(EvonetError, ValueError):
    """The user's data or options are wrong. The command exits with status 2."""


def format_suggestion(name: str, candidates: Iterable[str]) -> str:
    """Return a sentence that suggests the candidate closest to `name`, or else lists the first ones."""
    names = list(candidates)
    if close_matches := difflib.get_close_matches(name, names, n=1):
        return f"Did you mean {close_matches[0]!r}?"
    listed = ", ".join(map(repr, names[:_MAX_LISTED_CANDIDATES]))
    if len(names) > _MAX_LISTED_CANDIDATES:
        listed += f" and {len(names) - _MAX_LISTED_CANDIDATES} more"
    return f"Choose from {listed}."
