"""What a job does on the head node: store an uploaded run, list the stored runs, or serve one."""

import logging
import os
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Mapping
from copy import replace
from pathlib import Path
from typing import Any

from evonet.cluster.version import get_installed_version
from evonet.errors import EvonetError, InputError
from evonet.jobs import protocol
from evonet.jobs.archive import pack_run, unpack_run
from evonet.storage.run_directory import RunDirectory

logger = logging.getLogger(__name__)

_MIN_SERVE_SECONDS = 3600  # after which an archive is withdrawn, in case its client has gone
_MIN_BYTES_PER_SECOND = 100_000  # a larger archive is served for as long as it takes at this rate


def get_runs_directory() -> Path:
    """Return the directory of stored runs. It is outside Ray's session, so runs outlive the cluster."""
    return Path(os.environ.get("EVONET_RUNS") or "~/evonet-runs").expanduser()


def prepare_run(search_id: str, client_version: str, chunk_count: int, overrides: Mapping[str, Any]) -> Path:
    """Return the directory of a run that can resume with `overrides`, storing it first if it was uploaded."""
    from evonet.workflows.resume import build_resume_settings

    chunk_paths = [_find_chunk(index) for index in range(chunk_count)]
    try:
        if client_version != get_installed_version():
            raise EvonetError(
                f"The head has {get_installed_version()}, and this machine has {client_version}. "
                "Install the same version on both."
            )
        if chunk_paths:
            _store_run(search_id, chunk_paths)
    finally:
        for path in chunk_paths:  # Ray would cache them until its cache is full
            path.unlink()
    run_directory = _get_stored_run(search_id)
    with run_directory.lock_for_writing():
        if chunk_paths:  # the source path is the client's; a file at that path here is unrelated
            run_directory.save_metadata(replace(run_directory.load_metadata(), source_path=None))
        build_resume_settings(run_directory, run_directory.load_metadata(), overrides)
    # Workers would inherit the job's runtime environment, and every node would download the upload.
    os.environ.pop("RAY_JOB_CONFIG_JSON_ENV_VAR", None)
    print(protocol.READY_LINE, flush=True)
    return run_directory.path


def print_stored_runs() -> None:
    for path in sorted(get_runs_directory().glob("*")):
        if protocol.is_search_id(path.name) and RunDirectory(path).is_run:
            print(protocol.STORED_RUN_PREFIX + path.name)
    print(protocol.READY_LINE, flush=True)


def serve_archive(search_id: str, file_name: str) -> None:
    """Link an archive of the run from Ray's log directory, which the dashboard serves, until the job ends."""
    run_directory = _get_stored_run(search_id)
    link = Path("/proc/self/fd/1").resolve().with_name(file_name)  # a job's output is in that directory
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="evonet-") as temporary_directory:
            archive_path = Path(temporary_directory, "run.zip")
            with archive_path.open("wb") as file:
                pack_run(run_directory.path, file)
            byte_count = archive_path.stat().st_size
            link.symlink_to(archive_path)
            print(f"{protocol.ARCHIVE_SIZE_PREFIX}{byte_count}\n{protocol.READY_LINE}", flush=True)
            time.sleep(max(_MIN_SERVE_SECONDS, byte_count / _MIN_BYTES_PER_SECOND))
    except KeyboardInterrupt:
        logger.debug("The client has stopped the job.")
    finally:
        link.unlink(missing_ok=True)


def _store_run(search_id: str, chunk_paths: list[Path]) -> None:
    runs_directory = get_runs_directory()
    runs_directory.mkdir(0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=runs_directory) as archive_file:
        for path in chunk_paths:
            with path.open("rb") as chunk_file:
                shutil.copyfileobj(chunk_file, archive_file)
        unpack_run(archive_file, runs_directory / protocol.validate_search_id(search_id))


def _get_stored_run(search_id: str) -> RunDirectory:
    run_directory = RunDirectory(get_runs_directory() / protocol.validate_search_id(search_id))
    if not run_directory.is_run:
        raise InputError(
            f"The head has no search {search_id} in {get_runs_directory()}. See `evonet jobs list --all`."
        )
    return run_directory


def _find_chunk(index: int) -> Path:
    paths = (Path(entry, protocol.get_chunk_path(index)) for entry in sys.path)
    return next(path for path in paths if path.is_file())
