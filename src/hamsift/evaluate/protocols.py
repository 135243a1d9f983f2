"""Which messages are learned and which are judged."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from hamsift.evaluate.corpus import Sample

FOLDS = 5
FEW = 25
HELD_OUT = 0.25

DESCRIPTIONS = {
    "folds": "Five times over, it learned four fifths of the mail and judged the other fifth.",
    "future": "It learned the older half of the mail and judged the newer half, with no feedback.",
    "few": f"Five times over, it learned only {FEW} spam and {FEW} ham and judged a fifth.",
    "stream": "It judged each message in order of arrival, and only then learned its label.",
    "holdout": "It learned a random part of the mail and judged the rest.",
}


class Split(NamedTuple):
    learn: list[Sample]
    judge: list[Sample]
    feedback: bool = False  # each message is learned as soon as it has been judged


def splits(
    protocol: str, samples: Sequence[Sample], held_out: float = HELD_OUT, seed: int = 0
) -> list[Split]:
    if protocol == "stream":
        return [Split([], list(samples), feedback=True)]
    if protocol == "future":
        older = list(samples[: len(samples) // 2])
        learned = {sample.entry.identity for sample in older}
        return [Split(older, [s for s in samples[len(older) :] if s.entry.identity not in learned])]
    if protocol == "holdout":
        return [_holdout(samples, held_out, seed)]
    folds = [_parted(samples, {s.key for s in samples if s.key % FOLDS == k}) for k in range(FOLDS)]
    if protocol == "few":
        return [Split(_few(fold.learn, k), fold.judge) for k, fold in enumerate(folds)]
    return folds


def _parted(samples: Sequence[Sample], judged: set[int]) -> Split:
    return Split(
        [s for s in samples if s.key not in judged], [s for s in samples if s.key in judged]
    )


def _few(samples: list[Sample], k: int) -> list[Sample]:
    chosen = sorted(samples, key=lambda sample: sample.key)[k::FOLDS]
    return [s for s in chosen if s.spam][:FEW] + [s for s in chosen if not s.spam][:FEW]


def _holdout(samples: Sequence[Sample], share: float, seed: int) -> Split:
    """The same share of each label, so that a rare one is on both sides."""
    generator = random.Random(seed)
    judged: set[int] = set()
    for spam in (True, False):
        keys = sorted({sample.key for sample in samples if sample.spam == spam})
        judged.update(generator.sample(keys, min(len(keys), max(1, round(share * len(keys))))))
    return _parted(samples, judged)
