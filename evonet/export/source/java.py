"""Java 8 and later."""

import ast
import itertools
import json
from functools import cached_property
from types import MappingProxyType
from typing import Any, ClassVar

from numpy.typing import NDArray

from evonet.errors import InputError
from evonet.export.naming import validate_java_package
from evonet.export.source.printer import Printer
from evonet.export.source.translator import MATH_FUNCTIONS, get_element_type, indent_lines, wrap_items

# A method or a static initializer is limited to 64 KB of bytecode, which is a few thousand literals. Each
# longer table is parsed, in a nested class of its own, from string constants of at most 64 KB.
_MAX_LITERALS = 2000
_MAX_TABLES = 4000  # each takes at most 10 bytes of the class's initializer
_MAX_SCORE_NODES = 20_000  # each name and constant takes at most 3 bytes of `score`
_MAX_STRINGS_PER_TABLE = 8000  # each takes 8 bytes of its nested class's initializer
_LINES_PER_STRING = 130  # a character takes at most 6 bytes
_CHARACTERS_PER_LINE = 80
_PARSERS = {
    "float": "java.util.Arrays.stream({}).mapToDouble(Double::parseDouble).toArray()",
    "int": "java.util.Arrays.stream({}).mapToInt(Integer::parseInt).toArray()",
    "str": "{}",
}


class JavaPrinter(Printer):
    templates: ClassVar = {**Printer.templates, "table": "private static final {type}[] {name} = {{"}
    scalar_types = MappingProxyType({"int": "int", "float": "double", "str": "String"})
    calls = MappingProxyType(
        {
            **{name: "Math." + name + "({})" for name in MATH_FUNCTIONS},
            "isfinite": "Double.isFinite({})",
            "float": "(double) ({})",
            "is_null": "{} == null",
            "is_same_string": "{}.equals({})",
            "is_later_string": "{}.compareTo({}) > 0",
            "get_length": "{}.length()",
            "get_code_unit": "{}.charAt({})",
            "nan": "Double.NaN",
        }
    )

    def format_string(self, value: str) -> str:
        return json.dumps(value)  # JSON's escapes are valid in Java

    def format_file(self) -> str:
        score_nodes = ast.walk(self.program.functions[-1])
        operand_count = sum(isinstance(node, ast.Name | ast.Constant) for node in score_nodes)
        _require_within_class_limit(operand_count, _MAX_SCORE_NODES)
        _require_within_class_limit(len(self.program.tables), _MAX_TABLES)
        # Before Java 18 the compiler reads a file in the system's encoding, comments included.
        return "".join(c if c.isascii() else json.dumps(c)[1:-1] for c in super().format_file())

    @cached_property
    def _literal_tables(self) -> set[str]:
        """The names of the shortest tables, which together have at most _MAX_LITERALS elements."""
        sizes = sorted((len(values), name) for name, values in self.program.tables.items())
        totals = itertools.accumulate(size for size, _ in sizes)
        return {name for (_, name), total in zip(sizes, totals, strict=True) if total <= _MAX_LITERALS}

    def format_table(self, name: str, values: NDArray[Any]) -> str:
        if name in self._literal_tables:
            return super().format_table(name, values)
        element_type = get_element_type(values)
        items = [str(value) for value in values.tolist()]
        used_characters = set("".join(items))
        candidates = itertools.chain(",;#", map(chr, range(0xE000, 0xF8FF)))  # then the private use area
        separator = next(c for c in candidates if c not in used_characters)
        if element_type == "str":
            text = separator.join(items)
            starts = range(0, len(text) + 1, _CHARACTERS_PER_LINE)
            lines = [text[start : start + _CHARACTERS_PER_LINE] for start in starts]
        else:
            lines = [line.replace(" ", "") for line in wrap_items(item + separator for item in items)]
            lines[-1] = lines[-1].removesuffix(separator)
        _require_within_class_limit(len(lines), _MAX_STRINGS_PER_TABLE * _LINES_PER_STRING)
        strings = ",\n".join(
            "\n+ ".join(map(self.format_string, batch))
            for batch in itertools.batched(lines, _LINES_PER_STRING, strict=False)
        )
        split = f").split({self.format_string(separator)}, -1)"
        tokens = "\n".join(['String.join("",', *indent_lines(strings), split])
        value = _PARSERS[element_type].format(tokens)
        array_type = f"{self.scalar_types[element_type]}[]"
        holder = f"{self.name}_{name}"
        return "\n".join(
            [
                f"private static final class {holder} {{",
                *indent_lines(f"static final {array_type} VALUES = {value};"),
                "}",
                f"private static final {array_type} {name} = {holder}.VALUES;",
            ]
        )

    def format_example(self) -> str:
        return (
            f"double[] numbers = {{{self.format_example_values(self.numbers)}}};\n"
            f"String[] categories = {{{self.format_example_values(self.categories)}}};\n"
            f"{self.name}.Result result = {self.name}.predict(numbers, categories);\n"
            f"// {'result.label, ' if self.is_classifier else ''}result.outputs[0]"
        )

    def format_code(self) -> str:
        call = "score(numbers, categories, result.outputs);"
        label_field = ""
        if self.is_classifier:
            call = (
                f"int classIndex = {call}\n        result.label = classIndex < 0 ? null : LABELS[classIndex];"
            )
            label_field = "        public String label;\n"
        package = ""
        if self.options.package is not None:
            validate_java_package(self.options.package)
            package = f"package {self.options.package};\n\n"
        return f"""\
{package}public final class {self.name} {{
    private {self.name}() {{}}

    public static final class Result {{
{label_field}        public final double[] outputs = new double[{len(self.output_columns)}];
    }}

    public static Result predict(double[] numbers, String[] categories) {{
        if (numbers.length != {len(self.numbers)} || categories.length != {len(self.categories)}) {{
            throw new IllegalArgumentException("{self.format_length_error()}");
        }}
        Result result = new Result();
        {call}
        return result;
    }}

{self.format_members(1)}
}}
"""


def _require_within_class_limit(count: int, limit: int) -> None:
    if count > limit:
        raise InputError(
            "This model exceeds the size limits of a Java class. Export a smaller network, or use "
            "--format onnx with onnxruntime's Java API."
        )
