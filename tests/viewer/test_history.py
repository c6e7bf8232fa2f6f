"""Looking back on the page, against real daemons."""

import re
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from tests.hardware.conftest import install, libraries, served, signals_file  # noqa: F401
from tests.hardware.daemon import Daemon
from tests.hardware.standin.sdk import FAULTS, simulate_loop, write_signals
from tests.room.test_history import keep, unix_s
from tests.service.conftest import folder  # noqa: F401
from tests.service.rig import serving
from tests.viewer.rig import PHONE, fits_the_window, person, scene, viewer
from tests.viewer.test_drawing import Dozing, home  # noqa: F401
from twlive.config.settings import Config
from twlive.config.state import claimed_folder
from twlive.result import ZoneCount
from twlive.room.events import EventFinder
from twlive.viewer.control import stored_history

pytestmark = pytest.mark.slow

EVENING_S = unix_s("2026-03-01T22:00+09:00")
"""A Sunday, in the browser's time zone."""
SLEEPER = person(1, zones=("bed",), breaths_per_minute=13.0, posture="lying")
UP = person(1, zones=(), breaths_per_minute=None, posture="standing")
VISITOR = person(2, zones=(), breaths_per_minute=18.0, posture="sitting")
NIGHT = {
    0: (),
    30: (SLEEPER,),
    60: (SLEEPER, VISITOR),
    90: (SLEEPER,),
    200: (UP._replace(posture="on_floor"),),
    205: (SLEEPER,),
    300: None,
    301: (SLEEPER,),
    470: (UP,),
    471: (),
    475: (VISITOR,),
    476: (),
}
"""Who is there from each minute on. At None the daemon is stopped."""


def night():
    frame, finder = scene(0), EventFinder()
    for at_s in range(0, 8 * 3600, 5):
        if (tracks := NIGHT[max(minute for minute in NIGHT if 60 * minute <= at_s)]) is None:
            continue
        in_bed = SLEEPER in tracks
        yield replace(
            frame,
            mono_ns=at_s * 10**9,
            time_ns=(EVENING_S + at_s) * 10**9,
            tracks=tracks,
            zones=(ZoneCount("bed", in_bed, in_bed, "occupied" if in_bed else "clear"),),
            occupancy="occupied" if tracks else "clear",
            events=finder.process(tracks),
        )


@pytest.fixture
def morning(home, page):  # noqa: F811
    """A viewer's address, and a way to run its daemon at 8 on the next day."""
    keep(home / "state/history.sqlite", night())

    @contextmanager
    def daemon():
        with serving(Dozing(EVENING_S + 10 * 3600), home, history={"days": 3660}):
            yield

    with viewer(f"ipc://{home}/pub") as url:
        yield url, daemon


def entry(page, words):
    return page.locator("#happenings button", has_text=words)


def test_on_a_phone_three_taps_find_when_the_bed_was_last_left(page, morning):
    url, daemon = morning
    page.set_viewport_size(PHONE)
    with daemon():
        page.goto(url)
        page.get_by_role("button", name="History").tap()
        expect(page.locator("#glance li").first).to_be_in_viewport()
        expect(page.locator("#glance")).to_contain_text("05:50")
        page.locator("#lanes").get_by_role("button", name="bed").tap()
        page.locator("#happenings button").first.tap()
        expect(page.locator("#day-note")).to_have_text("Left bed. Mon, Mar 2, 05:50:00.")
        expect(page.locator(".lane .chosen")).to_be_in_viewport()

        page.locator("#lanes").get_by_role("button", name="bed").tap()
        entry(page, "The room: occupied, for 60 s").tap()
        assert page.locator(".lane .occupied.chosen").first.bounding_box()["width"] > 44
        assert fits_the_window(page)
        shown = page.locator("#day-shown").text_content()
        assert shown == "Mon, Mar 2, 05:54 to Mon, Mar 2, 05:57"
        expect(page).to_have_url(re.compile("minutes=3"))
        page.reload()
        expect(page.locator("#day-shown")).to_have_text(shown)
        page.get_by_label("How much to show").select_option("An hour")
        expect(page.locator("#day-shown")).to_have_text(re.compile("05:25 to .* 06:25"))


