"""An ES module with no dependencies, typed in JSDoc."""

import json
from types import MappingProxyType
from typing import Any, ClassVar

from numpy.typing import NDArray

from evonet.data.parsing.numbers import MISSING_TOKENS
from evonet.export.inputs import InputSpec
from evonet.export.source.printer import Printer, ScriptPrinter
from evonet.export.source.translator import MATH_FUNCTIONS, get_element_type

_TYPED_ARRAYS = {"float": "Float64Array", "int": "Int32Array"}
_INPUT_TYPES = {"category": "?(string|number|boolean)", "text": "?string", "date": "?(Date|string|number)"}
_READ_VALUES = """\
/** @type {(value: any, name: string, kind: string, isWallClock: boolean) => number} */
function toNumber(value, name, kind, isWallClock) {
    if (value instanceof Date) return value.getTime() / 86400000;
    if (typeof value !== "string") return Number(value ?? NaN);
    const text = value.trim();
    if (MISSING_TOKENS.has(text.toLowerCase())) return NaN;
    // Date.parse would read a time without a zone as local time.
    const date = /^(\\d{4}-\\d\\d-\\d\\d)(?:[T ](\\d\\d:[\\d:.]+)(Z|[+-]\\d\\d:\\d\\d)?)?$/.exec(text);
    const time = /^(\\d\\d?):(\\d\\d)(?::([\\d.]+))?$/.exec(text);
    let number = Number(text);
    if (kind === "date" && date) {
        const zone = isWallClock ? "Z" : date[3] ?? "Z";
        number = Date.parse(`${date[1]}T${date[2] ?? "00:00"}${zone}`) / 86400000;
    } else if (kind === "time" && time) {
        number = (Number(time[1]) * 3600 + Number(time[2]) * 60 + Number(time[3] ?? 0)) / 86400;
    }
    if (Number.isNaN(number)) throw new TypeError(`Cannot read "${text}" in "${name}" as a ${kind}.`);
    return number;
}

/** @type {(row: any) => [number[], (string|null)[]]} */
function readInputs(row) {
    const numbers = [];
    /** @type {(string|null)[]} */
    const categories = [];
    for (const [name, kind, length, minLength, isWallClock] of INPUTS) {
        if (!(name in row)) throw new TypeError(`The input "${name}" is absent. Pass null if it is missing.`);
        const values = IS_FORECASTER ? Array.from(row[name]).slice(-length) : [row[name]];
        if (values.length < minLength) throw new RangeError(`Expected ${minLength} values of "${name}".`);
        for (const value of [...Array(length - values.length).fill(null), ...values]) {
            if (kind === "category" || kind === "text") {
                const text = value == null ? null : String(value);
                categories.push(ALIASES[categories.length]?.get(text) ?? text);
            } else {
                numbers.push(toNumber(value, name, kind, isWallClock));
            }
        }
    }
    return [numbers, categories];
}"""


