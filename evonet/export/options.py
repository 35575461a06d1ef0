"""The argument and the result of every format's serializer."""

from dataclasses import dataclass

PRECISIONS = ("float64", "float32", "int8")
DIALECTS = ("sqlite", "duckdb", "postgresql")
DEFAULT_TABLE = "input"
MAX_SQUARE = 1e30  # in single precision; leaves room for the next layer's sums below the maximum of 3.4e38


@dataclass(frozen=True)
class ExportOptions:
    name: str  # a valid identifier in the format
    file_name: str
    precision: str = "float64"
    package: str | None = None  # Java
    dialect: str = DIALECTS[0]  # SQL
    table: str = DEFAULT_TABLE  # SQL
    keep: tuple[str, ...] = ()  # SQL: columns of `table` that the query passes through

    @property
    def is_single_precision(self) -> bool:
        return self.precision != "float64"


@dataclass(frozen=True)
class SerializedModel:
    content: bytes
    messages: tuple[str, ...] = ()  # for the user
