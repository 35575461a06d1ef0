"""Identifiers in generated code and documents."""

import keyword
import re
from pathlib import Path

from evonet.errors import InputError

_C_FAMILY = """break case catch char class const continue default do double else enum false finally float for
    goto if int long new private protected public return short static switch this throw true try void volatile
    while"""
_JAVA_KEYWORDS = f"""{_C_FAMILY} abstract assert boolean byte extends final implements import instanceof
    interface native null package strictfp super synchronized throws transient _"""
# Keywords, and names that the generated code or its standard library needs for itself.
_RESERVED = {
    "cpp": f"""{_C_FAMILY} alignas alignof and and_eq asm auto bitand bitor bool char8_t char16_t char32_t
        co_await co_return co_yield compl concept const_cast consteval constexpr constinit decltype delete
        dynamic_cast explicit export extern friend inline mutable namespace noexcept not not_eq nullptr
        operator or or_eq register reinterpret_cast requires signed sizeof static_assert static_cast struct
        template thread_local typedef typeid typename union unsigned using virtual wchar_t xor xor_eq
        std main abs ceil clock div exp floor free gamma index j0 j1 linux log pow rand random round signal
        sin sqrt system tan tanh time unix y0 y1 NAN NULL""",
    "csharp": f"""{_C_FAMILY} abstract as base bool byte checked decimal delegate event explicit extension
        extern file fixed foreach implicit in interface internal is lock namespace null object operator out
        override params readonly record ref required sbyte scoped sealed sizeof stackalloc string struct
        typeof uint ulong unchecked unsafe ushort using var virtual System Predict Result score LABELS""",
    "java": f"""{_JAVA_KEYWORDS} permits record sealed var yield java Double IllegalArgumentException Integer
        Math String Result""",
    "vb": """addhandler addressof alias and andalso as boolean byref byte byval call case catch cbool cbyte
        cchar cdate cdbl cdec char cint class clng cobj const continue csbyte cshort csng cstr ctype cuint
        culng cushort date decimal declare default delegate dim directcast do double each else elseif end
        endif enum erase error event exit false finally for friend function get gettype getxmlnamespace global
        gosub goto handles if implements imports in inherits integer interface is isnot let lib like long loop
        me mod module mustinherit mustoverride mybase myclass nameof namespace narrowing new next not nothing
        notinheritable notoverridable object of on operator option optional or orelse overloads overridable
        overrides paramarray partial private property protected public raiseevent readonly redim rem
        removehandler resume return sbyte select set shadows shared short single static step stop string
        structure sub synclock then throw to true try trycast typeof uinteger ulong ushort using variant wend
        when while widening with withevents writeonly xor system""",
    "python": " ".join([*keyword.kwlist, "math"]),
}


def resolve_model_name(name: str | None, path: Path, format: str) -> str:
    """Return `name` if it is a valid identifier in `format`. If it is None, derive one from `path`."""
    if format == "java" and path.suffix == ".java":  # a public class must match its file name
        if name not in (None, path.stem):
            raise InputError(f"Java needs the class {name} in a file {name}.java. Change --out or --name.")
        if not _is_valid_identifier(path.stem, format):
            raise InputError(f"{path.stem!r} cannot name a Java class. Choose an --out such as Model.java.")
        return path.stem
    if name is None:
        name = re.sub(r"[^A-Za-z0-9]+", "_", path.stem).strip("_")
        if format in ("csharp", "vb"):
            name = name[:1].upper() + name[1:]
        return name if _is_valid_identifier(name, format) else f"Model_{name}".rstrip("_")
    if not _is_valid_identifier(name, format):
        raise InputError(
            f"--name cannot be {name!r} in {format}. Use a letter, then letters, digits and underscores, "
            "and no reserved word of the language."
        )
    return name


def _is_valid_identifier(name: str, format: str) -> bool:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        return False
    return (name.lower() if format == "vb" else name) not in _RESERVED.get(format, "").split()


def validate_java_package(package: str) -> None:
    parts = package.split(".")
    is_valid = all(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", part) for part in parts)
    if not is_valid or set(parts) & set(_JAVA_KEYWORDS.split()) or parts[0] == "java":
        raise InputError(f"--package {package!r} is not a Java package name, such as com.example.models.")


def reserve_name(name: str, used_names: set[str]) -> str:
    """Append underscores to `name` until it is not in `used_names`, add it to them, and return it."""
    while name in used_names:
        name += "_"
    used_names.add(name)
    return name
