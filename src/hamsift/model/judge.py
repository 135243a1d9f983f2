"""From a score to a verdict and its reasons."""

import math
from collections.abc import Iterable
from itertools import repeat
from typing import Literal, NamedTuple

import numpy as np

from hamsift.mail.extract import Extract
from hamsift.mail.message import Message, read
from hamsift.model import caution, scoring, starter
from hamsift.model.features import Features, featurize, name_features
from hamsift.model.rules import TEAM, Rulebook
from hamsift.model.table import HAM, SPAM, Table
from hamsift.text.fold import fold

NOT_MAIL = "it has no mail headers"


class Verdict(NamedTuple):
    verdict: Literal["spam", "unsure", "ham"]
    probability: float
    log_odds: float
    cut: float  # the log-odds from which this message counts as spam
    notes: tuple[str, ...]  # what kept the message from being read whole
    reason: str = ""  # what overruled the score, if anything did


class Clue(NamedTuple):
    term: str
    spam: int  # lessons of each label that hold the term
    ham: int
    contribution: float


class Explanation(NamedTuple):
    """The clues' contributions and the remainder add up to the verdict's log-odds."""

    verdict: Verdict
    clues: list[Clue]
    remainder: float
    text: str
    signs: list[str]
    attachments: list[str]


class Judge:
    """Judges by one table. It needs no ledger, so worker processes can share it."""

    def __init__(
        self, table: Table, rulebook: Rulebook, use_starter: bool, spam_cut: float, ham_cut: float
    ) -> None:
        self.table, self._rulebook = table, rulebook
        self._starter = starter.load() if use_starter else None
        self._spam_cut, self._ham_cut = log_odds_of(spam_cut), log_odds_of(ham_cut)

    @property
    def ready(self) -> bool:
        return caution.is_ready(self.table)

    def verdicts(
        self, messages: list[Message], persons: Iterable[str] | None = None
    ) -> list[Verdict]:
        """`persons` names each message's recipient, where their own rules and taste count."""
        notes = [tuple(m.limits) if m.head else (*m.limits, NOT_MAIL) for m in messages]
        verdicts = self.decide(featurize(messages), notes)
        rulings = map(self._rulebook.ruling, messages, persons or repeat(TEAM))
        return [
            verdict._replace(verdict=ruling[0], reason=ruling[1]) if ruling else verdict
            for verdict, ruling in zip(verdicts, rulings, strict=True)
        ]

    def decide(self, features: Features, notes: Iterable[tuple[str, ...]]) -> list[Verdict]:
        found = scoring.scores(self.table, features, self._starter)
        scores = found.log_odds.astype(np.float64)
        cuts = self._spam_cut + caution.raises(self.table, features, found.content_evidence)
        spam = scores >= cuts
        if not self.ready:
            spam &= caution.copies_of_spam(self.table, features)
        names = np.where(spam, "spam", np.where(scores >= self._ham_cut, "unsure", "ham"))
        probabilities = 1 / (1 + np.exp(-scores.clip(-700, 700)))
        columns = (column.tolist() for column in (names, probabilities, scores, cuts))
        return list(map(Verdict, *columns, notes))

    def explain(self, extract: Extract, most: int, person: str = TEAM) -> Explanation:
        message, shown = read(extract), read(extract, whole=True)
        features = featurize([message])
        shares = scoring.contributions(self.table, features, self._starter)
        rows = self.table.look_up(features.slots)
        top = np.argsort(-np.abs(shares), kind="stable")[: min(most, np.count_nonzero(shares))]
        clues = [
            Clue(name, int(rows[index, SPAM]), int(rows[index, HAM]), float(shares[index]))
            for index, name in zip(top.tolist(), name_features(message, top), strict=True)
        ]
        verdict = self.verdicts([message], [person])[0]
        remainder = verdict.log_odds - math.fsum(clue.contribution for clue in clues)
        text, disguises = fold("\n".join([shown.subject, *shown.texts]).replace("\r", ""))
        signs = [*disguises, *(["hidden text"] if shown.hidden else [])]
        attachments = [part.filename for part in message.parts if part.filename]
        return Explanation(verdict, clues, remainder, text, signs, attachments)


def log_odds_of(probability: float) -> float:
    return math.log(probability / (1 - probability))
