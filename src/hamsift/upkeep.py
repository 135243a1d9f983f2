"""Looking after a home: its status, verifying it, and backing it up."""

import os
import time
from contextlib import closing, suppress
from typing import NamedTuple

import numpy as np

from hamsift import follower, intake
from hamsift.drafts import replacing
from hamsift.errors import DamageError, InputError
from hamsift.filter import Filter
from hamsift.home import Home
from hamsift.ledger import database as ledger
from hamsift.ledger import lessons, moves, reading
from hamsift.model import caution, scoring
from hamsift.readiness import Readiness, readiness


class Status(NamedTuple):
    spam: int
    ham: int
    readiness: Readiness
    starter_share: float
    last_lesson: float | None


def status(spam_filter: Filter) -> Status:
    with spam_filter.lock:
        table, database = spam_filter.judge().table, spam_filter.database()
        counts = reading.counts(database, reading.head(database)[0]) if database else {}
        last_lesson = lessons.last_time(database) if database else None
    spam, ham, starter = counts.get("spam", 0), counts.get("ham", 0), spam_filter.settings.starter
    share = scoring.starter_share(table) * starter
    return Status(
        spam, ham, readiness(spam, ham, starter, caution.wariness(table) > 0.3), share, last_lesson
    )


def verify(spam_filter: Filter) -> list[str]:
    """Check the ledger's file and every lesson, and compare the table with one built anew."""
    with spam_filter.lock:
        database = spam_filter.database()
        if database is None:
            return []
        if damage := database.damage():
            return [f"the ledger is damaged ({damage[0]}): `hamsift restore` brings back a backup"]
        used = spam_filter.judge().table
        found = intake.outdated_features(
            database, spam_filter.progress, spam_filter.settings.workers
        )
        if outdated := sum(map(len, found)):
            return [f"{outdated} lessons have wrong features: `hamsift rebuild` mends them"]
        built = follower.fit(database, used.mark, spam_filter.progress)
        follower.step(database, built, used.mark)
    # In pieces, to spare memory; with a tolerance, since processors round differently.
    pieces = zip(np.split(used.rows, 64), np.split(built.rows, 64), strict=True)
    same = all(np.allclose(ours, theirs, rtol=1e-3, atol=1e-3) for ours, theirs in pieces)
    if not same or (used.spam, used.ham) != (built.spam, built.ham):
        return ["the table differs from the ledger: `hamsift rebuild` mends it"]
    return []


def backup(spam_filter: Filter, path: str) -> None:
    """Write the whole ledger, as of one moment, to a new file."""
    with spam_filter.lock:
        database = spam_filter.database()
        if database is None:
            raise InputError("there is nothing to back up: no lesson has been learned in this home")
        _copy(database, path)


def restore(home: Home, path: str) -> str | None:
    """Put a backup in the ledger's place. Returns where the ledger that was there has gone."""
    if not os.path.isfile(path):
        raise InputError(f"cannot read {path}: there is no such file")
    if os.path.exists(home.ledger) and os.path.samefile(path, home.ledger):
        raise InputError(f"{path} is this home's own ledger, not a backup")
    try:
        source = ledger.Database(path, frozen=True)
    except DamageError as error:
        raise InputError(
            f"{path} is damaged or is no hamsift backup; nothing was changed"
        ) from error
    with closing(source):
        if damage := source.damage():
            raise InputError(f"{path} is damaged ({damage[0]}); nothing was changed")
        home.create()
        kept = _set_aside(home) if os.path.exists(home.ledger) else None
        ledger.create(home.ledger)
        source.copy_to(home.ledger)
    if kept:  # what was moved back since the backup must still stay where it is
        with (
            suppress(DamageError),
            closing(ledger.Database(kept, frozen=True)) as old,
            closing(ledger.Database(home.ledger)) as new,
        ):
            moves.copy(old, new)
    return kept


def _set_aside(home: Home) -> str:
    moment = f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    kept = os.path.join(home.folder, f"before-restore-{moment}.sqlite")
    try:
        with closing(ledger.Database(home.ledger)) as current:
            if damage := current.damage():
                raise DamageError(damage[0])
            _copy(current, kept)  # and not moved, since running processes hold it open
    except DamageError:
        for suffix in ("-wal", "-shm", ""):
            with suppress(FileNotFoundError):
                os.rename(home.ledger + suffix, kept + suffix)
    return kept


def _copy(database: ledger.Database, path: str) -> None:
    """A copy under its final name is always whole."""
    if os.path.lexists(path):
        raise InputError(f"{path} exists already: name a new file")
    with replacing(path, 0o600) as draft:
        database.copy_to(draft)
