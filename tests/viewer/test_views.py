"""What the page draws of a stream, in the system's Chromium."""

import re
from dataclasses import asdict
from itertools import combinations
from urllib.parse import urljoin

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.stream.rig import SOFA, UNPLACED, until
from tests.viewer.rig import (
    PHONE,
    RUNNING,
    daemon,
    fits_the_window,
    painted,
    person,
    place_of,
    review,
    scene,
    viewer,
)
from twlive.result import Target, ZoneCount
from twlive.room.plan import Room

pytestmark = pytest.mark.slow

ROOM = {
    "walls_m": [[-2, 0.25], [2, 0.25], [2, 4]],
    "zones": [
        {"name": "sofa", "outline_m": [[0, 1.5], [1, 1.5], [1, 2.5], [0, 2.5]]},
        {"name": "door", "outline_m": [[-2, 3], [-1, 3], [-1, 4], [-2, 4]]},
    ],
}


def test_the_images_are_upright_on_one_scale_and_nothing_is_fetched_from_elsewhere(page, endpoint):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    with daemon(endpoint, lambda seq: scene(seq, flags=("no_model",))), viewer(endpoint) as url:
        page.goto(url)
        expect(page.locator("#image-top")).to_have_text("60 × noise floor")
        expect(page.locator("#figures")).to_contain_text(
            re.compile(r"running.*19\.5 /s.*0\.4 ms.*m1.*no_model", re.DOTALL)
        )
        images = painted(page, "raw"), painted(page, "clean")
    for image, azimuth, elevation, amplitude in zip(
        images, (30, -45), (20, -20), (60, 40), strict=True
    ):
        assert np.unravel_index(image.argmax(), image.shape) == (90 - elevation, 90 + azimuth)
        assert image.max() == round(255 * amplitude / 60)
    assert all(request.startswith(urljoin(url, "/")) for request in requests)


def test_the_plan_tells_people_from_objects_among_walls_and_zones(page, endpoint):
    targets = Target(0.6, 0, 2.1, 30), Target(-1.25, 0, 1.5, 25)
    zones = SOFA, ZoneCount("door", 0, False, "clear")
    frames = lambda seq: scene(seq, targets=targets, tracks=(person(),), zones=zones)  # noqa: E731
    with daemon(endpoint, frames, RUNNING | {"plan": ROOM}), viewer(endpoint) as url:
        page.goto(url)
        expect(page.locator("#plan .zone-name")).to_have_text(["sofa1", "door0"])
        expect(page.locator("#plan .person")).to_have_text(["3"])
        expect(page.locator("#plan .object")).to_have_count(1)
        expect(page.locator("#zones li")).to_have_text(["sofa 1", "door 0"])
        expect(page.locator("#zones .occupied")).to_have_text(["sofa 1"])
        expect(page.locator("#key li:visible")).to_have_text(
            ["Person", "Trail", "Object", "Wall", "Zone", "Sensor"]
        )
        places = {".person": (0.5, 2), ".object": (-1.25, 1.5), ".sensor": (0, 0)}
        places |= {".zone.occupied": (0.5, 2), ".wall": (0, 0.25)}
        for selector, place in places.items():
            assert place_of(page, "plan", selector) == pytest.approx(place, abs=0.03), selector


def test_a_faint_object_stays_for_a_second_after_its_echo(page):
    fan = (Target(1, 0, 1, 15),)
    with review(scene(seq, targets=fan if seq < 3 else ()) for seq in range(41)) as url:
        page.goto(url + "&at=1")
        expect(page.locator("#frame-number")).to_have_text("20")
        expect(page.locator("#plan .object")).to_have_count(1)
        page.keyboard.press("End")
        expect(page.locator("#plan .object")).to_have_count(0)


def points(lines):
    texts = lines.evaluate_all("lines => lines.map(line => line.getAttribute('points'))")
    return np.array([pair.split(",") for pair in " ".join(texts).split()], float)


