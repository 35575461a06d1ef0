"""A header for C++17, whose `inline` arrays exist once however many files include it."""

from evonet.export.source.c import CPrinter


class CppPrinter(CPrinter):
    function_linkage = "inline"
    table_linkage = "inline"
    standard_prefix = "std::"

    def format_identifier(self, name: str) -> str:
        return name

    def format_preamble(self) -> str:
        return super().format_preamble() if self.is_single else "#include <cmath>\n"

    def format_example(self) -> str:
        numbers = self.format_example_values(self.numbers)
        categories = self.format_example_values(self.categories)
        result = "result.label, result.outputs[0]" if self.is_classifier else "result.outputs[0]"
        call = f"{self.name}::predict({{{numbers}}}, {{{categories}}})"
        return f"// Include this file, in C++17 or later.\nauto result = {call};\n// {result}"

    def format_code(self) -> str:
        call = "detail::score(numbers.data(), categories.data(), result.outputs.data());"
        label_field = ""
        if self.is_classifier:
            call = f"int class_index = {call}"
            call += "\n    result.label = class_index < 0 ? nullptr : detail::LABELS[class_index];"
            label_field = "    const char *label;\n"
        default = "" if self.categories else " = {}"
        return f"""\
#ifndef EVONET_{self.name}_INCLUDED
#define EVONET_{self.name}_INCLUDED

#include <array>
#include <cstring>
{self.format_preamble()}
namespace {self.name} {{
namespace detail {{

{self.format_members()}

}}  // namespace detail

struct Result {{
{label_field}    std::array<{self.real_type}, {len(self.output_columns)}> outputs;
}};

inline Result predict(const std::array<{self.real_type}, {len(self.numbers)}> &numbers,
                      const std::array<const char *, {len(self.categories)}> &categories{default}) {{
    Result result{{}};
    {call}
    return result;
}}

}}  // namespace {self.name}

#endif
"""
