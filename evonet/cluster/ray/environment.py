"""The temporary directory and the environment variables of the driver process."""

import os
import site
import sys
import tempfile
from pathlib import Path

from evonet.errors import InputError

_MAX_DIRECTORY_BYTES = 40  # Ray appends 65 bytes for a socket, whose path is limited to 107


def create_temporary_directory() -> Path:
    if sys.platform == "win32":
        raise InputError("--cluster needs Linux or macOS. On Windows, leave it out or use evonet submit.")
    path_length = len(os.fsencode(tempfile.gettempdir())) + len("/evonet-12345678")
    parent = None if path_length <= _MAX_DIRECTORY_BYTES else "/tmp"
    return Path(tempfile.mkdtemp(prefix="evonet-", dir=parent))


def prepare_driver_environment(cluster: str, temporary_directory: Path) -> dict[str, str]:
    """Return variables under which Ray contacts nothing but `cluster`."""
    environment = dict(os.environ)
    if cluster == "local":
        # Ray queries cloud metadata services unless this file is in its home directory.
        (temporary_directory / "ray_bootstrap_config.yaml").write_text("{}\n")
        environment = {
            "XDG_CACHE_HOME": str(Path.home() / ".cache"),
            "PYTHONUSERBASE": site.getuserbase(),
            **{name: value for name, value in environment.items() if not name.startswith("RAY_")},
            "HOME": str(temporary_directory),
            "TMPDIR": str(temporary_directory),
            "RAY_AUTH_MODE": "token",
            "RAY_worker_niceness": "0",  # the priority that trials have in process
        }
    elif cluster != "auto":
        environment.pop("RAY_ADDRESS", None)
    return environment | {
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too: no route lookup to a public DNS server
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",  # otherwise `uv run` uploads the working directory
        "RAY_gcs_rpc_server_reconnect_timeout_s": "86400",  # the executor decides when the head is lost
    }
