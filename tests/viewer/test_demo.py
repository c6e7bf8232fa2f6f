"""`twlive demo` on the page."""

import os
import re
import signal
import subprocess
from dataclasses import asdict

import pytest
from playwright.sync_api import expect

from tests.stream.rig import DEADLINE_S, TWLIVE, running
from tests.viewer.rig import free_port, place_of, review
from twlive.pipeline import Pipeline
from twlive.sensor.frame import Frame
from twlive.simulation.hardware import SWEEP_S, Hardware
from twlive.simulation.radar import Radar
from twlive.simulation.scenes import demo_scene
from twlive.sources.sim import SimSource


@pytest.mark.slow
def test_a_first_demo_says_that_it_is_compiling_on_the_port_asked_for(
    page, endpoint, tmp_path_factory
):
    port = free_port()
    own = dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_RUNTIME_DIR"), str(tmp_path_factory.mktemp("d")))
    command = TWLIVE, "demo", "--endpoint", endpoint, "--port", str(port), "--terminal"
    with running(*command, env=os.environ | own, stderr=subprocess.PIPE) as demo:
        url = next(found[0] for line in demo.stderr if (found := re.search(r"http://\S+", line)))
        assert url.startswith(f"http://127.0.0.1:{port}/?token=")
        page.goto(url)
        expect(page.locator("#level")).to_have_text("Starting")
        expect(page.locator("#notices")).to_contain_text("compiling")
        assert "twlive run" not in next(line for line in demo.stdout if "compiling" in line)
        demo.send_signal(signal.SIGINT)
        assert demo.wait(DEADLINE_S) == 0


@pytest.mark.slow
def test_the_demo_has_one_person_who_sits_and_breathes_and_the_fan_is_an_object(page):
    pipeline = Pipeline(SimSource().read(0))
    radar = Radar(demo_scene(), hardware=Hardware(sweep_s=SWEEP_S))
    frames = (Frame(seq, 0, seq * 50_000_000, radar.tones(seq / 20)) for seq in range(801))
    results = list(map(pipeline.process, frames))
    assert len({track.id for result in results for track in result.tracks}) == 1
    with review(results, plan=asdict(pipeline.setup.room)) as url:
        page.goto(url + "&at=40")
        expect(page.locator("#frame-number")).to_have_text("800")
        expect(page.locator("#people .about b")).to_have_text([re.compile(r"Still.* · chair")])
        expect(page.locator("#people .reading")).to_have_text(re.compile("1[345] breaths"))
        assert place_of(page, "plan", ".object") == pytest.approx((0.55, 1.0), abs=0.25)
