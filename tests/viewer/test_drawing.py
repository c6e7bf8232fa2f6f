"""Drawing the room, against the real daemon."""

import time
import tomllib
from dataclasses import asdict, replace
from urllib.parse import urljoin

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.hardware.waiting import wait_until
from tests.service.conftest import folder  # noqa: F401
from tests.service.rig import Puppet, serving
from tests.service.test_room import ROOM, draw
from tests.viewer import rig
from tests.viewer.rig import PHONE, RUNNING, fits_the_window, person, place_of, scene, viewer
from twlive.config.drawing import as_toml, checked
from twlive.result import Target, ZoneCount
from twlive.room.plan import Room, SensorPose, Zone, rectangle
from twlive.sensor.frame import Frame
from twlive.sources.protocol import Outage

pytestmark = pytest.mark.slow


class Dozing(Puppet):
    """It gives few frames, and stamps them with this Unix time."""

    def __init__(self, time_s=0):
        super().__init__()
        self.time_s = time_s

    def read(self, timeout_s):
        event = super().read(timeout_s)
        self.present = self.seq % 40 == 0
        is_frame = isinstance(event, Frame)
        return Frame(self.seq, self.time_s * 10**9, self.seq, event.tones) if is_frame else event


@pytest.fixture
def home(request):
    return request.getfixturevalue("folder")


def pixel(page, place_m):
    """Of a point of the plan, read off the axes' labels."""
    page.locator("#plan").scroll_into_view_if_needed()
    labels = "(labels, i) => labels.map(l => { const b = l.getBoundingClientRect(); return [" + (
        "+l.textContent.replace('−', '-'), [b.x + b.width / 2, b.y + b.height / 2][i]] })"
    )
    axes = (
        page.locator(f"#plan .{n}-labels span").evaluate_all(labels, i) for i, n in enumerate("xy")
    )
    return [
        float(np.polyval(np.polyfit(*np.transpose(axis), 1), metres))
        for axis, metres in zip(axes, place_m, strict=True)
    ]


def drag(page, from_m, to_m):
    page.mouse.move(*pixel(page, from_m))
    page.mouse.down()
    page.mouse.move(*pixel(page, to_m), steps=2)
    page.mouse.up()


def swipe(page, from_m, to_m):
    finger = page.context.new_cdp_session(page)
    start, end = ([dict(zip("xy", pixel(page, at), strict=True))] for at in (from_m, to_m))
    for kind, points in (("touchStart", start), ("touchMove", end), ("touchEnd", [])):
        finger.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})


def name_it(page, name):
    page.get_by_label("Name").fill(name)
    page.keyboard.press("Enter")


def saved(page, daemon):
    expect(page.locator("#outcome")).to_have_text("Saved, and in force.")
    return daemon.status()["plan"]


def near(outline_m):
    return pytest.approx(np.array(outline_m), abs=0.06)


def test_on_a_phone_two_zones_and_a_fan_are_drawn_and_hold_after_a_restart(page, home):
    page.set_viewport_size(PHONE)
    with viewer(f"ipc://{home}/pub") as url:
        with serving(Dozing(), home) as daemon:
            page.goto(url)
            expect(page.locator("#state")).to_have_text("no background")
            page.get_by_role("button", name="Draw").tap()
            for name, corners_m in (("<b>bed", [(-2, 3), (-1, 4)]), ("desk", [(0, 2), (2, 3)])):
                page.get_by_text("Add a zone").tap()
                swipe(page, *corners_m)
                name_it(page, name)
                page.get_by_label("Above the floor").set_checked(name != "desk")
            page.get_by_text("Exclude an area").tap()
            page.touchscreen.tap(*pixel(page, (1, 1)))
            name_it(page, "fan")
            plan = saved(page, daemon)
            assert fits_the_window(page)
        assert plan["zones"][0]["outline_m"] == near(rectangle((-2, 3), (-1, 4)))
        assert [zone["above_floor"] for zone in plan["zones"]] == [True, False]
        assert plan["exclude"][0]["outline_m"] == near(rectangle((0.6, 0.6), (1.4, 1.4)))
        with serving(Dozing(), home) as daemon:
            assert daemon.status()["plan"] == plan
            page.reload()
            expect(page.locator(".zone-name span")).to_have_text(["fan", "<b>bed", "desk"])


