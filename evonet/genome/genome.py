"""The genome: everything that determines a network except the training rows and the run's seed."""

import hashlib
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from evonet.genome.crosses import Cross, parse_crosses
from evonet.random_streams import make_rng


@dataclass(frozen=True)
class Genome:
    family: str
    inputs: tuple[int, ...]  # input indices, ascending
    genes: tuple[tuple[str, Any], ...]  # (name, value) of the active genes, sorted by name
    crosses: tuple[Cross, ...] = ()  # of columns in `inputs`, in the order of fitting

    @property
    def values(self) -> dict[str, Any]:
        return dict(self.genes)

    def to_json(self) -> str:
        """Return the canonical JSON text, which model files store and `make_rng` hashes."""
        stored = {"family": self.family, "inputs": self.inputs, "genes": self.values}
        if self.crosses:
            stored["crosses"] = self.crosses
        return msgspec.json.encode(stored).decode()

    @classmethod
    def from_json(cls, text: str) -> Genome:
        stored = msgspec.json.decode(text)
        genes = tuple(sorted(stored["genes"].items()))
        return cls(stored["family"], tuple(stored["inputs"]), genes, parse_crosses(stored.get("crosses", ())))

    def make_rng(self, seed: int, *streams: int) -> np.random.Generator:
        """Return a generator that depends only on `seed`, `streams` and this genome."""
        digest = hashlib.blake2b(self.to_json().encode(), digest_size=8).digest()
        return make_rng(seed, int.from_bytes(digest), *streams)
