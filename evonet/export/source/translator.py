"""Translates a `Program` to another language. The defaults suit languages with C's syntax."""

import ast
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from types import MappingProxyType
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from evonet.export.source.program import Program

LINE_WIDTH = 100
MATH_FUNCTIONS = ("exp", "log", "sin", "sqrt", "tanh", "floor")
# Each operator's symbol and precedence. `//` has Visual Basic's precedence, which is below that of `*`.
_OPERATORS: dict[type, tuple[str, int]] = {
    ast.And: ("and", 1),
    ast.Eq: ("==", 2),
    ast.NotEq: ("!=", 2),
    ast.Lt: ("<", 2),
    ast.LtE: ("<=", 2),
    ast.Gt: (">", 2),
    ast.GtE: (">=", 2),
    ast.Add: ("+", 3),
    ast.Sub: ("-", 3),
    ast.FloorDiv: ("//", 4),
    ast.Mult: ("*", 5),
    ast.Div: ("/", 5),
}
_UNARY_PRECEDENCE = 6
_ARRAY_ELEMENT_TYPES = {
    "Buffer": "float",
    "Reals": "float",
    "Strings": "str",
    "RealTable": "float",
    "WeightTable": "float",
    "Flags": "int",
    "IntTable": "int",
    "StringTable": "str",
}