class JavaScriptPrinter(ScriptPrinter):
    null_literal = "null"
    templates: ClassVar = {
        **Printer.templates,
        "function": "function {name}({parameters}) {{",
        "procedure": "function {name}({parameters}) {{",
        "parameter": "{name}",
        "variable": "let {name} = {value};",
        "buffer": "const {name} = new Float64Array({size});",
        "flags": "const {name} = new Uint8Array({size});",
        "for": "for (let {name} = {start}; {name} < {stop}; {name}++) {{",
        "integer division": "Math.trunc({quotient})",
    }
    operators: ClassVar = {**Printer.operators, "==": "===", "!=": "!=="}
    scalar_types = MappingProxyType({"int": "", "float": "", "str": ""})
    calls = MappingProxyType(
        {
            **{name: "Math." + name + "({})" for name in MATH_FUNCTIONS},
            "isfinite": "Number.isFinite({})",
            "float": "({})",
            "nan": "NaN",
            "is_null": "{} === null",
            "is_same_string": "{} === {}",
            "is_later_string": "{} > {}",
            "get_length": "{}.length",
            "get_code_unit": "{}.charCodeAt({})",
        }
    )

    def format_file(self) -> str:
        # `</script` in a column name must not end the element, if the module is pasted into a page.
        return super().format_file().replace("</", "<\\/").replace("<!--", "<\\u0021--")

    def format_string(self, value: str) -> str:
        return json.dumps(value)

    def format_table(self, name: str, values: NDArray[Any]) -> str:
        constructor = _TYPED_ARRAYS.get(get_element_type(values))
        opening, closing = (f"new {constructor}([", "]);") if constructor else ("[", "];")
        return "\n".join([f"const {name} = {opening}", *self.format_elements(values), closing])

    def format_example(self) -> str:
        template = "{}: Array({length}).fill({})" if self.model.series else "{}: {}"
        items = [
            template.format(
                json.dumps(spec.column.name), self.format_example_value(spec.column), length=spec.length
            )
            for spec in self.input_specs
        ]
        path = json.dumps(f"./{self.options.file_name}")
        return f"import {{ predict }} from {path};\nconst result = predict({{{', '.join(items)}}});"

    def format_code(self) -> str:
        inputs = [
            [spec.column.name, spec.column.kind, spec.length, spec.min_length, spec.column.is_wall_clock]
            for spec in self.input_specs
        ]
        input_lines = "".join(f"    {json.dumps(item)},\n" for item in inputs)
        input_types = {spec.column.name: self._get_input_type(spec) for spec in self.input_specs}
        outputs = self.format_named_outputs()
        output_lines = "".join(
            f"        [{json.dumps(name)}, {value}],\n" for name, (_, value) in outputs.items()
        )
        aliases = ", ".join(
            f"{index}: new Map({json.dumps(list(spellings.items()))})"
            for index, spellings in enumerate(self.get_level_aliases())
            if spellings
        )
        call = "score(numbers, categories, outputs);"
        if self.is_classifier and not self.model.series:
            call = f"const classIndex = {call}"
        return f"""\
{_format_typedef("Input", input_types)}

{_format_typedef("Output", {name: output_type for name, (output_type, _) in outputs.items()})}

/**
 * @param {{Input}} row
 * @returns {{Output}}
 */
export function predict(row) {{
    const [numbers, categories] = readInputs(row);
    const outputs = new Array({len(self.output_columns)}).fill(0);
    {call}
    return /** @type {{Output}} */ (Object.fromEntries([
{output_lines}    ]));
}}

{_READ_VALUES}

const IS_FORECASTER = {json.dumps(self.model.series is not None)};
const MISSING_TOKENS = new Set({json.dumps(sorted({"", *(token.lower() for token in MISSING_TOKENS)}))});
/** @type {{Record<number, Map<?string, string>>}} Spellings of booleans, by index in the categories. */
const ALIASES = {{{aliases}}};
/** @type {{[string, string, number, number, boolean][]}} */
const INPUTS = [
{input_lines}];
{self.format_members()}
"""

    def _get_input_type(self, spec: InputSpec) -> str:
        value_type = _INPUT_TYPES.get(spec.column.kind, "?(number|string)")
        return f"ArrayLike<{value_type}>" if self.model.series else value_type

    def format_named_outputs(self) -> dict[str, tuple[str, str]]:
        """Return the type and the expression of each output, by name."""
        classes = self.model.schema.classes
        if self.model.series is None:
            label = {"prediction": ("?string", "LABELS[classIndex] ?? null")} if classes else {}
            return label | {name: ("number", f"outputs[{i}]") for i, name in enumerate(self.output_columns)}
        horizon = self.model.series.horizon
        if not classes:
            return {
                spec.name: ("number[]", f"outputs.slice({i * horizon}, {(i + 1) * horizon})")
                for i, spec in enumerate(self.output_specs)
            }
        stop = horizon * len(classes)
        outputs = {"prediction": ("Array<?string>", f"outputs.slice({stop}).map((i) => LABELS[i] ?? null)")}
        for index, name in enumerate(classes):
            values = f"outputs.slice(0, {stop}).filter((_, i) => i % {len(classes)} === {index})"
            outputs[f"probability_{name}"] = ("number[]", values)
        return outputs


def _format_typedef(name: str, property_types: dict[str, str]) -> str:
    # Escaping the slash keeps `*/` in a column name from ending the comment.
    keys = (json.dumps(key).replace("/", "\\u002f").replace("@", "\\u0040") for key in property_types)
    lines = [f" *   {key}: {value}," for key, value in zip(keys, property_types.values(), strict=True)]
    return "\n".join(["/**", " * @typedef {{", *lines, f" * }}}} {name}", " */"])
