"""Run by path, against whichever twlive is on PYTHONPATH. It answers one job for each line."""

import importlib
import importlib.util
import json
import sys
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

import twlive
from twlive.calibration.state import Calibration
from twlive.pipeline import Pipeline, Setup
from twlive.sensor.description import WALABOT_PRO
from twlive.sensor.frame import Frame
from twlive.stream.messages import Origin, pack_result

_HAS_RANGING = importlib.util.find_spec("twlive.ranging")
tones = importlib.import_module(f"twlive.{'ranging' if _HAS_RANGING else 'imaging'}.tones")


def targets(pipeline: Pipeline, frames: list[Frame]) -> list[Any]:
    return [pipeline.process(frame).targets for frame in frames]


def people(results: Iterable[Any]) -> list[Any]:
    def found(track: Any) -> tuple[Any, ...]:
        return track.id, *(track.plan_m or (None, None)), track.range_m, track.breaths_per_minute

    return [(result.occupancy, [*map(found, result.tracks)]) for result in results]


def times_ms(pipeline: Pipeline, frames: list[Frame], only_tracks: bool) -> list[Any]:
    vars(pipeline)["wants_images"] = not only_tracks  # A release may know nothing of this.
    topics: dict[str, Any] = {"topics": ["tracks"]} if only_tracks else {}
    extract, origin, spent_ms = tones.ToneExtractor(WALABOT_PRO), Origin("bench", "sim"), []
    for frame in frames:
        signals = tones.to_signals(WALABOT_PRO, frame.tones)
        started_s = time.thread_time()
        result = pipeline.process(Frame(frame.seq, 0, frame.mono_ns, extract(signals)))
        pack_result(result, origin, **topics)
        spent_ms.append(1e3 * (time.thread_time() - started_s))
    return spent_ms


def load(path: str, mounted: dict[str, Any]) -> tuple[Pipeline, Iterator[Frame]]:
    with np.load(path) as take:
        stamped = enumerate(zip(take["mono_ns"].tolist(), take["tones"], strict=True))
        frames = (Frame(seq, 0, mono_ns, values) for seq, (mono_ns, values) in stamped)
        setup = Setup(WALABOT_PRO, Calibration(take.get("background")))
    if mounted:
        plan = importlib.import_module("twlive.room.plan")  # The first release has none.
        mounting = replace(setup.mounting, usb=mounted["usb"])
        setup = replace(setup, mounting=mounting, room=plan.Room(plan.SensorPose(*mounted["pose"])))
    return Pipeline(setup), frames


def main() -> None:
    for line in sys.stdin:
        job, argument = json.loads(line)
        answer = []
        if job == "load":
            pipeline, frames = load(*argument)
        elif job == "tracks":
            answer = people(map(pipeline.process, frames))
        elif job == "file_tracks":
            answer = people(twlive.process(argument))
        elif job == "targets":
            answer = targets(pipeline, list(frames))
        else:
            answer = times_ms(pipeline, list(islice(frames, argument[0])), argument[1])
        print(json.dumps(answer, default=float), flush=True)


if __name__ == "__main__":
    main()