def test_the_mouse_and_the_keys_move_reshape_delete_undo_and_copy(page, home):
    with serving(Dozing(), home) as daemon, viewer(daemon.endpoint) as url:
        page.goto(url)
        expect(page.locator("#state")).to_have_text("no background")
        page.get_by_role("button", name="Draw").click()
        drag(page, (0, 0), (1, 0))
        drag(page, (1, 1), (0, 1))
        page.get_by_text("Add walls").click()
        drag(page, (-2, 0.5), (2, 4.5))
        drag(page, (2, 4.5), (1.5, 4))
        plan = saved(page, daemon)
        assert (plan["sensor"]["place_m"], plan["sensor"]["heading_deg"]) == ([1, 0], -45)
        assert plan["walls_m"] == near(rectangle((-2, 0.5), (1.5, 4)))

        page.get_by_text("Add a zone").press("Enter")
        square_m = np.array(saved(page, daemon)["zones"][0]["outline_m"])
        for key in ("Shift+ArrowLeft", "Tab", "ArrowDown", *["Tab"] * 4, "ArrowDown"):
            page.keyboard.press(key)
        left_m = square_m - [(0.5, 0.1), (0.5, 0.1), (0.5, 0), (0.5, 0)]
        pointed_m = np.insert(left_m, 1, left_m[:2].mean(0) - (0, 0.1), axis=0)
        assert saved(page, daemon)["zones"][0]["outline_m"] == near(pointed_m)

        drag(page, pointed_m[2:4].mean(0) - (0.5, 0), (2.5, 5))
        expect(page.locator("#outcome")).to_contain_text(
            "'zone 1' is outside the walls, so no one would be counted there. Change it"
        )
        assert daemon.status()["plan"]["zones"][0]["outline_m"] == near(pointed_m)
        page.keyboard.press("Control+z")
        page.keyboard.press("Delete")
        assert saved(page, daemon)["zones"] == []
        page.get_by_text("Undo").click()
        assert saved(page, daemon)["zones"][0]["outline_m"] == near(pointed_m)
        page.get_by_text("Copy as TOML").click()
        expect(page.locator("#copied")).to_contain_text("Cop")
        expect(page.locator("#toml")).to_have_value((home / "state/room.toml").read_text())


def open_tools(page, url):
    page.goto(url)
    expect(page.locator("#state")).not_to_have_text("–")
    page.get_by_role("button", name="Draw").click()


def names(plan):
    return sorted(area["name"] for area in plan["zones"] + plan["exclude"])


def test_two_tabs_keep_each_others_work_and_ask_when_both_change_one_part(page, context, home):
    with serving(Dozing(), home) as daemon, viewer(daemon.endpoint) as url:
        with context.new_page() as other:
            for tab in (page, other):
                open_tools(tab, url)
            page.get_by_text("Add a zone").press("Enter")
            saved(page, daemon)
            other.get_by_text("Exclude an area").press("Enter")
            saved(other, daemon)
            page.keyboard.press("ArrowLeft")  # before this tab has heard of the other's change
            expect(page.locator("#parts button")).to_have_count(3)
            assert names(saved(page, daemon)) == ["excluded 1", "zone 1"]
            expect(page.get_by_text("Undo")).to_be_disabled()

        room = checked(saved(page, daemon))
        page.route("**/room?*", lambda route: route.abort())
        name_it(page, "bed")
        expect(page.locator("#outcome")).to_contain_text("Not saved")
        page.unroute("**/room?*")
        draw(daemon, replace(room, zones=(Zone("zone 1", rectangle((0, 1), (1, 2))),)))
        expect(page.locator("#outcome")).to_contain_text("also been changed elsewhere")
        assert names(daemon.status()["plan"]) == ["excluded 1", "zone 1"]
        page.get_by_role("button", name="Save").click()
        assert names(saved(page, daemon)) == ["bed", "excluded 1"]


