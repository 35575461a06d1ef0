"""Keeping the passwords in database URLs and connection strings out of messages and stored runs."""

import os
import re
from urllib.parse import unquote

# Looser than any driver's parser, so that a mistyped URL, or a password with a bare @, is redacted as well.
_URL_PASSWORD = re.compile(r"(://[^:/]*:)(.*)(?=@)", re.DOTALL)
_SECRET_NAME = r"(?:pass|pwd|secret|token|key|credential|odbc_connect)"
_URL_PARAMETER = re.compile(rf"(?i)([?&;][^=&;]*{_SECRET_NAME}[^=&;]*=)([^&]*)")
# Quoting differs between drivers, so all that follows the name of a secret is redacted.
_ATTRIBUTE = re.compile(rf"(?is)((?:^|[;?&:,(\s])[\w .-]*{_SECRET_NAME}\w*\s*=)(.*)")
# user:password@host, as Go drivers take it, and Oracle's user/password@host.
_USER_PASSWORD = re.compile(
    r"(?is)^(\s*(?:jdbc:(?:\w+:)*\w+/|[^:/\\]{2,}:|\w:(?![/\\])|\w+/(?=[^/]*@[\w.-]*[:/])))(.*)(?=@)"
)


def is_url(source: str) -> bool:
    return re.match(r"\s*[\w+.-]{2,}://", source) is not None


def is_connection_string(source: str) -> bool:
    """Return whether `source` is no file, but a JDBC URL or a list of attributes such as Server=x;Pwd=y."""
    return bool(re.match(r"(?i)\s*(?:jdbc:|[\w ]+=[^/]*[; ][\w ]+=)", source)) and not os.path.lexists(source)


def redact_source(source: str) -> str:
    """Return `source` as it may be printed or stored: without any password."""
    if is_url(source):
        return _URL_PASSWORD.sub(r"\1***", _URL_PARAMETER.sub(r"\1***", source))
    if os.path.lexists(source):
        return source
    source = _ATTRIBUTE.sub(r"\1***", source)
    return (_URL_PASSWORD if "://" in source else _USER_PASSWORD).sub(r"\1***", source)


def redact_message(message: str, url: str) -> str:
    """Return a driver's `message` on one line, without the secrets of `url`."""
    for match in (*_URL_PASSWORD.finditer(url), *_URL_PARAMETER.finditer(url)):
        for secret in filter(None, (match[2], unquote(match[2]))):
            message = message.replace(secret, "***")
    return " ".join(message.split()).rstrip(".")
