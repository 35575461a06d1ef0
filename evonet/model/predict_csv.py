"""Streaming prediction: chunks of a table in, CSV out."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from evonet.arrays import Floats
from evonet.data.diagnostics import Diagnostic
from evonet.data.documents import Documents
from evonet.data.io.csv_writer import format_csv_header, format_csv_rows
from evonet.data.raw_column import RawColumn
from evonet.data.row_encoder import RowEncoder
from evonet.data.table import Table
from evonet.errors import InputError
from evonet.model.explain import ReasonFinder
from evonet.model.model import Model
from evonet.model.predict import PredictionColumns, predict_columns


class CsvPredictor:
    """Formats the predictions for a table of any length as CSV, after the table's `keep` columns."""

    def __init__(
        self, model: Model, keep: tuple[str, ...] = (), intervals: bool = False, explain: bool = False
    ) -> None:
        model.require_tabular()
        self._model = model
        self._passthrough_names = keep
        self._has_intervals = intervals
        self._reason_finder = ReasonFinder(model) if explain else None
        self._encoder = RowEncoder(model.schema.inputs)
        self._diagnostics: list[Diagnostic] = []

    def generate_csv(self, chunks: Iterable[Table]) -> Iterator[bytes]:
        """Yield the CSV, starting once the first chunk is validated. Prediction overlaps with reading."""
        pending: Future[bytes] | None = None
        with threadpool_limits(1), ThreadPoolExecutor(1) as pool:
            for chunk in chunks:
                self._diagnostics += chunk.diagnostics
                passthrough = self._get_passthrough_columns(chunk)
                x, documents = self._encoder.encode_with_documents(chunk)
                # Explaining is slow and has its own threads. On this thread it can be interrupted.
                reasons = self._reason_finder.find_reasons(chunk, x, documents) if self._reason_finder else {}
                previous = pending
                pending = pool.submit(self._format_rows, passthrough, x, documents, reasons)
                if previous:
                    yield previous.result()
                else:
                    output_names = [*predict_columns(self._model, x[:0], self._has_intervals), *reasons]
                    yield _format_header(list(passthrough), output_names)
            if pending:
                yield pending.result()

    def get_diagnostics(self) -> list[Diagnostic]:
        return list(dict.fromkeys(self._diagnostics)) + self._encoder.get_diagnostics()

    def _get_passthrough_columns(self, chunk: Table) -> dict[str, RawColumn]:
        return {
            name: chunk.columns[name] for name in chunk.resolve_columns(self._passthrough_names, "--keep")
        }

    def _format_rows(
        self,
        passthrough: dict[str, RawColumn],
        x: Floats,
        documents: Documents | None,
        reasons: PredictionColumns,
    ) -> bytes:
        predictions = predict_columns(self._model, x, self._has_intervals, documents)
        return format_csv_rows({**passthrough, **predictions, **reasons})


def _format_header(passthrough_names: list[str], output_names: list[str]) -> bytes:
    if conflicts := [name for name in passthrough_names if name in output_names]:
        raise InputError(f"--keep {conflicts[0]!r} has the name of an output column. Rename it in the table.")
    return format_csv_header([*passthrough_names, *output_names])
