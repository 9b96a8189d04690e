"""Looks into the archive from outside, as another process would."""

import sqlite3
from contextlib import closing, contextmanager, suppress


def sql(paths, statement, *values):
    with closing(sqlite3.connect(paths.archive, timeout=20)) as db, db:
        return db.execute(statement, values).fetchall()


def cached_text(paths):
    """All that is cached of Honcho's."""
    if paths.archive.exists():
        with suppress(sqlite3.OperationalError):  # The archive is being created.
            return str(sql(paths, "SELECT profile FROM cached_profiles"))
    return ""


@contextmanager
def locked(paths):
    with closing(sqlite3.connect(paths.archive, timeout=20)) as db:
        db.execute("BEGIN IMMEDIATE")
        yield
