"""The fingerprint of an array, `chain:last`. The last chunk stays out of the hash chain, so it can grow."""

from hashlib import sha256
from typing import NamedTuple, Self

import numpy as np

from dmp.model.layout import Array


def digest(chunk: Array) -> bytes:
    if chunk.dtype.kind == "f":
        # Equal values must have equal bytes: NaN has many patterns, and zero has two.
        chunk = np.where(np.isnan(chunk), np.nan, chunk)
        chunk += 0.0
    return sha256(np.ascontiguousarray(chunk, chunk.dtype.newbyteorder("<")).view(np.uint8).data).digest()


class Fingerprint(NamedTuple):
    chain: bytes = b""
    last: bytes = b""

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*map(bytes.fromhex, text.split(":")))

    def followed_by(self, digest: bytes) -> "Fingerprint":
        return Fingerprint(self.last and sha256(self.chain + self.last).digest(), digest)

    def ending_in(self, digest: bytes) -> "Fingerprint":
        """With a last chunk that has grown."""
        return Fingerprint(self.chain, digest)

    def __str__(self) -> str:
        return f"{self.chain.hex()}:{self.last.hex()}"
