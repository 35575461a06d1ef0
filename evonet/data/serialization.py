"""A dataset on disk: a NumPy archive without pickle, with one entry of JSON metadata."""

import hashlib
import zipfile
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from evonet.data.dataset import Dataset
from evonet.data.diagnostics import Diagnostic
from evonet.data.documents import Documents
from evonet.data.schema import Schema
from evonet.errors import InputError
from evonet.files import open_atomic

FORMAT_VERSION = 2  # 2 added documents and fields of Column, which format 1 loads with their defaults
_METADATA_ENTRY = "about"
_HASH_BLOCK_ELEMENTS = 2**18


class _Metadata(msgspec.Struct, frozen=True):
    version: int = msgspec.field(name="version")
    schema: Schema = msgspec.field(name="schema")
    diagnostics: tuple[Diagnostic, ...] = msgspec.field(name="notes")


def save_dataset(dataset: Dataset, path: Path) -> None:
    metadata = msgspec.json.encode(_Metadata(FORMAT_VERSION, dataset.schema, dataset.diagnostics))
    entries: dict[str, Any] = {_METADATA_ENTRY: np.frombuffer(metadata, np.uint8)} | _get_stored_arrays(
        dataset
    )
    with open_atomic(path) as file:
        np.savez(file, **entries)


def load_dataset(path: Path) -> Dataset:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            stored = msgspec.json.decode(archive[_METADATA_ENTRY].tobytes())
            if stored["version"] <= FORMAT_VERSION:
                metadata = msgspec.convert(stored, _Metadata)
                return Dataset(
                    metadata.schema,
                    x=archive["x"],
                    y=archive["y"],
                    weights=archive.get("weights"),
                    groups=archive.get("groups"),
                    order=archive.get("order"),
                    split_labels=archive.get("marks"),
                    diagnostics=metadata.diagnostics,
                    documents=_load_documents(archive),
                )
    except OSError, EOFError, LookupError, TypeError, ValueError, zipfile.BadZipFile:
        raise InputError(f"{path} is missing or damaged. Start the run again from its table.") from None
    raise InputError(f"{path} has data format {stored['version']}, from a newer evonet. Upgrade evonet.")


def _load_documents(archive: Any) -> Documents | None:
    if "document_offsets" not in archive:
        return None
    return Documents(archive["document_offsets"], archive["document_terms"], archive["document_token_counts"])


def compute_fingerprint(dataset: Dataset) -> str:
    """Return a hash that is equal for datasets with the same content, whatever their source's format."""
    columns = [
        [(column.name, column.kind, column.levels) for column in side]
        for side in (dataset.schema.inputs, dataset.schema.targets)
    ]
    digest = hashlib.sha256(msgspec.json.encode(columns))
    for name, array in _get_stored_arrays(dataset).items():
        digest.update(f"{name}{array.shape}".encode())
        values = array.reshape(-1)
        for start in range(0, len(values), _HASH_BLOCK_ELEMENTS):  # in blocks, to convert without a full copy
            digest.update(np.ascontiguousarray(values[start : start + _HASH_BLOCK_ELEMENTS], "<f8").data)
    return digest.hexdigest()


def _get_stored_arrays(dataset: Dataset) -> dict[str, Any]:
    """Return the arrays by stored name. The names and their order are part of the fingerprint."""
    arrays = {
        "x": dataset.x,
        "y": dataset.y,
        "weights": dataset.weights,
        "groups": dataset.groups,
        "order": dataset.order,
        "marks": dataset.split_labels,
    }
    if dataset.documents is not None:
        arrays["document_offsets"] = dataset.documents.offsets
        arrays["document_terms"] = dataset.documents.term_indices
        arrays["document_token_counts"] = dataset.documents.token_counts
    return {name: array for name, array in arrays.items() if array is not None}
