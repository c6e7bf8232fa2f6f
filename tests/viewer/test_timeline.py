"""Reviewing a take, in the system's Chromium."""

import re
import threading
import time
from dataclasses import replace

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.stream.rig import DEADLINE_S, TWLIVE, running, until
from tests.viewer.rig import PHONE, fits_the_window, free_port, painted, person, review, scene
from twlive.errors import UserError
from twlive.files.importers.capture import write_capture
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import demo_scene

pytestmark = pytest.mark.slow

SEQS = [*range(100, 300), *range(700, 901)]
"""Forty seconds, of which the second and third quarters are missing."""


def take():
    """Someone walks through from 2 s to 8 s, and someone sits from 34 s on."""
    for seq in SEQS:
        t_s, frame = (seq - 100) / 20, scene(seq, 1 + seq / 400)
        walker = person(1, t_s / 4 - 1, activity="moving")
        sitter = person(2, chest_mm=float(np.sin(t_s)))
        tracks = (walker,) if 2 <= t_s <= 8 else (sitter,) if t_s >= 34 else ()
        time_ns = 17 * 10**17 + frame.mono_ns
        occupancy = "occupied" if tracks else "unknown" if t_s < 1 else "clear"
        raw = frame.raw * (1 + seq % 37)
        yield replace(frame, tracks=tracks, occupancy=occupancy, raw=raw, time_ns=time_ns)


@pytest.fixture
def opened(page):
    with review(take()) as url:
        page.goto(url)
        expect(page.locator("#position")).to_contain_text("0:00.00 / 0:40.00")
        expect(page.locator("#progress")).to_be_hidden()
        yield page


def expect_frame(page, seq):
    expect(page.locator("#frame-number")).to_have_text(str(seq))


def frame_number(page):
    return int(page.locator("#frame-number").text_content())


def along_the_track(page, share):
    box = page.locator("#track").bounding_box()
    return box["x"] + share * box["width"], box["y"] + box["height"] / 2


def seek(page, at_s):
    page.mouse.click(*along_the_track(page, at_s / 40))


def test_a_take_opens_paused_with_its_time_and_marks(opened):
    expect(opened).to_have_title("take.mcap · twlive")
    expect(opened.locator("#level")).to_have_text("Paused")
    expect(opened.locator("#frame-time")).to_have_text("2023-11-15 07:13:25.000")
    expect_frame(opened, 100)
    track = opened.locator("#track").bounding_box()
    for kind, spans_s in [
        ("occupied", [(2, 8), (34, 40)]),
        ("unknown", [(0, 1), (9.95, 30)]),
        ("gap", [(9.95, 30)]),
    ]:
        boxes = [mark.bounding_box() for mark in opened.locator(f"#track .{kind}").all()]
        edges = np.array([(box["x"], box["x"] + box["width"]) for box in boxes])
        assert 40 * (edges - track["x"]) / track["width"] == pytest.approx(
            np.array(spans_s), abs=0.1
        )


def test_the_keyboard_steps_jumps_plays_and_sets_the_speed(opened):
    for keys, seq in [
        (["ArrowRight"] * 3, 103),
        (["ArrowLeft"], 102),
        (["n"], 140),
        (["n"], 780),
        (["End"], 900),
        (["Shift+ArrowLeft"], 700),
        (["ArrowLeft"], 299),
        (["Shift+ArrowRight"], 700),  # across the gap
        (["Shift+ArrowRight"], 900),
        (["Home", "ArrowLeft"], 100),
    ]:
        for key in keys:
            opened.keyboard.press(key)
        expect_frame(opened, seq)
    for key in "++-":
        opened.keyboard.press(key)
    expect(opened.locator("#speed")).to_have_value("2")
    opened.keyboard.press("Space")
    expect(opened.locator("#level")).to_have_text("Playing")
    until(lambda: frame_number(opened) > 105)
    opened.keyboard.press("Space")
    expect(opened.locator("#level")).to_have_text("Paused")


def test_the_mouse_seeks_drags_and_plays_to_the_end(opened):
    opened.mouse.move(*along_the_track(opened, 0.1))
    opened.mouse.down()
    until(lambda: frame_number(opened) == pytest.approx(180, abs=2))
    opened.mouse.move(*along_the_track(opened, 0.5), steps=3)
    opened.mouse.up()
    expect_frame(opened, 299)  # the last before the gap
    opened.get_by_label("Next frame").click()
    expect_frame(opened, 700)
    opened.get_by_label("Previous frame").click()
    expect_frame(opened, 299)
    opened.get_by_label("Speed").select_option("64")
    opened.get_by_label("Play").click()
    expect_frame(opened, 900)
    expect(opened.locator("#level")).to_have_text("Paused")
    opened.get_by_label("Speed").select_option("0.25")
    opened.get_by_label("Play").click()
    until(lambda: frame_number(opened) < 299)  # from the start again


def test_playing_keeps_the_recorded_pace_and_skips_a_gap(page):
    frames = [*map(scene, range(11)), scene(72_000)]
    with review(frames) as url:
        page.goto(url)
        expect(page.locator("#level")).to_have_text("Paused")
        began_s = time.monotonic()
        page.keyboard.press("Space")
        until(lambda: frame_number(page) >= 10)
        assert time.monotonic() - began_s >= 0.5
        expect_frame(page, 72_000)
        expect(page.locator("#elapsed")).to_have_text("1:00:00.00")


