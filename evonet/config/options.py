"""Options, declared once for the command line, TOML files and Python.

An option group is a frozen dataclass whose fields come from `declare_option`. Groups nest in code,
but users see one flat list of names. A field's name is its flag, TOML key and estimator parameter,
so it is part of the released interface. Ranges are declared with `msgspec.Meta`.
"""

import dataclasses
import math
import re
from collections.abc import Iterator, Mapping
from types import NoneType
from typing import Annotated, Any, cast

import msgspec
from msgspec import Meta
from msgspec import inspect as type_info

from evonet.errors import InputError, format_suggestion

PositiveInt = Annotated[int, Meta(ge=1)]
NonNegativeFloat = Annotated[float, Meta(ge=0)]
Probability = Annotated[float, Meta(ge=0, le=1)]

_BASE_TYPES: dict[type, type] = {
    type_info.BoolType: bool,
    type_info.IntType: int,
    type_info.FloatType: float,
    type_info.NoneType: NoneType,
    type_info.VarTupleType: tuple,
}


def declare_option[T](
    default: T, help: str, panel: str, metavar: str | None = None, comma_separated: bool = False
) -> T:
    """Return a dataclass field that is also the option `--field-name`, listed under `panel` in the help.

    A tuple field is repeatable. With `comma_separated` it also accepts `a,b`.
    """
    metadata = {"help": help, "panel": panel, "metavar": metavar, "comma_separated": comma_separated}
    return dataclasses.field(default=default, metadata=metadata)


def format_flag(name: str) -> str:
    """Return the command-line spelling of the option `name`."""
    return "--" + name.replace("_", "-")


def iter_option_fields(group: Any) -> Iterator[dataclasses.Field[Any]]:
    """Yield every option of `group`, including those of its nested groups."""
    for field in dataclasses.fields(group):
        if dataclasses.is_dataclass(field.type):
            yield from iter_option_fields(field.type)
        else:
            yield field


def get_base_types(field: dataclasses.Field[Any]) -> set[type]:
    """Return the types that `field` accepts, without their constraints. A `Literal` counts as `str`."""
    return {_BASE_TYPES.get(type(member), str) for member in _get_union_members(field)}


def flatten_options(group: Any) -> dict[str, Any]:
    """Return the values of `group` by option name: the inverse of `build_options`."""
    values: dict[str, Any] = {}
    for field in dataclasses.fields(group):
        value = getattr(group, field.name)
        if dataclasses.is_dataclass(value):
            values |= flatten_options(value)
        else:
            values[field.name] = value
    return values


def build_options[T](group: type[T], values: Mapping[str, Any]) -> T:
    """Return a validated `group` from `values` keyed by option name. None selects the default."""
    overrides = {name.replace("-", "_"): value for name, value in values.items() if value is not None}
    option_names = [field.name for field in iter_option_fields(group)]
    for name in overrides:
        if name not in option_names:
            raise InputError(f"There is no option {name!r}. {format_suggestion(name, option_names)}")
    return cast(T, _build_group(group, overrides))


def _build_group(group: Any, overrides: Mapping[str, Any]) -> Any:
    arguments = {}
    for field in dataclasses.fields(group):
        if dataclasses.is_dataclass(field.type):
            arguments[field.name] = _build_group(field.type, overrides)
        elif field.name in overrides:
            arguments[field.name] = _convert_value(field, overrides[field.name])
    return group(**arguments)


def _convert_value(field: dataclasses.Field[Any], value: Any) -> Any:
    value = _normalize_value(field, value)
    try:
        converted = msgspec.convert(value, field.type, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(_format_conversion_error(field, value, error)) from None
    if isinstance(converted, float) and not math.isfinite(converted):
        raise InputError(f"{format_flag(field.name)} must be a finite number, not {converted}.")
    return converted


def _normalize_value(field: dataclasses.Field[Any], value: Any) -> Any:
    """Rewrite the spellings of `value` that users type and `msgspec.convert` rejects."""
    if hasattr(value, "tolist"):  # a NumPy scalar or array, as parameter grids pass them
        value = value.tolist()
    if isinstance(field.default, tuple):
        items = list(value) if isinstance(value, list | tuple) else [value]
        if not field.metadata["comma_separated"]:
            return items
        return [token.strip().lower() for item in items for token in str(item).split(",") if token.strip()]
    if not isinstance(value, str):
        return value
    if _get_choices(field):
        return value.strip().lower()
    if float in get_base_types(field) and re.fullmatch(r"\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*", value):
        return float(value)  # msgspec parses JSON numbers only, which excludes ".8" and "5."
    return value


def _format_conversion_error(field: dataclasses.Field[Any], value: Any, error: Exception) -> str:
    flag = format_flag(field.name)
    if choices := _get_choices(field):
        return f"{flag} cannot be {value!r}. Choose from {', '.join(choices)}."
    number_type = _get_union_members(field)[0]
    if not isinstance(number_type, type_info.IntType | type_info.FloatType):
        return f"{flag} cannot be {value!r}. {error}."
    expected = "an integer" if isinstance(number_type, type_info.IntType) else "a number"
    if number_type.ge is not None and number_type.le is not None:
        expected += f" from {number_type.ge:g} to {number_type.le:g}"
    elif number_type.ge is not None:
        expected += f" of at least {number_type.ge:g}"
    return f"{flag} must be {expected}, not {value!r}."


def _get_union_members(field: dataclasses.Field[Any]) -> tuple[type_info.Type, ...]:
    field_type = type_info.type_info(field.type)
    return field_type.types if isinstance(field_type, type_info.UnionType) else (field_type,)


def _get_choices(field: dataclasses.Field[Any]) -> list[str]:
    literals = [member for member in _get_union_members(field) if isinstance(member, type_info.LiteralType)]
    return [str(choice) for literal in literals for choice in literal.values]
