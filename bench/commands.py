"""Each command and the Python API, on one message, a usual load and ten times that."""

import argparse
import subprocess
from functools import partial
from itertools import count, islice
from pathlib import Path

from fixtures import new_home, read_corpus, renamed, seconds, servers

from hamsift import Filter

SIZES = (1, 3_000, 30_000)
EXPLAINED_SHARE = 10


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", help="a folder with an index")
    corpus = [(raw, label) for _, raw, label in read_corpus(parser.parse_args().corpus)]
    columns = []
    for size in SIZES:
        copies = ((renamed(raw, copy), label) for copy in count(1) for raw, label in corpus)
        with new_home(on_postgres=False) as home:
            with Filter(home) as spam_filter:
                spam_filter.learn_many(corpus[::3])
            columns.append(measure(home, list(islice(copies, size))))
    print(f"| Seconds | {' | '.join(f'{size:,}' for size in SIZES)} |\n|---|---|---|---|")
    for job in columns[-1]:
        print(f"| {job} | {' | '.join(f'{c[job]:.3f}' if job in c else '' for c in columns)} |")


def measure(home: Path, mail: list[tuple[bytes, str]]) -> dict[str, float]:
    """The home has a third of the corpus before, and the commands go in this order."""
    inbox, index, backup = (home.with_name(name) for name in ("Maildir", "index", "backup"))
    for name in ("cur", "new", "tmp"):
        (inbox / name).mkdir(parents=True)
    for number, (raw, _) in enumerate(mail):
        (inbox / "new" / str(number)).write_bytes(raw)
    index.write_text("".join(f"{to} {inbox}/new/{n}\n" for n, (_, to) in enumerate(mail)))
    commands = {
        "check": ["check", inbox],
        "learn": ["learn", "--index", index],
        "status": ["status"],
        "doctor": ["doctor"],
        "lessons": ["lessons", "--limit", 0],
        "verify": ["verify"],
        "rebuild": ["rebuild"],
        "backup": ["backup", backup],
        "undo": ["undo"],
        "restore": ["restore", backup],
        "forget": ["forget", inbox],
        **({"evaluate": ["evaluate", index]} if len(mail) > 1 else {}),
        "sort": ["sort", inbox],
    }
    subprocess.run(["sync"], check=True)
    took = {f"`{job}`": seconds(partial(run, home, words)) for job, words in commands.items()}
    raws, few = [raw for raw, _ in mail], mail[::EXPLAINED_SHARE]
    with Filter(home) as spam_filter:
        spam_filter.check_many(raws[:100])
        for job, work in {
            "`check_many`": lambda: spam_filter.check_many(raws),
            "`check`, each": lambda: list(map(spam_filter.check, raws)),
            "`explain`, every tenth": lambda: [spam_filter.explain(raw) for raw, _ in few],
            "`learn`, every tenth": lambda: [spam_filter.learn(*one) for one in few],
            "`learn_many`": lambda: spam_filter.learn_many(mail),
        }.items():
            took[f"Python {job}"] = seconds(work)
    return took


def run(home: Path, words: list[object]) -> None:
    command = [servers.PROGRAM, *map(str, words), "--home", str(home), "--json"]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)


if __name__ == "__main__":
    main()
