"""The conventions shared by the client and its jobs on the head node."""

import re
import secrets
import time

from evonet.errors import InputError

READY_LINE = "evonet is ready"  # a job logs it when the client may proceed
STORED_RUN_PREFIX = "kept: "  # precedes each search id in the head's listing
ARCHIVE_SIZE_PREFIX = "bytes: "  # precedes the size of an archive that the head serves
CHUNK_DIRECTORY_PREFIX = "evonet_upload_"  # each uploaded chunk is a directory on the job's module path
CHUNK_FILE = "part"


def generate_search_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M')}-{secrets.token_hex(3)}"


def is_search_id(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{8}-[0-9]{4}-[0-9a-f]{6}", text))


def validate_search_id(text: str) -> str:
    """Return `text` if it is a search id, and so safe as a directory name on the head."""
    if not is_search_id(text):
        raise InputError(f"{text!r} is not the id of a search. `evonet jobs list` shows the ids.")
    return text


def get_chunk_path(index: int) -> str:
    """Return the path of chunk `index` of an uploaded run, relative to its entry of the module path."""
    return f"{CHUNK_DIRECTORY_PREFIX}{index}/{CHUNK_FILE}"
