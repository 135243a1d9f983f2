"""A whole ledger copied into another, of either kind."""

from hamsift.batches import batches
from hamsift.ledger import roster, schema
from hamsift.ledger.database import Database, Row


def replace(target: Database, source: Database) -> None:
    """Make `target` hold what `source` does, in one transaction.

    What tells of the world as it is now stays as the target has it. Mail that was moved must not
    be moved again, and a token that was revoked must not come back.
    """
    with source.reading(), target.writing():
        staying = ["tokens"] if target.value("SELECT revision FROM state") else []
        if target.rows("SELECT 1 FROM accounts"):
            staying += ["accounts", "folders", "copies", "members"]
        for table in (table for table in schema.TABLES if table not in staying):
            if table == "moves":
                query = "INSERT INTO moves VALUES (?, ?) ON CONFLICT DO NOTHING"
                target.each(query, source.scan(table))
                continue
            target.rows(f"DELETE FROM {table}")
            for rows in batches(source.scan(table), _size, 2_000, 8 << 20):
                target.insert(table, rows)
        roster.revise(target)


def _size(row: Row) -> int:
    return len(row[-1]) if isinstance(row[-1], bytes) else 0
