"""The steps of a run that are done, on disk, so that an interrupted run resumes."""

import contextlib
import json
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import twlive
from twlive.paper.plan import Plan
from twlive.simulation.fdtd.cache import fingerprint
from twlive.support.atomic import replacing
from twlive.support.kinds import Kind

log = logging.getLogger(__name__)

_JOURNAL = Kind.starting("a record of progress", rb'\{"[0-9a-f]{32}"')


def write_text(path: Path, text: str, kind: Kind) -> None:
    with replacing(path, kind, mode=0o644) as file:
        file.write(text.encode())


def run_steps(path: Path, plan: Plan, steps: Mapping[str, Callable[[], Any]]) -> dict[str, Any]:
    """Each step's JSON-able result. Those from another plan, or other code, are not reused."""
    key = fingerprint(Path(twlive.__file__).parent, plan)
    done: dict[str, Any] = {}
    with contextlib.suppress(RecursionError, FileNotFoundError, ValueError, KeyError, TypeError):
        done = json.loads(path.read_bytes())[key]
    if done:
        log.info("resuming: %d of %d steps are done", len(done), len(steps))
    for number, (name, step) in enumerate(steps.items(), start=1):
        if name not in done:
            # Saved before the first step too, so that a folder we cannot write to is found at once.
            write_text(path, json.dumps({key: done}), _JOURNAL)
            log.info("[%d/%d] %s", number, len(steps), name)
            done[name] = step()
    write_text(path, json.dumps({key: done}), _JOURNAL)
    return done
