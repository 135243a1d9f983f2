"""The bundled model: a small weight for each common word and pair, and no text."""

import os
from collections.abc import Iterable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from hamsift.model.features import SLOTS

PATH = os.path.join(os.path.dirname(__file__), "starter.bin")
STEPS = 16  # stored weights are whole numbers of sixteenths


_IDENTITY_BYTES = 8


def pack(weights: NDArray[np.int8], identities: Iterable[bytes]) -> bytes:
    """How many slots have a weight, those slots, their weights, and the messages learned from."""
    slots = np.flatnonzero(weights)
    learned = sorted(identity[:_IDENTITY_BYTES] for identity in identities)
    head = np.append(len(slots), slots).astype("<u4")
    return b"".join([head.tobytes(), weights[slots].tobytes(), *learned])


@cache
def load() -> NDArray[np.int8]:
    """A weight for every slot."""
    data, kept = _read()
    weights = np.zeros(SLOTS, dtype=np.int8)
    weights[np.frombuffer(data, "<u4", kept, 4)] = np.frombuffer(data, np.int8, kept, 4 + 4 * kept)
    return weights


def has_learned_any(identities: Iterable[bytes]) -> bool:
    """Whether the starter was built from one of these messages, and so cannot be tested on them."""
    data, kept = _read()
    starts = range(4 + 5 * kept, len(data), _IDENTITY_BYTES)
    learned = {data[start : start + _IDENTITY_BYTES] for start in starts}
    return any(identity[:_IDENTITY_BYTES] in learned for identity in identities)


def _read() -> tuple[bytes, int]:
    with open(PATH, "rb") as file:
        data = file.read()
    return data, int.from_bytes(data[:4], "little")
