"""Messages as sets of hashed features, in four blocks, for a batch at a time."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hamsift.mail.message import Message
from hamsift.model.passages import Passages
from hamsift.model.places import BLOCK_MASK, BLOCKS, CHARACTERS, PAIRS, Located
from hamsift.text.words import LETTERS, SHAPES, Hashes, Indexes, find_joined_words, mix

# Raise this whenever a message would get other features or a fit other weights: tables are then
# rebuilt from the ledger.
VERSION = 4
SLOT_BITS = 22
SLOTS = 1 << SLOT_BITS
# A feature sorts as one 32-bit key, its row above its slot, and that bounds a batch.
MOST_MESSAGES = (1 << 32 - SLOT_BITS) // BLOCKS - 1

_SIZES = 3 * BLOCKS
_SLOT_SHIFT = np.uint64(64 - SLOT_BITS)
_SALT = np.uint64(0xA24BAED4963EE407)
_RUN_SALT = np.uint32(0x9E3779B1)

Keys = NDArray[np.uint32]


class Features(NamedTuple):
    """Row `BLOCKS * message + block` holds `slots[bounds[row]:bounds[row + 1]]`, never none."""

    slots: NDArray[np.int32]
    bounds: Indexes

    @property
    def messages(self) -> int:
        return (len(self.bounds) - 1) // BLOCKS

    @property
    def sizes(self) -> Indexes:
        return self.bounds[1:] - self.bounds[:-1]

    def between(self, first: int, last: int) -> "Features":
        """The messages from `first` up to, but without, `last`."""
        bounds = self.bounds[BLOCKS * first : BLOCKS * last + 1]
        return Features(self.slots[bounds[0] : bounds[-1]], bounds - bounds[0])

    def only(self, chosen: NDArray[np.bool_]) -> "Features":
        rows, sizes = chosen.repeat(BLOCKS), self.sizes
        return Features(self.slots[rows.repeat(sizes)], np.append(0, np.cumsum(sizes[rows])))

    def sums(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        """The total for each row, of a value for each slot."""
        return np.add.reduceat(values, self.bounds[:-1])


class Examples(NamedTuple):
    """Messages with their labels."""

    features: Features
    spam: NDArray[np.bool_]

    def between(self, first: int, last: int) -> "Examples":
        return Examples(self.features.between(first, last), self.spam[first:last])

    def only(self, chosen: NDArray[np.bool_]) -> "Examples":
        return Examples(self.features.only(chosen), self.spam[chosen])


def fingerprints(features: Features) -> Hashes:
    """A hash for each message, which those with the very same features share."""
    sums = np.add.reduceat(features.slots, features.bounds[:-1], dtype=np.int32).view(np.uint64)
    return mix(sums[::2], sums[1::2])


def pack(features: Features) -> list[bytes]:
    """Each message's features for storing: the blocks' sizes and the slots, in 3 bytes each."""
    sizes, slots = _three_bytes(features.sizes), _three_bytes(features.slots)
    bounds = pairwise((3 * features.bounds[::BLOCKS]).tolist())
    return [sizes[_SIZES * n : _SIZES * (n + 1)] + slots[a:b] for n, (a, b) in enumerate(bounds)]


def unpack(packed: Sequence[bytes]) -> Features:
    """The features of any number of stored messages. Damaged ones raise ValueError."""
    sizes = _numbers([one[:_SIZES] for one in packed])
    slots = _numbers([one[_SIZES:] for one in packed])
    bounds = np.concatenate(([0], np.cumsum(sizes)))
    whole = len(sizes) == BLOCKS * len(packed) and bounds[-1] == len(slots)
    if not whole or sizes.min() < 1 or slots.max() >= SLOTS:
        raise ValueError("stored features are damaged")
    return Features(slots, bounds)


def _three_bytes(numbers: NDArray[np.integer]) -> bytes:
    octets = np.empty((len(numbers), 3), dtype=np.uint8)
    for place in range(3):
        octets[:, place] = numbers >> 8 * place
    return octets.tobytes()


def _numbers(pieces: list[bytes]) -> NDArray[np.int32]:
    data = b"".join([*pieces, b"\0"])
    return np.asarray(np.ndarray((len(data) - 1) // 3, "<i4", data, strides=(3,)) & 0xFFFFFF)


class _Found(NamedTuple):
    keys: Keys
    name: Callable[[int], str]  # spells out the feature at an index of `keys`


def featurize(messages: list[Message]) -> Features:
    """The features of up to `MOST_MESSAGES` messages."""
    if len(messages) > MOST_MESSAGES:
        raise ValueError(f"a batch holds at most {MOST_MESSAGES} messages")
    keys = np.concatenate([found.keys for found in _find(messages)])
    keys.sort()
    keys = np.compress(np.concatenate(([True], keys[1:] != keys[:-1])), keys)
    rows = np.arange(BLOCKS * len(messages) + 1, dtype=np.uint32) << SLOT_BITS
    bounds = np.searchsorted(keys, rows)
    keys &= SLOTS - 1
    return Features(keys.view(np.int32), bounds)


def name_features(message: Message, indexes: Indexes) -> list[str]:
    """What some of the message's features stand for, by their indexes in `featurize`."""
    found = list(_find([message]))
    firsts = np.unique(np.concatenate([one.keys for one in found]), return_index=True)[1][indexes]
    starts = np.cumsum([0, *(len(one.keys) for one in found)])
    sources = np.searchsorted(starts, firsts, side="right") - 1
    places = zip(sources.tolist(), (firsts - starts[sources]).tolist(), strict=True)
    return [found[source].name(index) for source, index in places]


