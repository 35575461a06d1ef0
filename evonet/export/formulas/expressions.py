"""Scalar expressions over one row. Numbers are doubles, and indices count from 0."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from evonet.arrays import Floats
from evonet.data.schema import Column

type Expression = Node | float


class Node:
    def get_operands(self) -> tuple[Expression, ...]:
        return ()

    def __add__(self, other: Expression) -> Call:
        return call("add", self, other)

    def __sub__(self, other: Expression) -> Call:
        return call("subtract", self, other)

    def __mul__(self, other: Expression) -> Call:
        return call("multiply", self, other)

    def __truediv__(self, other: Expression) -> Call:
        return call("divide", self, other)


@dataclass(frozen=True, eq=False)
class Variable(Node):
    """An expression that is computed once, as a column."""

    number: int  # in order of definition
    label: str
    expression: Expression
    network_index: int  # the variables of different networks do not depend on each other


@dataclass(frozen=True, eq=False)
class Call(Node):
    function: str  # a key of each printer's function table
    arguments: tuple[Expression, ...]

    def get_operands(self) -> tuple[Expression, ...]:
        return self.arguments


@dataclass(frozen=True, eq=False)
class ReadInput(Node):
    """A category as a string, or else a number that is valid unless `is_missing` holds for it."""

    column: Column


@dataclass(frozen=True, eq=False)
class FindString(Node):
    """The index of `value` in `strings`, or len(strings) if it is absent."""

    value: Variable
    strings: tuple[str, ...]

    def get_operands(self) -> tuple[Expression, ...]:
        return (self.value,)


@dataclass(frozen=True, eq=False)
class Search(Node):
    """The number of the ascending `edges` that are at most `value`."""

    value: Variable
    edges: Floats

    def get_operands(self) -> tuple[Expression, ...]:
        return (self.value,)


@dataclass(frozen=True, eq=False)
class Take(Node):
    """table[index]. For an engine with lists, the table may hold strings."""

    table: Floats
    index: Variable

    def get_operands(self) -> tuple[Expression, ...]:
        return (self.index,)


@dataclass(frozen=True, eq=False)
class TakeLabel(Node):
    """labels[index], or no value if `index` is len(labels)."""

    labels: tuple[str, ...]
    index: Variable

    def get_operands(self) -> tuple[Expression, ...]:
        return (self.index,)


@dataclass(frozen=True, eq=False)
class VectorFunction(Node):
    """A function of the vector `variables` and the vector `constants`, which are not empty.

    For an engine with lists, `variables` is a single list.
    """

    function: Literal["dot", "squared_distance"]
    variables: tuple[Variable, ...]
    constants: Floats

    def get_operands(self) -> tuple[Expression, ...]:
        return self.variables


def call(function: str, *arguments: Expression) -> Call:
    return Call(function, arguments)


def find_variables(expression: Expression) -> Iterator[Variable]:
    """Yield the variables that `expression` reads directly."""
    if isinstance(expression, Variable):
        yield expression
    elif isinstance(expression, Node):
        for operand in expression.get_operands():
            yield from find_variables(operand)


def collect_variables(outputs: Iterable[Expression]) -> list[Variable]:
    """Return every variable that `outputs` depend on, in order of definition."""
    required: set[Variable] = set()
    pending = list(outputs)
    while pending:
        new_variables = set(find_variables(pending.pop())) - required
        required |= new_variables
        pending += [variable.expression for variable in new_variables]
    return sorted(required, key=lambda variable: variable.number)
