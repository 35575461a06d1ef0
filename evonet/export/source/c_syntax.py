"""The syntax of C and C++. Single precision needs no libm, and keeps its constants in flash memory on AVR."""

import ast
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from evonet.errors import InputError
from evonet.export.descriptions import quote_text
from evonet.export.options import ExportOptions
from evonet.export.source.c_math import format_math_functions
from evonet.export.source.printer import Printer
from evonet.export.source.program import find_annotations, find_names, is_float_expression
from evonet.export.source.translator import MATH_FUNCTIONS, get_element_type, indent_lines, wrap_items
from evonet.model.model import Model

_AVR_MAX_INT = 32767
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_UNESCAPED_BYTES = set(range(32, 127)) - set(b'"\\?')  # `?` could start a trigraph
_MATH_REPLACEMENTS = {
    **{name: f"compute_{name}" for name in MATH_FUNCTIONS},
    "isfinite": "is_finite",
    "nan": "from_bits",
}
_FLASH_ACCESS = """\
// AVR copies constants to RAM unless they are marked, and then reads them with special instructions.
#ifndef EVONET_FLASH
#ifdef __AVR__
#include <avr/pgmspace.h>
#define EVONET_FLASH PROGMEM
#define EVONET_READ(type, reader, element) ((type)reader(&(element)))
#define EVONET_STRCMP strcmp_P
#else
#define EVONET_FLASH
#define EVONET_READ(type, reader, element) (element)
#define EVONET_STRCMP strcmp
#endif
#endif
#if defined(__ARM_ARCH_6M__) && !defined(EVONET_SOFT_FLOAT)
#define EVONET_SOFT_FLOAT
#endif
"""
# Floating-point operators as calls of functions in `c_math.py`: the function, and a template.
_FLOAT_OPERATORS: dict[type, tuple[str, str]] = {
    ast.Sub: ("subtract", "{function}({left}, {right})"),
    ast.Div: ("divide", "{function}({left}, {right})"),
    ast.Lt: ("is_less", "{function}({left}, {right})"),
    ast.Gt: ("is_less", "{function}({right}, {left})"),
    ast.LtE: ("is_less", "!{function}({right}, {left})"),
    ast.GtE: ("is_less", "!{function}({left}, {right})"),
    ast.Eq: ("is_equal", "{function}({left}, {right})"),
    ast.NotEq: ("is_equal", "!{function}({left}, {right})"),
}
_AVR_READERS = {
    "float": "pgm_read_float",
    "int8_t": "pgm_read_byte",
    "int16_t": "pgm_read_word",
    "int32_t": "pgm_read_dword",
    "const char *": "pgm_read_word",
}


