import math
import tempfile
from dataclasses import fields
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from evonet.fitness.trial import TrialResult
from evonet.genome.genome import Genome
from evonet.storage.file_names import JOURNAL_FILE, PREDICTIONS_FILE
from evonet.storage.journal import Journal, read_trial_results
from evonet.storage.journal_format import StoredTrial

FILE_NAMES = st.sampled_from([JOURNAL_FILE, PREDICTIONS_FILE])


def make_result(number):
    genome = Genome("linear", (0, number + 1), (("ridge", 0.1),))
    if number % 3 == 2:
        return TrialResult(number, genome, "failed", error="two\nlines")
    predictions = np.full((4, 2), number + 1, np.float32)
    return TrialResult(number, genome, "complete", (0.1, 1 / 3), predictions=predictions)


def write_journal(run_path, trial_count):
    Journal(run_path).extend(map(make_result, range(trial_count)))


@given(FILE_NAMES, st.floats(0, 1), st.booleans())
def test_a_journal_truncated_anywhere_keeps_its_complete_entries_and_continues(
    name, fraction, is_zero_filled
):
    with tempfile.TemporaryDirectory() as directory:
        run_path = Path(directory)
        write_journal(run_path, 6)
        content = (run_path / name).read_bytes()
        prefix = content[: int(fraction * len(content))]
        (run_path / name).write_bytes(prefix.ljust(len(content), b"\0") if is_zero_filled else prefix)
        journal = Journal(run_path)
        if name == JOURNAL_FILE:
            assert len(journal.results) == prefix.count(b"\n")
        for number in range(len(journal.results), 6):
            journal.append(make_result(number))
        results = read_trial_results(run_path)
    assert results == [make_result(number) for number in range(6)]
    for result in results:
        np.testing.assert_array_equal(result.predictions, make_result(result.number).predictions)


@given(
    FILE_NAMES, st.floats(0, 1), st.integers(0, 8), st.binary(max_size=8) | st.integers().map(b"%d".__mod__)
)
def test_corrupt_bytes_never_raise_or_lose_the_preceding_entries(name, fraction, deleted_count, inserted):
    with tempfile.TemporaryDirectory() as directory:
        run_path = Path(directory)
        write_journal(run_path, 6)
        content = (run_path / name).read_bytes()
        offset = int(fraction * len(content))
        (run_path / name).write_bytes(content[:offset] + inserted + content[offset + deleted_count :])
        results = Journal(run_path).results
    intact_count = content[:offset].count(b"\n") if name == JOURNAL_FILE else offset // 32
    assert len(results) >= intact_count


def test_reading_leaves_a_line_that_is_being_written(tmp_path):
    write_journal(tmp_path, 2)
    content = (tmp_path / JOURNAL_FILE).read_bytes() + b'{"result": {"num'
    (tmp_path / JOURNAL_FILE).write_bytes(content)
    assert len(read_trial_results(tmp_path)) == 2
    assert (tmp_path / JOURNAL_FILE).read_bytes() == content


def test_an_infinite_loss_does_not_end_the_journal(tmp_path):
    results = [TrialResult(0, make_result(0).genome, "stopped", (math.inf,)), make_result(1)]
    Journal(tmp_path).extend(results)
    assert read_trial_results(tmp_path) == results


def test_every_field_of_a_result_has_a_stored_form():
    stored_elsewhere = {"predictions", "traceback"}
    assert {field.name for field in fields(TrialResult)} - stored_elsewhere == set(
        StoredTrial.__struct_fields__
    )
