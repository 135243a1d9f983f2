"""A table kept equal to the ledger.

The ledger alone decides what a table holds: a full fit to the labels as of its `fitted` position,
and then one step for each later change. So every process that follows it gets the same scores.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress

import numpy as np

from hamsift.errors import InputError, LedgerError
from hamsift.home import Home
from hamsift.ledger import reading
from hamsift.ledger.database import Database
from hamsift.model import features, fitting, snapshot, threshold, training
from hamsift.model.features import Examples
from hamsift.model.reference import Reference
from hamsift.model.table import Mark, Table
from hamsift.progress import Progress

_STEPS_WORTH_SAVING = 16
_FEW_STEPS = 200
_PAGE_ROWS = 256
_LONGEST_RUN = 5_000


class Follower:
    def __init__(
        self, database: Database, home: Home | None, reference: Reference, progress: Progress
    ) -> None:
        self._database, self._home, self._progress = database, home, progress
        self._reference = reference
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
            self.renew_features()
            fresh = self._fit(head) if refit or not table else table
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
        version = self._home and _version(self._home.table)
        ours = self._table
        if ours and ours.mark == head and version == self._snapshot_seen:
            return ours
        if ours and not self._belongs(ours.mark):
            ours = None
        if self._home and (ours is None or version != self._snapshot_seen):
            # A snapshot is taken even if it is no further on, since processes share its memory.
            saved = self._snapshot()
            if saved and self._belongs(saved.mark) and not (ours and _is_behind(saved, ours)):
                saved.rows[::_PAGE_ROWS].sum()  # so that no verdict waits for the pages
                ours, self.saved = saved, saved.mark
            self._snapshot_seen = version
        self._table = None  # until it is whole again
        if ours and (ours.mark.fitted == head.fitted or _is_near(ours.mark, head)):
            step(self._database, ours, head._replace(fitted=ours.mark.fitted))
        self._table = ours
        return ours

    def renew_features(self) -> None:
        """Work out the stored features again, if another version of hamsift wrote them."""
        if reading.feature_version(self._database) != features.VERSION:
            from hamsift import intake  # only the first use of a new version needs it

            intake.refresh_features(self._database, self._progress)

    def rebuild(self) -> None:
        """Build from nothing, whatever the snapshot says."""
        head = reading.head(self._database)[0]
        table = self._fit(head)
        step(self._database, table, head)
        self._table, self.saved = table, None
        self.save()

    def save(self) -> None:
        """Share the table. If the disk is full nothing is lost: others build it from the ledger."""
        if not self._home or not self._table:
            return
        if self._table.mark != self.saved or not self._snapshot():
            with self.building(), suppress(InputError):
                snapshot.save(self._table, self._home.table)
                self.saved = self._table.mark

    def building(self) -> AbstractContextManager[bool]:
        return self._home.building() if self._home else nullcontext(True)

    def _fit(self, head: Mark) -> Table:
        return fit(self._database, head, self._reference, self._progress)

    def _snapshot(self) -> Table | None:
        return snapshot.load(self._home.table, self._reference) if self._home else None

    def _furthest(self, head: Mark) -> Table | None:
        """Of our table and the snapshot, the later one that belongs to this ledger's history."""
        ours = self._table
        if ours and ours.mark.fitted == head.fitted and head.position == ours.mark.position + 1:
            saved = None  # one step is quicker than a look at the snapshot
        else:
            saved = self._snapshot()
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


def fit(database: Database, head: Mark, reference: Reference, progress: Progress) -> Table:
    """The table as of the last full fit before `head`."""
    counts = reading.counts(database, head.fitted)
    recent = reading.recent(database, head.fitted, _LONGEST_RUN)[::-1]
    misses, reports = _run_of_misses(recent)
    picked = _picked_for_being_missed(recent)

    def pages() -> Iterator[fitting.Page]:
        done = 0
        for page in reading.shuffled(database, head.fitted):
            yield fitting.Page(
                _examples([row.lesson for row in page]),
                np.array([fitting.sender_number(row.sender or row.identity.hex()) for row in page]),
                np.array([row.identity in reports for row in page]),
                np.array([row.identity not in picked for row in page]),
            )
            done += len(page)
            progress("Fitting", done, sum(counts.values()))

    table, _ = fitting.fit(pages(), counts["spam"], counts["ham"], misses, reference)
    table.mark = Mark(head.fitted, head.fitted, reading.stamp_at(database, head.fitted))
    return table


def _picked_for_being_missed(recent: Sequence[reading.Recent]) -> set[bytes]:
    """The missed spam, if the team teaches more of that than of the spam that was caught."""
    missed = {row.identity for row in recent if threshold.is_miss(row.label, row.verdict)}
    caught = sum(row.label == row.verdict == "spam" for row in recent)
    return missed if len(missed) > caught else set()


def _run_of_misses(recent: Sequence[reading.Recent]) -> tuple[int, set[bytes]]:
    """The run's length after these lessons, and the identities of the misses since it began."""
    misses = 0
    reports: set[bytes] = set()
    for identity, label, verdict in recent:
        misses = threshold.run_of_misses(misses, label, verdict)
        if threshold.is_miss(label, verdict):
            reports.add(identity)
        elif not misses:
            reports.clear()
    return misses, reports


def step(database: Database, table: Table, head: Mark) -> None:
    """Follow the changes from the table's position to `head`."""
    if table.mark.position >= head.position:
        return
    for change in reading.changes(database, table.mark.position, head.position):
        if change.old:
            training.withdraw(table, _examples([change.old]))
        if change.new:
            table.misses = threshold.run_of_misses(table.misses, change.new.label, change.verdict)
            training.teach(table, _examples([change.new]))
    table.mark = head


def _examples(lessons: Sequence[reading.Stored]) -> Examples:
    try:
        unpacked = features.unpack([lesson.features for lesson in lessons])
    except ValueError as error:
        raise LedgerError(f"{error}: `hamsift rebuild` works them out again") from error
    return Examples(unpacked, np.array([lesson.label == "spam" for lesson in lessons]))
