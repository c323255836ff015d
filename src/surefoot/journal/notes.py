"""Notes that outlast a run, kept by scope and name."""

from surefoot.journal.database import Database


def save(database: Database, scope: str, name: str, text: str, *, now: float, most: int) -> bool:
    """Write or overwrite a note. False, with nothing written, if the scope would have more than `most`."""
    with database.write(durable=True) as transaction:
        transaction.exclude(f"notes:{scope}")
        [(others,)] = transaction.rows(
            "SELECT count(*) FROM notes WHERE scope = ? AND name <> ?", (scope, name)
        )
        if others >= most:
            return False
        transaction.change(
            "INSERT INTO notes (scope, name, text, updated) VALUES (?, ?, ?, ?)"
            " ON CONFLICT (scope, name) DO UPDATE SET text = excluded.text, updated = excluded.updated",
            (scope, name, text, now),
        )
    return True


def forget(database: Database, scope: str, name: str) -> None:
    with database.write(durable=True) as transaction:
        transaction.change("DELETE FROM notes WHERE scope = ? AND name = ?", (scope, name))


def read(database: Database, scope: str) -> dict[str, str]:
    """Each note's text by its name, newest first."""
    rows = database.rows("SELECT name, text FROM notes WHERE scope = ? ORDER BY updated DESC, name", (scope,))
    return dict(rows)
