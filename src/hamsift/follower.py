"""A table kept equal to the ledger.

The ledger alone decides what a table holds: a full fit to the labels as of its `fitted` position,
and then one step for each later change. So every process that follows it gets the same scores.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import partial

import numpy as np

from hamsift.errors import InputError, LedgerError
from hamsift.home import Home
from hamsift.ledger import reading
from hamsift.ledger.database import Database
from hamsift.model import caution, features, training
from hamsift.model import table as snapshots
from hamsift.model.table import Mark, Table
from hamsift.progress import Progress

_STEPS_WORTH_SAVING = 16
_FEW_STEPS = 200
_PAGE_ROWS = 256


class Follower:
    def __init__(self, database: Database, home: Home | None, progress: Progress) -> None:
        self._database, self._home, self._progress = database, home, progress
        self._table: Table | None = None
        self._snapshot_seen: object = None
        self.saved: Mark | None = None

    def table(self, head: Mark, *, wait: bool) -> Table:
        """The table at `head`. Without `wait`, one that another process is replacing will do."""
        if self._table is not None and self._table.mark == head:
            return self._table
        table = self._table = self._furthest(head)
        if table is not None and table.mark == head:
            return table
        with self.building() as alone:
            refit = table is None or table.mark.fitted != head.fitted
            if table is not None and refit and not wait and not alone:
                return table
            self._table = None  # until it is whole again
            if reading.feature_version(self._database) != features.VERSION:
                from hamsift import intake  # only the first use of a new version needs it

                intake.refresh_features(self._database, self._progress)
            fresh = fit(self._database, head, self._progress) if refit or not table else table
            steps = head.position - fresh.mark.position
            step(self._database, fresh, head)
            self._table = fresh
            if not wait and alone and head.position and (refit or steps >= _STEPS_WORTH_SAVING):
                self.save()
            return fresh

    def keep_up(self, head: Mark) -> Table | None:
        """The best table to be had without a full fit, which another process must do.

        Until that one's snapshot comes, the old table takes the new changes as steps, so that a
        lesson shows at once. Other threads may be reading it: they see the lesson partly learned.
        """
        snapshot = self._home and _version(self._home.table)
        ours = self._table
        if ours and ours.mark == head and snapshot == self._snapshot_seen:
            return ours
        if ours and not self._belongs(ours.mark):
            ours = None
        if self._home and (ours is None or snapshot != self._snapshot_seen):
            # A snapshot is taken even if it is no further on, since processes share its memory.
            saved = snapshots.load(self._home.table)
            if saved and self._belongs(saved.mark) and not (ours and _is_behind(saved, ours)):
                saved.rows[::_PAGE_ROWS].sum()  # so that no verdict waits for the pages
                ours, self.saved = saved, saved.mark
            self._snapshot_seen = snapshot
        self._table = None  # until it is whole again
        if ours and (ours.mark.fitted == head.fitted or _is_near(ours.mark, head)):
            step(self._database, ours, head._replace(fitted=ours.mark.fitted))
        self._table = ours
        return ours

    def rebuild(self) -> None:
        """Build from nothing, whatever the snapshot says."""
        self._table, self.saved = build(self._database, self._progress), None
        self.save()

    def save(self) -> None:
        """Share the table. If the disk is full nothing is lost: others build it from the ledger."""
        if not self._home or not self._table:
            return
        if self._table.mark != self.saved or not snapshots.load(self._home.table):
            with self.building(), suppress(InputError):
                snapshots.save(self._table, self._home.table)
                self.saved = self._table.mark

    def building(self) -> AbstractContextManager[bool]:
        return self._home.building() if self._home else nullcontext(True)

    def _furthest(self, head: Mark) -> Table | None:
        """Of our table and the snapshot, the later one that belongs to this ledger's history."""
        ours = self._table
        if ours and ours.mark.fitted == head.fitted and head.position == ours.mark.position + 1:
            saved = None  # one step is quicker than a look at the snapshot
        else:
            saved = snapshots.load(self._home.table) if self._home else None
        if saved:
            self.saved = saved.mark
        known = [table for table in (ours, saved) if table and self._belongs(table.mark)]
        return max(known, key=lambda table: (table.mark.fitted, table.mark.position), default=None)

    def _belongs(self, mark: Mark) -> bool:
        """After a restore, a table may be of a fit that the ledger has never heard of."""
        is_known_fit = mark.fitted <= reading.head(self._database)[0].fitted
        return is_known_fit and reading.stamp_at(self._database, mark.position) == mark.stamp


def _version(path: str) -> object:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


def _is_near(mark: Mark, later: Mark) -> bool:
    return later.position - mark.position <= _FEW_STEPS


def _is_behind(table: Table, other: Table) -> bool:
    if table.mark.fitted == other.mark.fitted:
        return not _is_near(table.mark, other.mark)
    return table.mark.fitted < other.mark.fitted


def build(database: Database, progress: Progress) -> Table:
    head = reading.head(database)[0]
    table = fit(database, head, progress)
    step(database, table, head)
    return table


def fit(database: Database, head: Mark, progress: Progress) -> Table:
    total, done = sum(reading.counts(database, head.fitted).values()), 0

    def lessons() -> Iterator[training.Examples]:
        nonlocal done
        for page in reading.shuffled(database, head.fitted):
            yield _examples(page)
            done += len(page)
            progress("Fitting", done, total)

    table = training.fit(lessons())
    table.mark = Mark(head.fitted, head.fitted, reading.stamp_at(database, head.fitted))
    _recall(database, table, head.fitted)
    return table


def step(database: Database, table: Table, head: Mark) -> None:
    """Follow the changes from the table's position to `head`."""
    if table.mark.position >= head.position:
        return
    for change in reading.changes(database, table.mark.position, head.position):
        if change.old:
            training.count(table, _examples([change.old]), -1)
        _recall(database, table, change.position)
        if change.new:
            other = "ham" if change.new.label == "spam" else "spam"
            training.teach(
                table, _examples([change.new]), partial(_replays, database, change, other)
            )
    table.mark = head


def _recall(database: Database, table: Table, position: int) -> None:
    table.misses = caution.misses(reading.recent(database, position, caution.RECENT_LESSONS))


def _replays(database: Database, change: reading.Change, label: str) -> training.Examples | None:
    lessons = reading.neighbours(database, change, label, training.REPLAYS)
    return _examples(lessons) if lessons else None


def _examples(lessons: Sequence[reading.Stored]) -> training.Examples:
    try:
        unpacked = features.unpack([lesson.features for lesson in lessons])
    except ValueError as error:
        raise LedgerError(f"{error}: `hamsift rebuild` works them out again") from error
    return training.Examples(unpacked, np.array([lesson.label == "spam" for lesson in lessons]))
