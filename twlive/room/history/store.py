"""The history's SQLite file."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from twlive.errors import UserError
from twlive.room.history.minutes import Minute

VERSION = 1

# A write changes one small page of the log, and only a checkpoint waits for the card. A power cut
# can lose what the kernel had not yet written, but it cannot damage the rest.
_PRAGMAS = """
    PRAGMA page_size = 512; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    PRAGMA secure_delete = ON;
"""
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS watches (watch INTEGER PRIMARY KEY, clock_ns INTEGER);
    CREATE TABLE IF NOT EXISTS minutes (
        watch INTEGER, start_ns INTEGER, end_ns INTEGER, changes TEXT, breathing TEXT, places TEXT,
        UNIQUE (watch, start_ns)
    );
    PRAGMA user_version = {VERSION};
    COMMIT;
"""
_TIMED = "minutes JOIN watches USING (watch)"


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def write(self, minutes: Sequence[Minute]) -> None:
        """All or nothing. A minute that is there already is brought up to date."""
        with self._database as database:
            database.executemany(
                """INSERT INTO watches VALUES (?1, ?2)
                ON CONFLICT (watch) DO UPDATE SET clock_ns = ?2 WHERE clock_ns != ?2""",
                [(minute.watch, minute.clock_ns) for minute in minutes],
            )
            database.executemany(
                """INSERT INTO minutes VALUES (?1, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (watch, start_ns)
                DO UPDATE SET end_ns = ?4, changes = ?5, breathing = ?6, places = ?7""",
                minutes,
            )

    def drop_before(self, time_ns: int) -> None:
        old = f"SELECT minutes.rowid FROM {_TIMED} WHERE end_ns + clock_ns < ?"
        with self._database as database:
            database.execute(f"DELETE FROM minutes WHERE rowid IN ({old})", [time_ns])
            database.execute("DELETE FROM watches WHERE watch NOT IN (SELECT watch FROM minutes)")

    def extent_ns(self) -> tuple[int, int] | None:
        """The first and the last Unix time that was watched, if any was."""
        query = f"SELECT min(start_ns + clock_ns), max(end_ns + clock_ns) FROM {_TIMED}"
        first_ns, last_ns = self._database.execute(query).fetchone()
        return None if first_ns is None else (first_ns, last_ns)

    def read(self, since_ns: int, until_ns: int) -> Iterator[Minute]:
        """Watch by watch as they began, and the newer first of two that began together."""
        query = f"""
            SELECT watch, clock_ns, start_ns, end_ns, changes, breathing, places FROM {_TIMED}
            JOIN (SELECT watch, min(start_ns) AS began_ns, max(rowid) AS newest
                  FROM minutes GROUP BY watch) USING (watch)
            WHERE end_ns + clock_ns > ? AND start_ns + clock_ns < ?
            ORDER BY began_ns + clock_ns, newest DESC, start_ns"""
        return map(Minute._make, self._database.execute(query, (since_ns, until_ns)))


@contextmanager
def writing(path: Path | None) -> Iterator[Store]:
    """A missing file is made, for this user alone. With no path, the store is in memory."""
    with _explaining(path):
        if path:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(0o600)  # SQLite gives its log the same mode
        with closing(sqlite3.connect(path or ":memory:")) as database:
            is_new = not _version(database, path)
            database.executescript(_PRAGMAS + _SCHEMA * is_new)
            yield Store(database)


@contextmanager
def reading(path: Path) -> Iterator[Store]:
    address = f"{path.absolute().as_uri()}?mode=ro"
    with _explaining(path), closing(sqlite3.connect(address, uri=True)) as database:
        if not _version(database, path):
            raise UserError(f"nothing has been written to {path} yet. Try again in 10 s.")
        yield Store(database)


def _version(database: sqlite3.Connection, path: Path | None) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > VERSION:
        raise UserError(
            f"{path} has the history format {version}, and this twlive reads format {VERSION}. "
            "Upgrade twlive."
        )
    return version


@contextmanager
def _explaining(path: Path | None) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise UserError(
            f"cannot use the history {path}: {cause}. "
            "Check that state_dir is this user's, and that its disk has free space."
        ) from error
    except (sqlite3.DatabaseError, ValueError) as error:
        raise UserError(
            f"the history {path} is damaged: {error}. Move it away, and a new one is begun."
        ) from error