def test_the_keys_choose_from_the_list_and_words_give_true_ends(page, morning):
    url, daemon = morning
    with daemon():
        page.goto(url)
        expect(page.locator("#rates .x-labels")).to_have_text("16:0020:0000:0004:0008:00")
        entry(page, "On the floor for 5 min").press("ArrowUp")
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        expect(page.locator("#day-note")).to_contain_text("From Mon, Mar 2, 01:20:00 to")
        expect(page.locator("#day-length")).to_have_value("15")
        expect(entry(page, "On the floor for 5 min")).to_be_focused()

        page.get_by_label("How much to show").select_option("A day")
        lines = page.locator("#rates .rate")
        expect(lines).to_have_count(5)  # the fall breaks one, and so does the daemon's short stop
        assert len(set(lines.evaluate_all("all => all.map(l => getComputedStyle(l).stroke)"))) == 4
        expect(page.locator("#rates .person")).to_have_text(["1", "2", "3", "4"])
        page.get_by_label("Earlier").click()
        expect(page.locator("#day-window")).to_have_text(re.compile("to Mon, Mar 2, 00:00"))
        expect(entry(page, "bed: occupied, for 2 h 50 min")).to_contain_text("to Mon, Mar 2, 01:20")


def test_the_history_outlasts_its_daemon_even_if_the_viewer_may_not_read_it(page, morning, home):  # noqa: F811
    url, daemon = morning
    with daemon():
        page.goto(url)
        expect(entry(page, "Left bed")).to_have_count(2)
    expect(page.locator("#level")).to_have_text(re.compile("Ended|Stale"))
    page.get_by_label("Earlier").click()
    expect(entry(page, "Arrived in bed")).to_have_count(1)
    (home / "state/history.sqlite").rename(home / "elsewhere")
    expect(page.locator("#day-trouble")).to_have_text(re.compile("^The daemon is not running"))
    entry(page, "Arrived in bed").click()
    expect(page.locator("#day-shown")).to_contain_text("22:28")


def test_two_daemons_keep_their_own_histories_through_an_outage(page, install, tmp_path):  # noqa: F811
    """Both have the default name and one state_dir. In each room a chest rises and falls."""
    sdks, breath = (install(), install()), simulate_loop(32)
    for sdk in sdks:
        (sdk.folder / "state").symlink_to(tmp_path)
        write_signals(sdk.signals, breath, loop_s=4)
    settings = "\nrate_hz = 10\nhistory.days = 1\nroom.zones.{} = [[-1, 1], [1.5, 3]]"
    with (
        closing(Daemon(sdks[0], settings=settings.format("desk"))) as hall,
        closing(Daemon(sdks[1], settings=settings.format("bed"))) as bedroom,
        viewer(hall.endpoint, bedroom.endpoint) as url,
    ):
        is_occupied = lambda tracks: tracks["occupancy"] == "occupied"  # noqa: E731
        for daemon in (hall, bedroom):
            daemon.until("tracks", is_occupied)
        with bedroom.sdk.fault("unplugged"):
            bedroom.outage(FAULTS["unplugged"])
        bedroom.fresh_frame()
        bedroom.until("tracks", is_occupied)
        bedroom.fresh_frame()
        bedroom.process.terminate()
        bedroom.until("status", lambda status: status["state"] == "stopped")

        page.goto(url)
        expect(page.locator(".lane button")).to_have_text(["The room", "desk"])
        expect(entry(page, "desk: occupied")).to_have_count(1)
        page.locator("#sensors button").last.click()
        expect(page.locator(".lane button")).to_have_text(["The room", "bed"])
        expect(entry(page, "bed: occupied")).to_have_count(2)


def test_a_viewer_that_starts_while_the_daemon_is_stopped_finds_its_history(page, endpoint):
    for name, at in (("hall", "ipc://elsewhere"), ("bedroom", endpoint)):
        with claimed_folder(Config(name=name, endpoint=at)) as own:
            keep(own / "history.sqlite", night() if name == "bedroom" else ())
    assert stored_history("tcp://127.0.0.1:5556", named=str(own / "history.sqlite")) is None
    with viewer(endpoint) as url:
        page.goto(f"{url}&day={1000 * (EVENING_S + 14 * 3600)}")
        expect(entry(page, "Left bed")).to_have_count(2)
