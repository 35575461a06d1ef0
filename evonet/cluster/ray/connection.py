"""The driver's connection to Ray: starting or joining a cluster, and querying its head."""

import logging
import socket
import threading
from concurrent.futures import Future
from dataclasses import dataclass

import msgspec
import ray
from ray.autoscaler.sdk import request_resources
from ray.exceptions import AuthenticationError

from evonet.cluster.errors import INVALID_TOKEN_MESSAGE, ClusterConnectionError, InfrastructureError
from evonet.cluster.ray import private_api
from evonet.cluster.ray.fair_share import ResourceRequest, count_cpus_to_request
from evonet.cluster.ray.messages import DriverConfig

_NAMESPACE = "evonet"
_MAX_CONNECT_SECONDS = 10.0
_INIT_SECONDS = 3.0  # added to the timeout for `ray.init`


@dataclass(frozen=True)
class ClusterStatus:
    cpu_count: int
    free_cpu_count: int
    other_requests: tuple[ResourceRequest, ...]


def connect_to_cluster(config: DriverConfig) -> None:
    if config.cluster == "local":
        private_api.start_private_cluster(config.max_workers, _NAMESPACE, config.temporary_directory)
    else:
        _join_cluster(_find_head(config), config.timeout)


def exchange_status(request: ResourceRequest) -> ClusterStatus:
    """Publish `request`, and read the requests of the other searches that have live or pending actors."""
    private_api.put_value(_NAMESPACE, request.search_id, msgspec.json.encode(request))
    search_ids = {str(name).partition("/")[0] for name in ray.util.list_named_actors()} - {request.search_id}
    values = (private_api.get_value(_NAMESPACE, search_id) for search_id in sorted(search_ids))
    return ClusterStatus(
        int(ray.cluster_resources().get("CPU", 0)),
        int(ray.available_resources().get("CPU", 0)),
        tuple(msgspec.json.decode(value, type=ResourceRequest) for value in values if value),
    )


class AutoscalerRequest:
    """The request to Ray's autoscaler. A cluster has only one, and it persists until it is replaced.

    So each search requests the total of all searches, and only once the cluster is too small for that.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._requested_count: int | None = None
        self._other_count = 0
        self._is_withdrawn = False

    def update(self, request: ResourceRequest, status: ClusterStatus) -> None:
        with self._lock:
            if self._is_withdrawn or not request.may_scale_cluster:
                return
            self._other_count = count_cpus_to_request(status.other_requests)
            cpu_count = self._other_count + request.desired_count
            is_needed = self._requested_count is not None or cpu_count > status.cpu_count
            if is_needed and cpu_count != self._requested_count:
                self._requested_count = cpu_count
                request_resources(num_cpus=cpu_count)

    def withdraw(self) -> None:
        """Reduce the request to what the other searches need."""
        with self._lock:
            self._is_withdrawn = True
            if self._requested_count is not None:
                request_resources(num_cpus=self._other_count)


def _find_head(config: DriverConfig) -> str:
    """Return the head's address. Ray retries a wrong one for minutes, so check the likely mistakes first."""
    try:
        address = private_api.resolve_head_address(config.cluster)
    except ConnectionError, ValueError:
        raise ClusterConnectionError(
            "--cluster auto found no Ray cluster on this machine. Start one with `ray start`, "
            "or give the head's HOST:PORT."
        ) from None
    host, _, port = address.rpartition(":")
    try:
        connect_timeout = min(config.timeout, _MAX_CONNECT_SECONDS)
        socket.create_connection((host.strip("[]"), int(port)), connect_timeout).close()
    except (OSError, ValueError) as error:
        raise ClusterConnectionError(
            f"Cannot reach a Ray head at {address}: {getattr(error, 'strerror', None) or error}. "
            "Check the address in --cluster, and that the head is running."
        ) from None
    if not private_api.is_ray_node():
        raise ClusterConnectionError(
            f"This machine is not a node of the cluster at {address}. Use evonet submit, "
            f"or join it first with `ray start --address {address} --num-cpus 0`."
        )
    return address


def _join_cluster(address: str, timeout: float) -> None:
    """Call `ray.init`, which has no timeout of its own, on a daemon thread."""
    connected: Future[None] = Future()

    def initialize_ray() -> None:
        try:
            ray.init(address, namespace=_NAMESPACE, log_to_driver=False, logging_level=logging.ERROR)
            connected.set_result(None)
        except Exception as error:
            connected.set_exception(error)

    threading.Thread(target=initialize_ray, daemon=True).start()
    try:
        connected.result(timeout + _INIT_SECONDS)
    except AuthenticationError:
        raise ClusterConnectionError(INVALID_TOKEN_MESSAGE.format(address=address)) from None
    except TimeoutError:
        raise ClusterConnectionError(
            f"The server at {address} did not answer as the head of this machine's cluster. "
            "Check the address in --cluster: a head's usual port is 6379."
        ) from None
    except Exception as error:
        cause = " ".join(str(error.__cause__ or error).split())
        raise InfrastructureError(f"Cannot join the Ray cluster at {address}: {cause}") from None
