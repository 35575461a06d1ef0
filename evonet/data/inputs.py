"""Parsing the candidate input columns of a table or series, and excluding the useless ones."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from evonet.data import screening
from evonet.data.contacts import contains_contact, is_contact_column
from evonet.data.diagnostics import Diagnostic, format_count, format_name_list, quote
from evonet.data.limits import MAX_LEVELS, MAX_UNSUPERVISED_LEVELS
from evonet.data.matrix import is_large_matrix, map_in_threads, narrow_to_float32
from evonet.data.parsing.categories import parse_categories
from evonet.data.parsing.columns import parse_column, try_parse_continuous
from evonet.data.parsing.results import ParsedColumn
from evonet.data.parsing.text import parse_text
from evonet.data.raw_column import STRING_TYPE
from evonet.data.roles import ColumnRoles
from evonet.data.screening import ExclusionReason, LabelStatistics
from evonet.data.table import Table
from evonet.errors import InputError

_MAX_REPORTED_NAMES = 30
_DEFAULT_HINT = " --numeric or --categorical keeps a column."
_HINTS = {
    ExclusionReason.EMPTY: "",
    ExclusionReason.CONSTANT: "",
    ExclusionReason.EXTRA_DATES: "",
    ExclusionReason.TIME_OF_DAY: "",
    ExclusionReason.CONTACTS: " --categorical keeps a column, and stores its values in the model.",
    ExclusionReason.UNITS: " Remove the units from the values to use them.",
}


@dataclass(frozen=True, eq=False)
class ParsedInputs:
    columns: list[ParsedColumn]
    excluded: dict[ExclusionReason, list[str]]

    def describe_exclusions(self) -> list[Diagnostic]:
        return [
            Diagnostic(
                f"Left out as {reason}: {format_name_list(names, _MAX_REPORTED_NAMES)}."
                + _HINTS.get(reason, _DEFAULT_HINT),
                warning=reason is ExclusionReason.UNITS,
            )
            for reason, names in self.excluded.items()
        ]


def parse_inputs(
    table: Table, roles: ColumnRoles, is_series: bool = False, is_supervised_table: bool = False
) -> ParsedInputs:
    """Parse `roles.candidates`. Only a supervised table has text and times of day among its inputs."""
    parser = _InputParser(table, roles, is_series, is_supervised_table)
    results = map_in_threads(parser.parse, roles.candidates, table.row_count)
    pa.default_memory_pool().release_unused()
    inputs = ParsedInputs([], {})
    for name, result in zip(roles.candidates, results, strict=True):
        if isinstance(result, ParsedColumn):
            inputs.columns.append(result)
        else:
            inputs.excluded.setdefault(result, []).append(name)
    return inputs


@dataclass(frozen=True)
class _InputParser:
    table: Table
    roles: ColumnRoles
    is_series: bool
    is_supervised_table: bool

    def parse(self, name: str) -> ParsedColumn | ExclusionReason:
        table = self.table.load_column(name)
        kind = self.roles.kinds.get(name)
        if kind == "text" and not self.is_supervised_table:
            raise InputError(f"--text {quote(name)} needs a --target and no --horizon. Leave it out.")
        is_optional = name not in self.roles.required_inputs
        parsed = parse_column(table, name, kind) if kind else self._infer_and_parse(table, name, is_optional)
        if not isinstance(parsed, ParsedColumn):
            return parsed
        if is_optional and (reason := self._get_exclusion_reason(parsed)):
            return reason
        if parsed.column.kind == "text" and not parsed.column.levels:
            raise InputError(f"No word of the text column {quote(name)} occurs in two rows. Use --ignore.")
        if len(parsed.column.levels) > MAX_LEVELS:
            raise _build_level_limit_error(name, len(parsed.column.levels))
        if not self.is_series and is_large_matrix(table.row_count, len(self.roles.candidates)):
            return replace(parsed, values=narrow_to_float32(parsed.values, parsed.column.kind == "number"))
        return parsed

    def _infer_and_parse(self, table: Table, name: str, is_optional: bool) -> ParsedColumn | ExclusionReason:
        raw = table.columns[name]
        # Before parsing, because +14155550123 is also a number.
        if is_optional and is_contact_column(name, raw):
            return ExclusionReason.CONTACTS
        result: ParsedColumn | tuple[Diagnostic, ...]
        if screening.is_zero_padded_code(raw):
            result = (
                Diagnostic(
                    f"Column {quote(name)} holds zero-padded codes, read as categories. --numeric "
                    "overrides this."
                ),
            )
        else:
            result = try_parse_continuous(table, name)
        if isinstance(result, ParsedColumn):
            if result.column.kind == "time" and not self.is_supervised_table:
                if is_optional and not LabelStatistics.from_column(raw).is_small_category:
                    return ExclusionReason.TIME_OF_DAY
            elif not screening.is_integer_code(result, raw):
                return result
            text = f"Column {quote(name)} is read as categories. --numeric overrides this."
            result = (Diagnostic(text),) if result.column.kind == "number" else ()
        # Screened first, to avoid sorting millions of IDs into levels.
        statistics = LabelStatistics.from_column(raw)
        if is_optional and screening.has_units(statistics):
            return ExclusionReason.UNITS
        if screening.is_free_text(name, statistics):
            if self.is_supervised_table:
                return parse_text(name, raw)
            if is_optional:
                return ExclusionReason.FREE_TEXT
        if is_optional and not self._is_learnable(statistics):
            return ExclusionReason.IDENTIFIER
        if len(statistics.labels) > 2 * MAX_LEVELS:  # no merging of variants will help
            raise _build_level_limit_error(name, len(statistics.labels))
        parsed = parse_categories(name, raw, result)
        return drop_contact_levels(parsed) if is_optional else parsed

    def _is_learnable(self, statistics: LabelStatistics) -> bool:
        """Return whether labels with these `statistics` are a category rather than an ID."""
        if self.is_supervised_table:
            return statistics.has_repeats
        return not statistics.is_mostly_unique and (
            self.is_series or len(statistics.labels) <= MAX_UNSUPERVISED_LEVELS
        )

    def _get_exclusion_reason(self, parsed: ParsedColumn) -> ExclusionReason | None:
        if self.is_series and parsed.column.kind == "date":
            return ExclusionReason.EXTRA_DATES
        is_only_input = not self.is_series and len(self.roles.candidates) == 1
        return screening.get_exclusion_reason(parsed, is_only_input)


def drop_contact_levels(parsed: ParsedColumn) -> ParsedColumn:
    """Read the occasional e-mail address or telephone number in a category as missing."""
    is_contact = contains_contact(pa.array(parsed.column.levels, STRING_TYPE))
    if not is_contact.any():
        return parsed
    text = (
        f"Column {quote(parsed.column.name)} has contact details in "
        f"{format_count(np.count_nonzero(is_contact), 'label')}, read as missing. --categorical keeps them."
    )
    return replace(parsed.select_levels(~is_contact), diagnostics=(*parsed.diagnostics, Diagnostic(text)))


def _build_level_limit_error(name: str, level_count: int) -> InputError:
    return InputError(
        f"Column {quote(name)} has {level_count:,} categories, and the limit is {MAX_LEVELS:,}. "
        "Merge the rare ones, or exclude it with --ignore."
    )
