"""Lessons into the table: the Naive Bayes counts, and the correction for what is naive.

The correction is a logistic regression for each block on its own, by AdaGrad. Trained together,
the block that is easiest today would do all the work and the others would learn nothing.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hamsift.model import scoring
from hamsift.model.features import Features
from hamsift.model.passages import BLOCKS
from hamsift.model.table import COLUMNS, GRADIENTS, HAM, SPAM, WEIGHT, Table

_RATE = 2.0
_EPSILON = 0.001
_NEGLIGIBLE_ERROR = 0.02
_LARGEST_STEP = 64  # messages at once; fewer while the table knows little
# The log-odds that a lesson's own message is brought to, clear of the cuts on either side.
_SPAM_MARGIN, _HAM_MARGIN = 7.5, -2.0

PASSES, REPLAYS = 2, 4


class Examples(NamedTuple):
    features: Features
    spam: NDArray[np.bool_]

    def between(self, first: int, last: int) -> "Examples":
        return Examples(self.features.between(first, last), self.spam[first:last])


def count(table: Table, examples: Examples, change: int = 1) -> None:
    """Add lessons to the counts, or with a `change` of -1 take them out."""
    features = examples.features
    cells = features.slots * np.intp(COLUMNS)
    cells += np.where(examples.spam, SPAM, HAM).repeat(np.diff(features.bounds[::BLOCKS]))
    np.add.at(table.cells, cells, np.float32(change))
    spam = int(examples.spam.sum())
    table.spam += change * spam
    table.ham += change * (len(examples.spam) - spam)


def fit(lessons: Callable[[], Iterable[Examples]]) -> Table:
    """A table from all the lessons. They are asked for once for each pass, and must be shuffled."""
    table = Table()
    for examples in lessons():
        seen = table.spam + table.ham
        count(table, examples)
        _correct_in_steps(table, examples, seen)
    for examples in lessons():
        _correct_in_steps(table, examples, table.spam + table.ham)
        _insist(table, examples)
    return table


def teach(table: Table, lesson: Examples, replays: Callable[[], Examples | None]) -> None:
    """Learn one more message, so that it and its near copies get its label at once.

    `replays` gives old lessons of the other label. They keep a run of one label from dragging
    everything that the two have in common to its side.
    """
    count(table, lesson)
    if _correct(table, lesson) and (others := replays()):
        _correct(table, others)
    _insist(table, lesson)


def _correct_in_steps(table: Table, examples: Examples, seen: int) -> None:
    first = 0
    while first < len(examples.spam):
        last = first + min(1 + (seen + first) // 64, _LARGEST_STEP)
        _correct(table, examples.between(first, last))
        first = last


def _correct(table: Table, examples: Examples) -> bool:
    """One step of gradient descent. Returns whether there was anything to learn."""
    features, cells = examples.features, table.cells
    scales = scoring.row_scales(features)
    weights = features.slots * np.intp(COLUMNS) + WEIGHT
    scores = features.sums(cells.take(weights)) * scales
    errors = examples.spam.repeat(BLOCKS) - 1 / (1 + np.exp(-scores.clip(-30, 30)))
    wrong = np.abs(errors) > _NEGLIGIBLE_ERROR
    if not wrong.any():
        return False
    sizes = features.sizes
    weights = np.compress(wrong.repeat(sizes), weights)
    gradients = (errors * scales)[wrong].repeat(sizes[wrong])
    squares = weights + (GRADIENTS - WEIGHT)
    np.add.at(cells, squares, gradients * gradients)
    np.add.at(cells, weights, _RATE * gradients / np.sqrt(cells.take(squares) + _EPSILON))
    return True


def _insist(table: Table, examples: Examples) -> None:
    """Move each message that is still short of its margin exactly there.

    The move falls on the message's rarest features, so it carries to copies and to little else.
    """
    for index in np.flatnonzero(_shortfalls(table, examples)).tolist():
        lesson = examples.between(index, index + 1)
        features = lesson.features
        rows = table.rows[features.slots]
        rarity = 1 / np.maximum(rows[:, SPAM] + rows[:, HAM], 1)
        factors = scoring.row_scales(features) * scoring.correction_weights(features)
        gain = features.sums(rarity) @ factors
        table.rows[features.slots, WEIGHT] += rarity * (_shortfalls(table, lesson)[0] / gain)


def _shortfalls(table: Table, examples: Examples) -> scoring.Floats:
    scores = scoring.block_scores(table, examples.features, None).sum(axis=1)
    short = np.where(
        examples.spam, np.maximum(_SPAM_MARGIN - scores, 0), np.minimum(_HAM_MARGIN - scores, 0)
    )
    return np.asarray(short, dtype=np.float32)
