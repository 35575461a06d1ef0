"""The intermediate form of source code: constant tables, and functions as Python syntax trees."""

import ast
import copy
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evonet.arrays import Floats
from evonet.export.source.routines import inputs, layers, lookups, outputs, series, text

type Routine = Callable[..., object]

_ROUTINE_MODULES = (inputs, layers, lookups, outputs, series, text)
_INT8_SUFFIX = "_int8"
_SCORE_SIGNATURE = "def score(numbers: Reals, categories: Strings, outputs: Buffer) -> int:"


@dataclass(frozen=True)
class Program:
    """The last function is `score(numbers, categories, outputs)`. It returns an index into LABELS, or -1."""

    tables: dict[str, NDArray[Any]]  # one-dimensional: floats, integers, or strings as objects
    functions: list[ast.FunctionDef]  # in dependency order
    buffer_size: int  # the total length of the local buffers of `score`
    flag_count: int  # the length of its local array `flags`


class ProgramBuilder:
    """Collects the statements, tables and buffers of `score`."""

    def __init__(self, extra_modules: Sequence[ModuleType]) -> None:
        """`extra_modules` add routines, or replace those of the same name."""
        self.modules = (*_ROUTINE_MODULES, *extra_modules)
        self.flag_count = 0
        self.tables: dict[str, NDArray[Any]] = {}
        self.statements: list[str] = []
        self.buffer_sizes: dict[str, int] = {}
        self.table_prefix = ""

    def add_table(self, name: str, values: NDArray[Any]) -> str:
        """Add `values`, flattened, as a constant table, and return its identifier."""
        name = self.table_prefix + name.upper()
        self.tables[name] = values.ravel()
        return name

    def reserve_buffer(self, name: str, size: int) -> None:
        """Declare the zero-initialized local buffer `name`, with at least `size` elements."""
        self.buffer_sizes[name] = max(self.buffer_sizes.get(name, 1), size)

    def format_call(self, routine: Routine, *arguments: str | float, **tables: NDArray[Any]) -> str:
        """Return a call of `routine` with `arguments`, followed by a new table for each of `tables`."""
        names = [self.add_table(name, values) for name, values in tables.items()]
        is_quantized = any(values.dtype == np.int8 for values in tables.values())
        function = routine.__name__ + (_INT8_SUFFIX if is_quantized else "")
        return f"{function}({', '.join([*map(str, arguments), *names])})"

    def emit_call(self, routine: Routine, *arguments: str | float, **tables: NDArray[Any]) -> None:
        self.statements.append(self.format_call(routine, *arguments, **tables))

    @contextmanager
    def emit_loop(self, variable: str, count: int) -> Iterator[None]:
        """Put the statements emitted in the `with` block into a loop over `range(count)`."""
        start = len(self.statements)
        yield
        body = [f"    {statement}" for statement in self.statements[start:]]
        self.statements[start:] = [f"for {variable} in range({count}):", *body]

    def build_program(self) -> Program:
        declarations = [f"{name}: Buffer = [0.0] * {size}" for name, size in self.buffer_sizes.items()]
        if self.flag_count:
            declarations.append(f"flags: Flags = [0] * {self.flag_count}")
        score = ast.parse("\n    ".join([_SCORE_SIGNATURE, *declarations, *self.statements])).body[0]
        assert isinstance(score, ast.FunctionDef)
        return Program(
            self.tables, _link_routines(score, self.modules), sum(self.buffer_sizes.values()), self.flag_count
        )


class _ConstantInliner(ast.NodeTransformer):
    def __init__(self, module: ModuleType) -> None:
        self.namespace = vars(module)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(self.namespace[node.id]) if node.id.isupper() else node


@cache
def _parse_routines(module: ModuleType) -> dict[str, ast.FunctionDef]:
    definitions = [
        node for node in ast.parse(inspect.getsource(module)).body if isinstance(node, ast.FunctionDef)
    ]
    routines = [_ConstantInliner(module).visit(definition) for definition in definitions]
    return {routine.name: routine for routine in (*routines, *map(_specialize_for_int8, routines))}


def _link_routines(score: ast.FunctionDef, modules: Sequence[ModuleType]) -> list[ast.FunctionDef]:
    """Return the routines that `score` needs, then `score`. Compilers warn of unused functions."""
    routines = {name: routine for module in modules for name, routine in _parse_routines(module).items()}
    linked: dict[str, ast.FunctionDef] = {}

    def link(function: ast.FunctionDef) -> None:
        for name in sorted(find_names(function) & routines.keys()):
            if name not in linked:
                link(routines[name])
        linked[function.name] = function

    link(score)
    return list(linked.values())


def _specialize_for_int8(routine: ast.FunctionDef) -> ast.FunctionDef:
    """Return a copy of `routine` whose WeightTable is an Int8Table."""
    specialized = copy.replace(routine, name=routine.name + _INT8_SUFFIX, args=copy.deepcopy(routine.args))
    for argument in specialized.args.args:
        if isinstance(argument.annotation, ast.Name) and argument.annotation.id == "WeightTable":
            argument.annotation = ast.Name("Int8Table")
    return specialized


def find_names(function: ast.FunctionDef) -> set[str]:
    return {node.id for node in ast.walk(function) if isinstance(node, ast.Name)}


def clip_to_finite(values: Floats | float) -> Floats:
    """Replace infinities by the largest double, since not every language has a literal for them."""
    clipped: Floats = np.clip(np.asarray(values, float), -sys.float_info.max, sys.float_info.max)
    return clipped


def find_annotations(function: ast.FunctionDef, functions: Sequence[ast.FunctionDef]) -> dict[str, str]:
    """Return the types of the parameters and variables of `function`, and the results of `functions`."""
    annotations = {other.name: other.returns for other in functions}
    annotations |= {argument.arg: argument.annotation for argument in function.args.args}
    for node in ast.walk(function):
        if isinstance(node, ast.AnnAssign):
            annotations[ast.unparse(node.target)] = node.annotation
        elif isinstance(node, ast.For):
            annotations[ast.unparse(node.target)] = ast.Name("int")
    return {name: ast.unparse(annotation) for name, annotation in annotations.items() if annotation}


def is_float_expression(node: ast.expr, annotations: dict[str, str]) -> bool:
    """Routines never mix integers and floats in one operation, so one operand decides."""
    match node:
        case ast.Constant(value):
            return isinstance(value, float)
        case ast.Name(name):  # a function without an annotation is `float`, or from `math`
            return annotations.get(name) not in ("int", "IntTable", "Flags")
        case ast.Subscript(operand) | ast.Call(operand) | ast.UnaryOp(_, operand) | ast.BinOp(operand):
            return is_float_expression(operand, annotations)
        case ast.IfExp(body=operand):
            return is_float_expression(operand, annotations)
    return False
