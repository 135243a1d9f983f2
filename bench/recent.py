"""Count the recent wanted mail that is junked by a filter that has learned none of its kind."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from hamsift import Settings, parallel
from hamsift.evaluate import corpus, protocols, study, trial
from hamsift.evaluate.corpus import Sample
from hamsift.evaluate.protocols import Split

STRANGERS = ("shipping-notices", "maintenance-notices", "french-promos", "bounces")
NEEDED = ("modern", "spamassassin", *STRANGERS)


def load(folder: Path) -> list[Sample]:
    """Read one corpus, and give each message the corpus's name as its folder."""
    samples = corpus.load(corpus.mailbags_of(str(folder)), workers=0)
    return [sample._replace(folder=folder.name) for sample in samples]


def strangers_table(folder: Path) -> Iterator[str]:
    """Yield a row for each body of lessons, with the strangers' messages junked in each set."""
    sets = {name: load(folder / name) for name in STRANGERS}
    strangers = [sample for samples in sets.values() for sample in samples]
    old = load(folder / "spamassassin")[:3_300]
    lessons = {
        "All of modern": load(folder / "modern"),
        "100 ham + 300 spam of spamassassin": protocols.latest(old, ham=100, spam=300),
    }

    def row(name: str) -> str:
        settings = study.fair_settings([*lessons[name], *strangers], Settings())
        judged = trial.verdicts([Split(lessons[name], strangers)], settings)
        junked = [answer.sample.folder for answer in judged if answer.junked]
        cells = [len(junked), *map(junked.count, STRANGERS)]
        return "| " + " | ".join([name, *map(str, cells)]) + " |"

    heads = [f"{name} ({len(samples)})" for name, samples in sets.items()]
    yield "| " + " | ".join(["Learned", f"Junked of {len(strangers)}", *heads]) + " |"
    yield "|---" * (2 + len(heads)) + "|"
    yield from parallel.spread(row, lessons)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"holds {', '.join(NEEDED)}, each with an index")
    folder = parser.parse_args().folder
    if missing := [name for name in NEEDED if not (folder / name / "index").is_file()]:
        parser.error(f"{folder} has no index for {', '.join(missing)}")

    print("\n## Strangers\n")
    for line in strangers_table(folder):
        print(line, flush=True)


if __name__ == "__main__":
    main()
