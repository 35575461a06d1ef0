"""Routines that replace those of the same name where strings are UTF-16."""

from evonet.export.source.routines.text import get_code_unit

HIGH_SURROGATE = 0xD800
LOW_SURROGATE = 0xDC00
SURROGATE_COUNT = 0x400
FIRST_SUPPLEMENTARY = 0x10000


def count_code_units(content: str, position: int, length: int) -> int:
    """Return 2 for a surrogate pair at position, and otherwise 1."""
    lead: int = get_code_unit(content, position) - HIGH_SURROGATE
    trail: int = get_code_unit(content, position + 1) - LOW_SURROGATE if position + 1 < length else -1
    return 2 if lead >= 0 and lead < SURROGATE_COUNT and trail >= 0 and trail < SURROGATE_COUNT else 1


def read_code_point(content: str, position: int, n: int) -> int:
    lead: int = get_code_unit(content, position)
    if n == 1:
        return lead
    trail: int = get_code_unit(content, position + 1) - LOW_SURROGATE
    return FIRST_SUPPLEMENTARY + (lead - HIGH_SURROGATE) * SURROGATE_COUNT + trail