def test_the_waterfall_and_a_short_trail_follow_someone_who_walks_away(page):
    def walk(seq):
        z_m = 1 + 0.1 * seq / 20
        return scene(seq, z_m, targets=(), tracks=(person(1, 0, z_m, activity="moving"),))

    with review(map(walk, range(401))) as url:
        page.goto(url + "&at=20")
        expect(page.locator("#level")).to_have_text("Paused")
        expect(page.locator("#waterfall .y-labels span")).to_have_text(list("012345"))
        expect(page.locator("#range-top")).to_contain_text("30 dB")
        assert place_of(page, "waterfall", ".person")[1] == pytest.approx(3, abs=0.05)
        waterfall, trail = painted(page, "waterfall"), points(page.locator("#plan .trail"))
    rows, columns = waterfall.shape
    for ago_s, range_m in ((0.1, 3), (10, 2), (19.9, 1)):
        column = waterfall[:, round(columns * (1 - ago_s / 30))]
        assert 5 * (1 - column.argmax() / rows) == pytest.approx(range_m, abs=0.08)
    assert (waterfall[:, : columns // 3 - 5] == -1).all()  # before the take began
    assert np.ptp(trail[:, 1]) / 100 * 4 == pytest.approx(0.6, abs=0.02)  # 6 s of a 4 m plan


def test_each_still_person_has_a_breathing_trace_and_a_rate_if_it_is_sure(page):
    def sit(seq):
        slow, quick = (np.sin(2 * np.pi * rate / 60 * seq / 20 + 0.1) for rate in (12, 20))
        first = person(1, chest_mm=2 * slow, breaths_per_minute=12.2)
        if seq < 110:  # sitting down, which must not set the trace's scale
            first = person(1, chest_mm=50.0, activity="moving")
        return scene(seq, tracks=(first, person(2, -1, chest_mm=quick, breaths_per_minute=None)))

    with review(map(sit, range(701))) as url:
        page.goto(url + "&at=35")
        expect(page.locator("#level")).to_have_text("Paused")
        expect(page.locator("#people .reading")).to_have_text(
            ["12 breaths a minute", "– rate not sure"]
        )
        expect(page.locator(".breathing")).to_contain_text(["4.0 mm", "2.0 mm"])
        expect(page.locator("#caution")).to_be_visible()
        for index, breaths in enumerate((6, 10)):
            heights = points(page.locator(".breath").nth(index))[:, 1]
            assert np.abs(np.fft.rfft(heights - 50)).argmax() == breaths


def test_nothing_is_drawn_across_a_gap_of_two_seconds(page):
    def sit(seq):
        return scene(seq, tracks=(person(1, seq / 200, chest_mm=float(np.sin(seq / 10))),))

    with review(sit(seq) for seq in range(101) if not 40 < seq < 80 and seq != 20) as url:
        page.goto(url + "&at=5")
        expect(page.locator("#frame-number")).to_have_text("100")
        runs_s = [0.3 * points(run)[[0, -1], 0] - 25 for run in page.locator(".breath").all()]
        steps = [
            np.diff(points(piece)[:, 0]).max() for piece in page.locator(".trail[points]").all()
        ]
        blank = (painted(page, "waterfall")[:, -100:] == -1).all(axis=0)  # a column a frame
    assert np.array(runs_s) == pytest.approx(np.array([(0, 2), (4, 5)]), abs=0.01)
    assert max(steps) / 100 * 4 == pytest.approx(2 / 200, abs=0.001)  # the one lost frame
    assert np.flatnonzero(blank).tolist() == list(range(40, 78))


def test_zone_labels_stay_in_the_plan_and_off_each_other_at_any_width(page):
    outlines = [[[x, 3.3], [x + 0.3, 3.3], [x + 0.3, 3.65]] for x in (-1.7, -1.4, -1.1, -1.1, 1.4)]
    zones = [{"name": f"armchair {i}", "outline_m": outline} for i, outline in enumerate(outlines)]

    def are_apart():
        (left, top, right, bottom), *labels = page.locator("#plan .area, .zone-name").evaluate_all(
            "nodes => nodes.map(node => node.getBoundingClientRect())"
            ".map(box => [box.left, box.top, box.right, box.bottom].map(Math.round))"
        )
        return all(
            left <= x0 and top <= y0 and x1 <= right and y1 <= bottom for x0, y0, x1, y1 in labels
        ) and all(
            min(a[2] - b[0], b[2] - a[0], a[3] - b[1], b[3] - a[1]) <= 1
            for a, b in combinations(labels, 2)
        )

    with review([scene(0)], plan=asdict(Room()) | {"zones": zones}) as url:
        page.goto(url)
        expect(page.locator(".zone-name")).to_have_count(5)
        assert are_apart()
        page.set_viewport_size(PHONE)
        until(are_apart)


def test_three_or_more_people_are_all_listed(page, endpoint):
    crowd = tuple(person(id, id - 3.0) for id in range(1, 6))
    with daemon(endpoint, lambda seq: scene(seq, tracks=crowd)), viewer(endpoint) as url:
        page.goto(url)
        expect(page.locator("#count")).to_have_text("5 people")
        expect(page.locator("#people .person")).to_have_text(list("12345"))
        assert page.locator("#company").evaluate(
            "panel => panel.querySelector('#people li:last-child').getBoundingClientRect().bottom"
            " <= panel.getBoundingClientRect().bottom"
        )


def test_a_range_only_stream_shows_range_and_people_and_no_images(page, endpoint):
    sitter = UNPLACED._replace(activity="still", breaths_per_minute=15.0, chest_mm=0.5)
    frames = lambda seq: scene(seq, targets=(), tracks=(sitter,), flags=("range_only",))  # noqa: E731
    with daemon(endpoint, frames), viewer(endpoint) as url:
        page.goto(url)
        expect(page.locator("#ranges-note")).to_be_visible()
        expect(page.locator("#people li")).to_contain_text(re.compile(r"3\.00 m away15 breaths"))
        expect(page.locator("#waterfall")).to_be_visible()
        expect(page.locator("#images")).to_be_hidden()
        expect(page.locator("#room")).to_be_hidden()


def test_an_uncalibrated_board_gives_arcs_and_names_its_faults(page, endpoint):
    frames = lambda seq: scene(seq, targets=(), tracks=(UNPLACED,), flags=("uncalibrated",))  # noqa: E731
    cause, fault = "The pairs are out of phase.", "Pair 1-2 is dead."
    status = {"state": "uncalibrated", "cause": cause, "faults": [cause, fault]}
    with daemon(endpoint, frames, status), viewer(endpoint) as url:
        page.goto(url)
        expect(page.locator("#notices p")).to_have_text([cause, fault])
        expect(page.locator("#images-note")).to_be_visible()
        expect(page.locator("#key-arc")).to_be_visible()
        expect(page.locator("#plan .arc")).to_have_count(1)
        assert place_of(page, "plan", ".unplaced") == pytest.approx((0, 3), abs=0.03)


def test_drawing_goes_on_after_the_window_was_90_pixels_wide(page, endpoint):
    echo_m, seq = [1.0], page.locator("#seq")
    frames = lambda seq: scene(seq, echo_m[0], tracks=(person(1, 0, echo_m[0]),))  # noqa: E731
    with daemon(endpoint, frames), viewer(endpoint) as url:
        page.goto(url)
        expect(page.locator("#plan .person")).to_be_visible()
        page.set_viewport_size({"width": 90, "height": 700})
        for _ in range(2):
            expect(seq).not_to_have_text(seq.text_content())
        page.set_viewport_size({"width": 1200, "height": 700})
        echo_m[0] = 3.0
        until(lambda: place_of(page, "plan", ".person") == pytest.approx((0, 3), abs=0.03))
        until(lambda: painted(page, "waterfall")[:, -1].argmax() == pytest.approx(64, abs=2))


def test_a_phone_has_readable_labels_and_a_publishers_words_stay_text(page, endpoint):
    markup = "<img src=x>" + "long" * 13
    room = {"zones": [{"name": markup, "outline_m": [[0, 1], [1, 1], [1, 2]]}]}
    calibration = {"kind": "walk", "phase": "refused", "message": markup}
    status = {"state": markup, "cause": markup, "plan": room, "calibration": calibration}
    zones, tracks = (ZoneCount(markup, 1, True),), (person(zones=(markup,)),)
    frames = lambda seq: scene(seq, flags=(markup,), zones=zones, tracks=tracks)  # noqa: E731
    page.set_viewport_size(PHONE)
    with daemon(endpoint, frames, status, sensor=markup), viewer(endpoint) as url:
        page.goto(url)
        for name in ("sensors", "notices", "state", "flags", "zones", "people", "calibration"):
            expect(page.locator(f"#{name}")).to_contain_text(markup)
        assert page.locator("img").count() == 1  # the logo
        assert fits_the_window(page)
        sizes_px = page.locator("body *:visible").evaluate_all(
            "nodes => nodes.filter(node => node.isConnected)"
            ".map(node => parseFloat(getComputedStyle(node).fontSize))"
        )
        assert min(sizes_px) >= 12
