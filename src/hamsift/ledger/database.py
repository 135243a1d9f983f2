"""The ledger's SQLite file: its format, its transactions, and its faults in words."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from hamsift.batches import batches
from hamsift.errors import DamageError, LedgerError

FORMAT = 1
_WAIT_SECONDS = 120

_SCHEMA = f"""
CREATE TABLE state (
    format INTEGER NOT NULL,
    position INTEGER NOT NULL,  -- of the last change
    fitted INTEGER NOT NULL,  -- tables are fitted to the labels as of here, then follow the changes
    fitted_lessons INTEGER NOT NULL,
    stamp INTEGER NOT NULL  -- of the last change
);
INSERT INTO state VALUES ({FORMAT}, 0, 0, 0, 0);

CREATE TABLE batches (
    id INTEGER PRIMARY KEY,
    time REAL NOT NULL,
    person TEXT NOT NULL,
    how TEXT NOT NULL
);
-- What people said. No label means "forget this message".
CREATE TABLE lessons (
    id INTEGER PRIMARY KEY,
    batch INTEGER NOT NULL REFERENCES batches,
    identity BLOB NOT NULL,
    label TEXT CHECK (label IN ('spam', 'ham')),
    verdict TEXT,  -- what the filter made of the message just before, if it knew enough
    undone REAL
);
CREATE INDEX lessons_by_identity ON lessons (identity);
CREATE TABLE extracts (lesson INTEGER PRIMARY KEY REFERENCES lessons, data BLOB NOT NULL);
-- Worked out from the extracts, and again whenever the version of the features changes.
CREATE TABLE features (lesson INTEGER PRIMARY KEY REFERENCES lessons, data BLOB NOT NULL);
CREATE TABLE feature_version (version INTEGER NOT NULL);
INSERT INTO feature_version VALUES (0);

-- What came of it: each row gives a message its label, from `position` until `ended`.
CREATE TABLE changes (
    position INTEGER PRIMARY KEY,
    stamp INTEGER NOT NULL,
    identity BLOB NOT NULL,
    lesson INTEGER REFERENCES lessons,
    label TEXT,
    ended INTEGER
);
CREATE INDEX changes_by_identity ON changes (identity);

CREATE TABLE moves (
    mailbox BLOB NOT NULL,
    identity BLOB NOT NULL,
    PRIMARY KEY (mailbox, identity)
) WITHOUT ROWID;
"""

Row = tuple[Any, ...]


class Database:
    """One connection. With no path, it is to a new ledger in memory.

    A `frozen` file, such as a backup, is only read, and nothing is written beside it.
    """

    def __init__(self, path: str | None, *, frozen: bool = False) -> None:
        self.name = path or "the ledger in memory"
        with self._faults():
            self._connection = _connect(path or ":memory:", frozen)
        try:
            self.inode = os.stat(path).st_ino if path else 0
            if path is None:
                self._connection.executescript(_SCHEMA)
            self._check_format()
            self.rows("PRAGMA synchronous = FULL")
            self.rows("PRAGMA cache_size = -16000")  # in KiB: room for the indexes of a long write
        except LedgerError:
            self.close()
            raise

    def close(self) -> None:
        self._connection.close()

    def rows(self, query: str, values: Sequence[object] = ()) -> list[Row]:
        try:
            return self._connection.execute(query, values).fetchall()
        except sqlite3.Error as error:
            raise _fault(self.name, error) from error

    def page(self, query: str, values: Sequence[object], blob: int) -> list[Row]:
        """The first rows, up to a few MiB in their column number `blob`."""
        with self._faults(), closing(self._connection.execute(query, values)) as cursor:
            return next(batches(cursor, lambda row: len(row[blob] or b"")), [])

    def each(self, query: str, values: Iterable[Sequence[object]]) -> None:
        with self._faults():
            self._connection.executemany(query, values)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """All or nothing, and on disk when it ends."""
        self.rows("BEGIN IMMEDIATE")
        try:
            yield
            self.rows("COMMIT")
        finally:
            if self._connection.in_transaction:
                self.rows("ROLLBACK")

    def damage(self) -> list[str]:
        """What SQLite finds wrong with the file."""
        return [text for (text,) in self.rows("PRAGMA integrity_check(5)") if text != "ok"]

    def copy_to(self, path: str) -> None:
        """Write the ledger as of one moment over the database at `path`, new or in use."""
        with self._faults(path), closing(_connect(path)) as target:
            self._connection.backup(target)

    def _check_format(self) -> None:
        found = self.rows("SELECT format FROM state")
        if len(found) != 1:
            raise DamageError(f"{self.name} is damaged: it has no format version")
        if found[0][0] > FORMAT:
            raise LedgerError(
                f"{self.name} has format {found[0][0]}, from a newer hamsift: upgrade this one"
            )

    @contextmanager
    def _faults(self, name: str = "") -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise _fault(name or self.name, error) from error


def create(path: str) -> None:
    """Make an empty ledger unless there is one. It appears whole, so an empty file is damage."""
    draft = f"{path}.{os.urandom(4).hex()}.new"
    try:
        os.close(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
        with closing(_connect(draft)) as connection:
            connection.executescript(
                f"PRAGMA page_size = 32768; BEGIN; {_SCHEMA} COMMIT; PRAGMA journal_mode = WAL;"
            )
        os.link(draft, path)
    except FileExistsError:
        pass  # another process was first
    except sqlite3.Error as error:
        raise _fault(path, error) from error
    finally:
        if os.path.exists(draft):
            os.unlink(draft)


def _connect(path: str, frozen: bool = False) -> sqlite3.Connection:
    if frozen and not os.path.exists(f"{path}-wal"):  # a live ledger's last lessons are in there
        from pathlib import Path

        path = Path(path).absolute().as_uri() + "?immutable=1"
    return sqlite3.connect(
        path, _WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=frozen
    )


def _fault(name: str, error: sqlite3.Error) -> LedgerError:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        advice = "is the disk full? The lessons stored before are safe"
    elif code in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_PERM):
        advice = "this user needs to read and write both the file and its folder"
    elif code == sqlite3.SQLITE_BUSY:
        advice = f"another process has held it for {_WAIT_SECONDS} s"
    elif isinstance(error, sqlite3.ProgrammingError):
        advice = "it was closed"
    else:
        advice = "it is damaged or is no hamsift ledger; `hamsift restore` brings back a backup"
        return DamageError(f"cannot use {name} ({error}): {advice}")
    return LedgerError(f"cannot use {name} ({error}): {advice}")