def test_work_stays_in_view_while_the_daemon_or_the_viewer_is_down_and_is_then_saved(page, home):
    endpoint, port = f"ipc://{home}/pub", rig.free_port()
    with viewer(endpoint, port=port) as url, serving(Dozing(), home):
        open_tools(page, url)
    page.get_by_text("Add a zone").press("Enter")
    page.get_by_role("button", name="Done").click()
    with viewer(endpoint, port=port):
        expect(page.locator("#level")).not_to_have_text("Offline")
        expect(page.get_by_text("Not saved")).to_be_visible()
        expect(page.locator(".zone-name span")).to_have_text(["zone 1"])
        with serving(Dozing(), home) as daemon:
            assert names(saved(page, daemon)) == ["zone 1"]


def test_a_refused_drawing_is_marked_after_done_until_it_is_discarded(page, home):
    with serving(Dozing(), home) as daemon, viewer(daemon.endpoint) as url:
        draw(daemon, ROOM)
        open_tools(page, url)
        expect(page.locator("#parts button")).to_have_count(2)
        page.get_by_text("Add a zone").press("Enter")
        page.get_by_label("Name").fill("floor")
        page.get_by_role("button", name="Sensor").click()  # the first click after typing counts
        expect(page.get_by_label("Tilt")).to_be_visible()
        page.get_by_role("button", name="Done").click()
        expect(page.get_by_text("Not saved. Two areas have the same name")).to_be_visible()
        page.get_by_role("button", name="Discard").click()
        expect(page.locator("#outcome")).to_be_hidden()
        expect(page.locator(".zone-name span")).to_have_text(names(daemon.status()["plan"]))


def test_sideways_and_with_no_sensor_the_room_shows_beside_its_tools_and_is_saved(page, home):
    (home / "state").mkdir()
    (home / "state/room.toml").write_text(as_toml(ROOM))
    absent = Dozing()
    absent.script.get()
    absent.read = lambda timeout_s: time.sleep(0.05) or Outage("no sensor is plugged in.")
    page.set_viewport_size({"width": 667, "height": 375})
    with serving(absent, home) as daemon, viewer(daemon.endpoint) as url:
        open_tools(page, url)
        expect(page.locator(".zone-name span")).to_have_text(["floor"])
        for part in ("#plan .area", "#tools"):
            expect(page.locator(part)).to_be_in_viewport(ratio=1)
        page.get_by_text("Exclude an area").press("Enter")
        assert names(saved(page, daemon)) == ["excluded 1", "floor"]


def test_nothing_is_saved_without_the_token_or_to_another_streams_daemon(page, home, endpoint):
    with serving(Dozing(), home) as daemon:
        status = RUNNING | {"control": f"ipc://{daemon.control}"}
        with rig.daemon(endpoint, status=status), viewer(endpoint) as url:
            assert page.request.post(urljoin(url, "room"), data=asdict(Room())).status == 403
            page.goto(url)
            expect(page.locator("#state")).to_have_text("running")
            page.get_by_role("button", name="Draw").click()
            page.get_by_text("Add a zone").press("Enter")
            expect(page.locator("#outcome")).to_contain_text("Not saved. Only a viewer on the same")
            page.get_by_text("Copy as TOML").click()
            wait_until(page.locator("#toml").input_value, "the TOML")
            assert "zone 1" in tomllib.loads(page.locator("#toml").input_value())["room"]["zones"]
        assert daemon.status()["plan"] is None


