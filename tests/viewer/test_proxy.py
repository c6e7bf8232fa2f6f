"""The page behind a reverse proxy: the manual's nginx block, with https, on loopback."""

import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

from tests.stream.rig import TWLIVE, running, until
from tests.viewer.rig import daemon, free_port, person, scene, status_of, viewer
from twlive.errors import UserError
from twlive.viewer.listener import Proxy

MANUAL = Path(__file__).parents[2] / "docs" / "viewer.md"
SOCKET = "/var/lib/twlive-view/page.sock"
HOST = "pi.localhost"
"""A name of its own to the viewer, which a browser takes to be loopback."""


@pytest.fixture
def nginx(tmp_path):
    """Runs the manual's block after `edit`, and gives the page's address and the viewer's port.

    The manual's socket is replaced by that port, unless `edit` has named another.
    """
    if not (program := shutil.which("nginx") or shutil.which("/usr/sbin/nginx")):
        pytest.skip("nginx is not installed")
    certify = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key"
    subprocess.run(
        [*certify.split(), "-out", "cert", "-subj", f"/CN={HOST}"], cwd=tmp_path, check=True
    )

    def is_listening(port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    @contextmanager
    def run(edit=lambda block: block):
        front, back = free_port(), free_port()
        (block,) = re.findall(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)
        scratch = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        (tmp_path / "nginx.conf").write_text(f"""
            daemon off; master_process off; pid pid; error_log errors.log; events {{}}
            http {{
                access_log requests.log;
                {"".join(f"{name}_temp_path scratch;" for name in scratch)}
                server {{
                    listen 127.0.0.1:{front} ssl; ssl_certificate cert; ssl_certificate_key key;
                    {edit(block).replace(f"unix:{SOCKET}:", f"127.0.0.1:{back}")}
                }}
            }}""")
        with running(program, "-p", tmp_path, "-c", "nginx.conf", "-e", "errors.log"):
            until(lambda: is_listening(front))
            yield f"https://{HOST}:{front}/radar/", back

    return run


@pytest.mark.slow
def test_the_manuals_proxy_shows_the_room_outlasts_a_restart_and_logs_no_token(
    page, endpoint, nginx, tmp_path
):
    path = endpoint.removeprefix("ipc://") + "-page"
    with (
        nginx(lambda block: block.replace(SOCKET, path)) as (url, _),
        daemon(endpoint, lambda seq: scene(seq, tracks=(person(),))),
    ):
        command = TWLIVE, "view", "--endpoint", endpoint, "--socket", path, "--url", url
        with running(*command) as view:
            printed = view.stdout.readline().strip()
            assert printed.startswith(f"{url}?token=")
            assert page.goto(url).status == 403
            page.goto(printed)
            expect(page.locator("#count")).to_have_text("1 person")
        expect(page.locator("#notices")).to_contain_text("The viewer does not answer.")
        assert page.evaluate("url => fetch(url).then(answer => answer.status)", printed) == 502
        with running(*command) as view:
            assert view.stdout.readline().strip() == printed
            expect(page.locator("#level")).to_have_text("Live")
    assert not any("token" in log.read_text() for log in tmp_path.glob("*.log"))


@pytest.mark.slow
def test_a_proxy_may_keep_the_path_and_the_host(page, endpoint, nginx):
    keep = lambda block: block.replace(":/;", ":; proxy_set_header Host $host;")  # noqa: E731
    with nginx(keep) as (url, port), daemon(endpoint), viewer(endpoint, port=port, url=url) as own:
        page.goto(own)
        expect(page.locator("#level")).to_have_text("Live")


@pytest.mark.slow
def test_a_proxy_keeps_the_websocket_of_a_hidden_tab(page, endpoint, nginx, monkeypatch):
    monkeypatch.setattr("twlive.viewer.server.HEARTBEAT_S", 0.8)
    hasty = lambda block: block.replace("access_log", "proxy_read_timeout 2s; access_log")  # noqa: E731
    page.add_init_script("requestAnimationFrame = () => {}")  # as in a hidden tab
    with nginx(hasty) as (url, port), viewer(endpoint, port=port, url=url) as own:
        with page.expect_websocket() as opening:
            page.goto(own)
        with pytest.raises(PlaywrightTimeout):
            opening.value.wait_for_event("close", timeout=3000)


@pytest.mark.slow
def test_behind_a_proxy_that_was_not_named_the_page_says_what_to_do(page, endpoint, nginx):
    with nginx() as (url, port), daemon(endpoint), viewer(endpoint, port=port) as own:
        page.goto(f"{url}?{urlsplit(own).query}")
        expect(page.locator("#notices")).to_contain_text("needs this page's address as --url")
        expect(page.locator("#seq")).to_have_text("–")


def test_only_the_named_host_and_origin_are_let_in(endpoint):
    port = free_port()
    with viewer(endpoint, port=port, url="https://Pi.example:443/radar") as url:
        assert url.startswith("https://pi.example/radar/?token=")
        direct = f"http://127.0.0.1:{port}/radar/?{urlsplit(url).query}"
        for host, origin, status in [
            ("pi.example", "https://pi.example", 200),
            (f"127.0.0.1:{port}", "https://pi.example", 200),
            ("pi.example", "http://pi.example", 403),
            ("pi.example", "https://pi.example:8443", 403),
            ("pi.example", "https://other.example", 403),
            ("other.example", "https://pi.example", 403),
        ]:
            assert status_of(direct, Host=host, Origin=origin) == status, (host, origin)


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("http://pi.example/", "in clear"),
        ("pi.example/radar", "not an address"),
        ("https://pi.example/?token=1", "not an address"),
        ("https://pi.example/a/../{b}", "not an address"),
    ],
)
def test_an_address_that_cannot_serve_is_refused(url, words):
    with pytest.raises(UserError, match=words):
        Proxy.at(url)
