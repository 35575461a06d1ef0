"""A C99 file."""

from evonet.export.source.c_syntax import CSyntaxPrinter, get_table_annotation

_CALL_OVERHEAD_BYTES = 256  # stack beyond the buffers
_POINTER_BYTES = 4  # on a 32-bit processor


class CPrinter(CSyntaxPrinter):
    def describe_memory(self) -> list[str]:
        element_bytes = {"Int8Table": 1, "IntTable": self.int_bits // 8, "RealTable": self.real_bytes}
        constant_bytes = 0
        for values in self.program.tables.values():
            annotation = get_table_annotation(values)
            if annotation == "StringTable":
                constant_bytes += sum(len(value.encode()) + 1 + _POINTER_BYTES for value in values)
            else:
                constant_bytes += values.size * element_bytes[annotation]
        stack_bytes = (
            self.real_bytes * self.program.buffer_size + self.program.flag_count + _CALL_OVERHEAD_BYTES
        )
        return [f"Constants take {constant_bytes:,} bytes, and a call about {stack_bytes:,} bytes of stack."]

    def describe_interface(self) -> list[str]:
        return [
            *super().describe_interface(),
            "",
            "Strings are UTF-8. A call is re-entrant and allocates nothing.",
            *self.describe_memory(),
            "Do not compile with -ffast-math, which removes the tests for missing values.",
        ]

    def format_signature(self) -> str:
        real = self.real_type
        return_type = "const char *" if self.is_classifier else f"{real} "
        parameters = f"const {real} *numbers, const char *const *categories, {real} *outputs"
        return f"{return_type}{self.name}_predict({parameters})"

    def format_example(self) -> str:
        real = self.real_type
        lines = [f"{self.format_signature()};", ""]
        if self.numbers:
            lines.append(f"const {real} numbers[] = {{{self.format_example_values(self.numbers)}}};")
        if self.categories:
            lines.append(f"const char *categories[] = {{{self.format_example_values(self.categories)}}};")
        arguments = f"{'numbers' if self.numbers else 'NULL'}, {'categories' if self.categories else 'NULL'}"
        result = "const char *label" if self.is_classifier else f"{real} first_output"
        lines.append(f"{real} outputs[{len(self.output_columns)}];")
        return "\n".join([*lines, f"{result} = {self.name}_predict({arguments}, outputs);"])

    def format_code(self) -> str:
        call = f"{self.format_identifier('score')}(numbers, categories, outputs);"
        body = f"{call}\n    return outputs[0];"
        if self.is_classifier:
            labels = self.format_identifier("LABELS")
            body = f"int class_index = {call}\n    return class_index < 0 ? NULL : {labels}[class_index];"
        return f"""\
{self.format_preamble()}
{self.format_signature()};

{self.format_members()}

{self.format_signature()} {{
    {body}
}}
"""
