"""The page's server. It listens on loopback, and gives frames only to a page with the token."""

import asyncio
import json
import os
import re
import socket
import threading
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from aiohttp import WSMsgType, web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from twlive.errors import UserError
from twlive.viewer.access import Access
from twlive.viewer.colours import PALETTE
from twlive.viewer.snapshot import HISTORY_S, PROFILE_TOP_DB, Ask, Narrator, Subject

STATIC = Path(__file__).with_name("static")
TICK_S = 1 / 60
"""How often the subject is polled: as often as a screen can show it."""
REFRESH_S = 0.25
"""A page hears this often even with no news, so that its clocks run and a dead server shows."""

# Any port, since an SSH tunnel may end at another. A rebound DNS name shows in the host.
_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_SHARED = {"PALETTE": PALETTE.tolist(), "HISTORY_S": HISTORY_S, "PROFILE_TOP_DB": PROFILE_TOP_DB}
"""The constants that the page has in common with the server."""


class Address(NamedTuple):
    """Of the page."""

    lasting: str
    """To print. It is the same after a restart on the same port."""
    once: str
    """To put on a browser's command line. It leads to `lasting`."""


def listen(port: int) -> socket.socket:
    """A port of 0 takes a free one."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        raise UserError(
            f"cannot serve the page on port {port}: {os.strerror(error.errno or 0)}. "
            "Choose another with --port, or 0 for a free one."
        ) from error


def serve_page(
    subject: Subject,
    listener: socket.socket,
    stop: threading.Event,
    on_ready: Callable[[Address], None],
) -> None:
    """Serve until `stop`. `on_ready` is called in a thread of its own, so it may block."""
    port = listener.getsockname()[1]
    access = Access(port)
    page = f"http://127.0.0.1:{port}/?token="
    address = Address(page + access.token, page + access.ticket)
    threading.Thread(target=on_ready, args=(address,), daemon=True).start()
    asyncio.run(_serve(subject, access, listener, stop))


async def _serve(
    subject: Subject, access: Access, listener: socket.socket, stop: threading.Event
) -> None:
    runner = web.AppRunner(_application(subject, access), access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        while not stop.is_set():
            subject.poll()
            await asyncio.sleep(TICK_S)
    finally:
        await runner.cleanup()


def _application(subject: Subject, access: Access) -> web.Application:
    async def page(request: web.Request) -> web.StreamResponse:
        offered = request.query.get("token", "")
        if access.is_token(offered):
            return web.FileResponse(STATIC / "index.html")
        client, server = map(request.get_extra_info, ("peername", "sockname"))
        if client and server and access.redeem(offered, client, server):
            raise web.HTTPSeeOther(f"/?token={access.token}")
        return web.Response(
            status=403, text=(STATIC / "locked.html").read_text(), content_type="text/html"
        )

    async def shared(request: web.Request) -> web.StreamResponse:
        lines = (f"export const {name} = {json.dumps(value)};" for name, value in _SHARED.items())
        return web.Response(text="\n".join(lines), content_type="text/javascript")

    async def challenge(request: web.Request) -> web.StreamResponse:
        return web.Response(text=access.challenge)

    async def live(request: web.Request) -> web.StreamResponse:
        if not access.is_proof(request.query.get("proof", "")):
            raise web.HTTPForbidden(text="Open the address that `twlive view` printed.\n")
        connection = web.WebSocketResponse(max_msg_size=4096, compress=False)
        await connection.prepare(request)
        await _Conversation(subject, connection).run()
        return connection

    application = web.Application(middlewares=[_own_page_only])
    application.router.add_get("/", page)
    application.router.add_get("/static/shared.js", shared)
    application.router.add_get("/challenge", challenge)
    application.router.add_get("/live", live)
    application.router.add_static("/static", STATIC)
    return application


class _Conversation:
    """With one page. An ask that would get the same answer again waits for news, or a newer ask."""

    def __init__(self, subject: Subject, connection: web.WebSocketResponse) -> None:
        self._subject = subject
        self._connection = connection
        self._narrator = Narrator(subject)
        self._answered: Hashable = None

    async def run(self) -> None:
        answering: asyncio.Task[None] | None = None
        with suppress(ValidationError):
            async for message in self._connection:
                if message.type is not WSMsgType.TEXT:
                    break
                if answering:
                    answering.cancel()
                answering = asyncio.create_task(self._answer(Ask.model_validate_json(message.data)))
        if answering:
            answering.cancel()

    async def _answer(self, ask: Ask) -> None:
        wish = ask.model_copy(update={"id": 0})
        due_s = time.monotonic() + REFRESH_S
        while (state := (wish, self._subject.version(ask))) == self._answered:
            if time.monotonic() >= due_s:
                break
            await asyncio.sleep(TICK_S)
        self._answered = state
        with suppress(ConnectionError):
            await self._connection.send_str(self._narrator.answer(ask))


@web.middleware
async def _own_page_only(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Any site may open a WebSocket to loopback, but the browser then says which site asks."""
    host = request.headers.get("Host", "")
    own_origin = f"http://{host}"
    if not _OWN_HOST.fullmatch(host) or request.headers.get("Origin", own_origin) != own_origin:
        raise web.HTTPForbidden(text="twlive shows frames only on its own page, at 127.0.0.1.\n")
    response = await handler(request)
    response.headers.update(_HEADERS)
    return response
