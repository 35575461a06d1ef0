"""Keys under which names and labels that mean the same compare equal."""

import re
import unicodedata

# NFKC would turn superscripts and fractions into digits, and so merge 10² with 102.
_COMPATIBILITY_RUN = re.compile(r"[^²³¹¼-¾⁰-₟⅐-⅞]+")
# The zeros of 1.0, but not those of 10,000; a final period; a space that does not separate digits.
_INSIGNIFICANT = re.compile(r"^(-?\d+)[.,](?!000$)0+$|(?<=\w)\.$|(?<!\d) | (?!\d)")
_PLAIN_CODE = re.compile(r"[\w/:#-]+")  # needs no normalization, which matters for a million labels
# NUL padding, the zero-width space and the byte order mark.
_INVISIBLE_CHARACTERS = dict.fromkeys((0x0000, 0x200B, 0xFEFF))


def normalize_name(text: str) -> str:
    """Return a key that is equal for strings that differ only in case, spacing or Unicode composition."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def normalize_label(label: str) -> str:
    """Return a key that ignores case and all that `normalize_cased_label` ignores."""
    return normalize_cased_label(label).casefold()


def normalize_cased_label(label: str) -> str:
    """Return a key that ignores spacing, character width, a final period, and the difference of 1 and 1.0."""
    if not label.isascii():
        label = _COMPATIBILITY_RUN.sub(lambda match: unicodedata.normalize("NFKC", match[0]), label)
    elif label.isalnum() or _PLAIN_CODE.fullmatch(label):
        return label
    elif (letters := label.replace(" ", "")).isalpha():  # such as a name: every space is insignificant
        return letters
    return _INSIGNIFICANT.sub(r"\1", " ".join(label.translate(_INVISIBLE_CHARACTERS).split()))
