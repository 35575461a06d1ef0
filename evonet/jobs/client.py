"""The client for searches that run as Ray jobs. A search has one id and one job for each attempt."""

import json
import logging
import re
import secrets
import shlex
import sysconfig
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from evonet.cluster.version import get_installed_version
from evonet.errors import EvonetError, InputError
from evonet.jobs import protocol
from evonet.jobs.archive import unpack_run
from evonet.jobs.dashboard import DashboardClient, RayJob
from evonet.jobs.upload import TransferCallback, upload_run

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.2
_LOG_POLL_SECONDS = 1.0
_START_TIMEOUT_SECONDS = 120  # for Ray to start a job
_STOP_TIMEOUT_SECONDS = 120  # for a stopped search to save its best network
_KILL_SECONDS = 10  # for Ray to kill a job after that
_COMMAND_NOT_FOUND_STATUS = 127
_INPUT_ERROR_STATUS = 2
_SEARCH_ID_KEY = "evonet"  # in a job's metadata
_TABLE_KEY = "table"
_STATE_NAMES = {"PENDING": "starting", "SUCCEEDED": "finished"}
_INTERNAL_LOG_LINE = re.compile(
    f"^Running entrypoint for job|Runtime env is setting up|^{protocol.READY_LINE}"
)


class SearchInfo(Struct, frozen=True):
    """An entry of `evonet jobs list --json`."""

    search_id: str = field(name="id")
    state: str  # starting, running, finished, stopped, failed; or kept, if Ray has no job for it
    table_name: str = field(name="table", default="")
    start_time: float | None = field(name="started", default=None)  # of its latest job, in Unix time


