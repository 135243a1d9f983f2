"""The one write, "give this message this label, or none", and taking such writes back."""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hamsift.ledger.database import Database

_AT_ONCE = 500  # identities in one query, well below SQLite's limit on parameters
_BULK = 200  # changes in one batch from which a full fit beats following them one by one
_GROWTH = 0.25  # and likewise for changes since the last fit, as a share of its lessons
# Sooner during a run of one label, which pulls the table its way.
_RUN, _ONE_SIDED_GROWTH = 24, 0.02


class Entry(NamedTuple):
    """A lesson to be written."""

    identity: bytes
    label: str | None
    extract: bytes = b""
    features: bytes = b""
    verdict: str | None = None


class _Said(NamedTuple):
    lesson: int
    label: str | None
    person: str


class Batch:
    """Lessons given together by one person. It is stored with its first new lesson."""

    def __init__(self, person: str, how: str) -> None:
        self.person, self.how = person, how
        self.id: int | None = None
        self.outcomes: Counter[str] = Counter()  # new, relabelled, known, forgotten, unknown


def record(database: Database, batch: Batch, entries: Sequence[Entry], version: int) -> None:
    """Write lessons in one transaction. Repeating one changes nothing.

    `version` is that of the entries' features.
    """
    outcomes = batch.outcomes.copy()
    with database.writing():
        standing = _standing(database, [entry.identity for entry in entries])
        [(lesson,)] = database.rows("SELECT COALESCE(MAX(id), 0) FROM lessons")
        # Features of mixed versions are marked as of none, so that they are all worked out again.
        database.rows(
            "UPDATE feature_version SET version = ? WHERE version != ?",
            (0 if lesson else version, version),
        )
        kept: list[tuple[int, Entry]] = []
        changes: list[tuple[bytes, _Said | None]] = []
        for entry in entries:
            agreed = _last_word(standing[entry.identity])
            label = agreed[0].label if agreed else None
            outcomes[_outcome(label, entry.label)] += 1
            # A second person's agreement is kept, so that it stands if the first is undone.
            repeated = label is None or any(said.person == batch.person for said in agreed)
            if label == entry.label and repeated:
                continue
            lesson += 1
            said = _Said(lesson, entry.label, batch.person)
            standing[entry.identity].append(said)
            kept.append((lesson, entry))
            if label != entry.label:
                changes.append((entry.identity, said))
        batch_id = _store(database, batch, kept) if kept else batch.id
        bulk = outcomes["new"] + outcomes["relabelled"] > _BULK
        # Counts can be taken back one by one, but a lesson's mark on the correction cannot.
        _append(database, changes, refit=bulk or outcomes["forgotten"] > 0)
    batch.id, batch.outcomes = batch_id, outcomes


def undo(database: Database, lessons: Sequence[tuple[int, bytes]]) -> None:
    """Strike out lessons, given with their identities. Each message gets its label back."""
    identities = list(dict.fromkeys(identity for _, identity in lessons))
    with database.writing():
        before = _standing(database, identities)
        now = time.time()
        database.each("UPDATE lessons SET undone = ? WHERE id = ?", [(now, n) for n, _ in lessons])
        after = _standing(database, identities)
        changes: list[tuple[bytes, _Said | None]] = []
        for identity in identities:
            in_force = _last_word(after[identity])[:1]
            if in_force != _last_word(before[identity])[:1]:
                changes.append((identity, in_force[0] if in_force else None))
        _append(database, changes, refit=True)


def request_fit(database: Database) -> None:
    """Have every table fitted anew to the labels as they are now."""
    database.rows(
        """UPDATE state SET fitted = position, fitted_lessons =
        (SELECT COUNT(*) FROM changes WHERE ended IS NULL AND label IS NOT NULL)"""
    )


def replace_features(database: Database, features: Sequence[tuple[int, bytes]]) -> None:
    with database.writing():
        database.each("INSERT OR REPLACE INTO features VALUES (?, ?)", features)


def set_feature_version(database: Database, version: int) -> None:
    database.rows("UPDATE feature_version SET version = ?", [version])


def _outcome(old: str | None, new: str | None) -> str:
    if new is None:
        return "unknown" if old is None else "forgotten"
    return "new" if old is None else "known" if old == new else "relabelled"


def _standing(database: Database, identities: list[bytes]) -> defaultdict[bytes, list[_Said]]:
    """For each message, the lessons about it that are not undone, oldest first."""
    standing = defaultdict(list)
    identities = list(set(identities))
    for start in range(0, len(identities), _AT_ONCE):
        some = identities[start : start + _AT_ONCE]
        for identity, *said in database.rows(
            f"""SELECT identity, lessons.id, label, person
            FROM lessons JOIN batches ON batches.id = batch
            WHERE undone IS NULL AND identity IN ({",".join("?" * len(some))})
            ORDER BY lessons.id""",
            some,
        ):
            standing[identity].append(_Said(*said))
    return standing


def _last_word(lessons: list[_Said]) -> list[_Said]:
    """The closing run of lessons that agree. The first of them is the one in force."""
    start = len(lessons)
    while start and lessons[start - 1].label == lessons[-1].label:
        start -= 1
    return lessons[start:]


def _store(database: Database, batch: Batch, lessons: list[tuple[int, Entry]]) -> int:
    batch_id = batch.id
    if batch_id is None:
        [(batch_id,)] = database.rows("SELECT COALESCE(MAX(id), 0) + 1 FROM batches")
        values = (batch_id, time.time(), batch.person, batch.how)
        database.rows("INSERT INTO batches VALUES (?, ?, ?, ?)", values)
    database.each(
        "INSERT INTO lessons VALUES (?, ?, ?, ?, ?, NULL)",
        [(lesson, batch_id, e.identity, e.label, e.verdict) for lesson, e in lessons],
    )
    labelled = [(lesson, entry) for lesson, entry in lessons if entry.label]
    database.each("INSERT INTO extracts VALUES (?, ?)", [(n, e.extract) for n, e in labelled])
    database.each("INSERT INTO features VALUES (?, ?)", [(n, e.features) for n, e in labelled])
    return int(batch_id)


def _append(database: Database, changes: list[tuple[bytes, _Said | None]], refit: bool) -> None:
    if not changes:
        return
    [(last, fitted, lessons)] = database.rows("SELECT position, fitted, fitted_lessons FROM state")
    stamp = time.time_ns()
    rows = [
        (position, stamp, identity, said and said.lesson, said and said.label)
        for position, (identity, said) in enumerate(changes, last + 1)
    ]
    database.each("INSERT INTO changes VALUES (?, ?, ?, ?, ?, NULL)", rows)
    database.each(
        "UPDATE changes SET ended = ?1 WHERE identity = ?2 AND ended IS NULL AND position < ?1",
        [(row[0], row[2]) for row in rows],
    )
    database.rows("UPDATE state SET position = ?, stamp = ?", (last + len(rows), stamp))
    growth = (last + len(rows) - fitted) / max(lessons, 1)
    if refit or growth > _GROWTH or (growth > _ONE_SIDED_GROWTH and _is_one_sided(database)):
        request_fit(database)


def _is_one_sided(database: Database) -> bool:
    query = f"SELECT label FROM changes ORDER BY position DESC LIMIT {_RUN}"
    return len(set(database.rows(query))) == 1
