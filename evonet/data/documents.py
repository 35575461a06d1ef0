"""Tokenized texts as sets of terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evonet.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Documents:
    """The documents of all text columns of one matrix, in compressed sparse row form.

    A text column of the matrix holds document indices, and NaN for a text without tokens.
    """

    offsets: Ints  # [documents + 1], into `term_indices`
    term_indices: Ints  # indices into the `levels` of the document's column; ascending within a document
    token_counts: Ints  # [documents], including the tokens that are not in the vocabulary

    def __len__(self) -> int:
        return len(self.token_counts)

    def gather(self, values: Floats) -> tuple[Ints, Ints, Floats]:
        """Return the row, term index and scale of each term in the documents `values` [rows].

        The rows ascend. The scale is 1 / sqrt(the document's token count).
        """
        rows = np.flatnonzero(~np.isnan(values))
        documents = values[rows].astype(np.int64)
        starts = self.offsets[documents]
        lengths = self.offsets[documents + 1] - starts
        positions = np.arange(lengths.sum()) + np.repeat(starts - (lengths.cumsum() - lengths), lengths)
        scales = 1 / np.sqrt(np.maximum(1, self.token_counts[documents]))
        return np.repeat(rows, lengths), self.term_indices[positions], np.repeat(scales, lengths)

    def to_matrix(self, values: Floats, term_count: int) -> Any:
        """Return the result of `gather` as a float32 SciPy CSR array [rows, term_count]."""
        from scipy.sparse import csr_array

        rows, terms, scales = self.gather(values)
        row_offsets = np.searchsorted(rows, np.arange(len(values) + 1))
        return csr_array((scales.astype(np.float32), terms, row_offsets), shape=(len(values), term_count))


def concatenate_documents(parts: Sequence[Documents]) -> Documents:
    lengths = np.concatenate([np.diff(part.offsets) for part in parts])
    return Documents(
        np.concatenate([[0], lengths.cumsum()]),
        np.concatenate([part.term_indices for part in parts]),
        np.concatenate([part.token_counts for part in parts]),
    )
