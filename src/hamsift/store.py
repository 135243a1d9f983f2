"""A home's ledger with the table that follows it, opened when there is something to open."""

import os
from typing import NamedTuple

from hamsift.errors import LedgerError
from hamsift.follower import Follower
from hamsift.home import Home
from hamsift.ledger import database as ledger
from hamsift.progress import Progress


class Opened(NamedTuple):
    database: ledger.Database
    follower: Follower


class Store:
    """With no home, the ledger is in memory."""

    def __init__(self, home: Home | None, progress: Progress) -> None:
        self._home, self._progress = home, progress
        self._opened: Opened | None = None

    def existing(self) -> Opened | None:
        """Judging alone creates nothing, so there may be no ledger yet."""
        home = self._home
        if home is None:
            return self._opened
        inode = _inode(home.ledger)
        if self._opened and self._opened.database.inode == inode:
            return self._opened
        self.close()  # `restore` may have put a new file in its place
        if inode:
            return self._attach(home.ledger)
        if _inode(home.table) and not _inode(home.ledger):
            raise LedgerError(
                f"{home.ledger} is missing: `hamsift restore` brings back a backup,"
                f" and deleting {home.table} starts afresh"
            )
        return None

    def for_writing(self) -> Opened:
        if opened := self.existing():
            return opened
        if self._home is None:
            return self._attach(None)
        self._home.create()
        ledger.create(self._home.ledger)
        return self._attach(self._home.ledger)

    def close(self) -> None:
        if self._opened:
            self._opened.database.close()
            self._opened = None

    def _attach(self, path: str | None) -> Opened:
        database = ledger.Database(path)
        self._opened = Opened(database, Follower(database, self._home, self._progress))
        return self._opened


def _inode(path: str) -> int:
    """0 if there is no such file. A home that is closed to us must not pass for an empty one."""
    try:
        return os.stat(path).st_ino
    except FileNotFoundError:
        return 0
    except OSError as error:
        raise LedgerError(f"cannot use {path}: {error.strerror}") from error
