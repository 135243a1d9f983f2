"""The bundled model: a small weight for each common word and pair, and no text."""

import os
from functools import cache

import numpy as np
from numpy.typing import NDArray

from hamsift.model.features import SLOTS

PATH = os.path.join(os.path.dirname(__file__), "starter.bin")
STEPS = 16  # stored weights are whole numbers of sixteenths


def pack(weights: NDArray[np.int8]) -> bytes:
    """The slots that have a weight, in four bytes each, and then their weights."""
    slots = np.flatnonzero(weights)
    return slots.astype("<u4").tobytes() + weights[slots].tobytes()


@cache
def load() -> NDArray[np.int8]:
    """A weight for every slot."""
    with open(PATH, "rb") as file:
        data = file.read()
    kept = len(data) // 5
    weights = np.zeros(SLOTS, dtype=np.int8)
    weights[np.frombuffer(data, "<u4", kept)] = np.frombuffer(data, np.int8, kept, 4 * kept)
    return weights
