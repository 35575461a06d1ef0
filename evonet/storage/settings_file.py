"""Options in TOML, as in `settings.toml` and a `--config` file."""

from pathlib import Path
from typing import Any

import msgspec

from evonet.config.options import flatten_options
from evonet.config.settings import Settings
from evonet.errors import InputError
from evonet.files import write_atomically


def get_stored_options(settings: Settings) -> dict[str, Any]:
    """Return the options of `settings` by name, without those that are None or empty."""
    return {name: value for name, value in flatten_options(settings).items() if value not in (None, ())}


def write_options_file(path: Path, settings: Settings) -> None:
    write_atomically(path, msgspec.toml.encode(get_stored_options(settings)))


def read_options_file(path: Path) -> dict[str, Any]:
    """Read options by field name. A key in the file may use hyphens, as the command line does."""
    try:
        stored: dict[str, Any] = msgspec.toml.decode(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    return {name.replace("-", "_"): value for name, value in stored.items()}
