"""How far the cut is raised when the lessons give a one-sided picture of the mail.

A filter that is shown much spam and little ham comes to take anything unfamiliar for spam. So does
one that is only ever told of the spam it missed. Both then junk only what is like known spam.
"""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from hamsift.model.features import Features
from hamsift.model.places import BLOCKS, TEXT
from hamsift.model.scoring import Floats
from hamsift.model.table import SPAM, Table

ENOUGH_LESSONS = 20  # of each label, before anything but a copy of known spam is junked
RECENT_LESSONS = 100

_LEAN, _LEAST_LEAN, _MOST_LEAN = 1.6, -0.8, 1.1  # in log-odds, for each e-fold of spam over ham
_REASSURANCE = 0.75  # what is left of a run of misses after a lesson that confirms a verdict
_MANY_MISSES, _SOME_SPAM = 10, 150
_SOME_HAM, _AMPLE_HAM, _THIN_HAM = 100, 10_000, 1_000
_LOPSIDED = 2.0
_YOUNG_RAISE, _THIN_RELIEF = 2.8, -1.2
_WEAK_RAISE, _FIRM_EVIDENCE = 2.0, 0.7
_NOVEL_RAISE, _HALF_KNOWN, _NEAR_COPY = 3.0, 0.5, 0.3
_NEGLIGIBLE = 0.01
_WARY_RAISE, _STRANGENESS_RAISE, _FAMILIAR = 4.0, 50.0, 0.9


def is_ready(table: Table) -> bool:
    return min(table.spam, table.ham) >= ENOUGH_LESSONS


def should_catch_spam(table: Table) -> bool:
    """Whether a miss says anything. While spam is still being taught, most of it is missed."""
    return is_ready(table) and table.spam >= min(table.ham, _SOME_SPAM)


def misses(recent: Iterable[tuple[str, str | None]]) -> float:
    """The present run of missed spam, from each lesson's label and verdict, newest first.

    >>> misses([("spam", "unsure"), ("ham", "ham"), ("spam", "ham")])
    1.75
    """
    run, weight = 0.0, 1.0
    for label, verdict in recent:
        if label == "spam" and verdict in ("ham", "unsure"):
            run += weight
        elif (label == "ham") != (verdict == "spam"):
            weight *= _REASSURANCE
    return run


def wariness(table: Table) -> float:
    """From 0, for lessons that are a fair sample of the mail, to 1."""
    from_misses = _rising(table.misses / _MANY_MISSES) / (1 + table.ham / _AMPLE_HAM)
    excess = max(_imbalance(table) - math.log(2), 0)
    from_counts = _rising(excess / _LOPSIDED) * _thinness(table)
    return max(from_misses, from_counts)


def raises(table: Table, features: Features, content_evidence: Floats) -> NDArray[np.float64]:
    """What is added to the cut, for each message."""
    lean = min(max(_LEAN * _imbalance(table), _LEAST_LEAN), _MOST_LEAN)
    thin, wary = _thinness(table) ** 2, wariness(table)
    if not is_ready(table) or max(thin, wary) < _NEGLIGIBLE:
        return np.full(features.messages, lean)
    seen = _seen_in_spam(table, features)
    # Little ham shows little of the wanted mail, so the lessons must speak against the text itself.
    # The more of it there is, the larger the scores grow, well before the mail is known.
    young = max(_YOUNG_RAISE * _rising(table.ham / _SOME_HAM) - max(lean, 0), 0) + _THIN_RELIEF
    doubt = _WEAK_RAISE * np.maximum(_FIRM_EVIDENCE - content_evidence, 0)
    doubt += _NOVEL_RAISE * np.maximum(_HALF_KNOWN - seen[:, TEXT], 0)
    unlike_a_copy = ((1 - seen[:, TEXT]) / _NEAR_COPY).clip(0, 1) ** 2
    added = thin * (young + doubt) * unlike_a_copy
    added += wary * (_WARY_RAISE + _STRANGENESS_RAISE * np.maximum(_FAMILIAR - seen[:, TEXT], 0))
    return np.asarray(
        lean + np.where(_are_copies(table, seen), np.minimum(added, 0), added), dtype=np.float64
    )


def copies_of_spam(table: Table, features: Features) -> NDArray[np.bool_]:
    """Which messages are, in every block, nearly all made of what spam lessons hold."""
    return _are_copies(table, _seen_in_spam(table, features))


def _are_copies(table: Table, seen: NDArray[np.floating]) -> NDArray[np.bool_]:
    # The more spam is known, the more of any message it covers by chance.
    return np.asarray((seen >= 1 - 0.3 / (1 + table.spam / 200)).all(axis=1))


def _seen_in_spam(table: Table, features: Features) -> NDArray[np.floating]:
    seen = table.look_up(features.slots)[:, SPAM] > 0
    return (features.sums(seen.astype(np.float32)) / features.sizes).reshape(-1, BLOCKS)


def _imbalance(table: Table) -> float:
    return math.log((table.spam + 1) / (table.ham + 1))


def _thinness(table: Table) -> float:
    return 1 - _rising(table.ham / _THIN_HAM)


def _rising(x: float) -> float:
    """0 at first, a half at 1, and then on toward 1."""
    return x * x / (1 + x * x)
