"""The headers that authenticate a request to Ray's dashboard, from the variables that Ray's client reads."""

import os
from pathlib import Path

import msgspec
from requests.structures import CaseInsensitiveDict

from evonet.errors import InputError


def load_request_headers() -> CaseInsensitiveDict[str]:
    """Return `RAY_JOB_HEADERS`, plus the token unless they authorize or `RAY_AUTH_MODE` is "disabled"."""
    headers = CaseInsensitiveDict(_load_extra_headers())
    is_disabled = os.environ.get("RAY_AUTH_MODE", "").lower() == "disabled"
    if not is_disabled and "Authorization" not in headers and (token := _load_token()):
        headers["Authorization"] = f"Bearer {token}"
    return headers


def _load_extra_headers() -> dict[str, str]:
    # The message omits the value, which may hold a secret.
    error = InputError('RAY_JOB_HEADERS must be a JSON object of ASCII strings, such as {"Name": "value"}.')
    try:
        headers = msgspec.json.decode(os.environ.get("RAY_JOB_HEADERS") or "{}", type=dict[str, str])
    except ValueError:
        raise error from None
    if not all(_is_printable_ascii(name + value) for name, value in headers.items()):
        raise error
    return headers


def _load_token() -> str:
    token = os.environ.get("RAY_AUTH_TOKEN", "")
    configured_path = os.environ.get("RAY_AUTH_TOKEN_PATH")
    path = Path(configured_path or "~/.ray/auth_token").expanduser()
    if not token and (configured_path or path.exists()):
        try:
            token = path.read_text(errors="replace")
        except OSError as error:
            raise InputError(f"Cannot read the token in {path}: {error.strerror}.") from None
    token = token.strip()
    if not _is_printable_ascii(token):  # the HTTP library would quote the token in its own error
        raise InputError("Ray's token must be one line of plain text. Copy it from the head again.")
    return token


def _is_printable_ascii(text: str) -> bool:
    return text.isascii() and text.isprintable()
