"""How searches divide a cluster's CPUs. There is no coordinator: each reads the others' requests."""

from collections.abc import Sequence

from msgspec import Struct, field


class ResourceRequest(Struct, frozen=True):
    """A search's worker counts. Other searches, possibly of another release, read it as JSON."""

    search_id: str = field(name="search")
    desired_count: int = field(name="wanted")  # workers that it could keep busy
    started_count: int = field(name="asked")  # actors that it has created, including pending ones
    running_count: int = field(name="held")  # actors that have a CPU
    may_scale_cluster: bool = False  # whether the user named the count with --workers


def compute_fair_share(cpu_count: int, request: ResourceRequest, others: Sequence[ResourceRequest]) -> int:
    """Return the max-min fair share of `request`, but at least 1, so that it stays in Ray's queue."""
    requests = sorted([request, *others], key=lambda item: (item.desired_count, item.search_id))
    for index, current in enumerate(requests):
        share = min(current.desired_count, cpu_count // (len(requests) - index))
        if current is request:
            break
        cpu_count -= share
    return max(1, share)


def count_workers_to_release(request: ResourceRequest, others: Sequence[ResourceRequest]) -> int:
    """Return how many workers to give up to a waiting search that has none or far fewer.

    Fair shares alone starve a search when other jobs hold CPUs, or when there are more searches than CPUs.
    """
    waiting_counts = [other.running_count for other in others if other.running_count < other.started_count]
    min_count = min(waiting_counts, default=request.running_count)
    excess_count = (request.running_count - min_count) // 2
    if min_count == 0 and request.running_count > 0:
        return max(1, excess_count)
    return max(0, excess_count)


def count_cpus_to_request(requests: Sequence[ResourceRequest]) -> int:
    """Return the cluster size that the searches with `--workers` need together."""
    return sum(request.desired_count for request in requests if request.may_scale_cluster)
