"""Who has written to Hermes, and on which platform. Its database is only read."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path


def known_senders(hermes_home: Path) -> list[tuple[str, str]]:
    """Empty if the database cannot be read: then a link is missing, and never wrong."""
    database = hermes_home / "state.db"
    at_rest = "&immutable=1" * (not database.with_name("state.db-wal").exists())
    with suppress(sqlite3.Error), closing(sqlite3.connect(f"{database.as_uri()}?mode=ro{at_rest}", uri=True)) as db:
        rows = db.execute("SELECT DISTINCT source, user_id FROM sessions WHERE user_id != '' ORDER BY 1, 2")
        return [(str(platform), str(sender)) for platform, sender in rows]
    return []
