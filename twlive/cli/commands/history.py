import json
import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, tzinfo
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from twlive.cli.moments import moment_ns
from twlive.cli.options import AsJson
from twlive.errors import UntimedError, UserError

if TYPE_CHECKING:
    from twlive.room.history.store import Store

log = logging.getLogger(__name__)

_SERVICE_STATE = Path("/var/lib/twlive")
_ORIGINS = {"walabot": "The sensor", "sim": "The simulator", "replay": "Replayed files"}
_CALENDAR_FROM_NS = 946_684_800 * 10**9
"""Times before 2000 count from a file's start. Shown in UTC, they read as time since then."""


def command(
    file: Annotated[
        list[Path] | None,
        Argument(metavar="FILE", help="A take, or its parts. With none, the daemon's history."),
    ] = None,
    config: Annotated[
        Path | None, Option(metavar="F", help="The daemon's config, or the room for a FILE.")
    ] = None,
    since: Annotated[
        str | None,
        Option(metavar="T", help="As in 22:00, 'yesterday 10pm', 2027-01-31, or 8h for 8 h ago."),
    ] = None,
    until: Annotated[str | None, Option(metavar="T", help="Likewise.")] = None,
    source: Annotated[
        str | None,
        Option(metavar="walabot|sim|replay", help="Whose history, if state_dir has several."),
    ] = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, Option("--csv", help="Print a row for each span.")] = False,
) -> None:
    """Show when the room and its zones were occupied, what happened, and how people breathed.

    Without --since, the report is of the last 24 hours that are stored. JSON and CSV have it all.
    """
    from twlive.cli.history_report import print_csv, print_report
    from twlive.room.history.minutes import DAY_NS
    from twlive.room.history.report import describe, summarize
    from twlive.room.history.store import reading

    if as_json and as_csv:
        raise UserError("give either --json or --csv.")
    _window_ns(since, until, time.time_ns(), None)  # a mistake is reported before any long work
    kind, path = ("take", file[0]) if file else _stored(config, source)
    with _processed(file, config) if file else reading(path) as store:
        if not (extent_ns := store.extent_ns()):
            raise UserError(f"{path} holds nothing yet. Try again in 10 s.")
        is_whole = file or as_json or as_csv
        if not is_whole:  # what a clock that was ahead has left must not hide the last day
            extent_ns = store.extent_ns(time.time_ns()) or extent_ns
        first_ns, last_ns = extent_ns
        zone = UTC if last_ns < _CALENDAR_FROM_NS else None
        now_ns = last_ns if file else time.time_ns()
        since_ns, until_ns = _window_ns(since, until, now_ns, zone)
        if until_ns is None:
            until_ns = last_ns if since_ns is None else now_ns
        if since_ns is None:
            since_ns = first_ns if is_whole else max(first_ns, until_ns - DAY_NS)
        if since_ns >= until_ns and (since or until):
            raise UserError(
                "that time ends before it begins, or lies outside what was watched. "
                "Check --since and --until."
            )
        summary = summarize(store, since_ns, until_ns)
    if as_json:
        print(json.dumps({"source": kind, **describe(summary, zone)}))
    elif as_csv:
        print_csv(summary, zone)
    else:
        print_report(summary, _ORIGINS.get(kind, f"The take {path.name!r}"), zone)


def _window_ns(
    since: str | None, until: str | None, now_ns: int, zone: tzinfo | None
) -> tuple[int | None, int | None]:
    since_ns = None if since is None else moment_ns(since, now_ns, zone)
    return since_ns, None if until is None else moment_ns(until, now_ns, zone, since_ns)


def _stored(config: Path | None, source: str | None) -> tuple[str, Path]:
    """The named source's history, or else a real sensor's, or else the one written last."""
    from twlive.config.file import load_config
    from twlive.config.settings import HISTORY_FILES
    from twlive.config.state import owners, sensor_folders

    if source not in (None, *HISTORY_FILES):
        raise UserError(f"--source is one of {', '.join(HISTORY_FILES)}.")
    settings = load_config(config)
    kinds = [source or settings.kind] if source or settings.kind != "walabot" else HISTORY_FILES
    folders = [settings.state_dir]
    if "state_dir" not in settings.model_fields_set:
        folders.append(_SERVICE_STATE)
    paths = []
    for kind, folder in product(kinds, folders):
        sensor = settings.model_copy(update={"source": kind, "state_dir": folder})
        own = sensor_folders(sensor)[:1] if settings.file else []
        if not own and "name" not in settings.model_fields_set:  # no one sensor is meant
            own = [*owners(folder, kind)]
        paths += [(kind, each / HISTORY_FILES[kind]) for each in own]
    found = [(kind, path) for kind, path in paths if os.access(path, os.F_OK)]
    if not found:
        raise UserError(
            f"there is no history in {' or '.join(map(str, folders))} that you can open. Give the "
            "daemon's config `[history]` with `days = 14`, and name it with --config. "
            "The service's history needs sudo."
        )
    kind, path = max(found, key=lambda each: (each[0] == "walabot", each[1].stat().st_mtime_ns))
    if sum(each == kind for each, _ in found) > 1:
        log.warning("several sensors have a history. This is %s: choose with --config.", path)
    if not os.access(path, os.R_OK):
        raise UserError(f"{path} is private to the daemon's user. Use sudo, or `twlive view`.")
    return kind, path


@contextmanager
def _processed(files: list[Path], config: Path | None) -> Iterator["Store"]:
    """What a daemon would have stored of this take."""
    from twlive.room.history.minutes import Diary
    from twlive.room.history.store import writing
    from twlive.sources.file import FileSource, replay_config

    diary = Diary()
    for result in FileSource(files, replay_config(config)).results("processing frames"):
        diary.add(result)
    if not (minutes := diary.news()):
        raise UntimedError(files[0])
    with writing(None) as store:
        store.write(minutes)
        yield store
