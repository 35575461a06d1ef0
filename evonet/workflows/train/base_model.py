"""The saved network that `--retrain` or `--continue-from` names."""

from copy import replace
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from evonet.arrays import Floats
from evonet.config.data import TableOptions
from evonet.config.train import TrainSettings
from evonet.data.contacts import has_contact_levels
from evonet.data.dataset import Dataset, SplitLabel
from evonet.data.diagnostics import Diagnostic, format_name_list, quote
from evonet.data.inputs import drop_contact_levels
from evonet.data.parsing.results import ParsedColumn
from evonet.data.schema import Column
from evonet.errors import InputError
from evonet.genome.crosses import Cross, Key
from evonet.genome.genome import Genome
from evonet.model.compaction import recode_inputs
from evonet.model.file import load_model
from evonet.model.model import Model
from evonet.postprocessing.decisions import find_class_index
from evonet.storage.file_names import BEST_MODEL_FILE, HOLDOUT_MODEL_FILE, PARETO_MODEL_PATTERN, SUMMARY_FILE
from evonet.workflows.parent_run import ParentRun, recode_category, select_inputs
from evonet.workflows.train.design import get_trainable_inputs

# These define what a network predicts, or its output link. Any other metric only scores it.
_INHERITED_METRICS = ("poisson", "tweedie", "gamma", "rmsle", "mape", "quantile")


