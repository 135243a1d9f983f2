"""The figures by which a classifier is judged, for any number of classes."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn import metrics

_Z = 1.959964  # for 95% intervals
_BINS = 10


class Rate(NamedTuple):
    """A share, with its 95% Wilson interval."""

    hits: int
    total: int
    rate: float
    low: float
    high: float


class Scores(NamedTuple):
    precision: float
    recall: float
    f_beta: float
    support: int


class ClassFigures(NamedTuple):
    classes: dict[str, Scores]
    macro: Scores
    micro: Scores
    beta: float
    accuracy: Rate


class Bin(NamedTuple):
    predicted: float
    observed: Rate


class Calibration(NamedTuple):
    error: float  # the mean gap between predicted and observed, over ten equal bins
    bins: list[Bin]


def rate(hits: int, total: int) -> Rate:
    """
    >>> [round(x, 4) for x in rate(0, 1000)[2:]]
    [0.0, 0.0, 0.0038]
    """
    if not total:
        return Rate(0, 0, 0.0, 0.0, 1.0)
    centre = (hits + _Z**2 / 2) / (total + _Z**2)
    spread = _Z * math.sqrt(hits * (total - hits) / total + _Z**2 / 4) / (total + _Z**2)
    low, high = centre - spread if hits else 0.0, centre + spread if hits < total else 1.0
    return Rate(hits, total, hits / total, low, high)


def confusion(
    truth: Sequence[object], given: Sequence[object], rows: Sequence[str], columns: Sequence[str]
) -> dict[str, dict[str, int]]:
    """For each true class, how often each answer was given."""
    pairs = Counter(zip(truth, given, strict=True))
    return {row: {column: pairs[row, column] for column in columns} for row in rows}


def class_figures(
    truth: NDArray[np.bool_], given: NDArray[np.bool_], classes: Sequence[str], beta: float = 1.0
) -> ClassFigures:
    """From tables of rows by classes. A class that is neither true nor given is left out."""
    present = np.flatnonzero((truth | given).any(axis=0))
    # With a spare column, since scikit-learn takes a single one for something else.
    padded = [np.pad(table, ((0, 0), (0, 1))) for table in (truth, given)]

    def scores(average: str | None) -> list[Scores]:
        *shares, support = metrics.precision_recall_fscore_support(
            *padded, beta=beta, labels=present, average=average, zero_division=0
        )
        columns = [np.atleast_1d(column).tolist() for column in shares]
        return list(map(Scores, *columns, [int(truth.sum())] if average else map(int, support)))

    by_class = {classes[n]: one for n, one in zip(map(int, present), scores(None), strict=True)}
    accuracy = rate(int((truth == given).all(axis=1).sum()), len(truth))
    return ClassFigures(by_class, scores("macro")[0], scores("micro")[0], beta, accuracy)


def calibration(outcomes: ArrayLike, probabilities: ArrayLike) -> Calibration:
    """Whether what is given 80% happens 80% of the time."""
    happened, predicted = np.asarray(outcomes, dtype=bool), np.asarray(probabilities, dtype=float)
    places = np.minimum((predicted * _BINS).astype(int), _BINS - 1)
    bins = [
        Bin(float(predicted[inside].mean()), rate(int(happened[inside].sum()), int(inside.sum())))
        for inside in (places == place for place in np.unique(places))
    ]
    gaps = sum(abs(one.predicted - one.observed.rate) * one.observed.total for one in bins)
    return Calibration(gaps / max(len(predicted), 1), bins)


def one_minus_auc(outcomes: ArrayLike, scores: ArrayLike) -> float:
    """The chance that a negative is scored above a positive."""
    return 1 - float(metrics.roc_auc_score(outcomes, scores))


def cut_for(negatives: ArrayLike, false_positive_rate: float) -> float:
    """The lowest score that at most this share of the negatives exceed."""
    ordered = np.sort(np.asarray(negatives, dtype=float))
    return float(ordered[-1 - int(len(ordered) * false_positive_rate)])
