"""The registry of export formats."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from evonet.export.options import PRECISIONS, ExportOptions, SerializedModel

if TYPE_CHECKING:
    from evonet.model.model import Model

type Serializer = Callable[[Model, ExportOptions], SerializedModel]


@dataclass(frozen=True)
class Format:
    title: str
    suffixes: tuple[str, ...]
    # Imports on demand: the CLI reads this registry for `--help`, which must not load NumPy or ONNX.
    load_serializer: Callable[[], Serializer]
    precisions: tuple[str, ...] = PRECISIONS[:1]
    options: tuple[str, ...] = ()  # the format-specific fields of ExportOptions that it reads
    has_typed_inputs: bool = False  # whether one input can be a double while the others are floats
    supports_text: bool = True
    supports_forecasters: bool = True


def _load_onnx() -> Serializer:
    from evonet.export.onnx.document import serialize_onnx

    return serialize_onnx


def _load_pmml() -> Serializer:
    from evonet.export.pmml.document import serialize_pmml

    return serialize_pmml


def _load_c() -> Serializer:
    from evonet.export.source.c import CPrinter

    return CPrinter.serialize


def _load_cpp() -> Serializer:
    from evonet.export.source.cpp import CppPrinter

    return CppPrinter.serialize


def _load_csharp() -> Serializer:
    from evonet.export.source.dotnet import CSharpPrinter

    return CSharpPrinter.serialize


def _load_java() -> Serializer:
    from evonet.export.source.java import JavaPrinter

    return JavaPrinter.serialize


def _load_vb() -> Serializer:
    from evonet.export.source.dotnet import VisualBasicPrinter

    return VisualBasicPrinter.serialize


def _load_python() -> Serializer:
    from evonet.export.source.python import PythonPrinter

    return PythonPrinter.serialize


def _load_javascript() -> Serializer:
    from evonet.export.source.javascript import JavaScriptPrinter

    return JavaScriptPrinter.serialize


def _load_sql() -> Serializer:
    from evonet.export.formulas.sql import serialize_sql

    return serialize_sql


def _load_xlsx() -> Serializer:
    from evonet.export.formulas.workbook import serialize_workbook

    return serialize_workbook


def _load_weights() -> Serializer:
    from evonet.export.weights import serialize_weights

    return serialize_weights


FORMATS = {
    "onnx": Format(
        "ONNX", (".onnx",), _load_onnx, ("float64", "float32"), has_typed_inputs=True, supports_text=False
    ),
    "pmml": Format("PMML", (".pmml", ".xml"), _load_pmml, supports_text=False, supports_forecasters=False),
    "c": Format("C", (".c",), _load_c, PRECISIONS),
    "cpp": Format("C++", (".hpp", ".cpp", ".cc"), _load_cpp, PRECISIONS),
    "csharp": Format("C#", (".cs",), _load_csharp),
    "java": Format("Java", (".java",), _load_java, options=("package",)),
    "vb": Format("Visual Basic", (".vb",), _load_vb),
    "python": Format("Python", (".py",), _load_python),
    "javascript": Format("JavaScript", (".js", ".mjs"), _load_javascript),
    "sql": Format(
        "SQL",
        (".sql",),
        _load_sql,
        options=("dialect", "table", "keep"),
        supports_text=False,
        supports_forecasters=False,
    ),
    "xlsx": Format("Excel", (".xlsx",), _load_xlsx, supports_text=False),
    "weights": Format("A weights table", (".csv",), _load_weights),
}
