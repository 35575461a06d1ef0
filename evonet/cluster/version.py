"""The installed version of evonet, which must be the same on every node of a run."""

from importlib import metadata


def get_installed_version() -> str:
    """Return the version as it appears in messages, such as "evonet 1.0.0" or "no evonet"."""
    try:
        return f"evonet {metadata.version('evonet-search')}"
    except metadata.PackageNotFoundError:
        return "no evonet"
