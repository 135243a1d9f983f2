"""Lessons as people look them up: who taught what, when and how."""

from collections.abc import Iterator
from typing import NamedTuple

from hamsift.ledger import extracts
from hamsift.ledger.database import Database
from hamsift.mail.headers import header_text


class Selection(NamedTuple):
    """Which lessons are meant. All that is given must hold."""

    ids: tuple[int, ...] = ()
    batch: int | None = None
    person: str | None = None
    since: float | None = None  # seconds since 1970
    until: float | None = None


class Lesson(NamedTuple):
    id: int
    batch: int
    time: float
    person: str
    how: str
    label: str | None  # None for "forget this message"
    state: str  # "current", "replaced" by a later lesson, or "undone"
    identity: str
    sender: str
    subject: str


def listed(database: Database, selection: Selection) -> Iterator[Lesson]:
    """The selected lessons, newest first."""
    condition, values = _condition(selection)
    before = 1 << 62
    while page := database.page(
        f"""SELECT lessons.id, batch, time, person, how, label,
            CASE WHEN undone IS NOT NULL THEN 'undone' WHEN EXISTS (
                SELECT 1 FROM lessons later WHERE later.identity = lessons.identity
                AND later.id > lessons.id AND later.undone IS NULL
                AND later.label IS NOT lessons.label
            ) THEN 'replaced' ELSE 'current' END,
            identity, (
                SELECT data FROM lessons same JOIN extracts ON lesson = same.id
                WHERE same.identity = lessons.identity LIMIT 1
            )
        FROM lessons JOIN batches ON batches.id = batch
        WHERE {condition} AND lessons.id < ? ORDER BY lessons.id DESC""",
        [*values, before],
        blob=-1,
    ):
        for *fields, identity, extract in page:
            headers = extracts.unpack(extract).head
            shown = (header_text(headers, name) for name in ("from", "subject"))
            yield Lesson._make([*fields, identity.hex(), *shown])
        before = page[-1][0]


def standing(database: Database, selection: Selection) -> list[tuple[int, bytes]]:
    """The number and identity of each selected lesson that is not undone."""
    condition, values = _condition(selection)
    return database.rows(
        f"""SELECT lessons.id, identity FROM lessons JOIN batches ON batches.id = batch
        WHERE undone IS NULL AND {condition} ORDER BY lessons.id""",
        values,
    )


def last_batch(database: Database) -> int | None:
    """The newest batch with a lesson that is not undone."""
    found = database.rows("SELECT MAX(batch) FROM lessons WHERE undone IS NULL")
    return int(found[0][0]) if found[0][0] else None


def last_time(database: Database) -> float | None:
    found = database.rows("SELECT time FROM batches ORDER BY id DESC LIMIT 1")
    return float(found[0][0]) if found else None


def _condition(selection: Selection) -> tuple[str, list[object]]:
    tests = {
        "batch = ?": selection.batch,
        "LOWER(person) = LOWER(?)": selection.person
        and selection.person.encode(errors="replace").decode(),
        "time >= ?": selection.since,
        "time < ?": selection.until,
    }
    given = {test: value for test, value in tests.items() if value is not None}
    numbers = ",".join(str(int(number)) for number in selection.ids)
    chosen = f"lessons.id IN ({numbers})" if numbers else "1 = 1"
    return " AND ".join([chosen, *given]), list(given.values())
