"""A client for the REST API of Ray's dashboard.

Ray's own client has no timeouts or retries, and lets RAY_ADDRESS override the address that it is given.
"""

import io
import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, BinaryIO
from urllib.parse import urlsplit

import msgspec
import requests

from evonet.cluster.errors import INVALID_TOKEN_MESSAGE, ClusterConnectionError, InfrastructureError
from evonet.errors import InputError
from evonet.jobs.authentication import load_request_headers

logger = logging.getLogger(__name__)

RETRY_DELAYS_SECONDS = (0.5, 1.0, 2.0, 4.0, 8.0, 15.0, 30.0)
CONNECT_TIMEOUT_SECONDS = 10.0
RESPONSE_TIMEOUT_SECONDS = 60.0  # without any byte sent or received, whatever the size of the transfer
_DOWNLOAD_BLOCK_BYTES = 2**16
_DOWNLOAD_TIMEOUT_SECONDS = 86400  # the dashboard's own limit on one download
_MAX_ERROR_LENGTH = 300
_TRANSIENT_STATUSES = (HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT)

type ByteCountCallback = Callable[[int], None]  # receives the bytes transferred so far


class ResponseError(InfrastructureError):
    """The dashboard answered with an error status."""

    def __init__(self, url: str, response: requests.Response) -> None:
        last_line = response.text.strip().rpartition("\n")[2][:_MAX_ERROR_LENGTH]
        super().__init__(f"The Ray head at {url} answered {response.status_code}: {last_line}")
        self.status_code = response.status_code


@dataclass(frozen=True)
class RayJob:
    status: str
    submission_id: str | None = None
    message: str | None = None
    metadata: dict[str, str] | None = None
    start_time: int | None = None  # in milliseconds since 1970
    driver_node_id: str | None = None
    driver_exit_code: int | None = None

    @property
    def has_ended(self) -> bool:
        return self.status in ("SUCCEEDED", "STOPPED", "FAILED")


class DashboardClient:
    """Every request but the first is retried when the connection fails."""

    def __init__(self, address: str) -> None:
        self.url = _parse_dashboard_url(address)
        self._headers = load_request_headers()
        try:
            self._send_once("GET", "/api/version", timeout=CONNECT_TIMEOUT_SECONDS).json()["ray_version"]
        except ClusterConnectionError:  # it is a ValueError too
            raise
        except requests.RequestException, ResponseError, ValueError, LookupError, TypeError:
            raise ClusterConnectionError(
                f"Cannot reach a Ray dashboard at {self.url}. Check --address, whose usual port is 8265, "
                "and that the head is running."
            ) from None

    def pin_package(self, name: str) -> None:
        """Reference a package, which need not exist yet, for ten minutes.

        Ray deletes a package when its last reference ends, and never deletes one that has had none.
        """
        self._send_if_exists(f"/api/packages/gcs/{name}")

    def upload_package(self, name: str, package: bytes, on_progress: ByteCountCallback) -> str:
        """Upload a zip file of at most 100 MiB for a job's runtime environment, and return its URI."""
        # A file body is sent in blocks, each with its own timeout. A `bytes` body has one timeout in total.
        timeout = RESPONSE_TIMEOUT_SECONDS
        path = f"/api/packages/gcs/{name}"
        self._retry(lambda: self._send_once("PUT", path, data=_Upload(package, on_progress), timeout=timeout))
        return f"gcs://{name}"

    def submit_job(
        self, name: str, entrypoint: str, runtime_env: Mapping[str, Any], metadata: Mapping[str, str]
    ) -> None:
        body = {
            "submission_id": name,
            "entrypoint": entrypoint,
            "runtime_env": runtime_env,
            "metadata": metadata,
        }
        try:
            self._send("POST", "/api/jobs/", json=body)
        except ResponseError:
            # If only the response was lost, Ray rejects the retry as a duplicate of `name`.
            if not self._send_if_exists(f"/api/jobs/{name}"):
                raise

    def list_jobs(self) -> list[RayJob]:
        return msgspec.json.decode(self._send("GET", "/api/jobs/").content, type=list[RayJob])

    def get_job(self, name: str) -> RayJob:
        return msgspec.json.decode(self._send("GET", f"/api/jobs/{name}").content, type=RayJob)

    def get_job_log(self, name: str) -> str:
        return str(self._send("GET", f"/api/jobs/{name}/logs").json()["logs"])

    def stop_job(self, name: str) -> None:
        self._send("POST", f"/api/jobs/{name}/stop")

    def download_log_file(
        self, node_id: str, name: str, file: BinaryIO, on_progress: ByteCountCallback
    ) -> None:
        """Download the file `name` in the log directory of the node `node_id` into `file`."""
        query = {"node_id": node_id, "filename": name, "lines": -1, "timeout": _DOWNLOAD_TIMEOUT_SECONDS}

        def download() -> None:
            file.seek(0)
            file.truncate()
            with self._send_once("GET", "/api/v0/logs/file", params=query, stream=True) as response:
                for block in response.iter_content(_DOWNLOAD_BLOCK_BYTES):
                    file.write(block)
                    on_progress(file.tell())

        self._retry(download)

    def _send_if_exists(self, path: str) -> bool:
        """GET `path`, and return False if it is not found."""
        try:
            self._send("GET", path)
        except ResponseError as error:
            if error.status_code != HTTPStatus.NOT_FOUND:
                raise
            return False
        return True

    def _send(self, method: str, path: str, **arguments: Any) -> requests.Response:
        return self._retry(lambda: self._send_once(method, path, **arguments))

    def _retry[T](self, attempt: Callable[[], T]) -> T:
        delays = iter(RETRY_DELAYS_SECONDS)
        while True:
            try:
                return attempt()
            except (requests.RequestException, ResponseError) as error:
                if isinstance(error, ResponseError) and error.status_code not in _TRANSIENT_STATUSES:
                    raise
                if (delay := next(delays, None)) is None:
                    raise InfrastructureError(
                        f"Lost the Ray head at {self.url}: {len(RETRY_DELAYS_SECONDS) + 1} attempts failed."
                    ) from None
                logger.info("Retrying in %g s after %s", delay, type(error).__name__)
                time.sleep(delay)

    def _send_once(self, method: str, path: str, **arguments: Any) -> requests.Response:
        arguments.setdefault("timeout", (CONNECT_TIMEOUT_SECONDS, RESPONSE_TIMEOUT_SECONDS))
        # Passing the headers as `auth` keeps ~/.netrc from replacing them.
        response = requests.request(
            method, self.url + path, auth=self._add_headers, allow_redirects=False, **arguments
        )
        if response.status_code in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise ClusterConnectionError(INVALID_TOKEN_MESSAGE.format(address=self.url))
        if response.status_code != HTTPStatus.OK:
            raise ResponseError(self.url, response)
        return response

    def _add_headers(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers.update(self._headers)
        return request


class _Upload(io.BytesIO):
    """A request body that reports how much of it has been read."""

    def __init__(self, content: bytes, on_progress: ByteCountCallback) -> None:
        super().__init__(content)
        self._on_progress = on_progress

    def read(self, size: int | None = -1) -> bytes:
        self._on_progress(self.tell())
        return super().read(size)


def _parse_dashboard_url(address: str) -> str:
    url = (address if "://" in address else f"http://{address}").rstrip("/")
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or "@" in url or "?" in url:  # the message omits `address`, which may hold a secret
        raise InputError("--address must be the plain URL of Ray's dashboard, such as http://10.0.0.1:8265.")
    return url
