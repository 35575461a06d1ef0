"""Diagnostics as Python warnings."""

import warnings
from collections.abc import Iterable
from pathlib import Path

from evonet.data.diagnostics import Diagnostic

_PACKAGE_DIRECTORY = str(Path(__file__).parents[1])


class EvonetWarning(UserWarning):
    """What a command prints as a warning, as the Python API emits it."""


def emit_warnings(diagnostics: Iterable[Diagnostic]) -> None:
    """Warn, at the caller's line, of each diagnostic that a command would print as a warning."""
    for diagnostic in diagnostics:
        if diagnostic.warning:
            warnings.warn(diagnostic.text, EvonetWarning, skip_file_prefixes=(_PACKAGE_DIRECTORY,))