def _find(messages: list[Message]) -> Iterator[_Found]:
    passages = Passages(messages)
    yield from _words(passages.words, LETTERS)
    yield from _words(passages.shapes, SHAPES)
    yield _runs(passages.openings)


def _words(passages: Located, alphabet: bytes) -> Iterator[_Found]:
    """Each place itself, its words, and the pairs of neighbours where they count."""
    codes = passages.codes
    rows = (BLOCKS * passages.owners + (codes & BLOCK_MASK) << SLOT_BITS).astype(np.uint32)
    salts = codes.view(np.uint64) * _SALT
    words = find_joined_words(passages.joined, passages.sizes, alphabet)
    there = np.flatnonzero(words.counts) if alphabet is SHAPES else np.arange(len(codes))
    yield _Found(_keys(salts[there], rows[there]), lambda index: passages.place_name(there[index]))
    last_words = np.cumsum(words.counts) - 1

    def spell(first: int, count: int) -> str:
        where = passages.place_name(int(np.searchsorted(last_words, first)))
        return f"{where}: " + " ".join(words.spellings(np.arange(first, first + count)))

    hashes = salts.repeat(words.counts)
    hashes += words.hashes
    word_rows = rows.repeat(words.counts)
    yield _Found(_keys(hashes, word_rows), lambda index: spell(index, 1))

    paired = (codes & PAIRS != 0).repeat(words.counts)
    if paired.any():
        paired[last_words] = False
        keys = np.compress(paired[:-1], _keys(mix(hashes[:-1], hashes[1:]), word_rows[:-1]))
        yield _Found(keys, lambda index: spell(int(np.flatnonzero(paired)[index]), 2))


def _runs(openings: list[bytes]) -> _Found:
    """Every run of three bytes. They catch case, punctuation and words broken up on purpose."""
    data = b"\0\0".join([*openings, bytes(3)])
    runs = np.ndarray(len(data) - 3, dtype="<u4", buffer=data, strides=(1,)) << np.uint32(8)
    runs |= np.uint32(1)
    runs *= _RUN_SALT
    runs >>= 32 - SLOT_BITS
    rows = np.arange(CHARACTERS, BLOCKS * len(openings), BLOCKS, dtype=np.uint32) << SLOT_BITS
    # A run that starts in a gap would take in the next message, so it repeats the run before it.
    sizes = [len(opening) + 2 for opening in openings]
    ends = np.cumsum(sizes) - 1
    runs[ends] = runs[ends - 1] = runs[ends - 2]
    runs |= rows.repeat(sizes)

    def spell(index: int) -> str:
        run = data[index : index + 3].rstrip(b"\0").decode(errors="backslashreplace")
        return f'characters: "{run}"'

    return _Found(runs, spell)


def _keys(hashes: Hashes, rows: Keys) -> Keys:
    keys = (hashes >> _SLOT_SHIFT).astype(np.uint32)
    keys |= rows
    return keys
