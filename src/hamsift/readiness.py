"""How far a filter's verdicts can be trusted, in plain words."""

from typing import Literal, NamedTuple

from hamsift.model.caution import ENOUGH_LESSONS

WELL_TRAINED = 200  # lessons of each label


class Readiness(NamedTuple):
    level: Literal["untrained", "too few lessons", "learning", "ready"]
    advice: str


def readiness(spam: int, ham: int, starter: bool, wary: bool = False) -> Readiness:
    enough = ENOUGH_LESSONS if min(spam, ham) < ENOUGH_LESSONS else WELL_TRAINED
    counts = {"spam": spam, "ham": ham}
    wanted = " and ".join(f"{enough - n} more {label}" for label, n in counts.items() if n < enough)
    if not spam and not ham:
        source = "Scores come from the starter model alone" if starter else "Nothing is learned yet"
        return Readiness(
            "untrained", f"{source}, so no mail is junked. Teach it {wanted} to begin."
        )
    if enough == ENOUGH_LESSONS:
        advice = f"Only copies of the spam it was taught are junked until it has {wanted}."
        return Readiness("too few lessons", advice)
    if wary:
        advice = (
            "It was taught mostly spam, so it junks only the like of that. Teach it recent ham."
        )
        return Readiness("learning", advice)
    if wanted:
        return Readiness(
            "learning", f"It still makes mistakes, so look through Junk. Teach it {wanted}."
        )
    return Readiness("ready", "Keep teaching it the messages that it gets wrong.")
