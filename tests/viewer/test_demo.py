"""`twlive demo` on the page."""

import os
import re
import signal
import socket
import subprocess

import pytest
from playwright.sync_api import expect

from tests.stream.rig import DEADLINE_S, TWLIVE, running


@pytest.mark.slow
def test_a_first_demo_says_that_it_is_compiling_on_the_port_asked_for(
    page, endpoint, tmp_path_factory
):
    with socket.create_server(("127.0.0.1", 0)) as holder:
        port = holder.getsockname()[1]
    own = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_RUNTIME_DIR"), str(tmp_path_factory.mktemp("d")))
    command = TWLIVE, "demo", "--endpoint", endpoint, "--port", str(port), "--terminal"
    with running(*command, env=os.environ | own, stderr=subprocess.PIPE) as demo:
        url = next(found[0] for line in demo.stderr if (found := re.search(r"http://\S+", line)))
        assert url.startswith(f"http://127.0.0.1:{port}/?token=")
        page.goto(url)
        expect(page.locator("#level")).to_have_text("Starting")
        expect(page.locator("#notices")).to_contain_text("compiling, about half a minute")
        assert "twlive run" not in next(line for line in demo.stdout if "compiling" in line)
        demo.send_signal(signal.SIGINT)
        assert demo.wait(DEADLINE_S) == 0
