"""The Python interface of a fitted model."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from evonet.api.diagnostics import emit_warnings
from evonet.api.display import format_model_html, format_model_text
from evonet.api.rows import Rows, convert_rows
from evonet.arrays import Floats
from evonet.config.edit import EditOptions
from evonet.config.options import build_options
from evonet.data.diagnostics import Diagnostic, format_name_list
from evonet.data.documents import Documents
from evonet.data.row_encoder import RowEncoder
from evonet.data.table import Table
from evonet.errors import InputError, format_suggestion
from evonet.files import validate_output_path
from evonet.model.decision import Decision
from evonet.model.explain import ReasonFinder
from evonet.model.file import load_model, save_model
from evonet.model.model import Model
from evonet.model.predict import PredictionColumns, predict_columns
from evonet.model.reduction import reconstruct_rows


def load(path: str | Path) -> Predictor:
    """Load the model in a `.evonet` file, or the best model of a run directory."""
    return Predictor(load_model(Path(path)), Path(path).resolve())


class _EncodedRows(NamedTuple):
    table: Table
    x: Floats
    documents: Documents | None
    diagnostics: list[Diagnostic]


class Predictor:
    """A fitted model, preprocessing included.

    `rows` is a pandas, polars or Arrow table that has the columns `inputs`, in any order and among any
    others; a dict of one row's values or of columns; or an array with exactly those columns, in that order.
    A model that was fitted on an array takes arrays of the same width.
    """

    def __init__(self, model: Model, path: Path | None = None) -> None:
        self.model = model
        self._path = path  # a panel's history is in the run directory that the model came from

    @property
    def inputs(self) -> list[str]:
        return self.model.schema.input_names

    @property
    def targets(self) -> list[str]:
        return [column.name for column in self.model.schema.targets]

    @property
    def parameters(self) -> int:
        return self.model.parameter_count

    @cached_property
    def classes_(self) -> NDArray[Any]:
        """The labels, in the order of `predict_proba`: numbers or booleans if all are written as such."""
        labels = list(self.model.schema.classes)
        if set(labels) == {"False", "True"}:
            return np.array([label == "True" for label in labels])
        for dtype in (np.int64, np.float64):
            try:
                values = np.array(labels, dtype)
            except ValueError, OverflowError:
                continue
            if np.isfinite(values).all() and [str(value) for value in values.tolist()] == labels:
                return values
        return np.array(labels, object)

    def predict(self, rows: Rows) -> NDArray[Any]:
        """Return labels (None for unknown), numbers [rows] or [rows, targets], map units or components."""
        model = self.model
        encoded = self._encode(rows)
        if model.reduction:
            return reconstruct_rows(
                model.networks[0], model.reduction.encoder_layer_count, encoded.x
            ).components
        if not model.schema.targets:
            return predict_columns(model, encoded.x)["unit"]
        outputs = model.predict(encoded.x, encoded.documents)
        if model.schema.classes:
            return select_labels(outputs, model.decision, self.classes_)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def predict_proba(self, rows: Rows) -> Floats:
        """Return probabilities [rows, classes], in the order of `classes_`."""
        if not self.model.schema.classes:
            raise InputError("This model has no classes, so no probabilities. Use predict.")
        encoded = self._encode(rows)
        return self.model.predict(encoded.x, encoded.documents)

    def predict_interval(self, rows: Rows) -> tuple[Floats, Floats]:
        """Return the lower and upper bounds of the prediction intervals, each shaped like `predict`."""
        model = self.model
        encoded = self._encode(rows)
        if model.intervals is None:
            raise InputError("This model has no prediction intervals: only regression does.")
        lower, upper = model.intervals.compute_bounds(encoded.x, model.predict(encoded.x, encoded.documents))
        return (lower[:, 0], upper[:, 0]) if lower.shape[1] == 1 else (lower, upper)

    def predict_frame(self, rows: Rows, intervals: bool = False, explain: bool = False) -> pd.DataFrame:
        """Return the columns that `evonet predict` writes. `attrs["notes"]` holds its diagnostics."""
        encoded = self._encode(rows)
        columns = predict_columns(self.model, encoded.x, intervals, encoded.documents)
        if explain:
            columns |= self._reason_finder.find_reasons(encoded.table, encoded.x, encoded.documents)
        return _build_frame(columns, encoded.diagnostics, _get_index(rows))

    def explain(self, rows: Rows, output: Any = None) -> pd.DataFrame:
        """Return the Shapley value of every input for each row.

        `output` is a target, or a class whose log odds are explained. It defaults to the only target or the
        positive class. A row's values plus `attrs["base_value"]` equal its prediction or log odds.
        """
        explainer = self._reason_finder.explainer
        output_index = self._find_output(output)
        encoded = self._encode(rows)
        attributions = explainer.compute_attributions(encoded.x, encoded.documents)[:, :, output_index]
        frame = _build_frame(
            dict(zip(self.inputs, attributions.T, strict=True)), encoded.diagnostics, _get_index(rows)
        )
        frame.attrs["base_value"] = float(explainer.base_scores[output_index])
        return frame

    def compute_importance(
        self, rows: Rows, metric: str | None = None, weight_column: str | None = None, repeats: int = 5
    ) -> pd.Series:
        """Return the mean increase in the loss when each input is shuffled. `rows` include the targets."""
        from evonet.report.evaluation import ChunkScorer
        from evonet.report.importance import compute_permuted_losses
        from evonet.report.scored_rows import get_model_metric

        if repeats < 1:
            raise InputError(f"repeats must be at least 1, not {repeats}.")
        scorer = ChunkScorer(self.model, weight_column)
        sample = scorer.score(Table.from_frame(rows))
        evaluation = scorer.build_evaluation(metric)
        emit_warnings(evaluation.diagnostics)
        inputs = range(len(self.inputs))
        losses = compute_permuted_losses(
            self.model,
            get_model_metric(self.model, metric),
            sample.x,
            sample.documents,
            sample.rows,
            inputs,
            repeats,
        )
        increases = losses - evaluation.statistics.losses.get(evaluation.metric, np.nan)
        return pd.Series(increases, self.inputs, name="importance").sort_values(ascending=False)

    def edit(self, **options: Any) -> Predictor:
        """Return a copy that is changed as by `evonet edit`, whose options are the keyword arguments."""
        from evonet.editing.editor import edit_model

        if options.get("weights") is not None:
            options["weights"] = str(options["weights"])
        if options.get("positive_class") is not None:
            options["positive_class"] = str(options["positive_class"])
        model, diagnostics = edit_model(self.model, build_options(EditOptions, options))
        emit_warnings(diagnostics)
        return Predictor(model, self._path)

    def forecast(self, history: Rows = None, future: Rows = None) -> pd.DataFrame:
        """Return what `evonet forecast` writes. Without `history`, start where the training data ended."""
        from evonet.model.forecast import forecast_columns
        from evonet.storage.history import load_panel_history

        history_data = (
            load_panel_history(self.model, self._path) if history is None else Table.from_frame(history)
        )
        future_table = None if future is None else Table.from_frame(future)
        columns, diagnostics = forecast_columns(self.model, history_data, future_table)
        emit_warnings(diagnostics)
        return _build_frame(columns, diagnostics)

    def evaluate(
        self, rows: Rows, metric: str | None = None, weight_column: str | None = None
    ) -> dict[str, Any]:
        """Return what `evonet evaluate --json` prints. `rows` must include the targets."""
        from evonet.report.evaluation import evaluate_chunks
        from evonet.report.forecast_evaluation import evaluate_forecasts

        table = Table.from_frame(rows)
        evaluation = (
            evaluate_forecasts(self.model, table, metric, weight_column)
            if self.model.series
            else evaluate_chunks(self.model, [table], metric, weight_column)
        )
        emit_warnings(evaluation.diagnostics)
        return evaluation.to_dict()

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """Write a `.evonet` file, which `load` and the commands open."""
        validate_output_path(Path(path), overwrite)
        save_model(self.model, Path(path))

    def export(
        self,
        path: str | Path,
        format: str | None = None,
        name: str | None = None,
        include_rows: bool = False,
        overwrite: bool = False,
        *,
        precision: str = "float64",
        dialect: str | None = None,
        table: str | None = None,
        keep: Sequence[str] = (),
        package: str | None = None,
    ) -> list[str]:
        """Export the model as `evonet export` does, and return the messages that it would print.

        `format` defaults to that of the suffix of `path`.
        """
        from evonet.export.exporter import export_model

        return export_model(
            self.model,
            format,
            path,
            name,
            include_rows,
            overwrite,
            precision=precision,
            dialect=dialect,
            table=table,
            keep=keep,
            package=package,
            model_path=self._path,
        )

    @cached_property
    def _reason_finder(self) -> ReasonFinder:
        return ReasonFinder(self.model)

    def _find_output(self, output: Any) -> int:
        names = list(self.model.schema.classes) or self.targets
        if output is None:
            default = 0 if len(names) == 1 else self.model.decision.positive_class
            if default is None:
                raise InputError(f"Give `output`, the class or target to explain: {format_name_list(names)}.")
            return default
        if str(output) not in names:
            raise InputError(f"The model has no output {output!r}. {format_suggestion(str(output), names)}")
        return names.index(str(output))

    def _encode(self, rows: Rows) -> _EncodedRows:
        self.model.require_tabular()
        table = convert_rows(rows, self.inputs)
        encoder = RowEncoder(self.model.schema.inputs)
        x, documents = encoder.encode_with_documents(table)
        diagnostics = [*table.diagnostics, *encoder.get_diagnostics()]
        emit_warnings(diagnostics)
        return _EncodedRows(table, x, documents, diagnostics)

    def __repr__(self) -> str:
        return format_model_text(self.model)

    def _repr_html_(self) -> str:
        return format_model_html(self.model)


def select_labels(probabilities: Floats, decision: Decision, labels: NDArray[Any]) -> NDArray[Any]:
    """Return the label that `decision` selects for each row, with None where it abstains."""
    if decision.can_abstain:
        labels = np.array([*labels.tolist(), None], object)  # UNKNOWN_CLASS is -1, the last index
    return labels[decision.select_class(probabilities)]


def _get_index(rows: Rows) -> pd.Index | None:
    return rows.index if isinstance(rows, pd.DataFrame) else None


def _build_frame(
    columns: PredictionColumns, diagnostics: Iterable[Diagnostic], index: pd.Index | None = None
) -> pd.DataFrame:
    frame = pd.DataFrame(columns, index=index)
    frame.attrs["notes"] = [diagnostic.text for diagnostic in diagnostics]
    return frame
