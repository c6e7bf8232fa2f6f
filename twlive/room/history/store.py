"""The history's SQLite file.

It has a rollback journal and no write-ahead log. So between two writes the one file holds
everything: it can be copied, deleted or read from a read-only card, and erased rows are gone.
"""

import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from twlive.errors import UserError
from twlive.room.history.minutes import DAY_NS, Minute

_PRAGMAS = "PRAGMA page_size = 512; PRAGMA journal_mode = DELETE; PRAGMA secure_delete = ON;"
_UPGRADES = (
    """CREATE TABLE watches (watch INTEGER PRIMARY KEY, clock_ns INTEGER);
    CREATE TABLE minutes (
        watch INTEGER, start_ns INTEGER, end_ns INTEGER, changes TEXT, breathing TEXT, places TEXT,
        UNIQUE (watch, start_ns)
    );""",
    """ALTER TABLE minutes ADD gap_ns INTEGER DEFAULT 0;
    ALTER TABLE minutes ADD postures TEXT DEFAULT '[]';
    ALTER TABLE minutes ADD events TEXT DEFAULT '[]';
    ALTER TABLE minutes ADD first_clock_ns INTEGER;""",
)
"""Each makes the next format of the last. A watch's `clock_ns` changes when the clock is set, and
a minute's `first_clock_ns` is what it was when that minute was first written."""
VERSION = len(_UPGRADES)
_TIMED = "minutes JOIN watches USING (watch)"


class Store:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.row_factory = sqlite3.Row

    def write(self, minutes: Sequence[Minute]) -> None:
        """All or nothing. A minute that is there already is brought up to date."""
        with self._database as database:
            database.executemany(
                """INSERT INTO watches VALUES (?1, ?2)
                ON CONFLICT (watch) DO UPDATE SET clock_ns = ?2 WHERE clock_ns != ?2""",
                [(minute.watch, minute.clock_ns) for minute in minutes],
            )
            database.executemany(
                """INSERT INTO minutes VALUES (?1, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?2)
                ON CONFLICT (watch, start_ns) DO UPDATE
                SET end_ns = ?4, changes = ?5, breathing = ?6, places = ?7,
                    postures = ?9, events = ?10""",
                minutes,
            )

    def erase_older_than(self, kept_ns: int, idle_ns: int = 0) -> None:
        """Erase by time that has really passed, of which `idle_ns` came after the last minute.

        A minute's age is the time for which daemons have run since, which no clock setting changes.
        Only the calendar knows how long they were stopped, and it is believed only as far as every
        minute of the last day's running agrees. Minutes are erased in the order of their writing.
        """
        first_kept = f"""
            WITH aged AS (
                SELECT minutes.rowid AS number, end_ns + clock_ns AS ended_ns,
                    end_ns + min(clock_ns, ifnull(first_clock_ns, clock_ns)) AS earliest_ns,
                    total(gap_ns + end_ns - start_ns) OVER later AS age_ns
                FROM {_TIMED} WINDOW later AS
                    (ORDER BY minutes.rowid DESC ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
            )
            SELECT min(number) FROM aged WHERE age_ns <= ?1
            AND (SELECT min(earliest_ns + age_ns) FROM aged WHERE age_ns < ?2) - ended_ns <= ?1"""
        with self._database as database:
            (number,) = database.execute(first_kept, (kept_ns - idle_ns, DAY_NS)).fetchone()
            database.execute("DELETE FROM minutes WHERE ?1 IS NULL OR rowid < ?1", [number])
            database.execute("DELETE FROM watches WHERE watch NOT IN (SELECT watch FROM minutes)")

    def extent_ns(self, before_ns: int = 2**63 - 1) -> tuple[int, int] | None:
        """The first and the last Unix time of the minutes that began before a time, if any did."""
        query = f"""SELECT min(start_ns + clock_ns), max(end_ns + clock_ns) FROM {_TIMED}
            WHERE start_ns + clock_ns < ?"""
        first_ns, last_ns = self._database.execute(query, [before_ns]).fetchone()
        return None if first_ns is None else (first_ns, last_ns)

    def read(self, since_ns: int, until_ns: int) -> list[Minute]:
        """Of any format, in time order. It takes all at once, since the writer waits meanwhile."""
        query = f"""SELECT * FROM {_TIMED} WHERE end_ns + clock_ns >= ? AND start_ns + clock_ns <= ?
            ORDER BY start_ns + clock_ns"""
        rows = self._database.execute(query, (since_ns, until_ns))
        names = [name for name, *_ in rows.description if name in Minute._fields]
        return [Minute(**{name: row[name] for name in names}) for row in rows.fetchall()]


@contextmanager
def writing(path: Path | None) -> Iterator[Store]:
    """A missing file is made, and an older one upgraded. With no path, the store is in memory."""
    with _explaining(path):
        if path and not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(0o600)
        with closing(sqlite3.connect(path or ":memory:")) as database:
            version = _version(database, path)
            database.executescript(_PRAGMAS)
            if version < VERSION:
                if path:
                    path.chmod(0o600)  # SQLite gives its journal the same mode
                steps = "".join(_UPGRADES[version:])
                database.executescript(f"BEGIN; {steps} PRAGMA user_version = {VERSION}; COMMIT;")
            yield Store(database)


@contextmanager
def reading(path: Path) -> Iterator[Store]:
    """SQLite has to write in order to undo an unfinished write, or to read the first format's log.
    So a file that cannot be written is read from a private copy.
    """
    with _explaining(path), ExitStack() as stack:
        source = path
        if not (os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)):
            source = Path(stack.enter_context(tempfile.TemporaryDirectory()), path.name)
            for suffix in ("", "-journal", "-wal"):
                if not suffix or Path(f"{path}{suffix}").exists():
                    shutil.copyfile(f"{path}{suffix}", f"{source}{suffix}")
        address = f"{source.absolute().as_uri()}?mode=rw"
        database = stack.enter_context(closing(sqlite3.connect(address, uri=True)))
        if not _version(database, path):
            raise UserError(f"nothing has been written to {path} yet. Try again in 10 s.")
        yield Store(database)


def _version(database: sqlite3.Connection, path: Path | None) -> int:
    """0 for an empty file."""
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    names = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    if (names or version) and not (version > 0 and names >= {"minutes", "watches"}):
        raise UserError(
            f"{path} is another program's database, so it is left alone. "
            "Move it away, or choose another state_dir."
        )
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
    except (sqlite3.DatabaseError, ValueError, TypeError, RecursionError) as error:
        raise UserError(
            f"the history {path} is damaged: {error}. Move it away, and a new one is begun."
        ) from error
