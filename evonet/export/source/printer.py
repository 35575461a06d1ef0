"""A whole source file: a header comment that documents the interface, then the code."""

from abc import abstractmethod

from evonet.data.schema import Column
from evonet.export.descriptions import WINDOW_CONVENTION, describe_identifiers, format_title, quote_text
from evonet.export.inputs import get_input_specs
from evonet.export.level_aliases import get_boolean_aliases
from evonet.export.offsets import get_input_offsets, subtract_offsets
from evonet.export.options import ExportOptions, SerializedModel
from evonet.export.outputs import get_output_columns, get_output_specs
from evonet.export.quantization import quantize_model
from evonet.export.source.features import Target
from evonet.export.source.series import SeriesLowering
from evonet.export.source.table import TableLowering
from evonet.export.source.translator import Translator, indent_lines
from evonet.model.model import Model

_MAX_EXAMPLE_VALUES = 16  # a forecaster's example is abbreviated beyond this
_ABBREVIATED_EXAMPLE_VALUES = 3


class Printer(Translator):
    string_encoding = "utf-16-be"  # that of the language's strings, which fixes their code units and order

    def __init__(self, model: Model, options: ExportOptions) -> None:
        self.offsets = get_input_offsets(model) if options.is_single_precision else {}
        lowered_model = subtract_offsets(model, self.offsets)
        if options.precision == "int8":
            lowered_model = quantize_model(lowered_model)
        target = Target(self.string_encoding, options.is_single_precision, self.offsets)
        lowering = SeriesLowering if model.series else TableLowering
        super().__init__(lowering(lowered_model, target).lower())
        self.model = model
        self.options = options
        self.name = options.name
        self.is_classifier = bool(model.schema.classes)
        self.input_specs = get_input_specs(model)
        self.output_specs = get_output_specs(model)
        self.output_columns = get_output_columns(model)
        self.output_descriptions = [text for spec in self.output_specs for text in spec.descriptions]
        # The column of each element of the arrays `numbers` and `categories`.
        self.numbers = [s.column for s in self.input_specs if not s.is_string for _ in range(s.length)]
        self.categories = [s.column for s in self.input_specs if s.is_string for _ in range(s.length)]

    @classmethod
    def serialize(cls, model: Model, options: ExportOptions) -> SerializedModel:
        printer = cls(model, options)
        messages = (*printer.describe_memory(), *printer.describe_offsets())
        return SerializedModel(printer.format_file().encode(), messages)

    def describe_memory(self) -> list[str]:
        return []

    def describe_offsets(self) -> list[str]:
        """Return a sentence for each column that float32 cannot resolve."""
        return [
            f"A float cannot resolve the values of {quote_text(self.model.schema.inputs[index].name)}: "
            f"for full accuracy, pass the value minus {offset.value!r}."
            for index, offset in self.offsets.items()
            if offset.needs_double
        ]

    @abstractmethod
    def format_example(self) -> str:
        """Return code that calls the model."""

    @abstractmethod
    def format_code(self) -> str:
        """Return the file's content below the header comment."""

    def format_file(self) -> str:
        example = indent_lines(self.format_example())
        introduction = [format_title(self.model), *describe_identifiers(self.model.schema)]
        lines = [*introduction, "", *self.describe_interface(), "", "Example", *example]
        header = "".join(f"{self.comment_prefix} {line}".rstrip() + "\n" for line in lines)
        return f"{header}\n{self.format_code()}"

    def describe_interface(self) -> list[str]:
        lines = ["Inputs. NaN, infinity, null and an unknown category all count as missing."]
        if self.model.series:
            lines.append(WINDOW_CONVENTION)
        for array, is_string in ("numbers", False), ("categories", True):
            specs = [spec for spec in self.input_specs if spec.is_string == is_string]
            ranges = [(spec.length, f"{quote_text(spec.column.name)}: {spec.describe()}") for spec in specs]
            lines += self._describe_ranges(array, ranges)
        if self.model.series:
            ranges = [(len(spec.columns), spec.descriptions[0]) for spec in self.output_specs]
        else:
            ranges = [(1, description) for description in self.output_descriptions]
        lines += [*self.describe_offsets(), "", "Outputs", *self._describe_ranges("outputs", ranges)]
        if self.is_classifier:
            step = " at the first step" if self.model.series else ""
            abstention = ", or null if the model abstains" if self.model.decision.can_abstain else ""
            lines.append(f"    The label is the predicted class{step}{abstention}.")
        return lines

    def _describe_ranges(self, array: str, ranges: list[tuple[int, str]]) -> list[str]:
        """Return a line for each of the consecutive `ranges` of `array`, given as (length, description)."""
        lines = []
        start = 0
        for length, description in ranges:
            indices = dict.fromkeys((start, start + length - 1))
            elements = " to ".join(self.fill_template("element", array=array, index=i) for i in indices)
            lines.append(f"    {elements}  {description}")
            start += length
        return lines

    def format_example_values(self, columns: list[Column]) -> str:
        """Return a literal for each of `columns`, separated by commas."""
        if self.model.series and len(columns) > _MAX_EXAMPLE_VALUES:
            return self.format_example_values(columns[:_ABBREVIATED_EXAMPLE_VALUES]) + ", ..."
        return ", ".join(map(self.format_example_value, columns))

    def format_example_value(self, column: Column) -> str:
        if column.kind in ("category", "text"):
            return self.format_string(column.levels[0] if column.levels else "")
        return self.format_number(float(f"{column.low / 2 + column.high / 2:.5g}"))

    def format_length_error(self) -> str:
        return f"Expected {len(self.numbers)} numbers and {len(self.categories)} categories."


class ScriptPrinter(Printer):
    """A language in which `predict` takes and returns mappings keyed by column name."""

    null_literal: str

    def get_level_aliases(self) -> list[dict[str, str]]:
        """For each element of the array `categories`, map the spellings of a boolean to its levels."""
        return [
            {alias: column.levels[index] for alias, index in get_boolean_aliases(column.levels).items()}
            if column.kind == "category"
            else {}
            for column in self.categories
        ]

    def describe_interface(self) -> list[str]:
        lines = [
            f"Inputs, by name. {self.null_literal}, NaN, infinity and unknown categories count as missing."
        ]
        if self.model.series:
            lines.append(WINDOW_CONVENTION)
        lines += [f"    {quote_text(spec.column.name)}: {spec.describe()}" for spec in self.input_specs]
        lines += ["", "Outputs, by name"]
        if self.model.series and self.is_classifier:
            return [*lines, '    "prediction" and each "probability_<label>": lists, by step ahead']
        if self.model.series:
            return lines + [f'    "{spec.name}": {spec.descriptions[0]}' for spec in self.output_specs]
        if self.is_classifier:
            abstention = (
                f", or {self.null_literal} if the model abstains" if self.model.decision.can_abstain else ""
            )
            lines.append(f'    "prediction": the predicted class{abstention}')
        outputs = zip(self.output_columns, self.output_descriptions, strict=True)
        return lines + [f"    {quote_text(column)}: {description}" for column, description in outputs]
