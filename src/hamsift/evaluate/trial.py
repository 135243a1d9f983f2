"""A split run through a real filter that lives in memory."""

from collections.abc import Callable, Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

from hamsift.batches import chunks
from hamsift.evaluate.corpus import Sample
from hamsift.evaluate.protocols import Split
from hamsift.filter import Filter
from hamsift.model import features
from hamsift.model.judge import Judge, Verdict
from hamsift.settings import Settings


class Judged(NamedTuple):
    sample: Sample
    verdict: Verdict


def trial(
    split: Split, settings: Settings, teach_if: Callable[[Judged], bool] = lambda _: True
) -> Iterator[tuple[list[Judged], Judge]]:
    """The verdicts in groups, each with the judge that gave it, good until the next is asked for.

    Where the split has feedback, only the messages that pass `teach_if` are learned.
    """
    with Filter.in_memory(settings) as spam_filter:
        _learn(spam_filter, split.learn)
        groups = ([s] for s in split.judge) if split.feedback else chunks(split.judge)
        for group in groups:
            judge = spam_filter.judge()
            found = judge.decide(features.unpack([s.entry.features for s in group]), repeat(()))
            judged = list(map(Judged, group, found))
            yield judged, judge
            if split.feedback and teach_if(judged[0]):
                _learn(spam_filter, group)


def verdicts(splits: Sequence[Split], settings: Settings) -> list[Judged]:
    return [one for split in splits for judged, _ in trial(split, settings) for one in judged]


def _learn(spam_filter: Filter, samples: Sequence[Sample]) -> None:
    spam_filter.record([sample.entry for sample in samples], "evaluate", "evaluate")
