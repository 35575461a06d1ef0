"""Splitting text into lower-case tokens, by code point ranges that exports can reproduce in any language.

A token is one character of CHARACTER_TOKEN_RANGES, or a run of characters that are in neither those nor
SEPARATOR_RANGES. A term is a token, or two adjacent tokens joined by a space. Ranges are inclusive and
ascending. Saved models depend on them, so changing one needs a new model format.
"""

SEPARATOR_RANGES = (
    (0x0000, 0x002F),  # ASCII controls, space and punctuation
    (0x003A, 0x0040),
    (0x005B, 0x0060),
    (0x007B, 0x00BF),  # with Latin-1 controls and punctuation
    (0x00D7, 0x00D7),  # multiplication sign
    (0x00F7, 0x00F7),  # division sign
    (0x060C, 0x060C),  # Arabic punctuation
    (0x061B, 0x061F),
    (0x06D4, 0x06D4),
    (0x0964, 0x0965),  # Indic full stops
    (0x1680, 0x1680),  # Ogham space
    (0x2000, 0x206F),  # general punctuation
    (0x20A0, 0x20CF),  # currency symbols
    (0x3000, 0x303F),  # CJK punctuation
    (0xFE00, 0xFE6F),  # variation selectors and CJK punctuation forms
    (0xFEFF, 0xFF0F),  # byte order mark and full-width punctuation
    (0xFF1A, 0xFF20),
    (0xFF3B, 0xFF40),
    (0xFF5B, 0xFF65),
)
# Scripts that are written without spaces, and pictographs.
CHARACTER_TOKEN_RANGES = (
    (0x0E00, 0x109F),  # Thai, Lao, Tibetan and Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x2600, 0x27BF),  # symbols and dingbats
    (0x3040, 0x30FF),  # kana
    (0x3400, 0x9FFF),  # CJK ideographs
    (0xF900, 0xFAFF),
    (0xFF66, 0xFF9F),  # half-width kana
    (0x1F300, 0x1FAFF),  # emoji
    (0x20000, 0x3FFFF),  # CJK extensions
)
# (first, last, stride, offset): the capitals first, first + stride, ... become lower case by adding offset.
LOWERCASE_RANGES = (
    (0x0041, 0x005A, 1, 32),  # Latin
    (0x00C0, 0x00D6, 1, 32),
    (0x00D8, 0x00DE, 1, 32),
    (0x0100, 0x012E, 2, 1),
    (0x0130, 0x0130, 1, -199),  # Turkish dotted I
    (0x0132, 0x0136, 2, 1),
    (0x0139, 0x0147, 2, 1),
    (0x014A, 0x0176, 2, 1),
    (0x0179, 0x017D, 2, 1),
    (0x0218, 0x021A, 2, 1),
    (0x0391, 0x03A1, 1, 32),  # Greek
    (0x03A3, 0x03A9, 1, 32),
    (0x0400, 0x040F, 1, 80),  # Cyrillic
    (0x0410, 0x042F, 1, 32),
    (0x0490, 0x04BE, 2, 1),
    (0x04D0, 0x052E, 2, 1),
    (0x0531, 0x0556, 1, 48),  # Armenian
    (0x1E00, 0x1E94, 2, 1),  # Latin with further diacritics, as in Vietnamese
    (0x1EA0, 0x1EFE, 2, 1),
)


def to_lowercase(code_point: int) -> int:
    for first, last, stride, offset in LOWERCASE_RANGES:
        if first <= code_point <= last and (code_point - first) % stride == 0:
            return code_point + offset
    return code_point


class _TranslationTable(dict[int, str]):
    """A table for `str.translate` that puts spaces between tokens. Entries are computed on first use."""

    def __missing__(self, code_point: int) -> str:
        if any(first <= code_point <= last for first, last in SEPARATOR_RANGES):
            replacement = " "
        elif any(first <= code_point <= last for first, last in CHARACTER_TOKEN_RANGES):
            replacement = f" {chr(code_point)} "
        else:
            replacement = chr(to_lowercase(code_point))
        self[code_point] = replacement
        return replacement


_TRANSLATION_TABLE = _TranslationTable()


def tokenize(text: str) -> list[str]:
    return text.translate(_TRANSLATION_TABLE).split()
