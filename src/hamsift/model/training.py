"""Lessons into the table: the Naive Bayes counts, and the correction for what is naive.

The correction is a logistic regression for each block on its own, by AdaGrad. Trained together,
the block that is easiest today would do all the work and the others would learn nothing.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hamsift.model import caution, scoring
from hamsift.model.features import Features
from hamsift.model.places import BLOCKS
from hamsift.model.table import COLUMNS, GRADIENTS, HAM, SPAM, WEIGHT, Table

_RATE = 2.0
_EPSILON = 0.001
_NEGLIGIBLE_ERROR = 0.02
_CLEARLY_RIGHT = 13.0  # the blocks' margins together
_MOST_KEPT_FEATURES = 12_000_000
_LARGEST_STEP = 64  # messages at once; fewer while the table knows little
# The log-odds that a lesson's own message is brought to, clear of the cuts on either side.
_SPAM_MARGIN, _HAM_MARGIN = 7.5, -2.0
_WARY_MARGIN = 5.0  # more for a new lesson of spam, as the cut rises

REPLAYS = 4


class Examples(NamedTuple):
    features: Features
    spam: NDArray[np.bool_]

    def between(self, first: int, last: int) -> "Examples":
        return Examples(self.features.between(first, last), self.spam[first:last])

    def only(self, chosen: NDArray[np.bool_]) -> "Examples":
        return Examples(self.features.only(chosen), self.spam[chosen])


def count(table: Table, examples: Examples, change: int = 1) -> None:
    """Add lessons to the counts, or with a `change` of -1 take them out."""
    features = examples.features
    cells = features.slots * np.int32(COLUMNS)
    cells += (
        np.where(examples.spam, SPAM, HAM)
        .astype(np.int8)
        .repeat(np.diff(features.bounds[::BLOCKS]))
    )
    np.add.at(table.cells, cells, np.float32(change))
    spam = int(examples.spam.sum())
    table.spam += change * spam
    table.ham += change * (len(examples.spam) - spam)


def fit(lessons: Iterable[Examples]) -> Table:
    """A table from all the lessons, which must come shuffled.

    Those that were not clearly right when they came up are gone over a second time.
    """
    table = Table()
    doubtful: list[Examples] = []
    for examples in lessons:
        seen = table.spam + table.ham
        count(table, examples)
        margins = _correct_in_steps(table, examples, seen)
        if (margins < _CLEARLY_RIGHT).any():
            doubtful.append(examples.only(margins < _CLEARLY_RIGHT))
            if sum(len(some.features.slots) for some in doubtful) > _MOST_KEPT_FEATURES:
                _review(table, doubtful)
                doubtful = []
    _review(table, doubtful)
    return table


def teach(table: Table, lesson: Examples, replays: Callable[[], Examples | None]) -> None:
    """Learn one more message, so that it and its near copies get its label at once.

    `replays` gives old lessons of the other label. They keep a run of one label from dragging
    everything that the two have in common to its side.
    """
    count(table, lesson)
    if _correct(table, lesson)[0] < _CLEARLY_RIGHT and (others := replays()):
        _correct(table, others)
    _insist(table, lesson, _SPAM_MARGIN + _WARY_MARGIN * caution.wariness(table))


def _review(table: Table, lessons: list[Examples]) -> None:
    for examples in lessons:
        _correct_in_steps(table, examples, table.spam + table.ham)
    for examples in lessons:
        _insist(table, examples, _SPAM_MARGIN)


def _correct_in_steps(table: Table, examples: Examples, seen: int) -> scoring.Floats:
    margins, first = [], 0
    while first < len(examples.spam):
        last = first + min(1 + (seen + first) // 64, _LARGEST_STEP)
        margins.append(_correct(table, examples.between(first, last)))
        first = last
    return np.concatenate(margins)


def _correct(table: Table, examples: Examples) -> scoring.Floats:
    """One step of gradient descent. Returns how far on its right side each message was before."""
    features, cells = examples.features, table.cells
    scales = scoring.row_scales(features)
    signs = np.where(examples.spam, np.float32(1), np.float32(-1)).repeat(BLOCKS)
    weights = features.slots * np.intp(COLUMNS) + WEIGHT
    margins = signs * scales * features.sums(cells.take(weights))
    errors = 1 / (1 + np.exp(np.minimum(margins, 30)))
    wrong = errors > _NEGLIGIBLE_ERROR
    if wrong.any():
        sizes = features.sizes
        weights = weights[wrong.repeat(sizes)]
        gradients = (signs * errors * scales)[wrong].repeat(sizes[wrong])
        squares = weights + (GRADIENTS - WEIGHT)
        np.add.at(cells, squares, gradients * gradients)
        np.add.at(cells, weights, _RATE * gradients / np.sqrt(cells.take(squares) + _EPSILON))
    return np.asarray(margins.reshape(-1, BLOCKS).sum(axis=1))


def _insist(table: Table, examples: Examples, spam_margin: float) -> None:
    """Move each message that is still short of its margin exactly there.

    The move falls on the message's rarest features, so it carries to copies and to little else.
    """
    for index in np.flatnonzero(_shortfalls(table, examples, spam_margin)).tolist():
        lesson = examples.between(index, index + 1)
        features = lesson.features
        rows = table.rows[features.slots]
        rarity = 1 / np.maximum(rows[:, SPAM] + rows[:, HAM], 1)
        factors = scoring.row_scales(features) * scoring.correction_weights(features)
        gain = features.sums(rarity) @ factors
        table.rows[features.slots, WEIGHT] += rarity * (
            _shortfalls(table, lesson, spam_margin)[0] / gain
        )


def _shortfalls(table: Table, examples: Examples, spam_margin: float) -> scoring.Floats:
    scores = scoring.scores(table, examples.features, None).log_odds
    short = np.where(
        examples.spam, np.maximum(spam_margin - scores, 0), np.minimum(_HAM_MARGIN - scores, 0)
    )
    return np.asarray(short, dtype=np.float32)
