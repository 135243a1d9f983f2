"""Build src/hamsift/model/starter.bin from the SpamAssassin public corpus.

Usage: python scripts/build_starter.py CORPUS

CORPUS holds the folders spam, spam_2, easy_ham, easy_ham_2 and hard_ham. Run this again whenever
the features of text change. Only subject and body are learned, since headers are particular to a
site, and only the numbers of hashed slots are kept.
"""

import argparse
from pathlib import Path

import numpy as np

from hamsift.batches import batches
from hamsift.evaluate.corpus import SPAMASSASSIN_FOLDERS
from hamsift.mail.extract import extract
from hamsift.mail.identity import identify
from hamsift.mail.message import Message, read
from hamsift.mail.sources import Mailbag
from hamsift.model import starter, training
from hamsift.model.features import SLOTS, featurize
from hamsift.model.places import BLOCKS, TEXT
from hamsift.model.table import HAM, SPAM, WEIGHT

FEWEST_MESSAGES = 3  # a rarer term says more about one message than about spam


def read_corpus(corpus: Path) -> dict[bytes, tuple[Message, bool]]:
    lessons = {}
    for label, folders in SPAMASSASSIN_FOLDERS.items():
        for _, mail in Mailbag([corpus / folder for folder in folders], label):
            taken = extract(mail.raw)
            message = read(taken)._replace(head="", links=[])
            lessons[identify(mail.raw, taken)] = (message, label == "spam")
    return lessons


def main() -> None:
    parser = argparse.ArgumentParser(description="Build the starter model.")
    parser.add_argument("corpus", type=Path)
    corpus = read_corpus(parser.parse_args().corpus)
    lessons = [
        training.Examples(featurize([m for m, _ in batch]), np.array([spam for _, spam in batch]))
        for batch in batches((corpus[identity] for identity in sorted(corpus)), lambda _: 0)
    ]
    rows = training.fit(lessons).rows

    of_text = np.zeros(SLOTS, dtype=np.bool_)
    for features, _ in lessons:
        blocks = np.arange(len(features.sizes)) % BLOCKS
        of_text[features.slots[(blocks == TEXT).repeat(features.sizes)]] = True
    kept = of_text & (rows[:, SPAM] + rows[:, HAM] >= FEWEST_MESSAGES)
    weights = np.rint(rows[:, WEIGHT] * kept * starter.STEPS).clip(-127, 127).astype(np.int8)
    size = Path(starter.PATH).write_bytes(starter.pack(weights, corpus))
    print(f"{np.count_nonzero(weights):,} weights, {size:,} bytes")


if __name__ == "__main__":
    main()
