"""What the daemon does for each control request. All of it runs on the client's own thread."""

import io
import json
import logging
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict

from pydantic import ValidationError

from twlive.calibration import file
from twlive.config.drawing import checked, revision
from twlive.denoise.model import Model
from twlive.denoise.store import BUILT_IN, load_model
from twlive.denoise.store import MAX_BYTES as MAX_MODEL_BYTES
from twlive.errors import UserError, trying_to
from twlive.service.control import wire
from twlive.service.control.feed import Feed
from twlive.service.loop import Loop
from twlive.service.progress import Report
from twlive.sources.site import Installation

log = logging.getLogger(__name__)

MAX_FEEDS = 4
_LONGEST_LOOK_NS = 2 * 86_400 * 10**9
"""Summing up a history shares the interpreter with the stream."""
_UNKNOWN = "the daemon does not know this request. If twlive was upgraded, restart it."


class Requests:
    def __init__(
        self, loop: Loop, site: Installation, identity: wire.Header, model_at_start: str | None
    ) -> None:
        self._loop = loop
        self._processor = loop.processor
        self._site = site
        self._identity = identity
        self._model_at_start = model_at_start
        # These two bound the memory that clients can make the daemon hold.
        self._changing = threading.Semaphore(1)
        self._feeds = threading.Semaphore(MAX_FEEDS)

    def answer(self, request: wire.Header, stream: io.BufferedIOBase) -> wire.Replies:
        match request:
            case {"command": "status"}:
                yield {**self._identity, **self._loop.status()}, b""
            case {"command": "feed", "purpose": "record" | "calibrate" as purpose}:
                with _one_of(self._feeds, f"{MAX_FEEDS} takes or calibrations are"):
                    yield from self._feed(Feed(purpose))
            case {"command": "history", "since_ns": int(since_ns), "until_ns": int(until_ns)}:
                yield {}, self._look_back(since_ns, until_ns, str(request.get("time_zone")))
            case {"command": "progress"}:
                try:
                    self._processor.calibration = Report.model_validate(request), time.monotonic()
                except ValidationError as error:
                    raise UserError(_UNKNOWN) from error
                self._loop.hasten_status()
                yield {}, b""
            case {"command": "calibration" | "model" | "room" as command}:
                with _one_of(self._changing, "another change is"):
                    if command == "calibration":
                        reply = self._calibrate(wire.read_body(stream, request, file.MAX_BYTES))
                    elif command == "model":
                        content = wire.read_body(stream, request, MAX_MODEL_BYTES)
                        name = request.get("name")
                        reply = self._switch_model(str(name) if name in BUILT_IN else content)
                    else:
                        reply = self._redraw(request.get("plan"), request.get("revision"))
                yield reply, b""
            case _:
                raise UserError(_UNKNOWN)

    def _feed(self, feed: Feed) -> wire.Replies:
        self._loop.call(lambda: self._processor.attach(feed))
        try:
            yield self._identity, b""
            yield from feed.replies()
        finally:
            self._loop.call(lambda: self._processor.detach(feed))

    def _calibrate(self, content: bytes) -> wire.Header:
        measured = file.loads(content, "the calibration that was sent")
        processor = self._processor
        saved = self._site.keep_calibration(processor.current().setup, measured)
        self._loop.call(
            lambda: processor.restart(self._site.calibrated(processor.current().setup, saved))
        )
        log.info("a new calibration is in force")
        mounting = processor.current().setup.mounting
        return {"until_restart": self._no_folder(), "mounting": asdict(mounting)}

    def _switch_model(self, choice: str | bytes) -> wire.Header:
        model = _load(choice)
        model_id = self._loop.call(lambda: self._processor.use_model(model))
        log.info("now using the model %s", model_id)
        until_restart = self._no_folder()
        try:
            self._site.keep_model(choice)
        except UserError as error:
            until_restart = str(error)
        if self._model_at_start is not None:
            until_restart = f"the daemon's config or --model names {self._model_at_start}."
        return {"model": model_id, "until_restart": until_restart}

    def _redraw(self, plan: object, drawn_on: object) -> wire.Header:
        """`drawn_on` is the revision of the room that was changed, if the client gives one."""
        self._loop.call(self._processor.reread_room)
        room = checked(plan, self._site.range_m)
        if fault := self._site.room_file.fault:
            raise UserError(fault)
        in_force = revision(self._processor.room)
        if drawn_on and in_force not in (drawn_on, revision(room)):
            raise UserError("the room has been changed elsewhere meanwhile.")
        until_restart = self._site.keep_room(room)
        self._loop.call(lambda: self._processor.use_room(room))
        self._loop.hasten_status()
        return {"until_restart": until_restart, "revision": revision(room)}

    def _look_back(self, since_ns: int, until_ns: int, time_zone: str) -> bytes:
        if not self._processor.history:
            raise UserError(
                "this daemon keeps no history. Give its config `[history]` with `days`."
            )
        if not -(2**63) < since_ns < until_ns < min(since_ns + _LONGEST_LOOK_NS, 2**63):
            raise UserError("the daemon looks back on two days at a time. Use `twlive history`.")
        from twlive.room.history.report import look_back

        path = self._processor.history.path
        return json.dumps(look_back(path, since_ns, until_ns, time_zone)).encode()

    def _no_folder(self) -> str | None:
        return None if self._site.folder else "only a real sensor's daemon keeps state."


def _load(choice: str | bytes) -> Model | None:
    if isinstance(choice, str):
        return None if choice == "shipped" else load_model(choice)
    with (
        trying_to(f"copy the model to {tempfile.gettempdir()}", "Free some space there."),
        tempfile.NamedTemporaryFile(prefix="twlive-", suffix=".safetensors") as copy,
    ):
        copy.write(choice)
        copy.flush()
        return load_model(copy.name)


@contextmanager
def _one_of(slots: threading.Semaphore, occupants: str) -> Iterator[None]:
    if not slots.acquire(timeout=1):
        raise UserError(f"{occupants} already under way on this daemon. Try again afterwards.")
    try:
        yield
    finally:
        slots.release()
