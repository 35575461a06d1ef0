"""Builders of PMML's XML elements and expressions."""

import re
from collections.abc import Sequence
from xml.etree.ElementTree import Element

from evonet.errors import InputError
from evonet.export.descriptions import quote_text

type Operand = Element | str | float  # a string names a field
_INVALID_XML_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def make_element(tag: str, /, *children: Element, **attributes: object) -> Element:
    """Build an element. A trailing underscore in an attribute's name, as in `from_`, is dropped."""
    strings = {key.removesuffix("_"): str(value) for key, value in attributes.items()}
    for text in strings.values():
        if _INVALID_XML_CHARACTER.search(text):
            raise InputError(
                f"XML cannot hold the control character in {quote_text(text)}. Choose another --format."
            )
    element = Element(tag, strings)
    element.extend(children)
    return element


def make_numeric_field(tag: str, /, *children: Element, **attributes: object) -> Element:
    return make_element(tag, *children, **attributes, optype="continuous", dataType="double")


def make_string_field(tag: str, /, *children: Element, **attributes: object) -> Element:
    return make_element(tag, *children, **attributes, optype="categorical", dataType="string")


def make_interval(low: float, high: float) -> Element:
    return make_element("Interval", closure="closedClosed", leftMargin=low, rightMargin=high)


def to_expression(operand: Operand) -> Element:
    if isinstance(operand, Element):
        return operand
    if isinstance(operand, str):
        return make_element("FieldRef", field=operand)
    constant = make_element("Constant", dataType="double")
    constant.text = repr(float(operand))
    return constant


def apply(function: str, *operands: Operand) -> Element:
    """Build PMML's `Apply` of a built-in `function`."""
    return make_element("Apply", *map(to_expression, operands), function=function)


def reduce_operands(function: str, operands: Sequence[Operand]) -> Element:
    """Apply `function`, "sum" or "max", to any number of `operands`. No operands give 0."""
    if len(operands) > 1:
        return apply(function, *operands)
    return to_expression(operands[0] if operands else 0)


def find_referenced_fields(element: Element) -> list[str]:
    return [child.attrib["field"] for child in element.iter() if "field" in child.attrib]
