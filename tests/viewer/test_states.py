"""What the page says about its sensors and their daemons, in the system's Chromium."""

import re
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from tests.viewer.rig import (
    PHONE,
    RUNNING,
    daemon,
    fits_the_window,
    free_port,
    person,
    scene,
    viewer,
)
from twlive.result import ZoneCount

pytestmark = pytest.mark.slow


def levels_from_now_on(page):
    """Gives a function that lists every word that the page has shown for its level since."""
    page.evaluate("""() => {
        const level = document.getElementById("level");
        window.levels = [level.textContent];
        const observer = new MutationObserver(() => levels.push(level.textContent));
        observer.observe(level, {childList: true});
    }""")
    return lambda: set(page.evaluate("levels"))


def test_two_daemons_of_one_name_are_two_sensors_and_the_choice_survives_a_reload(page, endpoint):
    other, tabs = endpoint + "2", page.locator("#sensors button")
    page.set_viewport_size(PHONE)
    with (
        daemon(endpoint, sensor="raspberrypi"),
        daemon(other, lambda seq: scene(seq, tracks=(person(),)), sensor="raspberrypi"),
        viewer(endpoint, other) as url,
    ):
        page.goto(url)
        expect(tabs).to_have_text(
            [f"raspberrypi at {endpoint} clear", f"raspberrypi at {other} 1 person"]
        )
        expect(page.locator("#nobody")).to_have_text("Nobody is detected.")
        tabs.nth(1).tap()
        for _ in range(2):
            expect(page).to_have_title(f"raspberrypi at {other} · twlive")
            expect(tabs.nth(1)).to_have_attribute("aria-pressed", "true")
            expect(page.locator("#people li")).to_have_count(1)
            assert parse_qs(urlsplit(page.url).query)["endpoint"] == [other]
            assert fits_the_window(page)
            page.reload()


def test_the_room_and_its_zones_show_the_pipelines_occupancy_until_it_is_old(page, endpoint):
    word, said = page.locator("#occupancy"), ["unknown"]
    room = {"zones": [{"name": "bed", "outline_m": [[0, 1], [1, 1], [1, 2]]}]}

    def frames(seq):
        zone = ZoneCount("bed", 0, said[0] == "occupied", said[0])
        return scene(seq, occupancy=said[0], zones=(zone,))

    with daemon(endpoint, frames, RUNNING | {"plan": room}) as status, viewer(endpoint) as url:
        page.goto(url)
        expect(page.locator("#nobody")).to_contain_text("has not looked long")
        for said[0], count in (("unknown", "?"), ("occupied", 0), ("clear", 0)):
            expect(word).to_have_text(said[0].title())
            expect(page.locator(f"#zones .{said[0]}")).to_have_text(f"bed {count}")
            expect(page.locator(f"#plan .zone-name.{said[0]}")).to_have_text(f"bed{count}")
        status["state"] = "stopped"
        expect(word).to_have_text("Unknown")
        expect(page.locator("#zones li")).to_have_text("bed ?")


def test_a_sensor_that_is_no_longer_served_is_not_replaced_by_another(page, endpoint):
    other, port, level = endpoint + "2", free_port(), page.locator("#level")
    page.set_viewport_size(PHONE)
    with daemon(endpoint), daemon(other, lambda seq: scene(seq, tracks=(person(),)), sensor="den"):
        with viewer(endpoint, port=port) as url:
            page.goto(url)
            expect(level).to_have_text("Live")
        expect(level).to_have_text("Offline")
        page.locator("#flags").scroll_into_view_if_needed()
        expect(page.locator("h1")).not_to_be_in_viewport()
        expect(level).to_be_in_viewport(ratio=1)
        with viewer(other, port=port):
            expect(page.locator("#offer")).to_have_text("Show den instead")
            expect(page.locator("#notices")).to_contain_text(f"for the sensor at {endpoint},")
            expect(page.locator("#people li")).to_have_count(0)
            page.locator("#offer").click()
            expect(page.locator("#people li")).to_have_count(1)


def test_a_dismissed_outcome_stays_away_until_there_is_another(page, endpoint):
    panel, came_s = page.locator("#calibration"), [time.monotonic() - 20]

    def frames(seq):
        told["age_s"] = time.monotonic() - came_s[0]
        return scene(seq)

    told = {"kind": "walk", "phase": "refused"}
    status = RUNNING | {"calibration": told}
    with daemon(endpoint, frames, status), viewer(endpoint, endpoint + "2") as url:
        page.goto(url)
        page.get_by_label("Dismiss").click()
        for leave in (page.locator("#sensors button").last.click, page.reload):
            leave()
            page.locator("#sensors button").first.click()
            expect(page.locator("#state")).to_have_text("running")
            expect(panel).to_be_hidden()
        came_s[0] = time.monotonic()
        expect(panel).to_be_visible()


def test_an_endpoint_that_is_down_is_shown_as_missing(page, endpoint, impatient):
    other, tabs = endpoint + "2", page.locator("#sensors button")
    with (
        daemon(endpoint, lambda seq: scene(seq, tracks=(person(),))),
        viewer(endpoint, other) as url,
    ):
        page.goto(url)
        expect(tabs).to_have_text(["hall 1 person", f"{other} missing"])
        tabs.nth(1).click()
        expect(page.locator("#level")).to_have_text("Missing")
        expect(page.locator("#notices code")).to_have_text([other])
        expect(page.locator("#people li")).to_have_count(0)
        expect(page.locator("#nobody")).to_have_text("Nothing is known.")


