"""A split run through a real filter that lives in memory."""

from collections.abc import Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

from hamsift.evaluate.corpus import Sample
from hamsift.evaluate.protocols import Split, play
from hamsift.filter import Filter
from hamsift.model import features
from hamsift.model.judge import Judge, Verdict
from hamsift.settings import Settings


class Judged(NamedTuple):
    sample: Sample
    verdict: Verdict

    @property
    def junked(self) -> bool:
        return self.verdict.verdict == "spam"


def trial(split: Split, settings: Settings) -> Iterator[tuple[list[Judged], Judge]]:
    """Yield the verdicts in groups, each with a judge that knows what was known when it was judged.

    That judge is good until the next group is asked for.
    """
    with Filter.in_memory(settings) as spam_filter:

        def learn(samples: Sequence[Sample]) -> None:
            spam_filter.record([sample.entry for sample in samples], "evaluate", "evaluate")

        def judge(samples: Sequence[Sample]) -> list[Judged]:
            batch = features.unpack([sample.entry.features for sample in samples])
            return list(map(Judged, samples, spam_filter.judge().decide(batch, repeat(()))))

        for judged in play(split, learn, judge):
            yield judged, spam_filter.judge()


def verdicts(splits: Sequence[Split], settings: Settings) -> list[Judged]:
    return [one for split in splits for judged, _ in trial(split, settings) for one in judged]
