"""Every use of Ray's private or experimental API. Check this module before raising Ray's upper bound."""

import logging

import ray
from ray._private import services
from ray.experimental import internal_kv


def start_private_cluster(cpu_count: int | None, namespace: str, temporary_directory: str) -> None:
    """Start a single-node cluster that listens on loopback only, and connect to it."""
    ray.init(
        address="local",
        num_cpus=cpu_count,
        num_gpus=0,
        resources={"TPU": 0},  # TPU detection queries a cloud metadata service
        include_dashboard=False,
        namespace=namespace,
        log_to_driver=False,
        logging_level=logging.ERROR,
        _node_ip_address="127.0.0.1",
        _temp_dir=temporary_directory,
    )


def resolve_head_address(cluster: str) -> str:
    """Return HOST:PORT for `cluster`. Raise `ConnectionError` or `ValueError` if "auto" finds no cluster."""
    return str(services.canonicalize_bootstrap_address(cluster))


def is_ray_node() -> bool:
    """Return whether a Ray node is running on this machine."""
    return bool(services.find_node_ids())  # type: ignore[no-untyped-call]


def put_value(namespace: str, key: str, value: bytes) -> None:
    """Store `value` in the head's key-value store."""
    internal_kv._internal_kv_put(key, value, namespace=namespace)


def get_value(namespace: str, key: str) -> bytes | None:
    value: bytes | None = internal_kv._internal_kv_get(key, namespace=namespace)
    return value