def test_a_finger_seeks_and_steps_on_a_phone(opened):
    opened.set_viewport_size(PHONE)
    expect(opened.locator("#timeline")).to_be_in_viewport(ratio=1)
    opened.touchscreen.tap(*along_the_track(opened, 0.9))
    seq = until(lambda: frame_number(opened) > 800 and frame_number(opened))
    assert seq == pytest.approx(820, abs=5)
    opened.get_by_label("Next frame").tap()
    expect_frame(opened, seq + 1)
    opened.get_by_label("Play").tap()
    expect(opened.locator("#level")).to_have_text("Playing")
    assert fits_the_window(opened)
    assert opened.locator("#buttons, #buttons > *").evaluate_all(
        "nodes => nodes.every(node => node.scrollWidth <= node.clientWidth)"
    )


def test_space_presses_the_button_that_has_the_focus(opened):
    opened.get_by_label("Next frame").focus()
    opened.keyboard.press("Space")
    expect_frame(opened, 101)
    expect(opened.locator("#level")).to_have_text("Paused")


def test_an_address_keeps_its_take_and_its_moment(page):
    port, notices = free_port(), page.locator("#notices")
    with review(take(), port=port) as url:
        page.goto(url + "&at=soon")
        expect(notices).to_contain_text("at=soon is not a time")
        page.goto(url + "&at=1:30")
        expect(notices).to_contain_text("asks for 1:30.00, but the take ends at")
        page.goto(url + "&at=0:35.5")
        expect_frame(page, 810)
    with review([scene(7)], port=port) as other:  # of the same name
        for step in (lambda: None, page.reload):
            step()
            expect(notices).to_contain_text("This address is for the take take.mcap, but")
            expect(page.locator("#timeline")).to_be_hidden()
        assert other != url
    with review(take(), port=port):
        expect_frame(page, 810)


def test_a_frame_looks_the_same_however_it_was_reached(opened):
    def look():
        expect_frame(opened, 899)
        return opened.locator("main").evaluate(
            "main => [main.innerHTML, [...main.querySelectorAll('canvas')].map(c => c.toDataURL())]"
        )

    seek(opened, 39.975)
    direct = look()
    seek(opened, 35.025)
    expect_frame(opened, 800)
    opened.get_by_label("Speed").select_option("16")
    opened.get_by_label("Play").click()
    expect_frame(opened, 900)
    opened.keyboard.press("ArrowLeft")
    assert look() == direct
    seek(opened, 39.825)
    for seq in (896, 897, 898):
        expect_frame(opened, seq)
        opened.keyboard.press("ArrowRight")
    assert look() == direct
    expect(opened).to_have_url(re.compile(r"at=39\.95$"))
    opened.reload()
    assert look() == direct


def test_a_long_take_shows_what_is_ready_and_waits_for_the_rest(page):
    go_on = threading.Event()

    def slow_take():
        for frame in take():
            assert frame.seq < 700 or go_on.wait(DEADLINE_S)
            yield frame

    with review(slow_take(), planned=take()) as url:
        page.goto(url)
        expect(page.locator("#progress")).to_have_text("Processed 24 %")
        expect_frame(page, 100)
        page.get_by_label("Speed").select_option("64")
        page.get_by_label("Play").click()
        expect_frame(page, 299)
        expect(page.locator("#level")).to_have_text("Playing")
        page.get_by_label("Pause").click()
        seek(page, 35.025)
        expect(page.locator("#level")).to_have_text("Processing")
        expect(page.locator("#notices")).to_contain_text("will be ready in about")
        go_on.set()
        expect_frame(page, 800)
        expect(page.locator("#level")).to_have_text("Paused")
        expect(page.locator("#notices")).to_be_hidden()


def test_a_take_that_breaks_off_is_shown_as_far_as_it_goes(page):
    def broken_take():
        yield from map(scene, range(21))
        raise UserError("the rest is damaged")

    about = {"faults": ["pair 1-2 is dead"], "losses": ["it is cut short"]}
    with review(broken_take(), planned=take(), **about) as url:
        page.goto(url + "&at=30")
        losses = page.locator("#losses li:visible")
        expect(losses).to_have_text(["It is cut short.", "The rest is damaged."])
        expect(page.locator("#notices p")).to_have_text(["Pair 1-2 is dead."])
        expect_frame(page, 20)


def test_the_command_shows_a_files_frames_as_the_export_has_them(page, tmp_path):
    radar, capture, export = Radar(demo_scene()), tmp_path / "in.npz", tmp_path / "out.npz"
    write_capture(capture, radar.sensor, np.array([radar.tones(0.05 * i) for i in range(40)]))
    with running(f"{TWLIVE}-replay", capture, "--export", export) as exporting:
        assert exporting.wait(DEADLINE_S) == 0
    with running(TWLIVE, "view", capture, "--port", "0") as viewing, np.load(export) as exported:
        page.goto(viewing.stdout.readline().strip() + "&at=1.5")
        expect_frame(page, exported["seq"][30])
        expect(page.locator("#level")).to_have_text("Paused")
        expect(page.locator("#notices")).to_contain_text("times are assumed")
        top = float(page.locator("#image-top").text_content().split()[0])
        for name in ("raw", "clean"):
            expected = 255 * np.minimum(exported[name][30] / top, 1)
            assert expected.max() > 50
            assert painted(page, name)[::2, ::5] == pytest.approx(expected, abs=1.5)
        expect(page.locator("#people li")).to_have_count(
            exported["tracks"][:, 0].tolist().count(30)
        )
        viewing.terminate()
        assert viewing.wait(DEADLINE_S) == 0