def test_what_is_drawn_before_the_daemon_reports_its_room_is_added_to_it(page, endpoint):
    room = Room(zones=(Zone("sofa", rectangle((2, 1), (3, 2))),))
    with viewer(endpoint) as url:
        page.goto(url)
        expect(page.locator("#sensors button")).to_have_count(1)
        page.get_by_role("button", name="Draw").click()
        page.get_by_text("Add a zone").press("Enter")
        expect(page.locator("#outcome")).to_contain_text("once the daemon answers")
        with rig.daemon(endpoint, status=RUNNING | {"plan": asdict(room)}):
            expect(page.locator("#parts button")).to_have_text(["Sensor", "zone 1", "sofa"])
            expect(page.get_by_text("Undo")).to_be_disabled()


def test_people_and_objects_stand_where_the_daemon_puts_them_on_the_plan(page, endpoint):
    pose = SensorPose((4.0, 1.0), 2.0, -60.0, -25.0)
    sitter, fan = person(), Target(-1.0, 0.6, 1.5, 25)
    frames = lambda seq: scene(seq, targets=(fan,), tracks=(sitter,))  # noqa: E731
    with (
        rig.daemon(endpoint, frames, RUNNING | {"plan": asdict(Room(pose))}),
        viewer(endpoint) as url,
    ):
        page.goto(url)
        expect(page.locator("#state")).to_have_text("running")
        expect(page.locator("#plan .person")).to_have_count(1)
        for mark, seen_m in (
            (".person", sitter[1:4]),
            (".object", fan[:3]),
            (".sensor", (0, 0, 0)),
        ):
            assert place_of(page, "plan", mark) == near(pose.place_of(*seen_m).plan_m)


def test_what_is_beyond_reach_is_shaded_and_postures_and_causes_are_in_words(page, endpoint):
    lying = person(posture="on_floor", still_s=300.0, activity="still", zones=())
    zones = (ZoneCount("<b>bed", 0, False, "unknown", "it is too far"),)
    status = RUNNING | {"plan": asdict(Room()), "reach_m": [(0, 0), (1, 2.5), (-1, 2.5)]}
    frames = lambda seq: scene(seq, tracks=(lying,), zones=zones)  # noqa: E731
    with rig.daemon(endpoint, frames, status), viewer(endpoint) as url:
        page.goto(url)
        expect(page.locator("#key-beyond")).to_be_visible()
        is_shaded = """(shade, [x, y]) => shade.isPointInFill(
            new DOMPoint(x, y).matrixTransform(shade.getScreenCTM().inverse()))"""
        shade, places_m = page.locator("polyline.beyond"), [(0, 2), (0, 3), (1, 1), (-1, 1)]
        assert [shade.evaluate(is_shaded, pixel(page, at)) for at in places_m] == [0, 1, 1, 1]
        expect(page.locator("#people .about b")).to_have_text("Still for 5 min · on the floor")
        expect(page.locator("#causes")).to_have_text("<b>bed is unknown: it is too far.")


def test_a_merged_room_is_live_with_no_images(page, endpoint, monkeypatch):
    monkeypatch.setattr("twlive.viewer.live.TOPICS", ("tracks",))
    room = Room(zones=(Zone("sofa", rectangle((2, 1), (3, 2))),))
    north, south = (asdict(SensorPose((x_m, 0.0))) for x_m in (0.0, 4.0))
    poses = [north | {"name": "north", "lost": False}, south | {"name": "<b>south", "lost": True}]
    frames = lambda seq: scene(seq, tracks=(person(plan_m=(2.5, 1.5)),), flags=("merged",))  # noqa: E731
    status = RUNNING | {"plan": asdict(room), "poses": poses, "flags": ["merged", "simulated"]}
    with rig.daemon(endpoint, frames, status), viewer(endpoint) as url:
        page.goto(url)
        expect(page.locator("#level")).to_have_text("Live")
        expect(page.locator("#plan .sensor-name span")).to_have_text(["north", "<b>south"])
        assert place_of(page, "plan", ".sensor.lost") == near((4, 0))
        expect(page.locator("#badges")).to_contain_text("Simulated")
        expect(page.locator("#images, #ranges, #draw").locator("visible=true")).to_have_count(0)
        assert place_of(page, "plan", ".person") == near((2.5, 1.5))
