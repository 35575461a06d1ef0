from hypothesis import given
from hypothesis import strategies as st

from evonet.cluster.ray.fair_share import (
    ResourceRequest,
    compute_fair_share,
    count_cpus_to_request,
    count_workers_to_release,
)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=6), st.integers(6, 100))
def test_fair_shares_match_a_round_robin_allocation(desired_counts, cpu_count):
    requests = [ResourceRequest(str(index), count, 0, 0) for index, count in enumerate(desired_counts)]
    shares = [
        compute_fair_share(cpu_count, request, [other for other in requests if other is not request])
        for request in requests
    ]
    expected = [0] * len(desired_counts)
    for _ in range(min(cpu_count, sum(desired_counts))):
        unsatisfied = (index for index, count in enumerate(desired_counts) if expected[index] < count)
        expected[min(unsatisfied, key=expected.__getitem__)] += 1
    assert sorted(shares) == sorted(expected)
    assert all(share <= count for share, count in zip(shares, desired_counts, strict=True))


def test_more_searches_than_cpus_take_turns():
    running = ResourceRequest("a", 8, 1, 1)
    waiting = ResourceRequest("b", 8, 1, 0)
    assert compute_fair_share(1, waiting, [running]) == 1
    assert count_workers_to_release(running, [waiting]) == 1
    assert count_workers_to_release(waiting, [running]) == 0


def test_searches_balance_the_cpus_that_other_jobs_leave():
    assert count_workers_to_release(ResourceRequest("a", 16, 8, 8), [ResourceRequest("b", 16, 8, 2)]) == 3
    assert count_workers_to_release(ResourceRequest("a", 16, 8, 5), [ResourceRequest("b", 16, 8, 4)]) == 0
    assert count_workers_to_release(ResourceRequest("a", 16, 14, 14), [ResourceRequest("b", 2, 2, 2)]) == 0


def test_only_searches_with_an_explicit_worker_count_grow_the_cluster():
    explicit = [ResourceRequest(name, 30, 4, 4, may_scale_cluster=True) for name in "ab"]
    assert count_cpus_to_request([*explicit, ResourceRequest("c", 100, 4, 4)]) == 60