class CSyntaxPrinter(Printer):
    string_encoding = "utf-8"
    function_linkage = "static"
    table_linkage = "static"
    standard_prefix = ""  # of the standard library's functions
    templates: ClassVar = {
        **Printer.templates,
        "function": "{linkage} {type} {name}({parameters}) {{",
        "procedure": "{linkage} void {name}({parameters}) {{",
        "array type": "{type} const *",
        "buffer": "{type} {name}[{size}] = {{0}};",
        "flags": "unsigned char {name}[{size}] = {{0}};",
    }

    def __init__(self, model: Model, options: ExportOptions) -> None:
        super().__init__(model, options)
        self.is_single = options.is_single_precision
        self.real_type = "float" if self.is_single else "double"
        self.real_bytes = 4 if self.is_single else 8
        self.scalar_types = {"int": "int", "float": self.real_type, "str": "const char *"}
        int_tables = [v for v in self.program.tables.values() if get_element_type(v) == "int" and v.size]
        self.max_integer = max((int(np.abs(values).max()) for values in int_tables), default=0)
        self.int_bits = next(bits for bits in (8, 16, 32) if self.max_integer < 2 ** (bits - 1))
        if not self.is_single:
            self.int_bits = 32
        self.table_types = {
            "RealTable": self.real_type,
            "WeightTable": self.real_type,
            "Int8Table": "int8_t",
            "IntTable": f"int{self.int_bits}_t" if self.is_single else "int",
            "StringTable": "const char *",
        }
        self.calls = self._build_calls()
        self._annotations: dict[str, str] = {}  # of the names in the function being translated
        self._operator_functions: set[str] = set()

    def _build_calls(self) -> dict[str, str]:
        strcmp = "EVONET_STRCMP" if self.is_single else f"{self.standard_prefix}strcmp"
        calls = {
            "float": f"({self.real_type})({{}})",
            "is_null": "!{}",
            "is_same_string": strcmp + "({}, {}) == 0",
            "is_later_string": strcmp + "({}, {}) > 0",
            "get_length": f"(int){self.standard_prefix}strlen({{}})",
            "get_code_unit": "(int)(unsigned char){}[{}]",
        }
        if not self.is_single:
            math_calls = {name: f"{self.standard_prefix}{name}({{}})" for name in _MATH_REPLACEMENTS}
            return calls | math_calls | {"nan": "(double)NAN"}
        math_calls = {
            name: f"{self.format_identifier(other)}({{}})" for name, other in _MATH_REPLACEMENTS.items()
        }
        return calls | math_calls | {"nan": math_calls["nan"].format("0x7fc00000UL")}

    def format_string(self, value: str) -> str:
        if "\0" in value:
            raise InputError(
                f"C strings cannot hold the NUL in {quote_text(value)}. Choose another --format."
            )
        # Octal escapes end after three digits, unlike hexadecimal ones.
        return '"' + "".join(chr(b) if b in _UNESCAPED_BYTES else f"\\{b:03o}" for b in value.encode()) + '"'

    def format_number(self, value: float) -> str:
        if self.is_single and isinstance(value, float):
            return f"{np.float32(min(max(value, -_FLOAT32_MAX), _FLOAT32_MAX))!s}f"
        return repr(value)

    def format_identifier(self, name: str) -> str:
        return f"{self.name}_{name}"  # so that one file can include two models

    def format_type(self, annotation: ast.expr | None) -> str:
        match annotation:
            case ast.Name("Buffer"):
                return f"{self.real_type} *"
            case ast.Name("Flags"):
                return "unsigned char *"
            case ast.Name(name) if name in self.table_types:
                return self.fill_template("array type", type=self.table_types[name])
        return super().format_type(annotation)

    def fill_template(self, key: str, /, **fields: object) -> str:
        text = super().fill_template(key, linkage=self.function_linkage, **fields)
        return text.replace("* ", "*") if key == "parameter" else text

    def format_table(self, name: str, values: NDArray[Any]) -> str:
        identifier = self.format_identifier(name)
        annotation = get_table_annotation(values)
        is_in_flash = self.is_single and name != "LABELS"  # callers read a label as an ordinary string
        declarations = []
        if is_in_flash and annotation == "StringTable" and len(values):
            names = [f"{identifier}_{i}" for i in range(len(values))]
            declarations = [
                f"{self.table_linkage} char const {element}[] EVONET_FLASH = {self.format_string(value)};"
                for element, value in zip(names, values, strict=True)
            ]
            elements = indent_lines("\n".join(wrap_items(f"{element}," for element in names)))
        else:
            elements = self.format_elements(values)
        element_type = f"{self.table_types[annotation]} const".replace("* ", "*")
        opening = (
            f"{self.table_linkage} {element_type} {identifier}[]{' EVONET_FLASH' if is_in_flash else ''} = {{"
        )
        return "\n".join([*declarations, opening, *elements, "};"])

    def format_function(self, node: ast.FunctionDef) -> str:
        self._annotations = find_annotations(node, self.program.functions)
        return super().format_function(node)

    def format_statement(self, node: ast.stmt) -> list[str]:
        if self.is_single and isinstance(node, ast.AugAssign) and type(node.op) in _FLOAT_OPERATORS:
            node = ast.Assign([node.target], ast.BinOp(node.target, node.op, node.value))
        return super().format_statement(node)

    def format_expression(self, node: ast.expr, outer_precedence: int = 0) -> str:
        match node if self.is_single else None:
            case ast.Subscript(ast.Name(name)) if self._annotations.get(name) in self.table_types:
                element_type = self.table_types[self._annotations[name]]
                element = super().format_expression(node)
                element = f"EVONET_READ({element_type}, {_AVR_READERS[element_type]}, {element})"
                return f"(float){element}" if self._annotations[name] == "Int8Table" else element
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                if type(op) in _FLOAT_OPERATORS and is_float_expression(left, self._annotations):
                    function, template = _FLOAT_OPERATORS[type(op)]
                    self._operator_functions.add(function)
                    operands = {"left": self.format_expression(left), "right": self.format_expression(right)}
                    return template.format(function=self.format_identifier(function), **operands)
        return super().format_expression(node, outer_precedence)

    def format_block(self, body: list[ast.stmt]) -> list[str]:
        lines = super().format_block(body)
        score = self.program.functions[-1]
        if body == score.body:
            used_names = find_names(score)
            lines[:0] = [f"    (void){a.arg};" for a in score.args.args if a.arg not in used_names]
        return lines

    def format_preamble(self) -> str:
        """Return the includes and macros."""
        if not self.is_single:
            return "#include <math.h>\n#include <string.h>\n"
        preamble = f"#include <limits.h>\n#include <stdint.h>\n#include <string.h>\n\n{_FLASH_ACCESS}"
        if self.max_integer > _AVR_MAX_INT:
            preamble += (
                f'\n#if INT_MAX < {self.max_integer}\n#error "This model needs a 32-bit int."\n#endif\n'
            )
        return preamble

    def format_members(self, depth: int = 0) -> str:
        members = super().format_members(depth)
        if not self.is_single:
            return members
        used_names = set().union(*map(find_names, self.program.functions))
        functions = {other for name, other in _MATH_REPLACEMENTS.items() if name in used_names}
        # Inline, so that a compiler does not warn of those that only EVONET_SOFT_FLOAT uses.
        linkage = "inline" if self.function_linkage == "inline" else "static inline"
        return (
            format_math_functions(functions | self._operator_functions, linkage, self.format_identifier)
            + members
        )


def get_table_annotation(values: NDArray[Any]) -> str:
    annotations = {"str": "StringTable", "int": "IntTable", "int8": "Int8Table", "float": "RealTable"}
    return annotations[get_element_type(values)]
