"""The log-odds that a message is spam, as a sum over its features."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hamsift.model.features import Features
from hamsift.model.places import BLOCKS, CHARACTERS, TEXT
from hamsift.model.starter import STEPS
from hamsift.model.table import HAM, SPAM, WEIGHT, Table

Floats = NDArray[np.float32]

_PRIOR_STRENGTH = 0.01  # in messages: how firmly an unseen feature is held to be neutral
_TELLING = 3.5  # the log-odds, about 97%, from which a feature counts as evidence
_FEW_CLUES = 5  # keeps the mean of a handful of telling features modest
_FEW_FEATURES = 20
# For text, headers and characters. They bring the sum onto the scale of true log-odds.
_EVIDENCE_WEIGHTS = np.array([0.145, 0.28, 0.09], dtype=np.float32)
_CORRECTION_WEIGHTS = np.array([0.48, 0.48, 0.29], dtype=np.float32)
_STARTER_WEIGHT = 0.34
_STARTER_HALF_LIFE = 5_000  # in lessons of the rarer label


class Term(NamedTuple):
    """One addend of the score: each feature's value, times a factor for its row."""

    values: Floats
    factors: Floats


def evidence(spam: Floats, ham: Floats, all_spam: int, all_ham: int) -> Floats:
    """Naive Bayes: ln(f / (1 - f)), where f is a feature's smoothed probability of spam.

    >>> spam, ham = np.float32([8, 0, 0]), np.float32([2, 0, 1])
    >>> [round(odds, 1) for odds in evidence(spam, ham, all_spam=10, all_ham=10).tolist()]
    [1.4, 0.0, -5.3]
    """
    seen = spam + ham
    in_spam, in_ham = spam * np.float32(1 / all_spam), ham * np.float32(1 / all_ham)
    # f = (strength / 2 + seen * p) / (strength + seen), with p = in_spam / (in_spam + in_ham)
    prior = in_spam + in_ham
    prior *= np.float32(_PRIOR_STRENGTH / 2)
    prior += np.float32(1e-20)
    for share in (in_spam, in_ham):
        share *= seen
        share += prior
    in_spam /= in_ham
    np.log(in_spam, out=in_spam)
    return in_spam


def row_scales(features: Features) -> Floats:
    """The value of a present feature in each row, so that long and short rows weigh alike."""
    return (3 * (features.sizes + _FEW_FEATURES)).astype(np.float32) ** np.float32(-0.5)


def correction_weights(features: Features) -> Floats:
    return np.tile(_CORRECTION_WEIGHTS, features.messages)


class Terms(NamedTuple):
    correction: Term
    evidence: Term | None  # once there are lessons of both labels
    starter: Term | None


class Scores(NamedTuple):
    """For each message."""

    log_odds: Floats
    content_evidence: Floats  # the part of it that is Naive Bayes on text and characters


def terms(table: Table, features: Features, starter: NDArray[np.int8] | None) -> Terms:
    rows = table.look_up(features.slots)
    scales = row_scales(features)
    found = Terms(Term(rows[:, WEIGHT], scales * correction_weights(features)), None, None)
    if table.spam and table.ham:
        odds = evidence(rows[:, SPAM].copy(), rows[:, HAM].copy(), table.spam, table.ham)
        telling = (np.abs(odds) > _TELLING).astype(np.float32)
        odds *= telling
        factors = np.tile(_EVIDENCE_WEIGHTS, features.messages) / (
            features.sums(telling) + _FEW_CLUES
        )
        found = found._replace(evidence=Term(odds, factors))
    if starter is not None:
        factors = np.zeros_like(scales)
        factors[TEXT::BLOCKS] = (
            scales[TEXT::BLOCKS] * starter_share(table) * _STARTER_WEIGHT / STEPS
        )
        # Other blocks all look up slot 0, which spares the processor's cache.
        slots = features.slots * (factors > 0).repeat(features.sizes)
        found = found._replace(starter=Term(starter.take(slots).astype(np.float32), factors))
    return found


def starter_share(table: Table) -> float:
    """How much of its full weight the starter still has."""
    return _STARTER_HALF_LIFE / (_STARTER_HALF_LIFE + min(table.spam, table.ham))


def scores(table: Table, features: Features, starter: NDArray[np.int8] | None) -> Scores:
    addends = np.zeros((len(Terms._fields), features.messages, BLOCKS), dtype=np.float32)
    for addend, term in zip(addends, terms(table, features, starter), strict=True):
        if term:
            addend[:] = (features.sums(term.values) * term.factors).reshape(-1, BLOCKS)
    return Scores(addends.sum(axis=0).sum(axis=1), addends[1, :, TEXT] + addends[1, :, CHARACTERS])


def contributions(table: Table, features: Features, starter: NDArray[np.int8] | None) -> Floats:
    """What each feature adds to its message's log-odds."""
    shares = np.zeros(len(features.slots), dtype=np.float32)
    for term in filter(None, terms(table, features, starter)):
        shares += term.values * term.factors.repeat(features.sizes)
    return shares