class Translator(ABC):
    comment_prefix = "//"
    # Templates of statements and expressions, for str.format.
    templates: ClassVar[Mapping[str, str]] = MappingProxyType(
        {
            "function": "private static {type} {name}({parameters}) {{",
            "procedure": "private static void {name}({parameters}) {{",
            "end function": "}}",
            "end procedure": "}}",
            "parameter": "{type} {name}",
            "array type": "{type}[]",
            "variable": "{type} {name} = {value};",
            "buffer": "{type}[] {name} = new {type}[{size}];",
            "flags": "{type}[] {name} = new {type}[{size}];",
            "integer division": "{quotient}",
            "statement": "{text};",
            "return": "return {value};",
            "for": "for ({type} {name} = {start}; {name} < {stop}; {name}++) {{",
            "end for": "}}",
            "while": "while ({test}) {{",
            "end while": "}}",
            "if": "if ({test}) {{",
            "elif": "}} else if ({test}) {{",
            "else": "}} else {{",
            "end if": "}}",
            "conditional": "{test} ? {if_true} : {if_false}",
            "element": "{array}[{index}]",
            "end table": "}};",
        }
    )
    operators: ClassVar[Mapping[str, str]] = MappingProxyType({"and": "&&", "//": "/"})
    scalar_types: Mapping[str, str]  # for "int", "float" and "str"
    calls: Mapping[str, str]  # templates for MATH_FUNCTIONS, isfinite, float, nan and the string operations

    def __init__(self, program: Program) -> None:
        self.program = program

    @abstractmethod
    def format_string(self, value: str) -> str:
        """Return a string literal."""

    def format_number(self, value: float) -> str:
        return repr(value)

    def format_identifier(self, name: str) -> str:
        """Return the identifier of one of the program's tables or functions."""
        return name

    def fill_template(self, key: str, /, **fields: object) -> str:
        return self.templates[key].format(**fields)

    def format_members(self, depth: int = 0) -> str:
        """Return the program's tables and functions, indented by `depth` levels."""
        members = [self.format_table(name, values) for name, values in self.program.tables.items()]
        members += [
            "\n" + self.format_function(f) for f in self.program.functions if f.name not in self.calls
        ]
        return textwrap.indent("\n".join(members).lstrip("\n"), "    " * depth)

    def format_table(self, name: str, values: NDArray[Any]) -> str:
        element_type = self.scalar_types[get_element_type(values)]
        opening = self.fill_template("table", name=self.format_identifier(name), type=element_type)
        return "\n".join([opening, *self.format_elements(values), self.fill_template("end table")])

    def format_elements(self, values: NDArray[Any]) -> list[str]:
        """Return the indented lines of an array initializer. C has no empty array, so there is a dummy."""
        if values.dtype == object:
            literals = [self.format_string(value) for value in values] or ['""']
        else:
            literals = [self.format_number(value) for value in values.tolist()] or ["0"]
        lines = wrap_items(f"{literal}," for literal in literals)
        return indent_lines("\n".join(lines).removesuffix(","))

    def format_function(self, node: ast.FunctionDef) -> str:
        parameters = [
            self.fill_template("parameter", name=argument.arg, type=self.format_type(argument.annotation))
            for argument in node.args.args
        ]
        kind = "procedure" if isinstance(node.returns, ast.Constant) else "function"
        opening = self.fill_template(
            kind,
            name=self.format_identifier(node.name),
            type=self.format_type(node.returns) if kind == "function" else "",
            parameters=", ".join(parameters),
        )
        docstring = ast.get_docstring(node)
        comment = f"{self.comment_prefix} {docstring}" if docstring else ""
        body = self.format_block(node.body[1:] if docstring else node.body)
        return "\n".join(filter(None, [comment, opening, *body, self.fill_template(f"end {kind}")]))

    def format_type(self, annotation: ast.expr | None) -> str:
        assert isinstance(annotation, ast.Name)
        if annotation.id in _ARRAY_ELEMENT_TYPES:
            return self.fill_template(
                "array type", type=self.scalar_types[_ARRAY_ELEMENT_TYPES[annotation.id]]
            )
        return self.scalar_types[annotation.id]

    def format_block(self, body: list[ast.stmt]) -> list[str]:
        return [f"    {line}" for node in body for line in self.format_statement(node) if line]

    def format_statement(self, node: ast.stmt) -> list[str]:
        translate = self.format_expression
        fill = self.fill_template
        match node:
            case ast.AnnAssign(ast.Name(name), ast.Name("Buffer"), ast.BinOp(right=size)):
                return [fill("buffer", name=name, type=self.scalar_types["float"], size=translate(size))]
            case ast.AnnAssign(ast.Name(name), ast.Name("Flags"), ast.BinOp(right=size)):
                return [fill("flags", name=name, type=self.scalar_types["int"], size=translate(size))]
            case ast.AnnAssign(ast.Name(name), annotation, ast.expr() as value):
                return [
                    fill("variable", name=name, type=self.format_type(annotation), value=translate(value))
                ]
            case ast.Assign([target], value):
                return [fill("statement", text=f"{translate(target)} = {translate(value)}")]
            case ast.AugAssign(target, operator, value):
                symbol, _ = _OPERATORS[type(operator)]
                return [fill("statement", text=f"{translate(target)} {symbol}= {translate(value)}")]
            case ast.Expr(value):
                return [fill("statement", text=translate(value))]
            case ast.Return(ast.expr() as value):
                return [fill("return", value=translate(value))]
            case ast.For(ast.Name(name), ast.Call(ast.Name("range"), [*start, stop]), body):
                first = translate(start[0]) if start else 0
                opening = fill(
                    "for", name=name, type=self.scalar_types["int"], start=first, stop=translate(stop)
                )
                return [opening, *self.format_block(body), fill("end for")]
            case ast.While(test, body):
                return [fill("while", test=translate(test)), *self.format_block(body), fill("end while")]
            case ast.If(test, body, else_body):
                lines = [fill("if", test=translate(test)), *self.format_block(body)]
                while len(else_body) == 1 and isinstance(branch := else_body[0], ast.If):
                    lines += [fill("elif", test=translate(branch.test)), *self.format_block(branch.body)]
                    else_body = branch.orelse
                if else_body:
                    lines += [fill("else"), *self.format_block(else_body)]
                return [*lines, fill("end if")]
        raise NotImplementedError(f"unsupported statement: {ast.unparse(node)}")

    def format_expression(self, node: ast.expr, outer_precedence: int = 0) -> str:
        """Translate `node`, in parentheses if its precedence is below `outer_precedence`."""
        translate = self.format_expression
        match node:
            case ast.Constant(int() | float() as value):
                return self.format_number(value)
            case ast.Name(name) if name in self.program.tables:
                return self.format_identifier(name)
            case ast.Name(name):
                return self.calls["nan"] if name == "nan" else name
            case ast.Subscript(array, index):
                return self.fill_template("element", array=translate(array), index=translate(index))
            case ast.Call(ast.Name(name), arguments) if name in self.calls:
                return self.calls[name].format(*map(translate, arguments))
            case ast.Call(ast.Name(name), arguments):
                return f"{self.format_identifier(name)}({', '.join(map(translate, arguments))})"
            case ast.UnaryOp(ast.USub(), operand):
                return "-" + translate(operand, _UNARY_PRECEDENCE)
            case ast.IfExp(test, if_true, if_false):
                precedence = 0
                text = self.fill_template(
                    "conditional",
                    test=translate(test),
                    if_true=translate(if_true, 1),
                    if_false=translate(if_false, 1),
                )
            case ast.BoolOp(ast.And(), operands):
                symbol, precedence = _OPERATORS[ast.And]
                separator = f" {self.operators.get(symbol, symbol)} "
                text = separator.join(translate(operand, precedence + 1) for operand in operands)
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                symbol, precedence = _OPERATORS[type(op)]
                symbol = self.operators.get(symbol, symbol)
                text = f"{translate(left, precedence)} {symbol} {translate(right, precedence + 1)}"
                if isinstance(op, ast.FloorDiv):
                    text = self.fill_template("integer division", quotient=text)
            case _:
                raise NotImplementedError(f"unsupported expression: {ast.unparse(node)}")
        return f"({text})" if precedence < outer_precedence else text


def get_element_type(values: NDArray[Any]) -> str:
    if values.dtype == object:
        return "str"
    if values.dtype == np.int8:
        return "int8"
    return "int" if np.issubdtype(values.dtype, np.integer) else "float"


def wrap_items(items: Iterable[str]) -> list[str]:
    """Join `items` into lines of about LINE_WIDTH. textwrap would break inside a string literal."""
    lines: list[str] = []
    for item in items:
        if lines and len(lines[-1]) + len(item) < LINE_WIDTH:
            lines[-1] += " " + item
        else:
            lines.append(item)
    return lines


def indent_lines(text: str) -> list[str]:
    return [f"    {line}" for line in text.split("\n")]
