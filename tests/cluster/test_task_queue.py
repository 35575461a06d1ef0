import pytest

from evonet.cluster.ray.task_queue import QueuedTask, TaskQueue


def make_queue(task_count, mean_seconds):
    queue = TaskQueue()
    queue.record_duration(mean_seconds, 1)
    for number in reversed(range(task_count)):
        queue.push(QueuedTask(number, b"", "shared"))
    return queue


@pytest.mark.parametrize(
    ("worker_count", "mean_seconds", "is_batched"), [(8, 0.07, False), (256, 1.0, False), (256, 0.07, True)]
)
def test_only_short_tasks_on_many_workers_are_batched(worker_count, mean_seconds, is_batched):
    batch = make_queue(100, mean_seconds).pop_batch(worker_count, idle_count=1)
    assert [task.number for task in batch] == list(range(len(batch)))
    assert (len(batch) > 1) == is_batched


def test_a_batch_leaves_tasks_for_the_other_idle_workers():
    assert len(make_queue(100, 0.001).pop_batch(256, idle_count=100)) == 1


@pytest.mark.parametrize(
    "fields", [{"failed_attempts": 1}, {"sends_progress": True}, {"shared_reference": "new"}]
)
def test_a_retry_a_progress_task_or_a_new_broadcast_ends_a_batch(fields):
    queue = make_queue(3, 0.001)
    queue.push(QueuedTask(3, b"", **{"shared_reference": "shared"} | fields))
    queue.push(QueuedTask(4, b"", "shared"))
    assert [len(queue.pop_batch(256, idle_count=1)) for _ in range(3)] == [3, 1, 1]
