"""The page, in the system's Chromium."""

import itertools
import re
import shutil
import threading
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.stream.rig import DEADLINE_S, publisher, result, until
from twlive.viewer.watch import PALETTE

RUNNING = {"state": "running", "rate_hz": 19.5, "latency_ms": 0.4, "drops": 2}


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    expect.set_options(timeout=DEADLINE_S * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(), []
    page.set_default_timeout(DEADLINE_S * 1000)
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    page.close()
    assert not errors


@contextmanager
def daemon(endpoint, status=RUNNING, frames=True, flags=(), **origin):
    stop = threading.Event()

    def publish():
        with publisher(endpoint, **origin) as source:
            for seq in itertools.takewhile(lambda _: not stop.wait(0.05), itertools.count()):
                if frames:
                    source.publish(result(seq, flags=flags))
                source.publish_status(status)

    thread = threading.Thread(target=publish)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def brightest(page, name):
    """The azimuth and elevation of the brightest pixel in the plot, and its level."""
    pixels = page.locator(f"#{name}").evaluate(
        "c => [c.width, c.getContext('2d').getImageData(0, 0, c.width, c.height).data.join()]"
    )
    image = np.array(pixels[1].split(","), int).reshape(-1, pixels[0], 4)
    opaque = image[..., 3] == 255
    rows, columns = (np.flatnonzero(opaque.mean(axis=axis) > 0.5) for axis in (1, 0))
    plot = image[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1, :3]
    warmth = plot[..., 0] + plot[..., 1]
    row, column = np.unravel_index(warmth.argmax(), warmth.shape)
    level = np.abs(PALETTE - plot[row, column]).sum(axis=1).argmin() / 255
    return 180 * column / len(columns) - 90, 90 - 180 * row / len(rows), level


def test_it_draws_what_was_sent_upright_on_one_scale(page, viewer, endpoint):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with daemon(endpoint, flags=("no_model",)), viewer(endpoint) as url:
        page.goto(url)
        expect(page.locator("#source")).to_contain_text("Simulated")
        expect(page.locator("dl")).to_contain_text(
            re.compile(r"running.*19\.5 /s.*0\.4 ms.*m1.*no_model", re.DOTALL)
        )
        expect(page.locator("#ticks span")).to_have_text(["0", "15", "30", "45", "60"])
        raw, clean = brightest(page, "raw"), brightest(page, "clean")
    assert raw[:2] == pytest.approx((30, 20), abs=2)
    assert clean[:2] == pytest.approx((-45, -20), abs=2)
    assert clean[2] == pytest.approx(40 / 60, abs=0.12)
    assert raw[2] > 0.8
    assert all(request.startswith(url) for request in requests)


def test_it_says_why_it_is_stale_and_comes_back_by_itself(page, viewer, endpoint):
    notice, level = page.locator("#notice"), page.locator("#level")
    with viewer(endpoint) as url:
        page.goto(url)
        expect(notice).to_contain_text("Nothing has come from")
        with daemon(endpoint, {"state": "no_sensor", "cause": "Plug it in."}, frames=False):
            expect(notice).to_have_text("No frame yet. Plug it in.")
        with daemon(endpoint, source="walabot"):
            expect(level).to_have_text("Live")
            expect(page.locator("#source")).to_be_hidden()
        expect(notice).to_contain_text("The daemon has stopped")
        expect(level).to_have_text("Stale")
        expect(page.locator("#rate")).to_have_text("–")
    expect(notice).to_contain_text("Reconnecting")
    with daemon(endpoint), viewer(endpoint, port=urlsplit(url).port):
        expect(level).to_have_text("Live")
        expect(notice).to_be_hidden()


def test_a_phone_can_choose_a_sensor_whose_words_stay_text(page, viewer, endpoint):
    markup = "<img src=x>" + "long" * 13
    status = {"state": markup, "cause": markup}
    page.set_viewport_size({"width": 360, "height": 740})
    with (
        daemon(endpoint, sensor="0 hall"),
        daemon(endpoint + "2", status, flags=(markup,), sensor=markup, source="replay"),
        viewer(endpoint, endpoint + "2") as url,
    ):
        page.goto(url)
        until(lambda: page.locator("option").count() == 2)
        page.select_option("#sensor", markup)
        expect(page.locator("#source")).to_contain_text("Replay")
        for name in ("notice", "state", "flags"):
            expect(page.locator(f"#{name}")).to_have_text(markup)
        assert page.locator("img").count() == 1  # the logo
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_page_from_elsewhere_cannot_read_the_frames(page, viewer, endpoint):
    attempt = """url => new Promise(settle => {
        const socket = new WebSocket(url.replace('http', 'ws') + 'live');
        socket.onopen = () => settle('open');
        socket.onerror = () => settle('refused');
    })"""
    with viewer(endpoint) as url, viewer(endpoint) as elsewhere:
        # A refusal is a page with no content policy, which would block the attempt by itself.
        page.goto(elsewhere + "absent")
        assert page.evaluate(attempt, elsewhere) == "open"
        assert page.evaluate(attempt, url) == "refused"
