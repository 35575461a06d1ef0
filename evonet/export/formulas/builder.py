"""Defines variables, and builds reductions and searches from the primitive expressions."""

import itertools
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evonet.export.formulas.expressions import Expression, FindString, Search, Take, Variable, call
from evonet.export.search_tree import build_search_levels

_MAX_OPERANDS = 40  # within SQLite's limit on arguments, and Excel's on a formula's length
_MAX_CASE_EDGES = 64  # beyond this, a list lookup for each bit is faster than CASE


class FormulaBuilder:
    def __init__(self, uses_lists: bool) -> None:
        """With `uses_lists`, a vector is one variable, and a long search is a `Take` for each bit."""
        self.uses_lists = uses_lists
        self.network_index = 0
        self._numbers = itertools.count(1)

    def define(self, label: str, expression: Expression) -> Variable:
        if isinstance(expression, Variable):
            return expression
        return Variable(next(self._numbers), label, expression, self.network_index)

    def define_all(self, label: str, expressions: Iterable[Expression]) -> list[Variable]:
        """Define `expressions` consecutively, so that a spreadsheet can read them as one range."""
        return [self.define(f"{label} {i}", expression) for i, expression in enumerate(list(expressions), 1)]

    def define_vector(self, label: str, expressions: Iterable[Expression]) -> tuple[Variable, ...]:
        """Return the `variables` of a `VectorFunction`."""
        variables = tuple(self.define_all(label, expressions))
        return (self.define(label, call("list", *variables)),) if self.uses_lists and variables else variables

    def reduce(self, function: str, operands: Sequence[Expression]) -> Variable:
        """Combine `operands` by `function`: "add", "min" or "max"."""
        if len(operands) > _MAX_OPERANDS:
            batches = itertools.batched(operands, _MAX_OPERANDS, strict=False)
            return self.reduce(function, [self.reduce(function, batch) for batch in batches])
        if function == "add" or len(operands) == 1:
            return self.define("sum", reduce(lambda left, right: call("add", left, right), operands))
        return self.define(function, call(function, *operands))

    def find_argmax(self, scores: Sequence[Variable]) -> Variable:
        """Return the index of the first maximum."""
        maximum = self.reduce("max", scores)
        count = float(len(scores))
        indices = [call("if", call("at_most", maximum, s), float(i), count) for i, s in enumerate(scores)]
        return self.reduce("min", indices)

    def search(self, value: Variable, edges: NDArray[Any]) -> Variable:
        """Return the number of the ascending `edges` that are at most `value`."""
        if not len(edges):
            return self.define("index", 0.0)
        if not self.uses_lists or len(edges) <= _MAX_CASE_EDGES:
            return self.define("index", Search(value, edges))
        count = self.define("index", 0.0)
        for level in build_search_levels(edges):
            is_above = call("at_most", Take(level, count), value)
            count = self.define("index", count * 2.0 + call("if", is_above, 1.0, 0.0))
        return self.define("index", call("min", count, float(len(edges))))

    def find_value(self, value: Variable, points: NDArray[Any]) -> Variable:
        """Return the index of `value` in the ascending `points`, or len(points) if it is absent."""
        if not len(points):
            return self.define("index", 0.0)
        index = self.search(value, points[1:])
        is_listed = call("equal", Take(points, index), value)
        return self.define("index", call("if", is_listed, index, float(len(points))))

    def find_string(self, value: Variable, strings: Sequence[str]) -> Variable:
        """Return the index of `value` in `strings`, or len(strings) if it is absent."""
        if not self.uses_lists or len(strings) <= _MAX_CASE_EDGES + 1:
            return self.define("level", FindString(value, tuple(strings)))
        order = sorted(range(len(strings)), key=strings.__getitem__)
        rank = self.find_value(value, np.array([strings[index] for index in order], object))
        return self.define("level", Take(np.array([*order, len(strings)], float), rank))
