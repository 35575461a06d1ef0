"""Python that needs only its standard library."""

from types import MappingProxyType
from typing import ClassVar

import numpy as np

from evonet.export.level_aliases import has_integer_levels
from evonet.export.source.printer import ScriptPrinter
from evonet.export.source.translator import MATH_FUNCTIONS


class PythonPrinter(ScriptPrinter):
    string_encoding = "utf-32-be"
    null_literal = "None"
    comment_prefix = "#"
    templates: ClassVar = {
        **{f"end {block}": "" for block in ("function", "procedure", "for", "while", "if")},
        "function": "def {name}({parameters}):",
        "procedure": "def {name}({parameters}):",
        "parameter": "{name}",
        "array type": "",
        "variable": "{name} = {value}",
        "buffer": "{name} = [0.0] * {size}",
        "flags": "{name} = [0] * {size}",
        "integer division": "{quotient}",
        "statement": "{text}",
        "return": "return {value}",
        "for": "for {name} in range({start}, {stop}):",
        "while": "while {test}:",
        "if": "if {test}:",
        "elif": "elif {test}:",
        "else": "else:",
        "conditional": "{if_true} if {test} else {if_false}",
        "element": "{array}[{index}]",
        "table": "{name} = [",
        "end table": "]",
    }
    operators: ClassVar = {}
    scalar_types = MappingProxyType({"int": "", "float": "", "str": ""})
    calls = MappingProxyType(
        {
            **{name: "math." + name + "({})" for name in (*MATH_FUNCTIONS, "isfinite")},
            "floor": "float(math.floor({}))",
            "float": "({})",
            "is_null": "{} is None",
            "is_same_string": "{} == {}",
            "is_later_string": "{} > {}",
            "get_length": "len({})",
            "get_code_unit": "ord({}[{}])",
            "nan": "math.nan",
        }
    )

    def format_string(self, value: str) -> str:
        return repr(value)

    def format_identifier(self, name: str) -> str:
        return f"_{name}"

    def format_file(self) -> str:
        # The first two lines may declare an encoding, so they must hold none of the user's text.
        return "# Needs Python 3 and no packages.\n#\n" + super().format_file()

    def format_example(self) -> str:
        template = "{!r}: [{}] * {}" if self.model.series else "{!r}: {}"
        items = [
            template.format(spec.column.name, self.format_example_value(spec.column), spec.length)
            for spec in self.input_specs
        ]
        return f"import {self.name}\nresult = {self.name}.predict({{{', '.join(items)}}})"

    def format_code(self) -> str:
        if self.model.series:
            return self._format_forecaster(self.model.series.horizon)
        names = {
            "NUMBERS": [column.name for column in self.numbers],
            "CATEGORIES": [column.name for column in self.categories],
            "OUTPUTS": self.output_columns,
        }
        name_tables = "\n".join(
            self.format_table(name, np.array(strings, object)) if strings else f"_{name} = []"
            for name, strings in names.items()
        )
        call = "_score(numbers, categories, outputs)"
        label = ""
        if self.is_classifier:
            call = f"class_index = {call}"
            label = '"prediction": None if class_index < 0 else _LABELS[class_index], '
        return f'''\
import math


def predict(row):
    """Return a dict of outputs for `row`, a mapping of column names to values."""
    numbers = [math.nan if row[name] in (None, "") else float(row[name]) for name in _NUMBERS]
    categories = _to_strings([row[name] for name in _CATEGORIES])
    outputs = [0.0] * len(_OUTPUTS)
    {call}
    return {{{label}**dict(zip(_OUTPUTS, outputs))}}


{self._format_string_conversion()}
{name_tables}
{self.format_members()}
'''

    def _format_string_conversion(self) -> str:
        aliases = {index: spellings for index, spellings in enumerate(self.get_level_aliases()) if spellings}
        codes = [index for index, column in enumerate(self.categories) if has_integer_levels(column.levels)]
        return f'''\
def _to_strings(values):
    """Spell `values` as the levels are, so that 7.0 matches "7" and True matches "yes"."""
    strings = []
    for index, value in enumerate(values):
        text = None if value is None or (isinstance(value, float) and math.isnan(value)) else str(value)
        if text and text.endswith(".0") and index in _INTEGER_CODES:
            text = text[:-2]
        strings.append(_ALIASES.get(index, {{}}).get(text, text))
    return strings


_INTEGER_CODES = set({codes!r})
_ALIASES = {aliases!r}'''

    def _format_forecaster(self, horizon: int) -> str:
        class_count = len(self.model.schema.classes)
        if class_count:
            stop = horizon * class_count
            result = f"""\
    result = {{"prediction": [None if index < 0 else _LABELS[index] for index in outputs[{stop}:]]}}
    for i, label in enumerate(_LABELS):
        result["probability_" + label] = outputs[i:{stop}:{class_count}]
    return result"""
        else:
            result = f"""\
    names = ["prediction", "lower", "upper"]
    return {{name: outputs[i * {horizon}:(i + 1) * {horizon}] for i, name in enumerate(names)}}"""
        windows = [
            (spec.column.name, spec.length, spec.min_length, spec.is_string) for spec in self.input_specs
        ]
        return f'''\
import math


def predict(window):
    """Return a dict of lists for `window`, a mapping of column names to sequences, whose ends are read."""
    numbers, categories = [], []
    for name, length, min_length, is_category in _WINDOWS:
        values = list(window[name])[-length:]
        if len(values) < min_length:
            raise ValueError("Expected %d values of %r." % (min_length, name))
        values = [None] * (length - len(values)) + values
        if is_category:
            categories += values
        else:
            numbers += [math.nan if value in (None, "") else float(value) for value in values]
    outputs = [0.0] * {len(self.output_columns)}
    _score(numbers, _to_strings(categories), outputs)
{result}


{self._format_string_conversion()}
_WINDOWS = {windows!r}
{self.format_members()}
'''