@dataclass(frozen=True, eq=False)
class BaseModel:
    path: Path
    model: Model
    run_directory: Path | None  # the run that records which rows the model was trained on

    @classmethod
    def from_settings(cls, settings: TrainSettings) -> BaseModel | None:
        options = settings.network
        if not options.source_path:
            return None
        path = Path(options.source_path)
        model = load_model(path)
        model.require_tabular()
        if model.reduction:
            raise InputError(f"{path} has no target. To train such a network again, use evonet reduce.")
        if model.grid or not model.genome:
            kind = (
                "a map" if model.grid else "an ensemble" if len(model.networks) > 1 else "an edited network"
            )
            raise InputError(f"{path} is {kind}. Name a single network as a run saved it.")
        run_directory = _find_run_directory(path)
        family = model.networks[0].family
        if options.continue_from:
            if family != "mlp":
                raise InputError(
                    f"Only an MLP can be continued, and {path} is {model.describe()}. Use --retrain."
                )
            # The final fit has seen the test rows, so continue from the holdout fit, if there is one.
            if path.match(PARETO_MODEL_PATTERN):
                run_directory = None
            if run_directory:
                model = load_model(run_directory / HOLDOUT_MODEL_FILE)
        if options.net and options.net.lower() != family:
            raise InputError(f"{path} is {model.describe()}. Leave out --net, or use --inputs-from.")
        return cls(path, model, run_directory)

    @property
    def family(self) -> str:
        return self.model.networks[0].family

    @property
    def genes(self) -> dict[str, Any]:
        return Genome.from_json(self.model.genome).values

    @property
    def crosses(self) -> tuple[Cross, ...]:
        """The genome's crosses, by the model's input indices. There are none if it has lost an input."""
        genome = Genome.from_json(self.model.genome)
        model_inputs = get_trainable_inputs(self.model.schema)
        if len(genome.inputs) != len(model_inputs):
            return ()
        indices = dict(zip(genome.inputs, model_inputs, strict=True))
        return tuple(tuple(Key(indices[key.column], key.view) for key in cross) for cross in genome.crosses)

    @property
    def _exposure_name(self) -> str | None:
        return next((column.name for column in self.model.schema.inputs if column.is_exposure), None)

    def complete_settings(self, settings: TrainSettings) -> TrainSettings:
        """Add the model's target, column kinds and objective, unless `settings` name another target."""
        model = self.model
        targets = tuple(column.name for column in model.schema.targets)
        if settings.table.target and settings.table.target != targets:
            return settings
        decision = settings.decision
        if not decision.metric and not decision.quantile and model.metric in _INHERITED_METRICS:
            decision = replace(decision, metric=model.metric, quantile=model.quantile)
        inputs = settings.inputs
        if model.monotonic and not inputs.increasing and not inputs.decreasing:
            # Directions refer to the positive class, so choosing the other class reverses them.
            label = decision.positive_class
            is_reversed = (
                label and find_class_index(label, model.schema.classes) != model.decision.positive_class
            )
            sign = -1 if is_reversed else 1
            inputs = replace(
                inputs,
                increasing=tuple(name for name, direction in model.monotonic if sign * direction > 0),
                decreasing=tuple(name for name, direction in model.monotonic if sign * direction < 0),
            )
        if not decision.positive_class and model.decision.positive_class is not None:
            decision = replace(decision, positive_class=model.schema.classes[model.decision.positive_class])
        table = self._complete_table_options(replace(settings.table, target=targets))
        return replace(settings, table=table, decision=decision, inputs=inputs)

    def _complete_table_options(self, options: TableOptions) -> TableOptions:
        schema = self.model.schema
        overridden_names = {*options.numeric, *options.categorical, *options.date, *options.text}
        columns = [
            column
            for column in schema.inputs
            if column.name not in overridden_names and not column.is_exposure
        ]

        def get_names(kind: str) -> tuple[str, ...]:
            return tuple(column.name for column in columns if column.kind == kind)

        return replace(
            options,
            task=options.task or schema.task,
            numeric=options.numeric + get_names("number"),
            categorical=options.categorical + get_names("category"),
            date=options.date + get_names("date"),
            text=options.text + get_names("text"),
            exposure_column=options.exposure_column or self._exposure_name,
        )

    def adapt_dataset(self, dataset: Dataset, settings: TrainSettings) -> Dataset:
        """Restrict `dataset` to the model's inputs, with no test row that the model may have seen."""
        if self.run_directory:
            parent = ParentRun.load(self.run_directory)
            dataset = parent.apply_split_labels(dataset, settings)
            is_distilled = parent.summary.best.estimated and not self.path.match(PARETO_MODEL_PATTERN)
            if is_distilled and settings.network.retrain:
                text = f"{self.path} learned from an ensemble. Trained alone, its design may do worse."
                dataset = replace(dataset, diagnostics=(*dataset.diagnostics, Diagnostic(text)))
            if settings.network.continue_from and self.model.networks[0].lookups:
                text = (
                    f"The lookups of {self.path} were fitted to its training rows. On those rows, "
                    "--continue-from overfits and the CV loss is too low. Use --retrain, or new rows."
                )
                dataset = replace(dataset, diagnostics=(*dataset.diagnostics, Diagnostic(text, warning=True)))
        elif dataset.split_labels is None:
            text = f"{self.path} may have seen any row. To test on rows it has not, use --split-column."
            dataset = replace(
                dataset,
                split_labels=np.full(len(dataset.x), SplitLabel.TRAIN),
                diagnostics=(*dataset.diagnostics, Diagnostic(text)),
            )
        exposure_index = dataset.schema.exposure_index
        if exposure_index is not None and dataset.schema.input_names[exposure_index] != self._exposure_name:
            raise InputError(
                f"{self.path} was not trained with that exposure. Leave out --exposure-column, "
                "or use --net with --inputs-from."
            )
        dataset = select_inputs(dataset, self.model.schema.input_names, self.path)
        dataset = self._drop_new_contacts(dataset)
        return self._align_levels(dataset) if settings.network.continue_from else dataset

    def _drop_new_contacts(self, dataset: Dataset) -> Dataset:
        """Read contact details as missing unless the model has some. Inherited categories skip screening."""
        inputs = list(dataset.schema.inputs)
        x = dataset.x
        for index, (column, model_column) in enumerate(zip(inputs, self.model.schema.inputs, strict=True)):
            if (
                column.kind == "category"
                and has_contact_levels(column)
                and not has_contact_levels(model_column)
            ):
                parsed = drop_contact_levels(ParsedColumn(column, x[:, index]))
                inputs[index] = parsed.column
                x = x.copy()
                x[:, index] = parsed.values
        return replace(dataset, schema=replace(dataset.schema, inputs=tuple(inputs)), x=x)

    def _align_levels(self, dataset: Dataset) -> Dataset:
        """Recode categories, terms and classes to the model's indices, to which its weights belong."""
        schema = dataset.schema
        model_schema = self.model.schema
        columns = (*schema.targets, *schema.inputs)
        model_columns = (*model_schema.targets, *model_schema.inputs)
        for column, expected in zip(columns, model_columns, strict=False):
            if (column.name, column.kind) != (expected.name, expected.kind):
                raise InputError(
                    f"{self.path} has the {expected.kind} {quote(expected.name)} where this table has the "
                    f"{column.kind} {quote(column.name)}. Use --retrain."
                )
        if new_classes := [label for label in schema.classes if label not in model_schema.classes]:
            raise InputError(
                f"{self.path} has no output for the classes {format_name_list(new_classes)}. Use --retrain."
            )
        inputs, x = _recode_columns(schema.inputs, dataset.x, model_schema.inputs)
        targets, y = _recode_columns(schema.targets, dataset.y, model_schema.targets)
        documents = dataset.documents
        is_text = [column.kind == "text" for column in inputs]
        if any(is_text):
            model_x, documents = recode_inputs(model_schema, schema, dataset.x, documents)
            x[:, is_text] = model_x[:, is_text]
            inputs = tuple(
                replace(column, levels=model_column.levels) if column.kind == "text" else column
                for column, model_column in zip(inputs, model_schema.inputs, strict=True)
            )
        schema = replace(schema, inputs=inputs, targets=targets)
        return replace(dataset, schema=schema, x=x, y=y, documents=documents)


def _find_run_directory(path: Path) -> Path | None:
    """Return the finished run that `path` is, or that saved it. Any other file may have been copied there."""
    if path.is_dir():
        directory = path
    elif path.match(PARETO_MODEL_PATTERN):
        directory = path.parent.parent
    elif path.name in (BEST_MODEL_FILE, HOLDOUT_MODEL_FILE):
        directory = path.parent
    else:
        return None
    has_result = (directory / SUMMARY_FILE).exists() and (directory / HOLDOUT_MODEL_FILE).exists()
    return directory if has_result else None


def _recode_columns(
    columns: tuple[Column, ...], values: Floats, model_columns: tuple[Column, ...]
) -> tuple[tuple[Column, ...], Floats]:
    recoded = [
        recode_category(column, codes, model_column.levels)
        for column, codes, model_column in zip(columns, values.T, model_columns, strict=True)
    ]
    return tuple(column for column, _ in recoded), np.column_stack([codes for _, codes in recoded])