class JobClient:
    def __init__(self, address: str) -> None:
        self._dashboard = DashboardClient(address)
        self.url = self._dashboard.url

    def upload_run(self, run_directory: Path, on_progress: TransferCallback) -> list[str]:
        """Upload a run, and return the package URIs for `start_search`."""
        return upload_run(self._dashboard, run_directory, on_progress)

    def start_search(
        self, search_id: str, table_name: str, package_uris: Sequence[str], overrides: Mapping[str, Any]
    ) -> None:
        """Resume an uploaded run on the head with `overrides`. Return once the head has stored it."""
        self._submit_attempt(search_id, search_id, table_name, overrides, package_uris)

    def resume_search(self, search_id: str, overrides: Mapping[str, Any]) -> None:
        attempts = self._list_attempts(search_id)
        if any(not job.has_ended for job in attempts):
            raise InputError(f"The search {search_id} is still running. Wait for it, or stop it.")
        table_name = _get_metadata(attempts[-1], _TABLE_KEY) if attempts else ""
        self._submit_attempt(f"{search_id}-{secrets.token_hex(2)}", search_id, table_name, overrides, [])

    def list_searches(self, include_stored: bool = False) -> list[SearchInfo]:
        """Return the searches that Ray has jobs for and, with `include_stored`, all others on the head."""
        searches: dict[str, SearchInfo] = {}
        for job in self._list_search_jobs():
            search_id = _get_metadata(job, _SEARCH_ID_KEY)
            state = _STATE_NAMES.get(job.status, job.status.lower())
            start_time = (job.start_time or 0) / 1000
            searches[search_id] = SearchInfo(search_id, state, _get_metadata(job, _TABLE_KEY), start_time)
        if include_stored:
            with self._run_helper_job(_generate_helper_name(), "_kept") as job:
                for search_id in self._read_log_values(job, protocol.STORED_RUN_PREFIX):
                    searches.setdefault(search_id, SearchInfo(search_id, "kept"))
        return [searches[search_id] for search_id in sorted(searches)]

    def iter_log_lines(self, search_id: str, follow: bool = False) -> Iterator[str]:
        """Yield the log of every attempt. With `follow`, continue until the latest has ended."""
        for job in self._require_attempts(search_id):
            name = str(job.submission_id)
            line_count = 0
            while True:
                is_last_poll = not follow or self._dashboard.get_job(name).has_ended
                lines = self._dashboard.get_job_log(name).split("\n")[:-1]
                yield from (line for line in lines[line_count:] if not _INTERNAL_LOG_LINE.search(line))
                if is_last_poll:
                    break
                line_count = len(lines)
                time.sleep(_LOG_POLL_SECONDS)

    def stop_search(self, search_id: str) -> bool:
        """Stop a search and wait while it saves its best network. Return False if it had already ended."""
        running_jobs = [job for job in self._require_attempts(search_id) if not job.has_ended]
        for job in running_jobs:
            name = str(job.submission_id)
            self._dashboard.stop_job(name)
            deadline = time.monotonic() + _STOP_TIMEOUT_SECONDS + _KILL_SECONDS
            while not self._dashboard.get_job(name).has_ended:
                if time.monotonic() > deadline:
                    raise EvonetError(f"Ray has not stopped the job {name}. Check its head.")
                time.sleep(_POLL_SECONDS)
        return bool(running_jobs)

    def fetch_run(self, search_id: str, output_directory: Path, on_progress: TransferCallback) -> None:
        """Download a search's run, replacing any run in `output_directory`."""
        name = _generate_helper_name()
        file_name = f"{name}.zip"
        with tempfile.TemporaryFile() as archive_file:
            with self._run_helper_job(
                name, "_offer", protocol.validate_search_id(search_id), file_name
            ) as job:
                # A head of an earlier release logs no size.
                total_bytes = sum(map(int, self._read_log_values(job, protocol.ARCHIVE_SIZE_PREFIX)))
                self._dashboard.download_log_file(
                    str(job.driver_node_id),
                    file_name,
                    archive_file,
                    lambda byte_count: on_progress(byte_count, max(byte_count, total_bytes)),
                )
            unpack_run(archive_file, output_directory)

    def _submit_attempt(
        self,
        job_name: str,
        search_id: str,
        table_name: str,
        overrides: Mapping[str, Any],
        package_uris: Sequence[str],
    ) -> None:
        overrides_json = json.dumps({name: value for name, value in overrides.items() if value is not None})
        entrypoint = _build_entrypoint(
            "_run", search_id, get_installed_version(), str(len(package_uris)), overrides_json
        )
        runtime_env: dict[str, Any] = {"env_vars": {"RAY_JOB_STOP_WAIT_TIME_S": str(_STOP_TIMEOUT_SECONDS)}}
        if package_uris:
            runtime_env["py_modules"] = package_uris
        metadata = {_SEARCH_ID_KEY: search_id, _TABLE_KEY: table_name}
        self._dashboard.submit_job(job_name, entrypoint, runtime_env, metadata)
        self._wait_until_ready(job_name)

    def _list_search_jobs(self) -> list[RayJob]:
        """Return the jobs of all searches, oldest first."""
        jobs = self._dashboard.list_jobs()
        search_jobs = [job for job in jobs if job.submission_id and _get_metadata(job, _SEARCH_ID_KEY)]
        return sorted(search_jobs, key=lambda job: job.start_time or 0)

    def _list_attempts(self, search_id: str) -> list[RayJob]:
        protocol.validate_search_id(search_id)
        return [job for job in self._list_search_jobs() if _get_metadata(job, _SEARCH_ID_KEY) == search_id]

    def _require_attempts(self, search_id: str) -> list[RayJob]:
        if attempts := self._list_attempts(search_id):
            return attempts
        raise InputError(
            f"Ray at {self.url} has no job for the search {search_id}. If the head was restarted, "
            "`evonet jobs list --all` shows the runs that can still be fetched and resumed."
        )

    @contextmanager
    def _run_helper_job(self, name: str, *arguments: str) -> Iterator[RayJob]:
        """Run `evonet jobs ARGUMENTS` on the head, yield the job once it is ready, and then stop it."""
        self._dashboard.submit_job(name, _build_entrypoint(*arguments), {}, {})
        try:
            yield self._wait_until_ready(name)
        finally:
            try:
                self._dashboard.stop_job(name)
            except EvonetError as error:
                logger.info("The job %s is left to end by itself: %s", name, error)

    def _read_log_values(self, job: RayJob, prefix: str) -> list[str]:
        lines = self._dashboard.get_job_log(str(job.submission_id)).splitlines()
        return [line.removeprefix(prefix) for line in lines if line.startswith(prefix)]

    def _wait_until_ready(self, name: str) -> RayJob:
        deadline = time.monotonic() + _START_TIMEOUT_SECONDS
        while True:
            job = self._dashboard.get_job(name)
            if job.status == "PENDING":
                if time.monotonic() > deadline:
                    self._dashboard.stop_job(name)
                    raise EvonetError(
                        f"Ray did not start the job within {_START_TIMEOUT_SECONDS} s: {job.message}"
                    )
            elif protocol.READY_LINE in (lines := self._dashboard.get_job_log(name).splitlines()):
                return job
            elif job.has_ended:
                raise _parse_job_error(job, lines)
            time.sleep(_POLL_SECONDS)


def _get_metadata(job: RayJob, key: str) -> str:
    return (job.metadata or {}).get(key, "")


def _build_entrypoint(*arguments: str) -> str:
    """Return a shell command that runs `evonet jobs ARGUMENTS`, or else deletes the job's upload."""
    # A head whose environment was not activated may still have evonet at the same path as this machine.
    scripts_directory = shlex.quote(sysconfig.get_path("scripts"))
    chunk_pattern = f"{protocol.CHUNK_DIRECTORY_PREFIX}*/{protocol.CHUNK_FILE}"
    delete_chunks = f'(IFS=:; for entry in $PYTHONPATH; do rm -f "$entry"/{chunk_pattern}; done)'
    return (
        f'PATH="$PATH":{scripts_directory}; command -v evonet >/dev/null || {delete_chunks}; '
        f"exec evonet jobs {shlex.join(arguments)}"
    )


def _generate_helper_name() -> str:
    return f"evonet-helper-{secrets.token_hex(8)}"


def _parse_job_error(job: RayJob, log_lines: list[str]) -> EvonetError:
    if job.driver_exit_code == _COMMAND_NOT_FOUND_STATUS:
        return EvonetError(
            "The head has no evonet command. Install evonet there, and start Ray with it on PATH."
        )
    errors = [line.removeprefix("Error: ") for line in log_lines if line.startswith("Error: ")]
    cause = (
        errors[-1] if errors else f"The job ended on the head: {(job.message or job.status).splitlines()[-1]}"
    )
    return InputError(cause) if job.driver_exit_code == _INPUT_ERROR_STATUS else EvonetError(cause)
