"""Who is let in, and the `view` command."""

import hmac
import os
import pty
import re
import socket
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urljoin, urlsplit

import pytest
from playwright.sync_api import expect

from tests.stream.rig import DEADLINE_S, TWLIVE, running, until
from tests.viewer.rig import daemon, serving, status_of, viewer
from twlive.errors import UserError
from twlive.files.recording.writer import write_recording
from twlive.simulation import simulate
from twlive.simulation.scenes import demo_scene
from twlive.viewer.access import Access, secret_path
from twlive.viewer.listener import Proxy, listen, listen_at, listen_on_ipv6
from twlive.viewer.live import LiveSensors

OPEN_SOCKET = """url => new Promise(settle => {
    const socket = new WebSocket(url);
    socket.onopen = () => settle("open");
    socket.onerror = () => settle("refused");
})"""


def token_of(url):
    return parse_qs(urlsplit(url).query)["token"][0]


def open_page(page, url):
    """Gives the address of the WebSocket that the page opens."""
    with page.expect_websocket() as opening:
        page.goto(url)
    return opening.value.url


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
        ({"Host": "rebound.example", "Origin": "http://rebound.example"}, 403),
        ({"Host": "127.0.0.1.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(endpoint, headers, status):
    with viewer(endpoint) as url:
        assert status_of(url, **headers) == status


@pytest.mark.slow
def test_without_the_token_there_is_no_page_and_no_frame(page, endpoint):
    with daemon(endpoint), viewer(endpoint) as url:
        for path in ("/", "/?token=", "/?token=%C3%A9", f"/?token={token_of(url)[:-1]}", "/live"):
            assert status_of(urljoin(url, path)) == 403
        socket_url = open_page(page, url)
        page.goto(urljoin(url, "/"))
        expect(page.locator("#locked")).to_contain_text("twlive view")
        assert page.evaluate(OPEN_SOCKET, socket_url) == "open"
        assert page.evaluate(OPEN_SOCKET, socket_url.partition("?")[0]) == "refused"
        assert page.context.cookies() == []


@pytest.mark.slow
def test_a_page_from_elsewhere_cannot_read_the_frames(page, endpoint):
    with viewer(endpoint) as url, viewer(endpoint) as elsewhere:
        assert token_of(url) != token_of(elsewhere)
        socket_url = open_page(page, url)
        # A 404 is a page with no content policy, which would block the attempt by itself.
        page.goto(urljoin(elsewhere, "/absent"))
        assert page.evaluate(OPEN_SOCKET, socket_url) == "refused"


@pytest.mark.slow
def test_an_open_page_outlives_a_restart_and_never_sends_its_token_again(page, endpoint):
    level, sent = page.locator("#level"), []
    with daemon(endpoint):
        with viewer(endpoint) as url:
            first_socket = open_page(page, url)
            expect(level).to_have_text("Live")
            page.on("request", lambda request: sent.append(f"{request.url} {request.headers}"))
            page.on("websocket", lambda socket: sent.append(socket.url))
        expect(level).to_have_text("Offline")
        with viewer(endpoint, port=urlsplit(url).port) as again:
            assert status_of(url) == 403
            expect(level).to_have_text("Live")
            expect(page).to_have_url(re.compile(token_of(again)))
            expect(page.locator("#notices")).to_be_hidden()
            assert page.evaluate(OPEN_SOCKET, first_socket) == "refused"
        assert sent
        assert not any(token_of(url) in each for each in sent)
        secret_path().unlink()
        with viewer(endpoint, port=urlsplit(url).port):
            expect(page.locator("#notices")).to_contain_text("no longer accepts this page's token")


LEFT_BEHIND = {
    "/": "<script>navigator.serviceWorker.register('worker.js')</script>",
    "/worker.js": """onactivate = (event) => event.waitUntil(clients.claim());
        onfetch = ({ request }) => new BroadcastChannel("heard").postMessage(request.url);""",
}
LISTEN = """async () => {
    window.heard = [];
    window.channel = new BroadcastChannel("heard");
    channel.onmessage = ({ data }) => heard.push(data);
    await navigator.serviceWorker.ready;
}"""


@contextmanager
def stand_in(port):
    """What another user might serve on the viewer's port while it is down."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = urlsplit(self.path).path
            self.send_response(200 if path in LEFT_BEHIND else 404)
            self.send_header("Content-Type", "text/html" if path == "/" else "text/javascript")
            self.end_headers()
            self.wfile.write(LEFT_BEHIND.get(path, "").encode())

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield
        server.shutdown()


@pytest.mark.slow
@pytest.mark.parametrize("is_for_a_browser", [True, False])
def test_a_service_worker_left_at_the_port_hears_a_token_only_without_the_runs_own_host(
    browser, endpoint, is_for_a_browser
):
    with daemon(endpoint), browser.new_context() as context:
        old, reloaded, new = (context.new_page() for _ in range(3))
        with viewer(endpoint, is_for_a_browser=is_for_a_browser) as bookmark:
            old.goto(bookmark)
            expect(old.locator("#level")).to_have_text("Live")
        with stand_in(port := urlsplit(bookmark).port):
            reloaded.goto(bookmark)
            reloaded.evaluate(LISTEN)
            until(lambda: old.evaluate("navigator.serviceWorker.controller !== null"))
        with viewer(endpoint, port=port, is_for_a_browser=is_for_a_browser) as url:
            expect(old.locator("#notices")).to_contain_text("Open the address")
            new.goto(url)
            if is_for_a_browser:
                expect(new.locator("#level")).to_have_text("Live")
            old.evaluate("fetch('last').catch(() => null)")
            until(lambda: reloaded.evaluate("heard.some((url) => url.endsWith('last'))"))
            heard = " ".join(reloaded.evaluate("heard"))
    assert (token_of(url) in heard, "proof" in heard) == (not is_for_a_browser, False)


@pytest.mark.slow
def test_a_page_under_an_earlier_runs_host_carries_on_without_the_new_token(page, endpoint):
    with daemon(endpoint):
        with viewer(endpoint, is_for_a_browser=True) as url:
            page.goto(url)
            expect(page.locator("#level")).to_have_text("Live")
        expect(page.locator("#level")).to_have_text("Offline")
        with viewer(endpoint, port=urlsplit(url).port, is_for_a_browser=True):
            expect(page.locator("#level")).to_have_text("Live")
            assert token_of(page.url) == token_of(url)


@pytest.mark.slow
def test_a_terminal_gets_the_runs_own_host_which_nobody_else_can_serve(page, endpoint):
    screen, line = pty.openpty()
    command = TWLIVE, "view", "--endpoint", endpoint, "--port", "0"
    with os.fdopen(screen) as printed, subprocess.Popen(command, stdout=line) as process:
        os.close(line)
        try:
            parts = urlsplit(url := printed.readline().strip())
            assert parts.hostname.endswith(".localhost")
            assert page.goto(url).ok
            with pytest.raises(OSError):  # it is in use, or this machine has no IPv6
                socket.create_server(("::1", parts.port), family=socket.AF_INET6)
        finally:
            process.terminate()


@pytest.mark.slow
def test_a_take_whose_page_cannot_be_served_exits_with_an_error(tmp_path):
    take, path = simulate(demo_scene(), 1, 10), tmp_path / "take.mcap"
    write_recording(path, [take.setup(), *take.frames()], "hall")
    if not (taken := listen_on_ipv6(0)):
        pytest.skip("this machine has no IPv6")
    screen, line = pty.openpty()
    with taken, os.fdopen(screen), os.fdopen(line, "w") as terminal:
        command = TWLIVE, "view", path, "--port", str(taken.getsockname()[1])
        outcome = subprocess.run(
            command, stdout=terminal, stderr=subprocess.PIPE, text=True, timeout=DEADLINE_S
        )
    assert "cannot serve the page on [::1]" in outcome.stderr
    assert outcome.returncode != 0


def test_only_a_lasting_token_keeps_the_last_releases_bookmark_and_no_other_run_takes_its_proof():
    first, second = Access(8556), Access(8556)
    bookmark = hmac.new(secret_path().read_bytes(), b"8556", "sha256").hexdigest()[:40]
    assert Access(8556, is_lasting=True).is_token(bookmark)
    for caught in (bookmark, first.token):
        proof = hmac.new(caught.encode(), second.challenge.encode(), "sha256").hexdigest()
        assert not (second.is_token(caught) or second.is_proof(proof))


def test_a_socket_is_refused_in_a_folder_where_another_user_could_take_its_place(tmp_path):
    tmp_path.chmod(0o1777)
    with pytest.raises(UserError, match="another user could"):
        listen_at(tmp_path / "page")


@pytest.mark.slow
def test_only_a_site_that_the_owner_names_may_frame_the_page(page, endpoint):
    with daemon(endpoint), viewer(endpoint) as named, viewer(endpoint) as other:
        framers = [Proxy.at(urljoin(named, "/"))]
        with viewer(endpoint, framers=framers) as url:
            page.goto(urljoin(named, "/absent"))  # a page with no content policy of its own
            page.set_content(f'<iframe src="{url}"></iframe>')
            expect(page.frame_locator("iframe").locator("#level")).to_have_text("Live")
            page.goto(urljoin(other, "/absent"))
            with page.expect_console_message(lambda said: "frame-ancestors" in said.text):
                page.set_content(f'<iframe src="{url}"></iframe>')


def test_the_secret_is_private_and_one_that_is_not_is_replaced():
    key = Access(8556).page_key
    assert secret_path().stat().st_mode & 0o777 == 0o600
    assert Access(8556).page_key == key != Access(8557).page_key
    secret_path().chmod(0o644)
    assert Access(8556).page_key != key
    secret_path().write_bytes(b"")  # as after a power cut
    Access(8556)
    assert len(secret_path().read_bytes()) == 32


def test_a_state_folder_that_cannot_be_written_still_gives_a_token(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "file"))
    assert Access(8556, True).token != Access(8556, True).token
    assert "will outlast this run" in caplog.text


def answer_to(url, host, user=None):
    """What the server tells `user`, who connects to it as `host`."""
    parts = urlsplit(url)
    request = f"GET /?{parts.query} HTTP/1.0\r\nHost: {parts.netloc}\r\n\r\n"
    script = f'exec 3<>/dev/tcp/{host}/{parts.port} && printf "$0" >&3 && cat <&3'
    return subprocess.check_output(
        ["bash", "-c", script, request], user=user, cwd="/", text=True, timeout=DEADLINE_S
    )


@pytest.mark.skipif(os.getuid() != 0, reason="only root can act as a second user")
@pytest.mark.parametrize("host", ["127.0.0.1", "::ffff:127.0.0.1"])
def test_another_user_can_neither_redeem_the_ticket_nor_spoil_it(endpoint, host):
    with serving(LiveSensors([endpoint])) as site:
        token = token_of(site.address)
        refusal = answer_to(site.ticket_address, host, user="nobody")
        assert refusal.startswith("HTTP/1.0 403") and token not in refusal
        assert token in answer_to(site.ticket_address, host)
        assert token not in answer_to(site.ticket_address, host)


def test_a_ticket_is_refused_unless_the_kernel_lists_that_very_connection():
    access = Access(8556)
    with listen(0) as listener, socket.create_connection(listener.getsockname()) as connection:
        client, server = connection.getsockname(), connection.getpeername()
        assert not access.redeem(access.ticket, ("127.0.0.1", 0), server)
        assert not access.redeem(access.ticket, ("127.0.0.2", client[1]), server)
        assert not access.redeem(access.ticket, client, ("127.0.0.1", 0))
        assert access.redeem(access.ticket, client, server)


@pytest.mark.slow
def test_the_command_prints_its_address_opens_one_that_works_once_and_ends_on_sigterm(
    page, endpoint, tmp_path
):
    browser, opened = tmp_path / "browser", tmp_path / "url"
    browser.write_text(f'#!/bin/sh\necho "$1" > {opened}.new && mv {opened}.new {opened}\n')
    browser.chmod(0o700)
    command = [TWLIVE, "view", "--endpoint", endpoint, "--port"]
    with running(*command, "0", "--open", env={**os.environ, "BROWSER": str(browser)}) as process:
        url = process.stdout.readline().strip()
        assert urlsplit(url).hostname == "127.0.0.1"
        until(opened.exists)
        once = opened.read_text().strip()
        page.goto(once)
        assert (token_of(page.url), status_of(once), status_of(url)) == (token_of(url), 403, 200)
        second = subprocess.run(
            [*command, str(urlsplit(url).port)], capture_output=True, text=True, timeout=DEADLINE_S
        )
        assert second.returncode == 1
        assert second.stderr.startswith("error: cannot serve the page")
        process.terminate()
        assert process.wait(DEADLINE_S) == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["absent.mcap", "--port", "0"], "does not exist"),
        (["take.mcap", "--endpoint", "ipc://s"], "not both"),
        (["take.mcap", "--terminal"], "twlive-replay"),
        (["--socket", "page"], "only a reverse proxy"),
        (["--frame-in", "http://ha.example:8123"], "give --frame-in that address"),
        (["--background", "empty.csv"], "for a FILE"),
        (["--url", "https://pi.example", "--open"], "neither --terminal nor --open"),
    ],
)
def test_a_mistake_gets_one_message(arguments, words):
    outcome = subprocess.run(
        [TWLIVE, "view", *arguments], capture_output=True, text=True, timeout=DEADLINE_S
    )
    assert (outcome.returncode, outcome.stdout, outcome.stderr.count("\n")) == (1, "", 1)
    assert words in outcome.stderr
