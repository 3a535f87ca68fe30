"""Content digests: what decides whether stored work is still valid."""

import hashlib
import json

import numpy as np


def digest(*parts: object) -> str:
    """Sixteen hex digits that identify arrays and JSON-like values by content."""
    hasher = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hasher.update(f"{part.dtype}{part.shape}".encode())
            hasher.update(part.tobytes())
        else:
            hasher.update(json.dumps(part, sort_keys=True).encode() + b"\0")
    return hasher.hexdigest()[:16]


def row_digests(rows: np.ndarray) -> np.ndarray:
    """One uint64 a row, so that any subset of a large matrix is identified without reading it."""
    hashes = b"".join(hashlib.sha256(row.tobytes()).digest()[:8] for row in rows)
    return np.frombuffer(hashes, dtype="<u8")
