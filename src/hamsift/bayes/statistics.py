"""What an estimator remembers: statistics with a row for each group, which add and subtract."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hamsift.errors import InputError

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]

_ROUNDING = 1e-12  # of a count's size: what is left of it after a subtraction is zero


def take(values: Floats, rows: Rows) -> Floats:
    """The given rows; -1 gives a row of zeros."""
    taken = values[rows]
    taken[rows < 0] = 0
    return taken


def add_counts(ours: Floats, theirs: Floats, sign: int) -> Floats:
    if sign > 0:
        return ours + theirs
    left = ours - theirs
    left[np.abs(left) <= _ROUNDING * np.maximum(ours, 1)] = 0
    if (left < 0).any():
        raise InputError("these rows were not learned with these labels, so cannot be unlearned")
    return left


class Sums(NamedTuple):
    values: Floats

    def take(self, rows: Rows) -> "Sums":
        return Sums(take(self.values, rows))

    def plus(self, other: Self, sign: int) -> "Sums":
        return Sums(add_counts(self.values, other.values, sign))


class Moments(NamedTuple):
    seen: Floats
    mean: Floats
    squares: Floats  # of the distances from the mean

    def take(self, rows: Rows) -> "Moments":
        return Moments(*(take(values, rows) for values in self))

    def plus(self, other: Self, sign: int) -> "Moments":
        """Chan's update, which keeps its digits where sums of squares would not."""
        seen = add_counts(self.seen, other.seen, sign)
        share = sign * other.seen / np.where(seen > 0, seen, np.inf)
        gap = other.mean - self.mean
        squares = self.squares + sign * other.squares + gap * gap * self.seen * share
        squares[squares <= _ROUNDING * self.squares] = 0
        return Moments(seen, (self.mean + gap * share) * (seen > 0), squares * (seen > 0))


class Tallies(NamedTuple):
    """Counts of values, such as categories or words, that are not known beforehand."""

    keys: list[Any]  # sorted
    counts: Floats

    def take(self, rows: Rows) -> "Tallies":
        return Tallies(self.keys, take(self.counts, rows))

    def plus(self, other: Self, sign: int) -> "Tallies":
        keys = ordered({*self.keys, *other.keys})
        places = {key: place for place, key in enumerate(keys)}
        ours, theirs = np.zeros((2, len(self.counts), len(keys)))
        ours[:, [places[key] for key in self.keys]] = self.counts
        theirs[:, [places[key] for key in other.keys]] = other.counts
        return Tallies(keys, add_counts(ours, theirs, sign))

    def without_unused(self, total: int) -> "Tallies":
        used = np.flatnonzero(self.counts[total])
        return Tallies([self.keys[place] for place in used], self.counts[:, used])


def ordered(keys: Any) -> list[Any]:
    """Numbers first, and then text."""
    return sorted(keys, key=lambda key: (isinstance(key, str), key))


Statistic = Any  # one of the three above; a family knows which it made
