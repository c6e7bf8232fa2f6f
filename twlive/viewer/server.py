"""The page's server. It listens on loopback, and gives frames only to a page with the token."""

import asyncio
import json
import logging
import re
import socket
import threading
import time
import webbrowser
from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlencode

from aiohttp import WSMsgType, web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from twlive.errors import UserError
from twlive.viewer.access import RUNS_HOST, Access
from twlive.viewer.colours import PALETTE
from twlive.viewer.control import look_back, save_room
from twlive.viewer.listener import LOOPBACK, Proxy, listen_on_ipv6
from twlive.viewer.notices import sentence
from twlive.viewer.snapshot import HISTORY_S, PROFILE_TOP_DB, Ask, Narrator, Subject

log = logging.getLogger(__name__)

STATIC = Path(__file__).with_name("static")
TICK_S = 1 / 30
"""How often the subject is polled: a little more often than the fastest sensor gives frames."""
REFRESH_S = 0.25
"""A page hears this often even with no news, so that its clocks run and a dead server shows."""
HEARTBEAT_S = 20.0
"""A hidden tab asks for nothing, and a proxy such as nginx closes what is idle for 60 s."""

_FOREIGN = (
    "twlive shows frames only on its own page. Behind a reverse proxy, give `twlive view` the "
    "page's address with --url.\n"
)
_HEADERS = {
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_SHARED = {"PALETTE": PALETTE.tolist(), "HISTORY_S": HISTORY_S, "PROFILE_TOP_DB": PROFILE_TOP_DB}
"""The constants that the page has in common with the server."""


@dataclass
class Page:
    subject: Subject
    listener: socket.socket
    proxy: Proxy | None = None
    framers: Sequence[Proxy] = ()
    is_token_lasting: bool = False
    is_for_a_browser: bool = False
    """Then the address has this run's own host, which a script may not resolve."""

    def __post_init__(self) -> None:
        is_unix = self.listener.family == socket.AF_UNIX
        place = self.listener.getsockname() if is_unix else self.listener.getsockname()[1]
        self.access = Access(place, self.is_token_lasting or is_unix)
        self.listeners = [self.listener]
        local = f"http://127.0.0.1:{place}"
        home = self.proxy.origin + self.proxy.prefix if self.proxy else local
        if self.is_for_a_browser and not (self.proxy or self.is_token_lasting):
            home = f"http://{self.access.host}:{place}"
            self.listeners += filter(None, [listen_on_ipv6(place)])
        query = urlencode({"token": self.access.token, **self.subject.query}, errors="replace")
        self.address = f"{home}/?{query}"
        self.ticket_address = f"{local}/?token={self.access.ticket}"
        """To put on a browser's command line. It leads to `address`, once."""
        self.tick = asyncio.Event()
        """It follows each poll, so that a waiting page needs no timer of its own."""

    def open_in_browser(self) -> None:
        """It does not wait, since a browser's command may last as long as its window."""

        def launch() -> None:
            if not webbrowser.open(self.ticket_address):
                log.warning("no browser would open the page. Open its address, or add --terminal.")

        threading.Thread(target=launch, daemon=True).start()

    def serve(self, stop: threading.Event) -> None:
        asyncio.run(self._serve(stop))

    async def _serve(self, stop: threading.Event) -> None:
        application = web.Application(middlewares=[self.own_page_only])
        for prefix in {"", self.proxy.prefix if self.proxy else ""}:  # a proxy may strip it, or not
            application.router.add_get(f"{prefix}/", self.index)
            application.router.add_get(f"{prefix}/static/shared.js", self.constants)
            application.router.add_get(f"{prefix}/challenge", self.challenge)
            application.router.add_get(f"{prefix}/live", self.live)
            application.router.add_post(prefix + "/{errand:room|history}", self.errand)
            application.router.add_static(f"{prefix}/static", STATIC)
        runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            for listener in self.listeners:
                await web.SockSite(runner, listener).start()
            while not stop.is_set():
                self.subject.poll()
                self.tick.set()
                self.tick.clear()
                await asyncio.sleep(TICK_S)
        finally:
            await runner.cleanup()

    @web.middleware
    async def own_page_only(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Any site may open a WebSocket to loopback, but the browser then says which site asks.

        A rebound DNS name shows in the host. Any port will do, since a tunnel may end at another.
        """
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        name, proxy = re.sub(r":\d+$", "", host), self.proxy
        is_loopback = name in LOOPBACK or RUNS_HOST.fullmatch(name)
        is_local = is_loopback and origin in (None, f"http://{host}")
        is_proxied = proxy and name in (*LOOPBACK, proxy.host) and origin in (None, proxy.origin)
        # Scripts are no secret, and they must run to tell the user of a refused WebSocket.
        is_script = request.path.endswith(".js")
        if not (is_local or is_proxied or is_script):
            raise web.HTTPForbidden(text=_FOREIGN)
        response = await handler(request)
        ancestors = " ".join(framer.origin for framer in self.framers) or "'none'"
        policy = f"default-src 'self'; frame-ancestors {ancestors}"
        response.headers.update(_HEADERS | {"Content-Security-Policy": policy})
        return response

    async def index(self, request: web.Request) -> web.StreamResponse:
        access, offered = self.access, request.query.get("token", "")
        if access.is_token(offered):
            return web.FileResponse(STATIC / "index.html")
        client, server = map(request.get_extra_info, ("peername", "sockname"))
        if client and server and ":" not in client[0] and access.redeem(offered, client, server):
            raise web.HTTPSeeOther(self.address)
        locked = (STATIC / "locked.html").read_text()
        return web.Response(status=403, text=locked, content_type="text/html")

    async def constants(self, request: web.Request) -> web.StreamResponse:
        lines = (f"export const {name} = {json.dumps(value)};" for name, value in _SHARED.items())
        return web.Response(text="\n".join(lines), content_type="text/javascript")

    async def challenge(self, request: web.Request) -> web.StreamResponse:
        return web.Response(text=self.access.challenge)

    def admit(self, request: web.Request) -> None:
        if not self.access.is_proof(request.query.get("proof", "")):
            raise web.HTTPForbidden(text="Open the address that `twlive view` printed.\n")

    async def errand(self, request: web.Request) -> web.StreamResponse:
        self.admit(request)
        daemon = self.subject.daemon(request.query.get("endpoint", ""))
        run = save_room if request.match_info["errand"] == "room" else look_back
        try:
            answer = await asyncio.to_thread(run, daemon, await request.json())
        except UserError as error:
            raise web.HTTPBadRequest(text=sentence(str(error))) from error
        except (ValueError, RecursionError) as error:
            raise web.HTTPBadRequest(text="The viewer cannot read this request.") from error
        return web.Response(text=answer, content_type="application/json")

    async def live(self, request: web.Request) -> web.StreamResponse:
        """An ask that would get the same answer again waits for news, or for a newer ask."""
        self.admit(request)
        connection = web.WebSocketResponse(max_msg_size=4096, compress=False, heartbeat=HEARTBEAT_S)
        await connection.prepare(request)
        credentials, host = {"page_key": self.access.page_key}, request.url.host or ""
        if host == self.access.host or not RUNS_HOST.fullmatch(host):  # not an earlier run's host
            credentials["token"] = self.access.token
        narrator = Narrator(self.subject)
        answered: Hashable = None

        async def answer(ask: Ask) -> None:
            nonlocal answered
            wish, due_s = ask.model_copy(update={"id": 0}), time.monotonic() + REFRESH_S
            while (wish, self.subject.version(ask)) == answered and time.monotonic() < due_s:
                await self.tick.wait()
            answered = wish, self.subject.version(ask)
            snapshot = narrator.answer(ask) | credentials
            with suppress(ConnectionError):
                await connection.send_str(json.dumps(snapshot, allow_nan=False))

        answering: asyncio.Future[None] = asyncio.Future()
        with suppress(ValidationError):
            async for message in connection:
                if message.type is not WSMsgType.TEXT:
                    break
                answering.cancel()
                answering = asyncio.create_task(answer(Ask.model_validate_json(message.data)))
        answering.cancel()
        return connection
