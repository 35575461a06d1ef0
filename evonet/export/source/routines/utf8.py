"""Routines that replace those of the same name where strings are UTF-8."""

from evonet.export.source.routines.text import get_code_unit

REPLACEMENT_CHARACTER = 0xFFFD


def count_code_units(content: str, position: int, length: int) -> int:
    """Return the length of the character at position. An invalid sequence ends early."""
    lead: int = get_code_unit(content, position)
    expected: int = 1 if lead < 0xC0 else 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    n: int = 1
    while n < expected and position + n < length and get_code_unit(content, position + n) // 64 == 2:
        n += 1
    return n if n == expected else 1


def read_code_point(content: str, position: int, n: int) -> int:
    code: int = get_code_unit(content, position)
    if n == 1:
        return code if code < 0x80 else REPLACEMENT_CHARACTER
    code -= 0xC0 if n == 2 else 0xE0 if n == 3 else 0xF0
    for i in range(1, n):
        code = code * 64 + get_code_unit(content, position + i) - 0x80
    return code