def test_the_page_follows_a_restart_under_a_new_name_and_source(page, endpoint):
    level, badges = page.locator("#level"), page.locator("#badges span")
    with viewer(endpoint) as url:
        page.goto(url)
        with daemon(endpoint, lambda seq: scene(seq, tracks=(person(),))) as status:
            expect(badges).to_have_text(["Simulated: no real sensor"])
            expect(page.locator("#people li")).to_have_count(1)
            status["state"] = "stopped"
            expect(level).to_have_text("Ended")
        with daemon(endpoint, None, {"state": "starting"}, sensor="attic", source="walabot"):
            expect(page).to_have_title("attic · twlive")
            expect(badges).to_have_count(0)
            expect(page.locator("#people li")).to_have_count(0)
        with daemon(endpoint, sensor="cellar", source="walabot"):
            expect(level).to_have_text("Live")
            expect(page.locator("#sensors button")).to_contain_text(["cellar"])


def test_a_recording_and_the_frames_that_it_lost_are_shown(page, endpoint):
    status = RUNNING | {"recording": True, "unrecorded": 7}
    with daemon(endpoint, status=status, source="walabot"), viewer(endpoint) as url:
        page.goto(url)
        expect(page.locator("#badges")).to_have_text("Recording")
        expect(page.locator("#unrecorded-figure:visible")).to_have_text("Not recorded7")


def test_a_replayed_stream_says_so_and_gives_its_recorded_time(page, endpoint):
    with daemon(endpoint, source="replay"), viewer(endpoint) as url:
        page.goto(url)
        expect(page.locator("#level")).to_have_text("Replay")
        expect(page.locator("#badges")).to_have_text("Replay of a file")
        expect(page.locator("#recorded")).to_have_text("2023-11-15 07:13:20.000")  # in Tokyo


def test_half_a_frame_a_second_is_steady(page, endpoint):
    status = RUNNING | {"rate_hz": 0.0}
    with viewer(endpoint) as url:
        page.goto(url)
        with daemon(endpoint, status=status, period_s=2):
            expect(page.locator("#level")).to_have_text("Live")
            levels, first = levels_from_now_on(page), int(page.locator("#seq").text_content())
            expect(page.locator("#seq")).to_have_text(str(first + 2))
            expect(page.locator("#rate")).to_have_text(re.compile(r"0\.[45] /s"))
            assert levels() == {"Live"}


def test_a_daemon_that_is_starting_is_not_stale(page, endpoint):
    flowing = []
    frames = lambda seq: scene(seq) if flowing else None  # noqa: E731
    with daemon(endpoint, frames, {"state": "starting"}) as status, viewer(endpoint) as url:
        page.goto(url)
        expect(page.locator("#notices")).to_contain_text("The daemon is starting.")
        levels = levels_from_now_on(page)
        flowing.append(True)
        status["state"] = "running"
        expect(page.locator("#level")).to_have_text("Live")
        assert levels() == {"Starting", "Live"}


def test_a_notice_is_a_sentence_with_its_commands_set_as_code(page, endpoint):
    status = {"state": "no_background", "cause": "there is no background; run `twlive calibrate`"}
    with daemon(endpoint, status=status), viewer(endpoint) as url:
        page.goto(url)
        expect(page.locator("#notices")).to_have_text(
            "There is no background; run twlive calibrate."
        )
        expect(page.locator("#notices code")).to_have_text("twlive calibrate")


def test_it_says_why_it_is_stale(page, endpoint, impatient):
    notices, level = page.locator("#notices"), page.locator("#level")
    with viewer(endpoint) as url:
        page.goto(url)
        with daemon(endpoint, None, {"state": "no_sensor", "cause": "plug it in", "rate_hz": 0}):
            expect(notices).to_have_text("No frame has come yet. Plug it in.")
        expect(notices).to_contain_text("The daemon has stopped")
        expect(level).to_have_text("Stale")
        expect(page.locator("#rate")).to_have_text("–")


def test_a_calibration_shows_from_its_countdown_to_its_outcome(page, endpoint):
    panel, dial = page.locator("#calibration"), page.locator("#calibration-dial")

    def told(phase, message, remaining_s=None, age_s=0.0):
        fields = {"phase": phase, "message": message, "remaining_s": remaining_s, "age_s": age_s}
        return {"kind": "background", **fields}

    with daemon(endpoint) as status, viewer(endpoint) as url:
        page.goto(url)
        expect(page.locator("#level")).to_have_text("Live")
        expect(panel).to_be_hidden()
        status["calibration"] = told("countdown", "Leave the room.", 9.9)
        expect(panel).to_contain_text(
            re.compile(r"About to calibrate.*Leave the room\.", re.DOTALL)
        )
        expect(dial).to_have_text("10")
        status["calibration"] = told("measuring", "Stay out.", 2.9)
        expect(panel).to_contain_text("Measuring the empty room")
        expect(dial).to_have_text("3")
        status["calibration"] = told("refused", "someone moved. Run `twlive calibrate` again")
        expect(panel).to_contain_text("Calibration refused")
        expect(panel).to_contain_text("Someone moved. Run twlive calibrate again.")
        page.get_by_label("Dismiss").click()
        expect(panel).to_be_hidden()
        status["calibration"] = told("done", "The background is stored.")
        expect(panel).to_be_visible()
        expect(panel).to_contain_text("Calibration done")
        status["calibration"] = told("done", "The background is stored.", age_s=3600.0)
        expect(panel).to_be_hidden()
