"""Uploading a run to the head node, in chunks that Ray treats as packages of a runtime environment."""

import io
import secrets
import tempfile
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

from evonet.jobs.archive import pack_run
from evonet.jobs.dashboard import DashboardClient
from evonet.jobs.protocol import get_chunk_path

CHUNK_BYTES = 64 * 2**20  # the dashboard accepts at most 100 MiB in a request
PIN_INTERVAL_SECONDS = 120.0  # a pin expires after ten minutes

type TransferCallback = Callable[[int, int], None]  # receives the transferred and the total byte counts


def upload_run(dashboard: DashboardClient, run_directory: Path, on_progress: TransferCallback) -> list[str]:
    """Upload the run, and return the URIs of its chunks. Ray deletes those that no job comes to use."""
    names: list[str] = []
    uris = []
    last_pin_time = time.monotonic()

    def on_chunk_progress(byte_count: int) -> None:
        nonlocal last_pin_time
        on_progress(min(total_bytes, (len(names) - 1) * CHUNK_BYTES + byte_count), total_bytes)
        if time.monotonic() - last_pin_time > PIN_INTERVAL_SECONDS:
            for name in names:
                dashboard.pin_package(name)
            last_pin_time = time.monotonic()

    with tempfile.TemporaryFile() as archive_file:
        pack_run(run_directory, archive_file)
        total_bytes = archive_file.tell()
        archive_file.seek(0)
        while chunk := archive_file.read(CHUNK_BYTES):
            package = io.BytesIO()
            with zipfile.ZipFile(package, "w") as package_archive:
                package_archive.writestr(get_chunk_path(len(names)), chunk)
            names.append(f"_ray_pkg_{secrets.token_hex(16)}.zip")
            dashboard.pin_package(names[-1])
            uris.append(dashboard.upload_package(names[-1], package.getvalue(), on_chunk_progress))
    return uris
